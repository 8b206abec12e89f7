"""The one grammar of numbers written as text, for the cells of files and of DataFrames.

The patterns mean the same to Python's `re` and to Arrow's RE2.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stanreg._types import Array

EXACT_INTEGERS = 2**53  # from here on, different whole numbers can become the same float

# Marks of a missing value, in lower case. Among words, the doubtful ones may instead be levels,
# as in None/Mild/Severe or +/-.
DOUBTFUL_GAPS = {"none", "missing", "-", "--", "---", "–", "—", "−"}
GAPS = DOUBTFUL_GAPS | {"", ".", "..", ":", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n"}
GAPS |= {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}

# Full-width and typographic forms. Unicode's own folding would also turn 10² into 102.
_TO_ASCII = str.maketrans("．，＋－−–（）Ｅｅ’\xa0\u2009\u202f", ".,+---()Ee'   ")
_THOUSANDS_MARK = {".": ",", ",": "."}


def _unsigned(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_THOUSANDS_MARK[decimal]} ']\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # Indian lakhs, as in 12,34,567
    return rf"((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_SIGNED = {decimal: rf"[-+]?{_unsigned(decimal)}" for decimal in ".,"}
# Accountants write -6.5 as (6.5) or 6.5-.
_ACCOUNTING = {decimal: rf"\({_unsigned(decimal)}\)|{_unsigned(decimal)}-" for decimal in ".,"}
_INFINITE = r"[-+]?(?i:inf|infinity)"
_ANY = re.compile("|".join([*_SIGNED.values(), *_ACCOUNTING.values()]), re.ASCII)
_EITHER = f"({_SIGNED['.']}|{_SIGNED[',']})"
_AMOUNT = rf"[-+(]?(\p{{Sc}} ?)?{_EITHER}( ?[\p{{Sc}}%])?[-)]?"
_BOUND = rf"([<>]=?|[≤≥]) ?{_EITHER}|{_EITHER}\+"
_MEASURE = rf"{_EITHER} ?[\pL°][\pL/²³]{{0,4}}"


def as_texts(values: Iterable[object]) -> pa.Array:
    """Python's strings, without padding, for the functions below. Anything else is null."""
    texts = [v.strip().encode(errors="replace") if isinstance(v, str) else None for v in values]
    return pa.array(texts, pa.string())


def is_number(text: str) -> bool:
    """Whether the text is a finite number under either decimal mark."""
    return _ANY.fullmatch(_in_ascii(text)) is not None


def are_numbers(texts: pa.Array, decimal: str, accounting: bool = True) -> Array:
    """Which texts are numbers under this decimal mark."""
    forms = [_SIGNED[decimal], _INFINITE]
    if accounting:
        forms.append(_ACCOUNTING[decimal])
    return matches(_all_in_ascii(texts), "|".join(forms))


def are_amounts(texts: pa.Array) -> Array:
    """Which texts are numbers under either mark, bare or as money or a percentage."""
    return matches(_all_in_ascii(texts), _AMOUNT)


def are_bounds(texts: pa.Array) -> Array:
    """Which texts are open-ended, as `<0.5` and `3+` are."""
    return matches(_all_in_ascii(texts), _BOUND)


def are_measures(texts: pa.Array) -> Array:
    """Which texts are numbers with a unit, as `10 mg` is."""
    return matches(_all_in_ascii(texts), _MEASURE)


def respell(numbers: pa.Array, decimal: str) -> pa.Array:
    """Numbers as Arrow and Python read them, such as -1234.50, with every digit kept."""
    plain = pc.replace_substring_regex(
        _all_in_ascii(numbers), rf"^\+|[{_THOUSANDS_MARK[decimal]} ']", ""
    )
    plain = pc.replace_substring_regex(plain, r"^\(?(.*)[-)]$", r"-\1")
    return pc.replace_substring(plain, ",", ".")


def are_padded_codes(texts: pa.Array) -> bool:
    """Whether the texts are all digits, and some have leading zeros, as 007 has."""
    if not matches(texts.filter(pc.starts_with(texts, "0")), r"0\d+").any():
        return False
    return bool(pc.all(pc.ascii_is_decimal(texts)).as_py())


def sort_levels(levels: Iterable[str]) -> list[str]:
    """Levels by value if they are all numbers, and otherwise as text."""
    ordered = sorted(levels)
    texts = as_texts(ordered)
    if not are_numbers(texts, ".", accounting=False).all():
        return ordered
    values = np.asarray(respell(texts, ".").cast(pa.float64()))
    return [ordered[position] for position in np.argsort(values, kind="stable")]


def matches(texts: pa.Array, pattern: str) -> Array:
    """Which texts match the pattern from end to end. A null does not."""
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False))


def _in_ascii(text: str) -> str:
    if text.isascii():
        return text
    return re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), text.translate(_TO_ASCII))


def _all_in_ascii(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    distinct = texts.unique().drop_null()
    plain = pa.array(map(_in_ascii, distinct.to_pylist()), pa.string())
    return plain.take(pc.index_in(texts, distinct))
