"""Times as numbers of typical steps, whether they come as numbers or as dates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanreg._dates import parse
from stanreg._errors import DataError
from stanreg._types import Array

_DIGITS = 9  # of a gap, so that rounding error makes no new length


@dataclass(frozen=True)
class Clock:
    """A prior on the correlation across one `step` is the same in any unit of time."""

    counts: str  # "numbers", "months" or "seconds"
    unit: float  # of those, one of a number or the commonest gap between dates
    step: float  # the median gap, in units
    shows_sign: bool  # every gap is a whole number of steps, so a correlation may be negative

    @classmethod
    def learn(cls, column: pd.Series, series: Array) -> "Clock":
        """The gaps are taken within each of the `series`."""
        counts = "numbers"
        if isinstance(values := _values(column), pd.DatetimeIndex):
            monthly = values.day.nunique() == 1 or values.is_month_end.all()
            counts = "months" if monthly and len(set(values.time)) == 1 else "seconds"
        times = _counted(values, counts)
        order = np.lexsort([times, series])
        gaps = np.diff(times[order])[np.diff(series[order]) == 0]
        if not len(gaps := gaps[gaps > 0]):
            raise DataError(
                f"No series has two times in {column.name!r}, so nothing shows a correlation."
            )
        unit = 1.0 if counts == "numbers" else float(pd.Series(gaps).mode()[0])
        step = float(np.quantile(gaps, 0.5, method="lower")) / unit
        return cls(counts, unit, step, step % 2 == 1 and not (gaps / unit % step).any())

    def read(self, column: pd.Series) -> Array:
        values = _values(column)
        if isinstance(values, pd.DatetimeIndex) == (self.counts == "numbers"):
            kind = "numbers" if self.counts == "numbers" else "dates"
            raise DataError(
                f"The times in {column.name!r} must be {kind}, as they were in the fit."
            )
        return _counted(values, self.counts) / (self.unit * self.step)

    def per_unit(self, correlation: Array) -> Array:
        """From that across a step."""
        return np.sign(correlation) * np.abs(correlation) ** (1 / self.step)


def gaps_of(earlier: Array, later: Array) -> Array:
    return np.round(later - earlier, _DIGITS)


def _values(column: pd.Series) -> Array | pd.DatetimeIndex:
    if column.dtype.kind == "f":
        return column.to_numpy()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    codes, labels = pd.factorize(np.asarray(column))
    if not np.isnan(numbers := np.asarray(pd.to_numeric(labels, errors="coerce"), float)).any():
        return numbers[codes]
    dates = parse(labels.tolist(), column.name)
    if dates.isna().any():
        raise DataError(
            f"The times in {column.name!r} must be numbers, or dates such as 2024-01-31, and one "
            f"is {labels[np.argmax(dates.isna() & np.isnan(numbers))]!r}."
        )
    return dates[codes]


def _counted(values: Array | pd.DatetimeIndex, counts: str) -> Array:
    if not isinstance(values, pd.DatetimeIndex):
        return values
    if counts == "months":
        return np.asarray(12.0 * values.year + values.month)
    return np.asarray((values - pd.Timestamp(0)).total_seconds())
