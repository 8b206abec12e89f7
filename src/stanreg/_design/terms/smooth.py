"""A smooth: one penalised curve, or one for each level. Other terms may share its line."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, pairwise

import numpy as np
import pandas as pd

from stanreg._algebra.rank import ColumnSpace
from stanreg._design.bases.bulk import shares_of
from stanreg._design.formula.special_terms import SmoothRequest
from stanreg._design.penalised.basis import BasisRequest, PenalisedBasis
from stanreg._design.terms.population import Population
from stanreg._design.terms.targets import for_targets, long_format, positions_for_targets
from stanreg._design.terms.variable import Variable, is_declared_category
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

MOST_CURVES = 20
_SPANNED = 1e-6  # the share of a line's length that other columns may leave and still span it


@dataclass(frozen=True)
class Smooth:
    """The matrix has each curve's lines, and then each curve's wiggles.

    It has no lines if the population terms span them. A level's columns are zero in other rows.
    With `targets`, each of those has all the curves to itself.
    """

    name: str
    arguments: tuple[Variable, ...]
    by: Variable | None  # a category
    bases: tuple[PenalisedBasis, ...]  # one, or one for each level of `by`
    has_lines: bool
    targets: tuple[str, ...] = ()
    where: Variable | None = None  # marks its rows, if it is for one of several outcomes

    def __post_init__(self) -> None:
        if len(self.bases) != len(self._curve_names):
            raise ValueError(f"{self.name} does not have one basis for each of its curves")

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self.arguments, self.by) if self.by else self.arguments

    @property
    def columns(self) -> list[str]:
        """The table's columns that the smooth uses."""
        return list(dict.fromkeys(c for variable in self.variables for c in variable.columns))

    @cached_property
    def plain(self) -> "Smooth":
        return replace(self, targets=())

    @property
    def n_lines(self) -> int:
        """For one target."""
        return self.has_lines * len(self.bases) * self.bases[0].widths[0]

    @cached_property
    def penalised(self) -> dict[str, Array]:
        """For each SD, its label and the positions of its columns."""
        labels, counts = [], [self.n_lines]
        for name, basis in zip(self._curve_names, self.bases, strict=True):
            labels += [
                name + part.format(*(each.name for each in self.arguments)) for part in basis.parts
            ]
            counts += basis.parts.values()
        edges = np.cumsum(counts)
        by_part = [
            positions_for_targets(np.arange(*pair), edges[-1], len(self.targets))
            for pair in pairwise(edges)
        ]
        positions = (each for target in zip(*by_part, strict=True) for each in target)
        return dict(zip(for_targets(labels, self.targets), positions, strict=True))

    @cached_property
    def lines(self) -> dict[str, Array]:
        """For each curve and target, its label and the positions of its lines."""
        runs = np.split(np.arange(self.n_lines), len(self.bases))
        by_curve = [
            positions_for_targets(run, len(self.plain.names), len(self.targets)) for run in runs
        ]
        positions = (each for target in zip(*by_curve, strict=True) for each in target)
        return dict(zip(for_targets(self._curve_names, self.targets), positions, strict=True))

    @property
    def with_lengths(self) -> dict[str, PenalisedBasis]:
        """Of those labels, each that has a length too, with its basis."""
        return {
            label: basis for label, basis in zip(self.penalised, cycle(self.bases)) if basis.lengths
        }

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        if self.targets:
            return for_targets(self.plain.names, self.targets)
        count = self.n_lines // len(self.bases)
        lines = ["line"] if count == 1 else [f"line {k + 1}" for k in range(count)]
        return [f"{name}[{line}]" for name in self._curve_names for line in lines] + [
            f"{name}[{number + 1}]"
            for name, positions in self.penalised.items()
            for number in range(len(positions))
        ]

    def for_targets(self, targets: tuple[str, ...]) -> "Smooth":
        return replace(self, targets=targets)

    def with_bases(
        self, bases: Sequence[PenalisedBasis], frame: pd.DataFrame, counts: Array
    ) -> "Smooth":
        """Were each curve centred on its own rows, `by`'s effect would not be adjusted for x."""
        if self.by:
            x = _values(self.arguments, frame)
            shares = shares_of(x[:, 0], counts)
            counts = counts if shares is None else counts * shares
            bases = [basis.centred_over(x, counts) for basis in bases]
        return replace(self, bases=tuple(bases))

    def matrix(self, frame: pd.DataFrame) -> Array:
        if self.targets:
            return long_format(self.plain.matrix(frame), len(self.targets))
        X, count = (
            np.zeros((len(frame), len(self.names)), order="F"),
            self.n_lines // len(self.bases),
        )
        first = self.n_lines
        for curve, ((rows, x), basis) in enumerate(
            zip(self.rows_by_curve(frame), self.bases, strict=True)
        ):
            X[rows, curve * count : (curve + 1) * count] = basis.lines(x)[:, :count]
            X[rows, first : (first := first + basis.widths[1])] = basis.wiggles(x)
        return X

    def rows_by_curve(self, frame: pd.DataFrame) -> list[tuple[Array, Array]]:
        """For each curve, its rows and the arguments' values there."""
        x = _values(self.arguments, frame)
        curves = self.by.values(frame) if self.by else np.zeros(len(frame))
        curves = np.where(self.where.values(frame), curves, -1) if self.where else curves
        rows = (np.flatnonzero(curves == curve) for curve in range(len(self.bases)))
        return [(some, x[some]) for some in rows]

    @property
    def _curve_names(self) -> list[str]:
        if self.by is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.by.levels or []]


def learn_smooth(
    request: SmoothRequest,
    variables: Mapping[str, Variable],
    frame: pd.DataFrame,
    counts: Array | None,
) -> Smooth:
    """The smooth with all its lines. `variables` has its expressions, by source."""
    arguments, called = tuple(variables[each] for each in request.variables), request.kind.function
    settings = request.settings
    for variable in arguments:
        if request.kind.takes_levels:
            settings = {"levels": len(variable.levels or ())}
        elif variable.levels:
            raise DataError(
                f"{request.name} needs numbers, and {variable.name} is a category. Write "
                f"(1|{variable.columns[0]}) for an effect of each level, or "
                f"{called}(x, by={variable.name}) for a curve in each."
            )
        if variable.basis:
            raise FormulaError(
                f"{request.name} needs a single column. Write {called}({variable.columns[0]})."
            )
    x, weights = _values(arguments, frame), np.ones(len(frame)) if counts is None else counts
    by, curves = None, {request.name: weights > 0}
    if request.by:
        by = _as_category(variables[request.by], arguments[0], frame, counts)
        codes = by.values(frame)
        curves = {
            f"{request.name}[{level}]": (codes == code) & (weights > 0)
            for code, level in enumerate(by.levels or [])
        }
    bases = tuple(
        request.kind.learn(BasisRequest(name, x[rows], weights[rows], settings, bool(by)))
        for name, rows in curves.items()
    )
    smooth = Smooth(request.name, arguments, by, bases, has_lines=bases[0].widths[0] > 0)
    return smooth.with_bases(bases, frame, weights)


def _values(arguments: Sequence[Variable], frame: pd.DataFrame) -> Array:
    return np.column_stack([variable.values(frame) for variable in arguments])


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
        lines = smooth.matrix(frame)[:, : smooth.n_lines]
        related = _related_columns(smooth, population, X, frame)
        if smooth.bases[0].takes_levels:  # a step that no row tells of is left to its prior
            is_shared = any(smooth.columns[0] in each for each in population.sources.values())
            if is_shared and _spanned_dimensions(lines, related):
                raise FormulaError(
                    f"Other terms repeat part of {smooth.name}. Leave {smooth.columns[0]} out of "
                    "those."
                )
            settled.append(smooth)
            continue
        spanned = _spanned_dimensions(lines, related)
        if spanned == smooth.n_lines:
            settled.append(replace(smooth, has_lines=False))
            continue
        x = smooth.arguments[0].name
        if spanned and smooth.by:
            by = smooth.by.name
            raise FormulaError(
                f"{smooth.name} has a line in {x} for each level of {by}, and the other terms "
                f"repeat part of them. Leave {x} out of those terms, or write "
                f"{by} * {x} + s({x}, by={by})."
            )
        if spanned:
            raise FormulaError(
                f"{smooth.name} has a line in each of its variables and in their product, and the "
                "other terms repeat part of them. Leave those terms out."
            )
        for other in (other for other in settled if other.has_lines):
            # Lines by level make up one common line only together with the levels' means.
            theirs = [
                other.matrix(frame)[:, : other.n_lines],
                _related_columns(other, population, X, frame),
            ]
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
        by = Variable.learn(by.name, f"C({by.source})", frame, counts, calendars=by.calendars)
    if (curves := len(by.levels or [])) > MOST_CURVES:
        raise DataError(
            f"{by.name} has {curves:,} levels, and a smooth's by takes up to {MOST_CURVES}. Merge "
            f"levels, or write s({variable.name}) + ({variable.name}|{by.columns[0]}) for one "
            "curve and a line for each group."
        )
    return by


def _related_columns(
    smooth: Smooth, population: Population, X: Array, frame: pd.DataFrame
) -> Array:
    """The population's columns that use the smooth's, or that are its variable in other units.

    The rest are left out, because enough unrelated columns span anything.
    """
    x = smooth.arguments[0].values(frame)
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
    lines = np.linalg.qr(lines).Q
    return int((np.linalg.svd(lines - U @ (U.T @ lines), compute_uv=False) < _SPANNED).sum())
