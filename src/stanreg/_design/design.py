"""The recipe that turns rows of a table into a design matrix, the same way for every row."""

import itertools
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.columns import as_frame, as_numbers, match_levels, respelt, row_name
from stanreg._design.expression import require
from stanreg._design.factor import Factor
from stanreg._errors import DataError, listing, warn
from stanreg._types import Array

_ROLE_DEFAULTS = {"weights": 1.0, "offset": 0.0, "trials": 1.0}


@dataclass(frozen=True)
class Column:
    """What is remembered of a column of the table."""

    text: bool
    typical: float | str  # the mean, or the commonest level
    span: list[Any]  # the least and greatest value, or every level
    discrete: bool


@dataclass(frozen=True)
class Rows:
    """A table as arrays. X has no column for the intercept."""

    X: Array
    y: Array
    weights: Array
    offset: Array
    trials: Array


@dataclass(frozen=True)
class Design:
    formula: str
    intercept: bool
    outcome: Factor
    true_false: bool  # the outcome came as booleans
    factors: list[Factor]
    products: list[list[tuple[int, bool]]]  # of (factor, whether it drops a level)
    empty: dict[str, float]  # interactions that were constant, and so have no coefficient
    columns: dict[str, Column]
    roles: dict[str, str]  # what the user gave for "weights", "offset" and "trials"
    offset: Factor | None

    @cached_property
    def _labelled(self) -> list[tuple[str, list[str]]]:
        """Every column's name, and the table's columns behind it. The first factor runs fastest."""
        return [
            (":".join(parts[::-1]), [c for f, _ in product for c in self.factors[f].columns])
            for product in self.products
            for parts in itertools.product(*(self.factors[f].labels(r) for f, r in product[::-1]))
        ]

    @cached_property
    def _all_names(self) -> list[str]:
        return [name for name, _ in self._labelled]

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        return dict(self._labelled)

    @cached_property
    def names(self) -> list[str]:
        """The columns of X."""
        return [name for name in self._all_names if name not in self.empty]

    @property
    def coefficients(self) -> list[str]:
        return ["Intercept"] * self.intercept + self.names

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(c for factor in self.factors for c in factor.columns))

    def matrix(self, frame: pd.DataFrame) -> Array:
        X = np.empty((len(frame), len(self._all_names)), order="F")
        start = 0
        for product in self.products:
            block, *others = (self.factors[f].encode(frame, reduced) for f, reduced in product)
            for other in others:
                block = (other[:, :, None] * block[:, None, :]).reshape(len(frame), -1)
            X[:, start : (start := start + block.shape[1])] = block
        if not self.empty:
            return X
        empty = np.isin(self._all_names, list(self.empty))
        if (reached := ~np.isclose(X[:, empty], list(self.empty.values())).all(axis=0)).any():
            names = listing(np.array(list(self.empty))[reached].tolist())
            warn(f"No fitted row told of {names}. These predictions take them to be zero.")
        return X[:, ~empty]

    def rows(self, frame: pd.DataFrame, outcome: bool = True) -> Rows:
        """`frame` is the fitted data or comes from `conform`, and has no gaps."""
        y = self.outcome.values(frame).astype(float) if outcome else np.zeros(len(frame))
        return Rows(self.matrix(frame), y, *(self.role(frame, role) for role in _ROLE_DEFAULTS))

    def role(self, frame: pd.DataFrame, role: str) -> Array:
        if role == "offset" and self.offset:
            return self.offset.values(frame)
        if self.roles.get(role) in frame.columns:
            return frame[self.roles[role]].to_numpy()
        return np.full(len(frame), _ROLE_DEFAULTS[role])

    def conform(self, data: Any, outcome: bool) -> pd.DataFrame:
        """New data, with the columns that the model needs typed as they were in the fit."""
        if isinstance(data, pd.Series) and data.name not in self.columns:
            data = data.to_frame().T  # a single row
        table = respelt(as_frame(data), self.columns)
        needed = self.predictors + (self.outcome.columns if outcome else [])
        needed += self.offset.columns if self.offset else []
        needed += [self.roles["trials"]] if "trials" in self.roles else []
        given = {name: pick(table, name) for name in needed}
        columns = {n: as_numbers(c) for n, c in given.items() if not self.columns[n].text}
        complete = ~np.logical_or.reduce([pd.isna(column.array) for column in given.values()])
        for name in (name for name in given if name not in columns):
            levels = self.columns[name].span
            codes = match_levels(given[name], levels, complete)
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
        frame = pd.DataFrame(columns, index=table.index, copy=False)
        check_roles(frame, self.roles)
        return frame

    def typical_rows(self, given: dict[str, Any]) -> pd.DataFrame:
        """Rows with the `given` values, the other columns typical, and a single trial."""
        values: dict[str, Any] = {name: kept.typical for name, kept in self.columns.items()}
        values |= {self.roles["trials"]: 1.0} if "trials" in self.roles else {}
        return self.conform(values | given, outcome=False)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Design":
        rebuilt: dict[str, Any] = {
            "outcome": Factor(**saved["outcome"]),
            "offset": saved["offset"] and Factor(**saved["offset"]),
            "factors": [Factor(**factor) for factor in saved["factors"]],
            "products": [[tuple(part) for part in product] for product in saved["products"]],
            "columns": {name: Column(**column) for name, column in saved["columns"].items()},
        }
        return cls(**(saved | rebuilt))


def pick(table: pd.DataFrame, name: str) -> pd.Series:
    column = table[require(name, table.columns)]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"The data have {column.shape[1]} columns called {name!r}. Rename them.")
    return column


def check_roles(frame: pd.DataFrame, roles: dict[str, str]) -> None:
    for role, name in roles.items():
        if role == "offset" or name not in frame.columns:
            continue
        values = frame[name].to_numpy()
        bad = (values < 0) | ((role == "trials") & ((values % 1 > 0) | (values >= 2**31)))
        if bad.any():
            rule = "whole numbers from 0 to 2**31" if role == "trials" else "zero or more"
            raise DataError(
                f"The {role} in {name!r} must be {rule}, but "
                f"{row_name(frame.index, int(np.argmax(bad)))} has {values[bad][0]:g}."
            )
