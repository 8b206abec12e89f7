"""The one grammar of dates written as text. Patterns tell the spelling, and pandas parses it.

A time counts as its clock showed it, in whatever zone, so a day is the same day everywhere.
"""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import DataError

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
)
_DAY, _YEAR, _SHORT = r"(\d\d?)(?:st|nd|rd|th)?", r"([12]\d{3})", r"(\d\d)"
_CLOCK = re.compile(
    r"(?i)(?:,? +|[T:])([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?|60))? ?([ap]m)?"
    r" ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
# A spelling, and the format of its groups. The fields 1 and 2 are the day and month, in some order.
_SPELLINGS = [
    (re.compile(_WEEKDAY + pattern, re.IGNORECASE), fields)
    for pattern, fields in [
        (rf"{_YEAR}[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?", "%Y %m %d"),
        (rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}", "1 2 %Y"),
        (rf"(\d\d?)[-/](\d\d?)[-/]{_SHORT}", "1 2 %y"),
        (rf"{_SHORT}\.{_SHORT}\.{_SHORT}", "1 2 %y"),
        (rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}", "%d %b %Y"),
        (rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*{_SHORT}", "%d %b %y"),
        (rf"{_MONTH}[-/ ]?{_DAY}[-/, ]+{_YEAR}", "%b %d %Y"),
        (rf"{_YEAR}[-/ ]?{_MONTH}[-/ ]?{_DAY}", "%Y %b %d"),
        (rf"{_MONTH}[-/, ]*{_YEAR}", "%b %Y"),
        (rf"{_MONTH}-{_SHORT}", "%b %y"),
        (rf"{_YEAR}[-/ ]?{_MONTH}", "%Y %b"),
        (rf"{_YEAR}(?:[-/](?=\d\d)|[- ]?M)(0?[1-9]|1[0-2])", "%Y %m"),
        (rf"(0?[1-9]|1[0-2])[-/]{_YEAR}", "%m %Y"),
        (rf"{_YEAR}[-_/:. ]?Q([1-4])", "%Y Q"),
        (rf"Q([1-4])[-_/ ]?{_YEAR}", "Q %Y"),
        (rf"([1-4])Q[- ]?{_YEAR}", "Q %Y"),
        (rf"{_YEAR}[- ]?W(\d\d?)()", "%G %V %u"),
    ]
]
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_KINDS = datetime.date | np.datetime64 | pd.Period
_GLANCE = 200


def is_date(value: object) -> bool:
    """Whether it is one, or is spelt as one."""
    return isinstance(value, _KINDS) or (isinstance(value, str) and _fields(value) is not None)


def are_dates(values: Sequence[Any]) -> bool:
    """Whether most of these distinct values are. The seasons 2009-10 and 2010-11 are no months."""
    sample = values[:_GLANCE]
    seasons = (_SEASON.fullmatch(str(value)) for value in sample)
    if len(sample) > 1 and all(
        each and (int(each[2]) - int(each[1])) % 100 == 1 for each in seasons
    ):
        return False
    return 2 * sum(map(is_date, sample)) > len(sample)


def parse(values: Sequence[Any], name: object, day_first: bool | None = None) -> pd.DatetimeIndex:
    """NaT where a value is no date. `name` is their column's."""
    found = np.full(len(values), np.datetime64("NaT"), "datetime64[us]")
    by_format: dict[str, list[tuple[int, list[str], float]]] = {}
    for place, value in enumerate(values):
        if isinstance(value, _KINDS):
            moment = value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
            found[place] = moment.tz_localize(None).to_datetime64()
        elif isinstance(value, str) and (fields := _fields(value)):
            by_format.setdefault(fields[0], []).append((place, *fields[1:]))
    if day_first is None:
        open_order = (row for form, rows in by_format.items() if form[0] == "1" for row in rows)
        day_first = _is_day_first({values[place]: parts for place, parts, _ in open_order}, name)
    for form, rows in by_format.items():
        places, parts, seconds = map(list, zip(*rows, strict=True))
        form = form.replace("1 2", "%d %m" if day_first else "%m %d")
        days = pd.to_datetime(list(map(" ".join, parts)), format=form, errors="coerce")
        found[places] = days.as_unit("us") + np.rint(np.multiply(seconds, 1e6)).astype("m8[us]")
    return pd.DatetimeIndex(found)


def if_all_dates(texts: Sequence[str]) -> pd.DatetimeIndex | None:
    """None unless each of these distinct texts is surely one date."""
    if not (len(texts) and is_date(texts[0]) and are_dates(texts)):
        return None
    try:
        dates = parse(texts, "")
    except DataError:
        return None
    return None if dates.hasnans else dates


def in_stated_order(frame: pd.DataFrame, day_first: bool) -> pd.DataFrame:
    """With dates in place of the columns of text in which the order matters."""
    for name in (name for name in frame if pd.api.types.infer_dtype(frame[name]) == "string"):
        codes, texts = pd.factorize(frame[name])
        fields = (_fields(text) for text in texts[:_GLANCE])
        if are_dates(texts) and any(each and each[0][0] == "1" for each in fields):
            if (dates := parse(texts.tolist(), name, day_first)).hasnans:
                raise DataError(
                    f"column {name!r} has {texts[dates.isna().argmax()]!r}, which is no date with "
                    f"the {'day' if day_first else 'month'} first."
                )
            frame[name] = dates.take(codes, fill_value=pd.NaT)
    return frame


def spelt(moment: datetime.datetime) -> str:
    return str(moment).removesuffix(" 00:00:00")


def _fields(text: str) -> tuple[str, list[str], float] | None:
    """The format and the fields of the day, and the seconds since its midnight."""
    text, seconds = text.strip(), 0.0
    if ":" in text and (clock := _CLOCK.search(text)):
        hour = int(clock[1]) % 12 + 12 * (clock[4][0] in "pP") if clock[4] else int(clock[1])
        text, seconds = (
            text[: clock.start()],
            3600 * hour + 60 * int(clock[2]) + float(clock[3] or 0),
        )
    for pattern, form in _SPELLINGS:
        if found := pattern.fullmatch(text):
            parts = [part or "1" for part in found.groups()]  # a week begins on its Monday
            if "Q" in form:
                place = form.split().index("Q")
                parts[place], form = str(3 * int(parts[place]) - 2), form.replace("Q", "%m")
            return form, parts, seconds
    return None


def _is_day_first(fields: dict[str, list[str]], name: object) -> bool:
    """From a field above 12. Those who write dots put the day first."""
    by_day, by_month = (
        next((text for text, parts in fields.items() if int(parts[k]) > 12), None) for k in (0, 1)
    )
    if by_day and by_month:
        raise DataError(
            f"Column {name!r} has the day first in {by_day!r}, and the month first in "
            f"{by_month!r}. Write all its dates in one way."
        )
    if by_day and all(len(year) == 2 and 1 <= int(year) <= 31 for *_, year in fields.values()):
        firsts, _, lasts = map(set, zip(*fields.values(), strict=True))
        if len(lasts) > len(firsts):  # as days do, and years seldom
            raise DataError(
                f"In column {name!r}, {by_day!r} may have the day or the year first. Read the file "
                "with day_first=True (--day-first), or write dates as 2024-01-31."
            )
    unsure = (
        text for text, (a, b, _) in fields.items() if int(a) != int(b) and "." not in text[:3]
    )
    if not (by_day or by_month) and (text := next(unsure, None)):
        raise DataError(
            f"In column {name!r}, {text!r} may have the day or the month first. Read the file with "
            "day_first=True (--day-first) or day_first=False (--month-first), convert the column "
            "with pd.to_datetime, or write dates as 2024-01-31."
        )
    return not by_month
