"""Text files: the cells under the header."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np
import pyarrow as pa

from stanreg._errors import DataError, listing
from stanreg._numerals import is_number
from stanreg._tables import limits
from stanreg._tables.cells import PADDING, find_decimal
from stanreg._tables.header import HEAD, Header, Row, find_header, named_width
from stanreg._tables.layout import Grid, trim
from stanreg._tables.records import first_rows, long_cells, records
from stanreg._tables.separator import find_separator, is_indented
from stanreg._types import Array

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_EXCEL_HINT = re.compile(r'\W?"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Of a very wide table, a few rows are enough to find the header by.
_HEAD_CHARACTERS, _LEAST_LONG_LINES = 200_000, 5
_BATCH_CELLS, _LEAST_BATCH_ROWS = 30_000, 100  # a batch fits in the processor's cache


def read_delimited(
    path: Path, sep: str | None, decimal: str | None, encoding: str | None, header_row: int | None
) -> Grid:
    encoding = (
        encoding
        or chardet.detect(
            path.read_bytes(), include_encodings=_ENCODINGS, max_bytes=limits.MAX_BYTES
        )["encoding"]
    )
    if encoding is None:
        raise DataError(
            "it is not text. Save it as CSV, or end its name in the suffix of its format, such as "
            ".xlsx, .parquet, .dta, .sav, .sas7bdat, .rds, .zip or .gz."
        )
    with path.open(encoding=encoding) as file, long_cells():
        skip = (header_row or 1) - 1
        top = _first_lines(file, skip)
        if top and (hint := _EXCEL_HINT.fullmatch(top[0])):
            sep, skip = sep or hint[1], max(skip, 1)
        sep = sep or find_separator(top, skip)
        head = first_rows(top, sep, skip)
        header = find_header(head, header_row)
        limits.check_size(len(header.names), limits.MAX_COLUMNS, "columns")
        below = [row for row in head if row[0] > header.last_line]
        if labelled := _has_row_labels(header, below, top, sep):
            header = header._replace(names=["", *header.names])
        file.seek(0)
        rows = records(file, sep, below[0][0] - 1 if below else len(top))
        columns, lines = trim(header, *_transpose(rows, header))
    if labelled and "row" in columns and len(columns["row"].unique()) < len(lines):
        raise _short_header(header, lines[0])
    return Grid(columns, lines, decimal or find_decimal(list(columns.values()), lines, sep == ","))


def _first_lines(file: TextIO, skip: int) -> list[str]:
    lines = list(islice(file, skip))
    wanted = file.readlines(_HEAD_CHARACTERS)[:HEAD]
    if len(wanted) < HEAD:
        wanted += islice(file, _LEAST_LONG_LINES)
    return lines + wanted


def _has_row_labels(header: Header, rows: list[Row], lines: list[str], sep: str) -> bool:
    """Whether the header is one name short because R or pandas put none above the row labels.

    A name that was left out, or decimal commas, look much the same, and would shift every column.
    """
    names = header.names
    if {len(cells) for _, cells in rows} != {len(names) + 1} or not all(names):
        return False
    if not any(cells[-1] for _, cells in rows):
        return False  # a separator ends each row
    labels = [cells[0] for _, cells in rows]
    row_lines = [lines[line - 1] for line, _ in rows]
    quoted = all(line.lstrip().startswith('"') for line in row_lines)
    printed = sep.isspace() and is_indented(lines[header.line - 1], row_lines)
    counted = any(labels == [str(start + i) for i in range(len(rows))] for start in (0, 1))
    plain = sep.isspace() and " " not in "".join(names)
    plain = plain and (counted or not any(map(is_number, labels)))
    if len(set(labels)) == len(labels) and (quoted or printed or plain):
        return True
    raise _short_header(header, rows[0][0])


def _short_header(header: Header, line: int) -> DataError:
    return DataError(
        f"the header on line {header.line} has fewer cells than line {line}. "
        "Name every column, and quote cells that contain the separator."
    )


def _transpose(rows: Iterator[Row], header: Header) -> tuple[list[pa.Array], Array]:
    """The columns and each row's line. Only a batch of rows at a time is Python's strings."""
    width = len(header.names)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = [np.zeros(0, int)]
    batch_rows = max(_BATCH_CELLS // width, _LEAST_BATCH_ROWS)
    while True:
        cells: list[str] = []
        numbers = []
        for row in islice(rows, batch_rows):
            cells += row[1] if len(row[1]) == width else _fitted(row, header)
            numbers.append(row[0])
        if not numbers:
            break
        for i, column in enumerate(chunks):
            column.append(pa.array(cells[i::width], pa.string()))
        lines.append(np.array(numbers))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.concatenate(lines)


def _fitted(row: Row, header: Header) -> list[str]:
    """A row at the header's width, if the two differ only in empty cells at the end."""
    (line, cells), width, named = row, len(header.names), named_width(header.names)
    if len(cells) < named or "".join(cells[width:]).strip(PADDING):
        raise DataError(
            f"line {line} ({listing([cell[:40] for cell in cells], 4)}) has {len(cells)} "
            f"cell(s), but the header on line {header.line} has {named}. Delete a note or "
            "a total, fill in a short row, quote a cell that contains the separator, or "
            'pass sep=";" (--sep ";") or header_row=N (--header-row N) as fits the file.'
        )
    return cells[:width] + [""] * (width - len(cells))
