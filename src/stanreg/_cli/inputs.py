"""Command-line words as the API's arguments."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

import stanreg as sr
from stanreg._cli.options import Reading
from stanreg._dask.partitions import connected, read_parquet_folder
from stanreg._design.design import pick
from stanreg._design.table.columns import refuse_rows
from stanreg._design.table.frames import as_frame
from stanreg._design.table.spelling import respelt
from stanreg._errors import ArgumentError, check_prob, warn

# A name in backticks, or a word that is no text, function or keyword.
_NAMES = re.compile(
    r""" "[^"]*" | '[^']*' | `([^`]*)` | ([\w.]++)(?!\s*(?:\(|=[^=])) """, re.VERBOSE
)
_PARAMETER = re.compile(r";\s*\w+\s*~")  # as in `; sigma ~`, which names no column
_CATEGORIES = re.compile(r"\bC\(\s*(?:`([^`]*)`|([\w.]+))\s*[,)]")
# What stands between a bar and its closing bracket, such as school/class.
_GROUPING = re.compile(r"\|((?:`[^`]*`|(?:C|mm)\([^()]*\)|[\w.\s:/])++)\)")


def table(
    file: Path,
    reading: Reading,
    levels: dict[str, list[str]] | None = None,
    formula: str = "",
) -> pd.DataFrame:
    """The file's table, with rows counted from 1 as people count them.

    Codes in the columns that `formula` wraps in C(), or groups by, are kept as they are written.
    """
    if file.is_dir():
        return read_parquet_folder(file.resolve())
    names = _CATEGORIES.findall(formula) + _NAMES.findall(" ".join(_GROUPING.findall(formula)))
    declared: dict[str, list[str]] = {quoted or bare: [] for quoted, bare in names}
    data = sr.read_table(file, **vars(reading), levels=declared | (levels or {}))
    return data.set_axis(pd.RangeIndex(1, len(data) + 1, name="row"))


def tables(data: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """mice and Stata number the table that still has its gaps 0."""
    numbers = pick(as_frame(data), column)
    refuse_rows(numbers, numbers.isna().to_numpy(), "can have no gap")
    return [
        rows
        for number, rows in data.drop(columns=column).groupby(numbers, observed=True)
        if number != 0
    ]


def cluster(file: Path, scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is not None and not file.is_dir():
        raise ArgumentError("--scheduler goes with a folder of Parquet files.")
    return connected(scheduler)


def matched(data: pd.DataFrame, formula: str, *roles: str | None) -> pd.DataFrame:
    """The table, with headers that differ only in case spelt as the command spells them."""
    terms = _PARAMETER.sub(";", formula)
    names = {quoted or bare for quoted, bare in _NAMES.findall(terms)} | set(roles)
    result = respelt(data, sorted(filter(None, names)))
    for header, name in zip(data.columns, result.columns, strict=True):
        if header != name:
            warn(f"{name!r} is taken to be the column {header!r}.")
    return result


def family(name: str, trials: str | None) -> Any:
    name = name.lower().replace("-", "_")
    with_trials = {each.name: each for each in (sr.Binomial, sr.BetaBinomial)}
    if trials is not None and name not in with_trials:
        raise ArgumentError("--trials goes with --family binomial or beta_binomial.")
    return name if trials is None else with_trials[name](trials)


def check_outputs(source: Path, prob: float, *outputs: Path | None) -> None:
    """Find what would fail or overwrite the input now, before the time is spent."""
    check_prob(prob)
    taken = [source.expanduser().resolve()]
    for output in filter(None, outputs):
        path = output.expanduser().resolve()
        if path in taken or (path.exists() and taken[0].exists() and path.samefile(taken[0])):
            raise ArgumentError(f"{output} is named twice, and would be overwritten.")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise ArgumentError(
                f"Cannot write {output}. Name a file in a folder that you can write to."
            )
        taken.append(path)
