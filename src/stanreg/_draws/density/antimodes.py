"""Antimodes: places where the density is surely lower than somewhere on either side.

Whatever the distribution, the mass between order statistics k apart is about Gamma(k) / n. That
gives confidence bounds on the mean density in windows of every size, as in the multiscale tests of
Dümbgen and Walther (2008). A window holds an antimode if its upper bound is under the lower bounds
of a window to its left and of one to its right.
"""

from dataclasses import dataclass

import numpy as np

from stanreg._draws.density.ties import TINY, positive_widths
from stanreg._types import Array

_ERROR_RATE = 3e-4  # that a bound fails, shared by Bonferroni among the disjoint windows of a size
# Windows end at evenly spaced order statistics, the knots, so their number does not grow with n.
_MOST_SEGMENTS = 1024
_WINDOW_SIZES = 16  # in geometric steps, from one segment to all
_STARTS_PER_WINDOW = 6  # windows of one size overlap, so that one of them fits any valley
# A smaller clump of draws is not evidence of a mode.
_LEAST_MODE_SHARE = 0.004
_LEAST_MODE_SEGMENTS = 4


@dataclass(frozen=True)
class _Windows:
    """The knots at each window's ends, and bounds on its log mean density, up to a constant."""

    start: Array
    stop: Array
    lower_bound: Array
    upper_bound: Array


def antimodes(order_statistics: Array, autocorrelation_time: float) -> list[float]:
    """Take the deepest valley, then search each side of it in the same way."""
    spacings = order_statistics.size - 1
    segments = min(spacings, _MOST_SEGMENTS)
    knots = order_statistics[np.linspace(0, spacings, segments + 1).round().astype(int)]
    windows = _bounded_windows(knots, spacings, autocorrelation_time)

    found, stretches = [], [(0, segments)]
    while stretches:
        first, last = stretches.pop()
        if valley := _deepest_valley(windows, first, last):
            start, stop = valley
            found.append((knots[start] + knots[stop]) / 2)
            stretches += [(first, start), (stop, last)]
    return found


def _bounded_windows(knots: Array, spacings: int, autocorrelation_time: float) -> _Windows:
    from scipy.special import gammainccinv, gammaincinv

    segments = knots.size - 1
    sizes = np.unique(np.geomspace(1, segments, _WINDOW_SIZES).astype(int))
    effective_counts = sizes * spacings / segments / autocorrelation_time
    tail_probability = _ERROR_RATE * sizes / segments
    least_log_mass = np.log(gammaincinv(effective_counts, tail_probability) + TINY)
    most_log_mass = np.log(gammainccinv(np.maximum(effective_counts, 1), tail_probability))
    least_log_mass[sizes < max(_LEAST_MODE_SHARE * segments, _LEAST_MODE_SEGMENTS)] = -np.inf

    starts = [
        np.arange(0, segments - size + 1, max(size // _STARTS_PER_WINDOW, 1)) for size in sizes
    ]
    size_index = np.repeat(np.arange(sizes.size), [each.size for each in starts])
    start = np.concatenate(starts)
    stop = start + sizes[size_index]
    log_width = np.log(positive_widths(knots[start], knots[stop]))
    return _Windows(
        start, stop, least_log_mass[size_index] - log_width, most_log_mass[size_index] - log_width
    )


def _deepest_valley(windows: _Windows, first: int, last: int) -> tuple[int, int] | None:
    """The ends of the window between two knots that lies furthest below both sides, if any does."""
    inside = (windows.start >= first) & (windows.stop <= last)
    if not inside.any():
        return None
    start, stop = windows.start[inside], windows.stop[inside]

    # At each knot, the highest lower bound among the windows wholly to its left, and to its right.
    ending_here, starting_here = np.full((2, last + 1), -np.inf)
    np.maximum.at(ending_here, stop, windows.lower_bound[inside])
    np.maximum.at(starting_here, start, windows.lower_bound[inside])
    peak_on_left = np.maximum.accumulate(ending_here)
    peak_on_right = np.maximum.accumulate(starting_here[::-1])[::-1]

    depth = np.minimum(peak_on_left[start], peak_on_right[stop]) - windows.upper_bound[inside]
    deepest = depth.argmax()
    return (start[deepest], stop[deepest]) if depth[deepest] > 0 else None
