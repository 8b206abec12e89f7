"""Family and prior to Stan program and data dictionary."""
