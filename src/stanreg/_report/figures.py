"""The figures of a fit that show its data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import ArgumentError, check_integer
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.draws import evenly_spaced
from stanreg._model.model import Model
from stanreg._plots import style, ticks
from stanreg._plots.groups import plot_groups
from stanreg._plots.level_lines import MOST_COLOURED, plot_level_lines
from stanreg._plots.lines import Points, name_categories, plot_lines
from stanreg._plots.surface import plot_surface
from stanreg._post.checks.residuals import observation_rows
from stanreg._post.fitted import Fitted
from stanreg._post.predict import lines
from stanreg._post.predict.groups import effects_by_term
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import is_discrete, whole_grid
from stanreg._report import describe
from stanreg._types import Array

PLOTTED_ROWS = 5000
_SHARE_BINS = 8  # along a number, in each of which the categories' shares are shown


@dataclass(frozen=True, eq=False)
class LinesFigure:
    fitted: Fitted
    scale: Scale
    predictor: str
    at: Mapping[str, Any] = field(default_factory=dict)
    n: int = 100
    by: str | None = None
    ribbon: lines.Ribbon | None = None
    in_title: tuple[str, ...] = ()  # the columns of `at` that a panel's title gives

    def drawn(self, panels: str | None = None, ax: Any = None) -> Any:
        def in_panel(at: Mapping[str, Any], rows: Array | None, ax: Any) -> Any:
            figure = replace(self, at=at, in_title=tuple(at.keys() - self.at.keys()))
            return figure._by_level(self.by, rows, ax) if self.by else figure._alone(rows, ax)

        if panels is not None and panels in (self.predictor, self.by, *self.at):
            raise ArgumentError(
                f"{panels!r} makes the panels, so it cannot also be the axis, or in by or at."
            )
        axes = _in_panels(self.fitted, in_panel, self.at, panels, ax)
        return _marked(self.fitted, axes, [self.predictor])

    def _alone(self, rows: Array | None, ax: Any) -> Any:
        fitted, predictor, at, model = self.fitted, self.predictor, self.at, self.fitted.model
        curves = lines.lines(fitted, predictor, None, at, self.scale)
        grid, points = curves.columns.unique(predictor), self._points(rows)
        band = self.ribbon.along(fitted, predictor, grid, at, self.scale) if self.ribbon else None
        own = lines.of_the_groups(fitted, {**at, predictor: grid})
        held = self._held([predictor, *own], at)
        discrete = is_discrete(fitted, predictor)
        if not self.scale.categories:
            rescaled = _note_on_offsets(model, predictor) if points else ""
            caption, shown = (
                ". ".join(filter(None, [held, rescaled])),
                evenly_spaced(len(curves), self.n),
            )
            labelled = (self.ribbon.label, band) if self.ribbon and band is not None else None
            outcome = describe.expected_outcome(self.scale, at)
            return plot_lines(curves, shown, points, discrete, outcome, caption, ax, labelled)

        shown = evenly_spaced(
            len(curves), max(check_integer("n", self.n, 1) // len(model.categories), 1)
        )
        values = curves.to_numpy().reshape(len(curves), len(grid), -1)
        whole = lines.LevelLines("", grid.to_numpy(), values.mean(axis=0), values[shown], band)
        levels = [_of_category(whole, k, name) for k, name in enumerate(model.categories)]
        notes = [held, "Points are observed shares" if points else "", self._bands]
        shares = points and _observed_shares(points, discrete, len(levels))
        names = predictor, _of_categories(self.scale), model.design.outcome.name
        colours = style.colours(len(levels), ordered=bool(model.cut_names))
        return plot_level_lines(
            levels,
            None,
            shares,
            grid if discrete else None,
            names,
            list(filter(None, notes)),
            ax,
            colours,
        )

    def _by_level(self, by: str, rows: Array | None, ax: Any) -> Any:
        """The `n` draws are shared out among the levels. Each category of an outcome gets a
        panel."""
        fitted, predictor, at, model = self.fitted, self.predictor, self.at, self.fitted.model
        split = lines.split_by(fitted, by)
        if split.codes is not None and rows is not None:
            split = replace(split, codes=np.where(rows, split.codes, -1))
        each = max(check_integer("n", self.n, 1) // len(split.ids), 1)
        if self.ribbon and len(split.ids) > MOST_COLOURED:
            raise ArgumentError(
                f"Bands are for up to {MOST_COLOURED} levels, and {by!r} has {len(split.ids):,}. "
                "Use panels."
            )
        levels = lines.lines_by_level(fitted, predictor, split, at, each, self.scale, self.ribbon)
        overall, points = None, self._points(rows, split.codes)
        if len(levels) > MOST_COLOURED and not set(split.columns) & set(model.design.predictors):
            overall = lines.lines(fitted, predictor, None, at, self.scale).mean()

        first = {
            **at,
            **dict(zip(split.columns, split.ids[0], strict=True)),
            predictor: levels[0].grid,
        }
        varied = [predictor, *split.columns, *lines.of_the_groups(fitted, first)]
        rescaled = _note_on_offsets(model, predictor) if points else ""
        notes = list(
            filter(None, [self._held(varied, [*at, *split.columns]), rescaled, self._bands])
        )
        if len(levels) < len(split.ids):
            notes.append(f"Lines are shown for {len(levels)} of the {len(split.ids):,} levels")
        axis = pd.Index(whole_grid(fitted, predictor)) if is_discrete(fitted, predictor) else None
        if not self.scale.categories:
            names = predictor, describe.expected_outcome(self.scale, at), by
            return plot_level_lines(levels, overall, points, axis, names, notes, ax)

        axes = _panels_of_categories(self.scale, ax, (6.0, 3.6))
        for k, (panel, category) in enumerate(zip(axes, model.categories, strict=True)):
            own = [_of_category(each, k, each.label) for each in levels]
            typical_line = None if overall is None else overall.xs(category, level="category")
            names = predictor, f"{_of_categories(self.scale)} of {category}", by
            plot_level_lines(
                own, typical_line, None, axis, names, notes * (panel is axes[-1]), panel
            )
        return axes

    @property
    def _bands(self) -> str:
        return f"A band is a {self.ribbon.label}" if self.ribbon else ""

    def _held(self, varied: Collection[str], named: Collection[str]) -> str:
        typical = lines.typical_factors(self.fitted, self.predictor, named)
        at = {name: value for name, value in self.at.items() if name not in self.in_title}
        held = describe.held(self.fitted.model, [*varied, *self.in_title], at, typical)
        is_new = typical and self.ribbon and self.ribbon.kind == "observation"
        return f"{held}. The band is for a new one" if is_new else held

    def _points(self, rows: Array | None, levels: Array | None = None) -> Points | None:
        fitted, model, scale = self.fitted, self.fitted.model, self.scale
        is_outcome = scale.name != "link" and scale.quantity in ("mean", "median")
        if fitted.frame is None or not is_outcome:
            return None
        positions = observation_rows(fitted, PLOTTED_ROWS)
        if fitted.filled is not None:  # a filled value is no datum
            positions = positions[
                fitted.completed(None)[self.predictor].notna().to_numpy()[positions]
            ]
        if not len(positions := positions if rows is None else positions[rows[positions]]):
            return None
        frame = fitted.data.iloc[positions]
        seen, zeros = model.design.rows(frame), np.zeros(len(frame), dtype=int)
        y = seen.y / np.where(seen.trials > 0, seen.trials, np.nan)
        if _note_on_offsets(model, self.predictor):
            held = model.design.typical_rows(
                {n: self.at[n] for n in model.design.offset_columns if n in self.at}
            )
            y = y * np.exp(model.design.rows(held, outcome=False).offset - seen.offset)
        censored = zeros if seen.censored is None else np.minimum(seen.censored, 1)
        return Points(
            frame[self.predictor].to_numpy(),
            scale.observations(y),
            censored,
            zeros if levels is None else levels[positions],
        )


def surface(
    fitted: Fitted, scale: Scale, names: tuple[str, str], at: Mapping[str, Any], ax: Any = None
) -> Any:
    def in_panel(at: Mapping[str, Any], rows: Array | None, ax: Any) -> Any:
        x, z, means = lines.surface(fitted, names, at, scale)
        points = None if fitted.frame is None else fitted.frame[list(names)].to_numpy()
        points = points if points is None or rows is None else points[rows]
        held = describe.held(fitted.model, names, at, lines.typical_factors(fitted, names[0], at))
        if not scale.categories:
            return plot_surface(
                x,
                z,
                means[..., 0],
                points,
                (*names, describe.expected_outcome(scale, at)),
                held,
                ax,
            )
        axes = _panels_of_categories(scale, ax, (5.6, 4.2))
        for k, (panel, category) in enumerate(zip(axes, scale.categories, strict=True)):
            plot_surface(
                x,
                z,
                means[..., k],
                points,
                (*names, f"{_of_categories(scale)} of {category}"),
                held,
                panel,
            )
        return axes

    return _marked(fitted, _in_panels(fitted, in_panel, at, None, ax), names)


def _marked(fitted: Fitted, axes: Any, names: Sequence[str]) -> Any:
    """`names` are the predictors along the horizontal axis, and perhaps the vertical."""
    for panel in np.ravel(np.asarray(axes, dtype=object)):
        for axis, name in zip([panel.xaxis, panel.yaxis], names, strict=False):
            if not is_discrete(fitted, name):
                ticks.mark(axis, fitted.model.design.calendars.get(name))
            elif calendar := fitted.model.design.calendars.get(name):
                name_categories(panel, pd.Index(calendar.labels(whole_grid(fitted, name))))
    return axes


def _in_panels(
    fitted: Fitted,
    draw: Callable[[Mapping[str, Any], Array | None, Any], Any],
    at: Mapping[str, Any],
    by: str | None,
    ax: Any,
) -> Any:
    """Each is drawn with its own values, and the mask of its rows. Several outcomes have one
    each."""
    outcomes, frame = fitted.model.design.outcomes, fitted.frame
    rows = None
    if outcomes and outcomes.column in at:
        rows = None if frame is None else (frame[outcomes.column] == at[outcomes.column]).to_numpy()
    elif outcomes and by is None:
        by = outcomes.column
    if by is None:
        return draw(at, rows, ax)
    split, of_outcomes = lines.split_by(fitted, by), bool(outcomes and by == outcomes.column)
    if ax is not None or len(split.ids) > style.MOST_PANELS:
        raise ArgumentError(
            f"{by!r} needs {len(split.ids):,} panels. ax holds one, and a figure "
            f"{style.MOST_PANELS}."
        )
    columns = 2 if len(split.ids) in (2, 4) else 3
    axes = style.panels(len(split.ids), columns, (4.6, 3.9), sharex=True, sharey=not of_outcomes)
    for k, (panel, ids) in enumerate(zip(axes, split.ids, strict=True)):
        own = None if split.codes is None else (split.codes == k) & (True if rows is None else rows)
        draw({**at, **dict(zip(split.columns, ids, strict=True))}, own, panel)
        if not of_outcomes:
            panel.set_title(style.plain(f"{by} = {':'.join(ids)}"), size="medium")
    style.share_legend(axes)
    style.share_caption(axes)
    return axes


def _panels_of_categories(scale: Scale, ax: Any, size: tuple[float, float]) -> Any:
    if ax is not None:
        raise ArgumentError(
            f"The categories need {len(scale.categories)} panels, so leave ax and panels out."
        )
    return style.panels(len(scale.categories), 2, size, sharey=True)


def _of_categories(scale: Scale) -> str:
    return "Log odds" if scale.name == "link" else "Probability"


def _of_category(whole: lines.LevelLines, k: int, label: str) -> lines.LevelLines:
    band = None if whole.band is None else whole.band[..., k]
    return lines.LevelLines(label, whole.grid, whole.mean[..., k], whole.draws[..., k], band)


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


def _observed_shares(points: Points, discrete: bool, n_categories: int) -> Points:
    """Of each category, at each value of the predictor or in bins of equally many rows."""
    x = pd.Series(points.x)
    if not discrete and x.nunique() > _SHARE_BINS:
        x = x.groupby(pd.qcut(x, _SHARE_BINS, labels=False, duplicates="drop")).transform("mean")
    shares = pd.crosstab(x, points.y.astype(int), normalize="index")
    shares = shares.reindex(columns=range(n_categories), fill_value=0)
    at, category = shares.index.repeat(n_categories), np.tile(range(n_categories), len(shares))
    return Points(at.to_numpy(), shares.to_numpy().ravel(), 0 * category, category)
