"""Priors for a block of coefficients, and the scale on which they are stated."""
