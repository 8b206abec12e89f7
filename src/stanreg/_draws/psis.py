"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

It works on many sets of weights at once, and a test holds it to ArviZ's values.
"""

import numpy as np
from scipy import special

from stanreg._types import Array

_PRIOR_DRAWS, _PRIOR_K = 10, 0.5  # the paper's weak prior on k
_FACTORS_PER_LOGARITHM = 7
_FLAT = 1e-9  # where the largest log ratios differ by less, there is no tail to smooth


def tail_length(draws: int, r_eff: float) -> int:
    return int(min(3 * (draws / r_eff) ** 0.5, draws / 5))


def smoothed_tails(ratios: Array, r_eff: float) -> tuple[Array, Array, Array]:
    """For importance ratios that are sets by draws, with a largest of 1 in each set: the positions
    of the largest, in rising order; their smoothed values; and each set's Pareto k. `r_eff` is the
    effective sample size of one draw."""
    draws, length = ratios.shape[1], tail_length(ratios.shape[1], r_eff)
    largest = np.argpartition(ratios, draws - length - 1, axis=1)[:, -length - 1 :]
    values = np.take_along_axis(ratios, largest, 1)
    order = np.argsort(values, axis=1)
    largest, values = np.take_along_axis(largest, order, 1), np.take_along_axis(values, order, 1)
    cutoff, tail = values[:, :1], values[:, 1:]
    with np.errstate(all="ignore"):
        k, scale = _fit_generalised_pareto(tail - cutoff)
        log_survival = np.log1p(-(np.arange(length) + 0.5) / length)
        quantiles = cutoff + scale[:, None] * special.boxcox(np.exp(-log_survival), k[:, None])
    flat = tail[:, -min(1 + draws // 50, length)] > 1 - _FLAT
    fitted = np.isfinite(quantiles).all(axis=1) & ~flat
    smoothed = np.where(fitted[:, None], np.minimum(quantiles, 1), tail)
    return largest[:, 1:], smoothed, np.where(flat, 0, np.where(fitted, k, np.inf))


def _fit_generalised_pareto(excesses: Array) -> tuple[Array, Array]:
    """The shape and the scale, by Zhang and Stephens (2009): the posterior mean of their ratio is
    taken on a grid, under the profile likelihood."""
    x = np.ascontiguousarray(excesses.T)
    n, points = len(x), 30 + int(len(x) ** 0.5)
    spread = 1 - np.sqrt(points / (np.arange(points)[:, None] + 0.5))
    grid = 1 / x[-1] + spread / (3 * x[int(n / 4 + 0.5) - 1])
    shapes = np.zeros_like(grid)
    for start in range(0, n, _FACTORS_PER_LOGARITHM):
        factors = 1 - grid * x[start : start + _FACTORS_PER_LOGARITHM, None]
        shapes += np.log(factors.prod(axis=0)) / n
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    ratio = np.sum(special.softmax(profile, axis=0) * grid, axis=0)
    k = np.log1p(-ratio * x).mean(axis=0)
    return (n * k + _PRIOR_DRAWS * _PRIOR_K) / (n + _PRIOR_DRAWS), -k / ratio
