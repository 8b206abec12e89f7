"""From a formula and a table to a design, and to the rows that it is fitted on."""

import ast
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design import expression
from stanreg._design.columns import as_frame, as_numbers, check_swept, interpret, row_name
from stanreg._design.design import Column, Design, Rows, check_roles, pick
from stanreg._design.factor import Factor, is_declared_category
from stanreg._design.formula import Formula, full_rank_products, parse_formula
from stanreg._errors import ArgumentError, DataError, check_choice, listing, warn

MOST_COLUMNS = 5_000
MOST_CELLS = 500_000_000


def learn_design(
    text: str, data: Any, roles: dict[str, str | None], missing: str = "drop"
) -> tuple[Design, pd.DataFrame, Rows]:
    """The design, a private copy of the rows and columns that it uses, and those as arrays."""
    check_choice("missing", missing, ("drop", "raise"))
    if isinstance(data, str) and not isinstance(text, str):
        raise ArgumentError("The formula comes first, and then the data.")
    table = as_frame(data)
    given = {role: name for role, name in roles.items() if name is not None}
    for role, name in given.items():
        if not isinstance(name, str):
            raise ArgumentError(f"{role} must be the name of a column of the data.")
    plain = {role: name for role, name in given.items() if role != "offset"}
    shift = _offset_source(given.get("offset"), table.columns)
    numeric = [*plain.values(), *(expression.columns_in(expression.parse(shift)) if shift else [])]
    formula = parse_formula(text, list(table.columns), numeric)
    sources = list(dict.fromkeys(source for term in formula.terms for source in term))
    frame = _typed_columns(table, formula, sources, numeric)
    check_roles(frame, plain)
    frame = _usable_rows(frame, plain, missing)
    for name in formula.swept.intersection(frame.columns):
        if frame[name].dtype.kind == "f":
            check_swept(frame[name])

    outcome, *factors = (
        Factor.learn(formula.names[source], source, frame) for source in [formula.outcome, *sources]
    )
    bare = expression.column_of(outcome.tree)
    outcome = _with_event_last(outcome, table[bare] if bare else None)
    offset = Factor.learn(given["offset"], shift, frame) if shift else None
    if offset and (offset.levels or offset.basis):
        raise ArgumentError(f"The offset {offset.name} must be a single column of numbers.")
    for factor in factors:
        if factor.levels is not None and len(factor.levels) < 2:
            raise _constant(factor.name)
    position = {source: index for index, source in enumerate(sources)}
    products = full_rank_products(
        [tuple(position[source] for source in term) for term in formula.terms],
        {index for index, factor in enumerate(factors) if factor.levels},
        formula.intercept,
    )
    _check_size(len(frame), factors, products)

    weights = frame[given["weights"]].to_numpy() if "weights" in given else None
    discrete = {column for factor in factors if factor.levels for column in factor.columns}
    columns = {name: _describe(frame[name], weights, name in discrete) for name in frame.columns}
    true_false = bool(bare) and table[bare].dtype.kind == "b"
    design = Design(
        text,
        formula.intercept,
        outcome,
        true_false,
        factors,
        [list(p) for p in products],
        {},
        columns,
        given,
        offset,
    )
    if twice := [name for name, count in Counter(design.coefficients).items() if count > 1]:
        raise DataError(f"Two coefficients would be called {twice[0]!r}. Rename that column.")
    design, rows = _without_empty_columns(design, design.rows(frame))
    return design, frame, rows


def _with_event_last(outcome: Factor, column: pd.Series | None) -> Factor:
    if outcome.basis:
        raise DataError(f"The outcome {outcome.name} must be a single column.")
    if not outcome.levels:
        return outcome
    # An order that the user chose stays, unless it would turn 0 and 1 round.
    chosen = column is None or isinstance(column.dtype, pd.CategoricalDtype)
    if chosen and set(outcome.levels) not in ({"0", "1"}, {"False", "True"}):
        return outcome
    return replace(outcome, levels=sorted(outcome.levels, key=str.casefold))


def _offset_source(text: str | None, columns: pd.Index) -> str | None:
    """An offset is a column, or a term such as log(years)."""
    if text is None:
        return None
    if text in columns or "(" not in text:
        return expression.column_expression(expression.require(text, columns))
    return expression.canonical(text, columns)[1]


def _typed_columns(
    table: pd.DataFrame, formula: Formula, sources: list[str], numeric: list[str]
) -> pd.DataFrame:
    trees = [expression.parse(source) for source in [formula.outcome, *sources]]
    declared = {
        expression.column_of(tree.args[0])
        for tree in trees
        if isinstance(tree, ast.Call) and is_declared_category(tree)
    }
    used = dict.fromkeys(name for tree in trees for name in expression.columns_in(tree))
    columns = {name: interpret(pick(table, name), name in declared) for name in used}
    columns |= {name: as_numbers(pick(table, name)) for name in numeric}
    return pd.DataFrame(columns, index=table.index.copy(), copy=False)


def _usable_rows(frame: pd.DataFrame, roles: dict[str, str], missing: str) -> pd.DataFrame:
    if not len(frame):
        raise DataError("The data have no rows.")
    gaps = {name: gap for name in frame.columns if (gap := pd.isna(frame[name].array)).any()}
    keep = np.ones(len(frame), dtype=bool)
    if gaps:
        keep = ~np.logical_or.reduce(list(gaps.values()))
        where = f"{(~keep).sum():,} of {len(frame):,} rows have a gap in {listing(gaps)}"
        if not keep.any():
            raise DataError(f"No row is left: {where}. Leave the emptiest columns out.")
        if missing == "raise":
            first = row_name(frame.index, int(np.argmin(keep)))
            raise DataError(f"{where}, first {first}. Fill them, or pass missing='drop'.")
        warn(f"{where}, and are left out.")
    if "weights" in roles:
        weights = frame[roles["weights"]].to_numpy()
        keep &= weights > 0
        if (total := weights[keep].sum()) < 2:
            raise DataError(
                f"The weights in {roles['weights']!r} add up to {total:g}. A weight counts "
                "observations, so rescale them to add up to the number of observations."
            )
    return frame if keep.all() else frame[keep]


def _check_size(rows: int, factors: list[Factor], products: list[Any]) -> None:
    widths = [math.prod(factors[f].width(reduced) for f, reduced in p) for p in products]
    if sum(widths) > MOST_COLUMNS or rows * sum(widths) > MOST_CELLS:
        widest = ":".join(factors[f].name for f, _ in products[int(np.argmax(widths))])
        raise DataError(
            f"The design would have {rows:,} rows by {sum(widths):,} columns, {max(widths):,} of "
            f"them from {widest}. The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} "
            "cells. Use fewer terms, or merge rare levels."
        )


def _describe(column: pd.Series, weights: Any, discrete: bool) -> Column:
    text = isinstance(column.dtype, pd.CategoricalDtype)
    if text or discrete:
        codes, levels = pd.factorize(column, sort=True)
        span = np.asarray(levels).tolist()
        return Column(text, span[np.argmax(np.bincount(codes, weights))], span, True)
    values = column.to_numpy()
    low, high = float(values.min()), float(values.max())
    return Column(
        False, min(max(float(np.average(values, weights=weights)), low), high), [low, high], False
    )


def _without_empty_columns(design: Design, rows: Rows) -> tuple[Design, Rows]:
    low, high = rows.X.min(axis=0), rows.X.max(axis=0)
    # Without an intercept, a constant other than zero stands in for one.
    flat = high - low <= 4 * np.finfo(float).eps * np.abs(high)
    flat &= design.intercept | (high == 0)
    if not flat.any():
        return design, rows
    empty = {design.names[j]: float(high[j]) for j in np.flatnonzero(flat)}
    single = {
        label
        for product in design.products
        if len(product) == 1
        for label in design.factors[product[0][0]].labels(product[0][1])
    }
    if constants := [name for name in empty if name in single]:
        raise _constant(constants[0])
    warn(f"No rows tell of the interactions {listing(empty)}. They are constant, and are left out.")
    return replace(design, empty=empty), replace(rows, X=np.asfortranarray(rows.X[:, ~flat]))


def _constant(name: str) -> DataError:
    return DataError(
        f"The predictor {name!r} is constant in the rows used, so the data say nothing of its "
        "effect. Leave it out of the formula, or subtract it after a `.`."
    )
