"""The kinds of file that are read, by the suffix of their names."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

_SUFFIXES = {
    "text": [".csv", ".tsv", ".tab", ".txt", ".dat", ".data"],
    "workbook": [".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"],
    "Parquet": [".parquet", ".pq"],
    "Stata": [".dta"],
    "SPSS": [".sav", ".zsav"],
    "SPSS portable": [".por"],
    "SAS": [".sas7bdat"],
    "SAS transport": [".xpt"],
    "R": [".rds", ".rda", ".rdata"],
}
KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes}
# The options of `read_table` that mean something for each kind.
OPTIONS = {
    "text": {"sep", "decimal", "encoding", "header_row", "data_row"},
    "workbook": {"sheet", "decimal", "header_row", "data_row"},
    "Parquet": set(),
    "Stata": {"encoding"},
    "SPSS": {"encoding"},
    "SPSS portable": set(),
    "SAS": {"encoding"},
    "SAS transport": {"sheet", "encoding"},
    "R": {"sheet", "encoding"},
}
ENCODING_REMEDY = 'Name its encoding, as in encoding="cp1250" (--encoding cp1250).'
CATALOG = ".sas7bcat"  # where SAS keeps the value labels of its tables
Sheet = str | int | None
AnyPath = TypeVar("AnyPath", bound=PurePath)


def kind_of(path: PurePath) -> str:
    return KINDS.get(path.suffix.lower(), "text")


def catalog_for(table: PurePath, files: Iterable[AnyPath]) -> AnyPath | None:
    """The catalog in a SAS table's folder that has its name, or else the name that SAS gives."""
    beside = {file.name.casefold(): file for file in files if file.parent == table.parent}
    return beside.get(table.stem.casefold() + CATALOG) or beside.get("formats" + CATALOG)
