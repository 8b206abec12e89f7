"""Coordinates for the chance of an extra zero, when the data allow that to be none.

Its log odds then have a long tail, in which nothing else changes any more. The likelihood is close
to a quadratic in u = -log(1 - zero) instead, and the other parameters follow u in a line, since
exp(eta - u) is the mean count.
"""

import numpy as np
from scipy import special

from stanreg._families.zeros import ZERO, ZeroInflated
from stanreg._inference.coordinates import curve
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 1e-3


def family_curve(problem: Problem, free: Array, root: Array) -> curve.Curve:
    """From the mode of the family's free values, and a root of their covariance there."""
    names = problem.own.names
    if not isinstance(problem.family, ZeroInflated) or ZERO.name not in names:
        return curve.straight(names, free, root)
    place, covariance = names.index(ZERO.name), root @ root.T
    scalar, mode, variance = problem.own.scalars[place], free[place], covariance[place, place]
    chance = special.expit(mode)  # which is the slope of u at the mode

    def moved(x: Array) -> Array:
        """The change in u, in units of the log odds at the mode."""
        return (np.logaddexp(0, x) - np.logaddexp(0, mode)) / chance

    # At the mode, the likelihood has the slope and the curvature that the prior leaves to it.
    below, at, above = scalar.log_density(mode + _STEP * np.array([-1, 0, 1]))
    slope = (below - above) / (2 * _STEP)
    curvature = 1 / variance + (below - 2 * at + above) / _STEP**2 + slope * (1 - chance)
    curvature = max(curvature, 0.1 / variance)
    alone = curve.along_quantiles(
        ZERO.name, lambda x: scalar.log_density(x) + moved(x) * (slope - curvature * moved(x) / 2)
    )
    x, regression = alone.values[:, 0], covariance[place] / variance
    values = free + np.outer(moved(x), regression)
    slopes = np.outer(alone.slopes[:, 0] * special.expit(x) / chance, regression)
    values[:, place], slopes[:, place] = x, alone.slopes[:, 0]
    others, linear_map = np.arange(len(free)) != place, np.zeros_like(root)
    given_zero = covariance - np.outer(regression, regression) * variance
    linear_map[others, 1:] = np.linalg.cholesky(given_zero[np.ix_(others, others)])
    return curve.Curve(tuple(names), alone.knots, values, slopes, linear_map, 1.0 * ~others)
