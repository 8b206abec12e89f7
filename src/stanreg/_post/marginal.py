"""Marginal means, and average effects: what the expected outcome does as a predictor changes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._design.columns import level_name
from stanreg._errors import ArgumentError, ModelError, check_choice, suggestion
from stanreg._post.averaging import Average
from stanreg._post.fitted import Fitted
from stanreg._post.groups import Grouping
from stanreg._post.lines import is_discrete
from stanreg._post.slopes import NoSlopeError, average_slope, comparable
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array

MOST_ANSWERS = 5000
_MOST_LISTED = 12  # a number with more values than these is taken at its quartiles


@dataclass(frozen=True)
class Question:
    """What `means` and `effects` share. `at` may list several values for a column in `by`."""

    by: Sequence[str]
    at: Mapping[str, Any]
    over: str
    scale: str
    groups: str

    @classmethod
    def of(
        cls,
        by: Any = None,
        at: Any = None,
        over: str = "rows",
        scale: str = "formula",
        groups: str = "own",
    ) -> "Question":
        """From arguments as users give them."""
        if not isinstance(at, Mapping | None):
            raise ArgumentError("at is a dictionary from columns to values, as in {'age': 50}.")
        check_choice("choice of over", over, ("rows", "levels"))
        listed = [] if by is None else list(by) if np.ndim(by) else [by]
        return cls(list(dict.fromkeys(listed)), at or {}, over, scale, Grouping(groups).kind)


def means(fitted: Fitted, question: Question) -> dict[str, Array]:
    """Draws by name."""
    found = {}
    for labels, average in _situations(fitted, question, set()):
        for category, draws in _by_category(average, average.draws()):
            found[", ".join(labels + category) or "mean"] = draws
    return found


def effects(
    fitted: Fitted,
    predictor: Any,
    values: Sequence[Any] | None,
    question: Question,
    compare: str,
    pairs: bool,
    slopes: bool = True,
    among: Sequence[str] | None = None,
) -> dict[str, Array]:
    """Draws by name. Without a `predictor`, those of each that moves the expected outcome.

    Those may be limited to the ones `among` a list. Without `slopes`, or where it has none, a
    number then goes from its lower to its upper quartile.
    """
    _check_comparison(fitted, compare, question.scale)
    if predictor is not None and np.ndim(predictor):
        predictor, among = None, list(predictor)
        _check_columns(fitted, among, "typical")
    if predictor is not None:
        return _effects_of(fitted, predictor, values, question, compare, pairs)
    if values is not None:
        raise ArgumentError("values needs the predictor that they belong to.")
    found: dict[str, Array] = {}
    for name in fitted.model.design.predictors if among is None else among:
        discrete, own = is_discrete(fitted, name), None
        if name in question.by or (name in question.at and (discrete or not slopes)):
            continue
        if discrete or slopes:
            with suppress(NoSlopeError):
                own = _effects_of(fitted, name, None, question, compare, pairs)
        if own is None:
            ends = _quartiles(fitted, name)
            own = _effects_of(fitted, name, [ends[0], ends[-1]], question, compare, pairs)
        found |= own if any(np.ptp(draws) for draws in own.values()) else {}
    if not found:
        raise ModelError("The model has no predictor whose effect could be given.")
    return found


def _effects_of(
    fitted: Fitted,
    predictor: str,
    values: Sequence[Any] | None,
    question: Question,
    compare: str,
    pairs: bool,
) -> dict[str, Array]:
    design = fitted.model.design
    if predictor in design.grouping_columns and predictor not in design.predictors:
        raise ArgumentError(
            f"{predictor!r} names groups, and is no predictor. Use means({predictor!r}) or "
            "group_effects."
        )
    _check_columns(fitted, [predictor], question.groups)
    if values is None and is_discrete(fitted, predictor):
        values = design.columns[predictor].span
    if values is not None:
        if np.ndim(values) != 1 or len(values) < 2:
            raise ArgumentError(f"values must list two or more values of {predictor!r}: (a, b).")
        if predictor in {*question.by, *question.at}:
            raise ArgumentError(f"{predictor!r} is compared, so it cannot also be in by or at.")
        _check_count(len(values) * (len(values) - 1) // 2 if pairs else len(values))
    found = {}
    compared = set() if values is None else {predictor}
    for labels, average in _situations(fitted, question, compared):
        if values is None:
            results = {predictor: average_slope(average, predictor, compare)}
        else:
            results = _contrasts(average, predictor, values, compare, pairs)
        for name, result in results.items():
            for category, draws in _by_category(average, result):
                found[" | ".join(filter(None, [name, ", ".join(labels + category)]))] = draws
    return found


def _contrasts(
    average: Average, predictor: str, values: Sequence[Any], compare: str, pairs: bool
) -> dict[str, Array]:
    levels = [
        (
            _shown(average.fitted, predictor, value),
            comparable(average.with_values({predictor: value}).draws(), compare),
        )
        for value in values
    ]
    compared = itertools.combinations(levels, 2) if pairs else ((levels[0], b) for b in levels[1:])
    back = np.asarray if compare == "difference" else np.exp
    return {f"{predictor}: {b} vs {a}": back(of_b - of_a) for (a, of_a), (b, of_b) in compared}


def _check_comparison(fitted: Fitted, compare: str, scale: str) -> None:
    check_choice("comparison", compare, ("difference", "ratio", "odds_ratio"))
    if compare != "difference" and scale == "link":
        raise ArgumentError(
            "On the link scale, effects are differences. Leave compare or scale out."
        )
    family = fitted.model.family
    if compare == "odds_ratio" and not isinstance(family.link, CumulativeLink):
        raise ArgumentError(
            f"An odds ratio compares probabilities, which family {family.name!r} does not predict. "
            "Use compare='ratio'."
        )


def _situations(
    fitted: Fitted, question: Question, compared: set[str]
) -> Iterator[tuple[list[str], Average]]:
    """The rows to average over, for each combination of the values of `by`."""
    by, at = question.by, question.at
    _check_columns(fitted, [*by, *at], question.groups)
    if several := [name for name in at if np.ndim(at[name]) and name not in by]:
        raise ArgumentError(f"at takes one value for {several[0]!r}, unless that is in by too.")
    listed = [
        np.atleast_1d(at[name]).tolist() if name in at else _values(fitted, name) for name in by
    ]
    _check_count(int(np.prod([float(len(values)) for values in listed])))
    fixed = {*by, *at, *compared}
    average = Average.over(fitted, question.over, fixed, question.scale, question.groups)
    for combination in itertools.product(*listed):
        values = dict(zip(by, combination, strict=True))
        labels = [f"{name}={_shown(fitted, name, value)}" for name, value in values.items()]
        yield labels, average.with_values({**at, **values})


def _values(fitted: Fitted, name: str) -> list[Any]:
    if is_discrete(fitted, name):
        return fitted.model.design.columns[name].span
    distinct = np.unique(fitted.data[name])
    listed = len(distinct) <= _MOST_LISTED or name in fitted.model.design.grouping_columns
    return distinct.tolist() if listed else _quartiles(fitted, name)


def _quartiles(fitted: Fitted, name: str) -> list[float]:
    """To three digits of their range. If they coincide, that value and the median of the others."""
    x, weights = fitted.data[name].to_numpy(), fitted.weights
    found = np.quantile(x, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    if not np.ptp(found) and (others := x != found[0]).any():
        found[2] = np.quantile(x[others], 0.5, weights=weights[others], method="inverted_cdf")
    span = fitted.model.design.columns[name].span
    if not np.ptp(found):
        return span
    decimals = 2 - int(np.floor(np.log10(np.ptp(found))))
    return np.unique(np.clip([round(float(value), decimals) for value in found], *span)).tolist()


def _shown(fitted: Fitted, name: str, value: Any) -> str:
    column = fitted.model.design.columns[name]
    if column.true_false and not column.text:
        return str(bool(value))
    return f"{value:.10g}" if isinstance(value, float) else level_name(value)


def _by_category(average: Average, draws: Array) -> Iterator[tuple[list[str], Array]]:
    outcome = average.fitted.model.design.outcome
    if not average.scale.categories:
        yield [], draws
    for category, column in zip(average.scale.categories, draws.T, strict=False):
        yield [f"{outcome.columns[0]}={category}"], column


def _check_columns(fitted: Fitted, names: Sequence[str], groups: str) -> None:
    design = fitted.model.design
    known = design.predictors + design.offset_columns
    for name in (name for name in names if not isinstance(name, str) or name not in known):
        if name not in design.grouping_columns:
            hint = suggestion(name, known + design.grouping_columns) if known else ""
            raise ArgumentError(f"The model has no predictor {name!r}. {hint}")
        if groups != "own":
            raise ArgumentError(f"With groups={groups!r}, the level of {name!r} changes nothing.")


def _check_count(count: int) -> None:
    if count > MOST_ANSWERS:
        raise ArgumentError(
            f"That would be {count:,} answers, and the limit is {MOST_ANSWERS:,}. List the values "
            "that you want, in at or values."
        )
