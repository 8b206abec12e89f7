"""A fit in words, figures and one HTML page."""
