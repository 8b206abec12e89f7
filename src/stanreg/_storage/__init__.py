"""The saved format: its schema, written by hand, and migrations of the older ones."""
