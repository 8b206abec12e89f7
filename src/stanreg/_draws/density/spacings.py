"""The expected spacing between neighbouring draws, within the basin of one mode.

It is 1 / (n f), which is Parzen's (1979) quantile density over n. Against the normal score of the
rank, its logarithm is a parabola for a normal, lognormal or flat density, and nearly one for most
others. So spacings are averaged in bins, and smoothed with a penalty that leaves parabolas alone.
"""

import math

import numpy as np

from stanreg._draws.density.ties import positive_widths
from stanreg._draws.density.whittaker import whittaker_smooth
from stanreg._types import Array

# The square-root rule for the number of bins, within limits that keep the smoother quick.
_BINS_PER_ROOT = 1.5
_LEAST_BINS = 4
_MOST_BINS = 64
_LARGE_SAMPLE, _MOST_BINS_IF_LARGE = 20_000, 100
# A bin holds this many effective draws, unless that is over the given share of the basin.
_LEAST_EFFECTIVE_DRAWS = 3
_SMALLEST_BIN_SHARE = 1 / 8
_ROUNDING_NUDGE = 1e-6  # so that an edge halfway between two ranks goes one way on every machine

_MOST_STANDARD_ERRORS = 3.5  # by which the smooth curve may leave a bin's own estimate
_BULK_HALF_WIDTH = 0.48  # all but 2% of the draws at each end
_BELOW_PEAK = 0.01  # in log density: enough to break a tie

_LEAST_BINS_TO_EXTRAPOLATE = 5
_EXTRAPOLATED_SCORES = 9  # further than the normal score of any draw
_STEEPEST_TAIL = 3  # the slope of a normal tail three standard deviations out


def log_spacing(
    order_statistics: Array, ranks: Array, neighbours: tuple[int, int], autocorrelation_time: float
) -> Array:
    """The log of the expected spacing at `ranks`.

    `neighbours` counts the draws just past either end of the basin. They enter the normal scores,
    because a shallow valley is not the end of a tail.
    """
    from scipy.special import ndtri

    size = order_statistics.size
    left, right = np.minimum(neighbours, size // 4)
    edges = _bin_edges(size, left, right, autocorrelation_time)
    observed, standard_error = _binned_log_spacing(order_statistics, edges, autocorrelation_time)
    centres = edges[:-1] + np.diff(edges) / 2 + 0.5
    scores = ndtri((left + centres) / (left + size + right))

    fitted = whittaker_smooth(scores, observed, standard_error)
    # A smooth curve cannot follow a cliff, as at the foot of a spike: the data then prevail.
    leeway = _MOST_STANDARD_ERRORS * standard_error
    fitted = fitted.clip(observed - leeway, observed + leeway)
    fitted = _keep_peak_in_bulk(fitted, centres / size)
    scores, fitted = _extend_tails(scores, fitted)
    return np.interp(ndtri((left + ranks + 0.5) / (left + size + right)), scores, fitted)


def _bin_edges(size: int, left: int, right: int, autocorrelation_time: float) -> Array:
    """Ranks from the first to the last, about evenly spaced in normal score."""
    from scipy.special import ndtr, ndtri

    most_bins = _MOST_BINS if size < _LARGE_SAMPLE else _MOST_BINS_IF_LARGE
    effective_size = size / autocorrelation_time
    bins = int(np.clip(_BINS_PER_ROOT * math.sqrt(effective_size), _LEAST_BINS, most_bins))
    smallest_bin = min(_LEAST_EFFECTIVE_DRAWS * autocorrelation_time, _SMALLEST_BIN_SHARE * size)

    with_neighbours = left + size + right
    lowest_score = ndtri(max(left, smallest_bin) / with_neighbours)
    highest_score = -ndtri(max(right, smallest_bin) / with_neighbours)
    shares = ndtr(np.linspace(lowest_score, highest_score, bins))
    ranks = (shares * with_neighbours - left).clip(min=0)

    step = max(int(smallest_bin), 1)
    inner = np.unique(((ranks / step + _ROUNDING_NUDGE).round() * step).astype(int))
    return np.r_[0, inner[(inner > 0) & (inner <= size - 1 - step)], size - 1]


def _binned_log_spacing(
    order_statistics: Array, edges: Array, autocorrelation_time: float
) -> tuple[Array, Array]:
    """The log of each bin's mean spacing, without bias, and its standard error.

    The mean of k spacings is Gamma(k) / k times its expectation. The log of that factor has mean
    digamma(k) - log(k) and variance trigamma(k).
    """
    from scipy.special import digamma, polygamma

    counts = np.diff(edges)
    effective_counts = np.maximum(counts / autocorrelation_time, 1)
    widths = positive_widths(order_statistics[edges[:-1]], order_statistics[edges[1:]])
    bias = digamma(effective_counts) - np.log(effective_counts)
    return np.log(widths / counts) - bias, np.sqrt(polygamma(1, effective_counts))


def _keep_peak_in_bulk(log_spacings: Array, quantiles: Array) -> Array:
    """The outermost bins hold few draws, so they may not outdo a peak inside the bulk."""
    bulk = log_spacings[np.abs(quantiles - 0.5) < _BULK_HALF_WIDTH]
    if bulk.size and 0 < bulk.argmin() < bulk.size - 1:
        return np.where(log_spacings < bulk.min(), bulk.min() + _BELOW_PEAK, log_spacings)
    return log_spacings


def _extend_tails(scores: Array, log_spacings: Array) -> tuple[Array, Array]:
    """Past the outermost bins, a tail that is thinning goes on thinning."""
    if scores.size < _LEAST_BINS_TO_EXTRAPOLATE:
        return scores, log_spacings
    outermost, next_in = log_spacings[[0, -1]], log_spacings[[1, -2]]
    outward_slopes = (outermost - next_in) / np.diff(scores)[[0, -1]]
    far = outermost + _EXTRAPOLATED_SCORES * outward_slopes.clip(0, _STEEPEST_TAIL)
    return (
        np.r_[scores[0] - _EXTRAPOLATED_SCORES, scores, scores[-1] + _EXTRAPOLATED_SCORES],
        np.r_[far[0], log_spacings, far[1]],
    )
