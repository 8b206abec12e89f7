"""The effects that a report leads with. They are limited, so that any report is quick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.terms.inverse import inverse_of
from stanreg._draws import intervals
from stanreg._errors import StanregError
from stanreg._model.draws import count, evenly_spaced, select
from stanreg._plots.intervals import plot_intervals
from stanreg._post.effects import marginal
from stanreg._post.effects.question import Question
from stanreg._post.fitted import Fitted
from stanreg._post.predict.lines import is_discrete
from stanreg._post.predict.scales import Scale
from stanreg._report import answers, display
from stanreg._types import Array

_MOST_PREDICTORS, _MOST_LEVELS, _MOST_BARS = 12, 12, 30
_MOST_ROWS, _LEAST_DRAWS = 5000, 1000
_MOST_CELLS = 50_000_000  # rows times draws times effects, above which the draws are thinned


@dataclass(frozen=True, eq=False)
class EffectsSection:
    heading: Sequence[str]
    table: pd.DataFrame
    notes: Sequence[str]
    comparable: pd.DataFrame  # all in the outcome's units

    def figure(self) -> Any:
        return plot_intervals({"": self.comparable}, self.heading[0])


def effects_section(fitted: Fitted, clearest: Sequence[str]) -> EffectsSection | None:
    """`clearest` are the predictors to prefer. There is no section if no effect can be given."""
    if fitted.frame is None:
        return None
    model, design = fitted.model, fitted.model.design
    ranked = dict.fromkeys(
        [*(c for s in model.smooths for c in s.terms.columns), *clearest, *design.predictors]
    )
    few = [name for name in ranked if len(design.columns[name].span) <= _MOST_LEVELS]
    among = [name for name in design.predictors if name in few[:_MOST_PREDICTORS]]
    has_mean = (
        not design.outcomes
        and inverse_of(design.outcome)
        and not Scale(model, fitted.draws, "natural").why_no_mean
    )
    question = Question.of(fitted, scale="natural" if has_mean else "formula")
    part = _thinned(fitted, sum(len(design.columns[name].span) for name in among))
    question = replace(question, fitted=part, scale=replace(question.scale, draws=part.draws))
    try:
        found, comparable = (
            marginal.effects(question, among, slopes=slopes) for slopes in (True, False)
        )
    except StanregError:
        return None
    notes = []
    if not all(is_discrete(fitted, name) for name in among):
        notes.append("In the figure, a number goes from its lower to its upper quartile.")
    if hidden := len(design.predictors) - len(among):
        notes.append(f"Left out: {hidden:,} of the predictors, which fit.effects() gives too.")
    if part.n_rows < fitted.n_rows:
        notes.append(f"The averages are over {part.n_rows:,} of the rows, taken at random.")
    bars = _summary(comparable).rename(columns={"mean": "estimate"})
    if len(bars) > _MOST_BARS:
        notes.append(f"The figure has the first {_MOST_BARS} of the {len(bars)} effects.")
    signs = "P(>0)", pd.Series({name: np.mean(draws > 0) for name, draws in found.items()})
    summary = _summary(found).assign(r_hat=np.nan, ess_bulk=np.nan)
    table = display.estimates(summary, signs=signs).drop(columns=["R-hat", "bulk ESS"])
    heading = answers.heading_of_effects(question, "difference", found)
    return EffectsSection(heading, table, notes + display.footnotes(summary), bars[:_MOST_BARS])


def _thinned(fitted: Fitted, passes: int) -> Fitted:
    most = _MOST_ROWS
    if fitted.model.groups and not fitted.model.family.additive:  # a row costs a quadrature
        most, passes = _MOST_ROWS // 5, 20 * passes
    if fitted.n_rows > most:
        rows = np.sort(fitted.rng().choice(fitted.n_rows, most, replace=False))
        fitted = replace(fitted, frame=fitted.data.iloc[rows], n_rows=most)
    draws = max(_MOST_CELLS // (fitted.n_rows * max(passes, 1)), _LEAST_DRAWS)
    return replace(fitted, draws=select(fitted.draws, evenly_spaced(count(fitted.draws), draws)))


def _summary(named: dict[str, Array]) -> pd.DataFrame:
    return intervals.describe(np.column_stack(list(named.values())), list(named), 0.95, "eti")
