"""A block of group-level terms: columns whose coefficients differ from group to group."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.ids import combinations
from stanreg._design.population import Population
from stanreg._design.targets import positions_for_targets
from stanreg._types import Array

_ID = re.compile(r'"((?:[^"]|"")*)"|([^:]+)')


@dataclass(frozen=True)
class GroupTerms:
    """All the terms of one grouping factor. Each level has an effect for each column of `terms`.

    `parts` is a partition of those columns. Effects within a part are correlated, and parts are
    independent. The methods take the fitted data, or a frame from `Design.conform`.
    """

    name: str
    by: tuple[str, ...]  # the table's grouping columns
    levels: list[str]
    terms: Population
    parts: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        if sorted(j for part in self.parts for j in part) != list(range(len(self.terms.names))):
            raise ValueError(f"the parts of {self.name} do not hold each of its effects once")

    @property
    def columns(self) -> list[str]:
        """The table's columns that the slopes use."""
        return self.terms.columns

    def for_targets(self, targets: tuple[str, ...]) -> "GroupTerms":
        """A term's effects on the several targets are correlated."""
        width = len(self.terms.names)
        parts = (positions_for_targets(part, width, len(targets)).ravel() for part in self.parts)
        terms = replace(self.terms, targets=targets)
        return replace(self, terms=terms, parts=tuple(tuple(part.tolist()) for part in parts))

    def codes(self, frame: pd.DataFrame) -> Array:
        """Each row's position in `levels`, or -1 for an unseen level or a gap."""
        rows, found = combinations(frame, self.by)
        return np.array([*(self._positions.get(level_label(ids), -1) for ids in found), -1])[rows]

    def labels(self, frame: pd.DataFrame) -> Array:
        """Each row's level, seen or not, spelt as in `levels`. A gap is None."""
        rows, found = combinations(frame, self.by)
        return np.array([*map(level_label, found), None], dtype=object)[rows]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}


def level_label(ids: tuple[str, ...]) -> str:
    """Ids joined by colons. They are quoted as in a CSV file, so no two labels are alike."""
    if len(ids) == 1:
        return ids[0]
    return ":".join(
        '"' + each.replace('"', '""') + '"' if ":" in each or '"' in each else each for each in ids
    )


def level_ids(label: str, n_columns: int) -> tuple[str, ...]:
    """The ids that `level_label` joined."""
    if n_columns == 1:
        return (label,)
    return tuple(bare or quoted.replace('""', '"') for quoted, bare in _ID.findall(label))
