"""Rows' linear predictors under every draw, a block at a time so that memory stays flat."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._families.categories import Categorical
from stanreg._families.family import SIGMA, Point
from stanreg._model.blocks.block import OWN, Grouping
from stanreg._model.draws import Draws, count
from stanreg._model.model import Model
from stanreg._post.predict.groups import warn_of_unseen
from stanreg._post.predict.residuals import Given
from stanreg._types import Array

_DESIGN_CELLS = 2_000_000
_DRAW_CELLS = 250_000


@dataclass(frozen=True)
class RowBlock:
    """Some rows without gaps. `y` is a column, and `at` is rows by draws."""

    positions: Array  # in the table
    y: Array
    censored: Array | None
    at: Point


def row_blocks(
    model: Model,
    draws: Draws,
    frame: pd.DataFrame,
    outcome: bool,
    grouping: Grouping = OWN,
    as_seen: pd.DataFrame | None = None,
    given: Given | None = None,
) -> Iterator[RowBlock]:
    """If the predictors in `frame` were changed, `as_seen` has the same rows as they were. They
    keep their groups, offsets and precisions, even where such a column is a predictor too."""
    warn_of_unseen(model, draws, frame if as_seen is None else as_seen, grouping)
    contributions = {
        name: list(filter(None, (block.contributions(draws, grouping) for block in each.blocks)))
        for name, each in model.linear_predictors.items()
    }
    outer = max(_DESIGN_CELLS // width(model), 1)
    inner = max(_DRAW_CELLS // count(draws) // max(len(model.categories), 1), 1)
    n_targets, residuals = model.n_targets, model.residuals
    hyperparameters = {each.name: draws[each.name] for each in model.auxiliary}
    has_precisions = model.design.roles.weights_are == "precisions" or model.design.roles.se
    for start in range(0, len(frame), outer):
        part = frame.iloc[start : start + outer]
        complete = np.flatnonzero(part.notna().all(axis=1))
        if not len(complete):
            continue
        part = part.iloc[complete]
        seen = part if as_seen is None else as_seen.iloc[start + complete]
        rows = model.rows(seen) if outcome else model.design.rows(seen, outcome=False)
        parts = {n: [of_rows(part, seen) for of_rows in each] for n, each in contributions.items()}
        sds = residuals and residuals.sds(draws, part if residuals.series.time in part else seen)
        regressed = given and given.regressed(model, draws, part, contributions[MEAN])
        for some in (slice(i, i + inner) for i in range(0, len(complete), inner)):
            long = slice(some.start * n_targets, some.stop * n_targets)
            eta = reduce(operator.iadd, (contribution(long) for contribution in parts[MEAN]))
            if isinstance(model.family, Categorical):
                eta = eta.reshape(-1, n_targets, eta.shape[1]).swapaxes(0, 1)
            eta += rows.offset[some, None]
            at = {"eta": eta, "trials": rows.trials[some, None], **hyperparameters}
            at |= {name: values[some, None] for name, values in rows.limits.items()}
            for each in model.predicted:
                at[each.name] = each.value(sum(of_rows(some) for of_rows in parts[each.name]))
            if has_precisions:
                at[SIGMA.name] = at.get(SIGMA.name, 1) / np.sqrt(rows.precision[some, None])
            if regressed:
                shift, at[SIGMA.name] = regressed(some)
                eta += shift
            elif sds:
                at[SIGMA.name] = sds(some)
            censored = None if rows.censored is None else rows.censored[some]
            yield RowBlock(start + complete[some], rows.y[some, None], censored, at)


def width(model: Model) -> int:
    """About how many numbers a row of the design, or a draw without its effects, holds."""
    in_smooths = sum(len(block.terms.names) for block in model.smooths)
    return (len(model.parameters) + in_smooths) * model.n_targets
