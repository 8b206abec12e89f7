"""From a formula's smooths to blocks, and how they share their lines with the other terms."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stanreg._algebra.rank import ColumnSpace
from stanreg._design.factor import Factor, is_declared_category
from stanreg._design.penalised_spline import (
    PenalisedSpline,
    distinct_values,
    learn_penalised_spline,
    quantile_knots,
)
from stanreg._design.population import Population
from stanreg._design.smooth import Smooth
from stanreg._design.special_terms import SmoothRequest
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

DEFAULT_KNOTS = 20  # to begin with: a fit takes more if its data need them
DEFAULT_KNOTS_WITH_BY = 10
LEAST_DISTINCT_VALUES = 4
MOST_CURVES = 20

_SPANNED = 1e-6  # the share of a line's length that other columns may leave and still span it


def learn_smooth(
    request: SmoothRequest, factors: Mapping[str, Factor], frame: pd.DataFrame, counts: Array | None
) -> Smooth:
    """The smooth with all its lines. `factors` has its expressions, by source."""
    variable = factors[request.variable]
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
        by = _as_category(factors[request.by], variable, frame, counts)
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
    factors: Mapping[str, Factor],
) -> list[tuple[str, ...]]:
    """The population terms and each `by` that they lack, since a level's curve has mean zero."""
    terms = list(terms)
    for by in (factors[request.by] for request in requests if request.by):
        mains = (factors[term[0]] for term in terms if len(term) == 1)
        alike = [main for main in mains if without_category(main) == without_category(by)]
        if not alike:
            terms.append((by.source,))
        elif len(by.levels or []) > 2 and not any(main.levels for main in alike):
            raise FormulaError(
                f"A smooth by {by.name} needs a mean for each level, and {alike[0].name} is in "
                f"the formula as a number. Write {by.name} in its place."
            )
    return sorted(terms, key=len)


def without_category(factor: Factor) -> str:
    """A factor's source without the C() around it."""
    tree = factor.tree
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


def _as_category(by: Factor, variable: Factor, frame: pd.DataFrame, counts: Array | None) -> Factor:
    if not by.levels:
        if by.basis or len(np.unique(by.values(frame))) != 2:
            raise DataError(
                f"In a smooth, by takes a category or a column of two values, and {by.name} is "
                f"neither. If it numbers groups, write s({variable.name}, by=C({by.name})). If it "
                f"is a measurement, write s({variable.name}) + {by.name} + "
                f"{variable.name}:{by.name}."
            )
        by = Factor.learn(by.name, f"C({by.source})", frame, counts)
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
