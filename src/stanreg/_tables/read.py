"""A user's file as a DataFrame."""

import os
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from stanreg._errors import ArgumentError, DataError, check_choice, check_integer
from stanreg._tables import limits
from stanreg._tables.cells import convert
from stanreg._tables.delimited import read_delimited
from stanreg._tables.parquet import read_parquet
from stanreg._tables.totals import check_totals
from stanreg._tables.workbook import read_workbook
from stanreg._types import PathLike

_KINDS = dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook")
_KINDS |= dict.fromkeys([".parquet", ".pq"], "Parquet")
_OPTIONS = {
    "text": {"sep", "decimal", "encoding", "header_row"},
    "workbook": {"sheet", "decimal", "header_row"},
    "Parquet": set(),
}
_DAMAGE = (CalamineError, pa.ArrowException, OSError, zipfile.BadZipFile, zlib.error, ParseError)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " "}


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    levels: Mapping[str, Collection[str]] | None = None,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read a table from a text, Excel or Parquet file.

    Every option is found from the file. Where the file is ambiguous, the error names the line,
    the value and the option that settles it.

    Parameters
    ----------
    path
        A workbook (.xlsx, .xlsm, .xlsb, .xls, .ods) of up to 200 MB, or up to 2 GB of Parquet
        (.parquet, .pq) or delimited text (any other suffix).
    sep
        The character between cells, or "tab", or "space" for runs of spaces.
    decimal
        The decimal mark, "." or ",". The other is then a thousands separator.
    encoding
        The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252.
    sheet
        The name of a sheet, or its position counted from 1.
    header_row
        The line of the file or row of the sheet that holds the names, counted from 1.
    levels
        Categories by column, such as `Fit.levels`. They stay text even where they look like
        numbers or gaps, as `1.10` and `NA` do. An empty list marks a column of categories that
        are not known yet.
    keep_totals
        Read a row as an observation although it holds the sums or means of other rows.

    Returns
    -------
    pandas.DataFrame
        Numbers, booleans and text, with a default index. Dates, codes that would merge as
        numbers, and columns of numbers with a stray word stay text.
        Parquet columns keep their types.

    Raises
    ------
    DataError
        If the file is missing, damaged, too large or ambiguous.
    ArgumentError
        If an option is invalid, or does not apply to this kind of file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("dose;pain\\n0,5;7\\n1,5;4\\n")
    ...     read_table(path)
       dose  pain
    0   0.5     7
    1   1.5     4
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"path must be the name of a file, not a {type(path).__name__}.")
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on Excel's ~$lock files)
    kind = _KINDS.get(file.suffix.lower(), "text")
    sep = _SEPARATORS.get(str(sep), sep)
    _check(kind, sep=sep, decimal=decimal, encoding=encoding, sheet=sheet, header_row=header_row)
    known = {name.casefold(): list(map(str, texts)) for name, texts in (levels or {}).items()}
    try:
        if not file.is_file():
            reason = "it is a folder" if file.is_dir() else "it is not a regular file"
            raise DataError(f"{reason if file.exists() else 'there is no such file'}.")
        if not (size := file.stat().st_size):
            raise DataError("it is empty.")
        most = limits.MAX_WORKBOOK_BYTES if kind == "workbook" else limits.MAX_BYTES
        limits.check_size(size, most, "bytes")
        if kind == "Parquet":
            frame = read_parquet(file)
            places, noun = np.arange(1, len(frame) + 1), "row"
        else:
            if kind == "workbook":
                grid = read_workbook(file, sheet, decimal, header_row)
            else:
                grid = read_delimited(file, sep, decimal, encoding, header_row)
            frame = convert(grid.columns, grid.lines, grid.decimal, known)
            places, noun = grid.lines, "line"
        if not keep_totals:
            check_totals(frame, places, noun)
        return frame
    except DataError as error:
        reason = str(error)
    except UnicodeError as error:
        reason = f'{error}. Name its encoding, as in encoding="cp1250" (--encoding cp1250).'
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or (
            f"it is damaged, protected by a password, or not a {kind} file ({error})."
        )
    raise DataError(f"Cannot read {file}: {reason}")


def _check(kind: str, **options: object) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - _OPTIONS[kind]):
        raise ArgumentError(f"{name}= (--{name.replace('_', '-')}) does not apply to {kind} files.")
    sep = given.get("sep", ",")
    if not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'):
        raise ArgumentError(f'sep (--sep) must be one character, "tab" or "space", not {sep!r}.')
    check_choice("decimal (--decimal)", given.get("decimal", "."), [".", ","])
    check_integer("header_row (--header-row)", given.get("header_row", 1), 1, limits.MAX_CELLS)
    try:
        "".encode(str(given.get("encoding", "utf-8")))
    except (LookupError, ValueError):
        raise ArgumentError(f"Unknown encoding (--encoding) {given['encoding']!r}.") from None
