"""The variance of a score under a design of clusters and strata, and its own uncertainty.

All is in coordinates in which the posterior's information is the identity. A cluster's share of
that is a matrix A. docs/inference.md has the reasons.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.table.ids import combinations
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_MOST_LOST = 0.75  # of a direction's variance, that its scores are scaled up for
_MOST_UNCERTAIN, _MOST_CELLS = 200, 20_000_000  # clusters, and numbers in their matrices
_CELLS_IN_A_BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class Clusters:
    codes: Array  # of each row
    strata: Array  # of each cluster
    rows: list[Array]  # for each cluster, some whose products are its A in the coefficients
    shares: Array  # of the weights, which stand for its A in the auxiliary parameters
    size: int

    @classmethod
    def of(cls, problem: Problem, informing: Array, n_auxiliary: int) -> "Clusters":
        """Clusters of one name in different strata are different clusters."""
        roles, weights = problem.model.design.roles, problem.observed.weights
        codes = codes_of(problem, roles.strata, roles.cluster)
        strata = codes_of(problem, roles.strata)[np.unique(codes, return_index=True)[1]]
        long = problem.long(codes)
        rows = np.split(
            informing[np.argsort(long, kind="stable")], np.cumsum(np.bincount(long))[:-1]
        )
        shares = np.bincount(codes, weights) / weights.sum()
        return cls(codes, strata, rows, shares, informing.shape[1] + n_auxiliary)

    def meat(self, scores: Array, design_effect: float) -> Array:
        """Rows whose products are the variance. The fit takes a share of that from the scores, so
        they are scaled up. Where it takes nearly all, as for a cluster's own intercept, the model's
        variance makes up the rest, times the `design_effect` of the weights."""
        totals = pd.DataFrame(scores).groupby(self.codes).sum().to_numpy()
        totals = centred_by_stratum(totals, self.strata, np.ones(len(totals)))
        factors, rest, axes = self._corrections
        return np.vstack(
            [totals @ (axes * factors @ axes.T), np.sqrt(design_effect * rest)[:, None] * axes.T]
        )

    def with_heavy_tails(self, deviations: Array, rng: Rng) -> Array:
        """Each cluster's part of the variance is as uncertain as a chi-square. So a direction that
        a few clusters inform gets a Student-t with about as many degrees of freedom."""
        sizes = [np.sum(each**2) for each in self.rows]
        largest = np.argsort(sizes)[-min(_MOST_UNCERTAIN, _MOST_CELLS // self.size**2 + 1) :]
        _, rest, axes = self._corrections
        estimated = axes * np.sqrt(1 - rest) @ axes.T
        matrices = np.array([(estimated @ self._matrix(g) @ estimated).ravel() for g in largest])
        df = 1 / _inflation(np.bincount(self.strata))[self.strata[largest]]
        changes, step = (
            rng.chisquare(df, (len(deviations), len(df))) / df - 1,
            _CELLS_IN_A_BLOCK // self.size**2 + 1,
        )
        result = np.empty_like(deviations)
        for some in (slice(first, first + step) for first in range(0, len(deviations), step)):
            precisions = (1 + 1e-9) * np.eye(self.size) + (changes[some] @ matrices).reshape(
                -1, self.size, self.size
            )
            result[some] = np.linalg.solve(
                np.linalg.cholesky(precisions).mT, deviations[some, :, None]
            )[..., 0]
        return result

    @cached_property
    def _corrections(self) -> tuple[Array, Array, Array]:
        """Along some axes: the scores' factors, and the share of the variance that they still lack.

        Under the model they lose the sum of the squared differences of each A from its stratum's.
        """
        lost, K = np.zeros((self.size,) * 2), self.rows[0].shape[1]
        for members in pd.Series(self.strata).groupby(self.strata).indices.values():
            inflation = _inflation(len(members))
            for rows in (self.rows[g] for g in members):
                lost[:K, :K] += inflation * np.linalg.multi_dot([rows.T, rows, rows.T, rows])
            if len(members) > 1:
                whole = np.vstack([self.rows[g] for g in members])
                lost[:K, :K] -= np.linalg.matrix_power(whole.T @ whole, 2) / (len(members) - 1)
        lost[K:, K:] = np.eye(self.size - K) * np.sum(
            centred_by_stratum(self.shares[:, None], self.strata, np.ones(len(self.strata))) ** 2
        )
        values, axes = np.linalg.eigh(lost)
        kept, scaled = 1 - np.clip(values, 0, 1), 1 - np.clip(values, 0, _MOST_LOST)
        return scaled**-0.5, 1 - kept / scaled, axes

    def _matrix(self, cluster: int) -> Array:
        rows, matrix = self.rows[cluster], self.shares[cluster] * np.eye(self.size)
        matrix[: rows.shape[1], : rows.shape[1]] = rows.T @ rows
        return matrix


def codes_of(problem: Problem, *columns: str | None) -> Array:
    named = tuple(filter(None, columns))
    return combinations(problem.frame, named)[0] if named else np.zeros(problem.n_rows, dtype=int)


def centred_by_stratum(scores: Array, strata: Array, counts: Array) -> Array:
    """And scaled for the degree of freedom that this takes. A stratum's sole unit stays as it is,
    which errs on the side of longer intervals."""
    sizes = np.bincount(strata, counts)
    means = pd.DataFrame(scores * counts[:, None]).groupby(strata).sum().to_numpy() / sizes[:, None]
    return (scores - (means * (sizes > 1)[:, None])[strata]) * np.sqrt(_inflation(sizes))[
        strata, None
    ]


def _inflation(sizes: Array | int) -> Array:
    return np.where(np.greater(sizes, 1), sizes / np.maximum(np.subtract(sizes, 1), 1e-9), 1)
