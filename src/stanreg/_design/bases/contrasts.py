"""How a category's levels become columns."""

from dataclasses import dataclass

import numpy as np

from stanreg._design.bases.transforms import orthogonal_polynomial
from stanreg._types import Array

CONTRASTS = ("treatment", "sum", "helmert", "diff", "poly")
MOST_POLY_LEVELS = 40  # past this, rounding leaves the columns far from orthogonal


@dataclass(frozen=True)
class Contrasts:
    """A coding with one column fewer than there are levels."""

    kind: str
    reference: str | None  # the level that treatment contrasts leave out

    def labels(self, levels: list[str]) -> list[str]:
        match self.kind:
            case "treatment":
                return [f"T.{level}" for level in levels if level != self.reference]
            case "sum":
                return [f"S.{level}" for level in levels[:-1]]
            case "helmert":
                return [f"H.{level}" for level in levels[1:]]
            case "diff":
                return [f"D.{level}" for level in levels[1:]]
        named = {1: ".L", 2: ".Q", 3: ".C"}
        return [named.get(degree, f"^{degree}") for degree in range(1, len(levels))]

    def matrix(self, levels: list[str]) -> Array:
        """Levels by columns."""
        count = len(levels)
        level, column = np.arange(count)[:, None], np.arange(1, count)
        match self.kind:
            case "treatment":
                kept = np.flatnonzero([name != self.reference for name in levels])
                return (level == kept).astype(float)
            case "sum":  # each level against the mean of all
                return np.vstack([np.eye(count - 1), -np.ones(count - 1)])
            case "helmert":  # each level against the mean of those before it
                return np.where(level == column, column, 0.0) - (level < column)
            case "diff":  # each level against the one before it
                return column / count - (level < column)
        scores = np.arange(float(count))
        return orthogonal_polynomial(scores, np.ones(count), count - 1).apply(scores)
