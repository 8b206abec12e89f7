"""Rows that have a gap: they are left out, or refused."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from stanreg._design.formula import expression
from stanreg._design.formula.parsing import Formula
from stanreg._design.table.columns import row_name
from stanreg._errors import DataError, listing, warn
from stanreg._types import Array


def complete_rows(
    frame: pd.DataFrame, missing: str, formula: Formula, fillable: Collection[str] = ()
) -> Array:
    """Whether each is. A row needs only one of several outcomes."""
    gaps = {name: gap for name in frame.columns if (gap := pd.isna(frame[name].array)).any()}
    if len(formula.outcomes) > 1:
        lacking = (
            frame[expression.columns_of([each])].isna().any(axis=1) for each in formula.outcomes
        )
        lacks_all = np.logical_and.reduce(list(lacking))
        for name in gaps.keys() & set(expression.columns_of(formula.outcomes)):
            gaps[name] = lacks_all
        gaps = {name: gap for name, gap in gaps.items() if gap.any()}
    incomplete = np.logical_or.reduce([np.zeros(len(frame), bool), *gaps.values()])
    first = f", first {row_name(frame.index, int(np.argmax(incomplete)))}" if gaps else ""
    counts = {name: int(gap.sum()) for name, gap in gaps.items()}
    check_gaps(int(incomplete.sum()), len(frame), counts, missing, first, fillable)
    return ~incomplete


def check_gaps(
    n_incomplete: int,
    n_rows: int,
    columns: Mapping[str, int | None],
    missing: str,
    first: str = "",
    fillable: Collection[str] = (),
) -> None:
    """Refuse the rows that have a gap, or warn that they are left out. `columns` has the number of
    gaps in each, where that is known."""
    names = sorted(columns, key=lambda name: -(columns[name] or 0))
    where = f"{n_incomplete:,} of {n_rows:,} rows have a gap in {listing(names)}"
    if not n_rows:
        raise DataError("The data have no rows.")
    if empty := [name for name in names if columns[name] == n_rows]:
        raise DataError(f"No row is left: {empty[0]!r} has a gap in every row. Leave it out.")
    remedy = ""
    if not set(fillable).isdisjoint(columns):
        remedy = (
            " Dropping rows can bias the results. missing='impute' (--missing impute) fills the "
            "gaps of predictors."
        )
    if n_incomplete == n_rows:
        raise DataError(f"No row is left: {where}. Leave the emptiest columns out.{remedy}")
    if n_incomplete and missing == "raise":
        raise DataError(f"{where}{first}. Fill them, or pass missing='drop'.")
    if n_incomplete:
        each = [
            f"{name} {_percent(count / n_rows)}" for name in names[:5] if (count := columns[name])
        ]
        shares = f" ({', '.join(each)})" * (len(each) > 1)
        warn(
            f"{where}, and are left out. That is {_percent(n_incomplete / n_rows)} of "
            f"them{shares}.{remedy}"
        )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.99 else "over 99%"
