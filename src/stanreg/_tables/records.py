"""Delimited text as rows of cells: the few first ones in Python, and all of them by Arrow."""

import csv
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stanreg._errors import DataError, listing
from stanreg._tables import limits
from stanreg._tables.cells import PADDING, may_contain
from stanreg._tables.header import Header, Row, named_width
from stanreg._types import Array

SPACES = " "  # any run of spaces and tabs
ALIGNED = "  "  # a tab or at least two spaces, so that a cell may hold single spaces

_RUNS = {SPACES: r"[ \t]+", ALIGNED: r"[ \t]{2,}|\t"}
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


def first_rows(lines: list[str], sep: str, skip: int) -> list[Row]:
    """The rows that are not empty, without padding. Titles may hold stray quotes."""
    text, delimiter = _strict("".join(lines[skip:]), sep)
    reader = csv.reader(re.findall(r".*\n|.+", text), delimiter=delimiter)
    rows, line = [], skip + 1
    with suppress(csv.Error):  # at a very long cell, the rows before it are enough
        for cells in reader:
            if any(cells := [cell.strip(PADDING) for cell in cells]):
                rows.append((line, cells))
            line = skip + reader.line_num + 1
    return rows


def all_rows(text: str, sep: str, header: Header, first_line: int) -> tuple[list[pa.Array], Array]:
    """The columns of the text under the header, and each row's line."""
    text, delimiter = _strict(text or "\n", sep)
    if has_quotes := '"' in text:
        _check_quotes(text, delimiter, first_line)
    names, misfits = list(map(str, range(len(header.names)))), {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        misfits[row.number - 1] = row.text
        return "skip"

    try:
        table = pa.csv.read_csv(
            pa.BufferReader(text.encode()),
            # Arrow numbers the rows only on one thread.
            pa.csv.ReadOptions(
                use_threads=False, block_size=limits.MAX_ROW_BYTES, column_names=names
            ),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        raise DataError(
            f"a row has more than {limits.MAX_ROW_BYTES:,} bytes, which is the limit."
        ) from None
    heights = np.ones(len(table) + len(misfits), int)
    fitting = np.delete(np.arange(len(heights)), list(misfits))
    heights[list(misfits)] += np.array([row.count("\n") for row in misfits.values()], int)
    for cells in (cells for cells in table.columns if has_quotes and may_contain(cells, b"\n")):
        heights[fitting] += np.asarray(pc.count_substring(cells, "\n"))
    lines = first_line + np.cumsum(heights) - heights
    if misfits:
        rows = [_fitted(row, delimiter, lines[k], header) for k, row in misfits.items()]
        table = pa.concat_tables([table, pa.table(list(zip(*rows, strict=True)), names)])
        table = table.take(np.argsort(np.r_[fitting, list(misfits)]))
    return table.columns, lines


def _strict(text: str, sep: str) -> tuple[str, str]:
    """With a tab for each run of spaces that separates and none around quotes. Its delimiter."""
    if sep == SPACES and '"' not in text:
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        return text.replace("\n ", "\n").replace(" \n", "\n").strip(" "), " "
    if sep in _RUNS:
        part = rf"(?m)((?<!\S){_QUOTED})|^[ \t]+|[ \t]+$|({_RUNS[sep]})"
        return re.sub(part, lambda found: "\t" if found[2] else found[1] or "", text), "\t"
    mark = re.escape(sep)
    padded = (f'{mark} +"', '\n +"', '" ')  # apart, they are found far sooner
    if '"' in text and (text[0] == " " or any(re.search(each, text) for each in padded)):
        text = re.sub(rf"(?<![^{mark}\n]) *({_QUOTED}) *", r"\1", text)
    return text, sep


def _check_quotes(text: str, delimiter: str, first_line: int) -> None:
    """Arrow would take the lines after a quote that is left open for one cell."""
    inner = f"[^{re.escape(delimiter)}\n]"
    sound = re.match(rf'(?:[^"]++|(?<={inner})"|{_QUOTED}(?!{inner}))*+', text)
    if sound and sound.end() < len(text):
        line = first_line + text.count("\n", 0, sound.end())
        raise DataError(
            f'a quote (") on line {line} is not closed at the end of its cell. Close it, and '
            'write a quote within a cell as "".'
        )


def _fitted(text: str, delimiter: str, line: int, header: Header) -> list[str]:
    """A row at the header's width, if the two differ only in empty cells at the end."""
    width, named = len(header.names), named_width(header.names)
    try:
        cells = next(csv.reader([text], delimiter=delimiter))
    except csv.Error:
        cells = [text]
    if "".join(cells[width if len(cells) >= named else 0 :]).strip(PADDING):
        raise DataError(
            f"line {line} ({listing([cell[:40] for cell in cells], 4)}) has {len(cells)} "
            f"cell(s), but the header on line {header.line} has {named}. Delete a note or "
            "a total, fill in a short row, quote a cell that contains the separator, or "
            'pass sep=";" (--sep ";") or header_row=N (--header-row N) as fits the file.'
        )
    return cells[:width] + [""] * (width - len(cells))
