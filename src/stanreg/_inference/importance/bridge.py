"""Bridge sampling: the ratio of two posteriors' evidences, from draws of both."""

import numpy as np

from stanreg._types import Array

# Two posteriors overlap enough for a bridge if the draws of one, reweighted to be the other's, keep
# this share of their worth.
_LEAST_OVERLAP = 0.01


def longest_step(log_likelihood: Array) -> float:
    """The largest further share of a row that leaves enough overlap."""
    steps = np.geomspace(1e-6, 1, 121)
    weights = np.exp(np.outer(steps, log_likelihood - log_likelihood.max()))
    overlap = weights.mean(axis=1) ** 2 / np.mean(weights**2, axis=1)
    return float(steps[overlap >= _LEAST_OVERLAP].max(initial=steps[0]))


def log_evidence_ratio(at_first: Array, at_second: Array) -> float:
    """The log ratio of two densities' integrals, from their log ratio at as many draws of each.

    This is the optimal bridge of Meng and Wong (1996), at which either is as likely to pass for the
    other.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    def imbalance(log_ratio: float) -> float:
        return float(expit(at_first - log_ratio).mean() - expit(log_ratio - at_second).mean())

    ends = np.clip(
        [min(at_first.min(), at_second.min()), max(at_first.max(), at_second.max())], -1e9, 1e9
    )
    return float(brentq(imbalance, ends[0] - 1, ends[1] + 1, maxiter=500))
