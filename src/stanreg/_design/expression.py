"""The language inside a formula's terms, such as `log(x + 1)`.

Formulas come from command lines and saved files, so nothing here calls `eval`. Expressions are
parsed into a syntax tree, and only the nodes and functions below have a meaning.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.columns import level_name
from stanreg._errors import DataError, FormulaError, suggestion

MOST_BASIS_COLUMNS = 200

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "square", "abs"),
        *("sin", "cos", "tan", "tanh", "floor", "ceil", "sign", "minimum", "maximum", "power"),
    )
} | {"exp10": np.frompyfunc(lambda x: np.float64(10) ** x, 1, 1), "I": np.positive}
_STATEFUL = ("scale", "center", "poly", "bs", "cr")
_FUNCTIONS = (*_ELEMENTWISE, *_STATEFUL, "C", "Q")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FROM_R = {
    "offset": "Pass offset='column' or offset='log(column)' (--offset).",
    "cbind": "Use family=sr.Binomial(trials='column') (--family binomial --trials column).",
    **dict.fromkeys(["factor", "as.factor"], "Write C(x) for categories."),
    **dict.fromkeys(["s", "ns"], "Write cr(x, df=4, constraints='center') for a smooth curve."),
}
_TEXT_OR_BACKTICKS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`""")


def column_expression(name: str) -> str:
    return f"Q({name!r})"


def canonical(source: str, columns: Collection[str]) -> tuple[str, str]:
    """A term's name as formulaic spells it, and its checked expression with columns as Q('x')."""
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        quoted[alias := f"_quoted_{len(quoted)}_"] = match[2]
        return alias

    tree = parse(_TEXT_OR_BACKTICKS.sub(stand_in, source))
    name = re.sub(r"_quoted_\d+_", lambda m: f"`{quoted.get(m[0])}`", ast.unparse(tree))

    def resolve(node: ast.expr, outermost: bool = False) -> ast.expr:
        match node:
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", text := ast.unparse(node)):
                if text in ("np.pi", "pi") and text not in columns:
                    return ast.Constant(np.pi)
                return parse(column_expression(require(quoted.get(text, text), columns)))
            case ast.Call(ast.Name("Q"), [ast.Constant(str(text))], []):
                require(text, columns)
                return node
            case ast.Constant(int() | float() | str()):
                return node
            case ast.BinOp(op=ast.BitXor()):
                raise FormulaError(f"In {name}, write a power as **, not ^.")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return ast.BinOp(resolve(left), op, resolve(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return ast.UnaryOp(op, resolve(operand))
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return ast.Compare(resolve(left), [op], [resolve(right)])
            case ast.Call(function, [first, *rest], keywords):
                called = _function_name(function)
                if called in _ELEMENTWISE and not keywords:
                    return ast.Call(ast.Name(called), [resolve(a) for a in node.args], [])
                if called in _STATEFUL or (called == "C" and outermost):
                    return ast.Call(ast.Name(called), [resolve(first), *rest], keywords)
                if called in _FROM_R:
                    raise FormulaError(f"A formula cannot call {called!r}. {_FROM_R[called]}")
                if called not in _FUNCTIONS:
                    raise FormulaError(
                        f"A formula cannot call {called!r}. {suggestion(called, _FUNCTIONS)}"
                    )
        raise FormulaError(
            f"A formula cannot contain {ast.unparse(node)!r}. It takes columns, numbers, "
            "arithmetic, comparisons and functions such as log and scale. Compute anything else "
            "as a column first."
        )

    return name, ast.unparse(resolve(tree, outermost=True))


def require(name: str, columns: Collection[str]) -> str:
    if name not in columns:
        raise FormulaError(f"The data have no column {name!r}. {suggestion(name, columns)}")
    return name


def parse(source: str) -> ast.expr:
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(
            f"Cannot read the term {source[:80]!r}. Put backticks around a column name that has "
            "spaces or symbols, or that is a Python word such as `lambda`."
        ) from None


def columns_in(tree: ast.expr) -> list[str]:
    return list(dict.fromkeys(name for node in ast.walk(tree) if (name := column_of(node))))


def column_of(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
    return None


def literal_arguments(call: ast.Call, skip: int = 0) -> tuple[list[Any], dict[str, Any]]:
    try:
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        if any(name.startswith("_") for name in named):
            raise ValueError
        return [ast.literal_eval(argument) for argument in call.args[skip:]], named
    except (ValueError, TypeError):
        raise FormulaError(
            f"The settings of {ast.unparse(call.func)}() must be plain numbers, texts or lists."
        ) from None


def evaluate(node: ast.expr, frame: pd.DataFrame, state: dict[str, Any]) -> Any:
    """The value on each row. A transform learns its `state` on first use, and then keeps it."""

    def numbers(child: ast.expr) -> Any:
        value = evaluate(child, frame, state)
        if isinstance(value, pd.Categorical | str | Mapping):
            what = "has several columns" if isinstance(value, Mapping) else "is not a number"
            raise DataError(f"Cannot calculate with {column_of(child) or value!r:.60}: it {what}.")
        return np.asarray(value, dtype=float)

    if name := column_of(node):
        column = frame[name]
        return column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy()
    match node:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](numbers(left), numbers(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](numbers(operand))
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            sides = [evaluate(side, frame, state) for side in (left, right)]
            if isinstance(op, ast.Eq | ast.NotEq) and isinstance(sides[0], pd.Categorical):
                other = np.asarray(sides[1]) if np.ndim(sides[1]) else level_name(sides[1])
                return (np.asarray(sides[0]) == other) == isinstance(op, ast.Eq)
            return _OPERATORS[type(op)](numbers(left), numbers(right))
        case ast.Call(ast.Name("C"), [first, *_]):
            return evaluate(first, frame, state)
        case ast.Call(ast.Name(called), arguments, []) if called in _ELEMENTWISE:
            function = _ELEMENTWISE[called]
            if len(arguments) == function.nin:  # type: ignore[attr-defined]
                return function(*map(numbers, arguments))
        case ast.Call(ast.Name(called), [first, *_]) if called in _STATEFUL:
            return _transform(called, node, numbers(first), state)
    raise FormulaError(f"Cannot evaluate {ast.unparse(node)}.")


def _function_name(function: ast.expr) -> str:
    return re.sub(r"^(np|numpy)\.", "", ast.unparse(function))


def _transform(called: str, call: ast.Call, x: Any, state: dict[str, Any]) -> Any:
    from formulaic.transforms import TRANSFORMS

    positional, named = literal_arguments(call, skip=1)
    if not np.isfinite(x).all():
        return x  # the caller names the row
    if called in ("poly", "bs", "cr"):
        sizes = [*positional[:1], *positional[2:3], named.get("df"), named.get("degree")]
        size = max((value for value in sizes if isinstance(value, int | float)), default=1)
        if size > MOST_BASIS_COLUMNS:
            raise FormulaError(f"{called}() takes at most {MOST_BASIS_COLUMNS} columns.")
    key = f"{called} at {call.col_offset}"
    if called == "poly" and key not in state and size >= len(np.unique(x)):
        raise DataError(f"poly() of degree {size} needs more than {size} different values.")
    memory = json.loads(state.get(key, "{}"), object_hook=_restore)
    if called == "bs" and memory and named.get("extrapolation", "raise") == "raise":
        low, high = memory["lower_bound"], memory["upper_bound"]
        if len(outside := x[(x < low) | (x > high)]):
            raise DataError(
                f"The spline of {', '.join(columns_in(call))} was fitted from {low:g} to {high:g}, "
                f"and {outside[0]:g} lies outside. To go beyond the data, refit with "
                "bs(..., extrapolation='extend'), or with cr(), which continues in a straight line."
            )
    try:
        value = TRANSFORMS[called](x, *positional, **named, _state=memory)
    except (TypeError, ValueError, IndexError) as error:
        raise FormulaError(f"Cannot evaluate {called}(): {error}") from None
    state.setdefault(key, json.dumps(memory, default=lambda array: array.tolist()))
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, np.ndarray) and value.ndim == 2:
        first = 0 if named.get("raw") or positional[1:2] == [True] else 1
        return {first + j: value[:, j] for j in range(value.shape[1])}
    return value


def _restore(state: dict[str, Any]) -> dict[Any, Any]:
    """JSON has only text keys and lists, where `poly` has integers and `cr` an array."""
    if state.get("constraints") is not None:
        state["constraints"] = np.array(state["constraints"])
    return {int(key) if key.isdigit() else key: value for key, value in state.items()}
