"""One expression of a formula, with what it learned from the data: levels, knots, means."""

import ast
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.bases.bulk import shares_of
from stanreg._design.bases.contrasts import CONTRASTS, MOST_POLY_LEVELS, Contrasts
from stanreg._design.bases.transforms import Scaling
from stanreg._design.formula import expression
from stanreg._design.formula.conditions import check_conditions
from stanreg._design.formula.dated import InYears
from stanreg._design.formula.expression import Learned, Transform
from stanreg._design.formula.powers import degrees, raised
from stanreg._design.table.calendar import Calendars, among
from stanreg._design.table.columns import LARGEST, as_categories, level_name, match_levels, row_name
from stanreg._errors import DataError, FormulaError, listing, suggestion
from stanreg._types import Array


@dataclass(frozen=True)
class Variable:
    """Only `learn` learns. Everything else gives a row the same value in any batch."""

    name: str
    source: str
    transforms: tuple[Transform, ...]  # one for each of `expression.transform_calls`
    levels: list[str] | None  # of a category
    contrasts: Contrasts | None  # of a category
    calendars: Calendars = field(default_factory=dict)  # of its columns of dates

    def __post_init__(self) -> None:
        if len(self.transforms) != len(expression.transform_calls(self.tree)):
            raise ValueError(f"{self.name} does not have one record for each of its transforms")
        if (self.levels is None) != (self.contrasts is None):
            raise ValueError(f"{self.name} must have both levels and contrasts, or neither")

    @classmethod
    def learn(
        cls,
        name: str,
        source: str,
        frame: pd.DataFrame,
        weights: Array | None = None,
        as_category: bool = False,
        keep_unused: bool = False,
        calendars: Calendars | None = None,
    ) -> "Variable":
        """A weight counts its row that many times. `as_category` is as if it were inside C().

        `keep_unused` keeps the levels that are declared, but that no row has.
        """
        calendars = among(calendars, expression.columns_of([source]))
        tree = _tree_of(source, calendars)
        if not expression.columns_in(tree):
            raise FormulaError(f"The term {name} uses no column.")
        if weights is not None and not (weights > 0).all():
            frame, weights = frame[weights > 0], weights[weights > 0]
        with np.errstate(all="ignore"):
            learned = _learn_transforms(name, tree, frame, weights)
            check_conditions(name, tree, frame, learned)
        transforms = tuple(learned[call] for call in expression.transform_calls(tree))
        value = _evaluate(name, tree, frame, learned)
        if not (as_category or isinstance(value, pd.Categorical) or is_declared_category(tree)):
            return cls(name, source, transforms, None, None, calendars)
        levels = _learn_levels(name, tree, _as_levels(tree, value, calendars), keep_unused)
        contrasts = named_contrasts(name, tree, levels)
        if contrasts.kind == "poly" and len(levels) > MOST_POLY_LEVELS:
            raise DataError(
                f"{name} has {len(levels):,} levels, and contr.poly takes {MOST_POLY_LEVELS}. "
                "Number the levels, and use poly() or a spline."
            )
        return cls(name, source, transforms, levels, contrasts, calendars)

    @cached_property
    def tree(self) -> ast.expr:
        return _tree_of(self.source, self.calendars)

    @cached_property
    def columns(self) -> list[str]:
        return expression.columns_in(self.tree)

    @cached_property
    def basis(self) -> list[str] | None:
        """The column labels of a polynomial or spline. Nothing can enclose one, so it is first."""
        if not self.transforms or isinstance(self.transforms[0], Scaling):
            return None
        return self.transforms[0].labels

    def width(self, reduced: bool) -> int:
        return len(self.levels) - reduced if self.levels else len(self.basis or [self.name])

    def labels(self, reduced: bool) -> list[str]:
        fields = self.levels or self.basis
        if reduced and self.levels and self.contrasts:
            fields = self.contrasts.labels(self.levels)
        return [self.name] if fields is None else [f"{self.name}[{each}]" for each in fields]

    def coding(self, reduced: bool) -> Array:
        """A category's levels by its columns."""
        if not (self.levels and self.contrasts):
            raise ValueError(f"{self.name} is not a category")
        return self.contrasts.matrix(self.levels) if reduced else np.eye(len(self.levels))

    def powers(self) -> list[dict[str, int]]:
        """For each column of a numeric variable, its degree in each base, keyed by source."""
        if self.levels:
            raise ValueError(f"{self.name} is a category")
        if not self.basis:
            return [dict(degrees(self.tree))]
        match self.tree:
            case ast.Call(ast.Name("poly"), [inner, *_]):
                return [dict(raised(degrees(inner), k + 1)) for k in range(len(self.basis))]
        return [{f"{self.source}[{label}]": 1} for label in self.basis]

    def values(self, frame: pd.DataFrame) -> Array:
        """A number for each row, or its level's position; rows by columns for a basis."""
        learned = dict(zip(expression.transform_calls(self.tree), self.transforms, strict=True))
        value = _evaluate(self.name, self.tree, frame, learned)
        if not self.levels:
            return np.asarray(value, float)
        value = _as_levels(self.tree, value, self.calendars)
        return match_levels(pd.Series(value, frame.index, name=self.name), self.levels)

    def encode(self, frame: pd.DataFrame, reduced: bool) -> Array:
        """The variable's columns of the design matrix."""
        if not self.levels:
            return self.values(frame).reshape(len(frame), self.width(reduced))
        return self.coding(reduced)[self.values(frame)]


def _tree_of(source: str, calendars: Calendars) -> ast.expr:
    tree = expression.parse(source)
    return InYears(calendars).visit(tree) if calendars else tree


def _as_levels(tree: ast.expr, value: Any, calendars: Calendars) -> Any:
    calendar = calendars.get(bare_column(tree) or "")
    return calendar.labels(value) if calendar else value


def is_declared_category(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Call) and ast.unparse(tree.func) == "C"


def bare_column(tree: ast.expr) -> str | None:
    """The column that an expression is, with or without C()."""
    inside = tree.args[0] if isinstance(tree, ast.Call) and is_declared_category(tree) else tree
    return expression.column_of(inside)


def declared_columns(sources: Iterable[str]) -> set[str]:
    """The columns that these expressions wrap in C()."""
    trees = map(expression.parse, sources)
    calls = (tree for tree in trees if isinstance(tree, ast.Call) and is_declared_category(tree))
    return {column for call in calls if (column := expression.column_of(call.args[0]))}


def names_its_levels(tree: ast.expr) -> bool:
    return _category_settings(tree)[1] is not None


def named_contrasts(name: str, tree: ast.expr, levels: list[str]) -> Contrasts:
    """The contrasts that a category's expression asks for."""
    choice = _category_settings(tree)[0]
    called = choice.func if isinstance(choice, ast.Call) else choice
    kind = ast.unparse(called).removeprefix("contr.").lower() if called else "treatment"
    positional, named = (
        expression.literal_arguments(choice) if isinstance(choice, ast.Call) else ([], {})
    )
    settings = [*positional, *named.values()]
    if kind not in CONTRASTS or len(settings) > (1 if kind == "treatment" else 0):
        raise FormulaError(
            f"Unknown contrasts in {name}. Use contr.treatment('level'), contr.sum, "
            "contr.helmert, contr.diff or contr.poly."
        )
    if kind != "treatment":
        return Contrasts(kind, None)
    reference = level_name(settings[0]) if settings else levels[0]
    if reference not in levels:
        raise FormulaError(f"{name} names no level. {suggestion(reference, levels)}")
    return Contrasts(kind, reference)


def _learn_transforms(
    name: str, tree: ast.expr, frame: pd.DataFrame, weights: Array | None
) -> Learned:
    learned: dict[ast.Call, Transform] = {}
    for call in reversed(expression.transform_calls(tree)):  # inner calls first
        counts = np.ones(len(frame)) if weights is None else np.asarray(weights, dtype=float)
        # Weights that average less than one cannot be counts, so only their ratios are used.
        counts = counts / min(counts.mean(), 1.0)
        check_conditions(name, call.args[0], frame, learned)
        x = np.broadcast_to(expression.evaluate_numbers(call.args[0], frame, learned), len(frame))
        _check_finite(name, tree, frame, x)
        learned[call] = expression.learn_transform(call, x, counts)
    return learned


def _learn_levels(name: str, tree: ast.expr, value: Any, keep_unused: bool) -> list[str]:
    if np.ndim(value) == 2:
        raise FormulaError(f"In {name}, C() takes a single column.")
    declared = as_categories(pd.Series(value))
    levels = list(declared.remove_unused_categories().categories)
    order = _category_settings(tree)[1]
    if order is None:
        return list(declared.categories) if keep_unused else levels
    named = Counter(map(level_name, order))
    if twice := [level for level, count in named.items() if count > 1]:
        raise FormulaError(f"{name} names the level {twice[0]!r} twice.")
    omitted = [level for level in levels if level not in named]
    absent = [level for level in named if level not in levels]
    if absent and (omitted or not keep_unused):
        raise DataError(
            f"{name} names the level {absent[0]!r}, which no row used has. "
            f"{suggestion(absent[0], levels)}"
        )
    if omitted:
        raise DataError(
            f"{name} omits {listing(omitted)}. Name every level, or leave those rows out."
        )
    return list(named)


def _category_settings(tree: ast.expr) -> tuple[ast.expr | None, list[Any] | None]:
    """The contrasts and the order of levels in `C(x, contrasts, levels=[...])`."""
    if not (isinstance(tree, ast.Call) and is_declared_category(tree)):
        return None, None
    named = {keyword.arg: keyword.value for keyword in tree.keywords}
    order = named.pop("levels", None)
    contrasts = [*tree.args[1:], *filter(None, [named.pop("contrasts", None)])]
    if named or len(contrasts) > 1 or not isinstance(order, ast.List | None):
        raise FormulaError("C() takes a column, then contrasts and levels=[...].")
    levels = expression.literal_arguments(ast.Call(tree.func, order.elts, []))[0] if order else None
    return (contrasts[0] if contrasts else None), levels


def _evaluate(name: str, tree: ast.expr, frame: pd.DataFrame, learned: Learned) -> Any:
    with np.errstate(all="ignore"):
        value = expression.evaluate(tree, frame, learned)
    if not (isinstance(value, pd.Categorical) or expression.column_of(tree)):
        _check_finite(name, tree, frame, value)
    return value


def _check_finite(name: str, tree: ast.expr, frame: pd.DataFrame, value: Any) -> None:
    if (bad := ~(np.abs(np.asarray(value, dtype=float)) <= LARGEST)).any():
        position = int(np.argwhere(np.atleast_1d(bad))[0, 0])
        columns = expression.columns_in(tree)
        inputs = ", ".join(f"{column} = {frame[column].iloc[position]}" for column in columns)
        raise DataError(
            f"{name} has no finite value in {row_name(frame.index, position)}, where "
            f"{inputs}. Change the term, or leave such rows out."
        )


def bulk_shares(variables: Iterable[Variable], frame: pd.DataFrame, counts: Array) -> Array | None:
    """How much each row counts, from 0 to 1. None if none of these has a long tail.

    It is the bases of powers that are judged, and not the powers, so that no origin matters.
    """
    degrees: Counter[str] = Counter()
    for variable in (variable for variable in variables if not variable.levels):
        for powers in variable.powers():
            degrees |= {source: degree for source, degree in powers.items() if source[-1] != "]"}
    bases = ((Variable.learn(s, s, frame, counts).values(frame), d) for s, d in degrees.items())
    shares = [each for x, degree in bases if (each := shares_of(x, counts, degree)) is not None]
    return np.prod(shares, axis=0) if shares else None


def in_bulk(variables: Iterable[Variable], frame: pd.DataFrame, counts: Array) -> Array:
    shares = bulk_shares(variables, frame, counts)
    return counts if shares is None else counts * shares
