"""Means, effects and ratios in words."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._families.categories import Categorical, Ordinal
from stanreg._families.counts import Counts
from stanreg._families.cox import Cox
from stanreg._families.events import Events
from stanreg._families.times import Accelerated
from stanreg._families.zeros import ExtraZeros
from stanreg._model.model import Model
from stanreg._post.effects.question import Question
from stanreg._post.predict.scales import Scale
from stanreg._probability.links import ComplementaryLogLog, Log, Logit
from stanreg._probability.statement import number

_COMPARISONS = {
    "difference": "Differences in",
    "ratio": "Ratios of",
    "odds_ratio": "Odds ratios of",
}


def heading_of_means(question: Question) -> list[str]:
    quantity = quantity_in_words(question.scale)
    return [quantity[0].upper() + quantity[1:], _averaged(question), *_restricted(question)]


def heading_of_effects(question: Question, compare: str, names: Collection[str]) -> list[str]:
    predictors = question.fitted.model.design.predictors
    has_slopes = any(name.split(" | ")[0] in predictors for name in names)
    per_unit = " A number's effect is its slope, for each unit." if has_slopes else ""
    if has_slopes and question.fitted.model.design.calendars.keys() & set(predictors):
        per_unit += " The unit of a date is a year."
    title = f"{_COMPARISONS[compare]} {quantity_in_words(question.scale)}"
    crossed = any(" vs " in name.partition(" | ")[2] for name in names)
    per_unit += " A comparison after a bar is between the effects before it." * crossed
    return [title, _averaged(question) + per_unit, *_restricted(question)]


def quantity_in_words(scale: Scale) -> str:
    model, inverse = scale.model, scale.inverse
    name = (
        "each outcome"
        if model.design.outcomes
        else inverse.column
        if inverse
        else model.design.outcome.name
    )
    if scale.is_parameter:
        return f"the parameter {scale.quantity}"
    if scale.quantity == "survival":
        return f"the probability that {name} is above {number(scale.time)}"
    if scale.name == "link":
        return f"the linear predictor of {name}"
    if model.categories:
        return f"the probability of each category of {name}"
    if model.event is not None:
        return f"the probability that {name} = {model.event}"
    per_trial = " per trial" if model.design.roles.trials else ""
    limit = f", up to {number(scale.limit)}" if np.isfinite(scale.limit) else ""
    return f"the {scale.quantity} of {name}{per_trial}{limit}"


def as_settings(values: Mapping[str, Any]) -> list[str]:
    return [f"{k} = {number(v) if isinstance(v, float) else v}" for k, v in values.items()]


def _restricted(question: Question) -> list[str]:
    if question.scale.is_median_time:
        last = question.scale.horizon
        unreached = f" If it does not by {number(last)}, the last time seen, that is inf."
        return ["It is where their survival curve falls to a half." + unreached * (last < np.inf)]
    if not np.isfinite(time := question.scale.limit) or question.scale.quantity != "mean":
        return []
    return [
        f"This is the restricted mean: a longer time counts as {number(time)}. time= sets the "
        "limit, which by default is the end of follow-up."
    ]


def _averaged(question: Question) -> str:
    over, model = (
        question.table.in_words if question.table else "the fitted rows",
        question.fitted.model,
    )
    if question.over == "levels":
        over = "the levels of the other categories, with numbers at their means"
    elif split := [name for name in question.within if name in question.by]:
        over += f" of each {' and '.join(split)}"
    fixed = {name: value for name, value in question.at.items() if name not in question.by}
    parts = as_settings(question.fitted.model.design.in_dates(fixed))
    own = [
        name
        for name in model.factors
        if question.grouping.kind == "own" or name in question.grouping.own
    ]
    others = [name for name in model.factors if name not in own]
    if own:
        parts.append(f"the fitted effects of {' and '.join(own)}")
    if others and question.grouping.kind == "typical":
        parts.append(f"a typical {' and '.join(others)}")
    sentence = f"Averaged over {over}{', with ' if parts else ''}{' and '.join(parts)}"
    if others and question.grouping.kind == "new":
        return f"{sentence}, and over the whole population of {' and '.join(others)}."
    return f"{sentence}. The intervals hold for these groups alone." if own else f"{sentence}."


def ratios(model: Model, slopes: pd.DataFrame, prob: float) -> dict[str, pd.DataFrame]:
    """Under its title, the exponential of each population slope, if that has a meaning."""
    if not (title := _name_of_ratios(model)) or not slopes.size:
        return {}
    shares = [0.5, (1 - prob) / 2, (1 + prob) / 2]
    with np.errstate(over="ignore"):
        ends = np.exp(np.quantile(slopes, shares, axis=0)).T
    cells = [[_ratio(value, *row[1:]) for value in row] for row in ends]
    labels = ["median", *(f"{100 * share:g}%" for share in shares[1:])]
    within = ", within a group" if any(block.parameter == MEAN for block in model.groups) else ""
    table = pd.DataFrame(cells, slopes.columns, labels)
    return {f"{title}{within}, which are exp(coefficient):": table}


def _name_of_ratios(model: Model) -> str:
    family = model.family
    base = family.base if isinstance(family, ExtraZeros) else family
    apart = "" if base is family else " apart from the extra zeros"
    if isinstance(family, Categorical):
        return f"Ratios of the odds against {model.categories[0]}"
    if isinstance(family.link, Logit):
        return "Odds ratios of a higher category" if isinstance(family, Ordinal) else "Odds ratios"
    if isinstance(family, Cox) or (
        isinstance(family.link, ComplementaryLogLog) and isinstance(family, Events)
    ):
        return "Hazard ratios"
    if isinstance(family, Accelerated) or (model.is_survival and not family.shape_has_units):
        return "Time ratios"
    if isinstance(base, Counts) and isinstance(family.link, Log):
        return f"Rate ratios{apart}"
    return f"Ratios of the {base.predicts}{apart}" if isinstance(family.link, Log) else ""


def _ratio(value: float, lower: float, upper: float) -> str:
    """To two digits of the interval's width, or to three of its own if the interval is vast."""
    if not 0 < upper - lower < 30 * lower or not 1e-3 < value < 1e6:
        return f"{value:.3g}"
    return f"{value:.{max(1 - int(np.floor(np.log10((upper - lower) / 2))), 0)}f}"
