"""The first pass: a count of the rows, and a sample of them that shows all that a design needs.

The sample is random, but for some witnesses. Within each kind of outcome, those are a row for
every level and cell of each term, and the rows at either end of each number's range.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanreg._arrow import joined_levels
from stanreg._design.learn import MOST_COLUMNS
from stanreg._design.table.columns import as_numbers
from stanreg._types import Array

SAMPLED_ROWS = 20_000
_FEW_VALUES = 50  # a column of numbers with no more is watched value by value
_GLANCE = 1000  # rows


@dataclass(frozen=True)
class Watch:
    """What the witnesses must show."""

    terms: Sequence[Sequence[str]]  # the columns of each
    outcome: Sequence[str]  # the columns that say what kind of outcome a row has
    categories: frozenset[str]  # columns of numbers that are the levels of a category
    weights: str | None


@dataclass(frozen=True, eq=False)
class Census:
    watch: Watch
    n_rows: int
    n_incomplete: int
    gaps: tuple[str, ...]  # the columns that have any
    n_used: int  # complete rows, of a weight other than zero
    sample: pd.DataFrame
    lots: Array  # a random number for each row of the sample; those of the lowest stay in it

    @classmethod
    def of(cls, part: pd.DataFrame, watch: Watch) -> "Census":
        gaps = {name: gap for name in part.columns if (gap := _is_gap(part[name])).any()}
        incomplete = np.logical_or.reduce([np.zeros(len(part), bool), *gaps.values()])
        used = part[~incomplete] if gaps else part
        if watch.weights and not (weights := as_numbers(used[watch.weights])).all():
            used = used[weights != 0]
        seed = pd.util.hash_pandas_object(used[:8].astype(str)).tolist()
        lots = np.random.default_rng([len(used), *seed]).random(len(used))
        counts = len(part), int(incomplete.sum()), tuple(gaps), len(used)
        return cls(watch, *counts, *_selected(used, lots, watch))

    def __add__(self, other: "Census") -> "Census":
        samples = [each.sample for each in (self, other) if len(each.sample)] or [self.sample]
        return Census(
            self.watch,
            self.n_rows + other.n_rows,
            self.n_incomplete + other.n_incomplete,
            tuple(dict.fromkeys(self.gaps + other.gaps)),
            self.n_used + other.n_used,
            *_selected(_concatenated(samples), np.r_[self.lots, other.lots], self.watch),
        )


def _concatenated(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """pandas would turn a category into plain values where the parts' levels differ."""
    parts = [part.copy(deep=False) for part in parts]
    for name, dtype in parts[0].dtypes.items():
        if all(isinstance(part[name].dtype, pd.CategoricalDtype) for part in parts):
            levels = joined_levels([part[name].cat.categories for part in parts], _as_pandas_sorts)
            for part in parts:
                part[name] = part[name].cat.set_categories(levels, dtype.ordered)
    return pd.concat(parts)


def _as_pandas_sorts(levels: Collection[Any]) -> list[Any]:
    return list(pd.Categorical(list(levels)).categories)


def _is_gap(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return column.isna().to_numpy()
    codes, distinct = pd.factorize(column)
    return np.array([*(isinstance(v, str) and not v.strip() for v in distinct), True])[codes]


def _selected(rows: pd.DataFrame, lots: Array, watch: Watch) -> tuple[pd.DataFrame, Array]:
    if len(rows) <= SAMPLED_ROWS:
        return rows, lots
    drawn = np.argpartition(lots, SAMPLED_ROWS)[:SAMPLED_ROWS]
    kept = np.union1d(drawn, _witnesses(rows.reset_index(drop=True), watch))
    return rows.iloc[kept].copy(), lots[kept]


def _witnesses(rows: pd.DataFrame, watch: Watch) -> Array:
    """Positions. With those, a level that has any events has one in the sample too."""
    discrete = {name for name in rows.columns if name in watch.categories or _is_few(rows[name])}
    kinds = [rows[name] if name in discrete else rows[name] == 0 for name in watch.outcome]
    kinds = [kind for kind in kinds if 1 < kind.nunique() <= _FEW_VALUES]
    found = []
    for columns in dict.fromkeys([*map(tuple, watch.terms), *((name,) for name in rows.columns)]):
        keys = kinds + [rows[name] for name in columns if name in discrete]
        numbers = [name for name in columns if name not in discrete]
        if not keys:
            found += [[rows[name].argmin(), rows[name].argmax()] for name in numbers]
            continue
        cells = rows.groupby(keys, sort=False, observed=True)
        ends = [end() for name in numbers for end in (cells[name].idxmin, cells[name].idxmax)]
        # Far more cells than a design has room for are identifiers, or numbers written as text.
        most = (MOST_COLUMNS + 1) * (2 if kinds else 1)
        found += [each.to_numpy()[:most] for each in [cells.head(1).index, *ends]]
    return np.concatenate(found).astype(int)


def _is_few(column: pd.Series) -> bool:
    if column.dtype.kind not in "iufM":
        return True
    return all(values.nunique() <= _FEW_VALUES for values in (column[:_GLANCE], column))
