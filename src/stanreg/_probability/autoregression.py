"""An AR(1) process of variance one, at any times. `ar` is its correlation across a gap of one."""

import numpy as np

from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Array, Rng


def parameter(name: str, shows_sign: bool) -> Hyperparameter:
    """With its default prior, which is uniform."""
    return Hyperparameter(name, Distribution(), -1.0 if shows_sign else 0.0, is_probability=True)


def correlations(ar: Array | float, gaps: Array) -> Array:
    """Gaps by any draws. Between whole gaps, a negative `ar` turns as a cosine does."""
    distinct, places = np.unique(gaps, return_inverse=True)
    distinct = distinct.reshape(-1, *[1] * np.ndim(ar))
    signs = np.where(np.less(ar, 0), np.cos(np.pi * np.where(np.isinf(distinct), 0, distinct)), 1)
    return (signs * np.abs(ar) ** distinct)[places]


def between(ar: Array, before: Array, after: Array) -> tuple[Array, Array, Array]:
    """A value's slopes on its neighbours, which are these gaps away, and its SD given them."""
    a, b = correlations(ar, before), correlations(ar, after)
    joint = np.maximum(1 - (a * b) ** 2, 1e-300)
    return a * (1 - b**2) / joint, b * (1 - a**2) / joint, np.sqrt((1 - a**2) * (1 - b**2) / joint)


def sample(ar: Array, gaps: Array, rng: Rng) -> Array:
    """Times by draws, from each one's gap since the last. A series begins after an infinite gap."""
    values, last = rng.standard_normal((len(gaps), len(ar))), None
    for row in np.flatnonzero(np.isfinite(gaps)):
        if gaps[row] != last:
            phi, last = correlations(ar, gaps[[row]])[0], gaps[row]
        values[row] = phi * values[row - 1] + np.sqrt(1 - phi**2) * values[row]
    return values
