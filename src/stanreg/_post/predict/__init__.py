"""From draws to the outcomes of rows."""
