"""Several outcomes as one: each row is repeated for each outcome that it has.

A made-up column says which, and every term gets columns of its own for each.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import Series
from stanreg._design.formula.expression import column_expression, column_of
from stanreg._design.terms.population import Population
from stanreg._design.terms.targets import for_targets
from stanreg._design.terms.variable import Variable


@dataclass(frozen=True)
class Outcomes:
    variables: tuple[Variable, ...]
    column: str  # that names each long row's outcome

    @classmethod
    def of(cls, variables: Collection[Variable], taken: Collection[str]) -> "Outcomes":
        column = "outcome"
        while column in taken:
            column += "_"
        return cls(tuple(variables), column)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.variables)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.variables for name in each.columns))

    @property
    def are_columns(self) -> bool:
        return all(column_of(each.tree) for each in self.variables)

    @cached_property
    def joint(self) -> Variable:
        """The one outcome of the long rows."""
        name = " + ".join(self.names)
        return Variable(name, column_expression(name), (), None, None)

    @property
    def series(self) -> Series:
        return Series(self.column, (f"row of {self.joint.name}",), None, self.names)

    @cached_property
    def indicators(self) -> tuple[Variable, ...]:
        sources = (f"{column_expression(self.column)} == {name!r}" for name in self.names)
        return tuple(
            Variable(n, s, (), None, None) for n, s in zip(self.names, sources, strict=True)
        )

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """Rows by outcomes, with NaN for a gap."""
        values = np.full((len(frame), len(self.variables)), np.nan)
        for column, variable in zip(values.T, self.variables, strict=True):
            seen = frame[variable.columns].notna().all(axis=1).to_numpy()
            column[seen] = variable.values(frame[seen])
        return values

    def stacked(self, frame: pd.DataFrame, with_values: bool, are_new: bool) -> pd.DataFrame:
        """The rows are numbered, and new ones apart from the fitted, with which they share
        nothing."""
        count, rows = len(self.variables), np.repeat(np.arange(len(frame)), len(self.variables))
        which = pd.Categorical.from_codes(
            np.arange(len(rows)) % count, pd.Index(self.names, dtype=object)
        )
        added = {self.column: which, self.series.within[0]: -1.0 - rows if are_new else 1.0 * rows}
        added |= {self.joint.name: self.values(frame).ravel()} if with_values else {}
        long = frame.drop(columns=self.columns if with_values else []).iloc[rows].assign(**added)
        levels = [long.index.get_level_values(level) for level in range(long.index.nlevels)]
        names = [long.index.name or "row"] if len(levels) == 1 else long.index.names
        return long.set_axis(pd.MultiIndex.from_arrays([*levels, which], names=[*names, "outcome"]))

    def spread(self, terms: Population) -> Population:
        """The columns that `terms.for_targets(names)` names, for the long rows."""
        count = len(self.variables)
        products = [()] * terms.intercept + [
            tuple((f + count, r) for f, r in p) for p in terms.products
        ]
        empty = for_targets(list(terms.empty), self.names)
        spread = tuple(((k, False), *product) for k in range(count) for product in products)
        variables = (*self.indicators, *terms.variables)
        return replace(
            terms,
            intercept=False,
            variables=variables,
            products=spread,
            targets=(),
            n_outcomes=count,
            empty=dict.fromkeys(empty, 0.0),
        )
