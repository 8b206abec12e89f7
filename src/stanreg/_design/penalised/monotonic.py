"""A monotonic effect, as a step from each level of an ordered predictor to the next."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stanreg._design.penalised.basis import BasisRequest, PenalisedBasis
from stanreg._errors import DataError
from stanreg._types import Array

MOST_LEVELS = 50


@dataclass(frozen=True)
class Steps(PenalisedBasis):
    """Its lines are the steps. It has no wiggles."""

    means: tuple[float, ...]
    function, takes_levels = "mo", True
    usage = "Write mo(k), or mo(k, by=g) for an effect in each category."

    @classmethod
    def learn(cls, request: BasisRequest) -> "Steps":
        if len(np.unique(request.x)) < 2:
            raise DataError(f"{request.name} needs rows at two or more levels.")
        if (levels := request.settings["levels"]) > MOST_LEVELS:
            raise DataError(
                f"{request.name} has {levels:,} levels, and takes up to {MOST_LEVELS}. Merge "
                "levels, or use s()."
            )
        return cls((0.0,) * (levels - 1)).centred_over(request.x, request.counts)

    def lines(self, x: Array) -> Array:
        return (x > np.arange(len(self.means))) - np.array(self.means)

    def wiggles(self, x: Array) -> Array:
        return np.zeros((len(x), 0))

    @property
    def parts(self) -> dict[str, int]:
        return {}

    def centred_over(self, x: Array, counts: Array) -> Self:
        return type(self)(tuple(np.average(x > np.arange(len(self.means)), 0, counts).tolist()))
