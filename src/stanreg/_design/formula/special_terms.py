"""Group-level terms and smooths as a formula writes them, and how they are taken out of it."""

import ast
import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from stanreg._design.formula import expression
from stanreg._design.penalised.basis import PenalisedBasis, functions
from stanreg._errors import FormulaError

BARS = ("|", "||")


@dataclass(frozen=True)
class GroupRequest:
    """One bracket, for one grouping factor. A term is a product of expressions."""

    by: tuple[str, ...]  # columns
    terms: list[tuple[str, ...]]
    intercept: bool
    correlated: bool
    is_multiple: bool = False  # each of the columns names a group that the row belongs to


@dataclass(frozen=True)
class SmoothRequest:
    """`variables` and `by` are expressions."""

    name: str
    kind: type[PenalisedBasis]
    variables: tuple[str, ...]
    by: str | None
    settings: dict[str, Any]

    @property
    def sources(self) -> list[str]:
        return [*self.variables, self.by] if self.by else list(self.variables)


def read_smooth_call(
    text: str, columns: Collection[str]
) -> tuple[SmoothRequest, dict[str, str]] | None:
    """A call such as s(x), with the names of its expressions by source. None for any other term."""
    function = text.partition("(")[0].strip()
    if (
        function not in functions()
        or (arguments := expression.arguments_of(function, text)) is None
    ):
        return None
    (positional, named), alike = arguments, functions()[function]
    if not (kind := next((each for each in alike if each.takes(len(positional), named)), None)):
        raise FormulaError(
            f"No smooth is written as {text}. {' '.join(each.usage for each in alike)}"
        )
    if unknown := sorted(named.keys() - {*kind.settings, "by"}):
        raise FormulaError(f"A smooth has no setting {unknown[0]}. {kind.usage}")
    variables = [expression.canonical(each, columns) for each in positional]
    names = {source: _plain_name(written, source) for written, source in variables}
    if kind.takes_levels:
        ((written, source),) = variables
        source = source if source.startswith("C(") else f"C({source})"
        plain = re.sub(
            r"^C\(([^,]*),.*", r"\1", written
        )  # a list of levels would crowd every label
        names, variables = {source: plain}, [(plain, source)]
    shown = [written for written, _ in variables]
    shown += [f"{setting}={named[setting]}" for setting in kind.naming if setting in named]
    name, by = f"{kind.function}({', '.join(shown)})", None
    if "by" in named:
        written, by = expression.canonical(named.pop("by"), columns)
        names[by] = _plain_name(written, by)
        name += f":{names[by]}"
    if not all(expression.columns_in(expression.parse(source)) for source in names):
        raise FormulaError(f"In {text}, name columns without quotes, as in s(x, by=g).")
    settings = {setting: _literal(value) for setting, value in named.items()}
    return SmoothRequest(name, kind, tuple(source for _, source in variables), by, settings), names


def read_memberships(text: str, columns: Collection[str]) -> tuple[str, ...] | None:
    """The columns of a call such as mm(first, second). None for any other term."""
    if text.partition("(")[0].strip() != "mm" or not (
        arguments := expression.arguments_of("mm", text)
    ):
        return None
    members = [grouping_column(*expression.canonical(each, columns)[::-1]) for each in arguments[0]]
    if arguments[1] or len(set(members)) < max(len(members), 2):
        raise FormulaError(
            f"mm() takes two or more columns, whose groups count equally, unlike {text}."
        )
    return tuple(members)


def _literal(text: str) -> Any:
    """What is no literal stays text, for the kind to refuse in its own words."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return text


def split_summands(
    words: list[str], smooths: Collection[str], as_written: Callable[[str], str]
) -> tuple[list[str], list[str], list[list[str]]]:
    """A right side's population terms, its smooths, and the words inside each group's brackets."""
    population: list[str] = []
    found, brackets = [], []
    for signs, summand in _summands(words):
        inner = _unbracketed(summand)
        bars = [depth for word, depth in zip(inner, _depths(inner), strict=True) if word in BARS]
        has_smooth = any(word in smooths for word in inner)
        if not (bars or has_smooth):
            population += signs + summand
            continue
        shown = as_written(" ".join(summand))
        if _depths(summand)[-1] or min(_depths(summand)) < 0:
            raise SyntaxError("Its brackets do not match.")
        if 0 in bars and inner == summand:
            raise FormulaError(
                "Group-level terms need brackets, as in y ~ x + (1|g) or y ~ x + (1 + x|g). For "
                "either of two conditions, write I(a | b)."
            )
        if "-" in signs:
            raise FormulaError(f"{shown} cannot be subtracted. Leave it out of the formula.")
        if has_smooth and bars:
            raise FormulaError(
                f"A smooth cannot be part of a group-level term, as in {shown}. Write "
                "s(x) + (x|g) for one curve and a line for each group, or s(x, by=g) for a curve "
                "in each."
            )
        if has_smooth and len(inner) > 1:
            raise FormulaError(
                f"A smooth is added on its own, and cannot be part of {shown}. Write s(x, by=g) "
                "for a curve in each category, or s(x) + z + x:z for a measurement z."
            )
        if bars and bars != [0]:
            raise FormulaError(
                f"A group-level term has one bar and is added on its own, unlike {shown}. Write "
                "x + (x|g) for a slope that varies by group, or (1|a/b) for nested groups."
            )
        if bars:
            brackets.append(inner)
        else:
            found.append(inner[0])
    return population or ["1"], found, brackets


def grouping_column(source: str, name: str) -> str:
    """The column that an expression after a bar names, with or without C()."""
    match tree := expression.parse(source):
        case ast.Call(ast.Name("C"), [inner], []):
            tree = inner
    if column := expression.column_of(tree):
        return column
    raise FormulaError(
        f"Groups are named by a column, not by {name}. Compute it as a column first."
    )


def _plain_name(written: str, source: str) -> str:
    """A bare column is named without its backticks."""
    return expression.column_of(expression.parse(source)) or written


def _depths(words: list[str]) -> list[int]:
    """How many brackets are open after each word."""
    return list(itertools.accumulate((word == "(") - (word == ")") for word in words))


def _summands(words: list[str]) -> list[tuple[list[str], list[str]]]:
    """The stretches between the signs that are outside all brackets, each after its signs."""
    summands: list[tuple[list[str], list[str]]] = [([], [])]
    for word, depth in zip(words, _depths(words), strict=True):
        if depth or word not in ("+", "-"):
            summands[-1][1].append(word)
        elif summands[-1][1]:
            summands.append(([word], []))
        else:
            summands[-1][0].append(word)
    return summands


def _unbracketed(words: list[str]) -> list[str]:
    while words[:1] == ["("] and words[-1] == ")" and all(_depths(words)[:-1]):
        words = words[1:-1]
    return words
