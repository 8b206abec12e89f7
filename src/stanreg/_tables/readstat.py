"""The program that calls pyreadstat, with the checks of size and completeness that it lacks."""

import io
import os
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from stanreg._errors import DataError
from stanreg._tables import limits
from stanreg._tables.choice import choose
from stanreg._tables.formats import ENCODING_REMEDY, Sheet, kind_of

_READERS: dict[str, Callable[..., Any]] = {
    "Stata": pyreadstat.read_dta,
    "SPSS": pyreadstat.read_sav,
    "SPSS portable": pyreadstat.read_por,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}
_CUT_SHORT = "it is damaged or cut short. Copy or save it again."
_STATA_START, _STATA_END = b"<stata_dta>", b"</stata_dta>"  # from Stata 13 on
# A transport file is a series of records: three about the file, and then those of each table.
_RECORD_BYTES = 80
_TABLE_HEADER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD")
_ROWS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD")


def parse(
    path: Path, catalog: Path | None, sheet: Sheet, encoding: str | None
) -> tuple[pd.DataFrame, Any]:
    """The codes, with gaps for declared missing values, and pyreadstat's description of them."""
    kind, options = kind_of(path), {"encoding": encoding} if encoding else {}
    read = partial(_READERS[kind], disable_datetime_conversion=True, **options)
    with _reported(f"it is damaged, or not a file in the {kind} format"):
        if kind == "SAS transport":
            frame, about = _read_transport(read, path.read_bytes(), sheet)
        else:
            frame, about = _read_within_limits(partial(read, path))
    if kind == "Stata":
        _check_stata_end(path)
    if catalog:
        with _reported(f"the catalog of value labels beside it ({catalog.name}) is damaged"):
            formats = pyreadstat.read_sas7bcat(catalog, encoding)[1].value_labels
        about.value_labels = {_format_name(name): labels for name, labels in formats.items()}
        about.variable_to_label = {
            column: _format_name(name) for column, name in about.variable_to_label.items()
        }
    return frame, about


def _format_name(sas_format: str) -> str:
    """Without the width that a column may add, as in PAIN8."""
    return sas_format.upper().rstrip("0123456789.")


@contextmanager
def _reported(damage: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "column .* is duplicated")  # and would be renamed
            yield
    except DataError:
        raise
    except UserWarning as error:
        raise DataError(f"{str(error).partition(', renamed')[0]}. Rename the copy.") from None
    except Exception as error:  # damage leads to errors of many types
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise DataError(f"{error}. {ENCODING_REMEDY}") from None
        raise DataError(f"{damage} ({error}).") from None


def _read_within_limits(read: Callable[..., Any]) -> tuple[pd.DataFrame, Any]:
    about = read(metadataonly=True)[1]
    width, row_bytes = about.number_columns, sum(about.variable_storage_width.values())
    limits.check_size(width, limits.MAX_COLUMNS, "columns")
    stated_rows = about.number_rows or 0  # which not every file states
    limits.check_size(stated_rows * width, limits.MAX_CELLS, "cells")
    limits.check_size(stated_rows * row_bytes, limits.MAX_BYTES, "bytes when unpacked")
    most_rows = min(limits.MAX_CELLS // max(width, 1), limits.MAX_BYTES // max(row_bytes, 1))
    frame, about = read(row_limit=0 if stated_rows else most_rows + 1)
    if len(frame) > most_rows:
        raise DataError(
            f"it has more than {most_rows:,} rows, which is the limit for rows of this length. "
            f"{limits.REMEDY}"
        )
    if len(frame) < stated_rows:
        raise DataError(_CUT_SHORT)
    return frame, about


def _check_stata_end(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_STATA_START)) == _STATA_START:
            file.seek(-2 * len(_STATA_END), os.SEEK_END)  # a line end may follow
            if _STATA_END not in file.read():
                raise DataError(_CUT_SHORT)


def _read_transport(
    read: Callable[..., Any], content: bytes, sheet: Sheet
) -> tuple[pd.DataFrame, Any]:
    """One table. pyreadstat would take any later ones for more rows of the first."""

    def read_bytes(table: bytes, **options: object) -> Any:
        return read(io.BytesIO(table), **options)

    starts = [found.start() for found in _TABLE_HEADER.finditer(content)]
    tables = [content[: starts[0]] + content[a:b] for a, b in pairwise([*starts, len(content)])]
    named = {read_bytes(t, metadataonly=True)[1].table_name: t for t in tables or [content]}
    table = named[choose(list(named), sheet)]
    frame, about = _read_within_limits(partial(read_bytes, table))
    # The file may not count its rows, but only blanks can follow the last, to fill the record.
    end = len(table)
    if header := _ROWS_HEADER.search(table):
        end = (
            header.start() + _RECORD_BYTES + len(frame) * sum(about.variable_storage_width.values())
        )
    if len(content) % _RECORD_BYTES or table[end:].strip(b" \0"):
        raise DataError(_CUT_SHORT)
    return frame, about


def main() -> None:
    """Take the arguments of `parse` from standard input, and answer on standard output."""
    result: object
    try:
        result = parse(*pickle.load(sys.stdin.buffer))
    except DataError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    main()
