"""Which cells under the header belong to the table: its columns, and its rows without notes."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stanreg._errors import DataError, warn
from stanreg._numerals import GAPS, is_number
from stanreg._tables.cells import PADDING, may_contain
from stanreg._tables.header import HEADER_ROW_OPTION, Header, clean_names
from stanreg._types import Array

_UNNAMED = ("", "Unnamed: 0")
_PADDING_BYTES = bytes({character.encode()[0] for character in PADDING})
_LAST_ROWS, _FIRST_COLUMNS = 100, 100  # the corner that is searched for notes
_NOTE_MARK = re.compile(r"[:*#†©]")


class Grid(NamedTuple):
    """A table whose cells are still text."""

    columns: dict[str, pa.Array]
    lines: Array  # of the file, one for each row
    decimal: str


def trim(header: Header, grid: list[pa.Array], lines: Array) -> tuple[dict[str, pa.Array], Array]:
    """The named columns and the rows with something in them. Empties `grid` to free memory."""
    names = clean_names(header.names)
    keep, repeats = np.zeros(len(lines), bool), np.ones(len(lines), bool)
    columns = {}
    for i, name in enumerate(names):
        cells = grid.pop(0)
        if may_contain(cells, _PADDING_BYTES):
            cells = pc.utf8_trim(cells, PADDING)
        filled = np.asarray(pc.not_equal(cells, ""), bool)
        if name or filled.any():
            keep |= filled
            columns[i] = cells
        if name and repeats.any():
            repeats &= np.asarray(pc.equal(cells, header.names[i]))
    if not keep.any():
        raise DataError(f"there are no rows under the header on line {header.line}.")
    if repeats.any() and any(names):
        raise DataError(f"line {lines[repeats.argmax()]} repeats the header. Delete that line.")
    if not keep.all():
        lines = lines[keep]
        for i in columns:
            columns[i] = columns[i].filter(keep)
    _check_notes(list(columns.values()), lines)
    first = min(columns)
    if names[first] in _UNNAMED and len(columns) > 1:
        labels = columns[first]
        if len(labels.unique()) == len(labels) and pc.all(pc.ascii_is_decimal(labels)).as_py():
            del columns[first]  # row numbers
        elif "row" not in names:
            names[first] = "row"
            warn(f"The first column ({labels[0].as_py()!r}, ...) has no name. It is read as 'row'.")
    for i, cells in columns.items():
        if not names[i]:
            row = np.asarray(pc.not_equal(cells, "")).argmax()
            raise DataError(
                f"column {i + 1} holds {cells[row].as_py()!r} on line {lines[row]}, but has no "
                f"name on line {header.line}. Name it, or pass the line of the names as "
                f"{HEADER_ROW_OPTION.format('N')}."
            )
    return {names[i]: cells for i, cells in columns.items()}, lines


def _check_notes(columns: list[pa.Array], lines: Array) -> None:
    """Refuse lines of text under the table, and name the first."""
    if len(lines) < 3 or len(columns) < 2:
        return
    corner = [cells[-_LAST_ROWS:].to_pylist() for cells in columns[:_FIRST_COLUMNS]]
    rows, lines = list(zip(*corner, strict=True)), lines[-_LAST_ROWS:]
    filled = [sum(map(bool, row)) for row in rows]
    has_number = [any(map(is_number, row)) for row in rows]
    # A note fills few cells, or has no number where the first rows do.
    sparse = [count <= max(1, len(corner) / 2) and count < max(filled) for count in filled]
    wordy = [all(has_number[:2]) and all(map(_is_word, filter(None, row))) for row in rows]
    unlike = np.logical_or(sparse, wordy)
    for position in range(2, len(rows)):
        if not unlike[position]:
            continue
        column, text = next(((i, x) for i, x in enumerate(rows[position]) if _is_word(x)), (0, ""))
        if not text or corner[column].count(text) > 1:
            continue
        above = [cell for cell in corner[column][:position] if cell.lower() not in GAPS]
        after_empty_line = np.diff(lines)[position - 1] > np.diff(lines)[: position - 1].max()
        at_foot = all(unlike[position:]) and not has_number[position]
        alone = filled[position] == 1
        set_apart = after_empty_line and (at_foot or alone or wordy[position])
        if set_apart or (at_foot and _is_note(text, above, alone)):
            raise DataError(
                f"line {lines[position]} ({text[:60]!r}) looks like a total or a note under the "
                "table. Delete such lines. If it is an observation, write NA in its empty cells."
            )


def _is_note(text: str, above: list[str], alone: bool) -> bool:
    """Whether the text reads as prose, unlike the cells above it."""
    if not above or (alone and all(map(is_number, above))):
        return alone
    if _NOTE_MARK.search(text) and not any(map(_NOTE_MARK.search, above)):
        return True
    spaces = [cell.count(" ") for cell in above]
    return bool(text.count(" ") > (np.median(spaces) if alone else max(spaces) + 1))


def _is_word(cell: str) -> bool:
    return cell.lower() not in GAPS and not is_number(cell)
