"""Results by row, computed a block of rows at a time so that memory stays flat."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanreg._design.design import Rows
from stanreg._errors import ArgumentError, ModelError, check_choice, check_integer
from stanreg._model.family import Continuous
from stanreg._model.model import Model
from stanreg._model.quadratic import triangular
from stanreg._post.intervals import equal_tailed
from stanreg._types import Array, Rng

MOST_CELLS = 500_000_000
_DESIGN_CELLS = 2_000_000
_DRAW_CELLS = 250_000


@dataclass(frozen=True)
class Block:
    """Some rows without gaps: their places in the table, and `eta` as those rows by draws."""

    positions: Array
    eta: Array
    y: Array  # a column, like `trials`, so as to broadcast against `eta`
    trials: Array


def own_draws(model: Model, draws: Array) -> Array:
    """The family's parameters, each a row of draws."""
    return draws[:, model.width : model.width + len(model.own)].T


def blocks(model: Model, draws: Array, frame: pd.DataFrame, outcome: bool) -> Iterator[Block]:
    """`draws` are draws by the model's parameters, in the user's units."""
    first = int(model.design.intercept)
    alpha, beta = (
        draws[:, :first].sum(axis=1),
        np.ascontiguousarray(draws[:, first : model.width].T),
    )
    outer, inner = max(_DESIGN_CELLS // model.width, 1), max(_DRAW_CELLS // len(draws), 1)
    for start in range(0, len(frame), outer):
        part = frame.iloc[start : start + outer]
        complete = np.flatnonzero(part.notna().all(axis=1))
        if not len(complete):
            continue
        part = part.iloc[complete]
        rows: Rows = model.rows(part) if outcome else model.design.rows(part, outcome=False)
        for at in (slice(i, i + inner) for i in range(0, len(complete), inner)):
            eta = rows.X[at] @ beta
            eta += alpha
            eta += rows.offset[at, None]
            yield Block(start + complete[at], eta, rows.y[at, None], rows.trials[at, None])


def predict(
    model: Model, draws: Array, frame: pd.DataFrame, kind: str, prob: float, seed: int
) -> Array:
    """The mean and the ends of an interval for each row."""
    check_choice("kind of prediction", kind, ("mean", "observation"))
    family, own = model.family, own_draws(model, draws)
    noise = None
    if kind == "observation" and isinstance(family, Continuous):
        noise = family.stratified_noise(seed, *own)
    result = np.full((len(frame), 3), np.nan)
    for block in blocks(model, draws, frame, outcome=False):
        values = family.mean(block.eta, block.trials)
        result[block.positions, 0] = values.mean(axis=1)
        if noise is not None:
            values = values + noise
        elif kind == "observation":
            values = family.replicate(seed, block.eta, block.trials, *own)
        ends = equal_tailed(values, prob)
        # An interval for a count ends on counts.
        result[block.positions, 1:] = (ends.round() if noise is None and kind != "mean" else ends).T
    return result


def predict_draws(model: Model, draws: Array, frame: pd.DataFrame, kind: str, rng: Rng) -> Array:
    check_choice("kind of prediction", kind, ("mean", "observation"))
    result = _draws_by_rows(len(draws), len(frame))
    for block in blocks(model, draws, frame, outcome=False):
        if kind == "mean":
            values = model.family.mean(block.eta, block.trials)
        else:
            values = model.family.sample(rng, block.eta, block.trials, *own_draws(model, draws))
        result[:, block.positions] = values.T
    return result


def observation_sd(model: Model, draws: Array, design: Array) -> Array:
    """For a continuous family, and rows by coefficients: the SD of a new observation."""
    assert isinstance(model.family, Continuous)
    theta = draws[:, : model.width]
    root = triangular(theta - theta.mean(axis=0)) / np.sqrt(len(draws))
    noise = model.family.stratified_noise(0, *own_draws(model, draws))
    return np.sqrt(np.sum((design @ root.T) ** 2, axis=1) + noise.var())


def prior_predictive(model: Model, frame: pd.DataFrame, size: int, rng: Rng) -> Array:
    if not model.prior.proper:
        raise ModelError("Flat priors predict nothing, since they cannot be drawn from.")
    size = check_integer("draws", size, 1, MOST_CELLS // (4 * len(model.parameters)))
    return predict_draws(
        model, model.to_user(model.sample_prior(rng, size)), frame, "observation", rng
    )


def log_likelihood_blocks(
    model: Model, draws: Array, frame: pd.DataFrame
) -> Iterator[tuple[Array, Array]]:
    """Positions, and the log density of one observation of each of those rows, by draws."""
    own = own_draws(model, draws)
    for block in blocks(model, draws, frame, outcome=True):
        yield block.positions, model.family.log_density(block.y, block.eta, block.trials, *own)


def log_likelihood(model: Model, draws: Array, frame: pd.DataFrame) -> Array:
    result = _draws_by_rows(len(draws), len(frame))
    for positions, values in log_likelihood_blocks(model, draws, frame):
        result[:, positions] = values.T
    return result


def bayes_r2(model: Model, draws: Array, frame: pd.DataFrame, weights: Array) -> Array:
    """var(fitted) / (var(fitted) + var(residual)) for each draw (Gelman and others 2019)."""
    sums, squares, origin = np.zeros((2, len(draws))), np.zeros((2, len(draws))), None
    for block in blocks(model, draws, frame, outcome=True):
        fitted = model.family.mean(block.eta, block.trials)
        parts = np.stack([fitted, block.y - fitted])
        origin = parts[:, :1].copy() if origin is None else origin  # keeps the squares small
        parts -= origin
        sums += weights[block.positions] @ parts
        squares += weights[block.positions] @ parts**2
    fitted, residual = np.maximum(squares - sums**2 / weights.sum(), 0)
    return fitted / np.maximum(fitted + residual, np.finfo(float).tiny)


def _draws_by_rows(draws: int, rows: int) -> Array:
    if draws * rows > MOST_CELLS:
        raise ArgumentError(
            f"{draws:,} draws by {rows:,} rows is over the limit of {MOST_CELLS:,} numbers. "
            "Pass part of the rows, or use predict() and loo(), which work in blocks. "
            "to_arviz() takes log_likelihood=False."
        )
    return np.full((draws, rows), np.nan)
