"""What the text of a cell means: a number, a boolean, a gap or a level."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stanreg import _numerals as numerals
from stanreg._errors import DataError, listing, warn
from stanreg._numerals import DOUBTFUL_GAPS, GAPS, are_numbers, matches
from stanreg._parallel import map_blocks
from stanreg._types import Array

PADDING = " \t\r\n\xa0\u2007\u2009\u200b\u202f\u3000\ufeff\x1a"
Levels = Mapping[str, Collection[str]]  # by column, in lower case

_SAMPLE = 1_000
_COLUMNS_COMPARED = 200  # of a very wide table, once its decimal mark is known
_MANY_ROWS = 100_000  # so many different numbers in a row are measurements, not codes


def may_contain(cells: pa.Array, characters: bytes) -> bool:
    """False only if no cell has any of the characters. Far faster than a search by cell."""
    parts = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    texts = (bytes(part.buffers()[2] or b"") for part in parts)
    return any(character in text for text in texts for character in characters)


def find_decimal(columns: Sequence[pa.Array], lines: Array, comma_separated: bool = False) -> str:
    """The decimal mark, from the numbers that can be read in only one way."""
    for stop in (_SAMPLE, None):
        seen: dict[str, str] = {}
        marked = (column[:stop] for column in columns if may_contain(column[:stop], b".,"))
        for count, cells in enumerate(marked):
            if count >= _COLUMNS_COMPARED and seen.keys() - {"either"}:
                break
            dot, comma = are_numbers(cells, "."), are_numbers(cells, ",")
            if not _mostly(dot | comma, _among(cells, GAPS)):
                continue
            if comma_separated:  # such a file does not write 1.234 for a thousand
                comma &= ~matches(cells, r"[^,]*\.[^,]*")
                if 10 * (comma & ~dot).sum() < dot.sum():  # strays, such as the list "4,6"
                    comma &= dot
            either = dot & comma & matches(cells, ".*[.,].*")
            for kind, rows in {".": dot & ~comma, ",": comma & ~dot, "either": either}.items():
                if rows.any():
                    seen.setdefault(kind, _first(cells, rows, lines))
        remedy = 'Pass decimal="." (--decimal .) or decimal="," (--decimal ,).'
        if "." in seen and "," in seen:
            raise DataError(
                f"{seen['.']} implies a decimal point, but {seen[',']} a decimal comma. {remedy}"
            )
        if "." in seen or "," in seen:
            return "." if "." in seen else ","
    if seen:
        raise DataError(f"{seen['either']} may have a decimal or a thousands mark. {remedy}")
    return "."


def convert(
    columns: dict[str, pa.Array], lines: Array, decimal: str, levels: Levels
) -> pd.DataFrame:
    """Give each column its type. Empties `columns`, so that their memory is freed as it goes."""
    gap_marks: set[str] = set()

    def unless_text(name: str) -> pa.Array | None:
        cells, values = columns[name], None
        if name.casefold() in levels:
            values = _known(cells, levels[name.casefold()], decimal)
        if values is None and (values := _plain_numbers(cells, decimal)) is None:
            gaps = _among(cells, GAPS)
            values = _numbers(_without(cells, gaps), gaps, lines, decimal)
            if values is None and (gaps | _among(cells, {"true", "false"})).all():
                values = pa.array(_among(cells, {"true"}), mask=gaps)
            if values is None:
                return None
            gap_marks.update(cells.filter(gaps).unique().to_pylist())
        del columns[name]
        return values

    names = list(columns)
    each = map_blocks if len(lines) > _MANY_ROWS else map
    typed: dict[str, pa.Array] = dict(zip(names, each(unless_text, names), strict=True))
    typed |= {name: _levels(name, columns.pop(name), gap_marks) for name in list(columns)}
    frame = pa.table(typed).to_pandas()
    for name, cells in typed.items():
        if cells.type == pa.bool_() and cells.null_count:
            frame[name] = frame[name].astype("boolean")
    return frame


def _known(cells: pa.Array, levels: Collection[str], decimal: str) -> pa.Array | None:
    """A column of categories as it is written, or None if it may be read as any other column."""
    known = pa.array(levels, pa.string())
    if decimal == ",":  # the code 1,10 is read as 1.10, here as elsewhere
        coded = matches(cells, r"\d+,\d+") & ~np.asarray(pc.is_in(cells, known))
        cells = pc.if_else(coded, _swap(cells), cells)
    others = ~np.asarray(pc.is_in(cells, known))
    gaps = others & _among(cells, GAPS)
    texts = _without(cells, gaps)
    if len(known) and (gaps == others).all():
        return texts
    return texts if _are_dotted_codes(known if len(known) else texts.unique().drop_null()) else None


def _are_dotted_codes(texts: pa.Array) -> bool:
    """Whether the texts are numbers that no format explains, as in 1.2 and 1.10, or in 1E2."""
    if not are_numbers(texts, ".", accounting=False).all():
        return False
    if matches(texts, r"\d+E\d+").any():
        return True
    decimals = pc.utf8_length(pc.replace_substring_regex(texts, r"^[^.]*\.?", ""))
    return len(decimals.unique()) > 1 and bool(matches(texts, r".*\.\d+0").any())


def _plain_numbers(cells: pa.Array, decimal: str) -> pa.Array | None:
    """The numbers, if Arrow can read every cell. Codes that numbers would spoil stay text."""
    if decimal == "," and may_contain(cells, b"."):
        return None
    if decimal == "," and may_contain(cells, b","):
        if _cast(_swap(cells[:_SAMPLE]), pa.float64()) is None:
            return None
        cells = _swap(cells)
    if may_contain(cells, b"xX"):  # Arrow would read 0x1F as 31
        return None
    values = None if cells.null_count else _cast(cells, pa.int64())
    if values is None and (values := _cast(cells, pa.float64())) is None:
        return None
    if not may_contain(cells, b".") and numerals.are_padded_codes(cells):
        return cells
    return cells if values.type == pa.float64() and _would_merge(cells, values) else values


def _would_merge(cells: pa.Array, values: pa.Array) -> bool:
    """Whether floats could make one of two codes: 1.1 and 1.10, 1E2 and 10E1, or long ones."""
    if not may_contain(cells[:1], b".") and pc.all(pc.ascii_is_decimal(cells)).as_py():
        return bool(pc.max(values).as_py() >= numerals.EXACT_INTEGERS)
    if len(values) > _MANY_ROWS and len(values[:_MANY_ROWS].unique()) > 0.99 * _MANY_ROWS:
        return False
    spellings = cells.unique()
    if len(spellings.cast(pa.float64()).unique()) == len(spellings):
        return False
    # No one tells codes apart by a sign, by a missing 0 in .5, or by the .0 in 1.0.
    spellings = spellings.filter(matches(spellings, r"\d[\d.]*([Ee]\d+)?"))
    spellings = pc.replace_substring_regex(spellings, r"\.0*$", "").unique()
    return len(spellings.cast(pa.float64()).unique()) < len(spellings)


def _numbers(cells: pa.Array, gaps: Array, lines: Array, decimal: str) -> pa.Array | None:
    """Numbers, or text if a few words are among them. None if the column is mostly words."""
    if (values := _plain_numbers(cells, decimal)) is not None:
        return values
    if not are_numbers(cells.unique(), decimal, accounting=False).any():
        return None
    valid = are_numbers(cells, decimal, accounting=False)
    # Brackets and a last minus are signs only among plain numbers. Beside 2+, 2- is a grade.
    if ((signed := are_numbers(cells, decimal)) | gaps).all():
        valid = signed
    dotted = np.zeros_like(valid)
    if decimal == ",":
        dotted = are_numbers(cells, ".") & ~are_numbers(cells, ",")
    if not _mostly(valid | dotted, gaps):
        return None
    # Left as text, these could not be told from the numbers that are respelt below.
    if dotted.any():
        raise DataError(
            f"{_first(cells, dotted, lines)} has a decimal point, but the file is read with "
            'decimal commas. Correct the cell, or pass decimal="." (--decimal .).'
        )
    plain = pc.if_else(valid, numerals.respell(cells, decimal), cells)
    values = _plain_numbers(plain, ".")
    return plain if values is None else values


def _levels(name: str, cells: pa.Array, gap_marks: set[str]) -> pa.Array:
    """Text. A mark that may be a level is a gap only if it also marks gaps among numbers."""
    # An accent saved as a separate character would make a second level that looks the same.
    if matches(cells.unique(), r"(?s).*\p{Mn}.*").any():
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    gaps = _among(cells, GAPS)
    marks, others = set(cells.filter(gaps).unique().to_pylist()), cells.filter(~gaps)
    doubtful = {mark for mark in marks if mark.lower() in DOUBTFUL_GAPS}
    # North America among EU and AS, or sodium among K and Ca.
    words = others.unique()
    if matches(words, r"\p{Lu}\pL?").all() and matches(words, r"\p{Lu}\pL").any():
        doubtful |= marks & {"NA", "Na"}
    if lost := doubtful & gap_marks:
        warn(
            f"{listing(sorted(lost))} in column {name!r} is read as missing, as in the columns "
            "of numbers. If it is a category, give it another name."
        )
    if kept := {mark for mark in doubtful - gap_marks if mark.lower() != "none"}:
        warn(
            f"{listing(sorted(kept))} in column {name!r} is read as a category. "
            "If it marks missing values, leave those cells empty."
        )
    sample = others[:_SAMPLE]
    with_unit = numerals.are_measures(sample) & matches(sample, r".*\pZ.*")  # 3a is a label
    if _mostly(numerals.are_amounts(sample) | with_unit, np.zeros(0, bool)):
        warn(
            f"Column {name!r} ({listing(others[:3].to_pylist())}) is read as text. "
            "If it holds numbers, save them as plain digits, without units or brackets."
        )
    levels = pa.array(doubtful - gap_marks, cells.type)
    return _without(cells, gaps & ~np.asarray(pc.is_in(cells, levels)))


def _mostly(rows: Array, gaps: Array) -> bool:
    return bool(rows.any() and 2 * rows.sum() >= len(rows) - gaps.sum())


def _first(cells: pa.Array, rows: Array, lines: Array) -> str:
    return f"{cells[int(rows.argmax())].as_py()!r} on line {lines[rows.argmax()]}"


def _swap(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(cells, ",", ".")


def _among(cells: pa.Array, words: set[str]) -> Array:
    return np.asarray(pc.is_in(pc.ascii_lower(cells), pa.array(words)))


def _without(cells: pa.Array, gaps: Array) -> pa.Array:
    return pc.if_else(gaps, None, cells) if gaps.any() else cells


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        # A failing cast is slow, so a few cells are tried first.
        cells[:_SAMPLE].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
