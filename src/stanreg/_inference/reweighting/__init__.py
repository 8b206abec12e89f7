"""Draws from a stand-in for the posterior, made the true one's by importance weights."""
