"""The same for models with group-level terms or smooths."""
