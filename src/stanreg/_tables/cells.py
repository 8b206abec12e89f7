"""What the text of a cell means: a number, a boolean, a gap or a level."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stanreg._errors import DataError, listing, warn
from stanreg._types import Array

PADDING = " \t\r\n\xa0\u2007\u2009\u200b\u202f\u3000\ufeff\x1a"
# Gaps among numbers, but among words they may be levels: None/Mild/Severe, or +/-.
DOUBTFUL = {"none", "missing", "-", "--", "---", "–", "—", "−"}
MISSING = DOUBTFUL | {"", ".", "..", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n"}
MISSING |= {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}

Levels = Mapping[str, Collection[str]]  # by column, in lower case

_SPACERS = " '’\xa0\u2009\u202f"
_NUMBER = {
    point: rf"[-+−]?((\d+|[1-9]\d{{0,2}}([{group}{_SPACERS}]\d{{3}})+{lakhs})([{point}]\d*)?"
    rf"|[{point}]\d+)([eE][-+−]?\d+)?"
    for point, group, lakhs in [(".", ",", r"|[1-9]\d?(,\d\d)+,\d{3}"), (",", ".", "")]
}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()), re.ASCII)
_WITH_UNIT = r"[-(]?\p{Sc}? ?-?\p{Nd}[\p{Nd},]*([.．][\p{Nd},]+)?(\pZ?[\p{Sc}%)-]|\pZ\pL{1,3})?"
_SAMPLE = 1_000


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def may_contain(cells: pa.Array, characters: bytes) -> bool:
    """False only if no cell has any of the characters. Far faster than a search by cell."""
    parts = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    texts = (bytes(part.buffers()[2] or b"") for part in parts)
    return any(character in text for text in texts for character in characters)


def find_decimal(columns: Sequence[pa.Array], lines: Array, comma_separated: bool = False) -> str:
    """The decimal mark, from the numbers that can be read in only one way."""
    for stop in (_SAMPLE, None):
        seen: dict[str, str] = {}
        for cells in (column[:stop] for column in columns if may_contain(column[:stop], b".,")):
            dot, comma = _matches(cells, _NUMBER["."]), _matches(cells, _NUMBER[","])
            if not _mostly(dot | comma, _among(cells, MISSING)):
                continue
            if comma_separated:  # such a file does not write 1.234 for a thousand
                comma &= ~_matches(cells, r"[^,]*\.[^,]*")
            either = dot & comma & _matches(cells, ".*[.,].*")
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
) -> dict[str, pa.Array]:
    """Give each column its type. Empties `columns`, so that their memory is freed as it goes."""
    typed = dict.fromkeys(columns)
    gap_marks: set[str] = set()
    for name in typed:
        values = cells = columns[name]
        if cells.type == pa.string():
            values = _known(cells, levels.get(name.casefold()))
            values = _plain_numbers(cells, decimal) if values is None else values
        if values is not None:
            typed[name] = values
            del columns[name]
            continue
        gaps = _among(cells, MISSING)
        typed[name] = _numbers(_without(cells, gaps), gaps, lines, decimal)
        if typed[name] is None and (gaps | _among(cells, {"true", "false"})).all():
            typed[name] = pa.array(_among(cells, {"true"}), mask=gaps)
        if typed[name] is not None:
            gap_marks.update(cells.filter(gaps).unique().to_pylist())
            del columns[name]
    return typed | {name: _levels(name, cells, gap_marks) for name, cells in columns.items()}


def _known(cells: pa.Array, levels: Collection[str] | None) -> pa.Array | None:
    """The text as it stands, if each cell is one of the levels or a gap."""
    if not levels:
        return None
    others = ~np.asarray(pc.is_in(cells, pa.array(levels, pa.string())))
    return _without(cells, others) if _among(cells, MISSING)[others].all() else None


def _plain_numbers(cells: pa.Array, decimal: str) -> pa.Array | None:
    """The numbers, if Arrow can read every cell. Codes with leading zeros stay text."""
    values = None if cells.null_count else _cast(cells, pa.int64())
    if values is None:
        if decimal == ",":
            if may_contain(cells, b".") or _cast(_swap(cells[:_SAMPLE]), pa.float64()) is None:
                return None
            cells = _swap(cells)
        values = _cast(cells, pa.float64())
        if values is None or may_contain(cells, b"."):
            return values
    padded = _matches(cells.filter(pc.starts_with(cells, "0")), r"0[\dxX]\w*").any()
    return cells if padded else values


def _numbers(cells: pa.Array, gaps: Array, lines: Array, decimal: str) -> pa.Array | None:
    """Numbers, or text if a few words are among them. None if the column is mostly words."""
    if (values := _plain_numbers(cells, decimal)) is not None:
        return values
    valid = _matches(cells, _NUMBER[decimal])
    dotted = _matches(cells, _NUMBER["."]) & ~valid if decimal == "," else np.zeros_like(valid)
    if not valid.any() or not _mostly(valid | dotted, gaps):
        return None
    # Left as text, these could not be told from the numbers that are respelt below.
    if dotted.any():
        raise DataError(
            f"{_first(cells, dotted, lines)} has a decimal point, but the file is read with "
            'decimal commas. Correct the cell, or pass decimal="." (--decimal .).'
        )
    plain = pc.replace_substring_regex(cells, f"[{',.'.replace(decimal, '')}{_SPACERS}]", "")
    plain = pc.if_else(valid, pc.replace_substring(_swap(plain), "−", "-"), cells)
    values = _plain_numbers(plain, ".")
    return plain if values is None else values


def _levels(name: str, cells: pa.Array, gap_marks: set[str]) -> pa.Array:
    """Text. A mark that may be a level is a gap only if it also marks gaps among numbers."""
    # An accent saved as a separate character would make a second level that looks the same.
    if _matches(cells, r"(?s).*\p{Mn}.*").any():
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    gaps = _among(cells, MISSING)
    marks, others = set(cells.filter(gaps).unique().to_pylist()), cells.filter(~gaps)
    doubtful = {mark for mark in marks if mark.lower() in DOUBTFUL}
    # North America among EU and AS, or sodium among K and Ca.
    if _matches(others, r"\p{Lu}\pL?").all() and _matches(others, r"\p{Lu}\pL").any():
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
    if _mostly(_matches(others[:_SAMPLE], _WITH_UNIT), np.zeros(0, bool)):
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


def _matches(cells: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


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
