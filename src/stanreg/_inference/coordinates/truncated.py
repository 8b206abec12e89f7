"""The moments of a normal that is cut to a box, from which bounded coefficients get coordinates."""

import numpy as np
from scipy import special

from stanreg._types import Array

_SWEEPS = 5


def truncated_moments(
    mean: Array, covariance: Array, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """By expectation propagation (Minka 2001).

    A normal takes the place of each pair of bounds, and is set in turn to match their effect.
    """
    site_precision, site_shift = np.zeros((2, len(mean)))
    for b in list(range(len(mean))) * _SWEEPS:
        variance = covariance[b, b]
        cavity_precision = max(1 / variance - site_precision[b], 1e-12 / variance)
        cavity_shift = mean[b] / variance - site_shift[b]
        cut_mean, cut_variance = _cut_normal(
            cavity_shift / cavity_precision, cavity_precision**-0.5, lower[b], upper[b]
        )
        site_precision[b] = 1 / cut_variance - cavity_precision
        site_shift[b] = cut_mean / cut_variance - cavity_shift
        slope = covariance[b] / variance
        mean = mean + slope * (cut_mean - mean[b])
        covariance = covariance + np.outer(slope, slope) * (cut_variance - variance)
    return mean, covariance


def _cut_normal(mean: float, sd: float, lower: float, upper: float) -> tuple[float, float]:
    """Its mean and variance, on a grid that narrows as the bounds move into a tail."""
    nearest = np.clip(mean, lower, upper)
    half_width = 8 * sd / max(abs(nearest - mean) / sd / 2, 1)
    x = np.linspace(max(lower, nearest - half_width), min(upper, nearest + half_width), 801)
    x = (x[1:] + x[:-1]) / 2
    shares = special.softmax(-0.5 * ((x - mean) / sd) ** 2)
    centre = float(shares @ x)
    return centre, float(shares @ (x - centre) ** 2)
