"""The ticks along a predictor."""

from typing import Any

import matplotlib.dates as mdates
import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from stanreg._design.table.calendar import Calendar


class _Dates(Locator):
    """Round dates, on an axis that counts years."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self.of_dates = calendar, mdates.AutoDateLocator(minticks=3, maxticks=8)

    def __call__(self) -> Any:
        assert self.axis is not None
        ends = self.calendar.dates(self.axis.get_view_interval()).tz_localize("UTC")
        ticks = mdates.num2date(self.of_dates.tick_values(*ends.to_pydatetime()))
        return self.calendar.read("", ticks)


class _Labels(Formatter):
    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Any) -> list[str]:
        """With no finer a unit than the ticks need."""
        dates = self.calendar.dates(values)
        form = "%Y" if dates.is_year_start.all() else "%b\n%Y"
        form = form if dates.is_month_start.all() else "%d %b\n%Y"
        return list(dates.strftime(form if dates.is_normalized else "%H:%M\n%d %b"))


def mark(axis: Axis, calendar: Calendar | None) -> None:
    """As dates, or else at round numbers, among which 1937.5 is not."""
    if calendar:
        axis.set_major_locator(_Dates(calendar))
        axis.set_major_formatter(_Labels(calendar))
    else:
        is_years = np.abs(axis.get_view_interval()).min() > 1000
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=bool(is_years)))
