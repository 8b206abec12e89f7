"""Where the table lies in a grid of cells: its header, its columns and its last row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stanreg._errors import DataError, listing, warn
from stanreg._tables.cells import MISSING, PADDING, Levels, convert, is_number, may_contain
from stanreg._types import Array

HEAD = 500  # rows that are searched for the header
UNNAMED = ("", "Unnamed: 0")
Row: TypeAlias = tuple[int, list[str]]  # a line number and its cells

_TOTAL = re.compile(
    r"((grand |sub-?)?tota(ls?|le|al)|sum|summe|somme|gesamt|mean|average|median|sd)"
    r"\s*(\(.*\))?:?",
    re.IGNORECASE,
)
_PADDING_BYTES = bytes({character.encode()[0] for character in PADDING})
_HEADER_ROW = "header_row={0} (--header-row {0})"


class Header(NamedTuple):
    line: int
    names: list[str]
    short: bool  # R writes no cell above its row names


def find_header(head: list[Row], header_row: int | None) -> Header:
    """Find the names among the first rows that are not empty."""
    if not head:
        raise DataError("it is empty.")
    filled = [{i for i, cell in enumerate(cells) if cell} for _, cells in head]
    body = filled[len(head) // 2 :]
    used = sorted(
        i for i, n in Counter(i for row in body for i in row).items() if 2 * n > len(body)
    )

    def is_title(at: int) -> bool:
        if head[at][1][0].startswith(("# ", "##")):
            return _is_words(head[at + 1][1])
        spans, next_spans = (row.issuperset(used[1:] or used) for row in filled[at : at + 2])
        short = len(head[at][1]) == len(head[at + 1][1]) - 1
        if (short or (next_spans and len(filled[at]) > 1)) and not _is_words(head[at + 1][1]):
            return False
        return not spans and len(filled[at]) <= max(2, len(used) / 2)

    if header_row is None:
        at = next((at for at in range(len(head) - 1) if not is_title(at)), 0)
    elif (at := next((i for i, row in enumerate(head) if row[0] == header_row), -1)) < 0:
        raise DataError(f"line {header_row} is empty or past the end, so it is not the header.")
    line, names = head[at]
    below = [cells for _, cells in head[at + 1 :]]
    if header_row is None and any(map(is_number, names)):
        raise DataError(
            f"line {line} ({listing(names, 4)}) looks like data, not column names. Add a header, "
            f"or if these are the names, pass {_HEADER_ROW.format(line)}."
        )
    if header_row is None and len(below) > 1 and below[0] != names and _is_words(below[0]):
        words = [i for i, cell in enumerate(below[0]) if cell.lower() not in MISSING]
        if sum(i < len(below[1]) and is_number(below[1][i]) for i in words) > 1:
            second = head[at + 1][0]
            raise DataError(
                f"line {line} and line {second} ({listing(below[0], 4)}) both look like headers. "
                f"Delete one, or pass {_HEADER_ROW.format(second)} if the names are on the second."
            )
    short = {len(cells) for cells in below} == {len(names) + 1} and all(names)
    short = short and any(cells[-1] for cells in below)
    return Header(line, [""] * short + names, short)


def _is_words(cells: list[str]) -> bool:
    return not any(map(is_number, cells))


def clean_names(names: Sequence[object]) -> list[str]:
    """Names as they would be typed in a formula."""
    clean = [unicodedata.normalize("NFC", " ".join(str(n).strip(PADDING).split())) for n in names]
    if twice := [name for name, count in Counter(clean).items() if name and count > 1]:
        raise DataError(f"duplicate column names: {listing(twice)}. Rename or delete the copies.")
    return clean


def trim(header: Header, grid: list[pa.Array], lines: Array) -> tuple[dict[str, pa.Array], Array]:
    """The named columns and the rows with something in them. Empties `grid` to free memory."""
    names = clean_names(header.names)
    keep, repeats = np.zeros(len(lines), bool), np.ones(len(lines), bool)
    columns = {}
    for i, name in enumerate(names):
        cells = grid.pop(0)
        if cells.type != pa.string():
            keep |= np.asarray(cells.is_valid())
            columns[i], repeats[:] = cells, False
            continue
        if may_contain(cells, _PADDING_BYTES):
            cells = pc.utf8_trim(cells, PADDING)
        filled = np.asarray(pc.not_equal(cells, ""))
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
    _check_last_row(list(columns.values()), lines)
    first = min(columns)
    if names[first] in UNNAMED and len(columns) > 1:
        labels = columns[first]
        distinct = len(labels.unique()) == len(labels)
        numbered = distinct and pc.all(pc.ascii_is_decimal(labels)).as_py()
        if header.short and not distinct:
            raise DataError(
                f"the header on line {header.line} has fewer cells than line {lines[0]}. "
                "Name every column, and quote cells that contain the separator."
            )
        if numbered and (not header.short or labels[-1].as_py() == str(len(labels))):
            del columns[first]
        elif "row" not in names:
            names[first] = "row"
            warn(f"The first column ({labels[0].as_py()!r}, ...) has no name. It is read as 'row'.")
    for i, cells in columns.items():
        if not names[i]:
            row = np.asarray(pc.not_equal(cells, "")).argmax()
            raise DataError(
                f"column {i + 1} holds {cells[row].as_py()!r} on line {lines[row]}, but has no "
                f"name on line {header.line}. Name it, or pass the line of the names as "
                f"{_HEADER_ROW.format('N')}."
            )
    return {names[i]: cells for i, cells in columns.items()}, lines


def _check_last_row(columns: list[pa.Array], lines: Array) -> None:
    last = [(cells, str(x)) for cells in columns if (x := cells[-1].as_py()) not in ("", None)]
    cells, text = last[0]
    if len(lines) < 3 or len(columns) < 2 or is_number(text) or text.lower() in MISSING:
        return
    apart = lines[-1] - lines[-2] > lines[1] - lines[0]
    note = len(last) == 1 and (apart or (cells is columns[0] and re.search("[ :*#]", text)))
    if (note or _TOTAL.fullmatch(text)) and pc.sum(pc.equal(cells, text)).as_py() == 1:
        raise DataError(
            f"line {lines[-1]} ({text!r}) looks like a total or a note under the table. "
            "Delete that line, or move it up if it is an observation."
        )


def assemble(
    columns: dict[str, pa.Array], lines: Array, decimal: str, levels: Levels
) -> pd.DataFrame:
    """The typed table, unless its last row adds up the others."""
    typed = convert(columns, lines, decimal, levels)
    frame = pa.table(typed).to_pandas()
    for name, cells in typed.items():
        if cells.type == pa.bool_() and cells.null_count:
            frame[name] = frame[name].astype("boolean")
    numbers = [np.asarray(x) for _, x in frame.items() if x.dtype.kind in "if"]
    numbers = [x for x in numbers if np.isfinite(x[-1])]
    with np.errstate(all="ignore"):
        sums = sum(
            np.isclose(np.nansum(x[:-1]), x[-1], rtol=1e-6, atol=0) and np.count_nonzero(x) > 4
            for x in numbers
            if x[-1]
        )
    if 2 * sums > len(numbers) and (sums > 1 or frame.iloc[-1].isna().any()):
        raise DataError(
            f"line {lines[-1]} holds the totals of the rows above it. "
            "Delete that line, or move it up if it is an observation."
        )
    return frame
