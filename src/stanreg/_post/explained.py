"""How much of the outcome's variance a fit explains."""

import numpy as np

from stanreg._errors import ModelError
from stanreg._model.draws import count
from stanreg._post.fitted import Fitted
from stanreg._post.prediction import row_blocks
from stanreg._types import Array


def has_residuals(fitted: Fitted) -> bool:
    return not (fitted.model.categories or np.any(fitted.model.rows(fitted.data).censored))


def bayes_r2(fitted: Fitted) -> Array:
    """var(fitted) / (var(fitted) + var(residual)) for each draw.

    This is the residual-based Bayesian R-squared of Gelman, Goodrich, Gabry and Vehtari (2019).
    """
    if not has_residuals(fitted):
        raise ModelError(
            "R-squared needs each row's residual, which a category or a censored outcome does not "
            "have. Rank fits with sr.compare instead."
        )
    model, weights, origin = fitted.model, _weights(fitted), None
    sums, squares = np.zeros((2, 2, count(fitted.draws)))
    for block in row_blocks(model, fitted.draws, fitted.data, outcome=True):
        means = model.family.mean(block.at)
        parts = np.stack([means, block.y - means])
        origin = parts[:, :1].copy() if origin is None else origin  # keeps the squares small
        parts -= origin
        sums += weights[block.positions] @ parts
        squares += weights[block.positions] @ parts**2
    explained, residual = np.maximum(squares - sums**2 / weights.sum(), 0)
    return explained / np.maximum(explained + residual, np.finfo(float).tiny)


def error_r2(fitted: Fitted) -> float:
    """One less the squared error of the posterior means over that of the outcome's mean.

    Unlike the Bayesian R-squared, it is negative if the predictions are worse than that mean.
    """
    model, weights = fitted.model, _weights(fitted)
    rows, error = model.rows(fitted.data), 0.0
    with np.errstate(all="ignore"):
        for block in row_blocks(model, fitted.draws, fitted.data, outcome=True):
            residuals = block.y[:, 0] - model.family.mean(block.at).mean(axis=1)
            error += weights[block.positions] @ residuals**2
        overall = rows.trials * (weights @ rows.y) / (weights @ rows.trials)
        return float(1 - error / (weights @ (rows.y - overall) ** 2))


def _weights(fitted: Fitted) -> Array:
    rows = fitted.model.design.rows(fitted.data, outcome=False)
    return rows.weights * rows.precision
