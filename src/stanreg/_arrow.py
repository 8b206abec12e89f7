"""Arrow tables, from Parquet or Polars, as DataFrames with the same meaning."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stanreg._numerals import EXACT_INTEGERS, sort_levels


def to_frame(table: pa.Table) -> pd.DataFrame:
    """The table, with long codes intact and with no level's place decided by the order of rows."""
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    from_pandas = {c.get("field_name") for c in described if c["pandas_type"] == "categorical"}
    for position, field in enumerate(table.schema):
        column = table.column(position)
        if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
            plain = (_without_views(chunk) for chunk in column.chunks)
            column = pa.chunked_array(
                plain, pa.dictionary(pa.int64(), pa.large_string(), field.type.ordered)
            )
        if pa.types.is_dictionary(field.type):
            # A Polars Enum is an ordered dictionary. Any other lists levels as they first appear.
            kind = column.type
            if not (kind.ordered or field.name in from_pandas):
                column = _sorted_dictionary(column.cast(kind.value_type))
            elif pa.types.is_unsigned_integer(kind.index_type):  # which older Arrow cannot convert
                column = column.cast(pa.dictionary(pa.int64(), kind.value_type, kind.ordered))
        elif pa.types.is_string_view(field.type):
            column = column.cast(pa.large_string())
        elif field.name in from_pandas:  # Parquet gives only text back as a dictionary
            column = _sorted_dictionary(column)
        elif _would_lose_digits(column):
            column = column.cast(pa.string())
        elif pa.types.is_decimal(field.type):
            column = column.cast(pa.string()).cast(pa.float64())  # the direct cast is inexact
        else:
            continue
        table = _replace(table, position, column)
    return table.to_pandas(date_as_object=False)


def sorted_levels(levels: Collection[Any]) -> list[Any]:
    if not all(isinstance(level, str) for level in levels):
        return sorted(levels)
    names = sort_levels(sorted(levels))
    if len(names) == 2 and not any(map(str.isdigit, "".join(names))):
        names.sort(key=str.casefold)  # as a binary outcome of text is, so "Yes" follows "no"
    return names


def joined_levels(
    of_parts: Sequence[pd.Index], sort: Callable[[Collection[Any]], list[Any]]
) -> list[Any]:
    """A category's levels, from those of its parts: in a part's order if that has them all."""
    levels = {level for part in of_parts for level in part}
    return next((list(part) for part in of_parts if len(part) == len(levels)), sort(levels))


def _sorted_dictionary(values: pa.ChunkedArray) -> pa.DictionaryArray:
    levels = pa.array(sorted_levels(values.unique().drop_null().to_pylist()), values.type)
    return pa.DictionaryArray.from_arrays(pc.index_in(values, levels).combine_chunks(), levels)


def _without_views(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    """Polars gives its text as views, which Arrow cannot look up."""
    codes, levels = chunk.indices.cast(pa.int64()), chunk.dictionary.cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=chunk.type.ordered)


def _would_lose_digits(column: pa.ChunkedArray) -> bool:
    """Whether the column holds long whole numbers, and would otherwise become floats."""
    whole_decimals = pa.types.is_decimal(column.type) and column.type.scale == 0
    if not (whole_decimals or (pa.types.is_integer(column.type) and column.null_count)):
        return False
    return any(abs(end or 0) >= EXACT_INTEGERS for end in pc.min_max(column).as_py().values())


def _replace(table: pa.Table, position: int, column: pa.Array) -> pa.Table:
    """Replace a column, and drop pandas' note of its dtype, which would convert it back."""
    name = table.field(position).name
    table = table.set_column(position, name, column)
    if notes := table.schema.pandas_metadata:
        for note in notes["columns"]:
            if note.get("field_name") == name:
                note |= {"pandas_type": "object", "numpy_type": "object"}
        table = table.replace_schema_metadata({"pandas": json.dumps(notes)})
    return table
