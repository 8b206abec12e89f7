"""Grouping columns. Any value can be an id, and new data may hold ids that the fit did not."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from stanreg._design.table.columns import (
    as_categories,
    interpret,
    level_name,
    match_levels,
    row_name,
)
from stanreg._errors import DataError
from stanreg._types import Array

# Fractions can name groups, as the doses 0.5, 1 and 2 do, if there are few and they repeat.
_MOST_FRACTIONAL_IDS = 20
_LEAST_ROWS_PER_FRACTIONAL_ID = 2

_MIDNIGHT = re.compile(r"^(\d{4}-\d\d-\d\d) 00:00:00$")
# Letters, with perhaps a number after them, as in "St Mary's" and "Site 3".
_LETTERS = re.compile(r"[^\W\d_]+")
_NAME = re.compile(r"(?:[^\W\d_]++[\W_]*+)++\d*")
_SHORTEST_WORD = 3


def as_ids(column: pd.Series) -> pd.Categorical:
    """A column's values as levels. A day is one level as a date, as a timestamp and as text."""
    if column.dtype.kind == "f":
        interpret(column, declared_category=True)  # refuses floats that have lost digits
    ids = as_categories(column)
    names = pd.Index([_MIDNIGHT.sub(r"\1", name) for name in ids.categories], dtype=object)
    recode, levels = pd.factorize(names)
    return pd.Categorical.from_codes(np.append(recode, -1)[ids.codes], levels)


def match_ids(column: pd.Series, levels: list[str]) -> pd.Categorical:
    """New ids, spelt as the fitted `levels` that they equal. Unseen ones follow those levels."""
    ids = as_ids(column)
    by_value = column if column.dtype.kind in "iuf" else pd.Series(ids)
    codes = match_levels(by_value, levels, needed=False)
    unseen = (codes < 0) & (ids.codes >= 0)
    new, positions = np.unique(ids.codes[unseen], return_inverse=True)
    if len(new):
        _refuse_misspelt(column, ids, ids.categories[new], levels)
    codes[unseen] = len(levels) + positions
    return pd.Categorical.from_codes(codes, pd.Index([*levels, *ids.categories[new]], dtype=object))


def learn_ids(column: pd.Series) -> pd.Categorical:
    """A column's values as levels, unless two of them look like one id typed in two ways."""
    ids = as_ids(column)
    if column.dtype.kind in "biufM":
        return ids
    levels = list(ids.remove_unused_categories().categories)
    plain, seen = _plain_spelling(levels), dict[str, str]()
    for level in levels:
        if (twin := seen.setdefault(plain(level), level)) != level:
            raise DataError(
                f"Column {column.name!r} has the ids {twin!r} ({_first_row(column, ids, twin)}) "
                f"and {level!r} ({_first_row(column, ids, level)}), which differ only in case or "
                "spaces. Spell them alike if they are one group, or rename one if they are two."
            )
    return ids


def refuse_continuous(column: pd.Series) -> None:
    if column.dtype.kind != "f":
        return
    values = column.dropna().to_numpy(dtype=float)
    fractions = values[values != np.round(values)]
    most = min(_MOST_FRACTIONAL_IDS, len(values) / _LEAST_ROWS_PER_FRACTIONAL_ID)
    if len(fractions) and (distinct := len(np.unique(values))) > most:
        name = column.name
        raise DataError(
            f"The grouping column {name!r} is continuous: it has {distinct:,} different values, "
            f"such as {fractions[0]:g}. The slope goes before the bar and the group after it, as "
            f"in ({name}|group). If each value does name a group, write (1|C({name}))."
        )


def combinations(frame: pd.DataFrame, by: tuple[str, ...]) -> tuple[Array, list[tuple[str, ...]]]:
    """Each row's position among the sorted combinations of ids that occur, and those combinations.

    A row with a gap has the position -1. The work is free of the levels that `frame` does not use.
    """
    complete = np.logical_and.reduce([frame[name].notna().to_numpy() for name in by])
    positions = np.zeros(complete.sum(), dtype=np.int64)
    columns = [_sorted_ids(frame[name], complete) for name in by]
    for codes, names in columns:
        keys = positions * len(names) + codes
        _, first_rows, positions = np.unique(keys, return_index=True, return_inverse=True)
    every_row = np.full(len(frame), -1)
    every_row[complete] = positions
    ids = (names[codes[first_rows]].tolist() for codes, names in columns)
    return every_row, list(zip(*ids, strict=True))


def _refuse_misspelt(
    column: pd.Series, ids: pd.Categorical, unseen: pd.Index, levels: list[str]
) -> None:
    plain = _plain_spelling(levels)
    fitted = {plain(level): level for level in levels}
    for level in (level for level in unseen if plain(level) in fitted):
        raise DataError(
            f"{column.name!r} has the id {level!r} in {_first_row(column, ids, level)}, which "
            f"differs from the fitted {fitted[plain(level)]!r} only in case or spaces. Spell them "
            "alike if they are one group, or rename it if it is a new one."
        )


def _plain_spelling(levels: Sequence[str]) -> Callable[[str], str]:
    """Case tells codes apart, such as aX3 and Ax3, but not ids that are mostly words."""
    if 2 * sum(map(_is_words, levels)) > len(levels):
        return lambda level: level.strip().casefold()
    return str.strip


def _is_words(level: str) -> bool:
    if not _NAME.fullmatch(level.strip()):
        return False
    words = _LETTERS.findall(level)
    usual_case = all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
    return usual_case and max(map(len, words)) >= _SHORTEST_WORD


def _first_row(column: pd.Series, ids: pd.Categorical, level: str) -> str:
    return row_name(column.index, int(np.argmax(ids == level)))


def _sorted_ids(column: pd.Series, rows: Array) -> tuple[Array, Array]:
    """A grouping column is categorical, unless it is also a numeric predictor."""
    if isinstance(values := column.array, pd.Categorical):
        used, codes = np.unique(values.codes[rows], return_inverse=True)
        return codes, values.categories[used].to_numpy(dtype=object)
    used, codes = np.unique(column.to_numpy()[rows], return_inverse=True)
    return codes, np.array([level_name(value) for value in used.tolist()], dtype=object)
