"""A smooth: one penalised curve, or one for each level. Other terms may share its line."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._algebra.rank import ColumnSpace
from stanreg._design.bases.bulk import shares_of
from stanreg._design.bases.penalised_spline import (
    PenalisedSpline,
    distinct_values,
    learn_penalised_spline,
    quantile_knots,
)
from stanreg._design.formula.special_terms import SmoothRequest
from stanreg._design.terms.population import Population
from stanreg._design.terms.targets import for_targets, long_format, positions_for_targets
from stanreg._design.terms.variable import Variable, is_declared_category
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

DEFAULT_KNOTS = 20  # to begin with: a fit takes more if its data need them
DEFAULT_KNOTS_WITH_BY = 10
LEAST_DISTINCT_VALUES = 4
MOST_CURVES = 20
_SPANNED = 1e-6  # the share of a line's length that other columns may leave and still span it


@dataclass(frozen=True)
class Smooth:
    """The matrix has each curve's line, and then each curve's penalised columns.

    It has no lines if the population terms span them. A level's columns are zero in other rows.
    With `targets`, each of those has all the curves to itself.
    """

    name: str
    variable: Variable
    by: Variable | None  # a category
    splines: tuple[PenalisedSpline, ...]  # one, or one for each level of `by`
    has_lines: bool
    targets: tuple[str, ...] = ()
    may_grow: bool = field(default=False, compare=False)  # the user gave no number of knots

    def __post_init__(self) -> None:
        if len(self.splines) != len(self._curve_names):
            raise ValueError(f"{self.name} does not have one spline for each of its curves")

    @property
    def columns(self) -> list[str]:
        """The table's columns that the smooth uses."""
        return list(dict.fromkeys(self.variable.columns + (self.by.columns if self.by else [])))

    @cached_property
    def plain(self) -> "Smooth":
        return replace(self, targets=())

    @cached_property
    def lines(self) -> Array:
        """The positions of the unpenalised columns, for the first target."""
        return np.arange(len(self.splines) if self.has_lines else 0)

    @cached_property
    def penalised(self) -> dict[str, Array]:
        """For each SD, its label and the positions of its columns."""
        edges = np.cumsum([len(self.lines), *(spline.wiggle_count for spline in self.splines)])
        by_curve = [
            positions_for_targets(np.arange(*edges[i : i + 2]), edges[-1], len(self.targets))
            for i in range(len(self.splines))
        ]
        positions = (each for target in zip(*by_curve, strict=True) for each in target)
        return dict(zip(for_targets(self._curve_names, self.targets), positions, strict=True))

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        if self.targets:
            return for_targets(self.plain.names, self.targets)
        lines = [f"{self._curve_names[curve]}[line]" for curve in self.lines]
        return lines + [
            f"{name}[{number + 1}]"
            for name, positions in self.penalised.items()
            for number in range(len(positions))
        ]

    def with_splines(self, splines: Sequence[PenalisedSpline], x: Array, counts: Array) -> "Smooth":
        """Were each curve centred on its own rows, `by`'s effect would not be adjusted for x."""
        if self.by:
            shares = shares_of(x, counts)
            counts = counts if shares is None else counts * shares
            splines = [spline.centred_over(x, counts) for spline in splines]
        return replace(self, splines=tuple(splines))

    def matrix(self, frame: pd.DataFrame) -> Array:
        if self.targets:
            return long_format(self.plain.matrix(frame), len(self.targets))
        X = self._with_lines(frame, len(self.names))
        for (rows, x), spline, positions in zip(
            self.rows_by_curve(frame), self.splines, self.penalised.values(), strict=True
        ):
            X[rows, positions[0] : positions[-1] + 1] = spline.wiggles(x)
        return X

    def line_matrix(self, frame: pd.DataFrame) -> Array:
        """The columns of `matrix` that `lines` lists."""
        return self._with_lines(frame, len(self.lines))

    @property
    def _curve_names(self) -> list[str]:
        if self.by is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.by.levels or []]

    def _with_lines(self, frame: pd.DataFrame, width: int) -> Array:
        X = np.zeros((len(frame), width), order="F")
        if self.has_lines:
            for curve, (rows, x) in enumerate(self.rows_by_curve(frame)):
                X[rows, curve] = self.splines[curve].line(x)
        return X

    def rows_by_curve(self, frame: pd.DataFrame) -> list[tuple[Array, Array]]:
        """For each curve, its rows and the variable's values there."""
        x = self.variable.values(frame)
        curves = self.by.values(frame) if self.by else np.zeros(len(frame))
        rows = (np.flatnonzero(curves == curve) for curve in range(len(self.splines)))
        return [(own, x[own]) for own in rows]


def learn_smooth(
    request: SmoothRequest,
    variables: Mapping[str, Variable],
    frame: pd.DataFrame,
    counts: Array | None,
) -> Smooth:
    """The smooth with all its lines. `variables` has its expressions, by source."""
    variable = variables[request.variable]
    if variable.levels:
        raise DataError(
            f"{request.name} needs numbers, and {variable.name} is a category. Write "
            f"(1|{variable.columns[0]}) for an effect of each level, or "
            f"s(x, by={variable.name}) for a curve in each."
        )
    if variable.basis:
        raise FormulaError(f"{request.name} needs a single column. Write s({variable.columns[0]}).")
    x = variable.values(frame)
    weights = np.ones(len(frame)) if counts is None else counts
    by, curves = None, {request.name: weights > 0}
    if request.by:
        by = _as_category(variables[request.by], variable, frame, counts)
        codes = by.values(frame)
        curves = {
            f"{request.name}[{level}]": (codes == code) & (weights > 0)
            for code, level in enumerate(by.levels or [])
        }
    splines = [_spline(name, request, x[rows], weights[rows]) for name, rows in curves.items()]
    smooth = Smooth(request.name, variable, by, tuple(splines), True, may_grow=not request.knots)
    return smooth.with_splines(splines, x, weights)


def with_main_effects(
    terms: Sequence[tuple[str, ...]],
    requests: Sequence[SmoothRequest],
    variables: Mapping[str, Variable],
) -> list[tuple[str, ...]]:
    """The population terms and each `by` that they lack, since a level's curve has mean zero."""
    terms = list(terms)
    for by in (variables[request.by] for request in requests if request.by):
        mains = (variables[term[0]] for term in terms if len(term) == 1)
        alike = [main for main in mains if without_category(main) == without_category(by)]
        if not alike:
            terms.append((by.source,))
        elif len(by.levels or []) > 2 and not any(main.levels for main in alike):
            raise FormulaError(
                f"A smooth by {by.name} needs a mean for each level, and {alike[0].name} is in "
                f"the formula as a number. Write {by.name} in its place."
            )
    return sorted(terms, key=len)


def without_category(variable: Variable) -> str:
    """A variable's source without the C() around it."""
    tree = variable.tree
    if isinstance(tree, ast.Call) and is_declared_category(tree):
        tree = tree.args[0]
    return ast.unparse(tree)


def without_spanned_lines(
    smooths: Sequence[Smooth], population: Population, X: Array, frame: pd.DataFrame
) -> list[Smooth]:
    """Drop the lines that the population terms span, and refuse any other overlap."""
    settled: list[Smooth] = []
    for smooth in smooths:
        lines = smooth.line_matrix(frame)
        related = _related_columns(smooth, population, X, frame)
        spanned = _spanned_dimensions(lines, related)
        if spanned == len(smooth.lines):
            settled.append(replace(smooth, has_lines=False))
            continue
        x = smooth.variable.name
        if spanned and smooth.by:
            by = smooth.by.name
            raise FormulaError(
                f"{smooth.name} has a line in {x} for each level of {by}, and the other terms "
                f"repeat part of them. Leave {x} out of those terms, or write "
                f"{by} * {x} + s({x}, by={by})."
            )
        for other in (other for other in settled if other.has_lines):
            # Lines by level make up one common line only together with the levels' means.
            theirs = [other.line_matrix(frame), _related_columns(other, population, X, frame)]
            if _spanned_dimensions(lines, np.hstack([related, *theirs])):
                raise FormulaError(
                    f"{other.name} and {smooth.name} both hold a line in {x}, so nothing tells "
                    f"them apart. Keep one: s({x}, by=g) alone gives each level a whole curve."
                )
        settled.append(smooth)
    return settled


def _as_category(
    by: Variable, variable: Variable, frame: pd.DataFrame, counts: Array | None
) -> Variable:
    if not by.levels:
        if by.basis or len(np.unique(by.values(frame))) != 2:
            raise DataError(
                f"In a smooth, by takes a category or a column of two values, and {by.name} is "
                f"neither. If it numbers groups, write s({variable.name}, by=C({by.name})). If it "
                f"is a measurement, write s({variable.name}) + {by.name} + "
                f"{variable.name}:{by.name}."
            )
        by = Variable.learn(by.name, f"C({by.source})", frame, counts)
    if (curves := len(by.levels or [])) > MOST_CURVES:
        raise DataError(
            f"{by.name} has {curves:,} levels, and a smooth's by takes up to {MOST_CURVES}. Merge "
            f"levels, or write s({variable.name}) + ({variable.name}|{by.columns[0]}) for one "
            "curve and a line for each group."
        )
    return by


def _spline(name: str, request: SmoothRequest, x: Array, weights: Array) -> PenalisedSpline:
    distinct = distinct_values(x)
    if len(distinct) < LEAST_DISTINCT_VALUES:
        raise DataError(
            f"{name} needs at least {LEAST_DISTINCT_VALUES} different values, and has "
            f"{len(distinct)}. Use the column as it is for a line, or inside C() for categories."
        )
    if request.knots and request.knots > len(distinct):
        raise DataError(
            f"{name} has {len(distinct)} different values, too few for k={request.knots}. "
            f"Leave k out, or write k={len(distinct)} or less."
        )
    default = DEFAULT_KNOTS_WITH_BY if request.by else DEFAULT_KNOTS
    knots = quantile_knots(distinct, request.knots or min(default, len(distinct)))
    return learn_penalised_spline(x, weights, knots)


def _related_columns(
    smooth: Smooth, population: Population, X: Array, frame: pd.DataFrame
) -> Array:
    """The population's columns that use the smooth's, or that are its variable in other units.

    The rest are left out, because enough unrelated columns span anything.
    """
    x = smooth.variable.values(frame)
    x = x - x.mean()

    def is_related(name: str, column: Array) -> bool:
        if not set(smooth.columns).isdisjoint(population.sources.get(name, ())):
            return True
        centred = column - column.mean()
        residual = centred - x * (x @ centred / (x @ x))
        return bool(np.linalg.norm(residual) < _SPANNED * np.linalg.norm(centred))

    return X[:, [is_related(name, X[:, j]) for j, name in enumerate(population.names)]]


def _spanned_dimensions(lines: Array, columns: Array) -> int:
    """The dimension of what `lines` share with `columns` and a constant."""
    constant = np.ones((len(lines), 1))
    U = ColumnSpace.of(np.hstack([constant, columns - columns.mean(axis=0)])).U
    lines = lines / np.linalg.norm(lines, axis=0)  # orthonormal, since no two share a row
    return int((np.linalg.svd(lines - U @ (U.T @ lines), compute_uv=False) < _SPANNED).sum())
