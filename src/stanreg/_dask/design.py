"""The design of a table in partitions.

Its types, levels and ranges are learned from the census's sample, which has a witness of each.
Its transforms are then learned again, from tallies of all the rows.
"""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanreg._dask.census import Census, Watch
from stanreg._dask.partitions import Partitions
from stanreg._design.bases.splines import Spline
from stanreg._design.bases.tally import Detail, Tally
from stanreg._design.bases.transforms import Scaling
from stanreg._design.design import MEAN, Design, row_weights
from stanreg._design.formula import expression
from stanreg._design.formula.expression import columns_of
from stanreg._design.gaps import check_gaps
from stanreg._design.learn import learn_design
from stanreg._design.request import TableRequest
from stanreg._design.table.columns import match_levels
from stanreg._design.table.roles import Roles, meaning_of_weights
from stanreg._design.terms.outcome import Outcome
from stanreg._design.terms.variable import Variable, declared_columns
from stanreg._errors import ArgumentError, DataError, check_choice
from stanreg._parallel import Result
from stanreg._types import Array

MOST_VALUES_FOR_KNOTS = 1_000_000


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    parts: Partitions  # of frames that are typed as the sample is, and have no gaps
    sample: pd.DataFrame
    n_rows: int
    n_observations: float = np.nan  # known only once the rows are tallied

    def total(
        self,
        function: Callable[[pd.DataFrame], Result],
        combine: Callable[[Result, Result], Result],
    ) -> Result:
        return self.parts.total(function, combine)


def learn_partitioned_design(
    text: str, data: Any, roles: Roles, missing: str, kind: Outcome
) -> tuple[Design, PartitionedRows]:
    check_choice("missing", missing, ("drop", "raise"))
    table = data.rename(columns={name: str(name) for name in data.columns})
    request = TableRequest.of(text, roles, list(table.columns))
    _refuse_what_needs_all_rows(request, roles)
    formula = request.formula
    needed = [*columns_of([formula.outcome, *formula.sources]), *request.marking, *request.numeric]
    parts = Partitions(table[[expression.require(n, table.columns) for n in dict.fromkeys(needed)]])
    census = parts.total(partial(Census.of, watch=_watch(request, roles, kind)), operator.add)
    check_gaps(census.n_incomplete, census.n_rows, dict.fromkeys(census.gaps), missing)
    design, sample, _ = learn_design(
        text, census.sample.reindex(columns=table.columns), roles, missing, kind
    )
    parts = parts.then(partial(_typed, dtypes=dict(sample.dtypes), design=design, roles=roles))
    relearned = partial(
        _with_transforms_of_all,
        rows=PartitionedRows(parts, sample, census.n_used),
        roles=design.roles,
    )
    population = replace(
        design.population, variables=tuple(map(relearned, design.population.variables))
    )
    design = replace(
        design,
        outcome=relearned(design.outcome),
        blocks={MEAN: (population,)},
        offsets=tuple(map(relearned, design.offsets)),
        censoring={role: relearned(each) for role, each in design.censoring.items()},
    )
    return design, PartitionedRows(parts, sample, census.n_used)


def unscaled_counts(frame: pd.DataFrame, roles: Roles) -> tuple[Array, Array]:
    """Each row's observations, once those are divided by the mean precision; and its precision."""
    weights, precision = row_weights(frame, roles)
    return weights * precision * (frame[roles.trials].to_numpy() if roles.trials else 1), precision


def _refuse_what_needs_all_rows(request: TableRequest, roles: Roles) -> None:
    formula, is_survey = request.formula, roles.weights_are == "survey"
    reasons = {
        "Group-level terms need each group's rows together": formula.groups,
        "upper and entry take all the rows in one process": roles.upper or roles.entry,
        "A smooth is fitted with all the rows in one process": formula.smooths,
        "A family's parameter has its formula learned in one process": formula.of_parameters,
        "Survey weights rescale the draws with all the rows in one process": is_survey,
        "Clusters and strata rescale the draws with all the rows in one process": request.ids,
        "Several outcomes are stacked in one process": formula.outcomes[1:],
        "Known standard errors are scaled with all the rows in one process": roles.se,
    }
    for reason in (reason for reason, applies in reasons.items() if applies):
        raise ArgumentError(
            f"{reason}, so the data cannot stay on Dask. Simplify the model, or pass "
            "data.compute() if the columns that it uses fit in memory."
        )


def _watch(request: TableRequest, roles: Roles, kind: Outcome) -> Watch:
    formula = request.formula
    outcome, categories = columns_of([formula.outcome]), declared_columns(formula.sources)
    if kind is not Outcome.NUMBERS:
        categories.update(outcome)
    terms = [columns_of(term) for term in formula.terms]
    return Watch(terms, [*outcome, *request.marking], frozenset(categories), roles.weights)


def _typed(
    part: pd.DataFrame, dtypes: dict[str, Any], design: Design, roles: Roles
) -> pd.DataFrame | None:
    texts = {n: list(t.categories) for n, t in dtypes.items() if isinstance(t, pd.CategoricalDtype)}
    columns = {
        name: design.columns[name].numbers(part[name]) for name in dtypes if name not in texts
    }
    roles.check(pd.DataFrame(columns, part.index, copy=False))
    used = np.logical_and.reduce(
        [np.ones(len(part), bool), *(~np.isnan(v) for v in columns.values())]
    )
    if roles.weights:
        used &= columns[roles.weights] != 0
    for name, levels in texts.items():  # a level that the sample lacks is only in rows with a gap
        codes = match_levels(part[name], levels, needed=False)
        columns[name] = pd.Categorical.from_codes(codes, dtype=dtypes[name])
        used &= codes >= 0
    frame = pd.DataFrame({name: columns[name] for name in dtypes}, part.index, copy=False)
    frame = frame if used.all() else frame[used]
    if roles.weights:
        meaning_of_weights(roles, frame[roles.weights])
    return frame if len(frame) else None


def _with_transforms_of_all(variable: Variable, rows: PartitionedRows, roles: Roles) -> Variable:
    calls = expression.transform_calls(variable.tree)
    learned: dict[ast.Call, expression.Transform] = {}
    for call, of_sample in reversed([*zip(calls, variable.transforms, strict=True)]):  # inner first
        values_of = partial(expression.evaluate_numbers, call.args[0], learned=dict(learned))
        learned[call] = _transform(call, of_sample, values_of, rows, roles)
    return replace(variable, transforms=tuple(learned[call] for call in calls))


def _transform(
    call: ast.Call,
    of_sample: expression.Transform,
    values_of: Callable[[pd.DataFrame], Array],
    rows: PartitionedRows,
    roles: Roles,
) -> expression.Transform:
    has_knots = isinstance(of_sample, Spline)
    degree = 1 if has_knots or isinstance(of_sample, Scaling) else len(of_sample.labels)
    detail = Detail(MOST_VALUES_FOR_KNOTS if has_knots else 10 * degree, nodes=degree + 1)

    def of_part(frame: pd.DataFrame) -> Array:
        counts, precision = unscaled_counts(frame, roles)
        return np.array([Tally.of(values_of(frame), counts, detail), precision.sum()], dtype=object)

    tally, precision = rows.parts.total(of_part, operator.add)
    tally /= precision / rows.n_rows
    tally /= min(tally.total / rows.n_rows, 1)  # such weights cannot be counts
    if has_knots and not tally.is_exact:
        # Only a spline whose knots are given is the same whatever lies between the range's ends.
        low, high = tally.ends
        spreads = (
            np.r_[low + (high - low) * np.linspace(0, 1, 999)[:-1] ** k, high] for k in (1, 2)
        )
        if len({expression.learn_transform(call, x, np.ones(len(x))) for x in spreads}) > 1:
            raise DataError(
                f"{expression.shown(call)} is learned from quantiles, which need every value in "
                f"one process, and there are over {MOST_VALUES_FOR_KNOTS:,} different ones. Give "
                "knots=[...] and no constraints, or round the column."
            )
    return expression.learn_transform(call, tally.values, tally.weights)
