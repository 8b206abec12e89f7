"""Excel and OpenDocument workbooks."""

import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from stanreg._errors import DataError, listing, suggestion
from stanreg._tables import limits
from stanreg._tables.cells import PADDING, Levels, find_decimal, is_number
from stanreg._tables.layout import HEAD, assemble, find_header, trim


def read_workbook(
    path: Path, sheet: str | int | None, decimal: str | None, header_row: int | None, levels: Levels
) -> pd.DataFrame:
    # calamine announces a new default for merged cells, which are not used here.
    with (
        path.open("rb") as file,
        warnings.catch_warnings(category=DeprecationWarning, action="ignore"),
    ):
        page = _choose(CalamineWorkbook.from_filelike(file), sheet)
    limits.check_size(page.total_height * page.total_width, limits.MAX_CELLS, "cells")
    rows = page.to_python(skip_empty_area=False)
    spelt = ((n, [_spell(cell) for cell in row]) for n, row in enumerate(rows, 1))
    head = (row for row in spelt if any(row[1]) and row[0] >= (header_row or 1))
    header = find_header(list(islice(head, HEAD)), header_row)
    lines = np.arange(header.line, len(rows)) + 1
    body = [[row[i] for row in rows[header.line :]] for i in range(len(header.names))]
    if decimal is None:
        # Only numbers stored as text have a decimal mark. The others stand in as 0.
        texts = [[_spell(x) if isinstance(x, str) else "0" for x in cells] for cells in body]
        decimal = find_decimal([pa.array(cells, pa.string()) for cells in texts], lines)
    grid = [pa.array([_spell(x, decimal) for x in cells], pa.string()) for cells in body]
    return assemble(*trim(header, grid, lines), decimal, levels)


def _choose(book: CalamineWorkbook, sheet: str | int | None) -> CalamineSheet:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if sheet is not None:
        known = {str(n): name for n, name in enumerate(names, 1)}
        if not isinstance(sheet, str) or sheet not in names:
            if str(sheet) not in known:
                raise DataError(f"it has no sheet {sheet!r}. {suggestion(sheet, names)}")
            sheet = known[str(sheet)]
        return book.get_sheet_by_name(sheet)
    shown = (each.name for each in sheets if each.visible == SheetVisibleEnum.Visible)
    pages = [page for page in map(book.get_sheet_by_name, shown) if page.height > 1]
    pages = [page for page in pages if not _is_notes(page)] or pages
    if len(pages) > 1:
        raise DataError(
            f"several sheets hold data: {listing(page.name for page in pages)}. "
            f'Choose one, as in sheet="{pages[0].name}" (--sheet "{pages[0].name}").'
        )
    if not pages:
        raise DataError("its visible sheets are empty or have only one row.")
    return pages[0]


def _is_notes(page: CalamineSheet) -> bool:
    return page.width == 1 and not any(is_number(_spell(row[0])) for row in page.to_python())


def _spell(cell: object, decimal: str = ".") -> str:
    """A cell as a text file would hold it, without loss."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).strip(PADDING)
