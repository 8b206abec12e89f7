"""The algebra of terms: `a * b` is a, b and a:b. What can only be meant as arithmetic is refused.

formulaic parses the operators and applies them, on placeholder names. It never sees the user's
expressions, which it would pass to `eval`.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stanreg._errors import FormulaError

MOST_TERMS = 100_000
INTERCEPT = ("1",)

_PRODUCTS = (":", "*", "/", "in")


@dataclass(frozen=True)
class ExpandedTerms:
    terms: list[tuple[str, ...]]  # products of placeholders, and perhaps INTERCEPT
    nestings: list[tuple[str, str]]  # the factors on either side of each /


@dataclass(frozen=True)
class _Part:
    """A stretch of the formula."""

    terms: Any  # formulaic's ordered set
    has_dot: bool
    has_sum: bool

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in _names(term)))


def expand(
    text: str, shown: Mapping[str, str], columns: Collection[str], dot: Sequence[str]
) -> ExpandedTerms:
    """`shown` has each placeholder as it was written. Some are bare `columns`, and `dot` is `.`."""
    from formulaic.parser import DefaultFormulaParser

    context = {"__formulaic_variables_available__": dot, "__formulaic_variables_used_lhs__": []}
    root: Any = DefaultFormulaParser().get_ast(text, context=context)
    nodes = [root]
    for node in nodes:  # not by recursion, since a long sum is a deep tree
        nodes.extend(getattr(node, "args", ()))
    parts: dict[int, _Part] = {}
    nestings: list[tuple[str, str]] = []

    def take(node: Any) -> _Part:
        if hasattr(node, "operator"):
            return parts.pop(id(node))
        return _Part(node.to_terms(), has_dot=False, has_sum=False)

    for node in (node for node in reversed(nodes) if hasattr(node, "operator")):
        symbol, sides = node.operator.symbol, [take(side) for side in node.args]
        if symbol == "-":
            _check_removal(sides, shown, columns)
        elif symbol in _PRODUCTS:
            _check_product(sides[0], sides[1], shown)
        if symbol == "/":
            nestings.extend(itertools.product(sides[0].factors, sides[1].factors))
        if symbol in ("**", "^"):
            terms = _power(sides[0], sides[1], shown)
        else:
            terms = node.operator.to_terms(*(side.terms for side in sides), context=context)
        _check_count(len(terms))
        parts[id(node)] = _Part(
            terms,
            has_dot=symbol == "." or any(side.has_dot for side in sides),
            has_sum=symbol in ("+", ".") or any(side.has_sum for side in sides),
        )
    return ExpandedTerms([_names(term) for term in take(root).terms], nestings)


def _names(term: Any) -> tuple[str, ...]:
    return tuple(factor.expr for factor in term.factors)


def _check_count(terms: int) -> None:
    if terms > MOST_TERMS:
        raise FormulaError(f"The formula expands to over {MOST_TERMS:,} terms.")


def _check_removal(sides: list[_Part], shown: Mapping[str, str], columns: Collection[str]) -> None:
    """`x - z` would be fitted as x, and `-x` as nothing."""
    if len(sides) == 1:
        raise FormulaError("Put a minus sign inside I(), as in I(-a).")
    before, removed = sides
    present = {*before.factors, *INTERCEPT}
    # `. - y` is harmless, though `.` never held the outcome.
    harmless = {INTERCEPT, *((column,) for column in columns if before.has_dot)}
    idle = [t for t in removed.terms if t not in before.terms and _names(t) not in harmless]
    # `a*b - a*b*c` is a mistake, but `(a + b + c)**2 - a*b*c` removes what it can.
    if len(idle) < len(removed.terms):
        idle = [term for term in idle if not present.issuperset(_names(term))]
    if idle:
        term = ":".join(shown[name] for name in _names(idle[0]))
        raise FormulaError(
            f"In a formula - removes a term, but {term} is not among the terms before it. "
            "Put arithmetic inside I(), as in I(a - b) or I(-a)."
        )


def _check_product(left: _Part, right: _Part, shown: Mapping[str, str]) -> None:
    """`x * x` would be fitted as x. Between sums, as in `(a + b):(a + c)`, overlap is usual."""
    _check_count(len(left.terms) * len(right.terms))
    if not (left.terms and right.terms):
        raise FormulaError("One side of an interaction has no terms.")
    if left.has_dot or right.has_dot or (left.has_sum and right.has_sum):
        return
    if twice := sorted(set(left.factors).intersection(right.factors)):
        name = shown[twice[0]]
        raise FormulaError(
            f"In a formula {name}:{name} means {name}. For a square, write I({name}**2)."
        )


def _power(base: _Part, exponent: _Part, shown: Mapping[str, str]) -> Any:
    """Interactions of up to so many of the terms, without forming each in every order."""
    from formulaic.parser.types import OrderedSet, Term

    if len(exponent.factors) != 1 or not exponent.factors[0].isdecimal():
        raise FormulaError("Put arithmetic inside I(), as in I(a**b).")
    power = int(exponent.factors[0])
    orders = range(1, min(power, len(base.terms)) + 1)
    if all(len(term.factors) == 1 for term in base.terms):
        for count in itertools.accumulate(math.comb(len(base.terms), k) for k in orders):
            _check_count(count)
        factors = [term.factors[0] for term in base.terms]
        terms = OrderedSet(Term(c) for k in orders for c in itertools.combinations(factors, k))
    else:
        terms = base.terms
        for _ in orders[1:]:
            _check_count(len(terms) * len(base.terms))
            terms = OrderedSet(a * b for a in terms for b in base.terms)
    if power > 1 and len(terms) == len(base.terms) and base.terms and not base.has_dot:
        inner = "*".join(shown[name] for name in base.factors)
        inner = inner if len(base.factors) == 1 else f"({inner})"
        raise FormulaError(
            f"In a formula {inner}^{power} means {inner}. For a power, write I({inner}**{power})."
        )
    return terms
