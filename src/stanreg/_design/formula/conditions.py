"""Conditions that would run, and yet not mean what their author meant.

These checks are made in fitting alone, so a saved fit evaluates as it always did.
"""

import ast

import numpy as np
import pandas as pd

from stanreg._design.formula.expression import Learned, evaluate, evaluate_numbers, shown
from stanreg._design.table.columns import level_name, row_name
from stanreg._errors import DataError, FormulaError, suggestion


def check_conditions(
    name: str, node: ast.AST, frame: pd.DataFrame, learned: Learned, guarded: bool = False
) -> None:
    """`guarded` is inside & or |, where one side may deal with the rows that the other cannot."""
    operands: list[ast.expr] = []
    match node:
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            operands, guarded = [left, right], True
        case ast.UnaryOp(ast.Invert(), operand):
            operands = [operand]
        case ast.Compare(left, [_], [right]):
            _check_comparison(name, left, right, frame, learned, guarded)
    for operand in operands:
        values = np.atleast_1d(evaluate_numbers(operand, frame, learned))
        if len(others := values[(values != 0) & (values != 1)]):
            raise DataError(
                f"In {name}, &, | and ~ take true or false, but {shown(operand)} has the value "
                f"{others[0]:g}. Write a comparison, such as ({shown(operand)} > 0)."
            )
    for child in ast.iter_child_nodes(node):
        check_conditions(name, child, frame, learned, guarded)


def _check_comparison(
    name: str, left: ast.expr, right: ast.expr, frame: pd.DataFrame, learned: Learned, guarded: bool
) -> None:
    sides = [(side, evaluate(side, frame, learned)) for side in (left, right)]
    for (side, value), (other_side, other) in (sides, sides[::-1]):
        if isinstance(value, str):
            continue
        if isinstance(value, pd.Categorical):
            levels = list(value.categories)
            if np.ndim(other) == 0 and level_name(other) not in levels:
                raise DataError(
                    f"In {name}, {shown(side)} has no level {level_name(other)!r}. "
                    f"{suggestion(level_name(other), levels)}"
                )
            if isinstance(other, pd.Categorical) and set(levels).isdisjoint(other.categories):
                raise DataError(
                    f"In {name}, {shown(side)} and {shown(other_side)} have no level in common."
                )
        elif isinstance(other, str) or (isinstance(other, pd.Categorical) and np.ndim(value)):
            raise FormulaError(
                f"{name} compares the numbers in {shown(side)} with the text {shown(other_side)}. "
                "Write a number, True or False without quotes, or give both columns one type."
            )
        elif not guarded:
            undefined = np.isnan(evaluate_numbers(side, frame, learned))
            if undefined.any():
                row = row_name(frame.index, int(np.argmax(undefined)))
                raise DataError(
                    f"In {name}, {shown(side)} has no value in {row}, so it cannot be compared. "
                    "Change the term, or leave such rows out."
                )
