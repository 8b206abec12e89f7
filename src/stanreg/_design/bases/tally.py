"""The distribution of one column as a few weighted values, which can be merged over its parts."""

from dataclasses import dataclass, replace

import numpy as np

from stanreg._design.bases.transforms import orthogonal_polynomial
from stanreg._types import Array

_GLANCE = 2000  # rows that show at once if a column has far too many values to count


@dataclass(frozen=True)
class Detail:
    """Up to `most_distinct` values are counted exactly. More give way to the `nodes` of a Gauss
    quadrature, which has the same moments up to the power 2 nodes - 1 (Golub and Welsch 1969).
    The value `apart`, and the two ends of the range, are kept even then."""

    most_distinct: int = 12
    nodes: int = 2
    apart: float = np.nan


@dataclass(frozen=True, eq=False)
class Tally:
    values: Array
    weights: Array
    detail: Detail
    is_exact: bool

    @classmethod
    def of(cls, values: Array, weights: Array, detail: Detail) -> "Tally":
        if len(np.unique(values[:_GLANCE][weights[:_GLANCE] > 0])) <= detail.most_distinct:
            values, codes = np.unique(values, return_inverse=True)
            weights = np.bincount(codes, weights)
            if np.count_nonzero(weights) <= detail.most_distinct:
                return cls(values, weights, detail, True)
        low, high, is_apart = values.min(), values.max(), values == detail.apart
        kept, kept_weights = [low, high], [0.0, 0.0]
        if is_apart.any():
            kept, kept_weights = [*kept, detail.apart], [*kept_weights, weights @ is_apart]
            weights = weights * ~is_apart
        nodes, masses = _gauss_rule((values - low) / (high - low), weights, detail.nodes)
        values = np.r_[kept, low + (high - low) * nodes]
        return cls(values, np.r_[kept_weights, masses], detail, False)

    def __add__(self, other: "Tally") -> "Tally":
        values, weights = np.r_[self.values, other.values], np.r_[self.weights, other.weights]
        both = Tally.of(values, weights, self.detail)
        return replace(both, is_exact=both.is_exact and self.is_exact and other.is_exact)

    def __truediv__(self, factor: float) -> "Tally":
        return replace(self, weights=self.weights / factor)

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values / self.total)


def _gauss_rule(x: Array, weights: Array, count: int) -> tuple[Array, Array]:
    recurrence = orthogonal_polynomial(x, weights, count)
    norms = np.array(recurrence.squared_norms)
    jacobi = np.diag(recurrence.centers) + np.diag(np.sqrt(norms[1:-1] / norms[:-2]), -1)
    nodes, vectors = np.linalg.eigh(jacobi)
    return np.clip(nodes, 0, 1), norms[0] * vectors[0] ** 2
