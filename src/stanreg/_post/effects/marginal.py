"""Marginal means, and average effects: what the expected outcome does as a predictor changes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stanreg._errors import ArgumentError, ModelError, check_choice
from stanreg._post.effects.averaging import ImpossibleError
from stanreg._post.effects.condensing import dense_draws, dense_matrix, enters_alone
from stanreg._post.effects.question import (
    Question,
    Situation,
    check_columns,
    check_count,
    quartiles,
    shown,
    values_of,
)
from stanreg._post.effects.slopes import NoSlopeError, average_slope, comparable
from stanreg._post.predict.lines import is_discrete
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array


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


def _effects_of(
    question: Question, predictor: str, values: Sequence[Any] | None, compare: str, pairs: bool
) -> dict[str, Array]:
    _check_predictor(question, predictor)
    if values is None and is_discrete(question.fitted, predictor):
        values = values_of(question.fitted, predictor, reference_first=True)
    if values is None:
        return _answers(question, lambda each: {predictor: average_slope(each, predictor, compare)})
    if np.ndim(values) != 1 or len(values) < 2:
        raise ArgumentError(f"values must list two or more values of {predictor!r}: (a, b).")
    if predictor in {*question.by, *question.at}:
        raise ArgumentError(f"{predictor!r} is compared, so it cannot also be in by or at.")
    check_count(len(values) * (len(values) - 1) // 2 if pairs else len(values))
    return _answers(question, lambda each: _contrasts(each, predictor, values, compare, pairs))


def _answers(
    question: Question, answer: Callable[[Situation], dict[str, Array]]
) -> dict[str, Array]:
    """In each situation that can exist."""
    found, refusal = {}, None
    for labels, situation in question.situations():
        try:
            results = answer(situation)
        except ImpossibleError as error:
            refusal = error
            continue
        for name, result in results.items():
            for category, draws in _by_category(question, result):
                found[" | ".join(filter(None, [name, ", ".join(labels + category)]))] = draws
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
    compared = itertools.combinations(levels, 2) if pairs else ((levels[0], b) for b in levels[1:])
    back = np.asarray if compare == "difference" else np.exp
    return {f"{predictor}: {b} vs {a}": back(of_b - of_a) for (a, of_a), (b, of_b) in compared}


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
    if compare == "odds_ratio" and not isinstance(family.link, CumulativeLink):
        raise ArgumentError(
            f"An odds ratio compares probabilities, which family {family.name!r} does not predict. "
            "Use compare='ratio'."
        )


def _by_category(question: Question, draws: Array) -> Iterator[tuple[list[str], Array]]:
    outcome = question.fitted.model.design.outcome
    if not question.scale.categories:
        yield [], draws
    for category, column in zip(question.scale.categories, draws.T, strict=False):
        yield [f"{outcome.columns[0]}={category}"], column
