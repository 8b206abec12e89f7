"""The average derivative of the expected outcome along a number."""

import ast
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.formula import expression
from stanreg._errors import ArgumentError, ModelError
from stanreg._model.draws import select
from stanreg._model.model import Model
from stanreg._post.effects.averaging import Average
from stanreg._post.effects.condensing import (
    condensed,
    dense_draws,
    dense_matrix,
    enters_alone,
    may_condense,
)
from stanreg._post.effects.question import Situation
from stanreg._post.fitted import Fitted
from stanreg._types import Array

_STEP = 1e-5  # of a finite difference, relative to the value and to the column's range
_STEP_FUNCTIONS = ("floor", "ceil", "sign")


class NoSlopeError(ArgumentError):
    """The expected outcome jumps, or rises infinitely fast, somewhere along a number."""


def average_slope(situation: Situation, predictor: str, compare: str) -> Array:
    """The average derivative. As a ratio, it is the factor that one unit gives at that rate."""
    if situation.question.scale.is_median_time:
        raise NoSlopeError(
            f"A median time is compared at two values of {predictor!r}. Give values=(a, b)."
        )
    average = situation.average({})
    few = select(average.fitted.draws, slice(2))
    trial = replace(
        average,
        fitted=replace(average.fitted, draws=few),
        scale=replace(average.scale, draws=few),
    )
    coarse, fine = (_derivative(trial, predictor, step) for step in (_STEP, _STEP / 10))
    width = np.ptp(average.fitted.model.design.columns[predictor].span)
    rounding = 1e-7 * np.abs(trial.draws()).max() / width
    steep = np.abs(fine - coarse).max() > 0.05 * np.abs(fine).max() + rounding
    if (
        steep
        or _is_steep_at_the_floor(trial, predictor, fine)
        or (average.scale.quantity == "median" and average.fitted.model.family.discrete)
        or _enters_in_steps(average.fitted, predictor)
    ):
        raise NoSlopeError(
            f"The outcome has no useful slope at some values of {predictor!r}: the terms jump "
            "there, or all but jump. Compare two of its values, with values=(a, b)."
        )
    if (slope := _by_chain_rule(situation, average, predictor)) is None:
        slope = _derivative(average, predictor, _STEP)
    if compare == "difference":
        return slope
    mean = (situation.condensed({}) or average).draws()
    comparable(mean, compare)
    return np.exp(slope / mean if compare == "ratio" else slope / (mean * (1 - mean)))


def _by_chain_rule(situation: Situation, average: Average, predictor: str) -> Array | None:
    """The slope in eta times that of eta, over condensed rows. None if they cannot be."""
    model = average.fitted.model
    if not may_condense(average) or predictor not in model.design.predictors:
        return None

    def slopes_of_design(frame: pd.DataFrame) -> Array:
        below, above = _around(average, frame[predictor].to_numpy(), predictor, _STEP)
        low, high = (dense_matrix(model, frame.assign(**{predictor: x})) for x in (below, above))
        return (high - low) / (above - below)[:, None]

    if _is_a_line(model, predictor):  # all such predictors share one pass over the rows
        rows, factor = (
            situation.condensed({}),
            dense_draws(average) @ slopes_of_design(average.frame[:1])[0],
        )
    else:
        rows, factor = condensed(average, slopes_of_design), np.ones(1)
    if rows is None:
        return None
    return ((rows.draws(_STEP) - rows.draws(-_STEP)).T * factor).T / (2 * _STEP)


def _is_a_line(model: Model, predictor: str) -> bool:
    using = [variable for variable in model.design.variables if predictor in variable.columns]
    in_smooths = any(predictor in block.terms.columns for block in model.smooths)
    bare = all(variable.source == f"Q({predictor!r})" for variable in using)
    return bare and not in_smooths and enters_alone(model, predictor)


def _derivative(average: Average, predictor: str, step: float) -> Array:
    below, above = _around(average, average.frame[predictor].to_numpy(), predictor, step)
    weights = average.weights / (above - below)
    return np.subtract(
        *(average.with_columns({predictor: v}).draws(weights) for v in (above, below))
    )


def _around(average: Average, x: Array, predictor: str, step: float) -> tuple[Array, Array]:
    """For central differences. They stay within the fitted range, since a term may end there."""
    least, most = average.fitted.model.design.columns[predictor].span
    size = step * np.where(x == 0, (most - least) / 1000, np.minimum(np.abs(x), most - least))
    size = np.maximum(size, 1e-12 * np.abs(x))
    size = size if least > 0 else np.maximum(size, step * (most - least) / 1000)
    below = np.maximum(x - size, np.minimum(x, least))
    return below, np.minimum(x + size, np.maximum(x, most))


def _is_steep_at_the_floor(average: Average, predictor: str, slope: Array) -> bool:
    """As for log1p of an amount that is zero or large. The slope at zero then decides the average,
    though it holds for none of the way to the next value."""
    x = average.frame[predictor].to_numpy()
    if (floor := x == x.min()).all():
        return False
    at_floor = average.of_rows(np.flatnonzero(floor))
    moved = at_floor.with_columns({predictor: x[~floor].min()})
    secant = (moved.draws() - at_floor.draws()) / (x[~floor].min() - x.min())
    tangent = np.abs(_derivative(at_floor, predictor, _STEP)).max()
    return bool(tangent > max(3 * np.abs(secant).max(), np.abs(slope).max() / 2))


def _enters_in_steps(fitted: Fitted, predictor: str) -> bool:
    def jumps(node: ast.AST) -> bool:
        match node:
            case ast.Compare() | ast.BinOp(op=ast.FloorDiv() | ast.Mod()):
                return predictor in expression.columns_in(node)
            case ast.Call(ast.Name(name)) if name in _STEP_FUNCTIONS:
                return predictor in expression.columns_in(node)
        return False

    return any(
        jumps(node)
        for variable in fitted.model.design.variables
        for node in ast.walk(variable.tree)
    )


def comparable(mean: Array, compare: str) -> Array:
    """On the scale on which the comparison is a difference."""
    if compare == "difference":
        return mean
    if (mean <= 0).any():
        raise ModelError(
            "A ratio needs means above zero, and some draws are not. Use a difference."
        )
    return np.log(mean) if compare == "ratio" else special.logit(mean)
