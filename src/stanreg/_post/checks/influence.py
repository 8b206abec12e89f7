"""Rows that sway the fit: without one of them, the predictions for the others would move."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from stanreg._errors import listing
from stanreg._model.draws import Draws, count, evenly_spaced, select
from stanreg._post.checks.finding import Finding, does_not_apply
from stanreg._post.checks.residuals import observation_rows
from stanreg._post.fitted import Fitted
from stanreg._post.predict import prediction
from stanreg._post.predict.residuals import Given
from stanreg._types import Array

# From a row's position to the draws without one observation of it, if those can be had.
Refit: TypeAlias = Callable[[int], Draws | None]

# The root mean square move, in posterior SDs. Its square is like Cook's distance.
_SWAYS = 1.3
_WORTH_A_REFIT = 0.6  # importance sampling cannot see a move beyond the draws
_MOST_SUSPECTS, _MOST_REFITS = 10, 4
_SCREENING_DRAWS, _WATCHED_ROWS = 100, 500


def influence(fitted: Fitted, refit: Refit) -> Finding:
    if design := fitted.model.design.roles.sampling_design:
        return does_not_apply(f"a fit with {design}")
    watched, refits, moves = observation_rows(fitted, _WATCHED_ROWS), 0, {}
    model, frame, theta = fitted.model, fitted.data, _coefficients(fitted, fitted.draws)
    X = _design(fitted, watched)
    for row in _suspects(fitted).tolist():
        others = X[np.repeat(watched != row, model.n_targets)]
        values = prediction.log_likelihood(
            model, fitted.draws, frame.iloc[[row]], given=Given(frame)
        )[:, 0]
        weights = special.softmax(-np.maximum(values, -1e300) * min(fitted.weights[row], 1))
        moves[row] = _move(others, theta, weights @ theta, theta)
        too_few = 1 / (weights @ weights) < len(weights) / 20
        own_move = _move(_design(fitted, [row]), theta, weights @ theta, theta)
        if too_few and max(moves[row], own_move) > _WORTH_A_REFIT and refits < _MOST_REFITS:
            refits += 1
            if (draws := refit(row)) is not None:
                without = _coefficients(fitted, draws)
                moves[row] = _move(others, theta, without.mean(axis=0), without)
    swaying = sorted((row for row in moves if moves[row] > _SWAYS), key=lambda row: -moves[row])
    if not swaying:
        return Finding(True, "No single row sways the fit.")
    has_light_tails = model.family.additive and not (model.family.heavy_tailed or model.residuals)
    robust = ", or try family='student_t'" if has_light_tails else ""
    return Finding(
        False,
        f"These rows sway the fit: {listing(frame.index[swaying], 5)}. Without the first, the "
        f"predictions for the others move by {moves[swaying[0]]:.2g} standard errors. Check their "
        f"values{robust}.",
    )


def _suspects(fitted: Fitted) -> Array:
    """The rows whose log likelihood varies most over the draws."""
    few = select(fitted.draws, evenly_spaced(count(fitted.draws), _SCREENING_DRAWS))
    blocks = prediction.log_likelihood_blocks(fitted.model, few, fitted.data)
    variances = np.concatenate([np.maximum(values, -1e100).var(axis=1) for _, values in blocks])
    return np.argsort(-variances)[:_MOST_SUSPECTS]


def _design(fitted: Fitted, rows: Array | list[int]) -> Array:
    frame = fitted.data.iloc[rows]
    return np.hstack([block.terms.matrix(frame) for block in fitted.model.dense_blocks])


def _coefficients(fitted: Fitted, draws: Draws) -> Array:
    return np.hstack([draws[block.name] for block in fitted.model.dense_blocks])


def _move(X: Array, theta: Array, mean_without: Array, draws_without: Array) -> float:
    if not len(X):
        return 0.0
    sds = np.std(draws_without @ X.T, axis=0)
    moves = X @ (mean_without - theta.mean(axis=0)) / np.where(sds > 0, sds, np.inf)
    return float(np.sqrt(np.mean(moves**2)))
