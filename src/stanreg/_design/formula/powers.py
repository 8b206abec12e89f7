"""An expression's degree in each variable, which says what terms are of lower order than it."""

import ast
from collections import Counter

from stanreg._design.formula.expression import columns_in


def degrees(node: ast.expr) -> Counter[str]:
    """Shifts and constant multiples do not count, so (x - 2000)**2 has degree 2 in x.

    What is not a product of powers is a variable of its own. A variable's key is its source.
    """
    if not columns_in(node):
        return Counter()
    match node:
        case ast.Call(ast.Name("I" | "scale" | "center"), [inner, *_]):
            return degrees(inner)
        case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
            return degrees(inner)
        case ast.BinOp(left, ast.Div(), right) if not columns_in(right):
            return degrees(left)
        case ast.BinOp(left, ast.Mult(), right):
            return degrees(left) + degrees(right)
        case ast.Call(ast.Name("square"), [base]):
            return raised(degrees(base), 2)
        case ast.BinOp(base, ast.Pow(), ast.Constant(int() | float() as power)) | ast.Call(
            ast.Name("power"), [base, ast.Constant(int() | float() as power)]
        ) if power >= 1 and power % 1 == 0:
            return raised(degrees(base), int(power))
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            summands = [degrees(summand) for summand in _summands(node)]
            leading = max(summands, key=Counter.total)
            if all(summand <= leading for summand in summands):
                return leading
    return Counter({ast.unparse(node): 1})


def raised(base: Counter[str], power: int) -> Counter[str]:
    return Counter({variable: degree * power for variable, degree in base.items()})


def _summands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _summands(left) + _summands(right)
    return [node]
