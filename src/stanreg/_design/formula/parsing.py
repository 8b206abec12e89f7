"""A formula as an outcome, its population terms, its smooths and its group-level terms."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from stanreg._design.formula import expression
from stanreg._design.formula.algebra import INTERCEPT, ExpandedTerms, expand
from stanreg._design.formula.expression import columns_of
from stanreg._design.formula.special_terms import (
    BARS,
    GroupRequest,
    SmoothRequest,
    grouping_column,
    read_memberships,
    read_smooth_call,
    split_summands,
)
from stanreg._design.formula.syntax import (
    check_syntax,
    left_and_right,
    operators_in,
    refuse_bar_after_outcome,
    stray_arithmetic,
)
from stanreg._errors import FormulaError

MOST_CHARACTERS = 200_000

# A semicolon ends a formula, unless it is in quotes.
_SEMICOLONS = re.compile(r""" "[^"]*" | '[^']*' | `[^`]*` | (;) """, re.VERBOSE)
_GROUPING_OPERATORS = (":", "/", "+", "*", "%in%", "(", ")")


@dataclass(frozen=True)
class Formula:
    """`names` maps each expression to its printed name. A term is a product of expressions."""

    outcomes: list[str]
    terms: list[tuple[str, ...]]
    intercept: bool
    names: dict[str, str]
    swept: set[str]  # columns that only `.` brings in
    nestings: list[tuple[str, str]]  # the expressions on either side of each /
    smooths: list[SmoothRequest]
    groups: list[GroupRequest]
    declared_ids: set[str]  # grouping columns inside C()
    of_parameters: dict[str, "Formula"] = field(default_factory=dict)  # such as sigma ~ x

    @property
    def outcome(self) -> str:
        """The first."""
        return self.outcomes[0]

    @property
    def sources(self) -> list[str]:
        """The expressions of the population terms, the smooths and the group-level slopes."""
        products = [
            *self.terms,
            *(formula.sources for formula in self.of_parameters.values()),
            *(smooth.sources for smooth in self.smooths),
            *(term for group in self.groups for term in group.terms),
        ]
        return list(dict.fromkeys(source for product in products for source in product))

    @property
    def grouping_columns(self) -> list[str]:
        groups = (group for each in (self, *self.of_parameters.values()) for group in each.groups)
        return list(dict.fromkeys(column for group in groups for column in group.by))


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str]) -> Formula:
    """`reserved` columns, such as the weights, are left out of `.`, as grouping columns are."""
    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise FormulaError(f"A formula is text, such as 'y ~ x', up to {MOST_CHARACTERS:,} long.")
    main, *others = _statements(text) or [text]
    formula = _parse(main, _Reader(columns), reserved)
    reserved = [*reserved, *formula.grouping_columns]
    for other in others:
        name, terms = _parameter_and_terms(other, formula)
        reader = _Reader(columns, outcome=(formula.names[formula.outcome], formula.outcome))
        own = _parse(terms, reader, reserved)
        formula = replace(
            formula,
            names=own.names | formula.names,
            swept=formula.swept | own.swept,
            nestings=formula.nestings + own.nestings,
            declared_ids=formula.declared_ids | own.declared_ids,
            of_parameters=formula.of_parameters | {name: own},
        )
    for outcome in formula.outcomes:
        _refuse_outcome_as_predictor(formula, outcome)
    return formula


def _statements(text: str) -> list[str]:
    ends = [mark.start() for mark in _SEMICOLONS.finditer(text) if mark[1]]
    pieces = (text[start + 1 : end] for start, end in itertools.pairwise([-1, *ends, len(text)]))
    return [piece.strip() for piece in pieces if piece.strip()]


def _parameter_and_terms(text: str, formula: Formula) -> tuple[str, str]:
    name, tilde, terms = (part.strip() for part in text.partition("~"))
    if not (tilde and terms and name.isidentifier()):
        raise FormulaError(
            "After a semicolon comes the formula for one of the family's parameters, as in "
            f"'y ~ x; sigma ~ z', not {text!r}."
        )
    if name in formula.of_parameters:
        raise FormulaError(f"There are two formulas for {name}. Join their terms with +.")
    return name, terms


def _parse(text: str, reader: "_Reader", reserved: Collection[str]) -> Formula:
    from formulaic.errors import FormulaicError

    try:
        formula = reader.read(text, reserved)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = reader.as_written(str(error).splitlines()[0])
        raise FormulaError(f"Cannot read the formula {text[:200]!r}: {reason}") from None
    if not (formula.terms or formula.intercept or any(smooth.by for smooth in formula.smooths)):
        if formula.smooths or formula.groups:
            raise FormulaError(
                "Smooths and group-level effects are centred on zero, so they need an intercept "
                "or another population term beside them. Leave out the 0 or the - 1."
            )
        raise FormulaError("The formula has neither an intercept nor a predictor.")
    smooths = [smooth.name for smooth in formula.smooths]
    if twice := [name for name in smooths if smooths.count(name) > 1]:
        raise FormulaError(f"The formula has the smooth {twice[0]} twice. Keep one.")
    return formula


class _Reader:
    """Reads one formula as words, in which a placeholder such as f0 replaces each expression.

    Given the name and source of an `outcome`, it reads a right side alone.
    """

    def __init__(self, columns: Sequence[str], outcome: tuple[str, str] | None = None) -> None:
        self.columns = dict.fromkeys(columns)
        self.names: dict[str, str] = {}  # by source
        self.symbols: dict[str, str] = {}  # each expression's placeholder
        self.sources: dict[str, str] = {}  # and the way back
        self.smooths: dict[str, SmoothRequest] = {}  # by placeholder
        self.memberships: dict[str, tuple[str, ...]] = {}  # the columns of each mm(), likewise
        self.nestings: list[tuple[str, str]] = []
        self.declared_ids: set[str] = set()
        self.opening = [self._symbol(*outcome), "~"] if outcome else []

    def read(self, text: str, reserved: Collection[str]) -> Formula:
        left, right = left_and_right(self.opening + self._words(text), text)
        is_sum = len(left) % 2 and set(left[1::2]) <= {"+"} and len(set(left[::2])) > len(left) // 2
        if not (is_sum and set(left[::2]) <= self.sources.keys()):
            raise FormulaError(
                "A formula has one outcome, or several joined by +, not "
                f"{self.as_written(' '.join(left))!r}. Put arithmetic inside I(). For successes "
                "out of trials, use family=sr.Binomial(trials='column')."
            )
        outcomes = [self.sources[word] for word in left[::2]]
        check_syntax(right)
        population, smooths, brackets = split_summands(right, self.smooths, self.as_written)
        bars = [next(i for i, word in enumerate(words) if word in BARS) for words in brackets]
        groupings = [self._groupings(w[bar + 1 :]) for w, bar in zip(brackets, bars, strict=True)]

        named = set(columns_of(self.names))
        taken = {*reserved, *columns_of(outcomes)}
        taken.update(column for factors in groupings for by, _ in factors for column in by)
        rest = [column for column in self.columns if column not in taken] if "." in right else []
        dot = [self._symbol(column, expression.column_expression(column)) for column in rest]

        groups = []
        for words, bar, factors in zip(brackets, bars, groupings, strict=True):
            slopes, intercept = self._terms(words[:bar], dot)
            if not (slopes or intercept):
                raise FormulaError(
                    f"({self.as_written(' '.join(words))}) has neither an intercept nor a slope. "
                    "Write (1|g) or (0 + x|g)."
                )
            groups += [
                GroupRequest(by, slopes, intercept, words[bar] == "|", shared)
                for by, shared in factors
            ]
        terms, intercept = self._terms(population, dot)
        return Formula(
            outcomes=outcomes,
            terms=terms,
            intercept=intercept,
            names=self.names,
            swept=set(rest) - named,
            nestings=self.nestings,
            smooths=[self.smooths[word] for word in smooths],
            groups=groups,
            declared_ids=self.declared_ids,
        )

    def as_written(self, words: str) -> str:
        def written(match: re.Match[str]) -> str:
            if match[0] in self.smooths:
                return self.smooths[match[0]].name
            if match[0] in self.memberships:
                return f"mm({', '.join(self.memberships[match[0]])})"
            return self.names[self.sources[match[0]]] if match[0] in self.sources else match[0]

        return re.sub(r"\b[fsm]\d+\b", written, words)

    def _symbol(self, name: str, source: str) -> str:
        self.names.setdefault(source, name)
        self.sources[self.symbols.setdefault(source, f"f{len(self.symbols)}")] = source
        return self.symbols[source]

    def _words(self, text: str) -> list[str]:
        from formulaic.parser.algos.tokenize import tokenize

        tokens = list(tokenize(text))
        refuse_bar_after_outcome(tokens)
        words = []
        for token in tokens:
            if token.kind.value == "python":
                words.append(self._call(token.token))
            elif token.kind.value == "name":
                column = expression.require(token.token, self.columns)
                words.append(self._symbol(column, expression.column_expression(column)))
            elif token.kind.value == "operator":
                words.extend(operators_in(token, text))
            else:
                words.append(token.token)
        return words

    def _call(self, text: str) -> str:
        if members := read_memberships(text, self.columns):
            self.memberships[word := f"m{len(self.memberships)}"] = members
            return word
        if (call := read_smooth_call(text, self.columns)) is None:
            return self._symbol(*expression.canonical(text, self.columns))
        smooth, names = call
        for source, name in names.items():
            self._symbol(name, source)
        word = f"s{len(self.smooths)}"
        self.smooths[word] = smooth
        return word

    def _terms(self, words: list[str], dot: list[str]) -> tuple[list[tuple[str, ...]], bool]:
        """The products of expressions that the words stand for, and whether 1 is among them."""
        if not self.memberships.keys().isdisjoint(words):
            raise FormulaError("mm() names a row's groups, after a bar: (1|mm(first, second)).")
        if example := stray_arithmetic(words):
            raise FormulaError(
                f"Put arithmetic inside I(), as in I({self.as_written(example)}). Outside it, a "
                "number is the intercept (+ 1, - 1 or + 0) or an order of interactions "
                "((a + b)**2). A column named by a number needs backticks."
            )
        expansion = self._expand(words, dot)
        self.nestings += [(self.sources[a], self.sources[b]) for a, b in expansion.nestings]
        products = sorted((term for term in expansion.terms if term != INTERCEPT), key=len)
        terms = [tuple(self.sources[sign] for sign in product) for product in products]
        return terms, INTERCEPT in expansion.terms

    def _groupings(self, words: list[str]) -> list[tuple[tuple[str, ...], bool]]:
        """The columns of each grouping factor that the words after a bar stand for, and whether
        they are those of mm()."""
        if len(words) == 1 and words[0] in self.memberships:
            return [(self.memberships[words[0]], True)]
        if any(word not in self.sources and word not in _GROUPING_OPERATORS for word in words):
            raise FormulaError(
                f"After a bar come grouping columns, not {self.as_written(' '.join(words))}. "
                "Write (1|g), (1|a/b) for nested groups, or (1|a) + (1|b) for crossed ones."
            )
        columns = {}
        for word in (word for word in words if word in self.sources):
            source = self.sources[word]
            columns[word] = grouping_column(source, self.names[source])
            if source != expression.column_expression(columns[word]):
                self.declared_ids.add(columns[word])
        products = (term for term in self._expand(words, []).terms if term != INTERCEPT)
        return [(tuple(dict.fromkeys(columns[word] for word in each)), False) for each in products]

    def _expand(self, words: list[str], dot: list[str]) -> ExpandedTerms:
        shown = {sign: self.names[source] for sign, source in self.sources.items()}
        written = {word: self.sources[word] for word in words if word in self.sources}
        bare = [
            w for w, source in written.items() if expression.column_of(expression.parse(source))
        ]
        return expand(" ".join(words), shown, bare, dot)


def _refuse_outcome_as_predictor(formula: Formula, outcome: str) -> None:
    """Some of its columns may be predictors, as in `I(after - before) ~ before`, but not all."""
    groups = {expression.column_expression(column): column for column in formula.grouping_columns}
    names = formula.names | groups
    needed = set(columns_of([outcome]))
    predictors = dict.fromkeys([*formula.sources, *groups])
    if needed and needed.issubset(columns_of(predictors)):
        through = ", ".join(
            names[source] for source in predictors if needed.intersection(columns_of([source]))
        )
        raise FormulaError(
            f"The outcome {names[outcome]!r} is also among the predictors, through {through}."
        )
