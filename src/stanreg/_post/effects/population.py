"""The rows that an answer is averaged over: the fitted ones, or the user's own table."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import pick
from stanreg._design.table.columns import as_numbers, refuse_rows
from stanreg._design.table.frames import as_frame
from stanreg._design.table.ids import learn_ids
from stanreg._design.table.spelling import respelt
from stanreg._errors import ArgumentError, DataError
from stanreg._post.fitted import Fitted
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Population:
    frame: pd.DataFrame
    weights: Array
    in_words: str = "the fitted rows"

    @classmethod
    def of_fit(cls, fitted: Fitted) -> "Population":
        rows = fitted.model.design.rows(fitted.data, outcome=False)
        weights = rows.weights * rows.trials
        if outcomes := fitted.model.design.outcomes:  # a row counts once, however many it has
            codes = outcomes.series.codes(fitted.data)
            weights = weights / np.bincount(codes)[codes]
        return cls(fitted.data, weights)

    @classmethod
    def of_table(
        cls,
        fitted: Fitted,
        data: Any,
        weights: str | None,
        within: Collection[str],
        settable: Collection[str],
    ) -> "Population":
        """Columns `within` whose values it is split need be none of the model's."""
        if not isinstance(weights, str | None):
            raise ArgumentError("weights must be the name of a column of the table in over.")
        design = fitted.model.design
        table = respelt(as_frame(data), [*design.columns, *within, *filter(None, [weights])])
        frame = design.conform_population(table, settable)
        for name in (name for name in within if name not in frame):
            frame[name] = learn_ids(pick(table, name))
            refuse_rows(table[name], frame[name].isna().to_numpy(), "can have no gap")
        counts = as_numbers(pick(table, weights)) if weights else np.ones(len(table))
        if weights:
            refuse_rows(table[weights], ~(counts >= 0), "must hold weights of zero or more")
        if not counts.any():
            raise DataError("The table in over has no row with a weight above zero.")
        words = f"the table's {len(table):,} rows" + (
            f" (weighted by {weights})" if weights else ""
        )
        return cls(frame[counts > 0], counts[counts > 0], words)
