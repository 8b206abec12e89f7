"""What calamine does not tell of a sheet: formulas without values, and OpenDocument's merges."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from stanreg._errors import DataError

Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_CHUNK_BYTES = 1 << 20


def check_excel_formulas(path: Path, sheet: str) -> None:
    """Refuse formulas that were never calculated, as in a workbook that a script wrote."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(e for e in book.iterfind("{*}sheets/*") if e.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
        member = "xl/" + target.removeprefix("/").removeprefix("xl/")
        with archive.open(member) as xml:
            if not _has_formulas(xml):
                return
        first, all_zero = None, True
        with archive.open(member) as xml:
            for row in _elements(xml, "}row"):
                for cell in (cell for cell in row if cell.find("{*}f") is not None):
                    value = cell.findtext("{*}v")
                    if not value and cell.get("t") not in ("str", "inlineStr"):
                        raise _never_calculated(f"cell {cell.get('r')}")
                    first, all_zero = first or cell.get("r"), all_zero and value in ("0", "", None)
    # XlsxWriter stores 0 for every formula, and asks the program that opens it to calculate them.
    asks = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    if first and all_zero and asks:
        raise _never_calculated(f"cell {first}")


def open_document_merges(path: Path, sheet: str) -> list[Merge]:
    """The merged cells of a sheet. Formulas that were never calculated are refused on the way."""
    merges, row_number, wanted = [], 0, False
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as xml:
        for event, element in ElementTree.iterparse(xml, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                wanted = element.get(f"{_TABLE}name") == sheet
            if event != "end" or element.tag != f"{_TABLE}table-row":
                continue
            column = 0
            for cell in element if wanted else ():
                if cell.get(f"{_TABLE}formula") and not (cell.get(_VALUE_TYPE) or len(cell)):
                    raise _never_calculated(f"line {row_number + 1}, column {column + 1}")
                if (height := _count(cell, "rows-spanned")) > 1:
                    merges.append(((row_number, column), (row_number + height - 1, column)))
                column += _count(cell, "columns-repeated")
            row_number += _count(element, "rows-repeated") if wanted else 0
            element.clear()
    return merges


def _has_formulas(xml: IO[bytes]) -> bool:
    """A search of the bytes, which spares most sheets a second parse."""
    tail = b""
    while chunk := xml.read(_CHUNK_BYTES):
        text, tail = tail + chunk, chunk[-3:]
        if b"</f>" in text or b":f>" in text:
            return True
    return False


def _elements(xml: IO[bytes], tag_end: str) -> Iterator[Element]:
    for _, element in ElementTree.iterparse(xml):
        if element.tag.endswith(tag_end):
            yield element
            element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _never_calculated(where: str) -> DataError:
    return DataError(
        f"the formula in {where} has no stored value, because the workbook was written by a "
        "program that does not calculate. Open it in Excel or LibreOffice and save it, or write "
        "values in place of the formulas."
    )
