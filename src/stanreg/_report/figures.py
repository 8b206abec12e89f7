"""The figures of a fit that show its data."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import ArgumentError, check_integer
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.draws import evenly_spaced
from stanreg._model.model import Model
from stanreg._plots import style
from stanreg._plots.groups import plot_groups
from stanreg._plots.level_lines import MOST_COLOURED, plot_level_lines
from stanreg._plots.lines import Points, plot_lines
from stanreg._plots.surface import plot_surface
from stanreg._post.checks.residuals import observation_rows
from stanreg._post.fitted import Fitted
from stanreg._post.predict import lines
from stanreg._post.predict.groups import effects_by_term
from stanreg._post.predict.scales import Scale
from stanreg._report import describe
from stanreg._types import Array

PLOTTED_ROWS = 5000
_SHARE_BINS = 8  # along a number, in each of which the categories' shares are shown


def lines_in_panels(
    fitted: Fitted,
    predictor: str,
    n: int,
    at: Mapping[str, Any],
    by: str | None,
    panels: str | None,
    scale: str,
    ax: Any = None,
) -> Any:
    def draw(rows: Fitted, at: Mapping[str, Any], ax: Any) -> Any:
        if by is None:
            return regression_lines(rows, predictor, n, at, ax, scale)
        return level_lines(rows, predictor, by, n, at, ax, scale)

    return _in_panels(fitted, draw, at, panels, ax)


def surface(
    fitted: Fitted,
    names: tuple[str, str],
    at: Mapping[str, Any],
    scale: str = "formula",
    ax: Any = None,
) -> Any:
    model, categories = fitted.model, Scale(fitted.model, fitted.draws, scale).categories
    if categories and ax is not None:
        raise ArgumentError(f"ax holds one panel, and the categories need {len(categories)}.")

    def draw(rows: Fitted, at: Mapping[str, Any], ax: Any) -> Any:
        x, z, means = lines.surface(rows, names, at, scale)
        points = None if rows.frame is None else rows.frame[list(names)].to_numpy()
        held = describe.held(model, names, at, lines.typical_factors(rows, names[0], at))
        if not categories:
            return plot_surface(
                x,
                z,
                means[..., 0],
                points,
                (*names, describe.expected_outcome(model, scale, at)),
                held,
                ax,
            )
        axes = style.panels(len(categories), 2, (5.6, 4.2))
        for k, (panel, category) in enumerate(zip(axes, categories, strict=True)):
            label = f"{'Log odds' if scale == 'link' else 'Probability'} of {category}"
            plot_surface(x, z, means[..., k], points, (*names, label), held, panel)
        return axes

    return _in_panels(fitted, draw, at, None, ax)


def _in_panels(
    fitted: Fitted,
    draw: Callable[[Fitted, Mapping[str, Any], Any], Any],
    at: Mapping[str, Any],
    panels: str | None,
    ax: Any,
) -> Any:
    """One for each of several outcomes, with the rows that have it."""
    if not (outcomes := fitted.model.design.outcomes):
        return draw(fitted, at, ax)
    names = [at[outcomes.column]] if outcomes.column in at else outcomes.names
    if ax is not None and len(names) > 1:
        raise ArgumentError(f"ax holds one panel, and the outcomes need {len(names)}.")
    axes = style.panels(len(names), 2, (6.0, 4.0)) if len(names) > 1 else [ax]
    for panel, name in zip(axes, names, strict=True):
        frame = (
            None if fitted.frame is None else fitted.frame[fitted.frame[outcomes.column] == name]
        )
        rows = fitted if frame is None else replace(fitted, frame=frame, n_rows=len(frame))
        drawn = draw(rows, {**at, outcomes.column: name}, panel)
    return axes if len(names) > 1 else drawn


def regression_lines(
    fitted: Fitted,
    predictor: str,
    n: int = 100,
    at: Mapping[str, Any] | None = None,
    ax: Any = None,
    scale: str = "formula",
) -> Any:
    model, at = fitted.model, at or {}
    curves = lines.lines(fitted, predictor, None, at, scale=scale)
    grid = curves.columns.unique(predictor)
    points = None
    if fitted.frame is not None and scale != "link":
        points = _points(fitted, predictor, observation_rows(fitted, PLOTTED_ROWS), at, scale)
    typical = lines.typical_factors(fitted, predictor, at)
    own = lines.of_the_groups(fitted, {**at, predictor: grid})
    outcome = describe.expected_outcome(model, scale, at)
    held = describe.held(model, [predictor, *own], at, typical)
    discrete = lines.is_discrete(fitted, predictor)
    if not Scale(model, fitted.draws, scale).categories:
        rescaled = _note_on_offsets(model, predictor) if points else ""
        caption = ". ".join(filter(None, [held, rescaled]))
        shown = evenly_spaced(len(curves), n)
        return plot_lines(curves, shown, points, discrete, outcome, caption, ax)
    shown = evenly_spaced(len(curves), max(check_integer("n", n, 1) // len(model.categories), 1))
    by_category = (
        curves.xs(name, axis=1, level="category").to_numpy() for name in model.categories
    )
    levels = [
        lines.LevelLines(name, grid.to_numpy(), values.mean(axis=0), values[shown])
        for name, values in zip(model.categories, by_category, strict=True)
    ]
    notes = list(filter(None, [held, "Points are observed shares" if points else ""]))
    shares = points and _observed_shares(points, discrete, len(levels))
    names = predictor, "Log odds" if scale == "link" else "Probability", model.design.outcome.name
    colours = style.colours(len(levels), ordered=bool(model.cut_names))
    axis = grid if discrete else None
    return plot_level_lines(levels, None, shares, axis, names, notes, ax, colours)


def level_lines(
    fitted: Fitted,
    predictor: str,
    by: str,
    n: int = 100,
    at: Mapping[str, Any] | None = None,
    ax: Any = None,
    scale: str = "formula",
) -> Any:
    """The `n` draws are shared out among the levels. Each category of an outcome gets a panel."""
    model, at, split = fitted.model, at or {}, lines.split_by(fitted, by)
    each = max(check_integer("n", n, 1) // len(split.ids), 1)
    levels = lines.lines_by_level(fitted, predictor, split, at, each, scale)
    overall, points = None, None
    if len(levels) > MOST_COLOURED and not set(split.columns) & set(model.design.predictors):
        overall = lines.lines(fitted, predictor, None, at, scale=scale).mean()
    if split.codes is not None and scale != "link":
        rows = observation_rows(fitted, PLOTTED_ROWS)
        points = replace(_points(fitted, predictor, rows, at, scale), level=split.codes[rows])
    first = {**at, **dict(zip(split.columns, split.ids[0], strict=True)), predictor: levels[0].grid}
    varied = [predictor, *split.columns, *lines.of_the_groups(fitted, first)]
    typical = lines.typical_factors(fitted, predictor, [*at, *split.columns])
    rescaled = _note_on_offsets(model, predictor) if points else ""
    notes = list(filter(None, [describe.held(model, varied, at, typical), rescaled]))
    if len(levels) < len(split.ids):
        notes.append(f"Lines are shown for {len(levels)} of the {len(split.ids):,} levels")
    axis = (
        pd.Index(lines.whole_grid(fitted, predictor))
        if lines.is_discrete(fitted, predictor)
        else None
    )
    if not Scale(model, fitted.draws, scale).categories:
        names = predictor, describe.expected_outcome(model, scale, at), by
        return plot_level_lines(levels, overall, points, axis, names, notes, ax)
    if ax is not None:
        raise ArgumentError(f"ax holds one panel, and the categories need {len(model.categories)}.")
    axes = style.panels(len(model.categories), 2, (6.0, 3.6), sharey=True)
    for k, (panel, category) in enumerate(zip(axes, model.categories, strict=True)):
        own = [replace(each, mean=each.mean[:, k], draws=each.draws[:, :, k]) for each in levels]
        typical_line = None if overall is None else overall.xs(category, level="category")
        names = predictor, f"{'Log odds' if scale == 'link' else 'Probability'} of {category}", by
        own_notes = notes if panel is axes[-1] else []
        plot_level_lines(own, typical_line, None, axis, names, own_notes, panel)
    return axes


def sorted_effects(
    fitted: Fitted, blocks: list[GroupBlock], prob: float = 0.95, ax: Any = None
) -> Any:
    axes = plot_groups(effects_by_term(blocks, fitted.draws, prob), blocks[0].terms.name, prob, ax)
    if note := describe.far_origin(fitted.model, blocks[0]):
        style.caption(np.ravel(axes)[0], note, width=45)
    return axes


def _note_on_offsets(model: Model, predictor: str) -> str:
    """The lines are for one exposure, so counts over others could not be set beside them."""
    columns = model.design.offset_columns
    rescales = columns and predictor not in columns and model.family.link.multiplicative
    return f"The points are rescaled to that {columns[0]}" if rescales else ""


def _points(
    fitted: Fitted, predictor: str, positions: Array, at: Mapping[str, Any], scale: str
) -> Points:
    model, frame = fitted.model, fitted.data.iloc[positions]
    rows, zeros = model.design.rows(frame), np.zeros(len(frame), dtype=int)
    y = rows.y / np.where(rows.trials > 0, rows.trials, np.nan)
    if _note_on_offsets(model, predictor):
        held = model.design.typical_rows({n: at[n] for n in model.design.offset_columns if n in at})
        y = y * np.exp(model.design.rows(held, outcome=False).offset - rows.offset)
    y = Scale(model, fitted.draws, scale).observations(y)
    censored = zeros if rows.censored is None else rows.censored
    return Points(frame[predictor].to_numpy(), y, censored, zeros)


def _observed_shares(points: Points, discrete: bool, n_categories: int) -> Points:
    """Of each category, at each value of the predictor or in bins of equally many rows."""
    x = pd.Series(points.x)
    if not discrete and x.nunique() > _SHARE_BINS:
        x = x.groupby(pd.qcut(x, _SHARE_BINS, labels=False, duplicates="drop")).transform("mean")
    shares = pd.crosstab(x, points.y.astype(int), normalize="index")
    shares = shares.reindex(columns=range(n_categories), fill_value=0)
    at, category = shares.index.repeat(n_categories), np.tile(range(n_categories), len(shares))
    return Points(at.to_numpy(), shares.to_numpy().ravel(), 0 * category, category)
