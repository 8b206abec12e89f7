"""Distributions, links and the notation that states a model."""
