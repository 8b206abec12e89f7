"""Marginal means, and average effects: what the expected outcome does as a predictor changes."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from stanreg._design import expression
from stanreg._design.columns import level_name
from stanreg._errors import ArgumentError, ModelError, check_choice, suggestion
from stanreg._model.draws import select
from stanreg._post.averaging import Average
from stanreg._post.fitted import Fitted
from stanreg._post.groups import Grouping
from stanreg._post.lines import is_discrete
from stanreg._post.scales import Scale
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array

MOST_ANSWERS = 5000
_MOST_LISTED = 12  # a number with more values than these is taken at its quartiles
_STEP = 1e-5  # of a finite difference, relative to the value and to the column's range
_STEP_FUNCTIONS = ("floor", "ceil", "sign")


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
    predictor: str | None,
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


class NoSlopeError(ArgumentError):
    """The expected outcome jumps, or rises infinitely fast, somewhere along a number."""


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
            results = {predictor: _slope(average, predictor, compare)}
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
            _comparable(average.with_values({predictor: value}).draws(), compare),
        )
        for value in values
    ]
    compared = itertools.combinations(levels, 2) if pairs else ((levels[0], b) for b in levels[1:])
    back = np.asarray if compare == "difference" else np.exp
    return {f"{predictor}: {b} vs {a}": back(of_b - of_a) for (a, of_a), (b, of_b) in compared}


def _slope(average: Average, predictor: str, compare: str) -> Array:
    """The average derivative. As a ratio, it is the factor that one unit gives at that rate."""
    few = select(average.fitted.draws, slice(2))
    trial = replace(
        average,
        fitted=replace(average.fitted, draws=few),
        scale=Scale(average.fitted.model, few, average.scale.name),
    )
    coarse, fine = (_derivative(trial, predictor, step) for step in (_STEP, _STEP / 10))
    width = np.ptp(average.fitted.model.design.columns[predictor].span)
    rounding = 1e-7 * np.abs(trial.draws()).max() / width
    steep = np.abs(fine - coarse).max() > 0.05 * np.abs(fine).max() + rounding
    if steep or _enters_in_steps(average.fitted, predictor):
        raise NoSlopeError(
            f"The outcome has no slope at some values of {predictor!r}: the terms jump there, or "
            "rise infinitely fast. Compare two of its values, with values=(a, b)."
        )
    slope = _derivative(average, predictor, _STEP)
    if compare == "difference":
        return slope
    mean = average.draws()
    _comparable(mean, compare)
    return np.exp(slope / mean if compare == "ratio" else slope / (mean * (1 - mean)))


def _derivative(average: Average, predictor: str, step: float) -> Array:
    """By central differences, which stay within the fitted range, since a term may end there."""
    x = average.frame[predictor].to_numpy()
    least, most = average.fitted.model.design.columns[predictor].span
    size = step * np.where(x == 0, (most - least) / 1000, np.minimum(np.abs(x), most - least))
    size = np.maximum(size, 1e-12 * np.abs(x))
    size = size if least > 0 else np.maximum(size, step * (most - least) / 1000)
    below = np.maximum(x - size, np.minimum(x, least))
    above = np.minimum(x + size, np.maximum(x, most))
    weights = average.weights / (above - below)
    return np.subtract(
        *(average.with_columns({predictor: v}).draws(weights) for v in (above, below))
    )


def _enters_in_steps(fitted: Fitted, predictor: str) -> bool:
    def jumps(node: ast.AST) -> bool:
        match node:
            case ast.Compare() | ast.BinOp(op=ast.FloorDiv() | ast.Mod()):
                return predictor in expression.columns_in(node)
            case ast.Call(ast.Name(name)) if name in _STEP_FUNCTIONS:
                return predictor in expression.columns_in(node)
        return False

    return any(
        jumps(node) for factor in fitted.model.design.factors for node in ast.walk(factor.tree)
    )


def _comparable(mean: Array, compare: str) -> Array:
    """On the scale on which the comparison is a difference."""
    if compare == "difference":
        return mean
    if (mean <= 0).any():
        raise ModelError(
            "A ratio needs means above zero, and some draws are not. Use a difference."
        )
    return np.log(mean) if compare == "ratio" else special.logit(mean)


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
    """To three digits of their range. Where they coincide, the column's ends."""
    found = np.quantile(
        fitted.data[name], [0.25, 0.5, 0.75], weights=fitted.weights, method="inverted_cdf"
    )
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
