"""A small Gibbs sampler for the regression of one predictor on the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from stanreg._types import Array, Rng

_SLOPE_SD, _INTERCEPT_SD, _TYPICAL_VARIANCE = 2.5, 10, 0.1  # of priors, for standardised columns


class Regression:
    """Linear or probit (Albert and Chib 1993), with an intercept for each level of some factors.

    It keeps its state, so that each step goes on from the last as the table changes a little.
    """

    def __init__(self, factors: Sequence[Array], is_probit: bool) -> None:
        self.factors, self.is_probit = factors, is_probit
        self.sd: Any = 1.0
        self.slopes: Array = np.zeros(0)
        self.effects = [np.zeros(codes.max() + 1) for codes in factors]
        self.variances = [1.0] * len(factors)

    def drawn(self, Z: Array, y: Array, rows: Array, steps: int, rng: Rng) -> Array:
        """Every row's linear predictor, after some steps on the `rows`. Z begins with its ones."""
        X, y, codes = Z[rows], y[rows], [each[rows] for each in self.factors]
        if not len(self.slopes):
            self.slopes = np.zeros(Z.shape[1])
            self.slopes[0] = special.ndtri((y.sum() + 0.5) / (len(y) + 1)) if self.is_probit else 0
        gram, prior = (
            X.T @ X,
            np.diag(np.r_[_INTERCEPT_SD, np.full(Z.shape[1] - 1, _SLOPE_SD)] ** -2),
        )
        for _ in range(steps):
            shared = sum(
                (own[each] for own, each in zip(self.effects, codes, strict=True)), np.zeros(len(y))
            )
            latent = _beyond_zero(X @ self.slopes + shared, 2 * y - 1, rng) if self.is_probit else y
            root = np.linalg.cholesky(gram / self.sd**2 + prior)
            pull = np.linalg.solve(root, X.T @ (latent - shared) / self.sd**2)
            self.slopes = np.linalg.solve(root.T, pull + rng.standard_normal(len(pull)))
            residuals = latent - shared - X @ self.slopes
            for k, each in enumerate(codes):
                size, residuals = len(self.effects[k]), residuals + self.effects[k][each]
                precision = np.bincount(each, minlength=size) / self.sd**2 + 1 / self.variances[k]
                mean = np.bincount(each, residuals, size) / self.sd**2 / precision
                self.effects[k] = mean + rng.standard_normal(size) / np.sqrt(precision)
                self.variances[k] = (
                    _TYPICAL_VARIANCE + self.effects[k] @ self.effects[k]
                ) / rng.chisquare(size + 1)
                residuals -= self.effects[k][each]
            if not self.is_probit:
                self.sd = np.sqrt((1e-6 + residuals @ residuals) / rng.chisquare(len(y) + 1))
        return sum(
            (own[each] for own, each in zip(self.effects, self.factors, strict=True)),
            Z @ self.slopes,
        )


def _beyond_zero(mean: Array, sign: Array, rng: Rng) -> Array:
    log_tail = special.log_ndtr(sign * mean) - rng.standard_exponential(len(mean))
    return mean - sign * special.ndtri_exp(log_tail)
