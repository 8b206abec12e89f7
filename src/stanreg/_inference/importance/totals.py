"""The log likelihood of many rows under every draw, in blocks that stay in the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._families.events import Events
from stanreg._inference.importance.logistic import LogisticRows
from stanreg._inference.laplace.multilevel.arrangement import arrange
from stanreg._model.problem import Problem
from stanreg._probability.links import Logit
from stanreg._types import Array

CELLS_IN_CACHE = 40_000
_LEAST_ROWS, _BLOCK_ROWS, _BLOCK_DRAWS = 32, 96, 320


@dataclass(frozen=True, eq=False)
class Effects:
    """One term of a grouping factor. It adds column * deviations[codes - first] to eta."""

    column: Array
    codes: Array
    deviations: Array  # levels by draws
    first: int = 0


class MovedRows:
    """Rows whose linear predictors each draw moves a little, from `eta`."""

    def __init__(self, problem: Problem, X: Array, eta: Array) -> None:
        family = problem.family
        is_logistic = isinstance(family, Events) and family.link == Logit()
        self.problem, self.eta = problem, eta
        self.logistic = (
            LogisticRows(problem, eta) if is_logistic and not family.parameters else None
        )
        self.dtype: Any = self.logistic.dtype if self.logistic else np.float64
        self.X: Array = np.ascontiguousarray(X, self.dtype)

    def by_draws(self, deviations: Array) -> Array:
        """From draws by anything, to what `moves` takes."""
        return np.ascontiguousarray(deviations.T, self.dtype)

    def moves(
        self, rows: range, deviations: Array, effects: Sequence[Effects] = ()
    ) -> Iterator[tuple[slice, Array]]:
        """Blocks of the rows, each with the changes in its etas as those by draws."""
        least, n_etas = _LEAST_ROWS if self.logistic else _BLOCK_ROWS, self.problem.n_etas
        step = max(CELLS_IN_CACHE // deviations.shape[1], least)
        for start in rows[::step]:
            some = slice(start, min(start + step, rows.stop))
            long = slice(some.start * n_etas, some.stop * n_etas)
            moves = self.X[long] @ deviations
            for term in effects:
                of_rows = term.deviations[term.codes[long] - term.first]
                if (term.column[long] != 1).any():
                    of_rows *= term.column[long, None]
                moves += of_rows
            yield some, moves

    def log_likelihood(self, some: slice, moves: Array, frees: Array) -> Array:
        """Of a block, for each draw, up to a constant. `frees` are draws by free values."""
        if self.logistic:
            return self.logistic.change(some, moves)
        problem, n_etas = self.problem, self.problem.n_etas
        eta, weights = self.eta[some.start * n_etas : some.stop * n_etas], problem.observed.weights
        step = max(CELLS_IN_CACHE // len(moves), _BLOCK_DRAWS)
        return np.concatenate(
            [
                weights[some] @ problem.log_densities(moves[:, s] + eta[:, None], frees[s].T, some)
                for s in (slice(start, start + step) for start in range(0, len(frees), step))
            ]
        )

    def total(
        self, rows: range, deviations: Array, frees: Array, effects: Sequence[Effects] = ()
    ) -> Array:
        blocks = self.moves(rows, deviations, effects)
        return sum((self.log_likelihood(*each, frees) for each in blocks), np.zeros(len(frees)))


def total_log_likelihood(rows: Problem, thetas: Array, frees: Array, centre: Array) -> Array:
    """Of a model without grouping factors. `centre` is a theta near the draws."""
    X = arrange(rows).X
    moved = MovedRows(rows, X, rows.offset + X @ centre)
    return moved.total(range(rows.n_rows), moved.by_draws(thetas - centre), frees)
