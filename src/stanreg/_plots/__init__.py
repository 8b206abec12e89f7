"""Figures, drawn from arrays and plain records."""
