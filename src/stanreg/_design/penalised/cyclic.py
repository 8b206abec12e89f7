"""A smooth that repeats. The roughness of the j-th harmonic grows as j**4, so under a spline's
penalty the harmonics are independent, with SDs that fall as 1 / j**2."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanreg._design.penalised.basis import BasisRequest, PartialFit
from stanreg._design.penalised.growing import GrowingBasis, size_given
from stanreg._design.penalised.spline import LEAST_DISTINCT_VALUES, MOST_KNOTS
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

_HARMONICS = 8  # to begin with


@dataclass(frozen=True)
class Cyclic(GrowingBasis):
    period: float
    harmonics: int

    function, kind, settings, naming = "s", "cyclic", ("period", "k"), ("period",)
    usage = "Write s(month, period=12) for a curve that repeats."

    @classmethod
    def takes(cls, n_variables: int, settings: Collection[str]) -> bool:
        return n_variables == 1 and "period" in settings

    @classmethod
    def learn(cls, request: BasisRequest) -> "Cyclic":
        period, count = request.settings["period"], size_given(request, 2, MOST_KNOTS)
        if type(period) not in (int, float) or not 0 < period < np.inf:
            raise FormulaError(f"In {request.name}, the period must be a number above zero.")
        if (phases := _phases(request.x, period)) < LEAST_DISTINCT_VALUES:
            raise DataError(
                f"{request.name} needs at least {LEAST_DISTINCT_VALUES} different places in its "
                f"cycle, and has {phases}. The period is in the units of the column."
            )
        harmonics = count // 2 if count else min(_HARMONICS, phases // 2)
        return cls(float(period), harmonics, may_grow=not count).centred_over(
            request.x, request.counts
        )

    @property
    def widths(self) -> tuple[int, int]:
        return 0, 2 * self.harmonics

    def columns(self, x: Array) -> Array:
        orders = np.arange(1.0, self.harmonics + 1)
        angles, sds = 2 * np.pi * (x / self.period % 1) * orders, orders**-2
        return np.hstack([np.sin(angles), np.cos(angles)]) * np.tile(sds / np.linalg.norm(sds), 2)

    def finer(self, fit: PartialFit) -> Self | None:
        harmonics = min(2 * self.harmonics, _phases(fit.x, self.period) // 2)
        finer = replace(self, harmonics=harmonics)
        return finer.centred_over(fit.x, fit.counts) if harmonics > self.harmonics else None


def _phases(x: Array, period: float) -> int:
    return len(np.unique(np.round(x / period % 1, 9) % 1))
