"""The posterior of each level's effect, as an increasing function of a standard normal score.

The function is a cubic spline through the posterior's quantiles. Whatever its error, the density of
what it gives is known exactly, so importance weights make up for that.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._inference.laplace.multilevel.quadrature import Marginal
from stanreg._parallel import map_blocks
from stanreg._types import Array

_FALL, _FARTHEST, _BISECTIONS = 20, 64, 7  # the grid ends where the log density has fallen so far
_GRID, _EVEN = 40, 3  # its points; they are evenly spaced within about so many SDs
_STEP = 0.5
_KNOTS = np.arange(-5, 5.1, _STEP)  # beyond them the function is straight


@dataclass(frozen=True, eq=False)
class LevelShapes:
    """An effect is taken from its mean, in its SDs."""

    coefficients: Array  # the four of each piece, by levels, by pieces

    @classmethod
    def of(cls, marginal: Marginal) -> "LevelShapes":
        values, slopes = _at_knots(*_quantiles(marginal))
        values = np.maximum.accumulate(values, axis=1) + 1e-6 * _KNOTS
        # Below three times each neighbouring rise, the spline increases (Fritsch and Carlson 1980).
        rises = np.pad(np.diff(values), [(0, 0), (1, 1)], mode="edge")
        slopes = np.clip(_STEP * slopes, 1e-7, 2.9 * np.minimum(rises[:, :-1], rises[:, 1:]))
        values = np.hstack([values[:, :1] - slopes[:, :1], values, values[:, -1:] + slopes[:, -1:]])
        slopes = np.pad(slopes, [(0, 0), (1, 1)], mode="edge")
        pieces = _cubic(values[:, :-1], values[:, 1:], slopes[:, :-1], slopes[:, 1:])
        pieces[2:, :, [0, -1]] = 0
        return cls(pieces)

    def at(self, z: Array, some: slice) -> tuple[Array, Array]:
        """The values and slopes of `some` levels. z is those by draws."""
        coefficients, n_pieces = self.coefficients[:, some].astype(z.dtype), len(_KNOTS) + 1
        t = z * (1 / _STEP) + float(1 - _KNOTS[0] / _STEP)
        piece = np.clip(np.floor(t), 0, n_pieces - 1)
        t -= piece
        places = piece.astype(np.intp) + n_pieces * np.arange(len(z))[:, None]
        values, slopes = _value_and_slope([each.take(places) for each in coefficients], t)
        return values, slopes * (1 / _STEP)


def _quantiles(marginal: Marginal) -> tuple[Array, Array, Array]:
    """Levels by the points of a grid: their normal scores z, the points x, and dx/dz."""
    levels = marginal.levels
    fixed = levels.problem.offset + levels.X @ marginal.theta

    def height(x: Array) -> Array:
        return levels.log_densities(fixed, marginal.free, marginal.means + marginal.sds * x)

    def end(side: int) -> Array:
        log_end = np.full(levels.count, move := np.log(_FARTHEST) / 2)
        for _ in range(_BISECTIONS):
            move /= 2
            log_end += np.where(height(side * np.exp(log_end)) > top - _FALL, move, -move)
        return side * np.arcsinh(np.exp(log_end) / _EVEN)

    top = height(np.zeros(levels.count))
    low, high = map_blocks(end, (-1, 1))
    t, step = np.linspace(low, high, _GRID, retstep=True)
    x, stretch = _EVEN * np.sinh(t), _EVEN * np.cosh(t) * step
    log_density = np.maximum(np.array(list(map_blocks(height, x))) - top, -3 * _FALL)
    # Between two points the log density is taken as a parabola.
    log_mass = log_density + np.log(stretch)
    bends = np.clip(np.pad(np.diff(log_mass, 2, axis=0), [(1, 1), (0, 0)], mode="edge"), -3, 3)
    masses = np.exp(log_mass[:-1] - (bends[:-1] + bends[1:]) / 24)
    masses *= special.exprel(np.diff(log_mass, axis=0))
    masses = np.vstack([np.exp(log_mass[0]) / 2, masses, np.exp(log_mass[-1]) / 2])
    total, below = masses.sum(axis=0), np.cumsum(masses, axis=0)[:-1]
    above = np.cumsum(masses[::-1], axis=0)[-2::-1]
    z = np.sign(above - below) * special.ndtri(np.minimum(below, above) / total)
    return z.T, x.T, (total * np.exp(-log_density - z**2 / 2) / np.sqrt(2 * np.pi)).T


def _at_knots(z: Array, x: Array, slopes: Array) -> tuple[Array, Array]:
    """Levels by knots, by cubic interpolation between the grid's points."""
    left = np.clip(np.sum(z[:, :, None] < _KNOTS, axis=1) - 1, 0, _GRID - 2)
    (z0, x0, slope0), (z1, x1, slope1) = (
        [np.take_along_axis(each, places, axis=1) for each in (z, x, slopes)]
        for places in (left, left + 1)
    )
    width = np.maximum(z1 - z0, 1e-12)
    ends = (np.minimum(slope * width, 2.9 * (x1 - x0)) for slope in (slope0, slope1))
    values, slopes = _value_and_slope(_cubic(x0, x1, *ends), np.clip((_KNOTS - z0) / width, 0, 1))
    return values, slopes / width


def _cubic(start: Array, end: Array, first_slope: Array, last_slope: Array) -> Array:
    """Its coefficients, from its ends at 0 and 1."""
    third = first_slope + last_slope - 2 * (end - start)
    return np.array([start, first_slope, end - start - first_slope - third, third])


def _value_and_slope(coefficients: Array | list[Array], t: Array) -> tuple[Array, Array]:
    """By Horner's rule."""
    a, b, c, d = coefficients
    highest = d * t
    c = c + highest
    b = b + c * t
    return a + b * t, b + (c + highest) * t
