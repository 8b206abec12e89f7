"""Refusing posteriors that do not exist, with the cause."""

import numpy as np

from stanreg._design.design import Rows
from stanreg._design.scaling import Scaling
from stanreg._errors import ExactFitError, ModelError, listing
from stanreg._model.model import Model
from stanreg._model.quadratic import Quadratic
from stanreg._types import Array

_ROUNDING = 1e-14
_REMEDY = "Use a proper prior, such as prior='weak' or prior='ridge'."


def check_proper(model: Model, rows: Rows, quadratic: Quadratic) -> None:
    total, width = rows.weights.sum(), model.width
    if not model.prior.proper:
        if total <= width + model.family.continuous:
            raise ModelError(
                f"With flat priors the posterior is improper: too few rows ({total:g}) for "
                f"{width} coefficients. {_REMEDY}"
            )
        if names := collinear(quadratic, model.design.coefficients, model.scaling):
            raise ModelError(
                f"With flat priors the posterior is improper: the columns {listing(names)} are "
                f"exactly collinear. Drop one of them. Or: {_REMEDY}"
            )
        if names := _separating(model, rows):
            raise ModelError(
                "With flat priors the posterior is improper: there is perfect separation, so the "
                f"coefficients of {listing(names)} can grow without bound. {_REMEDY}"
            )
    if model.family.continuous:
        rank, exact = exact_fit(model, quadratic)
        if exact and total >= rank + 1:
            name = model.design.outcome.name
            constant = np.ptp(rows.y) <= _ROUNDING * np.abs(rows.y).max()
            cause = "is constant" if constant else "is a perfect fit of the predictors"
            raise ExactFitError(
                f"The posterior is improper: the outcome {name!r} {cause}, so sigma goes to zero. "
                "Check for a predictor that was computed from the outcome, or for repeated rows."
            )


def exact_fit(model: Model, quadratic: Quadratic) -> tuple[int, bool]:
    """The design's rank, and whether the residuals are no more than rounding error."""
    remoteness = model.scaling.remoteness
    R = quadratic.R / quadratic.column_norms()
    U, d, _ = np.linalg.svd(R, full_matrices=False)
    kept, u = d > _ROUNDING * remoteness * d[0], U.T @ quadratic.u
    residual = np.sqrt(quadratic.rss + np.sum(u[~kept] ** 2))
    y_remoteness = 1 + abs(model.scaling.y_centre) / model.scaling.y_scale
    size = np.linalg.norm(u) * y_remoteness + np.linalg.norm(u[kept] / d[kept]) * remoteness
    return int(kept.sum()), bool(residual <= 0.2 * _ROUNDING * size)


def collinear(quadratic: Quadratic, names: list[str], scaling: Scaling) -> list[str]:
    """The columns that take part in an exact linear relation."""
    _, d, Vt = np.linalg.svd(quadratic.R / quadratic.column_norms())
    null = Vt[np.sum(d > _ROUNDING * scaling.remoteness * d[0]) :]
    return _involved(names, np.linalg.norm(null, axis=0))


def _separating(model: Model, rows: Rows) -> list[str]:
    """Look, by linear programming, for a direction in which the likelihood never falls."""
    informative = rows.trials > 0
    sign = model.family.recession(rows.y, rows.trials)[informative]
    if not sign.any():
        return []
    from scipy.optimize import linprog

    X = np.column_stack([np.ones((len(rows.y), int(model.design.intercept))), rows.X])[informative]
    X /= np.maximum(np.abs(X).max(axis=0), 1e-300)
    free, pinned = X[sign != 0] * sign[sign != 0, None], X[sign == 0]
    best = linprog(
        -free.sum(axis=0), -free, np.zeros(len(free)), pinned, np.zeros(len(pinned)), (-1, 1)
    )
    separated = best.success and -best.fun > 1e-6
    return _involved(model.design.coefficients, np.abs(best.x)) if separated else []


def _involved(names: list[str], loadings: Array) -> list[str]:
    return [name for name, loading in zip(names, loadings, strict=True) if loading > 1e-6]
