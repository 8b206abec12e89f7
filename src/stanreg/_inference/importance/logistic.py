"""The logistic log likelihood of many rows under every draw, without exponentials or logarithms.

Where a row's eta moves by d from a point at which its chance is p, its log likelihood gains
y d - trials K(d), with K(d) = log(1 - p + p exp(d)). The coefficients of K's power series are the
Bernoulli cumulants. K has no singularity within pi of zero, so the term of order n is at most
2 (|d| / pi)**n / n, and with many rows a few terms give K to rounding error.
"""

from functools import cache

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from stanreg._model.problem import Problem
from stanreg._types import Array

_CELLS_IN_CACHE = 40_000
_LEAST_ORDER, _MOST_ORDER = 3, 14  # a longer series is no quicker than K itself
_TOLERANCE = 1e-7  # for a block's farthest draw of its most uncertain row


def change_in_log_likelihood(rows: Problem, centre: Array, deviations: Array) -> Array:
    """From theta at `centre` to each of the `deviations` from it."""
    observed, eta = rows.observed, rows.eta(centre)
    counts, chance = observed.weights * observed.trials, special.expit(eta)
    total = deviations @ (rows.X.T @ (observed.weights * observed.y - counts * chance))
    # The other terms are small, so single precision loses nothing that matters.
    X, moves = rows.X.astype(np.float32, order="C"), deviations.T.astype(np.float32, order="C")
    terms = cache(lambda order: (counts * _coefficient(order)(chance)).astype(np.float32))
    step = max(_CELLS_IN_CACHE // len(deviations), 32)
    for some in (slice(start, start + step) for start in range(0, len(X), step)):
        d = X[some] @ moves
        power = d * d
        if order := _order_needed(float(power.max()) ** 0.5, float(counts[some].max())):
            in_block = terms(2)[some] @ power
            for n in range(3, order + 1):
                power *= d
                in_block += terms(n)[some] @ power
        else:
            d, at = rows.X[some] @ deviations.T, eta[some, None]
            beyond_line = (
                special.log_expit(-at) - special.log_expit(-at - d) - chance[some, None] * d
            )
            in_block = counts[some] @ beyond_line
        total -= in_block
    return total


def _order_needed(largest_move: float, most_trials: float) -> int | None:
    ratio = largest_move / np.pi
    for order in range(_LEAST_ORDER, _MOST_ORDER + 1) if ratio < 0.5 else ():
        remainder = 2 * ratio ** (order + 1) / (order + 1) / (1 - ratio)
        if most_trials * remainder < _TOLERANCE:
            return order
    return None


@cache
def _coefficient(order: int) -> Polynomial:
    """As a polynomial in p. Each cumulant is p (1 - p) times the derivative of the one before."""
    p = Polynomial([0, 1])
    return p if order == 1 else p * (1 - p) * _coefficient(order - 1).deriv() / order
