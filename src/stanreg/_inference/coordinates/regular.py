"""Coordinates for a parameter that may lie at the end of its range, as extra zeros may be none.

Its free value then has a long tail, in which nothing else changes any more. The likelihood is close
to a quadratic in a regular coordinate instead, and the other parameters follow that in a line. For
the chance of an extra zero it is u = -log(1 - zero), since exp(eta - u) is the mean count.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._families.zeros import ZERO, ZeroInflated
from stanreg._inference.coordinates import curve
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 1e-3


@dataclass(frozen=True)
class Regular:
    """u = log(1 + exp(side * (pivot - free))), as in stan/tuned/include/hyperparameters.stan.

    A `side` is that of the free value's tail. Where it is zero, u is the free value itself.
    """

    sides: Array
    pivots: Array

    @classmethod
    def of_auxiliary(cls, problem: Problem) -> "Regular":
        inflated = isinstance(problem.family, ZeroInflated)
        sides = np.array([-(inflated and each.name == ZERO.name) for each in problem.auxiliary])
        return cls(sides, np.zeros(len(sides)))

    def of(self, free: Array) -> Array:
        return np.where(self.sides, np.logaddexp(0, self.sides * (self.pivots - free)), free)

    def slope(self, free: Array) -> Array:
        return np.where(
            self.sides, -self.sides * special.expit(self.sides * (self.pivots - free)), 1
        )

    def bend(self, free: Array) -> Array:
        """The second derivative over the first."""
        return -self.sides * special.expit(self.sides * (free - self.pivots))


def auxiliary_curve(problem: Problem, free: Array, root: Array) -> curve.Curve:
    """From the mode of the auxiliary parameters' free values, and a root of their covariance."""
    names, regular = [each.name for each in problem.auxiliary], Regular.of_auxiliary(problem)
    if not regular.sides.any():
        return curve.straight(names, free, root)
    covariance = root @ root.T
    place = int(np.argmax(np.abs(regular.bend(free)) * np.sqrt(np.diag(covariance))))
    parameter, mode, variance = problem.auxiliary[place], free[place], covariance[place, place]
    u = Regular(regular.sides[place], regular.pivots[place])

    def moved(x: Array) -> Array:
        """The change in u, in units of the free value at the mode."""
        return (u.of(x) - u.of(mode)) / u.slope(mode)

    # At the mode, the likelihood has the slope and the curvature that the prior leaves to it.
    below, at, above = parameter.log_density(mode + _STEP * np.array([-1, 0, 1]))
    slope = (below - above) / (2 * _STEP)
    curvature = 1 / variance + (below - 2 * at + above) / _STEP**2 + slope * u.bend(mode)
    curvature = max(curvature, 0.1 / variance)
    alone = curve.along_quantiles(
        parameter.name,
        lambda x: parameter.log_density(x) + moved(x) * (slope - curvature * moved(x) / 2),
    )
    x, regression = alone.values[:, 0], covariance[place] / variance
    values = free + np.outer(moved(x), regression)
    slopes = np.outer(alone.slopes[:, 0] * u.slope(x) / u.slope(mode), regression)
    values[:, place], slopes[:, place] = x, alone.slopes[:, 0]
    others, linear_map = np.arange(len(free)) != place, np.zeros_like(root)
    given = covariance - np.outer(regression, regression) * variance
    linear_map[others, 1:] = np.linalg.cholesky(given[np.ix_(others, others)])
    return curve.Curve(tuple(names), alone.knots, values, slopes, linear_map, 1.0 * ~others)
