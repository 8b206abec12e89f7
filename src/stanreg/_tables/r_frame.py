"""R's data frames, column by column.

rdata's own conversion drops the attributes that make numbers dates or labelled codes, and fails
on objects beside the table, such as a fitted model.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType

from stanreg._errors import DataError, listing, warn
from stanreg._numerals import EXACT_INTEGERS
from stanreg._tables import limits
from stanreg._tables.variables import DAY, Epoch, StoredColumn

_VECTORS = {RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR}
_EPOCHS = {"Date": Epoch("1970-01-01", DAY), "POSIXct": Epoch("1970-01-01", 1, True)}
_INTEGER64_NA = np.iinfo(np.int64).min


class RValue:
    """An object in rdata's tree. `encoding` is that of the texts which do not state their own."""

    def __init__(self, node: RObject, encoding: str) -> None:
        self._node, self._encoding = node.referenced_object or node, encoding
        self.kind = self._node.info.type

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        found = self._node.attributes
        return RValue(found, self._encoding).pairs() if found else {}

    @property
    def classes(self) -> list[str]:
        return self.attribute("class")

    @property
    def is_data_frame(self) -> bool:
        return self.kind is RObjectType.VEC and "data.frame" in self.classes

    def attribute(self, name: str) -> list[Any]:
        found = self.attributes.get(name)
        return found.values().tolist() if found and found.kind in _VECTORS else []

    def pairs(self) -> dict[str, "RValue"]:
        """The named items of a pairlist, which is how R keeps attributes and workspaces."""
        items, node = {}, self._node
        while node.info.type is RObjectType.LIST:
            if node.tag:
                name = self._text((node.tag.referenced_object or node.tag).value)
                items[str(name)] = RValue(node.value[0], self._encoding)
            node = node.value[1]
        return items

    def elements(self) -> list[tuple[str, "RValue"]]:
        """The items of a list, with their names or empty ones."""
        nodes = self._node.value
        names = self.attribute("names") or [""] * len(nodes)
        return [(n or "", RValue(x, self._encoding)) for n, x in zip(names, nodes, strict=True)]

    def values(self) -> np.ma.MaskedArray:
        """A vector. NA is masked among integers and booleans, and otherwise NaN or None."""
        stored = self._node.value
        if self.kind is not RObjectType.STR:
            return np.ma.asarray(stored)
        if isinstance(stored, list):
            texts = [self._text(node) for node in stored]
        else:  # numbers that R has not yet turned into text
            numbers = np.ma.asarray(stored).tolist()
            texts = [None if pd.isna(number) else f"{number:.15g}" for number in numbers]
        return np.ma.asarray(np.array(texts, object))

    def _text(self, node: RObject) -> str | None:
        if node.value is None:
            return None
        if node.info.gp & CharFlags.UTF8.value:
            return node.value.decode()
        # R reads what it marks as Latin-1 as Windows-1252.
        return node.value.decode(
            "cp1252" if node.info.gp & CharFlags.LATIN1.value else self._encoding
        )


def variables_of(frame: RValue) -> list[StoredColumn]:
    row_names = frame.attribute("row.names")
    # R stores the row names 1 to n as NA and n, with either sign.
    automatic = len(row_names) == 2 and row_names[0] is None
    rows = abs(row_names[1]) if automatic else len(row_names)
    variables, left_out = [], []
    for name, column in _flattened(frame):
        if column.kind in _VECTORS and len(column.attribute("dim")) <= 2:
            variables += _variables(name, column)
        else:
            left_out.append(name)
    limits.check_size(len(variables), limits.MAX_COLUMNS, "columns")
    limits.check_size(rows * len(variables), limits.MAX_CELLS, "cells")
    for variable in variables:
        if len(variable.values) != rows:
            raise DataError(
                f"it is damaged: column {variable.name!r} has {len(variable.values):,} values "
                f"for {rows:,} rows."
            )
    if left_out:
        warn(f"Columns that hold lists or other compound values are left out: {listing(left_out)}.")
    if any(isinstance(name, str) and not name.isdecimal() for name in row_names):
        name = "row.names" if any(variable.name == "row" for variable in variables) else "row"
        variables.insert(0, StoredColumn(name, pd.Series(row_names)))
    return variables


def _flattened(frame: RValue, prefix: str = "") -> Iterator[tuple[str, RValue]]:
    for name, column in frame.elements():
        if column.is_data_frame:
            yield from _flattened(column, f"{prefix}{name}.")
        else:
            yield prefix + name, column


def _variables(name: str, column: RValue) -> list[StoredColumn]:
    """One variable, or one for each column of a matrix, named as R prints them."""
    values, shape = _series(column), column.attribute("dim")
    if len(shape) == 2 and shape[1] > 1:
        rows, width = map(int, shape)
        limits.check_size(width, limits.MAX_COLUMNS, "columns")
        margins = column.attributes.get("dimnames")
        titles = margins.elements()[1][1] if margins else None
        parts = titles.values() if titles and titles.kind in _VECTORS else range(1, width + 1)
        return [
            StoredColumn(f"{name}.{part}", values[i * rows : (i + 1) * rows].reset_index(drop=True))
            for i, part in enumerate(parts)
        ]
    epoch = next((_EPOCHS[each] for each in column.classes if each in _EPOCHS), None)
    return [StoredColumn(name, _without_declared(values, column), _labels(column), epoch=epoch)]


def _series(column: RValue) -> pd.Series:
    values = column.values()
    gaps = np.ma.getmaskarray(values)
    if "factor" in column.classes:
        # A level that is itself NA was made on purpose, by addNA.
        levels = ["NA" if level is None else level for level in column.attribute("levels")]
        places, names = pd.factorize(np.array([x if x.strip() else None for x in levels], object))
        codes = np.append(-1, places)[values.filled(0).astype(int)]
        return pd.Series(pd.Categorical.from_codes(codes, names, "ordered" in column.classes))
    if "integer64" in column.classes:  # kept in the bits of a float
        whole = values.data.view(np.int64)
        values, gaps = np.ma.asarray(whole), whole == _INTEGER64_NA
        if gaps.any() and (np.abs(whole[~gaps]) >= EXACT_INTEGERS).any():
            return pd.Series(whole).astype(str).mask(gaps)
    if values.dtype.kind == "f":  # R's NA is a NaN that would raise warnings in arithmetic
        gaps = np.isnan(values.data)
    if not gaps.any():
        return pd.Series(values.data.astype(np.int64) if values.dtype.kind == "i" else values.data)
    if column.kind is RObjectType.LGL:
        return pd.Series(pd.arrays.BooleanArray(values.data, gaps))
    return pd.Series(np.where(gaps, np.nan, values.data))


def _without_declared(values: pd.Series, column: RValue) -> pd.Series:
    """With gaps for the missing values of SPSS, which haven keeps as attributes."""
    if codes := column.attribute("na_values"):
        values = values.mask(values.isin(codes))
    if ends := column.attribute("na_range"):
        values = values.mask(values.between(*ends))
    return values


def _labels(column: RValue) -> dict[Any, str]:
    """The value labels, where haven or the foreign package keeps them."""
    codes = column.attributes.get("labels") or column.attributes.get("value.labels")
    if not codes or codes.kind not in _VECTORS or "factor" in column.classes:
        return {}
    pairs = zip(codes.values().tolist(), codes.attribute("names"), strict=False)
    return {code: label for code, label in pairs if label and not pd.isna(code)}
