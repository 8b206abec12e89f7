"""Text files: the separator, and the cells under the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stanreg._errors import DataError, listing
from stanreg._tables import limits
from stanreg._tables.cells import MISSING, PADDING, Levels, find_decimal, is_number, may_contain
from stanreg._tables.layout import HEAD, UNNAMED, Header, Row, assemble, find_header, trim
from stanreg._types import Array

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_ONE_COLUMN = "\x1f"  # a separator that text does not contain


def read_delimited(
    path: Path,
    sep: str | None,
    decimal: str | None,
    encoding: str | None,
    header_row: int | None,
    levels: Levels,
) -> pd.DataFrame:
    encoding = (
        encoding
        or chardet.detect(
            path.read_bytes(), include_encodings=_ENCODINGS, max_bytes=limits.MAX_BYTES
        )["encoding"]
    )
    if encoding is None:
        raise DataError("it is not text. Save it as CSV, or end its name in .xlsx or .parquet.")
    with path.open(encoding=encoding) as file:
        top = list(islice(file, HEAD + (header_row or 0)))
        start = 0
        if top and (hint := re.fullmatch(r'\W?"?sep=(.)"?[,;\s]*', top[0], re.IGNORECASE)):
            sep, start = sep or hint[1], 1
        start = max(start, (header_row or 1) - 1)
        sep = sep or _find_separator(top[start:])
        head = [(n, _strip(cells)) for n, cells in _records(top, sep, start, strict=False)]
        header = find_header(head, header_row)
        limits.check_size(len(header.names), limits.MAX_COLUMNS, "columns")
        below = [row for row in head if row[0] > header.line]
        grid = None
        if below and sep != " ":
            mark, floats, gap = _foresee_floats(header, below, decimal, sep)
            attempt = partial(_parse_regular, path, encoding, sep, len(header.names), below[0][0])
            spelt = any(is_number(level) for known in levels.values() for level in known)
            if floats and not spelt and (grid := attempt(floats, mark, gap)):
                decimal = mark
            grid = grid or attempt([], ".", "")
        if grid is None:
            file.seek(0)
            grid = _parse_any(islice(_records(file, sep, header.line - 1), 1, None), header)
    columns, lines = trim(header, *grid)
    decimal = decimal or find_decimal(list(columns.values()), lines, sep == ",")
    return assemble(columns, lines, decimal, levels)


def _strip(cells: list[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]


def _records(text: Iterable[str], sep: str, start: int, strict: bool = True) -> Iterator[Row]:
    """The rows after line `start` that are not empty. A quoted cell may span lines."""
    # The csv module refuses spaces after a closing quote.
    padded = re.compile(f'("(?:[^"]|"")*+")(?: +(?={re.escape(sep)}|$))?')
    source = (line.lstrip("\ufeff") for line in islice(text, start, None))
    if sep == " ":
        source = (line.replace("\t", " ").strip() + "\n" for line in source)
    else:
        source = (padded.sub(r"\1", line) if '" ' in line else line for line in source)
    reader = csv.reader(source, delimiter=sep, skipinitialspace=True, strict=strict)
    line = start + 1
    try:
        for cells in reader:
            if "".join(cells).strip(PADDING):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        if strict or line == start + 1:
            raise DataError(
                f'a quote (") on line {line} is not closed at the end of its cell ({error}). '
                'Close it, and write a quote within a cell as "".'
            ) from None


def _find_separator(top: list[str]) -> str:
    """The separator that gives a header and the most numbers, and then the least common one."""
    scores = {}
    for sep in "\t;|, ":
        rows = [_strip(cells) for _, cells in _records(top, sep, 0, strict=False)]
        body = rows[len(rows) // 2 :][-50:]
        if not body or 2 * sum(len(row) > 1 for row in body) < len(body):
            continue
        width, count = Counter(len(row) for row in body if len(row) > 1).most_common(1)[0]
        named = any(len(row) >= max(2, width - 1) and not any(map(is_number, row)) for row in rows)
        numbers = sum(is_number(cell) for row in body for cell in row)
        whole = _strip([sep.join(row) for row in rows[1:]])
        if len(rows[0]) == 1 and all(is_number(x) or x.lower() in MISSING for x in whole):
            continue
        if sep != " " or ("\t" not in scores and numbers and count >= 0.8 * len(body)):
            scores[sep] = (named, numbers, sum(len(row) > 1 for row in rows))
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _foresee_floats(
    header: Header, rows: list[Row], decimal: str | None, sep: str
) -> tuple[str, list[int], str]:
    """The decimal mark, the columns of plain fractions, and their gap, from the first rows.

    Parsing these columns straight to floats halves the time and memory that a large file takes.
    """
    columns = list(zip(*(cells for _, cells in rows), strict=False))
    try:
        lines = np.array([line for line, _ in rows])
        mark = decimal or find_decimal([pa.array(cells) for cells in columns], lines, sep == ",")
    except DataError:  # later rows may settle it
        return ".", [], ""
    plain = re.compile(rf"(-?\d+([{mark}]\d+)?([eE][-+]?\d+)?|NA)?")
    floats = [
        i
        for i, (name, cells) in enumerate(zip(header.names, columns, strict=False))
        if name not in UNNAMED and mark in "".join(cells) and all(map(plain.fullmatch, cells))
    ]
    return mark, floats, "NA" if any("NA" in columns[i] for i in floats) else ""


def _parse_regular(
    path: Path,
    encoding: str,
    sep: str,
    width: int,
    start: int,
    floats: list[int],
    mark: str,
    gap: str,
) -> tuple[list[pa.Array], Array] | None:
    """Arrow's fast parse, for files with one row to a line and one cell to a name."""
    types = {str(i): pa.string() for i in range(width)} | {str(i): pa.float64() for i in floats}
    with suppress(pa.ArrowInvalid), path.open("rb") as file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(column_names=[*types], skip_rows=start - 1, encoding=encoding),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[gap], decimal_point=mark),
        )
        if not any(may_contain(x, b'"\r\n') for x in table.columns if x.type == pa.string()):
            # Null stands for an empty cell, and a row of NA is not an empty row.
            grid = [x.fill_null(np.nan) if gap and x.null_count else x for x in table.columns]
            return grid, start + np.arange(len(table))
    return None


def _parse_any(rows: Iterator[Row], header: Header) -> tuple[list[pa.Array], Array]:
    width = len(header.names)
    named = max(i + 1 for i, name in enumerate(header.names) if name)
    parts: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = []
    while batch := list(islice(rows, 1 + 100_000 // width)):
        for line, cells in batch:
            if len(cells) < named or any(_strip(cells[width:])):
                raise DataError(
                    f"line {line} ({listing([cell[:40] for cell in cells], 4)}) has {len(cells)} "
                    f"cell(s), but the header on line {header.line} has {named}. Delete a note or "
                    "a total, fill in a short row, quote a cell that contains the separator, or "
                    'pass sep=";" (--sep ";") or header_row=N (--header-row N) as fits the file.'
                )
            cells[width:] = [""] * (width - len(cells))
            lines.append(line)
        for part, column in zip(parts, zip(*(row[1] for row in batch), strict=True), strict=True):
            part.append(pa.array(column, pa.string()))
    return [pa.chunked_array(part, pa.string()) for part in parts], np.array(lines)
