"""Functions of named draws, written in the language of a formula's terms, which runs no code."""

import ast
import keyword
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stanreg._design.formula import expression
from stanreg._design.formula.conditions import check_conditions
from stanreg._errors import ArgumentError, DataError, FormulaError, suggestion
from stanreg._types import Array


def evaluate(text: str, names: Sequence[str], draws: Array) -> Array:
    """A value for each row of `draws`, whose columns are `names`."""
    return _evaluate(text, names, draws)[1]


def probability(text: str, names: Sequence[str], draws: Array) -> float:
    tree, values = _evaluate(text, names, draws)
    match tree:
        case (
            ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert())
        ):
            return float(values.mean())
    raise ArgumentError(f"probability takes a condition, such as '{text} > 0'.")


def _evaluate(text: str, names: Sequence[str], draws: Array) -> tuple[ast.expr, Array]:
    if not isinstance(text, str):
        raise ArgumentError(f"An expression is text, such as 'exp(x)', not {text!r}.")
    place = {name: position for position, name in enumerate(names)}
    try:
        tree = expression.parse(expression.canonical(_with_backticks(text, names), place)[1])
        used = expression.columns_in(tree)
        frame = pd.DataFrame(draws[:, [place[name] for name in used]], columns=used, dtype=float)
        with np.errstate(all="ignore"):
            check_conditions(text, tree, frame, {})
            return tree, np.broadcast_to(expression.evaluate_numbers(tree, frame, {}), len(draws))
    except expression.UnknownColumnError as error:
        hint = suggestion(error.name, place)
        raise ArgumentError(f"There is no parameter {error.name!r}. {hint}") from None
    except (FormulaError, DataError) as error:
        message = str(error).replace("A formula", "An expression").replace("column", "parameter")
        raise ArgumentError(message.replace(" row ", " draw ")) from None


def _with_backticks(text: str, names: Sequence[str]) -> str:
    """Around the names that could mean nothing else, such as `beta[1]`, `a:b` and `log(x)`."""
    bare = [name for name in names if name in text and _is_unambiguous(name, names)]
    if not bare:
        return text
    choices = "|".join(map(re.escape, sorted(bare, key=len, reverse=True)))
    pattern = rf"`[^`]*`|(?<![\w.])({choices})(?![\w.])"
    return re.sub(pattern, lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def _is_unambiguous(name: str, names: Sequence[str]) -> bool:
    """`log(x)` could also be a function of the parameter `x`, if there is one."""
    if keyword.iskeyword(name) or re.search(r"[\[:|~=]", name):
        return True
    inside = re.findall(r"[^\W\d][\w.]*", name.partition("(")[2])
    return "(" in name and not set(inside) & set(names)
