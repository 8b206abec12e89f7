"""Cheaper densities for Stan to sample, whose draws importance weights then correct."""
