"""The columns of a statistical package's file, with what the file says about them, as a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stanreg._errors import DataError, listing, warn
from stanreg._tables.cells import PADDING
from stanreg._tables.header import clean_names
from stanreg._tables.labels import apply_labels

DAY = 86_400  # seconds
_FARTHEST_DATE = 10_000 * 365 * DAY  # from an epoch
_COLUMNS_NAMED = 50  # in a warning, which has to show whether a model's columns are among them


class Epoch(NamedTuple):
    """How numbers stand for dates."""

    origin: str
    unit: float  # in seconds
    in_utc: bool = False


class StoredColumn(NamedTuple):
    """A column in which the values that the file declares missing are gaps already."""

    name: str
    values: pd.Series
    labels: Mapping[Any, str] | None = None
    nominal: bool = False  # the file says that the codes have no order
    epoch: Epoch | None = None


def to_table(variables: Sequence[StoredColumn]) -> pd.DataFrame:
    if not variables:
        raise DataError("it has no columns.")
    if not len(variables[0].values):
        raise DataError("it has no rows.")
    names = clean_names([variable.name for variable in variables])
    if "" in names:
        raise DataError(f"column {names.index('') + 1} has no name. Name it.")
    columns = {}
    doubts: dict[str, dict[str, str]] = defaultdict(dict)
    for name, variable in zip(names, variables, strict=True):
        column = _tidy(variable.values)
        if variable.labels:
            column, examples = apply_labels(column, variable.labels, variable.nominal)
            for message, example in examples.items():
                doubts[message][name] = example
        if variable.epoch and column.dtype.kind in "iuf":
            column = _as_dates(column, variable.epoch)
        columns[name] = column
    for message, examples in doubts.items():  # once for a file, however many columns it has
        (first, example), *others = examples.items()
        also = f", and likewise {listing(dict(others), _COLUMNS_NAMED)}" if others else ""
        warn(message.format(f"{first!r} ({example}){also}"))
    return pd.DataFrame(columns, copy=False)


def _tidy(column: pd.Series) -> pd.Series:
    """Text without padding. Empty text is a gap, as it is in Stata and SAS."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if pd.api.types.infer_dtype(column) != "string" or column.isna().all():
        return column.astype(float) if column.dtype.kind == "O" else column
    texts = column.str.strip(PADDING)
    return texts.mask(texts == "")


def _as_dates(column: pd.Series, epoch: Epoch) -> pd.Series:
    seconds = column.to_numpy(float) * epoch.unit
    if (np.abs(seconds) > _FARTHEST_DATE).any():  # then they are no dates, whatever the format
        return column
    elapsed = np.round(seconds * 1e6).astype("timedelta64[us]")
    dates = pd.Series(np.datetime64(epoch.origin, "us") + elapsed)
    return dates.dt.tz_localize("UTC") if epoch.in_utc else dates
