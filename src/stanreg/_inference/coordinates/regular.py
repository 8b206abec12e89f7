"""Coordinates for a hyperparameter that may lie at the end of its range, as extra zeros may be
none.

Its free value then has a long tail, in which nothing else changes any more. The likelihood is close
to a quadratic in a regular coordinate u instead, and the other parameters follow that in a line.
For the chance of an extra zero it is -log(1 - zero), and for the negative binomial the logarithm of
the variance over the mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stanreg._inference.coordinates import curve
from stanreg._model.problem import Problem
from stanreg._probability.hyperparameter import Hyperparameter, StandardDeviation
from stanreg._types import Array

_STEP = 1e-3


@dataclass(frozen=True)
class Regular:
    """u = log(1 + exp(side * (pivot - free))), as in stan/tuned/include/hyperparameters.stan.

    A `side` is that of the free value's tail. Where it is zero, u is the free value itself. For a
    latent block's SD it is log(1 + (SD / unit)**2).
    """

    hyperparameters: tuple[Hyperparameter, ...]
    sides: Array
    pivots: Array
    is_sd: Array

    @classmethod
    def of_auxiliary(cls, problem: Problem, *sds: Hyperparameter) -> "Regular":
        """With any `sds` after them."""
        known = problem.family.boundaries(problem.observed.y, problem.observed.trials)
        every = (*problem.auxiliary, *sds)
        ends = np.array([known.get(each.name, (0, 0)) for each in every], float).reshape(-1, 2)
        is_sd = np.array([isinstance(each, StandardDeviation) for each in every], bool)
        return cls(every, ends[:, 0].astype(int), ends[:, 1], is_sd)

    @property
    def is_positive(self) -> Array:
        return self.is_sd | (self.sides != 0)

    def of(self, free: Array) -> Array:
        of_sd = 2 * (np.logaddexp(free, -free) - np.log(2))
        return self._by_kind(of_sd, np.logaddexp(0, self.sides * (self.pivots - free)), free)

    def inverse(self, u: Array) -> Array:
        excess = np.expm1(np.where(self.is_positive, u, 1))
        return self._by_kind(np.arcsinh(excess**0.5), self.pivots - self.sides * np.log(excess), u)

    def slope(self, free: Array) -> Array:
        in_tail = -self.sides * special.expit(self.sides * (self.pivots - free))
        return self._by_kind(2 * np.tanh(free), in_tail, 1)

    def bend(self, free: Array) -> Array:
        """The second derivative over the first."""
        in_tail = -self.sides * special.expit(self.sides * (free - self.pivots))
        return self._by_kind(2 / np.sinh(2 * np.where(self.is_sd, free, 1)), in_tail, 0)

    def _by_kind(self, of_sd: Any, with_side: Any, otherwise: Any) -> Array:
        return np.where(self.is_sd, of_sd, np.where(self.sides, with_side, otherwise))


def auxiliary_curve(problem: Problem, free: Array, root: Array) -> curve.Curve:
    """From the mode of the auxiliary parameters' free values, and a root of their covariance."""
    names, regular = [each.name for each in problem.auxiliary], Regular.of_auxiliary(problem)
    if not regular.sides.any():
        return curve.straight(names, free, root)
    covariance = root @ root.T
    place = int(np.argmax(np.abs(regular.bend(free)) * np.sqrt(np.diag(covariance))))
    parameter, mode, variance = problem.auxiliary[place], free[place], covariance[place, place]
    u = Regular((parameter,), regular.sides[place], regular.pivots[place], regular.is_sd[place])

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
