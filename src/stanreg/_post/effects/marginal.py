"""Marginal means, and average effects: what the expected outcome does as a predictor changes."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from stanreg._errors import ArgumentError, ModelError, check_choice
from stanreg._post.effects.averaging import ImpossibleError
from stanreg._post.effects.condensing import dense_draws, dense_matrix, enters_alone
from stanreg._post.effects.question import (
    Question,
    Situation,
    check_columns,
    check_count,
)
from stanreg._post.effects.slopes import NoSlopeError, average_slope, comparable
from stanreg._post.fitted import Fitted
from stanreg._post.predict.values import is_discrete, quartiles, shown, values_of
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array

_MOST_UNREACHED = 0.01
Answer: TypeAlias = Callable[[Situation], dict[str, Array]]


def means(question: Question) -> dict[str, Array]:
    """Draws by name."""
    found = _answers(question, lambda situation: {"": situation.draws({})})
    return {name or "mean": draws for name, draws in found.items()}


def effects(
    question: Question,
    predictor: Any = None,
    values: Sequence[Any] | None = None,
    compare: str = "difference",
    pairs: bool = False,
    slopes: bool = True,
) -> dict[str, Array]:
    """Draws by name. With a list of predictors or none, those of each that moves the outcome.

    Without `slopes`, or where it has none, a number then goes from its lower to its upper quartile.
    """
    fitted, design = question.fitted, question.fitted.model.design
    _check_comparison(question, compare)
    if predictor is not None and not np.ndim(predictor):
        return _effects_of(question, predictor, values, compare, pairs)
    if values is not None:
        raise ArgumentError("values needs the predictor that they belong to.")
    found: dict[str, Array] = {}
    for name in design.predictors if predictor is None else predictor:
        if len(_crossed(fitted, name)) > 1:
            found |= _effects_of(question, name, None, compare, pairs)
            continue
        _check_predictor(question, name)
        discrete, own = is_discrete(fitted, name), None
        if name in question.by or (name in question.at and (discrete or not slopes)):
            continue
        with suppress(ImpossibleError):  # as for a route, within each drug
            if discrete or slopes:
                with suppress(NoSlopeError):
                    own = _effects_of(question, name, None, compare, pairs)
            if own is None:
                ends = quartiles(fitted, name)
                own = _effects_of(question, name, [ends[0], ends[-1]], compare, pairs)
            found |= own if any(np.ptp(draws) for draws in own.values()) else {}
    if not found:
        raise ModelError(
            "The model has no predictor whose effect could be given: none moves the mean."
        )
    return found


def compared_columns(fitted: Fitted, predictor: Any, values: Any) -> list[str]:
    """Those that an effect sets in every row, and so does not read."""
    design = fitted.model.design
    listed = (
        design.predictors
        if predictor is None
        else list(predictor)
        if np.ndim(predictor)
        else [predictor]
    )
    names = [name for each in listed for name in _crossed(fitted, each) if name in design.columns]
    return [name for name in names if values is not None or is_discrete(fitted, name)]


def _crossed(fitted: Fitted, predictor: Any) -> list[Any]:
    """The columns of `a:b`, or the one column."""
    if not isinstance(predictor, str) or predictor in fitted.model.design.columns:
        return [predictor]
    return [re.sub(r"^C\((.*)\)$", r"\1", name.strip()).strip("`") for name in predictor.split(":")]


def _effects_of(
    question: Question, predictor: str, values: Sequence[Any] | None, compare: str, pairs: bool
) -> dict[str, Array]:
    fitted, names = question.fitted, _crossed(question.fitted, predictor)
    for name in names:
        _check_predictor(question, name)
    if len(set(names)) < len(names):
        raise ArgumentError(f"{predictor!r} names a column twice.")
    if values is None:  # a number goes first, since it has a slope
        names.sort(key=lambda name: is_discrete(fitted, name))
    predictor, *others = names
    if values is None and is_discrete(fitted, predictor):
        values = values_of(fitted, predictor, reference_first=True)
    if values is not None and (np.ndim(values) != 1 or len(values) < 2):
        raise ArgumentError(f"values must list two or more values of {predictor!r}: (a, b).")
    for name in {*question.by, *question.at}.intersection(others if values is None else names):
        raise ArgumentError(f"{name!r} is compared, so it cannot also be in by or at.")
    answer: Answer = partial(_slope, predictor, compare)
    if values is not None:
        check_count(len(values) * (len(values) - 1) // 2 if pairs else len(values))
        answer = partial(
            _contrasts, predictor=predictor, values=values, compare=compare, pairs=pairs
        )
    for name in others:
        answer = partial(_differences, answer, name, compare, pairs)
    return _answers(question, answer)


def _slope(predictor: str, compare: str, situation: Situation) -> dict[str, Array]:
    return {predictor: average_slope(situation, predictor, compare)}


def _differences(
    answer: Answer, column: str, compare: str, pairs: bool, situation: Situation
) -> dict[str, Array]:
    """Of the answers, between a category's levels or between a number's quartiles."""
    fitted, levels = situation.question.fitted, []
    values = (
        values_of(fitted, column, reference_first=True)
        if is_discrete(fitted, column)
        else quartiles(fitted, column)
    )
    for value in values if is_discrete(fitted, column) else (values[0], values[-1]):
        with suppress(ImpossibleError):
            found = answer(replace(situation, values={**situation.values, column: value}))
            levels.append((shown(fitted, column, value), found))
    between = np.subtract if compare == "difference" else np.divide
    differences = {
        f"{name} | {column}: {b} vs {a}": between(of_b[name], of_a[name])
        for (a, of_a), (b, of_b) in _compared(levels, pairs)
        for name in of_a
        if name in of_b
    }
    if not differences:
        raise ImpossibleError(
            f"{column!r} is nested with the other column, so no two of its values share a "
            "comparison."
        )
    check_count(len(differences))
    return differences


def _compared(levels: list[Any], pairs: bool) -> Iterable[tuple[Any, Any]]:
    return itertools.combinations(levels, 2) if pairs else ((levels[0], b) for b in levels[1:])


@np.errstate(invalid="ignore")  # of two medians that are not reached
def _answers(question: Question, answer: Answer) -> dict[str, Array]:
    """In each situation that can exist. Each draw goes with the rows that it was fitted to."""
    if question.fitted.filled is not None and question.over == "rows" and not question.table:
        return question.fitted.by_table(lambda part: _answers(question.of_table(part), answer))
    found, refusal = {}, None
    for situation in question.situations():
        try:
            results = answer(situation)
        except ImpossibleError as error:
            refusal = error
            continue
        for name, result in results.items():
            for category, draws in _by_category(question, result):
                values = {column: situation.values[column] for column in question.by} | category
                labels = (
                    f"{c}={v if c in category else shown(question.fitted, c, v)}"
                    for c, v in values.items()
                )
                found[whole := " | ".join(filter(None, [name, ", ".join(labels)]))] = draws
                question.layout[whole] = name, values
    if refusal and not found:
        raise refusal
    return found


def _contrasts(
    situation: Situation, predictor: str, values: Sequence[Any], compare: str, pairs: bool
) -> dict[str, Array]:
    levels, at_value = [], _by_shifts(situation, predictor, values)
    for position, value in enumerate(values):
        with suppress(ImpossibleError):
            mean = at_value(position) if at_value else situation.draws({predictor: value})
            draws = comparable(mean, compare)
            levels.append((shown(situation.question.fitted, predictor, value), draws))
    if len(levels) < 2:
        raise ImpossibleError(
            f"{predictor!r} is nested with a column that is held fixed, and no two of its values "
            "go with that."
        )
    compared = _compared(levels, pairs)
    back = np.asarray if compare == "difference" else np.exp
    return {f"{predictor}: {b} vs {a}": back(_gap(of_a, of_b)) for (a, of_a), (b, of_b) in compared}


def _gap(first: Array, second: Array) -> Array:
    """Two median times that are not reached count as a tie, if that is rare."""
    if (is_open := np.isinf(first) & (first == second)).mean() > _MOST_UNREACHED:
        raise ModelError(
            "Neither median is surely reached within follow-up, so they cannot be compared. "
            "Compare restricted means, or quantity='survival' at a time."
        )
    return np.where(is_open, 0, second - first)


def _by_shifts(
    situation: Situation, predictor: str, values: Sequence[Any]
) -> Callable[[int], Array] | None:
    """The average at each position among the values, if they only shift eta."""
    model = situation.question.fitted.model
    if len(values) < 3 or not enters_alone(model, predictor):
        return None
    if not (first := situation.condensed({predictor: values[0]})):
        return None
    X = dense_matrix(model, first.average.typed({predictor: list(values)}))
    shifts = (X - X[0]) @ dense_draws(first.average).T
    return lambda position: first.draws(shifts[position])


def _check_predictor(question: Question, name: str) -> None:
    design = question.fitted.model.design
    check_columns(design, [name])
    if name not in design.predictors + design.offset_columns:
        raise ArgumentError(
            f"{name!r} names groups, and is no predictor. Use means({name!r}) or group_effects."
        )


def _check_comparison(question: Question, compare: str) -> None:
    check_choice("comparison", compare, ("difference", "ratio", "odds_ratio"))
    if compare != "difference" and question.scale.name == "link":
        raise ArgumentError(
            "On the link scale, effects are differences. Leave compare or scale out."
        )
    family = question.fitted.model.family
    if compare == "odds_ratio" and not (
        isinstance(family.link, CumulativeLink) or question.scale.quantity in ("survival", "zero")
    ):
        raise ArgumentError(
            f"An odds ratio compares probabilities, which family {family.name!r} does not predict. "
            "Use compare='ratio'."
        )


def _by_category(question: Question, draws: Array) -> Iterator[tuple[dict[str, str], Array]]:
    outcome = question.fitted.model.design.outcome
    if not question.scale.categories:
        yield {}, draws
    for category, column in zip(question.scale.categories, draws.T, strict=False):
        yield {outcome.columns[0]: category}, column
