"""How many draws are worth one independent draw, for judging the shape of their histogram."""

import math

import numpy as np

from stanreg._types import Array

_MOST_DRAWS = 50_000  # more would cost time and change little
_LEAST_DRAWS = 100  # ten batches of ten
# A chain steps up about as often as down. With steps this one-sided, the draws have been sorted.
_SORTED_RATIO = 0.02
_RANK_BINS = 32
_FREQUENCIES = (3, 4, 5)  # cycles over the range of ranks: bumps of about a quarter of the mass
_LEAST_VARIANCE = 1e-12  # for draws that all fall in one bin


def autocorrelation_time(draws: Array, ordered: Array) -> float:
    """The factor by which the draws' order inflates the variance of bumps in their histogram.

    This is the batch-means estimate (Flegal and Jones 2010) for Fourier terms of the rank. The
    usual effective sample size would not do: it is near zero for chains that sit in different
    modes, which are then surely distinct.
    """
    chain = draws[:_MOST_DRAWS]
    ups, downs = int(np.sum(chain[1:] > chain[:-1])), int(np.sum(chain[1:] < chain[:-1]))
    if chain.size < _LEAST_DRAWS or min(ups, downs) < _SORTED_RATIO * max(ups, downs, 1):
        return 1.0

    batch_size = math.isqrt(chain.size)
    chain = chain[: chain.size // batch_size * batch_size]
    bin_edges = ordered[np.arange(1, _RANK_BINS) * ordered.size // _RANK_BINS]
    basis = np.exp(2j * np.pi * np.outer(_FREQUENCIES, np.arange(_RANK_BINS) / _RANK_BINS))
    terms = basis.take(np.searchsorted(bin_edges, chain), axis=1)

    batch_means = terms.reshape(len(_FREQUENCIES), -1, batch_size).mean(axis=2)
    long_run_variance = batch_size * batch_means.var(axis=1).sum()
    return max(long_run_variance / (terms.var(axis=1).sum() + _LEAST_VARIANCE), 1.0)
