"""The highest posterior density set of any draws, in one piece for each mode.

ArviZ's multimodal `hdi` works on one grid, which misses or joins narrow modes far apart.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stanreg._draws.density import DensityEstimate, check_draws, estimate_density
from stanreg._errors import check_prob
from stanreg._types import Array

_SMALL_SAMPLE = 100  # with fewer draws, the draws themselves are a better guide than their density
_SLIVER_SHARE = 0.004  # of the draws: leaving out no more than this does not part two pieces
_VOID_DRAWS = 5  # a gap is surely empty if this many effective draws were due in it (p = exp(-5))
_ROUNDING = 1e-9  # widths and heights that differ by less are equal


@dataclass(frozen=True)
class Interval:
    """One piece of a highest posterior density set.

    Attributes
    ----------
    lower, upper
        Its ends, which belong to it.
    mode
        Where in it the density is highest.
    mass
        The probability, or share of the draws, that it holds.
    """

    lower: float
    upper: float
    mode: float
    mass: float

    def __repr__(self) -> str:
        lower, upper, mode = (
            f"{value:.{digits(self.lower, self.upper, 4)}g}"
            for value in (self.lower, self.upper, self.mode)
        )
        return f"Interval(lower={lower}, upper={upper}, mode={mode}, mass={self.mass:.4g})"


def digits(lower: float, upper: float, least: int) -> int:
    """Significant digits that tell the ends apart, however far from zero they are."""
    if lower == upper:
        return least + 3
    ratio = max(abs(lower), abs(upper)) / (upper - lower)
    return min(least + int(math.log10(max(ratio, 1))), 17)


def hpd(draws: ArrayLike, prob: float = 0.95) -> list[Interval]:
    """The shortest set that holds a given share of the draws.

    Parameters
    ----------
    draws
        Draws of one quantity: a list, a Series, or an array shaped (draw,) or (chain, draw).
        Keep them in the order sampled, from which their autocorrelation is judged.
    prob
        The share to hold.

    Returns
    -------
    list of Interval
        The pieces from left to right, at most one for each mode. Every end is a draw. Tied
        draws are never parted, so that a set of integers can hold well over `prob`.

    Notes
    -----
    Modes count as separate only if the valley between them is too deep to be sampling noise.
    Modes with no valley below the set's level share one piece.

    Examples
    --------
    >>> hpd([1, 2, 2, 2, 3, 3, 9], prob=0.8)
    [Interval(lower=1, upper=3, mode=2, mass=0.8571)]
    """
    prob = check_prob(prob)
    checked = check_draws(draws)
    if checked.min() == checked.max():
        return [Interval(float(checked[0]), float(checked[0]), float(checked[0]), 1.0)]

    estimate = estimate_density(checked)
    heights = np.concatenate(
        [_single_peaked(estimate.log_density[basin]) for basin in estimate.basins]
    )
    order = np.argsort(-heights, kind="stable")
    needed = math.ceil(prob * checked.size * (1 - 1e-12))
    order = order[: np.searchsorted(np.cumsum(estimate.counts[order]), needed) + 1]
    threshold = heights[order[-1]]  # the lowest log density in the set (Hyndman 1996)

    pieces: list[slice] = []
    for basin in estimate.basins:
        held = order[(order >= basin.start) & (order < basin.stop)]
        if held.size:
            piece = _settle(estimate, basin, slice(held.min(), held.max() + 1), threshold)
            if pieces and _touch(estimate, pieces[-1], piece, threshold):
                piece = slice(pieces.pop().start, piece.stop)
            pieces.append(piece)
    return [_interval(estimate, piece) for piece in pieces]


def _single_peaked(heights: Array) -> Array:
    """Rearrange each side of the peak to fall away from it, so that a level cuts one piece."""
    peak = heights.argmax()
    ordered = np.r_[np.sort(heights[:peak]), np.sort(heights[peak:])[::-1]]
    return ordered - _ROUNDING * np.abs(np.arange(heights.size) - peak) / heights.size


def _settle(estimate: DensityEstimate, basin: slice, piece: slice, threshold: float) -> slice:
    """Check a piece against the draws, and slide it, at equal mass, where they say otherwise."""
    values = estimate.values[basin] / estimate.unit
    below = np.r_[0, np.cumsum(estimate.counts[basin])]
    start, stop = piece.start - basin.start, piece.stop - basin.start
    count = below[stop] - below[start]
    stops = np.searchsorted(below, below[below <= below[-1] - count] + count)
    widths = values[stops - 1] - values[: stops.size]

    # The very shortest window wanders from sample to sample: it has to win by more than noise.
    slack = 0 if estimate.counts.sum() < _SMALL_SAMPLE else 2 / math.sqrt(count)
    tolerated = widths.min() * (1 + slack + _ROUNDING)
    if widths[start] > tolerated:
        start = int(np.argmax(widths <= widths.min() * (1 + _ROUNDING)))
    elif start > 0 and stop < values.size and count > 1:
        # Draws that stay dense right up to the last one are piled against a bound.
        for edge, extent, outside in (
            (0, values[start] - values[0], below[start]),
            (stops.size - 1, values[-1] - values[stop - 1], below[-1] - below[stop]),
        ):
            if widths[edge] <= tolerated and _dense(estimate, outside, extent, threshold):
                start = edge
                break
    return slice(basin.start + start, basin.start + stops[start])


def _dense(estimate: DensityEstimate, count: int, extent: float, threshold: float) -> bool:
    """Whether `count` draws within `extent` reach the log density `threshold`, within noise."""
    most = count + math.sqrt(count * estimate.autocorrelation_time)
    return extent <= 0 or math.log(most / estimate.counts.sum()) - math.log(extent) >= threshold


def _touch(estimate: DensityEstimate, left: slice, right: slice, threshold: float) -> bool:
    """Whether two pieces are parted by no more than a sliver at the set's own density."""
    between = estimate.counts[left.stop : right.start].sum()
    extent = (
        estimate.values[right.start] / estimate.unit
        - estimate.values[left.stop - 1] / estimate.unit
    )
    ends = estimate.counts[[left.stop - 1, right.start]].min()
    sliver = between <= _SLIVER_SHARE * estimate.counts.sum()
    # With nothing left out between them, only a plain void keeps two pieces apart.
    allowance = _VOID_DRAWS * estimate.autocorrelation_time if between == 0 else 0
    return bool(sliver) and _dense(estimate, between + ends + allowance, extent, threshold)


def _interval(estimate: DensityEstimate, piece: slice) -> Interval:
    values, counts = estimate.values[piece], estimate.counts[piece]
    few = estimate.counts.sum() < _SMALL_SAMPLE and counts.max() > 2
    mode = values[(counts if few else estimate.log_density[piece]).argmax()]
    mass = counts.sum() / estimate.counts.sum()
    return Interval(float(values[0]), float(values[-1]), float(mode), float(mass))
