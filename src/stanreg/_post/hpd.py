"""The highest posterior density set of any draws, in one piece for each mode.

ArviZ's multimodal `hdi` works on one grid, which misses or joins narrow modes far apart.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stanreg._errors import check_prob
from stanreg._post.density import Profile, check_draws, profile
from stanreg._types import Array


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

    shape = profile(checked)
    heights = np.concatenate([_single_peaked(shape.log_density[basin]) for basin in shape.basins])
    order = np.argsort(-heights, kind="stable")
    needed = math.ceil(prob * checked.size * (1 - 1e-12))
    order = order[: np.searchsorted(np.cumsum(shape.counts[order]), needed) + 1]

    pieces: list[slice] = []
    for basin in shape.basins:
        held = order[(order >= basin.start) & (order < basin.stop)]
        if held.size:
            piece = _settle(shape, basin, slice(held.min(), held.max() + 1), heights[order[-1]])
            if pieces and _touch(shape, pieces[-1], piece, heights[order[-1]]):
                piece = slice(pieces.pop().start, piece.stop)
            pieces.append(piece)
    return [_interval(shape, piece) for piece in pieces]


def _single_peaked(heights: Array) -> Array:
    """Rearrange each side of the peak to fall away from it, so that a level cuts one piece."""
    peak = heights.argmax()
    ordered = np.r_[np.sort(heights[:peak]), np.sort(heights[peak:])[::-1]]
    return ordered - 1e-9 * np.abs(np.arange(heights.size) - peak) / heights.size


def _settle(shape: Profile, basin: slice, piece: slice, level: float) -> slice:
    """Check a piece against the draws, and slide it, at equal mass, where they say otherwise."""
    values = shape.values[basin] / shape.unit
    below = np.r_[0, np.cumsum(shape.counts[basin])]
    start, stop = piece.start - basin.start, piece.stop - basin.start
    count = below[stop] - below[start]
    stops = np.searchsorted(below, below[below <= below[-1] - count] + count)
    widths = values[stops - 1] - values[: stops.size]

    # The very shortest window wanders from sample to sample: it has to win by more than noise.
    slack = 0 if shape.counts.sum() < 100 else 2 / math.sqrt(count)
    tolerated = widths.min() * (1 + slack + 1e-9)
    if widths[start] > tolerated:
        start = int(np.argmax(widths <= widths.min() * (1 + 1e-9)))
    elif start > 0 and stop < values.size and count > 1:
        # Draws that stay dense right up to the last one are piled against a bound.
        for edge, extent, outside in (
            (0, values[start] - values[0], below[start]),
            (stops.size - 1, values[-1] - values[stop - 1], below[-1] - below[stop]),
        ):
            if widths[edge] <= tolerated and _dense(shape, outside, extent, level):
                start = edge
                break
    return slice(basin.start + start, basin.start + stops[start])


def _dense(shape: Profile, count: int, extent: float, level: float) -> bool:
    """Whether `count` draws within `extent` reach a log density of `level`, give or take noise."""
    most = count + math.sqrt(count * shape.redundancy)
    return extent <= 0 or math.log(most / shape.counts.sum()) - math.log(extent) >= level


def _touch(shape: Profile, left: slice, right: slice, level: float) -> bool:
    """Whether two pieces are parted by no more than a sliver at the set's own density."""
    between = shape.counts[left.stop : right.start].sum()
    extent = shape.values[right.start] / shape.unit - shape.values[left.stop - 1] / shape.unit
    ends = shape.counts[[left.stop - 1, right.start]].min()
    sliver = between <= 0.004 * shape.counts.sum()
    # With nothing left out between them, only a plain void keeps two pieces apart.
    allowance = 5 * shape.redundancy if between == 0 else 0
    return bool(sliver) and _dense(shape, between + ends + allowance, extent, level)


def _interval(shape: Profile, piece: slice) -> Interval:
    values, counts = shape.values[piece], shape.counts[piece]
    few = shape.counts.sum() < 100 and counts.max() > 2
    mode = values[(counts if few else shape.log_density[piece]).argmax()]
    mass = counts.sum() / shape.counts.sum()
    return Interval(float(values[0]), float(values[-1]), float(mode), float(mass))
