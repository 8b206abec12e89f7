"""A block for a smooth: one penalised curve, or one for each level of a category."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.bulk import shares_of
from stanreg._design.factor import Factor
from stanreg._design.penalised_spline import PenalisedSpline
from stanreg._design.targets import for_targets, long_format, positions_for_targets
from stanreg._types import Array


@dataclass(frozen=True)
class Smooth:
    """The matrix has each curve's line, and then each curve's penalised columns.

    It has no lines if the population terms span them. A level's columns are zero in other rows.
    With `targets`, each of those has all the curves to itself.
    """

    name: str
    variable: Factor
    by: Factor | None  # a category
    splines: tuple[PenalisedSpline, ...]  # one, or one for each level of `by`
    has_lines: bool
    targets: tuple[str, ...] = ()
    may_grow: bool = field(default=False, compare=False)  # the user gave no number of knots

    def __post_init__(self) -> None:
        if len(self.splines) != len(self._curve_names):
            raise ValueError(f"{self.name} does not have one spline for each of its curves")

    @property
    def columns(self) -> list[str]:
        """The table's columns that the smooth uses."""
        return list(dict.fromkeys(self.variable.columns + (self.by.columns if self.by else [])))

    @cached_property
    def plain(self) -> "Smooth":
        return replace(self, targets=())

    @cached_property
    def lines(self) -> Array:
        """The positions of the unpenalised columns, for the first target."""
        return np.arange(len(self.splines) if self.has_lines else 0)

    @cached_property
    def penalised(self) -> dict[str, Array]:
        """For each SD, its label and the positions of its columns."""
        edges = np.cumsum([len(self.lines), *(spline.wiggle_count for spline in self.splines)])
        by_curve = [
            positions_for_targets(np.arange(*edges[i : i + 2]), edges[-1], len(self.targets))
            for i in range(len(self.splines))
        ]
        positions = (each for target in zip(*by_curve, strict=True) for each in target)
        return dict(zip(for_targets(self._curve_names, self.targets), positions, strict=True))

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        if self.targets:
            return for_targets(self.plain.names, self.targets)
        lines = [f"{self._curve_names[curve]}[line]" for curve in self.lines]
        return lines + [
            f"{name}[{number + 1}]"
            for name, positions in self.penalised.items()
            for number in range(len(positions))
        ]

    def with_splines(self, splines: Sequence[PenalisedSpline], x: Array, counts: Array) -> "Smooth":
        """Were each curve centred on its own rows, `by`'s effect would not be adjusted for x."""
        if self.by:
            shares = shares_of(x, counts)
            counts = counts if shares is None else counts * shares
            splines = [spline.centred_over(x, counts) for spline in splines]
        return replace(self, splines=tuple(splines))

    def matrix(self, frame: pd.DataFrame) -> Array:
        if self.targets:
            return long_format(self.plain.matrix(frame), len(self.targets))
        X = self._with_lines(frame, len(self.names))
        for (rows, x), spline, positions in zip(
            self.rows_by_curve(frame), self.splines, self.penalised.values(), strict=True
        ):
            X[rows, positions[0] : positions[-1] + 1] = spline.wiggles(x)
        return X

    def line_matrix(self, frame: pd.DataFrame) -> Array:
        """The columns of `matrix` that `lines` lists."""
        return self._with_lines(frame, len(self.lines))

    @property
    def _curve_names(self) -> list[str]:
        if self.by is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.by.levels or []]

    def _with_lines(self, frame: pd.DataFrame, width: int) -> Array:
        X = np.zeros((len(frame), width), order="F")
        if self.has_lines:
            for curve, (rows, x) in enumerate(self.rows_by_curve(frame)):
                X[rows, curve] = self.splines[curve].line(x)
        return X

    def rows_by_curve(self, frame: pd.DataFrame) -> list[tuple[Array, Array]]:
        """For each curve, its rows and the variable's values there."""
        x = self.variable.values(frame)
        curves = self.by.values(frame) if self.by else np.zeros(len(frame))
        rows = (np.flatnonzero(curves == curve) for curve in range(len(self.splines)))
        return [(own, x[own]) for own in rows]
