"""Rows that sum up other rows, found by their label or by plain arithmetic."""

import re

import numpy as np
import pandas as pd

from stanreg._errors import DataError, listing
from stanreg._types import Array

_MOST_COLUMNS, _LONGEST_GROUP, _FOOT = 20, 5_000, 4
_ROUNDING = 1e-3  # of a total, whose figures were each rounded
_LABEL = re.compile(
    r"(All|(?i:(grand |sub-?)?tota(ls?|le|al)|sum|summe|somme|gesamt|overall|mean|average|median))"
    r"\s*(\(.*\))?:?"
)


def check_totals(frame: pd.DataFrame, lines: Array) -> None:
    remedy = (
        "Delete that line and any others like it. If it is an observation, read the file with "
        "keep_totals=True (--keep-totals)."
    )
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"][:_MOST_COLUMNS]
    if len(frame) < 3 or not numeric:
        return
    for name, text in [pair for pair in frame.iloc[-1].items() if isinstance(pair[1], str)][:1]:
        if _LABEL.fullmatch(text) and (frame[name] == text).sum() == 1:
            raise DataError(f"line {lines[-1]} ({text!r}) looks like a total or a mean. {remedy}")
    columns = [frame[name].to_numpy(float) for name in numeric]
    with np.errstate(all="ignore"):
        row = _summary_of_all(columns)
        for step in (1, -1):  # a subtotal follows its group, or leads it
            if row is None and (found := _subtotal([x[::step] for x in columns])) is not None:
                row = range(len(frame))[::step][found]
    if row is not None:
        filled = listing(frame[numeric].iloc[row].dropna().index, 4)
        raise DataError(
            f"line {lines[row]} holds the totals or means of other rows, in {filled}. {remedy}"
        )


def _summary_of_all(columns: list[Array]) -> int | None:
    """Totals may stand anywhere. Means stand first, or last but for some further summaries."""
    size = len(columns[0])
    largest = {int(np.argmax(np.nan_to_num(np.abs(values)))) for values in columns[:3]}
    claims = [(row, size, row == 0) for row in [0, *largest] if size > 3]
    claims += [(row, row + 1, True) for row in range(max(size - _FOOT, 3), size)]
    found = (row for row, end, means in claims if _sums_up([x[:end] for x in columns], row, means))
    return next(found, None)


def _subtotal(columns: list[Array]) -> int | None:
    """The first, if the next group has one too. A grand total may come before both."""
    for start in (0, 1):
        first = _end_of_group(columns, start)
        second = first and _end_of_group(columns, first + 1)
        # A design that is repeated repeats any chance sum.
        if first and second and any(abs(x[first] - x[second]) > 0 for x in columns):
            return first
    return None


def _end_of_group(columns: list[Array], start: int) -> int | None:
    parts = np.array([values[start : start + _LONGEST_GROUP] for values in columns])
    is_sum = np.isclose(2 * parts, np.nancumsum(parts, axis=1), _ROUNDING, 0) | np.isnan(parts)
    rows = np.flatnonzero(is_sum.all(axis=0) & ((np.abs(parts) > 0).sum(axis=0) > 1)).tolist()
    return next((start + row for row in rows if _sums_up(list(parts[:, : row + 1]), row)), None)


def _sums_up(columns: list[Array], row: int, means: bool = False) -> bool:
    """Whether each column that the row fills has the others' sum or rounded mean there. In two of
    them that must be news: not zero, not a value of another row, and not a design's centre."""
    telling = 0
    for values in (values for values in columns if np.isfinite(values[row])):
        value, others = values[row], np.delete(values, row)
        if len(others := others[np.isfinite(others)]) < 2:
            return False
        is_new, mean = value != 0 and value not in others, others.mean()
        if np.isclose(value, others.sum(), _ROUNDING, 0):
            telling += is_new
        elif means and np.isclose(value, [round(mean, k) for k in range(13)], 1e-7, 0).any():
            has_more_digits = value % 1 > 0 and not (others % 1).any()
            is_close = has_more_digits or abs(value - mean) < others.std() / 100
            mirrored = (ordered := np.sort(others)) + ordered[::-1]
            telling += is_new and is_close and np.ptp(mirrored) > others.std() / 100
        else:
            return False
    return telling > 1
