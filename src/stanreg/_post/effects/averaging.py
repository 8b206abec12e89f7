"""The expected outcome, averaged over rows that have some of their predictors set."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._design.terms.nesting import Nesting
from stanreg._errors import ArgumentError, listing
from stanreg._model.blocks.block import Grouping
from stanreg._model.draws import count
from stanreg._parallel import map_blocks
from stanreg._post.effects.population import Population
from stanreg._post.fitted import Fitted
from stanreg._post.predict.groups import variances_of_effects
from stanreg._post.predict.rows import RowBlock, row_blocks
from stanreg._post.predict.scales import Scale
from stanreg._types import Array

MOST_COMBINATIONS = 1_000_000
_ROWS_AT_A_TIME = 20_000
_NEW_GROUPS = 4000  # that are drawn where their effects cannot be integrated out


class ImpossibleError(ArgumentError):
    """Levels of nested categories that do not occur together."""


@dataclass(frozen=True, eq=False)
class Average:
    """Over the rows of `frame`, with `weights` that add up to one.

    `as_seen` has the same rows before any predictor was set. It gives their groups and offsets.
    """

    fitted: Fitted
    scale: Scale
    grouping: Grouping
    frame: pd.DataFrame
    as_seen: pd.DataFrame
    weights: Array
    levels_alike: bool = False  # a nested category's levels weigh the same, and not as they occur

    @classmethod
    def over_rows(
        cls, fitted: Fitted, scale: Scale, grouping: Grouping, rows: Population
    ) -> "Average":
        return cls(
            fitted, scale, grouping, rows.frame, rows.frame, rows.weights / rows.weights.sum()
        )

    @classmethod
    def over_levels(
        cls, fitted: Fitted, scale: Scale, grouping: Grouping, fixed: set[str], ids: pd.DataFrame
    ) -> "Average":
        """Every combination of the categories' levels that can exist, with the numbers at their
        means, in each of the groups `ids`. `fixed` are the columns that will be set."""
        design, tables = fitted.model.design, [(ids, np.ones(len(ids)))]
        taken = set(fixed)
        for nesting in (each for each in design.nestings if taken.isdisjoint(each.columns)):
            tables.append(nesting.table(levels_alike=True))
            taken |= set(nesting.columns)
        taken |= {name for nesting in design.nestings for name in nesting.columns}
        for name in (name for name in design.predictors if name not in taken):
            if (column := design.columns[name]).discrete or column.true_false:
                tables.append((pd.DataFrame({name: column.span}), np.ones(len(column.span))))
        _check_size(math.prod(len(table) for table, _ in tables))
        places = np.indices([len(table) for table, _ in tables]).reshape(len(tables), -1)
        weights = np.prod(
            [own[rows] for (_, own), rows in zip(tables, places, strict=True)], axis=0
        )
        given = {
            name: np.asarray(table[name])[rows]
            for (table, _), rows in zip(tables[1:], places[1:], strict=True)
            for name in table
        }
        frame = design.typical_rows(given)
        frame = frame.iloc[np.arange(len(weights)) % len(frame)].reset_index(drop=True)
        in_groups = {name: ids[name].array.take(places[0]) for name in ids}
        as_seen = _assigned(design.with_typical_noise(frame), in_groups)
        average = cls(fitted, scale, grouping, frame, as_seen, weights / weights.sum(), True)
        # Nestings that share a column with one in the grid follow from its values there.
        return average._with_nested(
            set(given) - fixed, [n for n in design.nestings if fixed.isdisjoint(n.columns)]
        )

    def of_rows(self, rows: Array, weights: Array | None = None) -> "Average":
        """The rows keep their weights, unless they are given others."""
        weights = self.weights[rows] if weights is None else weights
        return replace(
            self, frame=self.frame.iloc[rows], as_seen=self.as_seen.iloc[rows], weights=weights
        )

    def with_values(
        self, values: Mapping[str, Any], in_all_roles: Collection[str] = ()
    ) -> "Average":
        """Every row gets these values, which are checked as those of new data are."""
        design, typed = self.fitted.model.design, self.typed(values)
        every_row = np.zeros(len(self.frame), dtype=int)
        columns = {name: typed[name].array.take(every_row) for name in values}
        changed = self.with_columns(columns, in_all_roles)
        return changed._with_nested(set(values), list(design.nestings))

    def typed(self, values: Mapping[str, Any]) -> pd.DataFrame:
        """Typical rows that have them."""
        typed = self.fitted.model.design.typical_rows(dict(values))
        if gaps := [name for name in values if typed[name].isna().any()]:
            raise ArgumentError(f"The value for {gaps[0]!r} is missing.")
        return typed

    def with_columns(
        self, columns: Mapping[str, Any], in_all_roles: Collection[str] = ()
    ) -> "Average":
        """They change as predictors. One that is no predictor, or that is among `in_all_roles`,
        changes the rows' offset or group too."""
        predictors = self.fitted.model.design.predictors
        seen = {n: c for n, c in columns.items() if n in in_all_roles or n not in predictors}
        return replace(
            self, frame=_assigned(self.frame, columns), as_seen=_assigned(self.as_seen, seen)
        )

    def draws(self, weights: Array | None = None) -> Array:
        """Draws, by any categories of the outcome. Other `weights` give any weighted sum."""
        model = self.fitted.model
        rows = self if weights is None else replace(self, weights=weights)
        if self.scale.is_linear and not model.categories and self._knows_its_groups:
            return rows._of_linear()
        grouping = self.grouping
        new = [b for b in model.groups if grouping.kind == "new" and not grouping.keeps_own(b)]
        if new and model.n_targets > 1 and not self.scale.is_linear:
            repeats = -(-_NEW_GROUPS // len(self.frame))
            tiled = np.tile(np.arange(len(self.frame)), repeats)
            rows, new = rows.of_rows(tiled, rows.weights[tiled] / repeats), []
            grouping = replace(grouping, rng=self.fitted.rng())
        else:
            rows = rows.merged()
            grouping = replace(grouping, kind="typical") if new else grouping
        variances_of = variances_of_effects(new, self.fitted.draws)

        def of_block(block: RowBlock) -> Array:
            if not new or self.scale.is_linear:
                return rows.weights[block.positions] @ self.scale.mean(block.at)
            variances = variances_of(rows.frame.iloc[block.positions])
            return rows.weights[block.positions] @ self.scale.mean_over_groups(block.at, variances)

        blocks = row_blocks(model, self.fitted.draws, rows.frame, False, grouping, rows.as_seen)
        return np.asarray(sum(map_blocks(of_block, blocks))).T

    @property
    def _knows_its_groups(self) -> bool:
        own = filter(self.grouping.keeps_own, self.fitted.model.groups)
        levels = (each.codes(self.as_seen) for block in own for each in block.terms.memberships)
        return all((codes >= 0).all() for codes in levels)

    def _of_linear(self) -> Array:
        """The average of the rows' predictions is then the prediction for the average row."""
        model, draws = self.fitted.model, self.fitted.draws
        total = np.zeros(count(draws))
        for start in range(0, len(self.frame), _ROWS_AT_A_TIME):
            part = self.of_rows(np.arange(start, min(start + _ROWS_AT_A_TIME, len(self.frame))))
            total += part.weights @ model.design.rows(part.as_seen, outcome=False).offset
            for block in model.dense_blocks:
                total += draws[block.name] @ (part.weights @ block.matrix(part.frame))
            for group in (
                b for b in model.groups if b.parameter == MEAN and self.grouping.keeps_own(b)
            ):
                weighted = part.weights[:, None] * group.terms.terms.matrix(part.frame)
                for terms in (memberships := group.terms.memberships):
                    sums = (
                        pd.DataFrame(weighted / len(memberships))
                        .groupby(terms.codes(part.as_seen))
                        .sum()
                    )
                    total += np.einsum(
                        "sjq,jq->s", draws[group.name][:, sums.index], sums.to_numpy()
                    )
        at_zero = self.scale.mean({"eta": 0.0})
        return self.scale.mean({"eta": total}) + at_zero * (self.weights.sum() - 1)

    def merged(self, ignoring: Collection[str] = ()) -> "Average":
        """Rows that are predicted alike as one, with their total weight."""
        model, design = self.fitted.model, self.fitted.model.design
        seen = [name for b in model.groups if self.grouping.keeps_own(b) for name in b.terms.by]
        seen += [*design.offset_columns, design.roles.se or ""]
        seen += [design.roles.weights or ""] * (design.roles.weights_are == "precisions")
        seen += [design.series.time] if design.series and design.series.visits else []
        columns = [self.frame[name] for name in design.predictors if name not in ignoring]
        columns += [self.as_seen[name] for name in seen if name in self.as_seen]
        kinds = np.zeros(len(self.frame), dtype=np.int64)
        for column in columns:
            kinds = pd.factorize(kinds * len(kinds) + pd.factorize(column)[0])[0]
            if kinds.max() + 1 == len(kinds):
                return self
        first = np.unique(kinds, return_index=True)[1]
        return self.of_rows(first, np.bincount(kinds, self.weights))

    def _with_nested(self, fixed: set[str], nestings: list[Nesting]) -> "Average":
        """The columns that are nested with the `fixed` ones take the values that go with those."""
        nesting = next((each for each in nestings if not fixed.isdisjoint(each.columns)), None)
        if nesting is None:
            return self
        table, weights = nesting.table(self.levels_alike)
        table = self.fitted.model.design.typical_rows({n: table[n].to_numpy() for n in table})
        given = [name for name in nesting.columns if name in fixed]
        free = [name for name in nesting.columns if name not in fixed]
        rows = self.merged(ignoring=free)
        keys = [pd.DataFrame({n: np.asarray(t[n]) for n in given}) for t in (rows.frame, table)]
        weights = weights / pd.Series(weights).groupby([keys[1][n] for n in given]).transform("sum")
        _check_size(keys[0].value_counts().mul(keys[1].value_counts()).sum())
        pairs = keys[0].reset_index(names="\0row").merge(keys[1].reset_index(names="\0kind"))
        if not len(pairs):
            values = (f"{name} = {keys[0][name][0]}" for name in given)
            raise ImpossibleError(f"These are nested, and no row has both: {listing(values)}.")
        row, kind = pairs["\0row"].to_numpy(), pairs["\0kind"].to_numpy()
        rows = rows.of_rows(row, rows.weights[row] * weights.to_numpy()[kind])
        rows = rows.with_columns({name: table[name].array.take(kind) for name in free})
        rest = [each for each in nestings if each is not nesting]
        return rows._with_nested(fixed | set(nesting.columns), rest)


def _assigned(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, values in columns.items():
        frame[name] = values
    return frame


def _check_size(size: float) -> None:
    if size > MOST_COMBINATIONS:
        raise ArgumentError(
            f"That would average {size:,.0f} combinations of levels, and the limit is "
            f"{MOST_COMBINATIONS:,}. Hold some columns fixed with at, or leave the rows as they "
            "are, with over='rows' and within."
        )
