"""Integrals over the logarithm of a scale, whose mass may be anywhere."""

from collections.abc import Callable

import numpy as np

from stanreg._types import Array

_DEPTH = 15  # how far below its peak a log density is followed
_MOST_ZOOMS = 7
_FILLED = 0.6  # a grid is fine enough once this share of it lies where the mass is


def bulk_grid(log_density: Callable[[Array], Array], points: int = 500) -> tuple[Array, Array]:
    """A fine grid over where the density has its mass, and the log density there.

    The first, coarse grid reaches far to the left, where a Gamma prior of small shape puts a long
    plateau. Each further one zooms in on the part of the last that mattered.
    """

    def evaluate(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(log_density(x), nan=-np.inf, neginf=-np.inf)

    x = np.r_[-80 - np.geomspace(1e8, 0.5, 90), np.linspace(-80, 80, 321)]
    values = evaluate(x)
    for _ in range(_MOST_ZOOMS):
        inside = np.flatnonzero(values >= values.max() - _DEPTH)
        if len(x) == points and np.ptp(inside) > _FILLED * points:
            break
        ends = max(inside[0] - 1, 0), min(inside[-1] + 1, len(x) - 1)
        x = np.interp(np.linspace(*ends, points), np.arange(len(x)), x)
        values = evaluate(x)
    return x, values


def log_integral(x: Array, log_values: Array) -> float:
    """By the trapezoid rule."""
    peak = log_values.max()
    return float(peak + np.log(np.trapezoid(np.exp(log_values - peak), x)))
