"""A Gaussian process with a Matérn 5/2 kernel, in the Hilbert-space form (Riutort-Mayol and others
2023): the standing waves of a box around the data, with SDs from the kernel's spectral density."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stanreg._algebra import spectra
from stanreg._design.penalised.basis import BasisRequest, PartialFit
from stanreg._design.penalised.growing import MOST_COLUMNS, GrowingBasis, size_given
from stanreg._design.penalised.spline import LEAST_DISTINCT_VALUES
from stanreg._errors import DataError
from stanreg._types import Array

_NU = 2.5
# By the number of variables: the waves to begin with; the margin between the data and the box, at
# first in ranges of the data and at most in estimated lengths; and the range over the least length.
_WAVES, _FIRST_MARGIN, _MARGIN, _FINEST = (
    {1: 30, 2: 80},
    {1: 1.2, 2: 0.5},
    {1: 5, 2: 2.5},
    {1: 200, 2: 50},
)
_LENGTHS_TRIED = 9


@dataclass(frozen=True)
class GaussianProcess(GrowingBasis):
    lowest: tuple[float, ...]  # of each variable
    highest: tuple[float, ...]
    margin: float
    n_waves: int
    plausible: tuple[float, float]  # lengths: the data's spacing and their range

    function, settings = "gp", ("k",)
    usage = "Write gp(x), or gp(x, z) for two variables in one unit, such as a map's."

    @classmethod
    def takes(cls, n_variables: int, settings: Collection[str]) -> bool:
        return n_variables in _WAVES

    @classmethod
    def learn(cls, request: BasisRequest) -> "GaussianProcess":
        from scipy.spatial import KDTree

        points, count = np.unique(request.x, axis=0), size_given(request, 3, MOST_COLUMNS)
        if len(points) < LEAST_DISTINCT_VALUES:
            raise DataError(
                f"{request.name} needs at least {LEAST_DISTINCT_VALUES} different points, and has "
                f"{len(points)}."
            )
        size, span = points.shape[1], float(np.linalg.norm(np.ptp(points, axis=0)))
        nearest = KDTree(points).query(points[:: -(-len(points) // 2000)], [2])[0]
        spacing = float(np.clip(np.median(nearest), span / _FINEST[size], span / 3))
        ends = (tuple(each.tolist()) for each in (points.min(axis=0), points.max(axis=0)))
        margin = _FIRST_MARGIN[size] * float(np.ptp(points, axis=0).max())
        basis = cls(
            next(ends),
            next(ends),
            margin,
            count or _WAVES[size],
            (spacing, span),
            may_grow=not count,
        )
        return basis.centred_over(request.x, request.counts)

    @property
    def widths(self) -> tuple[int, int]:
        return 0, self.n_waves

    @property
    def lengths(self) -> tuple[float, float]:
        return self.plausible

    @cached_property
    def spectrum(self) -> Array:
        spectrum = spectra.matern(np.linalg.norm(self._frequencies, axis=1), len(self.lowest), _NU)
        spectrum[:, 0] += 0.5 * np.log(2 / self._sides).sum()  # the waves are not normalised
        return spectrum

    def columns(self, x: Array) -> Array:
        beyond = np.maximum(self.lowest - x, x - self.highest) > self.margin / 2
        if beyond.any():
            row, variable = np.argwhere(beyond)[0]
            low, high = (
                self.lowest[variable] - self.margin / 2,
                self.highest[variable] + self.margin / 2,
            )
            raise DataError(
                f"This gp() reaches from {low:.4g} to {high:.4g}, and {x[row, variable]:g} lies "
                "outside. For a forecast, use sr.AR1 or sr.RandomWalk."
            )
        waves = np.ones((len(x), self.n_waves))
        for values, frequencies in zip(
            (x - self.lowest + self.margin).T, self._frequencies.T, strict=True
        ):
            distinct, places = np.unique(frequencies, return_inverse=True)
            waves *= np.sin(np.outer(values, distinct))[:, places]
        return waves

    def log_evidence(self, fit: PartialFit) -> float:
        return float(self._by_length(fit)[1].max())

    def finer(self, fit: PartialFit) -> Self:
        """A short length needs only a short margin, which leaves more waves for the data."""
        lengths, evidences = self._by_length(fit)
        margin = min(self.margin, _MARGIN[len(self.lowest)] * float(lengths[np.argmax(evidences)]))
        finer = replace(self, margin=max(margin, self.margin / 3), n_waves=2 * self.n_waves)
        return finer.centred_over(fit.x, fit.counts)

    def _by_length(self, fit: PartialFit) -> tuple[Array, Array]:
        lengths = np.geomspace(*self.plausible, _LENGTHS_TRIED)
        return lengths, self.log_evidences(
            fit, spectra.multiples(self.spectrum, np.log(lengths)[:, None])
        )

    @property
    def _sides(self) -> Array:
        return np.subtract(self.highest, self.lowest) + 2 * self.margin

    @cached_property
    def _frequencies(self) -> Array:
        """Waves by variables, the slowest first."""
        orders = np.indices([self.n_waves] * len(self.lowest)).reshape(len(self.lowest), -1).T + 1
        every = np.pi * orders / self._sides
        # Rounded, so that a square's ties fall the same way in any unit.
        sizes = np.round(np.linalg.norm(every, axis=1) * self._sides.max(), 6)
        return every[np.argsort(sizes, kind="stable")[: self.n_waves]]
