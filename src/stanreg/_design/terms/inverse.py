"""The way back from a transformed outcome, such as `log(y + 1)`, to the column itself."""

import ast
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.bases.transforms import Scaling
from stanreg._design.formula import expression
from stanreg._design.terms.variable import Variable
from stanreg._types import Array

_LOGARITHM_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


@dataclass(frozen=True)
class Affine:
    shift: float = 0.0
    factor: float = 1.0

    def __call__(self, x: Any) -> Any:
        return x if self == Affine() else self.shift + self.factor * x

    def then(self, other: "Affine") -> "Affine":
        return Affine(other(self.shift), other.factor * self.factor)


@dataclass(frozen=True)
class Inverse:
    """The column is outer(curve(inner(z))), where z is the outcome as the formula has it."""

    column: str
    inner: Affine = Affine()
    curve: str | None = None  # "exp", "logistic" or "power", or None for a straight line
    power: float = 1.0
    outer: Affine = Affine()

    def __call__(self, z: Array) -> Array:
        return self.outer(self.bend(self.inner(z)))

    def bend(self, x: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            if self.curve == "power":
                return x**self.power if self.power % 1 == 0 else np.abs(x) ** self.power
            return {"exp": np.exp, "logistic": special.expit, None: np.asarray}[self.curve](x)

    def log_slope(self, z: Array) -> Array:
        """Of the column as a function of z, in absolute value."""
        x, of_lines = self.inner(z), np.log(abs(self.inner.factor * self.outer.factor))
        with np.errstate(divide="ignore"):
            if self.curve == "power":
                return of_lines + np.log(abs(self.power)) + (self.power - 1) * np.log(np.abs(x))
        if self.curve == "logistic":
            return of_lines + special.log_expit(x) + special.log_expit(-x)
        return of_lines + (x if self.curve == "exp" else np.zeros_like(x))

    def _then_affine(self, step: Affine) -> "Inverse":
        if self.curve:
            return replace(self, outer=self.outer.then(step))
        return replace(self, inner=self.inner.then(step))


def inverse_of(outcome: Variable) -> Inverse | None:
    """None unless the outcome is one column, under shifts, factors and one logarithm or power."""
    if len(outcome.columns) != 1:
        return None
    learned = dict(zip(expression.transform_calls(outcome.tree), outcome.transforms, strict=True))
    inverse, node = Inverse(outcome.columns[0]), outcome.tree
    while not expression.column_of(node):
        if (undone := _undo(node, learned)) is None:
            return None
        node, steps = undone
        for step in steps:
            if isinstance(step, Affine):
                inverse = inverse._then_affine(step)
            elif inverse.curve:
                return None
            else:
                inverse = replace(inverse, curve=step[0], power=step[1])
    return inverse


Step = Affine | tuple[str, float]  # the latter is a curve and its power


def _undo(node: ast.expr, learned: expression.Learned) -> tuple[ast.expr, list[Step]] | None:
    """The part of the expression that holds the column, and the steps that lead back to it."""
    match node:
        case ast.Call(ast.Name("I" | "C"), [inner, *_]) | ast.UnaryOp(ast.UAdd(), inner):
            return inner, []
        case ast.UnaryOp(ast.USub(), inner):
            return inner, [Affine(0, -1)]
        case ast.Call(ast.Name(name), [inner]) if name in _LOGARITHM_BASES:
            in_base_e = Affine(0, float(np.log(_LOGARITHM_BASES[name])))
            return inner, [in_base_e, ("exp", 1.0), Affine(-1.0 * (name == "log1p"))]
        case ast.Call(ast.Name("sqrt"), [inner]):
            return inner, [("power", 2.0)]
        case ast.Call(ast.Name("logit"), [inner]):
            return inner, [("logistic", 1.0)]
        case ast.Call(_, [inner, *_]) if isinstance(scaling := learned.get(node), Scaling):
            at_zero, at_one = scaling.apply(np.array([0.0, 1.0]))
            return inner, [Affine(-at_zero), Affine(0, 1 / (at_one - at_zero))]
        case ast.Call(ast.Name("power"), [left, right]):
            return _undo_arithmetic(left, ast.Pow(), right)
        case ast.BinOp(left, operator, right):
            return _undo_arithmetic(left, operator, right)
    return None


def _undo_arithmetic(
    left: ast.expr, operator: ast.operator, right: ast.expr
) -> tuple[ast.expr, list[Step]] | None:
    on_left = bool(expression.columns_in(left))
    if on_left and expression.columns_in(right):
        return None
    inner, other = (left, right) if on_left else (right, left)
    c = float(expression.evaluate_numbers(other, pd.DataFrame(), {}))
    match operator:
        case ast.Add():
            return inner, [Affine(-c)]
        case ast.Sub():
            return inner, [Affine(c, 1 if on_left else -1)]
        case ast.Mult() if c:
            return inner, [Affine(0, 1 / c)]
        case ast.Div() if c:
            return inner, [Affine(0, c)] if on_left else [("power", -1.0), Affine(0, c)]
        case ast.Pow() if c and on_left:
            return inner, [("power", 1 / c)]
    return None
