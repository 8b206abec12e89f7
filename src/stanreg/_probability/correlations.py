"""Correlation matrices under the LKJ prior, by their partial correlations."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from stanreg._probability.distributions import LKJ
from stanreg._types import Array, Rng

# For each correlated pair, the power in the density (1 - r**2)**power of its partial correlation r,
# given the terms before both (Lewandowski and others 2009).
Powers: TypeAlias = Mapping[tuple[int, int], float]

UNIFORM = LKJ(1)


def lkj_powers(parts: Sequence[Sequence[int]], prior: LKJ) -> Powers:
    """Terms are correlated within each of the `parts`."""
    return {
        (first, second): prior.shape - 1 + (len(part) - 2 - k) / 2
        for part in map(sorted, parts)
        for k, first in enumerate(part)
        for second in part[k + 1 :]
    }


def sample_roots(powers: Powers, n_terms: int, rng: Rng, size: int) -> Array:
    """Draws of the matrix's Cholesky factor."""
    root, remaining = np.zeros((size, n_terms, n_terms)), np.ones((size, n_terms))
    for (first, second), power in powers.items():
        partial = 2 * rng.beta(power + 1, power + 1, size) - 1
        root[:, second, first] = remaining[:, second] * partial
        remaining[:, second] *= np.sqrt(1 - partial**2)
    root[:, range(n_terms), range(n_terms)] = remaining
    return root


def sds_and_correlations(
    root: Array, pairs: Mapping[str, tuple[int, int]]
) -> tuple[Array, dict[str, Array]]:
    """From draws of a covariance's root: terms by draws, and the named pairs' draws."""
    covariance = root @ root.transpose(0, 2, 1)
    sds = np.sqrt(np.einsum("sii->is", covariance))
    return sds, {
        name: np.clip(covariance[:, a, b] / sds[a] / sds[b], -1, 1)
        for name, (a, b) in pairs.items()
    }


def matrices(
    draws: Mapping[str, Array], pairs: Mapping[str, tuple[int, int]], shape: tuple[int, ...]
) -> Array:
    """Of the correlations. `shape` is draws by terms."""
    correlation = np.tile(np.eye(shape[1]), (shape[0], 1, 1))
    for name, (a, b) in pairs.items():
        correlation[:, a, b] = correlation[:, b, a] = draws[name]
    return correlation


def any_root(correlation: Array) -> Array:
    """Unlike Cholesky's, it takes a correlation of 1."""
    values, axes = np.linalg.eigh(correlation)
    return axes * np.sqrt(np.maximum(values, 0))[:, None, :]


def log_prior(prior: LKJ, correlation: Array) -> Array | float:
    return (prior.shape - 1) * np.linalg.slogdet(correlation)[1] if prior != UNIFORM else 0.0
