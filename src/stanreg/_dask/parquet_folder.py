"""A folder of Parquet files as one table, in parts that are each read as a single file would be."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from stanreg._arrow import joined_levels, sorted_levels, to_frame
from stanreg._errors import DataError, listing

_SUFFIXES = (".parquet", ".parq", ".pq")
_CELLS_IN_A_PART = 10_000_000


@dataclass(frozen=True)
class ParquetFolder:
    """Every category has the same levels in all the parts."""

    parts: Sequence[Any]  # pyarrow's fragments
    schema: pa.Schema
    categories: dict[str, pd.CategoricalDtype]

    @classmethod
    def open(cls, folder: Path) -> "ParquetFolder":
        """Its files, or those below it. Hidden ones, and those of unfinished writes, are not."""
        files = sorted(
            path
            for path in folder.rglob("*")
            if path.suffix in _SUFFIXES
            and path.is_file()
            and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        )
        if not files:
            raise DataError(f"The folder {folder} holds no Parquet files.")
        try:
            schema, paths = _common_schema(files), [path.as_posix() for path in files]
            found = dataset.dataset(
                paths, partitioning="hive", partition_base_dir=folder.as_posix()
            )
            keys = [field for field in found.schema if field.name not in schema.names]
            keys = [field for field in keys if not field.name.startswith("__index_level_")]
            schema = pa.schema([*schema, *keys], schema.metadata)
            parts = [part for file in found.get_fragments() for part in _parts(file, len(schema))]
            plain = cls(parts, schema, {})
            return cls(parts, schema, plain._categories([field.name for field in keys]))
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"Cannot read the folder {folder} as Parquet files: {error}") from None

    @property
    def empty(self) -> pd.DataFrame:
        return to_frame(self.schema.empty_table()).astype(self.categories)

    def _categories(self, keys: list[str]) -> dict[str, pd.CategoricalDtype]:
        """The `keys` are those in the folders' names, as in year=2024."""
        dtypes = dict(self.empty.dtypes) | dict.fromkeys(keys, pd.CategoricalDtype())
        dtypes = {n: t for n, t in dtypes.items() if isinstance(t, pd.CategoricalDtype)}
        seen: dict[str, list[pd.Index]] = {name: [] for name in dtypes}
        for part in self.parts if dtypes else ():
            for name, column in read_part(part, self.schema, {}, list(dtypes)).items():
                seen[name].append(column.dropna().astype("category").cat.categories)
        return {
            name: pd.CategoricalDtype(joined_levels(seen[name], sorted_levels), dtype.ordered)
            for name, dtype in dtypes.items()
        }


def read_part(
    part: Any, schema: pa.Schema, categories: dict[str, Any], columns: list[str] | None = None
) -> pd.DataFrame:
    frame = to_frame(part.to_table(schema, columns))
    for name in categories.keys() & set(frame.columns):
        dtype, column = categories[name], frame[name].astype("category")
        frame[name] = column.cat.set_categories(dtype.categories, dtype.ordered)
    return frame


def _common_schema(files: list[Path]) -> pa.Schema:
    """Without pandas' row labels, unless they have a name."""
    schemas = {}
    for file in files:
        try:
            schema = parquet.read_schema(file)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"Cannot read {file} as a Parquet file: {error}") from None
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        schemas[file] = pa.schema(fields, schema.metadata)
    common = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
    for file, schema in schemas.items():
        if lacking := [name for name in common.names if name not in schema.names]:
            raise DataError(
                f"{file} lacks {listing(lacking)}, which other files in the folder have."
            )
    if notes := common.pandas_metadata:
        return common.with_metadata({"pandas": json.dumps(notes | {"index_columns": []})})
    return common


def _parts(file: Any, width: int) -> Iterator[Any]:
    """Runs of its row groups."""
    run, cells = [], 0
    for group in file.row_groups:
        run.append(group.id)
        if (cells := cells + group.num_rows * width) >= _CELLS_IN_A_PART:
            yield file.subset(row_group_ids=run)
            run, cells = [], 0
    if run:
        yield file.subset(row_group_ids=run)
