"""The distribution function of outcomes of which some are censored."""

import numpy as np

from stanreg._types import Array

_MOST_ITERATIONS = 2000
_SETTLED = 1e-6


def turnbull(y: Array, censored: Array) -> tuple[Array, Array]:
    """The distinct values of y, and at each the estimate of P(Y <= y) by Turnbull (1974).

    `censored` is -1 where the outcome is at most y, and 1 where it is more. With censoring on the
    right alone this is Kaplan and Meier's estimate. Each censored row's mass is shared out, again
    and again, among the values that it could have.
    """
    values, place = np.unique(y, return_inverse=True)
    size = len(values) + 1  # the last place is for all that lies beyond the values
    left, exact, right = (
        np.bincount(place[censored == side], minlength=size) for side in (-1, 0, 1)
    )
    possible = (left + exact > 0) | (np.arange(size) == size - 1)
    mass = possible / possible.sum()
    for _ in range(_MOST_ITERATIONS):
        below = np.cumsum(mass)
        from_left = np.cumsum((left / np.maximum(below, 1e-300))[::-1])[::-1]
        from_right = np.r_[0, np.cumsum(right / np.maximum(1 - below, 1e-15))[:-1]]
        previous, mass = mass, (exact + mass * (from_left + from_right)) / len(y)
        if np.abs(mass - previous).sum() < _SETTLED:
            break
    return values, np.cumsum(mass)[:-1]
