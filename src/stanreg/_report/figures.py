"""The figures of a fit that show its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import check_integer
from stanreg._model.draws import count, select
from stanreg._model.group_block import GroupBlock
from stanreg._plots.groups import MOST_COLOURED, plot_groups, plot_level_lines
from stanreg._plots.lines import plot_lines
from stanreg._plots.ppc import plot_ppc
from stanreg._post import lines, prediction
from stanreg._post.fitted import Fitted
from stanreg._post.groups import effects_by_term
from stanreg._report import describe
from stanreg._types import Array, Rng

_PLOTTED_ROWS = 5000


def regression_lines(
    fitted: Fitted,
    predictor: str,
    n: int = 100,
    at: Mapping[str, Any] | None = None,
    ax: Any = None,
) -> Any:
    model, at = fitted.model, at or {}
    curves = lines.lines(fitted, predictor, None, at)
    points = None if fitted.frame is None else _points(fitted, predictor, _plotted_rows(fitted))
    shown, discrete = lines.spread(len(curves), n), model.design.columns[predictor].discrete
    typical = lines.grouping_at(fitted, predictor, at).typical
    own = lines.of_the_groups(fitted, {**at, predictor: curves.columns})
    outcome, held = (
        describe.expected_outcome(model),
        describe.held(model, [predictor, *own], at, typical),
    )
    return plot_lines(curves, shown, points, discrete, outcome, held, ax)


def level_lines(
    fitted: Fitted,
    predictor: str,
    by: str,
    n: int = 100,
    at: Mapping[str, Any] | None = None,
    ax: Any = None,
) -> Any:
    """The `n` draws are shared out among the levels."""
    model, at, split = fitted.model, at or {}, lines.split_by(fitted, by)
    each = max(check_integer("n", n, 1) // len(split.ids), 1)
    levels, overall, points = lines.lines_by_level(fitted, predictor, split, at, each), None, None
    if len(levels) > MOST_COLOURED and not set(split.columns) & set(model.design.predictors):
        overall = lines.lines(fitted, predictor, None, at).mean()
    if split.codes is not None:
        rows = _plotted_rows(fitted)
        points = *_points(fitted, predictor, rows), split.codes[rows]
    first = {**at, **dict(zip(split.columns, split.ids[0], strict=True)), predictor: levels[0].grid}
    varied = [predictor, *split.columns, *lines.of_the_groups(fitted, first)]
    typical = lines.grouping_at(fitted, predictor, [*at, *split.columns]).typical
    notes = list(filter(None, [describe.held(model, varied, at, typical)]))
    if len(levels) < len(split.ids):
        notes.append(f"Lines are shown for {len(levels)} of the {len(split.ids):,} levels")
    column = model.design.columns[predictor]
    categories = pd.Index(column.span) if column.discrete else None
    names = predictor, describe.expected_outcome(model), by
    return plot_level_lines(levels, overall, points, categories, names, notes, ax)


def sorted_effects(fitted: Fitted, block: GroupBlock, prob: float = 0.95, ax: Any = None) -> Any:
    return plot_groups(effects_by_term(block, fitted.draws, prob), block.terms.name, prob, ax)


def predictive_check(fitted: Fitted, rng: Rng, n: int = 50, ax: Any = None) -> Any:
    model, frame = fitted.model, fitted.data.iloc[_plotted_rows(fitted)]
    draws = select(fitted.draws, lines.spread(count(fitted.draws), n))
    simulated = prediction.predict_draws(model, draws, frame, "observation", rng)
    outcome, observed = model.design.outcome, model.design.rows(frame).y
    return plot_ppc(observed, simulated, outcome.name, model.family.discrete, outcome.levels, ax)


def _points(fitted: Fitted, predictor: str, positions: Array) -> tuple[pd.Series, Array]:
    frame = fitted.data.iloc[positions]
    rows = fitted.model.design.rows(frame)
    return frame[predictor], rows.y / np.where(rows.trials > 0, rows.trials, np.nan)


def _plotted_rows(fitted: Fitted) -> Array:
    """Each row's position as often as its weight says, thinned evenly if that makes too many."""
    order = fitted.rng().permutation(fitted.n_rows)
    ends = np.cumsum(fitted.weights[order])
    size = min(round(ends[-1]), _PLOTTED_ROWS)
    rows = order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)]
    return np.sort(rows)
