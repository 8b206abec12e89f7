"""Coordinates for the scalars in which their posterior is close to a standard normal.

The free scalars are curve(v[0]) + across @ v, as in stan/tuned/include/priors.stan. A poor curve
costs speed only: Stan evaluates the true density and the exact Jacobian.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from stanreg._model.distributions import Scalar
from stanreg._model.quadratic import Spectrum
from stanreg._types import Array

_DEPTH = 15  # how far below its peak a log density is followed


@dataclass(frozen=True)
class Curve:
    knots: Array
    values: Array  # knots by scalars, like `slopes`
    slopes: Array
    across: Array
    rise: Array

    @property
    def middle(self) -> Array:
        return np.array([np.interp(0, self.knots, column) for column in self.values.T])

    def stretched(self, factor: float) -> "Curve":
        """The same path, travelled `factor` times as fast."""
        return replace(self, knots=self.knots / factor, slopes=self.slopes * factor)


def straight(centre: Array, root: Array) -> Curve:
    """centre + root @ v, for a lower triangular root."""
    first = np.eye(1, len(centre))[0]
    slope = root @ first
    return Curve(
        np.array([0.0, 1.0]),
        np.stack([centre, centre + slope]),
        np.stack([slope, slope]),
        root * (1 - first),
        first,
    )


def scale_curve(log_density: Callable[[Array], Array]) -> Curve:
    """For a single scale, along the quantiles of its logarithm."""
    knots, x, slope = _quantiles(log_density)
    return Curve(knots, x[:, None], slope[:, None], np.zeros((1, 1)), np.ones(1))


def noise_log_density(spectrum: Spectrum, total: float, sigma: Scalar, x: Array) -> Array:
    """The marginal log density of x = log(sigma), up to a constant that is free of the prior."""
    half_log_det, squares = spectrum.evidence(-x)
    with np.errstate(over="ignore"):
        return sigma.log_density(x) - total * x - half_log_det - 0.5 * squares * np.exp(-2 * x)


def ratio_curve(given: Callable[[Array], tuple[Callable[[Array], Array], Array]]) -> Curve:
    """For sigma and a prior's scale. The curve runs along log(scale / sigma), at each value of
    which log(sigma) is nearly normal. `given` returns its log density there, and a rough mode."""

    def profile(ratio: Array) -> tuple[Array, Array, Array]:
        (log_density, x), h = given(ratio), 0.01
        for _ in range(8):  # Newton's method
            below, at, above = log_density(x + np.array([[-h], [0], [h]]))
            curvature = np.maximum((2 * at - below - above) / h**2, 0.1)
            x = x + np.clip((above - below) / (2 * h) / curvature, -1, 1)
        return log_density(x) - 0.5 * np.log(curvature), x, curvature**-0.5

    knots, ratio, slope = _quantiles(lambda ratio: profile(ratio)[0])
    _, x, spread = profile(np.r_[ratio, ratio + 1e-4])
    x, drift = x[: len(knots)], np.diff(x.reshape(2, -1), axis=0)[0] / 1e-4 * slope
    across = np.interp(0, knots, spread[: len(knots)]) * np.array([[0.0, 1], [0, 1]])
    values, slopes = np.column_stack([x, x + ratio]), np.column_stack([drift, drift + slope])
    return Curve(knots, values, slopes, across, np.array([-1.0, 1]))


def beside(path: Curve, centre: Array, root: Array) -> Curve:
    """Put scalars that are about normal just before the last one of `path`."""
    size, at = len(path.rise), [len(path.rise) - 1] * len(centre)
    across = np.pad(np.insert(path.across, at, 0, axis=0), [(0, 0), (0, len(centre))])
    across[size - 1 : -1, size:] = root
    values, slopes = (
        np.insert(path.values, at, centre, axis=1),
        np.insert(path.slopes, at, 0, axis=1),
    )
    return Curve(path.knots, values, slopes, across, np.insert(path.rise, at, 0))


def bulk_grid(log_density: Callable[[Array], Array], points: int = 500) -> tuple[Array, Array]:
    """A fine grid over where a density on a log scale has its mass, and the log density there.

    It reaches far to the left, where a Gamma prior of small shape puts a long plateau.
    """
    x = np.r_[-80 - np.geomspace(1e8, 0.5, 90), np.linspace(-80, 80, 321)]
    for last in [False] * 7 + [True]:
        with np.errstate(all="ignore"):
            level = np.nan_to_num(log_density(x), nan=-np.inf, neginf=-np.inf)
        inside = np.flatnonzero(level >= level.max() - _DEPTH)
        if last or (len(x) == points and np.ptp(inside) > 0.6 * points):
            break
        ends = max(inside[0] - 1, 0), min(inside[-1] + 1, len(x) - 1)
        x = np.interp(np.linspace(*ends, points), np.arange(len(x)), x)
    return x, level


def log_integral(x: Array, level: Array) -> float:
    return float(level.max() + np.log(np.trapezoid(np.exp(level - level.max()), x)))


def _quantiles(log_density: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """Standard normal quantiles, the density's quantiles at them, and the slope of that map."""
    x, level = bulk_grid(log_density)
    level = np.maximum(level - level.max(), -200)
    mass = np.diff(x) * np.exp(level[:-1]) * special.exprel(np.diff(level))
    z = special.ndtri(np.r_[0, np.cumsum(mass)] / (mass.sum() * (1 + 1e-12)))
    inside = np.abs(z) < 4
    z, x = z[inside], x[inside]
    log_slope = np.log(mass.sum() / np.sqrt(2 * np.pi)) - z**2 / 2 - level[inside]
    kept = _spaced(z.tolist(), log_slope.tolist())
    z, x = z[kept], x[kept]
    # Below three times each neighbouring secant, a cubic Hermite curve is monotone.
    secant = np.diff(x) / np.diff(z)
    limit = 2.5 * np.minimum(np.r_[secant[0], secant], np.r_[secant, secant[-1]])
    return z, x, np.minimum(np.exp(log_slope[kept]), limit)


def _spaced(z: Sequence[float], log_slope: Sequence[float]) -> list[int]:
    """Keep a knot wherever the position or the slope has moved on."""
    kept = [0]
    for i in range(1, len(z)):
        step = z[i] - z[kept[-1]]
        if step > 0.4 or (step > 1e-7 and abs(log_slope[i] - log_slope[kept[-1]]) > 0.15):
            kept.append(i)
    return kept
