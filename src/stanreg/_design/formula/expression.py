"""The language inside a formula's terms, such as `log(x + 1)`.

Formulas come from command lines and saved files, so nothing here calls `eval`. Expressions are
parsed into a syntax tree, and only the nodes and functions below have a meaning.
"""

import ast
import inspect
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.bases.splines import (
    BSpline,
    CubicSpline,
    PeriodicCubic,
    Spline,
    learn_bs,
    learn_cr,
)
from stanreg._design.bases.transforms import (
    OrthogonalPolynomial,
    RawPolynomial,
    Scaling,
    learn_center,
    learn_poly,
    learn_scale,
)
from stanreg._design.formula.connectives import COMPARISONS, bracketed, takes_connective
from stanreg._design.penalised.basis import functions
from stanreg._design.table.columns import level_name
from stanreg._errors import DataError, FormulaError, suggestion
from stanreg._text import in_formula
from stanreg._types import Array

CENSORING_ADVICE = (
    "Write the time alone as the outcome, and pass a condition that holds in the censored rows, "
    "such as right_censored='status == 0' (--right-censored), with family='cox'."
)

Transform = Scaling | RawPolynomial | OrthogonalPolynomial | BSpline | CubicSpline | PeriodicCubic
Learned = Mapping[ast.Call, Transform]

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "square", "abs"),
        *("sin", "cos", "tan", "tanh", "floor", "ceil", "sign", "minimum", "maximum", "power"),
    )
} | {
    "logit": special.logit,
    "expit": special.expit,
    "exp10": np.frompyfunc(lambda x: np.float64(10) ** x, 1, 1),
    "I": np.positive,
}
_LEARNERS: dict[str, Callable[..., Transform]] = {
    "scale": learn_scale,
    "center": learn_center,
    "poly": learn_poly,
    "bs": learn_bs,
    "cr": learn_cr,
}
_FUNCTIONS = (*_ELEMENTWISE, *_LEARNERS, "C", "Q")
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
_OF_OTHER_TOOLS = {
    "offset": "Pass offset='column' or offset='log(column)' (--offset).",
    "Surv": CENSORING_ADVICE,
    **dict.fromkeys(["factor", "as.factor"], "Write C(x) for categories."),
    "ns": "Write s(x) for a smooth curve, or cr(x, df=4, constraints='center') for a fixed basis.",
    **dict.fromkeys(
        ["te", "ti", "t2"], "Write s(x, z) for a surface, or s(x, by=g) for a category g."
    ),
    **dict.fromkeys(
        ["ar", "ar1", "arma", "corAR1"], "Pass residuals=sr.AR1(time, within) (--residuals)."
    ),
    **dict.fromkeys(
        ["unstr", "us", "cosy"], "Pass residuals=sr.Unstructured(visit, within) (--residuals)."
    ),
    "gr": "Write (1|g), and pass any covariance as structure={'g': sr.Covariance(matrix)}.",
    "car": "Write (1|area), and pass structure={'area': sr.Neighbours(pairs)} (--structure).",
    "hsgp": "Write gp(x) for a Gaussian process.",
    "mi": "Write the column alone, and pass missing='impute' (--missing impute).",
    "cluster": "Pass cluster='column' (--cluster).",
    "S": "Write C(x, contr.sum) for sum-to-zero categories, or s(x) for a smooth curve.",
    "T": "Write C(x, contr.treatment('level')) to choose the reference level.",
    **dict.fromkeys(
        ["lag", "lead", "diff", "shift"],
        "A term sees one row at a time. Compute it as a column first, as with "
        "data.groupby('id')['x'].shift().",
    ),
}
_COLUMN = re.compile(r"""\bQ\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)""")
_TEXT_OR_NAME = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|`(?P<column>[^`]*)`|(?P<word>[\w.\x80-\U0010ffff]+)"""
)


class UnknownColumnError(FormulaError):
    name: str


def column_expression(name: str) -> str:
    return f"Q({name!r})"


def canonical(source: str, columns: Collection[str]) -> tuple[str, str]:
    """A term's name as formulaic spells it, and its checked expression with columns as Q('x')."""
    quoted: dict[str, str] = {}
    written: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        # Python would respell a name outside ASCII: the micro sign becomes a Greek mu.
        if match["text"] or (match["word"] and match["word"].isascii()):
            return match[0]
        alias = f"_quoted_{len(quoted)}_"
        quoted[alias], written[alias] = match["word"] or match["column"], match[0]
        return alias

    def spelt(text: str) -> str:
        return re.sub(r"_quoted_\d+_", lambda match: written.get(match[0], match[0]), text)

    try:
        tree = parse(_TEXT_OR_NAME.sub(placeholder, source))
    except FormulaError:
        raise _unreadable(source) from None
    name = spelt(ast.unparse(tree))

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
            case ast.Compare(left, ops, rights) if all(type(op) in COMPARISONS for op in ops):
                if len(ops) > 1 or takes_connective(node):
                    raise FormulaError(
                        f"In {source}, put each comparison in brackets of its own: "
                        f"{spelt(bracketed(node))}."
                    )
                return ast.Compare(resolve(left), ops, [resolve(rights[0])])
            case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                raise FormulaError(
                    f"In {name}, write &, | and ~ for and, or and not, as in (a > 0) & ~(b > 0)."
                )
            case ast.Call(function) if (
                called := spelt(_function_name(function))
            ) in _OF_OTHER_TOOLS:
                raise FormulaError(f"A formula cannot call {called!r}. {_OF_OTHER_TOOLS[called]}")
            case ast.Call(function, [first, *rest], keywords):
                called = spelt(_function_name(function))
                if called in _ELEMENTWISE and not keywords:
                    return ast.Call(ast.Name(called), [resolve(a) for a in node.args], [])
                if called in _LEARNERS or (called == "C" and outermost):
                    return ast.Call(ast.Name(called), [resolve(first), *rest], keywords)
                if called == "cbind":
                    raise FormulaError(_instead_of_cbind(node, spelt))
                if called in functions():
                    raise FormulaError(
                        f"A smooth is added on its own, and cannot be part of {name}. Put any "
                        "function inside it, as in s(log(x))."
                    )
                if called not in _FUNCTIONS:
                    hint = suggestion(called, known := [*_FUNCTIONS, *functions()], len(known))
                    raise FormulaError(f"A formula cannot call {called!r}. {hint}")
        raise FormulaError(
            f"A formula cannot contain {spelt(ast.unparse(node))!r}. It takes columns, numbers, "
            "arithmetic, comparisons and functions such as log and scale. Compute anything else "
            "as a column first."
        )

    return name, ast.unparse(resolve(tree, outermost=True))


def arguments_of(function: str, source: str) -> tuple[list[str], dict[str, str]] | None:
    """The positional and named arguments as they are written, if `source` calls `function`."""

    def masked(match: re.Match[str]) -> str:
        # Python counts positions in bytes, and does not read backticks.
        return match[0] if match[0].isascii() and match["column"] is None else "_" * len(match[0])

    def written(node: ast.expr) -> str:
        return source[node.col_offset : node.end_col_offset]

    source = re.sub(r"[\r\n]", " ", source).strip()
    try:
        tree = parse(_TEXT_OR_NAME.sub(masked, source))
    except FormulaError:
        raise _unreadable(source) from None
    match tree:
        case ast.Call(ast.Name(called), positional, named) if called == function:
            return list(map(written, positional)), {str(k.arg): written(k.value) for k in named}
    return None


def require(name: str, columns: Collection[str]) -> str:
    if name not in columns:
        error = UnknownColumnError(f"The data have no column {name!r}. {suggestion(name, columns)}")
        error.name = name
        raise error
    return name


def parse(source: str) -> ast.expr:
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _unreadable(source) from None


def binomial_advice(successes: str, trials: str) -> str:
    return (
        f"Write '{successes} ~ ...' with family=sr.Binomial(trials={trials!r}) "
        f"(--family binomial --trials {shlex.quote(trials)})."
    )


def columns_in(tree: ast.expr) -> list[str]:
    return list(dict.fromkeys(name for node in ast.walk(tree) if (name := column_of(node))))


def columns_of(sources: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for source in sources for name in columns_in(parse(source))))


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


def transform_calls(tree: ast.expr) -> list[ast.Call]:
    """The calls that learn from the data, from left to right."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    learning = [call for call in calls if ast.unparse(call.func) in _LEARNERS]
    return sorted(learning, key=lambda call: (call.lineno, call.col_offset))


def learn_transform(call: ast.Call, x: Array, weights: Array) -> Transform:
    called = ast.unparse(call.func)
    positional, named = literal_arguments(call, skip=1)
    try:
        inspect.signature(_LEARNERS[called]).bind(x, weights, *positional, **named)
        return _LEARNERS[called](x, weights, *positional, **named)
    except (TypeError, ValueError, OverflowError) as error:
        kind = DataError if isinstance(error, DataError) else FormulaError
        raise kind(f"Cannot evaluate {shown(call)}: {error}") from None


def shown(node: ast.expr) -> str:
    """An expression as a user would write it."""
    return _COLUMN.sub(lambda found: in_formula(ast.literal_eval(found[1])), ast.unparse(node))


def evaluate_numbers(node: ast.expr, frame: pd.DataFrame, learned: Learned) -> Array:
    value = evaluate(node, frame, learned)
    if isinstance(value, pd.Categorical | str) or np.ndim(value) == 2:
        what = "has several columns" if np.ndim(value) == 2 else "is not a number"
        raise DataError(f"Cannot calculate with {column_of(node) or shown(node)!r:.60}: it {what}.")
    return np.asarray(value, dtype=float)


def evaluate(node: ast.expr, frame: pd.DataFrame, learned: Learned) -> Any:
    """The value on each row, or rows by columns for a basis. Nothing is learned here."""

    def numbers(child: ast.expr) -> Array:
        return evaluate_numbers(child, frame, learned)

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
            sides = [evaluate(side, frame, learned) for side in (left, right)]
            sides.sort(key=lambda side: not isinstance(side, pd.Categorical))
            if isinstance(op, ast.Eq | ast.NotEq) and isinstance(sides[0], pd.Categorical):
                other = np.asarray(sides[1]) if np.ndim(sides[1]) else level_name(sides[1])
                return (np.asarray(sides[0]) == other) == isinstance(op, ast.Eq)
            return _OPERATORS[type(op)](numbers(left), numbers(right))
        case ast.Call(ast.Name("C"), [first, *_]):
            return evaluate(first, frame, learned)
        case ast.Call(ast.Name(called), arguments, []) if called in _ELEMENTWISE:
            function = _ELEMENTWISE[called]
            if len(arguments) == function.nin:  # type: ignore[attr-defined]
                return function(*map(numbers, arguments))
        case ast.Call(_, [first, *_]) if node in learned:
            transform, x = learned[node], np.broadcast_to(numbers(first), len(frame))
            if isinstance(transform, Spline) and transform.extrapolation == "raise":
                _check_range(node, transform, x)
            return transform.apply(x)
    raise FormulaError(f"Cannot evaluate {shown(node)}.")


def _unreadable(source: str) -> FormulaError:
    return FormulaError(
        f"Cannot read the term {source[:80]!r}. Put backticks around a column name that has "
        "spaces or symbols, or that is a Python word such as `lambda`."
    )


def _instead_of_cbind(call: ast.Call, spelt: Callable[[str], str]) -> str:
    successes = spelt(ast.unparse(call.args[0]))
    match call.args:
        case [first, ast.BinOp(ast.Name(trials), ast.Sub(), second)] if ast.dump(first) == ast.dump(
            second
        ):
            advice = binomial_advice(successes, spelt(trials).strip("`"))
        case _:
            advice = "Add a column n of successes plus failures. " + binomial_advice(successes, "n")
    return f"A formula cannot call 'cbind'. {advice}"


def _function_name(function: ast.expr) -> str:
    return re.sub(r"^(np|numpy)\.", "", ast.unparse(function))


def _check_range(call: ast.Call, spline: Spline, x: Array) -> None:
    if len(outside := x[spline.outside(x) & np.isfinite(x)]):
        raise DataError(
            f"The spline of {', '.join(columns_in(call))} was fitted from {spline.knots[0]:g} to "
            f"{spline.knots[-1]:g}, and {outside[0]:g} lies outside. To go beyond the data, refit "
            "with bs(..., extrapolation='extend'), or with cr(), which continues in a straight "
            "line."
        )
