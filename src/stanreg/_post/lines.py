"""Regression lines: the expected outcome along one predictor, for each draw."""

from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import ArgumentError, check_integer, suggestion
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._post.prediction import predict_draws
from stanreg._types import Array

GRID_POINTS = 100


def lines(
    model: Model, draws: Draws, predictor: str, grid: Any, at: dict[str, Any]
) -> pd.DataFrame:
    design = model.design
    known = design.predictors + design.offset_columns
    for name in (name for name in [predictor, *at] if name not in known):
        hint = suggestion(name, known) if known else ""
        raise ArgumentError(f"The model has no predictor {name!r}. {hint}")
    if any(map(np.ndim, at.values())):
        raise ArgumentError("at takes one value for each predictor, as in {'group': 'a'}.")
    column = design.columns[predictor]
    if grid is None:
        span = column.span
        grid = span if column.discrete else np.linspace(span[0], span[1], GRID_POINTS)
    if np.ndim(grid) != 1 or not len(grid):
        raise ArgumentError(f"grid must be a list of values of {predictor!r}.")
    grid = pd.Index(grid, name=predictor)
    frame = design.typical_rows(at | {predictor: grid})
    values = predict_draws(model, draws, frame, "mean", np.random.default_rng(0))
    return pd.DataFrame(values, columns=grid)


def spread(total: int, count: int) -> Array:
    """Up to `count` positions, spaced evenly through all chains."""
    return np.linspace(0, total - 1, min(check_integer("n", count, 1), total)).round().astype(int)
