"""A formula as an outcome and a list of terms.

formulaic does the algebra of terms, on stand-in names. It never sees the user's expressions,
which it would pass to `eval`.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stanreg._design import expression
from stanreg._errors import FormulaError

MOST_CHARACTERS = 200_000
MOST_PRODUCTS = 100_000


@dataclass(frozen=True)
class Formula:
    """`names` maps each expression to its printed name. A term is a product of expressions."""

    outcome: str
    terms: list[tuple[str, ...]]
    intercept: bool
    names: dict[str, str]
    swept: set[str]  # columns that only `.` brings in


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str]) -> Formula:
    """`reserved` columns, such as the weights, are left out of `.`."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos.tokenize import tokenize

    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise FormulaError(f"A formula is text, such as 'y ~ x', up to {MOST_CHARACTERS:,} long.")
    known = dict.fromkeys(columns)
    names: dict[str, str] = {}
    symbols: dict[str, str] = {}

    def symbol(name: str, source: str) -> str:
        names.setdefault(source, name)
        return symbols.setdefault(source, f"f{len(symbols)}")

    try:
        tokens = list(tokenize(text))
        if any("|" in token.token and token.kind.value == "operator" for token in tokens):
            raise FormulaError(
                "Group-level terms such as (1|g) are not supported. C(g) gives each group its own "
                "intercept, and prior='ridge' shrinks them."
            )
        words = []
        for token in tokens:
            kind = token.kind.value if token.kind and token.token != "." else "operator"
            if kind == "python":
                words.append(symbol(*expression.canonical(token.token, known)))
            elif kind == "name":
                column = expression.require(token.token, known)
                words.append(symbol(column, expression.column_expression(column)))
            elif kind == "value" and words[-1:] in (["/"], ["*"], [":"]):
                raise FormulaError(f"Put arithmetic inside I(), as in I(x {words[-1]} {token}).")
            else:
                words.append(token.token)
        left, tilde, right = " ".join(words).partition("~")
        sources = {name: source for source, name in symbols.items()}
        outcome = sources.get(left.strip("() "))
        if not (tilde and outcome and right.strip()) or "~" in right:
            raise FormulaError(
                f"A formula has one outcome, a ~ and its predictors, as in 'y ~ x', not {text!r}."
            )
        named = {c for source in symbols for c in expression.columns_in(expression.parse(source))}
        taken = {*reserved, *expression.columns_in(expression.parse(outcome))}
        rest = [column for column in known if column not in taken] if "." in words else []
        dot = [symbol(column, expression.column_expression(column)) for column in rest]
        context = {"__formulaic_variables_available__": dot}
        parser = DefaultFormulaParser()
        _check_expansion(parser.get_ast(right, context=dict(context)), len(dot))
        parsed: Any = parser.get_terms(right, context=context)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        shown = {name: names[source] for source, name in symbols.items()}
        reason = re.sub(r"\bf\d+\b", lambda m: shown.get(m[0], m[0]), str(error).splitlines()[0])
        raise FormulaError(f"Cannot read the formula {text[:200]!r}: {reason}") from None
    sources = {name: source for source, name in symbols.items()}
    products = [tuple(factor.expr for factor in term.factors) for term in parsed.root]
    terms = sorted((product for product in products if product != ("1",)), key=len)
    if stray := [name for term in terms for name in term if name not in sources]:
        raise FormulaError(f"The formula has a bare {stray[0]}. Put arithmetic inside I().")
    if any(symbols[outcome] in term for term in terms):
        raise FormulaError(f"The outcome {names[outcome]!r} is also among the predictors.")
    if not products:
        raise FormulaError("The formula has neither an intercept nor a predictor.")
    expanded = [tuple(sources[name] for name in term) for term in terms]
    return Formula(outcome, expanded, ("1",) in products, names, set(rest) - named)


def full_rank_products(
    terms: Sequence[tuple[int, ...]], categorical: Collection[int], intercept: bool
) -> list[tuple[tuple[int, bool], ...]]:
    """Each term as products of (factor, whether it drops a level), so that none is redundant."""
    from formulaic import model_matrix

    # Only terms with a category, and their numeric margins, can overlap.
    mixed = [term for term in terms if any(factor in categorical for factor in term)]
    margins = {frozenset(term).difference(categorical) for term in mixed}
    asked = [term for term in terms if frozenset(term).difference(categorical) in margins]
    coded = {}
    if asked:
        two = pd.Categorical(["a", "b"])
        stand_in = {f"f{f}": two if f in categorical else [0.0, 1.0] for t in asked for f in t}
        spelt = {":".join(f"f{factor}" for factor in term): term for term in asked}
        matrix = model_matrix(["1"] * intercept + list(spelt), pd.DataFrame(stand_in), context={})
        for term, scoped_terms, _ in matrix.model_spec.structure[intercept:]:
            coded[spelt[":".join(factor.expr for factor in term.factors)]] = [
                tuple((int(part.factor.expr[1:]), part.reduced) for part in scoped.factors)
                for scoped in scoped_terms
            ]
    return [p for term in terms for p in coded.get(term, [tuple((f, False) for f in term)])]


def _check_expansion(root: Any, dot: int) -> None:
    """Bound the number of terms before formulaic forms them: (.)**5 would never finish."""
    nodes = [root]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    counts: dict[int, float] = {}
    for node in reversed(nodes):
        sizes = [counts[id(argument)] for argument in getattr(node, "args", ())]
        operator = getattr(getattr(node, "operator", None), "symbol", None)
        if operator in ("**", "^"):
            if sizes[0] == 1:
                raise FormulaError("In a formula x^2 means x. For a square, write I(x**2).")
            power = str(node.args[1])
            count = sizes[0] ** min(int(power) if power.isdigit() else 1, 20)
        elif operator in (":", "*", "/", "in"):
            count = sizes[0] * sizes[1] + (0 if operator == ":" else sum(sizes))
        else:
            count = dot if operator == "." else max(sum(sizes), 1)
        if count > MOST_PRODUCTS:
            raise FormulaError(f"The formula expands to over {MOST_PRODUCTS:,} terms.")
        counts[id(node)] = count
