"""The log likelihood of many rows under every draw, in blocks that stay in the cache."""

import numpy as np

from stanreg._families import censoring
from stanreg._families.categories import Categorical
from stanreg._families.counts import Events
from stanreg._families.family import SIGMA
from stanreg._model.problem import Problem
from stanreg._probability.links import Logit
from stanreg._types import Array

_BLOCK_ROWS, _BLOCK_DRAWS = 96, 320
# Single precision is three times as fast, and errs by about 1e-7 in each observation's term.
_MOST_TRIALS_IN_SINGLE = 100


def total_log_likelihood(rows: Problem, thetas: Array, frees: Array, centre: Array) -> Array:
    """For each draw, up to a constant. `centre` is a theta near the draws."""
    with np.errstate(all="ignore"):
        if isinstance(rows.family, Events) and rows.family.link == Logit() and not frees.size:
            return _of_logistic(rows, thetas - centre, rows.eta(centre))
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


def _of_logistic(rows: Problem, deviations: Array, eta: Array) -> Array:
    """Where a row's eta moves by d from the centre, at which its chance is p, its log likelihood
    gains y d - trials log(1 - p + p exp(d)). That is small, so few digits are needed."""
    observed = rows.observed
    counts = observed.weights * observed.trials
    kind = np.float32 if counts.max() <= _MOST_TRIALS_IN_SINGLE else np.float64
    X, moves, counts = (
        rows.X.astype(kind),
        deviations.T.astype(kind, order="C"),
        counts.astype(kind),
    )
    chance = Logit().inverse(eta).astype(kind)[:, None]
    rest = Logit().inverse(-eta).astype(kind)[:, None]
    total = deviations @ (rows.X.T @ (observed.weights * observed.y))
    step = max(_BLOCK_ROWS * _BLOCK_DRAWS * 4 // len(deviations), 16)
    buffer = np.empty((step, len(deviations)), kind)
    for some in (slice(start, start + step) for start in range(0, len(X), step)):
        block = np.matmul(X[some], moves, out=buffer[: len(X[some])])
        np.exp(block, out=block)
        block *= chance[some]
        block += rest[some]
        total -= counts[some] @ np.log(block, out=block)
    return total
