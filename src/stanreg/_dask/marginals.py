"""One pass that checks every row, and tallies each column that a scale is learned from."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanreg._dask.design import PartitionedRows, unscaled_counts
from stanreg._design.bases.tally import Detail, Tally
from stanreg._design.design import Column, Design, Rows
from stanreg._design.learn import MOST_COLUMNS
from stanreg._errors import DataError, listing
from stanreg._families.family import Family
from stanreg._families.measurements import Gaussian
from stanreg._model.checks import checked_rows
from stanreg._model.outcome_scale import OutcomeScale, learn_outcome_scale, ordinary_range
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Marginals:
    """The tallies are weighted by the rows' observations, unless they say otherwise."""

    columns: dict[str, Tally]  # of the table, with a text's levels as their positions
    numbers: dict[str, Tally]  # of the numeric factors, by their columns' labels
    outcome: Tally  # by the weights alone
    residual: Tally  # for additive noise, what is standardised; and else the outcome
    offset: Tally
    trials: Tally  # by the weights alone
    precision: Tally  # unweighted
    n_rows: int
    censored_row: pd.DataFrame  # the first, if there is any

    def __add__(self, other: "Marginals") -> "Marginals":
        def added(a: Any, b: Any) -> Any:
            if isinstance(a, pd.DataFrame):
                return a if len(a) else b
            return {name: a[name] + b[name] for name in a} if isinstance(a, dict) else a + b

        return Marginals(*map(added, vars(self).values(), vars(other).values()))

    def described(self, name: str, column: Column) -> Column:
        tally = self.columns[name]
        if not column.discrete:
            return replace(column, typical=float(np.clip(tally.mean, *column.span)))
        commonest = float(tally.values[np.argmax(tally.weights)])
        if column.text:
            return replace(column, typical=column.span[int(commonest)])
        return replace(
            column, typical=commonest, span=tally.values.tolist() if tally.is_exact else column.span
        )

    def outcome_scale(self, family: Family, centred: bool) -> OutcomeScale:
        """From a few rows that have the same moments as all."""
        tally, additive = self.residual / self.precision.mean, family.sampled_as.additive
        ones, offset = np.ones(len(tally.values)), 0 if additive else self.offset.mean
        rows = Rows(
            tally.values, offset * ones, ones, tally.weights, self.precision.mean * ones, None
        )
        return learn_outcome_scale(
            rows, tally.weights, Gaussian() if additive else family, centred, False
        )

    def typical_mean(self, family: Family) -> float:
        trials = np.full(len(self.outcome.values), self.trials.mean)
        return family.sampled_as.typical_mean(self.outcome.values, trials, self.outcome.weights)


def tally_marginals(design: Design, family: Family, rows: PartitionedRows) -> Marginals:
    sample, counts = rows.sample, unscaled_counts(rows.sample, design.roles)[0]
    # A value that most rows have is the median, and its rows are counted apart.
    details = {
        label: Detail(apart=np.quantile(values, 0.5, weights=counts, method="inverted_cdf"))
        for label, values in _numbers(design, sample).items()
    }
    ordinary = ordinary_range(design.rows(sample), counts, family)
    of_part = partial(_of_part, design=design, family=family, details=details, ordinary=ordinary)
    marginals = rows.parts.total(of_part, operator.add)
    if marginals.n_rows != rows.n_rows:
        raise DataError(
            "The table's rows changed between two passes over it, or a column has too many "
            f"different texts to be a category ({MOST_COLUMNS:,} at most)."
        )
    return marginals


def _of_part(
    frame: pd.DataFrame,
    design: Design,
    family: Family,
    details: dict[str, Detail],
    ordinary: tuple[float, float],
) -> Marginals:
    rows, counts = checked_rows(design, family, frame), unscaled_counts(frame, design.roles)[0]
    _check_still_empty(design, frame)
    numbers = {n: Tally.of(v, counts, details[n]) for n, v in _numbers(design, frame).items()}
    columns = {}
    for name, column in design.columns.items():
        values = (
            frame[name].cat.set_categories(column.span).cat.codes if column.text else frame[name]
        )
        if name in numbers and not column.discrete:
            columns[name] = numbers[name]
        else:
            detail = Detail(MOST_COLUMNS) if column.discrete else Detail()
            columns[name] = Tally.of(values.to_numpy(float), counts, detail)
    residual, counted = rows.y, counts
    if family.sampled_as.additive:
        residual = family.sampled_outcome(rows.y) - rows.offset
        is_ordinary = (ordinary[0] <= residual) & (residual <= ordinary[1])
        counted = counts * family.informative(rows.y, rows.trials) * is_ordinary
    zeros_apart = Detail(apart=0)
    censored = np.flatnonzero([] if rows.censored is None else rows.censored)
    return Marginals(
        columns,
        numbers,
        Tally.of(rows.y, rows.weights, zeros_apart),
        Tally.of(residual[counted > 0], counted[counted > 0], zeros_apart),
        Tally.of(rows.offset, counts, Detail()),
        Tally.of(rows.trials, rows.weights, Detail()),
        Tally.of(rows.precision, np.ones(len(frame)), Detail()),
        len(frame),
        frame.iloc[censored[:1]].copy(),
    )


def _numbers(design: Design, frame: pd.DataFrame) -> dict[str, Array]:
    return {
        label: values
        for variable in design.population.variables
        if not variable.levels
        for label, values in zip(
            variable.labels(False), variable.encode(frame, False).T, strict=True
        )
    }


def _check_still_empty(design: Design, frame: pd.DataFrame) -> None:
    terms = design.population.plain
    if terms.empty and (differs := terms.matrix(frame)[:, ~terms.reported].any(axis=0)).any():
        names = listing(np.array(terms.names)[~terms.reported][differs].tolist())
        raise DataError(
            f"Very few rows tell of {names}, and no search by single columns finds them. Compute "
            "that product as a column of the table."
        )
