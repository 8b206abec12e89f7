"""The parser of delimited text: lines in, rows of cells out."""

import csv
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from stanreg._errors import DataError
from stanreg._tables import limits
from stanreg._tables.cells import PADDING
from stanreg._tables.header import Row

SPACES = " "  # any run of spaces and tabs
ALIGNED = "  "  # a tab or at least two spaces, so that a cell may hold single spaces
_RUNS = {SPACES: r"[ \t]+", ALIGNED: r"[ \t]{2,}|\t"}
_QUOTED = r'"(?:[^"]|"")*+"?'  # to the closing quote, or to the end of a line without one
_LIMIT_LOCK = threading.Lock()


@contextmanager
def long_cells() -> Iterator[None]:
    """Raise the csv module's limit on a cell, which holds for the whole process, for a while."""
    with _LIMIT_LOCK:
        earlier = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
        try:
            yield
        finally:
            csv.field_size_limit(earlier)


def records(lines: Iterable[str], sep: str, skip: int, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty, after `skip` lines. A quoted cell may span lines."""
    tidy = _runs_to_tabs(sep) if sep in _RUNS else _unpad_quotes(sep)
    first_line = skip + 1  # of the row being read

    def tidied() -> Iterator[str]:
        for number, line in enumerate(islice(lines, skip, None), skip + 1):
            if number == first_line:
                yield tidy(line.lstrip("\ufeff"))
            else:  # the line begins inside a quoted cell, which `tidy` must leave alone
                yield tidy('" ' + line)[2:]

    delimiter = "\t" if sep in _RUNS else sep
    reader = csv.reader(tidied(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if cells and (cells[0].strip(PADDING) or "".join(cells).strip(PADDING)):
                yield first_line, cells
            first_line = skip + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise DataError(
                f"a cell on line {first_line} has more than {limits.MAX_CELL_CHARACTERS:,} "
                'characters, which is the limit. Shorten it, or close its quote (").'
            ) from None
        raise DataError(
            f'a quote (") on line {first_line} is not closed at the end of its cell ({error}). '
            'Close it, and write a quote within a cell as "".'
        ) from None


def first_rows(lines: list[str], sep: str, skip: int) -> list[Row]:
    """The rows without padding. Titles may hold stray quotes, and the last row may be cut off."""
    rows = records(lines, sep, skip, strict=False)
    return [(line, [cell.strip(PADDING) for cell in cells]) for line, cells in rows]


def _unpad_quotes(sep: str) -> Callable[[str], str]:
    """Drop the spaces after a closing quote, which the csv module refuses."""
    padded = re.compile(f"((?<![^{re.escape(sep)}]) *{_QUOTED}) *")
    suspect = re.compile(f'" +({re.escape(sep)}|$)')

    def unpad(line: str) -> str:
        return padded.sub(r"\1", line) if '" ' in line and suspect.search(line) else line

    return unpad


def _runs_to_tabs(sep: str) -> Callable[[str], str]:
    """Put a single tab for each separating run of spaces outside quotes."""
    run = re.compile(_RUNS[sep])
    part = re.compile(rf"(?P<quoted>(?<![^ \t]){_QUOTED})|^[ \t]+|[ \t]+$|(?P<run>{_RUNS[sep]})")

    def to_tabs(line: str) -> str:
        if '"' not in line:
            if sep == SPACES and line.isascii():  # `split` would also cut at a no-break space
                return "\t".join(line.split())
            return run.sub("\t", line.strip(" \t\n"))
        return part.sub(lambda found: "\t" if found["run"] else found["quoted"] or "", line)

    return to_tabs
