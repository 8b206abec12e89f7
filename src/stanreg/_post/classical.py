"""Classical references: least squares, variance inflation and glmnet's ridge."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from stanreg._algebra.quadratic import Quadratic
from stanreg._algebra.rank import ColumnSpace
from stanreg._design.terms.population import Population
from stanreg._types import Array

HIGH_VIF = 5


def least_squares(quadratic: Quadratic, residual_df: float, prob: float) -> Array:
    """Estimates and the ends of their confidence intervals."""
    estimate = np.linalg.solve(quadratic.R, quadratic.u)
    error = np.linalg.norm(np.linalg.inv(quadratic.R), axis=1) * np.sqrt(
        quadratic.rss / residual_df
    )
    margin = special.stdtrit(residual_df, (1 + prob) / 2) * error
    return np.column_stack([estimate, estimate - margin, estimate + margin])


def variance_inflation(terms: Population, quadratic: Quadratic) -> pd.Series:
    """For each slope. It is infinite for a column that others determine."""
    first, inflation = int(terms.intercept), np.zeros(0)
    if terms.slopes:
        space = ColumnSpace.of(quadratic.keeping(terms.reported).R[first:, first:], 1e-11)
        inflation = np.where(space.collinear(), np.inf, np.sum((space.V / space.d) ** 2, axis=1))
    return pd.Series(inflation, pd.Index(terms.slopes, name="term"), name="vif")


@dataclass(frozen=True)
class RidgePath:
    """`coefficients` is penalties by the intercept and the slopes."""

    penalties: Array
    cv_error: Array
    coefficients: Array

    @property
    def best(self) -> int:
        return int(np.argmin(self.cv_error))


def glmnet_ridge(X: Array, y: Array, folds: Array) -> RidgePath:
    """What R's `cv.glmnet(alpha = 0)` computes, on its default path of 100 penalties."""
    penalties, coefficients = _ridge_path(X, y)
    errors = np.empty((len(y), len(penalties)))
    for fold in np.unique(folds):
        # Each fold has a path of its own, along which glmnet interpolates.
        held = folds == fold
        own, path = _ridge_path(X[~held], y[~held])
        path = np.array([np.interp(-penalties, -own, column) for column in path.T])
        errors[held] = y[held, None] - path[0] - X[held] @ path[1:]
    return RidgePath(penalties, np.mean(errors**2, axis=0), coefficients)


def _ridge_path(X: Array, y: Array) -> tuple[Array, Array]:
    # glmnet standardises with 1/N, and divides the penalty by the outcome's standard deviation.
    Z, centred = (X - X.mean(0)) / X.std(0), y - y.mean()
    penalties = np.abs(Z.T @ centred).max() / (0.001 * len(y)) * np.geomspace(1, 1e-4, 100)
    U, d, Vt = np.linalg.svd(Z, full_matrices=False)
    slopes = d / (d**2 + penalties[:, None] * len(y) / y.std()) * (U.T @ centred) @ Vt / X.std(0)
    slopes[0] = 0  # its first penalty stands for infinity
    return penalties, np.column_stack([y.mean() - slopes @ X.mean(0), slopes])
