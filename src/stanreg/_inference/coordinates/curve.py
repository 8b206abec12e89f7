"""Coordinates v for the hyperparameters, in which their posterior is close to a standard normal.

The free hyperparameters are curve(v[0]) + linear_map @ v, as in
stan/tuned/include/hyperparameters.stan. A poor curve costs speed only: Stan evaluates the true
density and the exact Jacobian.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import special

from stanreg._algebra.quadrature import bulk_grid
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Array

LogDensity: TypeAlias = Callable[[Array], Array]

_FARTHEST_QUANTILE = 4  # in standard normal units; beyond it the curve is straight
_LONGEST_STEP = 0.4  # between knots, in the same units
_LARGEST_BEND = 0.15  # between knots, as a change in the logarithm of the slope
_NEWTON_STEPS = 8
_DIFFERENCE = 0.01  # the step of a finite difference in log(sigma)


@dataclass(frozen=True)
class Curve:
    """A cubic Hermite spline through `values` with `slopes`, both knots by hyperparameters."""

    names: tuple[str, ...]  # of the hyperparameters
    knots: Array
    values: Array
    slopes: Array
    linear_map: Array
    increasing: Array  # the combination of the hyperparameters that only the curve changes

    @property
    def median(self) -> dict[str, float]:
        """The free hyperparameters at v = 0."""
        columns = zip(self.names, self.values.T, strict=True)
        return {name: float(np.interp(0, self.knots, column)) for name, column in columns}

    def placing(self, some: Sequence[Hyperparameter]) -> Array:
        """Values of those, times this, are in their places among all."""
        return np.eye(len(self.names))[[self.names.index(each.name) for each in some]]

    def stretched(self, factor: float) -> "Curve":
        """The same path, travelled `factor` times as fast."""
        return replace(self, knots=self.knots / factor, slopes=self.slopes * factor)

    def with_normal(self, names: Sequence[str], mean: Array, root: Array) -> "Curve":
        """Add normal hyperparameters, independent of these, with covariance root root'."""
        old, added = len(self.names), (0, len(names))
        linear_map = np.pad(self.linear_map, [added, added])
        linear_map[old:, old:] = root
        return Curve(
            (*self.names, *names),
            self.knots,
            np.hstack([self.values, np.tile(mean, (len(self.knots), 1))]),
            np.pad(self.slopes, [(0, 0), added]),
            linear_map,
            np.pad(self.increasing, added),
        )


def straight(names: Sequence[str], mean: Array, root: Array) -> Curve:
    """mean + root @ v, for a lower triangular root."""
    first = np.eye(1, len(mean))[0]
    slope = root @ first
    return Curve(tuple(names), np.zeros(1), mean[None], slope[None], root * (1 - first), first)


def along_quantiles(name: str, log_density: LogDensity) -> Curve:
    """For a single scale, given the density of its logarithm."""
    knots, x, slope = _quantile_function(log_density)
    return Curve((name,), knots, x[:, None], slope[:, None], np.zeros((1, 1)), np.ones(1))


def along_ratio(
    names: tuple[str, str], given_ratio: Callable[[Array], tuple[LogDensity, Array]]
) -> Curve:
    """For sigma and a prior's scale, in that order.

    The curve follows the quantiles of log(scale / sigma), at each value of which log(sigma) is
    nearly normal. `given_ratio` returns the joint log density as a function of log(sigma), and a
    guess at its mode.
    """
    knots, log_ratio, ratio_slope = _quantile_function(
        lambda log_ratio: _laplace(*given_ratio(log_ratio))[0]
    )
    nudge = 1e-4
    _, log_sigma, sd = _laplace(*given_ratio(log_ratio))
    _, nudged, _ = _laplace(*given_ratio(log_ratio + nudge))
    sigma_slope = (nudged - log_sigma) / nudge * ratio_slope
    return Curve(
        names,
        knots,
        values=np.column_stack([log_sigma, log_sigma + log_ratio]),
        slopes=np.column_stack([sigma_slope, sigma_slope + ratio_slope]),
        linear_map=np.interp(0, knots, sd) * np.array([[0.0, 1], [0, 1]]),
        increasing=np.array([-1.0, 1]),
    )


def _laplace(log_density: LogDensity, mode: Array) -> tuple[Array, Array, Array]:
    """The log integral, mode and SD of many densities at once, by Newton's method from `mode`."""
    for _ in range(_NEWTON_STEPS):
        below, at, above = log_density(mode + _DIFFERENCE * np.array([[-1], [0], [1]]))
        curvature = np.maximum((2 * at - below - above) / _DIFFERENCE**2, 0.1)
        mode = mode + np.clip((above - below) / (2 * _DIFFERENCE) / curvature, -1, 1)
    return log_density(mode) - 0.5 * np.log(curvature), mode, curvature**-0.5


def _quantile_function(log_density: LogDensity) -> tuple[Array, Array, Array]:
    """Standard normal quantiles z, the density's quantiles x at them, and the slope dx/dz."""
    x, log_height = bulk_grid(log_density)
    log_height = np.maximum(log_height - log_height.max(), -200)
    # The log density is taken as linear between the points of the grid.
    mass = np.diff(x) * np.exp(log_height[:-1]) * special.exprel(np.diff(log_height))
    z = special.ndtri(np.r_[0, np.cumsum(mass)] / (mass.sum() * (1 + 1e-12)))
    inside = np.abs(z) < _FARTHEST_QUANTILE
    z, x = z[inside], x[inside]
    # The slope is the ratio of the two densities.
    log_slope = np.log(mass.sum() / np.sqrt(2 * np.pi)) - z**2 / 2 - log_height[inside]
    kept = _knots(z.tolist(), log_slope.tolist())
    z, x = z[kept], x[kept]
    # Below three times each neighbouring secant, a cubic Hermite spline is monotone
    # (Fritsch and Carlson 1980).
    secant = np.diff(x) / np.diff(z)
    limit = 2.5 * np.minimum(np.r_[secant[0], secant], np.r_[secant, secant[-1]])
    return z, x, np.minimum(np.exp(log_slope[kept]), limit)


def _knots(z: Sequence[float], log_slope: Sequence[float]) -> list[int]:
    """Keep a point wherever the position or the slope has moved on."""
    kept = [0]
    for i in range(1, len(z)):
        step, bend = z[i] - z[kept[-1]], abs(log_slope[i] - log_slope[kept[-1]])
        if step > _LONGEST_STEP or (step > 1e-7 and bend > _LARGEST_BEND):
            kept.append(i)
    return kept
