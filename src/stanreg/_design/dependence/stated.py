"""What `residuals=` and `structure=` take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.table.columns import as_numbers
from stanreg._design.table.frames import as_frame
from stanreg._design.table.ids import as_ids
from stanreg._errors import ArgumentError, DataError, listing

MOST_RELATED_LEVELS = 4000


@dataclass(frozen=True)
class AR1:
    """Values that follow each other in time, with the correlation `ar` one unit of time apart.

    As `residuals=` it names its columns. In `structure=` it takes none: the levels are the times.

    Parameters
    ----------
    time
        The column of numbers or dates. Gaps count, and the order of the rows does not.
    within
        The column, or the columns, that name each series. Left out, there is one series.
    """

    time: str | None = None
    within: str | Sequence[str] | None = None


@dataclass(frozen=True)
class Unstructured:
    """Residuals with a free covariance over the visits, as in a trial's MMRM.

    Parameters
    ----------
    time
        The column that names the visit. A subject may miss any.
    within
        The column, or the columns, that name each subject.
    """

    time: str
    within: str | Sequence[str]


@dataclass(frozen=True)
class RandomWalk:
    """Levels that are times, whose effects take independent steps. Gaps count."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """Levels whose effects have a known covariance, times the square of their SD.

    Parameters
    ----------
    matrix
        A square table, such as a phylogeny's or a pedigree's, with the levels as its column names.
        Its rows are named by its index or by a first column, or else are in the same order.
    """

    matrix: Any = field(repr=False)

    def labelled(self) -> tuple[pd.Series, np.ndarray]:
        table = as_frame(self.matrix)
        check_levels(len(table), "The covariance")
        if table.shape[1] == len(table) + 1:
            table = table.set_index(table.columns[0])
        if table.shape[1] != len(table):
            raise DataError("A covariance must be square, not {} by {}.".format(*table.shape))
        labels = pd.Series(table.columns, name="covariance")
        if labels.duplicated().any():
            raise DataError(f"The covariance names {labels[labels.duplicated()].iloc[0]!r} twice.")
        rows = pd.Index(np.asarray(as_ids(table.index.to_series())))
        if set(rows) == set(labels):
            table = table.iloc[rows.get_indexer(labels)]
        elif not isinstance(table.index, pd.RangeIndex):
            unmatched = listing(sorted(set(rows) ^ set(labels), key=str))
            raise DataError(f"The covariance's rows and columns differ in {unmatched}.")
        return labels, np.column_stack([as_numbers(column) for _, column in table.items()])


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Areas that are like their neighbours, by the BYM2 model.

    Parameters
    ----------
    pairs
        A list of pairs of areas that touch, or a table of two columns. A pair may be given both
        ways round. An area that is in no pair is an island.
    """

    pairs: Any = field(repr=False)

    def ends(self) -> pd.Series:
        """The first area of each pair, and then the second of each."""
        is_list = isinstance(self.pairs, list | tuple | set | zip)
        table = as_frame(list(self.pairs) if is_list else self.pairs)
        if table.shape[1] != 2 or not len(table):
            raise DataError("Neighbours takes a list of pairs of areas, or a table of two columns.")
        table = table.dropna()  # an island may be listed beside an empty cell
        return pd.concat([table.iloc[:, 0], table.iloc[:, 1]]).rename("neighbours")


Structure = AR1 | RandomWalk | Covariance | Neighbours


@dataclass(frozen=True)
class Dependence:
    residuals: AR1 | Unstructured | None = None
    structure: Mapping[str, Structure] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.residuals, AR1 | Unstructured | None):
            raise ArgumentError(
                "residuals must be sr.AR1(time='day', within='id') or "
                "sr.Unstructured(time='visit', within='id')."
            )
        given = self.structure or {}
        if not (
            isinstance(given, Mapping) and all(isinstance(s, Structure) for s in given.values())
        ):
            raise ArgumentError(
                "structure is a dictionary from grouping factors to sr.Covariance(matrix), "
                "sr.Neighbours(pairs), sr.AR1() or sr.RandomWalk()."
            )
        if any(isinstance(each, AR1) and each != AR1() for each in given.values()):
            raise ArgumentError("In structure the levels are the times, so write sr.AR1() alone.")
        if self.residuals and not all(isinstance(name, str) for name in self.columns):
            raise ArgumentError(
                f"{type(self.residuals).__name__} takes the names of columns, as in time='day'."
            )
        if isinstance(self.residuals, Unstructured) and not self.within:
            raise ArgumentError("Unstructured needs within, the column that names each subject.")

    @property
    def within(self) -> tuple[str, ...]:
        names = self.residuals.within if self.residuals else None
        listed: Any = names if isinstance(names, list | tuple) else [names]
        return () if names is None else tuple(listed)

    @property
    def columns(self) -> list[Any]:
        """The time, and then those that name a series."""
        return [self.residuals.time, *self.within] if self.residuals else []


INDEPENDENT = Dependence()


def check_levels(count: int, what: str) -> None:
    if count > MOST_RELATED_LEVELS:
        raise DataError(
            f"{what} has {count:,} levels, and the limit is {MOST_RELATED_LEVELS:,}. Keep those "
            "that have rows or that you want to predict, or merge some."
        )
