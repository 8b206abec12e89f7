"""Regression lines: the expected outcome along one predictor, for each draw."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.table.calendar import among, labelled
from stanreg._design.table.columns import level_name
from stanreg._design.table.ids import combinations
from stanreg._design.terms.groups import level_ids, level_label
from stanreg._errors import ArgumentError, listing, suggestion
from stanreg._families.events import Events
from stanreg._model.blocks.block import Grouping
from stanreg._model.draws import count, evenly_spaced, select
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted
from stanreg._post.predict.prediction import category_axis, predict, predict_draws
from stanreg._post.predict.rows import row_blocks
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import GRID_POINTS, is_discrete, quartiles, shown, whole_grid
from stanreg._types import Array

_SURFACE_DRAWS = 500
MOST_LEVELS = 200  # more lines than these only fill a figure
_MOST_NUMERIC_LEVELS = 6  # a column of numbers with no more values can split the lines


def lines(
    fitted: Fitted,
    predictor: str,
    grid: Any,
    at: Mapping[str, Any],
    scale: Scale,
    kept: Any = slice(None),
) -> pd.DataFrame:
    """The `kept` draws by grid values, or by grid values and the outcome's categories."""
    model, design = fitted.model, fitted.model.design
    _check_names(model, predictor, at)
    grid = whole_grid(fitted, predictor) if grid is None else grid
    if np.ndim(grid) != 1 or not len(grid):
        raise ArgumentError(f"grid must be a list of values of {predictor!r}.")
    grid, grouping = pd.Index(grid, name=predictor), grouping_at(fitted, predictor, at)
    given = {**at, predictor: grid}
    frame, rng = design.typical_rows(given | of_the_groups(fitted, given)), fitted.rng()
    # An unseen level's effects must not depend on the draws kept.
    before, after = (slice(None), kept) if grouping.own else (kept, slice(None))
    on_scale = replace(scale, draws=select(fitted.draws, before))
    values = predict_draws(
        on_scale, frame, "mean", rng, grouping, design.with_typical_noise(frame)
    )[after]
    if on_scale.categories:
        grid = pd.MultiIndex.from_product([grid, model.categories], names=[predictor, "category"])
    return pd.DataFrame(values.reshape(len(values), -1), columns=grid)


@dataclass(frozen=True)
class LevelLines:
    """One level's lines, over its own values of the predictor."""

    label: str
    grid: Array
    mean: Array
    draws: Array  # a few of them, by grid values, and like the mean by any categories
    band: Array | None = None  # its two ends, by the same


@dataclass(frozen=True)
class Ribbon:
    """An interval for the `"mean"`, or for an `"observation"`, whose group is new unless it is
    named."""

    kind: str
    prob: float

    @property
    def label(self) -> str:
        return (
            f"{100 * self.prob:g}% {'credible' if self.kind == 'mean' else 'prediction'} interval"
        )

    def ends(self, scale: Scale, frame: pd.DataFrame, grouping: Grouping) -> Array:
        if self.kind == "observation":
            if isinstance(scale.model.family, Events):
                raise ArgumentError("The lines are chances of an event, so use band='mean'.")
            grouping = replace(grouping, kind="new")
        as_seen = scale.model.design.with_typical_noise(frame)
        return np.moveaxis(
            predict(scale, frame, self.kind, self.prob, grouping, as_seen=as_seen)[..., 1:], -1, 0
        )

    def along(
        self, fitted: Fitted, predictor: str, grid: Any, at: Mapping[str, Any], scale: Scale
    ) -> Array:
        given = {**at, predictor: grid}
        frame = fitted.model.design.typical_rows(given | of_the_groups(fitted, given))
        return self.ends(scale, frame, grouping_at(fitted, predictor, at))


@dataclass(frozen=True)
class Split:
    """The levels of a category or a grouping factor, each as its values in some columns."""

    columns: tuple[str, ...]
    ids: list[tuple[str, ...]]
    codes: Array | None  # each fitted row's level, if the fit has its rows


def split_by(fitted: Fitted, by: str) -> Split:
    design, frame = fitted.model.design, fitted.frame
    factors = {name: each for name, each in fitted.model.factors.items() if not each.is_multiple}
    categories = [
        name
        for name in design.predictors
        if design.columns[name].discrete
        or design.columns[name].true_false
        or (frame is not None and frame[name].nunique() <= _MOST_NUMERIC_LEVELS)
    ]
    if by not in (known := [*factors, *design.predictors]):
        hint = suggestion(by, known) if known else "The model has none."
        raise ArgumentError(
            f"by and panels take a predictor or a grouping factor, not {by!r}. {hint}"
        )
    columns = factors[by].by if by in factors else (by,)
    if by not in [*factors, *categories]:  # a row goes with the nearest quartile
        values = np.array(quartiles(fitted, by))
        nearest = np.abs(fitted.data[by].to_numpy()[:, None] - values).argmin(axis=1)
        return Split(columns, [(shown(fitted, by, value),) for value in values], nearest)
    if frame is not None:
        codes, ids = combinations(labelled(frame, among(design.calendars, columns)), columns)
        return Split(columns, ids, codes)
    if by in factors:
        return Split(columns, [level_ids(each, len(columns)) for each in factors[by].levels], None)
    return Split(
        columns,
        [
            (shown(fitted, by, v) if by in design.calendars else level_name(v),)
            for v in design.columns[by].span
        ],
        None,
    )


def lines_by_level(
    fitted: Fitted,
    predictor: str,
    split: Split,
    at: Mapping[str, Any],
    n: int,
    scale: Scale,
    ribbon: "Ribbon | None" = None,
) -> list[LevelLines]:
    """The mean line and those of `n` draws for each level, or for `MOST_LEVELS` evenly spaced."""
    model = fitted.model
    _check_names(model, predictor, at)
    for name in (name for name in split.columns if name == predictor or name in at):
        raise ArgumentError(f"{name!r} splits the lines, so it cannot also be their axis or in at.")
    levels = evenly_spaced(len(split.ids), MOST_LEVELS)
    discrete = is_discrete(fitted, predictor)
    grids = [_own_grid(fitted, predictor, split, level, discrete) for level in levels]
    ids = np.repeat(np.array(split.ids, dtype=object)[levels], list(map(len, grids)), axis=0)
    given = {**at, **dict(zip(split.columns, ids.T, strict=True))}
    given_rows = given | {predictor: np.concatenate(grids)}
    frame = model.design.typical_rows(given_rows | of_the_groups(fitted, given_rows))
    kept = evenly_spaced(count(fitted.draws), n)
    means = np.full((len(frame), *category_axis(scale)), np.nan)
    draws = np.full((len(kept), *means.shape), np.nan)
    grouping = grouping_at(fitted, predictor, given)
    as_seen = model.design.with_typical_noise(frame)
    for block in row_blocks(model, fitted.draws, frame, False, grouping, as_seen):
        values = scale.mean(block.at).T
        means[block.positions], draws[:, block.positions] = values.mean(axis=0), values[kept]
    ends = np.cumsum(list(map(len, grids)))[:-1]
    bands = (
        np.split(ribbon.ends(scale, frame, grouping), ends, axis=1)
        if ribbon
        else [None] * len(grids)
    )
    parts = zip(
        levels, grids, np.split(means, ends), np.split(draws, ends, axis=1), bands, strict=True
    )
    return [LevelLines(level_label(split.ids[part[0]]), *part[1:]) for part in parts]


def surface(
    fitted: Fitted, names: tuple[str, str], at: Mapping[str, Any], scale: Scale
) -> tuple[Array, Array, Array]:
    """Two predictors' grids, and the posterior mean at each pair of values, by any categories."""
    model, design = fitted.model, fitted.model.design
    for name in names:
        _check_names(model, name, at)
        if is_discrete(fitted, name) or names[0] == names[1]:
            raise ArgumentError(
                f"A surface needs two different numbers. Use plot_lines with by={name!r}."
            )
    x, z = (whole_grid(fitted, name) for name in names)
    given = {**at, names[0]: np.tile(x, len(z)), names[1]: np.repeat(z, len(x))}
    frame = design.typical_rows(given | of_the_groups(fitted, given))
    scale = replace(
        scale, draws=select(fitted.draws, evenly_spaced(count(fitted.draws), _SURFACE_DRAWS))
    )
    grouping = grouping_at(fitted, names[0], at)
    values = predict_draws(
        scale, frame, "mean", fitted.rng(), grouping, design.with_typical_noise(frame)
    )
    return x, z, values.mean(axis=0).reshape(len(z), len(x), -1)


def of_the_groups(fitted: Fitted, given: Mapping[str, Any]) -> dict[str, Any]:
    """For the groups that `given` names, their own values of the predictors that never vary
    within a group. An unseen group has the typical values."""
    design, frame = fitted.model.design, fitted.frame
    found: dict[str, Any] = {}
    if frame is None:
        return found
    factors = fitted.model.factors.values()
    for terms in (
        terms for terms in factors if set(terms.by) <= set(given) and not terms.is_multiple
    ):
        codes = terms.codes(design.typical_rows(dict(given)))
        by_level = frame.groupby(terms.codes(frame))
        for name in set(design.predictors) - given.keys() - found.keys():
            values = by_level[name].first().reindex(codes)
            if (by_level[name].nunique() == 1).all() and values.notna().all():
                found[name] = values.to_numpy()
    return found


def grouping_at(fitted: Fitted, predictor: str, at: Collection[str]) -> Grouping:
    """A factor has its own effects if `at` names its level, and is otherwise typical."""
    model, named = fitted.model, set(at) - {predictor}
    fixed = named | {predictor} if model.design.columns[predictor].discrete else named
    factors = model.factors.values()
    own = [terms for terms in factors if fixed >= set(terms.by) and named & set(terms.by)]
    used = {*model.design.predictors, *model.design.offset_columns}
    for name in sorted(named - used.union(*(terms.by for terms in own))):
        by = next(terms.by for terms in factors if name in terms.by)
        raise ArgumentError(f"{name!r} alone names no group. at= needs all of {listing(by)}.")
    return Grouping("typical", fitted.seed, own=frozenset(terms.name for terms in own))


def typical_factors(fitted: Fitted, predictor: str, at: Collection[str]) -> frozenset[str]:
    return frozenset(fitted.model.factors) - grouping_at(fitted, predictor, at).own


def _check_names(model: Model, predictor: str, at: Mapping[str, Any]) -> None:
    design = model.design
    known = design.predictors + design.offset_columns
    if predictor in design.grouping_columns and predictor not in known:
        raise ArgumentError(
            f"{predictor!r} names groups, and is no predictor. Use group_effects or plot_groups, "
            "or give one of its levels in at."
        )
    known += design.grouping_columns
    for name in (name for name in [predictor, *at] if name not in known):
        hint = suggestion(name, known) if known else ""
        raise ArgumentError(f"The model has no predictor {name!r}. {hint}")
    if (outcomes := design.outcomes) and outcomes.column not in [predictor, *at]:
        raise ArgumentError(
            f"Name one of the outcomes, as in at={{{outcomes.column!r}: {outcomes.names[0]!r}}}."
        )
    if any(map(np.ndim, at.values())):
        raise ArgumentError("at takes one value for each predictor, as in {'group': 'a'}.")


def _own_grid(fitted: Fitted, predictor: str, split: Split, level: int, discrete: bool) -> Array:
    if split.codes is None or level not in split.codes:
        return np.asarray(whole_grid(fitted, predictor))
    values = fitted.data[predictor][split.codes == level]
    if discrete:
        return np.asarray(values.drop_duplicates().sort_values())
    return np.linspace(values.min(), values.max(), GRID_POINTS)
