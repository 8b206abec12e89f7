"""A user's columns as numbers or categories. What could be misread is refused, by name."""

import datetime
import numbers
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stanreg import _dates as dates
from stanreg import _numerals as numerals
from stanreg._design.table.spelling import bare_word
from stanreg._errors import DataError, suggestion
from stanreg._text import in_formula
from stanreg._types import Array

LARGEST = 1e150  # squares must not overflow

# Numbers with a word among them can be categories, as 0, 1, 2 and 3+ are, if there are few of
# them, they repeat, and the word is too common to be a slip.
_MOST_NUMERIC_LEVELS = 12
_LEAST_ROWS_PER_LEVEL = 3
_LEAST_SHARE_OF_A_WORD = 0.05

# A time of day, or a date whose month is named in another language.
_OTHER_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?( .*)?|\d\d?[-. ]+[^\W\d]{3,}\.?[- ][12]\d{3}")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|row([\W_]?(no|num|number))?|unnamed: \d+)|.*[a-z](ID|Id)"
)


def level_name(value: Any) -> str:
    """One spelling for a level, so that 2, 2.0 and "2" match. Text stays: "1.10" is not "1.1"."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    if isinstance(value, numbers.Real | Decimal):
        return repr(float(value) + 0.0).removesuffix(".0")
    return dates.spelt(value) if isinstance(value, datetime.datetime) else str(value)


def row_name(index: pd.Index, position: int) -> str:
    label = index[position]
    return f"row {label!r}" if isinstance(label, str) else f"row {label}"


def refuse_rows(column: pd.Series, bad: Array, rule: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        where = row_name(column.index, first)
        raise DataError(f"{column.name!r} {rule}, but {where} has {column.iloc[first]}.")


def interpret(column: pd.Series, declared_category: bool) -> Array | pd.Categorical:
    """A column to fit on. `declared_category` says that the formula wraps it in C()."""
    declared = declared_category or isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind in "biuf" and not declared:
        return as_numbers(column)
    if column.dtype.kind in "iuf":
        return _numeric_codes(column)
    if not declared and column.dtype.kind == "M":
        return as_dates(column)
    if not declared:
        codes, distinct = _distinct(column)
        values = [value for value in distinct if value is not None]
        if dates.are_dates(values):
            return as_dates(column)
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        counts = counts[[value is not None for value in distinct]]
        _refuse_times(column, values)
        if _holds_numbers(column, values, counts):
            return as_numbers(column)
        if len(values) >= 10 and len(values) > 0.8 * counts.sum():
            name = in_formula(column.name)
            raise DataError(
                f"Column {column.name!r} has {len(values):,} different texts in {counts.sum():,} "
                f"rows, like an identifier. Leave it out with `- {name}`, or write "
                f"C({name}) if each is meant to be a category."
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
        parsed, valid = _parse(distinct)
        if not valid.all():
            raise _not_a_number(column, distinct[int(np.argmin(valid))])
        values = np.append(parsed, np.nan)[codes]
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > LARGEST:
        position = int(np.argmax(np.abs(values) > LARGEST))
        raise DataError(
            f"Column {column.name!r} has {values[position]} in {row_name(column.index, position)}. "
            f"Values must be finite and below {LARGEST:g}: correct or empty that cell."
        )
    return values


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "biufM":
        return column.dtype.kind == "M"
    return dates.are_dates([value for value in _distinct(column)[1] if value is not None])


def as_dates(column: pd.Series) -> Array:
    """With NaT for a gap."""
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).to_numpy("datetime64[us]")
    codes, distinct = _distinct(column)
    parsed = dates.parse(distinct, column.name)
    is_bad = np.append(parsed.isna() & pd.notna(np.array(distinct, object)), False)
    refuse_rows(column, is_bad[codes], "should hold dates, such as 2024-01-31")
    return np.append(parsed, np.datetime64("NaT"))[codes]


def as_categories(column: pd.Series) -> pd.Categorical:
    """Levels by `level_name`, in the column's own order if it has one, and otherwise sorted."""
    codes, distinct = _distinct(column)
    names = [None if value is None else level_name(value) for value in distinct]
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(dict.fromkeys(map(level_name, column.dtype.categories)))
    else:
        levels = numerals.sort_levels({name for name in names if name is not None})
        if (moments := dates.if_all_dates(levels)) is not None:
            levels = [levels[position] for position in moments.argsort()]
    recode = pd.Index(levels, dtype=object).get_indexer(pd.Index([*names, None], dtype=object))
    return pd.Categorical.from_codes(recode[codes], pd.Index(levels, dtype=object))


def match_levels(column: pd.Series, levels: list[str], needed: Array | bool = True) -> Array:
    """Each row's position among `levels`, or -1. A `needed` row with an unseen level is refused."""
    found, place = as_categories(column), {level: i for i, level in enumerate(levels)}
    if column.dtype.kind in "iuf":
        place = _places_by_value(column, found, levels)
    elif not place.keys() >= set(found.categories):
        place = _places_by_date(list(found.categories), levels) | place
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
        name = in_formula(column.name)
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


def _numeric_codes(column: pd.Series) -> Array | pd.Categorical:
    """Numbers under C(). Long ones become text, because floats would merge them."""
    values = as_numbers(column)
    long = np.abs(values) >= numerals.EXACT_INTEGERS
    if not long.any():
        return values
    if column.dtype.kind == "f":
        raise DataError(
            f"Column {column.name!r} has the code {values[long][0]:g} in "
            f"{row_name(column.index, int(np.argmax(long)))}, which is too long for a float to "
            "keep every digit. Read the column as text, as sr.read_table does."
        )
    return as_categories(column)


def _places_by_value(column: pd.Series, found: pd.Categorical, levels: list[str]) -> dict[str, int]:
    """The position of the level that each number spells: 1 matches "1", "01" or "1.0"."""
    places = defaultdict(list)
    for position, (level, value) in enumerate(zip(levels, _parse(levels)[0], strict=True)):
        exact = abs(value) < numerals.EXACT_INTEGERS
        places[level_name(value) if exact else level].append(position)
    for name in found.categories:
        if len(places.get(name, ())) > 1:
            first, second, *_ = (levels[position] for position in places[name])
            raise DataError(
                f"{column.name!r} has the number {name} in "
                f"{row_name(column.index, int(np.argmax(found == name)))}, which may be the level "
                f"{first!r} or {second!r}. Give the column as text, or read its file with "
                "sr.read_table(path, levels=fit.levels)."
            )
    return {name: positions[0] for name, positions in places.items()}


def _places_by_date(names: list[str], levels: list[str]) -> dict[str, int]:
    """A date is the same level in any spelling."""
    fitted = dates.if_all_dates(levels)
    if fitted is None or not fitted.is_unique or (new := dates.if_all_dates(names)) is None:
        return {}
    return dict(zip(names, fitted.get_indexer(new).tolist(), strict=True))


def _parse(values: Sequence[Any]) -> tuple[Array, Array]:
    """The values as floats, and which of them are numbers or gaps."""
    texts = numerals.as_texts(values)
    # No file says here whether 1,234 is a thousand or a fraction.
    in_doubt = numerals.are_numbers(texts, ",") & numerals.matches(texts, ".*[,，].*")
    valid = numerals.are_numbers(texts, ".") & ~in_doubt
    parsed = np.full(len(values), np.nan)
    parsed[valid] = numerals.respell(texts.filter(valid), ".").cast(pa.float64())
    for position in np.flatnonzero(texts.is_null()).tolist():
        value = values[position]
        if isinstance(value, numbers.Real | Decimal | np.bool_):
            parsed[position], valid[position] = float(value), True
        elif value is None:
            valid[position] = True
    return parsed, valid


def _holds_numbers(column: pd.Series, values: list[Any], counts: Array) -> bool:
    """Whether the column is numbers, not categories. Numbers with a stray word are refused."""
    if not values:
        return True
    texts = numerals.as_texts(values)
    if numerals.are_padded_codes(texts):
        return False
    valid = _parse(values)[1]
    if valid.all():
        # (1), (2) and (3), with no plain number beside them, are not surely negative.
        if numerals.matches(texts, r"\(.*\)").all():
            raise _not_a_number(column, values[0])
        return True
    amounts = numerals.are_amounts(texts) & ~valid
    numeric = valid | amounts | numerals.are_bounds(texts)
    if len(values) > _MOST_NUMERIC_LEVELS:  # a few values such as 10mg are levels
        numeric |= numerals.are_measures(texts)
    if 2 * counts[numeric].sum() < counts.sum() and 2 * numeric.sum() <= len(values):
        return False
    strays = ~valid
    if numeric.sum() <= min(_MOST_NUMERIC_LEVELS, counts[numeric].sum() / _LEAST_ROWS_PER_LEVEL):
        rare = counts < max(2, _LEAST_SHARE_OF_A_WORD * counts.sum())
        gap_marks = np.array([str(value).strip().lower() in numerals.GAPS for value in values])
        strays &= rare | amounts | gap_marks
    if strays.any():
        raise _not_a_number(column, values[int(np.argmax(strays))])
    return False


def _not_a_number(column: pd.Series, value: Any) -> DataError:
    codes, distinct = _distinct(column)
    position = int(np.argmax(codes == distinct.index(value)))
    return DataError(
        f"Column {column.name!r} should hold numbers, but {row_name(column.index, position)} has "
        f"{value!r}. Correct or empty that cell. If the column holds categories, fit it as "
        f"C({in_formula(column.name)})."
    )


def _refuse_times(column: pd.Series, values: list[Any]) -> None:
    kinds, sample = datetime.time | datetime.timedelta, values[:1000]
    times = [v for v in sample if isinstance(v, kinds) or _OTHER_TIME.fullmatch(str(v).strip())]
    if 2 * len(times) > len(sample):
        name = in_formula(column.name)
        raise DataError(
            f"Column {column.name!r} holds times, durations or dates that cannot be read, such as "
            f"{str(times[0])!r}. Turn them into numbers or into dates like 2024-01-31, leave them "
            f"out with `- {name}`, or write C({name}) for categories."
        )


def _refuse_lookalikes(column: pd.Series, categories: pd.Categorical) -> None:
    seen: dict[str, str] = {}
    for level in categories.remove_unused_categories().categories:
        twin = seen.setdefault(bare_word(level), level)
        if twin != level:
            rows = [row_name(column.index, int(np.argmax(categories == v))) for v in (twin, level)]
            raise DataError(
                f"Column {column.name!r} has the levels {twin!r} ({rows[0]}) and {level!r} "
                f"({rows[1]}), which differ only in case or spaces, or in punctuation, markup or "
                "the width of letters. Spell them alike if they are one level, or rename one if "
                "they are two."
            )
