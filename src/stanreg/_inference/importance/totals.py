"""The log likelihood of many rows under every draw, in blocks that stay in the cache."""

import numpy as np

from stanreg._families import censoring
from stanreg._families.categories import Categorical
from stanreg._families.events import Events
from stanreg._families.family import SIGMA
from stanreg._inference.importance import logistic
from stanreg._model.problem import Problem
from stanreg._probability.links import Logit
from stanreg._types import Array

_BLOCK_ROWS, _BLOCK_DRAWS = 96, 320


def total_log_likelihood(rows: Problem, thetas: Array, frees: Array, centre: Array) -> Array:
    """For each draw, up to a constant. `centre` is a theta near the draws."""
    with np.errstate(all="ignore"):
        if isinstance(rows.family, Events) and rows.family.link == Logit() and not frees.size:
            return logistic.change_in_log_likelihood(rows, centre, thetas - centre)
        parts = (
            slice(start, start + _BLOCK_DRAWS) for start in range(0, len(thetas), _BLOCK_DRAWS)
        )
        return np.concatenate([_of_any_family(rows, thetas[s].T, frees[s].T) for s in parts])


def _of_any_family(rows: Problem, thetas: Array, frees: Array) -> Array:
    """Both arrays are by draws along their second axis."""
    observed, n_etas, total = rows.observed, rows.n_etas, np.zeros(thetas.shape[1])
    shared = {SIGMA.name: 1.0} | {
        each.scalar.name: each.scalar.value(each.free_value(frees))
        for each in rows.own.parameters
        if not each.draws_name
    }
    for start in range(0, len(observed.y), _BLOCK_ROWS):
        some = slice(start, start + _BLOCK_ROWS)
        eta = rows.X[start * n_etas : some.stop * n_etas] @ thetas
        if isinstance(rows.family, Categorical):
            eta = eta.reshape(-1, n_etas, eta.shape[1]).swapaxes(0, 1)
        eta += observed.offset[some, None]
        at = {"eta": eta, "trials": observed.trials[some, None], **shared}
        for each in (each for each in rows.own.parameters if each.draws_name):
            at[each.scalar.name] = each.scalar.value(each.X[some] @ frees[each.places])
        sides = None if observed.censored is None else observed.censored[some]
        by_row = censoring.log_likelihood(rows.family, observed.y[some, None], sides, at)
        total += observed.weights[some] @ by_row
    return total
