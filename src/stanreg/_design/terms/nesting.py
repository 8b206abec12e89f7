"""Categories that are nested in others, as drugs are in their routes.

Only some combinations of their levels can exist, and no average may run over the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.terms.population import Population
from stanreg._design.terms.variable import bare_column
from stanreg._types import Array

_GLANCE = 200  # rows that show at once if two columns are crossed


@dataclass(frozen=True)
class Nesting:
    """Each of the `combinations` has a value for each column, and so many observations."""

    columns: tuple[str, ...]  # from the outermost to the innermost
    combinations: tuple[tuple[Any, ...], ...]
    counts: tuple[float, ...]

    def table(self, levels_alike: bool) -> tuple[pd.DataFrame, Array]:
        """With weights: the counts, or else equal ones for the levels within each outer level."""
        table = pd.DataFrame(self.combinations, columns=list(self.columns))
        if not levels_alike:
            return table, np.array(self.counts)
        weights = np.ones(len(table))
        for depth in range(1, len(self.columns)):
            within = table.groupby(list(self.columns[:depth]))[self.columns[depth]]
            weights /= within.transform("nunique").to_numpy()
        return table, weights


def learn_nestings(
    blocks: Sequence[Population], frame: pd.DataFrame, counts: Array
) -> tuple[Nesting, ...]:
    """A column is nested in another if its level decides the other's. It is so too if the formula
    has it only within the other, as in a/b, and some of their combinations have no row."""
    names = {
        bare_column(variable.tree): variable for terms in blocks for variable in terms.variables
    }
    codes = {
        name: pd.factorize(frame[name])[0]
        for name, variable in names.items()
        if name and (variable.levels or _has_two_values(frame[name].to_numpy()))
    }
    terms = [
        {column for variable in variables for column in variable.columns}
        for block in blocks
        for variables, _ in block.by_term
    ]
    outer: dict[str, list[str]] = {}
    for inner, other in permutations(codes, 2):
        with_other = [inner in term for term in terms if other in term]
        only_within = all(other in term for term in terms if inner in term) and not all(with_other)
        if _is_nested(codes[inner], codes[other], only_within):
            outer.setdefault(inner, []).append(other)
    sets = dict.fromkeys(frozenset([inner, *others]) for inner, others in outer.items())
    weights, nestings = pd.Series(counts), []
    for members in (each for each in sets if not any(each < other for other in sets)):
        columns = sorted((n for n in codes if n in members), key=lambda n: len(outer.get(n, ())))
        totals = weights.groupby([np.asarray(frame[name]) for name in columns]).sum()
        nestings.append(Nesting(tuple(columns), tuple(totals.index), tuple(totals.tolist())))
    return tuple(nestings)


def _has_two_values(values: Array) -> bool:
    return all(len(pd.unique(some)) <= 2 for some in (values[:_GLANCE], values))


def _is_nested(inner: Array, outer: Array, only_within: bool) -> bool:
    def cells(rows: slice) -> int:
        return len(pd.unique(inner[rows].astype(np.int64) * len(outer) + outer[rows]))

    if only_within:
        return cells(slice(None)) < (inner.max() + 1) * (outer.max() + 1)
    # Codes are in order of appearance, so the largest in any first rows counts their levels.
    return all(cells(rows) == inner[rows].max() + 1 for rows in (slice(_GLANCE), slice(None)))
