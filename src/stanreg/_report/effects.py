"""The effects that a report leads with. They are limited, so that any report is quick."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._design.terms.inverse import inverse_of
from stanreg._draws import intervals
from stanreg._errors import StanregError
from stanreg._model.draws import count, evenly_spaced, select
from stanreg._plots.intervals import plot_intervals
from stanreg._post.effects import marginal
from stanreg._post.effects.question import Question
from stanreg._post.fitted import Fitted
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import is_discrete
from stanreg._report import answers, display
from stanreg._report.curves import POINTS_OF_A_CURVE, Curves, along_a_grid
from stanreg._types import Array

_MOST_PREDICTORS, _MOST_LEVELS, _MOST_BARS, _MOST_CURVES = 12, 12, 30, 4
_MOST_ROWS, _LEAST_DRAWS = 5000, 1000
_MOST_CELLS = 50_000_000  # rows times draws times effects, above which the draws are thinned


@dataclass(frozen=True, eq=False)
class EffectsSection:
    heading: Sequence[str]
    table: pd.DataFrame | None  # if anything but smooths has an effect
    notes: Sequence[str]
    figures: Mapping[str, Callable[[], Any]]  # by what they show


def effects_section(fitted: Fitted, clearest: Sequence[str]) -> EffectsSection | None:
    """`clearest` are the predictors to prefer. There is no section if no effect can be given."""
    if fitted.frame is None:
        return None
    model, design = fitted.model, fitted.model.design
    made_up = design.outcomes and design.outcomes.column
    smooths = [block.terms for block in model.smooths if block.parameter == MEAN]
    curved = {
        c: s.by.columns if s.by else []
        for s in smooths
        for each in s.arguments
        for c in each.columns
    }
    curved = {name: by for name, by in curved.items() if not is_discrete(fitted, name)}
    ranked = [
        name
        for name in dict.fromkeys([*clearest, *design.predictors])
        if name not in [*curved, made_up]
    ]
    few = [name for name in ranked if len(design.columns[name].span) <= _MOST_LEVELS]
    among = [name for name in design.predictors if name in few[:_MOST_PREDICTORS]]
    crossed = _interactions(fitted, among)
    has_mean = (
        not design.outcomes
        and inverse_of(design.outcome)
        and not Scale(model, fitted.draws, "natural").why_no_mean
    )
    question = Question.of(fitted, scale="natural" if has_mean else "formula")
    passes = sum(
        math.prod(len(design.columns[name].span) for name in each)
        for each in [*zip(among), *crossed]
    )
    part = _thinned(fitted, passes + POINTS_OF_A_CURVE * min(len(curved), _MOST_CURVES))
    question = replace(question, fitted=part, scale=replace(question.scale, draws=part.draws))
    found: dict[str, Array] = {}
    figures: dict[str, Callable[[], Any]] = {}
    notes = []
    with suppress(StanregError):
        found = marginal.effects(question, among)
        bars = _summary(marginal.effects(question, among, slopes=False)).rename(
            columns={"mean": "estimate"}
        )
        title = answers.heading_of_effects(question, "difference", found)[0]
        figures["The effects with their 95% intervals"] = partial(
            plot_intervals, {"": bars[:_MOST_BARS]}, title
        )
        if not all(is_discrete(fitted, name) for name in among):
            notes.append("In the figure, a number goes from its lower to its upper quartile.")
        if len(bars) > _MOST_BARS:
            notes.append(f"The figure has the first {_MOST_BARS} of the {len(bars)} effects.")
    for columns in crossed:
        with suppress(StanregError):
            found |= marginal.effects(question, ":".join(columns))
    for name, by in list(curved.items())[:_MOST_CURVES]:
        with suppress(StanregError):
            figures |= _curve(question, name, by)
    if not figures:
        return None
    if hidden := len(ranked) - len(among) + max(len(curved) - _MOST_CURVES, 0):
        notes.append(f"Left out: {hidden:,} of the predictors, which fit.effects() gives too.")
    if part.n_rows < fitted.n_rows:
        notes.append(f"The averages are over {part.n_rows:,} of the rows, taken at random.")
    if not found:
        return EffectsSection(answers.heading_of_means(question), None, notes, figures)
    signs = "P(>0)", pd.Series({name: np.mean(draws > 0) for name, draws in found.items()})
    summary = _summary(found).assign(r_hat=np.nan, ess_bulk=np.nan)
    table = display.estimates(summary, signs=signs).drop(columns=["R-hat", "bulk ESS"])
    heading = answers.heading_of_effects(question, "difference", found)
    return EffectsSection(heading, table, notes + display.footnotes(summary), figures)


def _interactions(fitted: Fitted, among: Sequence[str]) -> list[tuple[str, ...]]:
    """The pairs of those columns that share a term, if they make few differences."""
    columns, pairs = fitted.model.design.columns, dict[tuple[str, ...], None]()
    for variables, _ in fitted.model.population.terms.by_term:
        own = tuple(name for name in among if any(name in each.columns for each in variables))
        if (
            len(variables) > 1
            and len(own) == 2
            and math.prod(len(columns[name].span) - 1 for name in own) <= _MOST_LEVELS
        ):
            pairs[own] = None
    return list(pairs)[:_MOST_CURVES]


def _curve(question: Question, name: str, by: Sequence[str]) -> dict[str, Callable[[], Any]]:
    """A smooth's average slope can be zero however much it bends."""
    splits = [each for each in by if each != name]
    question = along_a_grid(
        replace(
            question, fitted=replace(question.fitted, filled=None), by=[name, *splits, *question.by]
        )
    )
    found = marginal.means(question)
    if not (curves := Curves.of(question, found)):
        return {}
    title = answers.heading_of_means(question)[0]
    return {f"{title}, along {name}": partial(curves.drawn, _summary(found), title, 0.95, None)}


def _thinned(fitted: Fitted, passes: int) -> Fitted:
    most = _MOST_ROWS
    if (
        fitted.model.groups and not fitted.model.family.additive
    ) or fitted.model.is_survival:  # a row costs a quadrature
        most, passes = _MOST_ROWS // 5, 20 * passes
    if fitted.n_rows > most:
        rows = np.sort(fitted.rng().choice(fitted.n_rows, most, replace=False))
        fitted = replace(fitted, frame=fitted.data.iloc[rows], n_rows=most, filled=None)
    if fitted.filled is not None:
        return fitted
    draws = max(_MOST_CELLS // (fitted.n_rows * max(passes, 1)), _LEAST_DRAWS)
    return replace(fitted, draws=select(fitted.draws, evenly_spaced(count(fitted.draws), draws)))


def _summary(named: dict[str, Array]) -> pd.DataFrame:
    return intervals.describe(np.column_stack(list(named.values())), list(named), 0.95, "eti")
