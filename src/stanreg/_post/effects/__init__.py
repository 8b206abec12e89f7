"""Marginal means and average effects."""
