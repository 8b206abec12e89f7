"""Gaussian residuals that are correlated within a series."""
