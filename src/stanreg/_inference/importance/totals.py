"""The log likelihood of many rows under every draw, in blocks that stay in the cache."""

import numpy as np

from stanreg._families.events import Events
from stanreg._inference.importance import logistic
from stanreg._model.problem import Problem
from stanreg._probability.links import Logit
from stanreg._types import Array

_BLOCK_ROWS, _BLOCK_DRAWS = 96, 320


def total_log_likelihood(rows: Problem, thetas: Array, frees: Array, centre: Array) -> Array:
    """For each draw, up to a constant. `centre` is a theta near the draws."""
    with np.errstate(all="ignore"):
        if (
            isinstance(rows.family, Events)
            and rows.family.link == Logit()
            and not rows.family.parameters
        ):
            return logistic.change_in_log_likelihood(rows, centre, thetas - centre)
        parts = (
            slice(start, start + _BLOCK_DRAWS) for start in range(0, len(thetas), _BLOCK_DRAWS)
        )
        return np.concatenate([_of_any_family(rows, thetas[s].T, frees[s].T) for s in parts])


def _of_any_family(rows: Problem, thetas: Array, frees: Array) -> Array:
    """Both arrays are by draws along their second axis."""
    n_etas, total = rows.n_etas, np.zeros(thetas.shape[1])
    for start in range(0, rows.n_rows, _BLOCK_ROWS):
        some, long = (
            slice(start, start + _BLOCK_ROWS),
            slice(start * n_etas, (start + _BLOCK_ROWS) * n_etas),
        )
        eta = rows.X[long] @ thetas
        eta += rows.offset[long, None]
        total += rows.observed.weights[some] @ rows.log_densities(eta, frees, some)
    return total
