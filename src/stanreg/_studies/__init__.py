"""The diabetes study and the tutorial, written with the public API."""
