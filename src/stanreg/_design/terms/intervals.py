"""Outcomes that are known only to lie in an interval, or that are seen only above an entry.

Among typed rows an open end is infinite. Both limits are in the units of the outcome's column, and
are transformed as that is.
"""

import numpy as np
import pandas as pd

from stanreg._design.formula import expression
from stanreg._design.table.columns import as_numbers, row_name
from stanreg._design.table.roles import Roles
from stanreg._design.terms.variable import Variable
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

_LEFT, _RIGHT, _BETWEEN = -1, 1, 2


def limited_column(columns: list[str]) -> str:
    if len(columns) != 1:
        raise FormulaError(
            "upper and entry need an outcome that is one column, or a transform of one."
        )
    return columns[0]


def open_ends(lower: pd.Series, upper: pd.Series) -> tuple[Array, Array]:
    """A row that has neither end has a gap."""
    low, high = as_numbers(lower.mask(lower == -np.inf)), as_numbers(upper.mask(upper == np.inf))
    return np.where(np.isnan(low) & ~np.isnan(high), -np.inf, low), np.nan_to_num(high, nan=np.inf)


def finite_ends(frame: pd.DataFrame, column: str, upper: str | None) -> pd.DataFrame:
    """With an outcome that any transform can take."""
    return (
        frame.assign(**{column: frame[upper].where(frame[upper] < np.inf, frame[column])})
        if upper
        else frame
    )


def limits(
    outcome: Variable, roles: Roles, frame: pd.DataFrame, censored: Array | None
) -> tuple[Array, Array, Array, Array]:
    """Each row's outcome, side, upper end and entry, given the sides that any conditions say."""
    (column,), nowhere = outcome.columns, np.full(len(frame), np.nan)
    recorded, sides = (
        frame[column].to_numpy(),
        np.zeros(len(frame), int) if censored is None else censored,
    )
    y, upper, entry = _transformed(outcome, recorded), nowhere, nowhere
    if roles.upper:
        _refuse(frame, frame[roles.upper] < recorded, roles.upper, "must not be below", column)
        upper = _transformed(outcome, frame[roles.upper].to_numpy())
        sides = np.select([upper == y, upper == np.inf, y == -np.inf], [0, _RIGHT, _LEFT], _BETWEEN)
        y, upper = np.where(sides == _LEFT, upper, y), np.where(sides == _BETWEEN, upper, np.nan)
    if roles.entry:
        begun = frame[roles.entry].to_numpy()
        lowest = np.where(np.isinf(recorded), frame[roles.upper or column], recorded)
        _refuse(
            frame,
            (begun > lowest) | ((begun == lowest) & (sides != _BETWEEN)),
            roles.entry,
            "must be below",
            column,
        )
        entry = _transformed(outcome, begun)
        entry[np.isinf(entry)] = np.nan
        since = (sides == _LEFT) & ~np.isnan(entry)
        y, upper, sides = (
            np.where(since, entry, y),
            np.where(since, y, upper),
            np.where(since, _BETWEEN, sides),
        )
    if (bad := ~np.isfinite(y) | (upper < y) | (entry > y)).any():
        raise DataError(
            f"With upper or entry, {outcome.name} must be finite and rise with {column!r}, unlike "
            f"in {row_name(frame.index, int(np.argmax(bad)))}."
        )
    return y, sides, upper, entry


def _transformed(outcome: Variable, values: Array) -> Array:
    learned = dict(zip(expression.transform_calls(outcome.tree), outcome.transforms, strict=True))
    with np.errstate(all="ignore"):
        result = expression.evaluate_numbers(
            outcome.tree, pd.DataFrame({outcome.columns[0]: values}), learned
        )
    return np.where(np.isinf(values), values, result)


def _refuse(frame: pd.DataFrame, bad: Array | pd.Series, name: str, rule: str, column: str) -> None:
    if bad.any():
        row = frame.iloc[first := int(np.argmax(bad))]
        raise DataError(
            f"{name!r} {rule} {column!r}, but {row_name(frame.index, first)} has {row[name]:g} "
            f"and {row[column]:g}."
        )
