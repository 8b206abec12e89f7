"""Parquet files, which state their own types."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet

from stanreg._arrow import to_frame
from stanreg._errors import DataError
from stanreg._tables import limits
from stanreg._tables.header import clean_names


def read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        rows, width = file.metadata.num_rows, file.metadata.num_columns
        limits.check_size(width, limits.MAX_COLUMNS, "columns")
        limits.check_size(rows * width, limits.MAX_CELLS, "cells")
        if not rows:
            raise DataError("it has no rows.")
        clean_names(file.schema_arrow.names)
        table = file.read()
    try:
        frame = to_frame(table)
    except (ValueError, TypeError, KeyError) as error:
        raise DataError(f"its description of the columns is damaged ({error}).") from None
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.set_axis(clean_names(list(frame.columns)), axis="columns")
