"""The estimated density as a line to plot."""

import numpy as np

from stanreg._draws.density.checks import check_draws
from stanreg._draws.density.estimate import estimate_density
from stanreg._draws.density.ties import TINY
from stanreg._errors import DataError
from stanreg._types import Array

# The line spans these quantiles and this share of their distance on each side. That holds all of a
# normal sample, and stops a heavy tail from squeezing the bulk out of sight.
_BULK_QUANTILES = (0.02, 0.98)
_MARGIN = 0.6
_POINTS, _LEAST_POINTS_PER_BASIN = 250, 40
# The kernel that hides the joins between basins is too narrow to flatten a peak.
_MOST_BANDWIDTH_IN_IQRS = 0.15
_MOST_BANDWIDTH_IN_MASS = 0.05
# A gap is empty if the line across it would stand for this many draws, where there are none.
_MOST_MISSING_DRAWS = 20
# Limits that keep floating point finite.
_MOST_LOG_DENSITY = 600
_MOST_DENSITY = 1e300
_MOST_BANDWIDTHS_APART = 40


def density(draws: object, cover: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """A curve (x, y) for plotting. It stops at a bound, and omits far tails outside `cover`."""
    checked = check_draws(draws)
    if checked.min() == checked.max():
        raise DataError(f"The draws all equal {checked[0]:g}, so they have no density.")
    estimate = estimate_density(checked)
    unit = estimate.unit
    low, high = _bulk_range(checked / unit)
    if cover is not None:
        low, high = min(low, cover[0] / unit), max(high, cover[1] / unit)

    points = max(_POINTS // len(estimate.basins), _LEAST_POINTS_PER_BASIN)
    grids, heights, bandwidths = [], [], []
    for basin in estimate.basins:
        values = estimate.values[basin] / unit
        if values[-1] < low or values[0] > high:
            continue
        grid = _grid(values, low, high, points)
        log_density = np.interp(grid, values, estimate.log_density[basin])
        iqr = np.ptp(np.quantile(values, [0.25, 0.75]))
        grids.append(grid)
        heights.append(np.exp(log_density.clip(max=_MOST_LOG_DENSITY)))
        bandwidths.append(np.full(grid.size, _MOST_BANDWIDTH_IN_IQRS * iqr))

    x = np.concatenate(grids)
    y = _kernel_smooth(x, np.concatenate(heights), np.concatenate(bandwidths))
    joins = np.cumsum([grid.size for grid in grids])[:-1]
    x, y = _drop_across_gaps(x, y, joins, checked.size)
    return x * unit, np.minimum(y, _MOST_DENSITY * min(unit, 1)) / unit


def _bulk_range(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, _BULK_QUANTILES)
    margin = _MARGIN * (high - low) or np.inf  # where the bulk is one value, show everything
    return low - margin, high + margin


def _grid(values: Array, low: float, high: float, points: int) -> Array:
    """Points evenly spaced in length, for the tails, and as many evenly in mass, for the peak."""
    start, stop = max(values[0], low), min(values[-1], high)
    shares = np.linspace(0, 1, points)
    grid = np.r_[start + shares * (stop - start), np.quantile(values, shares)]
    return np.unique(grid.clip(start, stop))


def _kernel_smooth(x: Array, y: Array, most_bandwidth: Array) -> Array:
    """A Nadaraya–Watson average with a normal kernel, whose bandwidth is least where y is high."""
    if x.size < 3:
        return y
    bandwidth = np.minimum(most_bandwidth, _MOST_BANDWIDTH_IN_MASS / y)
    lengths = np.minimum(np.gradient(x), bandwidth) + TINY  # that each point stands for
    distance = np.abs(x[:, None] - x) / (np.minimum(bandwidth[:, None], bandwidth) + TINY)
    weights = np.exp(-0.5 * distance.clip(max=_MOST_BANDWIDTHS_APART) ** 2) * lengths
    return (weights * y).sum(axis=1) / weights.sum(axis=1)


def _drop_across_gaps(x: Array, y: Array, joins: Array, draws: int) -> tuple[Array, Array]:
    """Across a stretch without draws the curve must drop, not run from one mode to the next."""
    for join in joins[::-1]:  # from the right, so that inserting moves no join still to come
        ends = slice(join - 1, join + 1)
        if (x[join] - x[join - 1]) * y[ends].max() * draws > _MOST_MISSING_DRAWS:
            x, y = np.insert(x, join, x[ends]), np.insert(y, join, [0, 0])
    return x, y
