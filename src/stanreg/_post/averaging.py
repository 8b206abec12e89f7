"""The expected outcome, averaged over rows that have some of their columns set."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import ArgumentError
from stanreg._model.draws import count
from stanreg._parallel import map_blocks
from stanreg._post.fitted import Fitted
from stanreg._post.groups import Grouping, variance_of_effects
from stanreg._post.prediction import RowBlock, row_blocks
from stanreg._post.scales import Scale, normal_average
from stanreg._types import Array

MOST_COMBINATIONS = 1_000_000
_ROWS_AT_A_TIME = 20_000
_NEW_GROUPS = 4000  # that are drawn where their effects cannot be integrated out


@dataclass(frozen=True, eq=False)
class Average:
    """Over the rows of `frame`, with `weights` that add up to one. A binomial row is per trial."""

    fitted: Fitted
    scale: Scale
    groups: str
    frame: pd.DataFrame
    weights: Array

    @classmethod
    def over(cls, fitted: Fitted, over: str, fixed: set[str], scale: str, groups: str) -> "Average":
        """`fixed` are the columns that will be set, and whose own values do not matter."""
        needs_ids, design = Grouping(groups).needs_ids, fitted.model.design
        if over == "rows":
            rows = design.rows(fitted.data, outcome=False)
            frame, weights = fitted.data, rows.weights * rows.trials
        else:
            frame = _level_grid(fitted, fixed, needs_ids)
            weights = np.ones(len(frame))
        frame = frame.assign(**{design.roles.trials: 1.0}) if design.roles.trials else frame
        on_scale = Scale(fitted.model, fitted.draws, scale)
        return cls(fitted, on_scale, groups, frame, weights / weights.sum())

    def with_values(self, values: Mapping[str, Any]) -> "Average":
        """Every row gets these values, which are checked as those of new data are."""
        typed = self.fitted.model.design.typical_rows(dict(values))
        if gaps := [name for name in values if typed[name].isna().any()]:
            raise ArgumentError(f"The value for {gaps[0]!r} is missing.")
        every_row = np.zeros(len(self.frame), dtype=int)
        return self.with_columns({name: typed[name].array.take(every_row) for name in values})

    def with_columns(self, columns: Mapping[str, Any]) -> "Average":
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
        return replace(self, frame=frame)

    def draws(self, weights: Array | None = None) -> Array:
        """Draws, by any categories of the outcome. Other `weights` give any weighted sum."""
        model, weights = self.fitted.model, self.weights if weights is None else weights
        has_effects = model.groups and self.groups == "own"
        if self.scale.is_linear and not (has_effects or model.categories):
            return self._of_linear(weights)
        frame, grouping = self.frame, Grouping(self.groups, self.fitted.seed)
        integrates = self.groups == "new" and model.groups and model.n_etas == 1
        if integrates:
            grouping = Grouping("typical")
        elif self.groups == "new" and model.groups:
            repeats = -(-_NEW_GROUPS // len(frame))
            frame = frame.iloc[np.tile(np.arange(len(frame)), repeats)]
            weights = np.tile(weights, repeats) / repeats
            grouping = replace(grouping, rng=self.fitted.rng())

        variance_of = variance_of_effects(model, self.fitted.draws)

        def of_block(block: RowBlock) -> Array:
            if not integrates:
                return weights[block.positions] @ self.scale.mean(block.at)
            variance = variance_of(frame.iloc[block.positions])
            return weights[block.positions] @ normal_average(
                lambda eta: self.scale.mean({**block.at, "eta": eta}),
                block.at["eta"],
                variance**0.5,
            )

        blocks = row_blocks(model, self.fitted.draws, frame, False, grouping)
        return np.asarray(sum(map_blocks(of_block, blocks))).T

    def _of_linear(self, weights: Array) -> Array:
        """The average of the rows' predictions is then the prediction for the average row."""
        model, draws = self.fitted.model, self.fitted.draws
        total = np.zeros(count(draws))
        for start in range(0, len(self.frame), _ROWS_AT_A_TIME):
            some = slice(start, start + _ROWS_AT_A_TIME)
            part, own = self.frame.iloc[some], weights[some]
            total += own @ model.design.rows(part, outcome=False).offset
            for block in model.dense_blocks:
                total += draws[block.name] @ (own @ block.matrix(part))
        at_zero = self.scale.mean({"eta": 0.0})
        return self.scale.mean({"eta": total}) + at_zero * (weights.sum() - 1)


def _level_grid(fitted: Fitted, fixed: set[str], needs_ids: bool) -> pd.DataFrame:
    """Every combination of the categories' levels, with the numbers at their means. If the groups
    have their own effects, each of the fitted groups has all those combinations."""
    design = fitted.model.design
    ids = [name for name in design.grouping_columns if needs_ids and name not in fixed]
    tables = [fitted.data[ids].drop_duplicates()] if ids else []
    for name in (name for name in design.predictors if name not in {*fixed, *ids}):
        column = design.columns[name]
        if column.discrete or column.true_false:
            tables.append(pd.DataFrame({name: column.span}))
    if (size := np.prod([float(len(table)) for table in tables])) > MOST_COMBINATIONS:
        raise ArgumentError(
            f"over='levels' would average {size:,.0f} combinations of levels, and the limit is "
            f"{MOST_COMBINATIONS:,}. Use over='rows', or hold some columns fixed with at."
        )
    places = np.indices([len(table) for table in tables]).reshape(len(tables), int(size))
    given = {
        name: np.asarray(table[name])[rows]
        for table, rows in zip(tables, places, strict=True)
        for name in table
    }
    return design.typical_rows(given)
