"""The data of stan/tuned/include/adjustments_data.stan: two last changes of variables for theta.

Like the whitening, they decide how round the posterior looks to NUTS, and never what it is.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from stanreg._inference.laplace.own_mode import Following
from stanreg._priors.block_prior import BlockPrior
from stanreg._types import Array

_SWEEPS = 5  # of expectation propagation
_BEND = 0.5  # the width of the bend at a bound, in posterior standard deviations


def following_data(
    following: Following | None, own_names: Sequence[str], scalar_names: Sequence[str]
) -> dict[str, Any]:
    size = len(following.slopes) if following else 0
    slopes, centre = np.zeros((size, len(scalar_names))), np.zeros(len(scalar_names))
    if following:
        places = [list(scalar_names).index(name) for name in own_names]
        slopes[:, places], centre[places] = (
            following.slopes_in_followed,
            following.followed(following.centre),
        )
    return {"n_following": size, "following_slope": slopes, "followed_centre": centre}


def bounds_data(
    prior: BlockPrior, theta: Array, precision: Callable[[], Array], unshrunk: Array
) -> dict[str, Any]:
    """`theta` and `precision` describe the posterior as it would be without the bounds.

    Only `unshrunk` coefficients follow the bounded ones: a move that ignored a learned scale would
    make a funnel where that is small.
    """
    bounded, (lower, upper) = prior.bounded, prior.bounds[prior.bounded].T
    mean, regression = theta[bounded], np.zeros((len(theta), 0))
    affine, inside_mean, inside_covariance = np.zeros((0, 0)), mean, np.zeros((0, 0))
    if len(bounded):
        columns = np.linalg.solve(precision(), np.eye(len(theta))[:, bounded])
        covariance = columns[bounded]
        regression = np.linalg.solve(covariance.T, columns.T).T * unshrunk[:, None]
        inside_mean, inside_covariance = truncated_moments(mean, covariance, lower, upper)
        affine = np.linalg.cholesky(inside_covariance) @ np.linalg.inv(
            np.linalg.cholesky(covariance)
        )
    return {
        "n_bounded": len(bounded),
        "bounded": bounded + 1,
        "bounded_lower": lower,
        "bounded_upper": upper,
        "bend_width": _BEND * np.sqrt(np.diag(inside_covariance)),
        "bounded_shift": inside_mean - affine @ mean,
        "bounded_map": affine,
        "theta_on_bounded": regression,
    }


def truncated_moments(
    mean: Array, covariance: Array, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """Of a normal that is cut to a box, by expectation propagation (Minka 2001).

    A normal factor stands in for each pair of bounds, and is set in turn to match their effect.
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
