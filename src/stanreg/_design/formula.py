"""A formula as an outcome and a list of terms."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design import expression
from stanreg._design.factor import Factor
from stanreg._design.terms import INTERCEPT, expand
from stanreg._errors import FormulaError

MOST_CHARACTERS = 200_000

_SIGNS = ("+", "-")
_BINARY = ("*", "/", ":", "**", "^", "%in%")


@dataclass(frozen=True)
class Formula:
    """`names` maps each expression to its printed name. A term is a product of expressions."""

    outcome: str
    terms: list[tuple[str, ...]]
    intercept: bool
    names: dict[str, str]
    swept: set[str]  # columns that only `.` brings in
    nestings: list[tuple[str, str]]  # the expressions on either side of each /


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str]) -> Formula:
    """`reserved` columns, such as the weights, are left out of `.`."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos.tokenize import tokenize

    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise FormulaError(f"A formula is text, such as 'y ~ x', up to {MOST_CHARACTERS:,} long.")
    known = dict.fromkeys(columns)
    names: dict[str, str] = {}
    symbols: dict[str, str] = {}  # each expression's stand-in
    sources: dict[str, str] = {}  # and the way back

    def symbol(name: str, source: str) -> str:
        names.setdefault(source, name)
        sources[symbols.setdefault(source, f"f{len(symbols)}")] = source
        return symbols[source]

    def as_written(words: str) -> str:
        return re.sub(
            r"\bf\d+\b", lambda m: names[sources[m[0]]] if m[0] in sources else m[0], words
        )

    try:
        tokens = list(tokenize(text))
        _refuse_bars(tokens)
        words = []
        for token in tokens:
            if token.kind.value == "python":
                words.append(symbol(*expression.canonical(token.token, known)))
            elif token.kind.value == "name":
                column = expression.require(token.token, known)
                words.append(symbol(column, expression.column_expression(column)))
            elif token.kind.value == "operator":
                words.extend(_operators(token, text))
            else:
                words.append(token.token)
        left, right = _sides(words, text)
        if len(left) > 1 or left[0] not in sources:
            raise FormulaError(
                f"A formula has one outcome, not {as_written(' '.join(left))!r}. Put arithmetic "
                "inside I(). For successes out of trials, use family=sr.Binomial(trials='column')."
            )
        _check_syntax(right)
        if example := _arithmetic(right):
            raise FormulaError(
                f"Put arithmetic inside I(), as in I({as_written(example)}). Outside it, a number "
                "is the intercept (+ 1, - 1 or + 0) or an order of interactions ((a + b)**2). "
                "A column named by a number needs backticks."
            )
        outcome = sources[left[0]]
        named = _columns_of(symbols)
        bare = [sign for sign in sources if expression.column_of(expression.parse(sources[sign]))]
        taken = {*reserved, *_columns_of([outcome])}
        rest = [column for column in known if column not in taken] if "." in right else []
        dot = [symbol(column, expression.column_expression(column)) for column in rest]
        shown = {sign: names[source] for sign, source in sources.items()}
        expansion = expand(" ".join(right), shown, bare, dot)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = as_written(str(error).splitlines()[0])
        raise FormulaError(f"Cannot read the formula {text[:200]!r}: {reason}") from None
    if not expansion.terms:
        raise FormulaError("The formula has neither an intercept nor a predictor.")
    products = sorted((term for term in expansion.terms if term != INTERCEPT), key=len)
    terms = [tuple(sources[sign] for sign in product) for product in products]
    _refuse_outcome_as_predictor(outcome, terms, names)
    nestings = [(sources[outer], sources[inner]) for outer, inner in expansion.nestings]
    return Formula(outcome, terms, INTERCEPT in expansion.terms, names, set(rest) - named, nestings)


def check_nestings(formula: Formula, factors: Sequence[Factor], frame: pd.DataFrame) -> None:
    """Refuse `weight / height`, which nests and does not divide. Only the data can tell."""
    numeric = {factor.source: factor for factor in factors if not factor.levels}
    for outer, inner in formula.nestings:
        # A yes/no column can hold a nested term, as a category can.
        if (
            outer in numeric
            and inner in numeric
            and len(np.unique(numeric[outer].values(frame))) > 2
        ):
            a, b = formula.names[outer], formula.names[inner]
            raise FormulaError(
                f"In a formula {a}/{b} means {a} + {a}:{b}. For a ratio, write I({a} / {b}). "
                f"If {a} numbers groups, write C({a})."
            )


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


def _columns_of(sources: Collection[str]) -> set[str]:
    return {name for source in sources for name in expression.columns_in(expression.parse(source))}


def _refuse_bars(tokens: list[Any]) -> None:
    """Left of the ~, brms writes a bar before what else is known of the outcome."""
    operators = [token.token if token.kind.value == "operator" else "" for token in tokens]
    bar = next((place for place, operator in enumerate(operators) if "|" in operator), None)
    if bar is None:
        return
    tilde = next((place for place, operator in enumerate(operators) if "~" in operator), 0)
    if bar >= tilde:
        raise FormulaError(
            "Group-level terms such as (1|g) are not supported. C(g) gives each group its own "
            "intercept, and prior='ridge' shrinks them."
        )
    outcome = " ".join(token.token for token in tokens[:bar])
    advice = []
    for token in tokens[bar + 1 : tilde]:
        called, _, rest = token.token.removeprefix("resp_").partition("(")
        column = rest.removesuffix(")").strip(" `")
        if called == "trials" and column.isdecimal():
            advice.append(f"Add a column n that holds {column}.")
            advice.append(expression.binomial_advice(outcome, "n"))
        elif called == "trials":
            advice.append(expression.binomial_advice(outcome, column))
        elif called == "cens":
            advice.append(expression.NO_CENSORING)
        elif called == "weights":
            advice.append(f"Pass weights={column!r} (--weights).")
    otherwise = "For either of two conditions, write I(a | b)."
    raise FormulaError(f"An outcome cannot be followed by |. {' '.join(advice) or otherwise}")


def _operators(token: Any, text: str) -> list[str]:
    """The tokenizer joins neighbouring operators, and drops the signs around %in%."""
    if text[token.source_start] == "%":
        if token.token != "in":
            raise FormulaError(
                f"A formula has no operator %{token.token}%. Put arithmetic inside I()."
            )
        return ["%in%"]
    operators = re.findall(r"\*\*|[-+*/:^~]|[^-+*/:^~]+", token.token)
    if unknown := [operator for operator in operators if operator[0] not in "-+*/:^~"]:
        raise FormulaError(
            f"A formula has no operator {unknown[0]}. Put comparisons and arithmetic inside I(), "
            "as in I(a > 0), and backticks around a column name that has symbols."
        )
    return operators


def _sides(words: list[str], text: str) -> tuple[list[str], list[str]]:
    """The words left and right of the ~, the left without brackets around it."""
    if words.count("~") == 1:
        left, right = words[: words.index("~")], words[words.index("~") + 1 :]
        while left[:1] == ["("] and left[-1:] == [")"]:
            left = left[1:-1]
        if left and right:
            return left, right
    raise FormulaError(
        f"A formula has one outcome, a ~ and its predictors, as in 'y ~ x', not {text!r}."
    )


def _check_syntax(words: list[str]) -> None:
    """Terms and operators must take turns. formulaic would read `- * a` as a formula."""
    if "[" in words or "]" in words:
        raise SyntaxError("Group terms with round brackets.")
    for before, word in itertools.pairwise(["(", *words, ")"]):
        after_term = before not in ("(", *_SIGNS, *_BINARY)
        needs_term = word in (")", *_BINARY)
        if needs_term and not after_term:
            raise SyntaxError(
                f"A term is missing after {before}."
                if word == ")"
                else f"A term is missing before {word}."
            )
        if after_term and not needs_term and word not in _SIGNS:
            raise SyntaxError(f"An operator is missing between {before} and {word}.")


def _arithmetic(words: list[str]) -> str | None:
    """The stretch around a stray sign, or a number that is not the intercept or a whole power."""
    padded, depth = ["+", *words, "+"], 0
    for place, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        before, after = padded[place], padded[place + 2]
        if word in _SIGNS and before in _BINARY:
            return f"a {'**' if before in ('**', '^') else '*'} {word}b"
        if word == "." or word[0] not in "0123456789.'\"":
            continue
        intercept = word in ("0", "1") and depth == 0 and before in _SIGNS and after in _SIGNS
        power = before in ("**", "^") and re.fullmatch(r"[1-9]\d{0,5}", word)
        if intercept or (power and after not in ("**", "^")):
            continue
        for stretch in (words[max(place - 2, 0) : place + 1], words[place : place + 3]):
            if len(stretch) == 3 and stretch[0][0].isalnum() and stretch[2][0].isalnum():
                return " ".join(stretch).replace("^", "**").replace(":", "*")
        return "2 * a"
    return None


def _refuse_outcome_as_predictor(
    outcome: str, terms: list[tuple[str, ...]], names: dict[str, str]
) -> None:
    """Some of its columns may be predictors, as in `I(after - before) ~ before`, but not all."""
    needed = _columns_of([outcome])
    predictors = dict.fromkeys(source for term in terms for source in term)
    if needed and needed <= _columns_of(predictors):
        through = ", ".join(
            names[source] for source in predictors if needed & _columns_of([source])
        )
        raise FormulaError(
            f"The outcome {names[outcome]!r} is also among the predictors, through {through}."
        )
