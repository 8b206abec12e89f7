"""From a formula and a table to a design, and to the rows that it is fitted on."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import learn_series
from stanreg._design.dependence.stated import AR1, INDEPENDENT, Dependence
from stanreg._design.design import MEAN, Column, Design, Terms, observations, pick, row_weights
from stanreg._design.formula import expression
from stanreg._design.formula.parsing import Formula
from stanreg._design.gaps import complete_rows
from stanreg._design.outcomes import Outcomes
from stanreg._design.request import TableRequest
from stanreg._design.table.calendar import Calendars, among, in_years
from stanreg._design.table.columns import as_numbers, check_swept, holds_dates, interpret, row_name
from stanreg._design.table.frames import as_frame
from stanreg._design.table.ids import learn_ids, refuse_continuous
from stanreg._design.table.roles import Roles, meaning_of_weights
from stanreg._design.terms import intervals
from stanreg._design.terms.censoring import learn_conditions
from stanreg._design.terms.groups import GroupTerms, learn_groups
from stanreg._design.terms.outcome import Outcome, in_order, learn_outcome
from stanreg._design.terms.population import Population, check_nestings, population_of
from stanreg._design.terms.smooth import (
    Smooth,
    learn_smooth,
    with_main_effects,
    without_category,
    without_spanned_lines,
)
from stanreg._design.terms.variable import Variable, declared_columns
from stanreg._errors import ArgumentError, DataError, FormulaError, check_choice, listing
from stanreg._types import Array

MOST_COLUMNS = 5_000
MOST_CELLS = 500_000_000


def learn_design(
    text: str,
    data: Any,
    roles: Roles,
    missing: str = "drop",
    kind: Outcome = Outcome.NUMBERS,
    dependence: Dependence = INDEPENDENT,
) -> tuple[Design, pd.DataFrame, Array]:
    """The design, a copy of the rows and columns that it uses, and the population matrix.

    With several outcomes the rows are still side by side, and `outcome` is the first.
    """
    check_choice("missing", missing, ("drop", "raise"))
    if isinstance(data, str) and not isinstance(text, str):
        raise ArgumentError("The formula comes first, and then the data.")
    table = as_frame(data)
    request = TableRequest.of(text, roles, list(table.columns), dependence.columns)
    formula, frame = request.formula, typed_columns(table, request, roles, kind, dependence)
    _refuse_partial_memberships(formula, frame)
    if not (complete := complete_rows(frame, missing, formula, request.fillable)).all():
        frame = frame[complete]
    if roles.weights:
        roles = replace(roles, weights_are=meaning_of_weights(roles, frame[roles.weights]))
        frame = _weighted_rows(frame, roles)
    frame, calendars = in_years(frame)
    for name in formula.swept.intersection(frame.columns).difference(calendars):
        if frame[name].dtype.kind == "f":
            check_swept(frame[name])

    counts = _counts(frame, roles)
    outcomes = _learn_outcomes(formula, frame, calendars) if len(formula.outcomes) > 1 else None
    outcome_name = formula.names[formula.outcome]
    seen = (
        intervals.finite_ends(frame, expression.columns_of(formula.outcomes)[0], roles.upper)
        if roles.upper
        else frame
    )
    outcome = (
        outcomes.variables[0]
        if outcomes
        else learn_outcome(outcome_name, formula.outcome, kind, table, seen, counts, calendars)
    )
    censoring = learn_conditions(request.conditions, roles, frame, calendars)
    offsets = [
        Variable.learn(name, source, frame, counts, calendars=calendars)
        for name, source in request.offsets.items()
    ]
    for offset in (offset for offset in offsets if offset.levels or offset.basis):
        raise ArgumentError(f"The offset {offset.name} must be a single column of numbers.")
    variables = _learn_variables(formula, frame, counts, calendars)
    for side in (formula, *formula.of_parameters.values()):
        for source in (each.variables[0] for each in side.smooths if each.kind.takes_levels):
            variables[source] = in_order(variables[source], table, "monotonic predictor")
    if MEAN in formula.of_parameters:
        raise FormulaError(f"The first formula is the one for {MEAN}. Put its terms there.")
    of_mean, X = _learn_blocks(formula, variables, frame, counts, dependence, calendars)
    blocks = {MEAN: of_mean}
    for name, right_side in formula.of_parameters.items():
        (population, *latent), _ = _learn_blocks(
            right_side, variables, frame, counts, dependence, calendars
        )
        blocks[name] = (population.for_targets((name,)), *latent)
    factors = [
        each.name for terms in blocks.values() for each in terms if isinstance(each, GroupTerms)
    ]
    for name in (name for name in dependence.structure or {} if name not in factors):
        raise ArgumentError(
            f"structure names {name!r}, so the formula needs a term such as (1|{name})."
        )
    smooths = [each for terms in blocks.values() for each in terms if isinstance(each, Smooth)]
    discrete = {c for variable in variables.values() if variable.levels for c in variable.columns}
    # A smooth has no curve between the two values of a numeric `by`.
    splits = {without_category(smooth.by) for smooth in smooths if smooth.by}
    discrete |= {name for name in frame.columns if expression.column_expression(name) in splits}
    others = [name for name in frame.columns if table[name].dtype.kind in "bO"]
    true_false = {name for name in others if pd.api.types.infer_dtype(table[name]) == "boolean"}
    columns = {
        name: replace(
            described(column, counts, name in discrete, name in true_false),
            calendar=calendars.get(name),
        )
        for name, column in frame.items()
        if not (outcomes and name in outcomes.columns)
    }
    if kind is Outcome.ORDERED_CATEGORIES and len(outcome.columns) == 1:
        # New rows may have any point of the scale.
        column = columns[name := outcome.columns[0]]
        if column.text and set(column.span) < set(outcome.levels or ()):
            columns[name] = replace(column, span=outcome.levels or [])
    series = learn_series(dependence, frame, calendars) if dependence.residuals else None
    design = Design(
        text, outcome, blocks, columns, roles, tuple(offsets), censoring, (), series, outcomes
    )
    return design.with_nestings(frame), frame, X


def _learn_blocks(
    formula: Formula,
    variables: dict[str, Variable],
    frame: pd.DataFrame,
    counts: Array | None,
    dependence: Dependence,
    calendars: Calendars,
) -> tuple[tuple[Terms, ...], Array]:
    """Those of one linear predictor, and its population matrix."""
    groups = learn_groups(formula.groups, variables, frame, dependence.structure or {}, calendars)
    smooths = [learn_smooth(each, variables, frame, counts) for each in formula.smooths]
    population, X = _learn_population(formula, variables, frame)
    _check_size_with_smooths(len(frame), population, smooths)
    return (population, *without_spanned_lines(smooths, population, X, frame), *groups), X


def _learn_variables(
    formula: Formula, frame: pd.DataFrame, counts: Array | None, calendars: Calendars
) -> dict[str, Variable]:
    """Every expression of the right side, by source."""
    variables = [
        Variable.learn(formula.names[s], s, frame, counts, calendars=calendars)
        for s in formula.sources
    ]
    for variable in variables:
        if variable.levels is not None and len(variable.levels) < 2:
            raise _constant(variable.name)
    check_nestings(formula, variables, frame)
    return {variable.source: variable for variable in variables}


def _learn_population(
    formula: Formula, variables: dict[str, Variable], frame: pd.DataFrame
) -> tuple[Population, Array]:
    terms = with_main_effects(formula.terms, formula.smooths, variables)
    sources = dict.fromkeys(source for term in terms for source in term)
    population = population_of(terms, formula.intercept, [variables[source] for source in sources])
    _check_size(len(frame), population)
    if twice := [name for name, count in Counter(population.names).items() if count > 1]:
        raise DataError(f"Two coefficients would be called {twice[0]!r}. Rename that column.")
    return _with_empty_columns(population, population.matrix(frame))


def typed_columns(
    table: pd.DataFrame, request: TableRequest, roles: Roles, kind: Outcome, dependence: Dependence
) -> pd.DataFrame:
    """A grouping column holds ids, unless it has another use, which then decides its type."""
    formula = request.formula
    declared_ids = {*formula.declared_ids, *(dependence.structure or {})}
    for name in (name for name in formula.grouping_columns if name not in declared_ids):
        refuse_continuous(pick(table, name))
    sources = [*formula.outcomes, *formula.sources]
    declared = declared_columns(sources)
    bare = expression.column_of(expression.parse(formula.outcome))
    if bare and kind is Outcome.CATEGORIES and pick(table, bare).dtype.kind not in "biuf":
        declared.add(bare)  # codes such as 1.1 and 1.10 stay apart
    # Dates under C() stay numbers if something else counts with them.
    counted = [source for source in sources if not declared_columns([source])]
    times = dependence.columns[:1] if isinstance(dependence.residuals, AR1) else []
    counting = {*expression.columns_of(counted), *request.marking, *times}
    declared -= {name for name in declared & counting if holds_dates(pick(table, name))}
    used = dict.fromkeys([*expression.columns_of(sources), *request.marking])
    ends: dict[str, Any] = {}
    if roles.upper or roles.entry:
        column = intervals.limited_column(expression.columns_of(formula.outcomes))
        if roles.upper:
            ends[column], ends[roles.upper] = intervals.open_ends(
                pick(table, column), pick(table, roles.upper)
            )
    columns = {
        name: ends[name] if name in ends else interpret(pick(table, name), name in declared)
        for name in used
    }
    columns |= {
        name: ends[name] if name in ends else as_numbers(pick(table, name))
        for name in request.numeric
    }
    for time in (time for time in times if time not in columns):
        if (column := pick(table, time)).dtype.kind in "iuf" or holds_dates(column):
            columns[time] = interpret(column, False)
    ids = [*formula.grouping_columns, *request.ids]
    columns |= {name: learn_ids(pick(table, name)) for name in ids if name not in columns}
    roles.check(frame := pd.DataFrame(columns, index=table.index.copy(), copy=False))
    return frame


def _learn_outcomes(formula: Formula, frame: pd.DataFrame, calendars: Calendars) -> Outcomes:
    variables = []
    for source in formula.outcomes:
        name, seen = formula.names[source], frame.dropna(subset=expression.columns_of([source]))
        variables.append(Variable.learn(name, source, seen))
        if variables[-1].levels or variables[-1].basis or among(calendars, variables[-1].columns):
            raise DataError(
                f"Each of several outcomes must be one column of numbers, unlike {name}."
            )
    if both := set(expression.columns_of(formula.outcomes)) & set(
        expression.columns_of(formula.sources)
    ):
        raise FormulaError(
            f"With several outcomes, {listing(sorted(both))} cannot be in one and a predictor too."
        )
    return Outcomes.of(variables, frame.columns)


def _refuse_partial_memberships(formula: Formula, frame: pd.DataFrame) -> None:
    for by in (request.by for request in formula.groups if request.is_multiple):
        gaps = frame[list(by)].isna()
        if (partial := (gaps.any(axis=1) & ~gaps.all(axis=1)).to_numpy()).any():
            raise DataError(
                f"In mm(), {row_name(frame.index, int(np.argmax(partial)))} has a gap in only "
                f"some of {listing(by)}. For a row of one group, repeat that group in each column."
            )


def _weighted_rows(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Without the rows of weight zero."""
    weights = frame[roles.weights].to_numpy()
    if not weights.any():
        raise DataError(f"The weights in {roles.weights!r} are all zero.")
    if roles.weights_are == "counts" and weights.sum() < 2:
        raise DataError(
            f"The weights in {roles.weights!r} add up to {weights.sum():g}. As counts they must "
            "add up to the number of observations. For other kinds, see weights_are."
        )
    return frame if weights.all() else frame[weights > 0]


def _counts(frame: pd.DataFrame, roles: Roles) -> Array | None:
    if not (roles.weights or roles.trials or roles.se):
        return None
    weights, precision = row_weights(frame, roles)
    trials = frame[roles.trials].to_numpy() if roles.trials else np.ones(len(frame))
    if not trials.any():
        raise DataError(f"The trials in {roles.trials!r} are all zero.")
    return observations(weights, trials, precision)


def _check_size(rows: int, population: Population) -> None:
    widths = [population.width(product) for product in population.products]
    if sum(widths) > MOST_COLUMNS or rows * sum(widths) > MOST_CELLS:
        widest = population.products[int(np.argmax(widths))]
        name = ":".join(population.variables[f].name for f, _ in widest)
        raise DataError(
            f"The design would have {rows:,} rows by {sum(widths):,} columns, {max(widths):,} of "
            f"them from {name}. The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} "
            "cells. Use fewer terms, or merge rare levels."
        )


def _check_size_with_smooths(rows: int, population: Population, smooths: list[Smooth]) -> None:
    width = len(population.names) + sum(len(smooth.names) for smooth in smooths)
    if smooths and (width > MOST_COLUMNS or rows * width > MOST_CELLS):
        raise DataError(
            f"With its smooths, the design would have {rows:,} rows by {width:,} columns. The "
            f"limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Use fewer smooths, "
            "or a smaller k."
        )


def described(column: pd.Series, counts: Array | None, discrete: bool, true_false: bool) -> Column:
    text = isinstance(column.dtype, pd.CategoricalDtype)
    if text or discrete:
        codes, levels = pd.factorize(column, sort=True)
        span = np.asarray(levels).tolist()
        return Column(text, span[np.argmax(np.bincount(codes, counts))], span, True, true_false)
    values = column.to_numpy()
    if (is_open := np.isinf(values)).any():
        values, counts = np.zeros(1) if is_open.all() else values[~is_open], None
    low, high = float(values.min()), float(values.max())
    mean = min(max(float(np.average(values, weights=counts)), low), high)
    return Column(False, mean, [low, high], False, true_false)


def _with_empty_columns(population: Population, X: Array) -> tuple[Population, Array]:
    """Mark the interactions that are constant, and refuse a predictor that is."""
    low, high = X.min(axis=0), X.max(axis=0)
    flat = high - low <= 4 * np.finfo(float).eps * np.abs(high)
    # Without an intercept, a constant other than zero stands in for one.
    flat &= population.intercept | (high == 0)
    flat[: population.intercept] = False
    if not flat.any():
        return population, X
    empty = {population.names[j]: float(high[j]) for j in np.flatnonzero(flat)}
    single = {
        label
        for (variable, reduced), *others in population.products
        if not others
        for label in population.variables[variable].labels(reduced)
    }
    if constants := [name for name in empty if name in single]:
        raise _constant(constants[0])
    X[:, flat] = 0
    return replace(population, empty=empty), X


def _constant(name: str) -> DataError:
    return DataError(
        f"The predictor {name!r} is constant in the rows used, so the data say nothing of its "
        "effect. Leave it out of the formula, or subtract it after a `.`."
    )
