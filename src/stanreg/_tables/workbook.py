"""Excel and OpenDocument workbooks."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from stanreg._errors import DataError, listing
from stanreg._numerals import is_number
from stanreg._tables import limits
from stanreg._tables.cells import PADDING, find_decimal
from stanreg._tables.choice import choose
from stanreg._tables.header import HEAD, Start, find_header
from stanreg._tables.layout import Grid, trim
from stanreg._tables.sheet_xml import Merge, check_excel_formulas, open_document_merges


def read_workbook(path: Path, sheet: str | int | None, decimal: str | None, start: Start) -> Grid:
    parts = _parts(path)  # the content tells the format, because suffixes are often wrong
    open_document = "content.xml" in parts
    with path.open("rb") as file:
        page = _choose(CalamineWorkbook.from_filelike(file), sheet, merges=not open_document)
    limits.check_size(page.total_height * page.total_width, limits.MAX_CELLS, "cells")
    if "xl/workbook.xml" in parts:
        check_excel_formulas(path, page.name)
    merges = open_document_merges(path, page.name) if open_document else page.merged_cell_ranges
    rows = page.to_python(skip_empty_area=False)
    spelt = ((n, [_spell(cell) for cell in row]) for n, row in enumerate(rows, 1))
    head = (row for row in spelt if any(row[1]) and row[0] >= (start.header_row or 1))
    header = find_header(list(islice(head, HEAD)), start)
    _fill_down(rows, [merge for merge in merges if merge[0][0] >= header.last_line])
    lines = np.arange(header.last_line, len(rows)) + 1
    body = [[row[i] for row in rows[header.last_line :]] for i in range(len(header.names))]
    if decimal is None:
        # Only numbers stored as text have a decimal mark. The others stand in as 0.
        texts = [[_spell(x) if isinstance(x, str) else "0" for x in cells] for cells in body]
        decimal = find_decimal([pa.array(cells, pa.string()) for cells in texts], lines)
    grid = [pa.array([_spell(x, decimal) for x in cells], pa.string()) for cells in body]
    return Grid(*trim(header, grid, lines), decimal)


def _parts(path: Path) -> list[str]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def _fill_down(rows: list[list[Any]], merges: list[Merge]) -> None:
    """Give the value of a cell that is merged down a column to each row that it stands beside."""
    for (top, column), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]


def _choose(book: CalamineWorkbook, sheet: str | int | None, merges: bool) -> CalamineSheet:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if sheet is not None:
        return book.get_sheet_by_name(choose(names, sheet, "sheet"), load_merged_cells=merges)
    shown = (each.name for each in sheets if each.visible == SheetVisibleEnum.Visible)
    pages = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in shown]
    pages = [page for page in pages if page.height > 1]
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
