"""The logistic log likelihood of many rows under every draw, mostly without logarithms.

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

_LEAST_ORDER, _MOST_ORDER = 3, 9  # a longer series is no quicker than K itself
_TOLERANCE = 1e-7  # for a block's farthest draw of its most uncertain row
_MOST_IN_SINGLE = 100  # trials of a row, up to which single precision loses nothing that matters


class LogisticRows:
    def __init__(self, rows: Problem, eta: Array) -> None:
        observed, self.chance, self.rest = rows.observed, special.expit(eta), special.expit(-eta)
        self.counts, self.events = observed.weights * observed.trials, observed.weights * observed.y
        self.dtype: type = np.float32 if self.counts.max() <= _MOST_IN_SINGLE else np.float64
        self.terms = cache(self._terms)

    def change(self, some: slice, d: Array) -> Array:
        """In the log likelihood of `some` rows. d is those by draws."""
        most_trials = float(self.counts[some].max())
        if order := _order_needed(float(max(d.max(), -d.min())), most_trials):
            power = d * d
            total = self.terms(1)[some] @ d + self.terms(2)[some] @ power
            for n in range(3, order + 1):
                power *= d
                total += self.terms(n)[some] @ power
            return total
        K, kind = np.exp(d), self.dtype
        K *= self.chance[some, None].astype(kind)
        K += self.rest[some, None].astype(kind)
        np.log(K, out=K)
        return self.events[some].astype(kind) @ d - self.counts[some].astype(kind) @ K

    def _terms(self, order: int) -> Array:
        terms = self.events * (order == 1) - self.counts * _coefficient(order)(self.chance)
        return terms.astype(self.dtype)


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
