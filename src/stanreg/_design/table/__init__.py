"""A user's table: its columns as numbers, categories or ids, and their roles."""
