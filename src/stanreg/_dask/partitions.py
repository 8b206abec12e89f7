"""A table in partitions that Dask holds. Only this module imports Dask."""

import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from stanreg._errors import ArgumentError, DataError, EngineError, StanregError, listing
from stanreg._parallel import Result, one_blas_thread
from stanreg._version import __version__

_AT_ONCE = 8  # partitions
_CONNECT_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Partitions:
    """Each partition of the table, after some steps. A step that gives None drops its partition.

    Nothing is kept between passes, so the table may be far larger than the workers' memory.
    """

    table: Any
    steps: tuple[Callable[[Any], Any], ...] = ()

    def then(self, step: Callable[[Any], Any]) -> "Partitions":
        return replace(self, steps=(*self.steps, step))

    def total(
        self, function: Callable[[Any], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """One pass. The workers merge the results in a fixed order, and only the last returns."""
        from dask import delayed

        _check_workers()
        steps = delayed((*self.steps, function), traverse=False)
        parts = enumerate(self.table.to_delayed(), 1)
        tasks = [delayed(_after_steps)(part, steps, number) for number, part in parts]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _AT_ONCE)
            tasks = [delayed(_merged)(combine, tasks[i : i + _AT_ONCE]) for i in starts]
        with one_blas_thread():
            return tasks[0].compute()


def map_rows(table: Any, function: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
    """The table of its results for each partition, not yet computed."""
    from dask import delayed

    _check_workers()
    empty = function(table._meta)  # which also finds any mistake at once
    return table.map_partitions(_after_steps, delayed((function,), traverse=False), meta=empty)


def in_turn(table: Any) -> Iterator[pd.DataFrame]:
    """The partitions, of which a few are computed at a time."""
    from dask import compute

    tasks = table.to_delayed()
    for start in range(0, len(tasks), _AT_ONCE):
        yield from compute(*tasks[start : start + _AT_ONCE])


def read_parquet_folder(path: Path) -> Any:
    with _needing_dask():
        import dask.dataframe
    from stanreg._dask.parquet_folder import ParquetFolder, read_part

    folder = ParquetFolder.open(path)
    if not folder.parts:
        raise DataError(f"The Parquet files in {path} have no rows.")
    settings = {"schema": folder.schema, "categories": folder.categories}
    return dask.dataframe.from_map(read_part, folder.parts, meta=folder.empty, **settings)


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """Work on that scheduler's cluster, if one is given, and otherwise on this machine's cores."""
    if scheduler is None:
        yield
        return
    with _needing_dask():
        from distributed import Client
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from None
    with client:
        yield


@contextmanager
def _needing_dask() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ArgumentError(
            'This needs Dask. Install it with: pip install "stanreg[dask]"'
        ) from None


def _check_workers() -> None:
    """A worker that cannot import a task dies, and Dask then waits for another for ever."""
    try:
        client = sys.modules["distributed"].Client.current()
    except (KeyError, ValueError):  # the work stays in this process
        return
    from stanreg._dask.fingerprint import DIGEST

    found = client.run(pkgutil.resolve_name, "stanreg._dask.fingerprint:DIGEST", on_error="return")
    if lacking := [address for address, digest in found.items() if digest != DIGEST]:
        raise EngineError(
            f"Every Dask worker needs stanreg {__version__}, built from the same source as here, "
            "and these lack it: "
            f"{listing(lacking)}. They need no Stan."
        )


def _after_steps(
    value: Any, steps: Sequence[Callable[[Any], Any]], number: int | None = None
) -> Any:
    try:
        for step in steps:
            if (value := step(value)) is None:
                break
    except StanregError as error:  # a row's label is often unique only within its partition
        raise (
            error if number is None else type(error)(f"In partition {number}: {error}")
        ) from None
    return value


def _merged(combine: Callable[[Any, Any], Any], results: list[Any]) -> Any:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None
