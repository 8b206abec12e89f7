"""A smooth surface in two variables of any units: products of each one's line and wiggles.

The products fall into three parts, each with its own SD (Wood, Scheipl and Faraway 2013): those
that bend along the first variable, along the second, and along both.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanreg._design.penalised.basis import BasisRequest, PartialFit
from stanreg._design.penalised.growing import GrowingBasis, size_given
from stanreg._design.penalised.spline import LEAST_KNOTS, PenalisedSpline, distinct_values
from stanreg._errors import DataError
from stanreg._types import Array, Json

_KNOTS, MOST_KNOTS = 6, 20  # along each variable; the former to begin with


@dataclass(frozen=True)
class Surface(GrowingBasis):
    margins: tuple[PenalisedSpline, ...]
    sizes: tuple[float, ...]  # by which the columns are divided

    function, kind, n_variables, settings = "s", "surface", 2, ("k",)
    usage = "Write s(x, z) for a surface."

    @classmethod
    def learn(cls, request: BasisRequest) -> "Surface":
        count = size_given(request, LEAST_KNOTS, MOST_KNOTS)
        surface = cls._on(request.name, request.x, request.counts, count or _KNOTS)
        lines = surface.lines(request.x)
        if np.linalg.eigvalsh(lines.T @ lines / len(lines))[0] < 1e-9:
            raise DataError(f"In {request.name} one variable decides the other. Use one of them.")
        return replace(surface, may_grow=not count)

    @property
    def widths(self) -> tuple[int, int]:
        return 3, sum(self.parts.values())

    @property
    def parts(self) -> dict[str, int]:
        first, second = (margin.widths[1] for margin in self.margins)
        return {"[{0}]": 2 * first, "[{1}]": 2 * second, "[{0}:{1}]": first * second}

    def columns(self, x: Array) -> Array:
        (u, U), (v, V) = (
            (margin.lines(values), margin.wiggles(values))
            for margin, values in zip(self.margins, np.hsplit(x, 2), strict=True)
        )
        both = (U[:, :, None] * V[:, None, :]).reshape(len(x), U.shape[1] * V.shape[1])
        return np.hstack([u, v, u * v, U, U * v, V, V * u, both]) / self.sizes

    def finer(self, fit: PartialFit) -> Self | None:
        count = round(2**0.5 * max(len(margin.knots) for margin in self.margins))
        finer = self._on("", fit.x, fit.counts, count)
        return replace(finer, may_grow=self.may_grow) if finer.widths > self.widths else None

    def saved(self) -> Json:
        return super().saved() | {"margins": [margin.saved() for margin in self.margins]}

    @classmethod
    def restored(cls, saved: Json) -> Self:
        margins = tuple(map(PenalisedSpline.restored, saved["margins"]))
        return replace(super().restored(saved), margins=margins)

    @classmethod
    def _on(cls, name: str, x: Array, counts: Array, n_knots: int) -> Self:
        def margin(values: Array) -> PenalisedSpline:
            count = max(min(n_knots, len(distinct_values(values))), LEAST_KNOTS)
            return PenalisedSpline.learn(BasisRequest(name, values, counts, {"k": count}, False))

        raw = cls(tuple(map(margin, np.hsplit(x, 2))), (1.0,)).centred_over(x, counts)
        squares = np.average((raw.columns(x) - raw.means) ** 2, 0, counts)
        runs = np.repeat(np.arange(6), [1, 1, 1, *raw.parts.values()])
        sizes = np.sqrt(np.bincount(runs, squares))[runs]
        return replace(raw, sizes=tuple(np.maximum(sizes, 1e-12).tolist())).centred_over(x, counts)
