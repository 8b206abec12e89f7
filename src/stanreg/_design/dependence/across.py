"""The covariance of a grouping factor's effects across its levels, for an SD of one."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from stanreg._design.dependence.clock import Clock
from stanreg._design.dependence.stated import AR1, Covariance, Neighbours, Structure, check_levels
from stanreg._design.table.ids import match_ids
from stanreg._design.table.spelling import bare_word
from stanreg._errors import DataError, listing, warn
from stanreg._types import Array

# Of difflib's ratio: from which a name is taken for a slip, and that if the level lacks neighbours.
_SLIP, _SLIP_FOR_AN_ISLAND = 0.88, 0.7


@dataclass(frozen=True, eq=False)
class Across:
    """On its own: independent levels, several of which each row belongs to."""

    size: int
    variance: float  # of the effect of a typical row

    kind: ClassVar[str] = "membership"  # its name in a saved fit
    as_code: ClassVar[str] = ""

    @cached_property
    def root(self) -> Array:
        """Times standard normals, it is the effects."""
        return np.eye(self.size)


@dataclass(frozen=True, eq=False)
class Related(Across):
    covariance: Array

    kind, as_code = "covariance", 'sr.Covariance(sr.read_table("your-matrix"))'

    @cached_property
    def root(self) -> Array:
        return np.linalg.cholesky(self.covariance)


@dataclass(frozen=True, eq=False)
class Areas(Across):
    """`root` is that of the spatial part: an intrinsic autoregression, which adds up to zero on
    each connected piece of the map. An island's is independent (Freni-Sterrantino and others
    2018)."""

    pairs: Array  # of positions among the levels, each once

    kind, as_code = "neighbours", 'sr.Neighbours(sr.read_table("your-pairs"))'

    @cached_property
    def root(self) -> Array:
        from scipy.sparse.csgraph import connected_components, laplacian

        touching = sparse.csr_array(
            (np.ones(len(self.pairs)), tuple(self.pairs.T)), (self.size,) * 2
        )
        precision, root = laplacian(touching + touching.T).tocsr(), np.eye(self.size)
        pieces = connected_components(touching, directed=False)[1]
        for piece in np.flatnonzero(np.bincount(pieces) > 1):
            members = np.flatnonzero(pieces == piece)
            values, axes = np.linalg.eigh(precision[members][:, members].toarray())
            root[np.ix_(members, members)] = axes * np.r_[0, values[1:] ** -0.5]
            root[members] /= _typical_sd(root[members])
        return root


@dataclass(frozen=True, eq=False)
class InTime(Across):
    """AR(1). The levels are in the order of their times."""

    clock: Clock
    times: Array

    kind, as_code = "ar1", "sr.AR1()"


@dataclass(frozen=True, eq=False)
class Walk(InTime):
    """A random walk, whose levels add up to zero."""

    kind, as_code = "random_walk", "sr.RandomWalk()"

    @cached_property
    def root(self) -> Array:
        return self._unscaled * self.step_sd

    @cached_property
    def step_sd(self) -> float:
        return 1 / _typical_sd(self._unscaled)

    @property
    def _unscaled(self) -> Array:
        steps = np.tril(np.sqrt(np.diff(self.times, prepend=self.times[0])))
        return steps - steps.mean(axis=0)


def learn_across(structure: Structure, name: str, levels: list[str]) -> tuple[list[str], Across]:
    """The levels, with any that only the structure has, and their covariance."""
    if isinstance(structure, Covariance):
        return _related(structure, name, levels)
    if isinstance(structure, Neighbours):
        return _areas(structure, name, levels)
    column = pd.Series(levels, name=name, dtype=object)
    clock = Clock.learn(column, np.zeros(len(levels)))
    order = np.argsort(times := clock.read(column))
    if (ties := np.diff(times[order]) == 0).any():
        twins = listing(levels[k] for k in order[np.argmax(ties) :][:2])
        raise DataError(f"The levels {twins} of {name!r} are the same time. Spell them alike.")
    if not isinstance(structure, AR1):
        check_levels(len(levels), f"The random walk over {name!r}")
    kind = InTime if isinstance(structure, AR1) else Walk
    return [levels[k] for k in order], kind(len(levels), 1.0, clock, times[order])


def _typical_sd(root: Array) -> float:
    """The geometric mean, as in Sørbye and Rue (2014)."""
    return float(np.exp(np.mean(np.log(np.linalg.norm(root, axis=1)))))


def _related(structure: Covariance, name: str, levels: list[str]) -> tuple[list[str], Across]:
    labels, matrix = structure.labelled()
    ids = match_ids(labels, levels)
    if absent := [levels[k] for k in np.setdiff1d(np.arange(len(levels)), ids.codes)]:
        close = difflib.get_close_matches(absent[0], list(ids.categories[len(levels) :]), 1)
        raise DataError(
            f"The covariance lacks these levels of {name!r}: {listing(absent)}. "
            + (f"Is {close[0]!r} one of them?" if close else "Its column names must be the levels.")
        )
    order = np.argsort(ids.codes)
    matrix, every = matrix[np.ix_(order, order)], list(ids.categories)
    if (uneven := ~(np.abs(matrix - matrix.T) <= 1e-6 * np.nanmax(np.abs(matrix)))).any():
        pair = listing(every[k] for k in np.argwhere(uneven)[0])
        raise DataError(f"The covariance of {name!r} has a gap, or is not symmetric, at {pair}.")
    matrix = (matrix + matrix.T) / 2
    from scipy.linalg.lapack import dpotrf

    root, failed_at = dpotrf(matrix, lower=True)
    is_determined = np.diag(root) ** 2 < 1e-12 * np.diag(matrix)
    if failed_at or is_determined.any():
        level = every[failed_at - 1 if failed_at else np.argmax(is_determined)]
        raise DataError(
            f"The covariance of {name!r} is not positive definite, which first shows at {level!r}. "
            "Check that it is no matrix of distances, and that no two levels are the same. If it "
            "was rounded, add a little to its diagonal."
        )
    return every, Related(len(every), float(np.diag(matrix).mean()), matrix)


def _areas(structure: Neighbours, name: str, levels: list[str]) -> tuple[list[str], Across]:
    ids = match_ids(structure.ends(), levels)
    every, pairs = list(ids.categories), np.sort(ids.codes.reshape(2, -1).T.astype(int))
    pairs = np.unique(pairs[(pairs[:, 0] != pairs[:, 1]) & (pairs[:, 0] >= 0)], axis=0)
    check_levels(len(every), f"The map of {name!r}")
    islands, rowless = (
        [levels[k] for k in np.setdiff1d(np.arange(len(levels)), pairs)],
        every[len(levels) :],
    )
    if len(islands) == len(levels):
        raise DataError(
            f"No level of {name!r} is among the neighbours. The data have {listing(levels, 3)}, "
            f"and the pairs have {listing(rowless, 3)}."
        )
    _refuse_slips(name, rowless, islands, _SLIP_FOR_AN_ISLAND)
    _refuse_slips(name, rowless, levels, _SLIP)
    if islands and rowless:
        warn(
            f"The areas {listing(islands)} of {name!r} have no neighbour, and the neighbours "
            f"{listing(rowless)} have no rows. Check that none is the same area under two names."
        )
    return every, Areas(len(every), 1.0, pairs)


def _refuse_slips(name: str, unknown: Sequence[str], levels: Sequence[str], ratio: float) -> None:
    """Names that differ in a digit are other areas."""
    by_digits: dict[str, dict[str, str]] = {}
    for level in levels:
        by_digits.setdefault(re.sub(r"\D", "", level), {})[bare_word(level)] = level
    for label in unknown:
        alike = by_digits.get(re.sub(r"\D", "", label), {})
        if close := difflib.get_close_matches(bare_word(label), alike, 1, ratio):
            raise DataError(
                f"The neighbours name {label!r}, which has no rows, and {name!r} has the level "
                f"{alike[close[0]]!r}. Spell them alike if they are one area, or rename one if "
                "they are two."
            )
