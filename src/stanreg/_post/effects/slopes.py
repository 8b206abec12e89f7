"""The average derivative of the expected outcome along a number."""

import ast
from dataclasses import replace

import numpy as np
from scipy import special

from stanreg._design.formula import expression
from stanreg._errors import ArgumentError, ModelError
from stanreg._model.draws import select
from stanreg._post.effects.averaging import Average
from stanreg._post.fitted import Fitted
from stanreg._types import Array

_STEP = 1e-5  # of a finite difference, relative to the value and to the column's range
_STEP_FUNCTIONS = ("floor", "ceil", "sign")


class NoSlopeError(ArgumentError):
    """The expected outcome jumps, or rises infinitely fast, somewhere along a number."""


def average_slope(average: Average, predictor: str, compare: str) -> Array:
    """The average derivative. As a ratio, it is the factor that one unit gives at that rate."""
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
        or _enters_in_steps(average.fitted, predictor)
    ):
        raise NoSlopeError(
            f"The outcome has no useful slope at some values of {predictor!r}: the terms jump "
            "there, or all but jump. Compare two of its values, with values=(a, b)."
        )
    slope = _derivative(average, predictor, _STEP)
    if compare == "difference":
        return slope
    mean = average.draws()
    comparable(mean, compare)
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
