"""A column of dates as numbers: the years since its first fitted date."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stanreg import _dates as dates
from stanreg._design.table.columns import as_dates, as_numbers, refuse_rows
from stanreg._types import Array

_DAY = 86_400_000  # milliseconds
YEAR = 365.25 * _DAY
_FARTHEST = 1000  # years. A larger number is a year, or a spreadsheet's count of days.


@dataclass(frozen=True)
class Calendar:
    origin: str

    def years(self, column: pd.Series) -> Array:
        """Numbers are years already."""
        if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float"):
            years = as_numbers(column)
            refuse_rows(column, np.abs(years) > _FARTHEST, "holds dates, such as '2024-01-31'")
            return years
        return (as_dates(column) - np.datetime64(self.origin)) / np.timedelta64(1, "ms") / YEAR

    def read(self, name: str, values: Any) -> Any:
        """A value or several that a user gives for the column, as years."""
        years = self.years(pd.Series(values if np.ndim(values) else [values], name=name))
        return years.tolist() if np.ndim(values) else float(years[0])

    def dates(self, years: Any) -> pd.DatetimeIndex:
        elapsed = np.rint(np.asarray(years, float) * YEAR).astype("timedelta64[ms]")
        return pd.DatetimeIndex(np.datetime64(self.origin, "us") + elapsed)

    def labels(self, years: Any) -> pd.Categorical:
        """In the order of time."""
        codes, distinct = pd.factorize(self.dates(years), sort=True)
        return pd.Categorical.from_codes(codes, pd.Index(map(dates.spelt, distinct), dtype=object))

    def grid(self, first: float, last: float, count: int) -> Array:
        """Whole days or else seconds apart, if there are enough."""
        step = _DAY if (last - first) * YEAR >= count * _DAY else 1000
        grid = np.rint(np.linspace(first, last, count) * YEAR / step) * step / YEAR
        return np.unique(np.clip(grid, first, last))


Calendars: TypeAlias = Mapping[str, Calendar]  # by column


def among(calendars: Calendars | None, names: Any) -> Calendars:
    return {name: calendar for name, calendar in (calendars or {}).items() if name in names}


def in_years(frame: pd.DataFrame) -> tuple[pd.DataFrame, Calendars]:
    dated = {name: column for name, column in frame.items() if column.dtype.kind == "M"}
    calendars = {name: Calendar(dates.spelt(column.min())) for name, column in dated.items()}
    years = {name: calendars[name].years(column) for name, column in dated.items()}
    return frame.assign(**years) if years else frame, calendars


def in_dates(frame: pd.DataFrame, calendars: Calendars) -> pd.DataFrame:
    return frame.assign(**{n: each.dates(frame[n]) for n, each in among(calendars, frame).items()})


def labelled(frame: pd.DataFrame, calendars: Calendars) -> pd.DataFrame:
    """With the dates as levels."""
    if not calendars:
        return frame
    return frame.assign(**{n: each.labels(frame[n]) for n, each in among(calendars, frame).items()})
