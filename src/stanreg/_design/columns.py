"""A user's columns as numbers or categories. What could be misread is refused, by name."""

import datetime
import numbers
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import DataError, suggestion
from stanreg._types import Array

LARGEST = 1e150  # squares must not overflow

_NUMBER = re.compile(r"[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))")
_DRESSED_NUMBER = re.compile(r"[-+−(<>]?[$€£¥]? ?[-−]?[\d.,' \u00a0]*\d ?[%$€£¥)]?")
_NUMBER_WITH_UNIT = re.compile(r"[-+]?[\d.,]*\d ?[^\W\d]{1,5}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{4}}-(0\d|1[0-2])|\d\d?:\d\d(:\d\d)?"
    rf"|(\d\d?[-. ]+)?{_MONTH}[- ]+(\d\d?,? )?\d{{2,4}})([ T].*)?",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|row([\W_]?(no|num|number))?|unnamed: \d+)|.*[a-z](ID|Id)"
)


def as_frame(data: Any) -> pd.DataFrame:
    """The data as a DataFrame with text for column names. The caller's object is not touched."""
    if isinstance(data, str | os.PathLike):
        raise DataError(f"data must be a table, not a path. Pass sr.read_table({str(data)!r}).")
    if isinstance(data, dict) and all(map(pd.api.types.is_scalar, data.values())):
        data = [data]  # a single row
    try:
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise DataError(f"data must be a DataFrame or a dict of equal columns: {error}") from None
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def respelt(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Give each of `names` that the table lacks to the one column that differs only in case."""
    spare = defaultdict(list)
    for column in (column for column in table.columns if column not in names):
        spare[_folded(column)].append(column)
    renamed = {}
    for name in (name for name in names if name not in table.columns):
        if len(alike := spare[_folded(name)]) == 1:
            renamed[alike[0]] = name
    return table.rename(columns=renamed) if renamed else table


def level_name(value: Any) -> str:
    """One spelling for a level, so that 2, 2.0 and "2" match. Text stays: "1.10" is not "1.1"."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real | Decimal):
        return repr(float(value) + 0.0).removesuffix(".0")
    return str(value)


def row_name(index: pd.Index, position: int) -> str:
    label = index[position]
    return f"row {label!r}" if isinstance(label, str) else f"row {label}"


def interpret(column: pd.Series, declared_category: bool) -> Array | pd.Categorical:
    """A column to fit on. `declared_category` says that the formula wraps it in C()."""
    declared = declared_category or isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind in "iuf" or (column.dtype.kind == "b" and not declared):
        return as_numbers(column)
    codes, distinct = _distinct(column)
    values = [value for value in distinct if value is not None]
    if not declared:
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        counts = counts[[value is not None for value in distinct]]
        _refuse_dates(column, values)
        if _mostly_numbers(values, counts):
            return as_numbers(column)
        if len(values) >= 10 and len(values) > 0.8 * counts.sum():
            raise DataError(
                f"Column {column.name!r} has {len(values):,} different texts in {counts.sum():,} "
                f"rows, like an identifier. Leave it out with `- {_quoted(column.name)}`, or write "
                f"C({_quoted(column.name)}) if each is meant to be a category."
            )
    categories = as_categories(column)
    _refuse_lookalikes(column, categories)
    return categories


def as_numbers(column: pd.Series) -> Array:
    """A private copy as floats, with NaN for a gap."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        codes, distinct = _distinct(column)
        for code, value in enumerate(distinct):
            if value is not None and not _is_number(value):
                raise DataError(
                    f"Column {column.name!r} should hold numbers, but "
                    f"{row_name(column.index, int(np.argmax(codes == code)))} has {value!r}. "
                    "Correct or empty that cell. If the column holds categories, fit it as "
                    f"C({_quoted(column.name)})."
                )
        values = np.array([np.nan if v is None else float(v) for v in [*distinct, None]])[codes]
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > LARGEST:
        position = int(np.argmax(np.abs(values) > LARGEST))
        raise DataError(
            f"Column {column.name!r} has {values[position]} in {row_name(column.index, position)}. "
            f"Values must be finite and below {LARGEST:g}: correct or empty that cell."
        )
    return values


def as_categories(column: pd.Series) -> pd.Categorical:
    """Levels by `level_name`, in the column's own order if it has one, and otherwise sorted."""
    codes, distinct = _distinct(column)
    names = [None if value is None else level_name(value) for value in distinct]
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(dict.fromkeys(map(level_name, column.dtype.categories)))
    else:
        levels = sorted({name for name in names if name is not None})
        if all(map(_NUMBER.fullmatch, levels)):
            levels.sort(key=float)
    recode = pd.Index(levels, dtype=object).get_indexer(pd.Index([*names, None], dtype=object))
    return pd.Categorical.from_codes(recode[codes], pd.Index(levels, dtype=object))


def match_levels(column: pd.Series, levels: list[str], needed: Array | bool = True) -> Array:
    """Each row's position among `levels`, or -1. A `needed` row with an unseen level is refused."""
    found, place = as_categories(column), {level: i for i, level in enumerate(levels)}
    if column.dtype.kind in "iuf":  # 1 also matches "01" or "1.0", if only one level spells it
        values = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").dropna()
        place |= {level_name(value): i for i, value in values.drop_duplicates(keep=False).items()}
    places = [place.get(name, -1) for name in found.categories]
    codes = np.array([*places, -1])[found.codes]
    if (unseen := (codes < 0) & (found.codes >= 0) & needed).any():
        level = found[position := int(np.argmax(unseen))]
        raise DataError(
            f"{column.name!r} has the level {level!r} in {row_name(column.index, position)}, "
            f"which the model has not seen. {suggestion(level, levels)}"
        )
    return codes


def check_swept(column: pd.Series) -> None:
    """Refuse a numeric identifier that only `.` brought into the model."""
    if _IDENTIFIER.fullmatch(str(column.name)) and (column == column.round()).all():
        name = _quoted(column.name)
        raise DataError(
            f"`.` takes in column {column.name!r}, which looks like an identifier. Leave it out "
            f"with `- {name}`, or add `+ {name}` to use it as a number."
        )


def _distinct(column: pd.Series) -> tuple[Array, list[Any]]:
    """Codes into the distinct values, with -1 or the value None for a gap."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {column.name!r} holds lists or other compound values.") from None
    return codes, [None if isinstance(v, str) and not v.strip() else v for v in distinct]


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value.strip()))
    return isinstance(value, numbers.Real | Decimal | np.bool_)


def _mostly_numbers(values: list[Any], counts: Array) -> bool:
    """Whether numbers were meant, so that anything else in the column is a slip."""
    texts = [str(value).strip() for value in values]
    if all(text.isdigit() for text in texts) and any(re.match(r"0\d", text) for text in texts):
        return False  # codes such as 007
    units = len(values) > 12  # a few values such as "10mg" are levels, but many are measurements
    numeric = np.array(
        [
            _is_number(value)
            or bool(
                _DRESSED_NUMBER.fullmatch(text) or (units and _NUMBER_WITH_UNIT.fullmatch(text))
            )
            for value, text in zip(values, texts, strict=True)
        ],
        dtype=bool,
    )
    return 2 * counts[numeric].sum() >= counts.sum() or 2 * numeric.sum() > len(values)


def _refuse_dates(column: pd.Series, values: list[Any]) -> None:
    kinds = datetime.date | datetime.time | datetime.timedelta | pd.Period
    sample = values[:1000]
    dates = [v for v in sample if isinstance(v, kinds) or _DATE.fullmatch(str(v).strip())]
    if 2 * len(dates) > len(sample):
        raise DataError(
            f"Column {column.name!r} holds dates or times, such as {str(dates[0])!r}. Turn them "
            f"into numbers (days since a start, say), leave them out with "
            f"`- {_quoted(column.name)}`, or write C({_quoted(column.name)}) for categories."
        )


def _refuse_lookalikes(column: pd.Series, categories: pd.Categorical) -> None:
    seen: dict[str, str] = {}
    for level in categories.remove_unused_categories().categories:
        twin = seen.setdefault(_folded(level), level)
        if twin != level:
            rows = [row_name(column.index, int(np.argmax(categories == v))) for v in (twin, level)]
            raise DataError(
                f"Column {column.name!r} has the levels {twin!r} ({rows[0]}) and {level!r} "
                f"({rows[1]}), which differ only in case or spaces. Spell them alike if they are "
                "one level, or rename one if they are two."
            )


def _folded(text: str) -> str:
    """Without what readers overlook: case, spaces, invisible characters, an accent's encoding."""
    letters = unicodedata.normalize("NFC", text).casefold()
    return "".join(letter for letter in letters if letter.isprintable() and letter != " ")


def _quoted(name: object) -> str:
    return str(name) if str(name).isidentifier() else f"`{name}`"
