"""The baseline hazard of a Cox model: what is learned of the times, and the curve for given
heights.

Time is counted as x = log(t - start + shift). The logarithm of the hazard for each unit of x is a
line between knots, so its integral has a closed form. A Weibull's would be one line throughout. A
time's `position` is the number of its piece, and then how far along that it lies.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stanreg._types import Array

_LEAST_PIECES, _MOST_PIECES, _EARLY = 2, 12, 0.01


@dataclass(frozen=True)
class Baseline:
    start: float  # nobody is at risk before
    shift: float
    last: float  # the last time seen
    knots: tuple[float, ...]  # in x
    # Knots by the line's slope, the wiggles and a constant. It gives the heights at the knots.
    matrix: tuple[tuple[float, ...], ...]

    @classmethod
    def learn(
        cls, entry: Array, exit: Array, is_event: Array, weights: Array, last: float
    ) -> "Baseline":
        """It needs two different times of events. With coefficients of zero, it expects as many
        events as there are."""
        start, counts = float(entry.min()), weights[is_event]
        times = exit[is_event] - start
        shift = float(_quantiles(times[times > 0], counts[times > 0], _EARLY))
        x = np.log(times + shift)
        knots = np.r_[np.log(shift), _inner_knots(x, counts), np.log(last - start + shift)]
        line, wiggles = _line_and_wiggles(knots, x, counts / counts.sum())
        baseline = cls(start, shift, last, tuple(knots.tolist()), ())
        curve = Curve(line, baseline.widths)
        expected = weights @ (
            curve.integral(baseline.position(exit)) - curve.integral(baseline.position(entry))
        )
        matrix = np.column_stack([line, wiggles, line + np.log(counts.sum() / expected)])
        return replace(baseline, matrix=tuple(map(tuple, matrix.tolist())))

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.knots)

    def x(self, time: Any) -> Array:
        return np.log(np.maximum(time - self.start, 0) + self.shift)

    def position(self, time: Any) -> Array:
        x = self.x(time)
        return (
            np.interp(x, self.knots, range(len(self.knots)))
            + np.maximum(x - self.knots[-1], 0) / self.widths[-1]
        )

    def time(self, position: Array) -> Array:
        size = len(self.widths)
        x = (
            np.interp(position, range(size + 1), self.knots)
            + np.maximum(position - size, 0) * self.widths[-1]
        )
        return np.maximum(np.exp(x) - self.shift, 0) + self.start


class Curve:
    """The log `heights` are by knots, and then by any draws. The last piece goes on beyond its
    end."""

    def __init__(self, heights: Array, widths: Array) -> None:
        self.heights, self.slopes = heights[:-1], np.diff(heights, axis=0) + 1e-12
        self.sizes = (widths * np.exp(self.heights).T).T / self.slopes
        self.before = np.cumsum(self.sizes * np.expm1(self.slopes), axis=0)
        self.before = np.concatenate([0 * self.before[:1], self.before[:-1]])

    def height_and_integral(self, position: Any) -> tuple[Array, Array]:
        """The height is the logarithm's."""
        piece = np.minimum(position, len(self.slopes) - 1).astype(int)
        rise = _of(self.slopes, piece) * (position - piece)
        within = _of(self.sizes, piece) * np.expm1(rise)
        return rise + _of(self.heights, piece), within + _of(self.before, piece)

    def integral(self, position: Any) -> Array:
        return self.height_and_integral(position)[1]

    def reaching(self, total: Array) -> Array:
        """The position where the integral does. It is inf if there is none."""
        piece = np.asarray(sum(before <= total for before in self.before[1:]))
        with np.errstate(all="ignore"):
            growth = np.log1p((total - _of(self.before, piece)) / _of(self.sizes, piece))
        return np.nan_to_num(piece + growth / _of(self.slopes, piece), nan=np.inf, posinf=np.inf)


def _of(table: Array, piece: Array) -> Array:
    if table.ndim == 1 or not piece.ndim:
        return table[piece]
    return table[piece[..., 0]] if piece.shape[-1] == 1 else table[piece, np.arange(table.shape[1])]


def _inner_knots(x: Array, counts: Array) -> Array:
    """They crowd towards the first and the last events. Each lies between two times: on a tied one,
    the hazard could rise to a spike without end."""
    distinct = np.unique(x)
    pieces = int(
        np.clip(min(3 + counts.sum() ** 0.25, len(distinct) / 2), _LEAST_PIECES, _MOST_PIECES)
    )
    shares = (1 - np.cos(np.pi * np.arange(1, pieces) / pieces)) / 2
    below = np.unique(
        np.minimum(np.searchsorted(distinct, _quantiles(x, counts, shares)), len(distinct) - 2)
    )
    return (distinct[below] + distinct[below + 1]) / 2


def _line_and_wiggles(knots: Array, x: Array, shares: Array) -> tuple[Array, Array]:
    """At the knots. Independent wiggles of one size are independent changes of slope. Over the
    events all have mean zero and are orthogonal, and their mean squares add up to one."""
    centre = shares @ x
    sd, root = np.sqrt(shares @ (x - centre) ** 2), np.sqrt(shares)[:, None]

    def columns(at: Array) -> tuple[Array, Array]:
        return np.column_stack([np.ones(len(at)), (at - centre) / sd]), np.maximum(
            at[:, None] - knots[1:-1], 0
        )

    (line, bends), (knots_line, knots_bends) = (
        (root * np.array(each) for each in columns(x)),
        columns(knots),
    )
    regression = line.T @ bends
    _, sizes, axes = np.linalg.svd(bends - line @ regression, full_matrices=False)
    axes *= np.where(axes[:, :1] < 0, -1, 1)
    # Two times leave nothing beyond their line.
    size = max(np.linalg.norm(sizes), 0.1 * sd)
    return knots_line[:, 1], (knots_bends - knots_line @ regression) @ axes.T / size


def _quantiles(x: Array, counts: Array, shares: Any) -> Array:
    return np.quantile(x, shares, weights=counts, method="inverted_cdf")
