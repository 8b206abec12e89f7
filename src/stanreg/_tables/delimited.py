"""Text files: the cells under the header."""

import re
from pathlib import Path

import chardet

from stanreg._errors import DataError
from stanreg._numerals import is_number
from stanreg._tables import limits
from stanreg._tables.cells import find_decimal
from stanreg._tables.header import HEAD, Header, Row, Start, find_header, named_width
from stanreg._tables.layout import Grid, trim
from stanreg._tables.records import all_rows, first_rows
from stanreg._tables.separator import find_separator, is_indented

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1250"]
_EXCEL_HINT = re.compile(r'\W?"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Of a very wide table, a few rows are enough to find the header by.
_HEAD_CHARACTERS, _LEAST_LONG_LINES = 200_000, 5


def read_delimited(
    path: Path, sep: str | None, decimal: str | None, encoding: str | None, start: Start
) -> Grid:
    text = path.read_text(encoding or _likeliest_encoding(path)).lstrip("\ufeff")
    top = _first_lines(text, skip := (start.header_row or 1) - 1)
    if top and (hint := _EXCEL_HINT.fullmatch(top[0])):
        sep, skip = sep or hint[1], max(skip, 1)
    sep = sep or find_separator(top, skip)
    head = first_rows(top, sep, skip)
    header = find_header(head, start)
    limits.check_size(len(header.names), limits.MAX_COLUMNS, "columns")
    below = [row for row in head if row[0] > header.last_line]
    if labelled := _has_row_labels(header, below, top, sep):
        header = header._replace(names=["", *header.names])
    # Empty cells may end the header or the rows.
    width = max(named_width(header.names), min((len(row[1]) for row in below), default=1))
    header = header._replace(names=(header.names + [""] * width)[:width])
    above = below[0][0] - 1 if below else header.last_line
    text = text[sum(map(len, top[:above])) :]
    columns, lines = trim(header, *all_rows(text, sep, header, above + 1))
    if labelled and "row" in columns and len(columns["row"].unique()) < len(lines):
        raise _short_header(header, lines[0])
    return Grid(columns, lines, decimal or find_decimal(list(columns.values()), lines, sep == ","))


def _likeliest_encoding(path: Path) -> str:
    """cp1250 is the rarer, and must lead clearly. Otherwise Tromsø would become Tromsř."""
    found = chardet.detect_all(
        path.read_bytes(), True, include_encodings=_ENCODINGS, max_bytes=limits.MAX_BYTES
    )
    best = max(
        found,
        key=lambda e: (
            e["confidence"] / 1.5 - 0.0015 if "1250" in str(e["encoding"]) else e["confidence"]
        ),
    )
    if best["encoding"] is None:
        raise DataError(
            "it is not text. Save it as CSV, or end its name in the suffix of its format, such as "
            ".xlsx, .parquet, .dta, .sav, .sas7bdat, .rds, .zip or .gz."
        )
    return best["encoding"]


def _first_lines(text: str, skip: int) -> list[str]:
    lines: list[str] = []
    for count, line in enumerate(re.finditer(r".*\n|.+", text), 1 - skip):
        lines.append(line[0])
        if count >= (HEAD if line.end() < _HEAD_CHARACTERS else _LEAST_LONG_LINES):
            break
    return lines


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
