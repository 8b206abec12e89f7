"""A user's file as a DataFrame."""

import os
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from stanreg._dates import in_stated_order
from stanreg._errors import ArgumentError, DataError, check_choice, check_integer
from stanreg._tables import limits
from stanreg._tables.archive import unpacked
from stanreg._tables.cells import convert
from stanreg._tables.delimited import read_delimited
from stanreg._tables.formats import CATALOG, ENCODING_REMEDY, OPTIONS, Sheet, kind_of
from stanreg._tables.header import Start
from stanreg._tables.parquet import read_parquet
from stanreg._tables.stata_spss_sas import read_stata_spss_sas
from stanreg._tables.totals import check_totals
from stanreg._tables.variables import to_table
from stanreg._tables.workbook import read_workbook
from stanreg._types import PathLike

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
    data_row: int | None = None,
    day_first: bool | None = None,
    levels: Mapping[str, Collection[str]] | None = None,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read a table from a text, Excel, Parquet, Stata, SPSS, SAS or R file.

    Every option is found from the file. Where the file is ambiguous, the error names the line,
    the value and the option that settles it.

    Parameters
    ----------
    path
        A workbook (.xlsx, .xlsm, .xlsb, .xls, .ods) of up to 200 MB, an R file (.rds, .rda,
        .RData) of up to 500 MB, or up to 2 GB of Parquet (.parquet, .pq), Stata (.dta), SPSS
        (.sav, .zsav, .por), SAS (.sas7bdat, .xpt) or delimited text (any other suffix). Each may
        be compressed (.gz, .bz2, .xz, .zip). The limits apply to the unpacked data.
    sep
        The character between cells, or "tab", or "space" for runs of spaces.
    decimal
        The decimal mark, "." or ",". The other is then a thousands separator.
    encoding
        The encoding of a text file that is not in UTF-8, UTF-16, Windows-1252 or -1250, or of a
        Stata, SPSS, SAS or R file that does not state the right one.
    sheet
        The name of a sheet, of a file in a zip archive, or of a table in an R or .xpt file, or
        its position counted from 1.
    header_row
        The line of the file or row of the sheet that holds the names, counted from 1.
    data_row
        The line of the first observation, if units or the wording of questions come before it.
    day_first
        Whether 01/02/2024 is the first of February. Columns of such text then become dates.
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
        Parquet, Stata, SPSS, SAS and R columns keep their types. A column whose values all have
        labels becomes categories in the order of their codes, and declared missing values are gaps.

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
    kind = kind_of(file)
    sep = _SEPARATORS.get(str(sep), sep)
    start = Start(header_row, data_row)
    options = {"sep": sep, "decimal": decimal, "encoding": encoding, **start._asdict()}
    _check_values(**options, day_first=day_first)
    known = {name.casefold(): list(map(str, texts)) for name, texts in (levels or {}).items()}
    try:
        _check_file(file)
        with unpacked(file, sheet) as (plain, sheet):
            _check_file(plain)
            kind = kind_of(plain)
            _check_apply(kind, **options, sheet=sheet)
            if kind in ("text", "workbook"):
                if kind == "workbook":
                    grid = read_workbook(plain, sheet, decimal, start)
                else:
                    grid = read_delimited(plain, sep, decimal, encoding, start)
                frame = convert(grid.columns, grid.lines, grid.decimal, known)
                if not keep_totals:
                    check_totals(frame, grid.lines)
            else:
                frame = _read_typed(plain, kind, sheet, encoding)
        return frame if day_first is None else in_stated_order(frame, day_first)
    except DataError as error:
        reason = str(error)
    except UnicodeError as error:
        reason = f"{error}. {ENCODING_REMEDY}"
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or (
            f"it is damaged, protected by a password, or not a {kind} file ({error})."
        )
    raise DataError(f"Cannot read {file}: {reason}")


def _read_typed(file: Path, kind: str, sheet: Sheet, encoding: str | None) -> pd.DataFrame:
    """A file that states the types of its columns."""
    if kind == "Parquet":
        return read_parquet(file)
    if kind == "R":
        from stanreg._tables.r_file import read_r  # rdata takes a while to import

        return to_table(read_r(file, sheet, encoding))
    return to_table(read_stata_spss_sas(file, sheet, encoding))


def _check_file(file: Path) -> None:
    if not file.is_file():
        reason = "it is a folder" if file.is_dir() else "it is not a regular file"
        raise DataError(f"{reason if file.exists() else 'there is no such file'}.")
    if not (size := file.stat().st_size):
        raise DataError("it is empty.")
    if file.suffix.lower() == CATALOG:
        raise DataError("it holds only value labels. Read the .sas7bdat file beside it.")
    limits.check_size(size, limits.most_bytes(kind_of(file)), "bytes")


def _check_apply(kind: str, **options: object) -> None:
    for name in sorted(options.keys() - OPTIONS[kind]):
        if options[name] is not None:
            flag = name.replace("_", "-")
            raise ArgumentError(f"{name}= (--{flag}) does not apply to {kind} files.")


def _check_values(**options: object) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    sep = given.get("sep", ",")
    if not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'):
        raise ArgumentError(f'sep (--sep) must be one character, "tab" or "space", not {sep!r}.')
    check_choice("decimal (--decimal)", given.get("decimal", "."), [".", ","])
    if not isinstance(given.get("day_first", True), bool):
        raise ArgumentError("day_first (--day-first) must be True or False.")
    for name in Start._fields:
        flag = name.replace("_", "-")
        check_integer(f"{name} (--{flag})", given.get(name, 1), 1, limits.MAX_CELLS)
    try:
        "".encode(str(given.get("encoding", "utf-8")))
    except (LookupError, ValueError):
        raise ArgumentError(f"Unknown encoding (--encoding) {given['encoding']!r}.") from None
