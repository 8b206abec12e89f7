"""Bayesian regression on Stan."""

from stanreg._errors import *  # noqa: F403
