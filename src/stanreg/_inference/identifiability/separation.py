"""Separation: directions in which the coefficients can go on for ever at no cost in likelihood."""

import numpy as np

from stanreg._types import Array

_MARGIN = 1e-6  # on rows of length one; the solver's own tolerance is a tenth of it
_ROWS_PER_COLUMN = 5  # constraints that are added at a time


def separated_rows(X: Array, recession: Array) -> Array:
    """Whether each row's linear predictor can be sent to the infinity that `recession` gives.

    X has orthogonal columns. The linear programme is that of Konis (2007). One direction need not
    reach all such rows, so it is repeated for those that remain.
    """
    X = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
    X *= np.where(recession == 0, 1, recession)[:, None]
    pinned, separated = recession == 0, np.zeros(len(X), dtype=bool)
    if pinned.sum() >= X.shape[1] and np.linalg.eigvalsh(X[pinned].T @ X[pinned])[0] > _MARGIN:
        return separated  # those rows alone hold every direction
    constrained = np.random.default_rng(0).permutation(len(X)) < 100 + _ROWS_PER_COLUMN * X.shape[1]
    while (remaining := ~pinned & ~separated).any():
        found = remaining & (_best_margins(X, pinned, remaining, constrained) > _MARGIN)
        if not found.any():
            break
        separated |= found
    return separated


def _best_margins(X: Array, pinned: Array, wanted: Array, constrained: Array) -> Array:
    """X @ d for a d that maximises its sum over the `wanted` rows, where none may be negative and
    the `pinned` must be zero.

    Only the `constrained` rows go to the solver, and rows that its answer violates join them. So
    data without separation cost one small problem, however many rows they have.
    """
    from scipy.optimize import linprog

    objective = -(wanted @ X) / wanted.sum()
    while True:
        free, fixed = X[constrained & ~pinned], X[constrained & pinned]
        best = linprog(objective, -free, np.zeros(len(free)), fixed, np.zeros(len(fixed)), (-1, 1))
        margins = X @ best.x if best.success else np.zeros(len(X))
        violation = np.where(pinned, np.abs(margins), -margins) * ~constrained
        worst = np.argsort(-violation)[: _ROWS_PER_COLUMN * X.shape[1]]
        if violation[worst[0]] <= _MARGIN / 10:
            return margins
        constrained[worst] = True
