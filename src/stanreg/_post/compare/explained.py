"""How much of the outcome's variance a fit explains."""

from functools import reduce

import numpy as np

from stanreg._errors import ModelError
from stanreg._parallel import map_blocks
from stanreg._post.fitted import Fitted
from stanreg._post.predict.rows import RowBlock, row_blocks
from stanreg._types import Array


def has_residuals(fitted: Fitted) -> bool:
    model = fitted.model
    return not (
        model.categories
        or model.design.outcomes
        or model.is_survival
        or model.design.roles.entry
        or np.any(model.rows(fitted.data).censored)
    )


def bayes_r2(fitted: Fitted) -> Array:
    """var(fitted) / (var(fitted) + var(residual)) for each draw.

    This is the residual-based Bayesian R-squared of Gelman, Goodrich, Gabry and Vehtari (2019).
    """
    if not has_residuals(fitted):
        raise ModelError(
            "R-squared needs each row's one residual, which categories, censored outcomes and "
            "several outcomes do not have. Rank fits with sr.compare instead."
        )
    model, weights = fitted.model, _weights(fitted)

    def fitted_and_residual(block: RowBlock) -> Array:
        means = model.family.mean(block.at)
        return np.stack([means, block.y - means])

    # Measuring from the first row keeps the squares small.
    origin = fitted_and_residual(next(row_blocks(model, fitted.draws, fitted.data.iloc[:1], True)))

    def moments(block: RowBlock) -> Array:
        parts, own = fitted_and_residual(block) - origin, weights[block.positions]
        return np.stack([own @ parts, own @ parts**2])

    blocks = row_blocks(model, fitted.draws, fitted.data, outcome=True)
    sums, squares = reduce(np.add, map_blocks(moments, blocks))
    explained, residual = np.maximum(squares - sums**2 / weights.sum(), 0)
    return explained / np.maximum(explained + residual, np.finfo(float).tiny)


def error_r2(fitted: Fitted) -> float:
    """One less the squared error of the posterior means over that of the outcome's mean.

    Unlike the Bayesian R-squared, it is negative if the predictions are worse than that mean.
    """
    model, weights = fitted.model, _weights(fitted)
    rows = model.rows(fitted.data)

    def squared_error(block: RowBlock) -> float:
        residuals = block.y[:, 0] - model.family.mean(block.at).mean(axis=1)
        return float(weights[block.positions] @ residuals**2)

    with np.errstate(all="ignore"):
        error = sum(map_blocks(squared_error, row_blocks(model, fitted.draws, fitted.data, True)))
        overall = rows.trials * (weights @ rows.y) / (weights @ rows.trials)
        return float(1 - error / (weights @ (rows.y - overall) ** 2))


def _weights(fitted: Fitted) -> Array:
    rows = fitted.model.design.rows(fitted.data, outcome=False)
    return rows.weights * rows.precision
