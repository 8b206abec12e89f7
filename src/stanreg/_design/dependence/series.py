"""The series within which residuals are correlated, and each row's time in its own."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stanreg._design.dependence.clock import Clock
from stanreg._design.dependence.stated import AR1, Dependence
from stanreg._design.table.calendar import Calendars, among, in_dates, labelled
from stanreg._design.table.columns import row_name
from stanreg._design.table.ids import combinations
from stanreg._errors import DataError, listing
from stanreg._types import Array

MOST_VISITS = 20
_LEAST_AT_A_VISIT = 3


@dataclass(frozen=True)
class Series:
    time: str
    within: tuple[str, ...]
    clock: Clock | None  # of AR(1) residuals
    visits: tuple[str, ...] = ()  # of unstructured ones
    calendars: Calendars = field(default_factory=dict)  # of the time, if it counts years

    @property
    def columns(self) -> list[str]:
        return [self.time, *self.within]

    def times(self, frame: pd.DataFrame) -> Array:
        """In steps, or as positions among the visits. An unknown visit is NaN."""
        if self.clock:
            return self.clock.read(in_dates(frame[[self.time]], self.calendars)[self.time])
        codes, found = combinations(labelled(frame, self.calendars), (self.time,))
        places = [self.visits.index(v) if v in self.visits else np.nan for (v,) in found]
        return np.array([*places, np.nan])[codes]

    def codes(self, *frames: pd.DataFrame) -> Array:
        """The series of the rows of each frame in turn, numbered alike in all."""
        return _codes(self.within, frames)

    def require_visits(self, frame: pd.DataFrame) -> None:
        known = ~np.isnan(self.times(frame)) | frame[self.time].isna().to_numpy()
        if not known.all():
            first = int(np.argmin(known))
            raise DataError(
                f"{self.time!r} is {frame[self.time].iloc[first]} in "
                f"{row_name(frame.index, first)}, and the fit knows the spread only at "
                f"{listing(self.visits, MOST_VISITS)}."
            )

    def refuse_repeats(self, frame: pd.DataFrame) -> None:
        keys = pd.DataFrame({"series": self.codes(frame), "time": self.times(frame)})
        if (again := keys.duplicated().to_numpy()).any():
            frame, second = labelled(frame, self.calendars), int(np.argmax(again))
            first = int(np.argmax((keys == keys.iloc[second]).all(axis=1)))
            where = f"of one {' and '.join(self.within)}" if self.within else "of the one series"
            raise DataError(
                f"{row_name(frame.index, first).capitalize()} and {row_name(frame.index, second)} "
                f"have the same {self.time!r}, {frame[self.time].iloc[first]}, and are {where}. "
                "Average such rows, or name in within all the columns that tell the series apart."
            )


def learn_series(dependence: Dependence, frame: pd.DataFrame, calendars: Calendars) -> Series:
    time, within = dependence.columns[0], dependence.within
    calendars = among(calendars, [time])
    if isinstance(dependence.residuals, AR1):
        clock = Clock.learn(in_dates(frame[[time]], calendars)[time], _codes(within, (frame,)))
        series = Series(time, within, clock, (), calendars)
    else:
        visits = combinations(labelled(frame, calendars), (time,))[1]
        series = Series(time, within, None, tuple(v for (v,) in visits), calendars)
        check_visits(series, frame, f"visits in {time!r}", "subjects")
    series.refuse_repeats(frame)
    return series


def check_visits(series: Series, frame: pd.DataFrame, visits: str, subjects: str) -> None:
    """`visits` and `subjects` are the words for those."""
    count, n_subjects = len(series.visits), series.codes(frame).max() + 1
    remedy = " With times that are numbers, sr.AR1 takes any number." * (subjects == "subjects")
    if not 2 <= count <= MOST_VISITS:
        raise DataError(
            f"There are {count:,} {visits}, and a free covariance takes from 2 to "
            f"{MOST_VISITS}.{remedy}"
        )
    if n_subjects < count + 2:
        raise DataError(
            f"{n_subjects} {subjects} cannot show a free covariance of {count} {visits}.{remedy}"
        )
    sizes = np.bincount(series.times(frame).astype(int), minlength=count)
    if sizes.min() < _LEAST_AT_A_VISIT:
        raise DataError(
            f"Only {sizes.min()} of the {subjects} have {series.visits[np.argmin(sizes)]!r}, too "
            "few for a spread of its own. Leave it out."
        )


def _codes(within: tuple[str, ...], frames: tuple[pd.DataFrame, ...]) -> Array:
    if not within:
        return np.zeros(sum(map(len, frames)), dtype=int)
    known: dict[tuple[str, ...], int] = {}
    parts = []
    for codes, found in (combinations(frame, within) for frame in frames):
        parts.append(np.array([known.setdefault(ids, len(known)) for ids in found])[codes])
    return np.concatenate(parts)
