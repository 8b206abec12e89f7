"""Whatever table a user passes, as a pandas DataFrame."""

import os
import sys
from typing import Any

import pandas as pd
import pyarrow as pa

from stanreg._arrow import to_frame
from stanreg._errors import DataError


def is_partitioned(data: Any) -> bool:
    dataframe = sys.modules.get("dask.dataframe")  # whoever has such a table has imported it
    return dataframe is not None and isinstance(data, dataframe.DataFrame)


def as_frame(data: Any) -> pd.DataFrame:
    """The data as a DataFrame with text for column names. The caller's object is not touched."""
    if isinstance(data, str | os.PathLike):
        raise DataError(f"data must be a table, not a path. Pass sr.read_table({str(data)!r}).")
    if is_partitioned(data):
        raise DataError(
            "This needs all the rows in one process, and the table is on Dask. Only fit and "
            "predict take such a table. Pass part of it, such as data.sample(frac=0.01).compute()."
        )
    if isinstance(data, dict) and all(map(pd.api.types.is_scalar, data.values())):
        data = [data]  # a single row
    try:
        frame = _to_pandas(data)
    except (TypeError, ValueError) as error:
        raise DataError(f"data must be a DataFrame or a dict of equal columns: {error}") from None
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, dict):
        return pd.DataFrame({name: _arrow_column(column) for name, column in data.items()})
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "__arrow_c_stream__"):
        return to_frame(pa.table(data))
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            frame = frame.copy(deep=False)
            frame.isetitem(position, _arrow_column(pa.array(frame.iloc[:, position])))
    return frame


def _arrow_column(column: Any) -> Any:
    """An Arrow array or Polars Series as a pandas array. Anything else stays as it is."""
    values = column.to_arrow() if hasattr(column, "to_arrow") else column
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        return column
    return to_frame(pa.table({"values": values}))["values"].array
