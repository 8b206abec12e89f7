"""What the Gaussian likelihood needs of the rows, once the largest factor is integrated out."""

from dataclasses import dataclass

import numpy as np

from stanreg._algebra.quadratic import large_sets, reduce_rows, triangular
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.programs.data.effects import blocks_of_draws, whitened_scores
from stanreg._inference.programs.data.factors import EliminatedLevels, eliminated_levels
from stanreg._parallel import map_blocks
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """`residual` times [delta; 1] has the sum of squares of y - X theta. Each of the `levels`
    stands for `multiplicity` levels that have its information."""

    levels: EliminatedLevels
    multiplicity: Array
    residual: Array

    @classmethod
    def of(cls, fit: LaplaceFit) -> "SufficientStatistics":
        arrangement, observed = fit.arrangement, fit.arrangement.problem.observed
        y = observed.y - arrangement.X @ arrangement.prior.location
        residual = with_signs(reduce_rows(arrangement.X, y, observed.weights).rows)
        levels = eliminated_levels(fit)
        return cls(levels, np.ones(len(levels.information)), residual)

    @property
    def n_levels(self) -> int:
        return len(self.multiplicity)

    def compressed(self) -> "SufficientStatistics":
        """Levels with the same information enter the likelihood only by the sums of squares and
        products of their scores, which a QR factor keeps in a few rows. So their number is free."""
        information, by_level = self.levels.information, self.levels.scores_by_level
        scores, flat = by_level.reshape(self.n_levels, -1), information.reshape(self.n_levels, -1)
        alone, sets = large_sets(np.round(flat / np.abs(flat).max(), 14), scores.shape[1])
        representatives, rows, multiplicity = [alone], [scores[alone]], [self.multiplicity[alone]]
        for members in sets:
            root = triangular(scores[members])
            rows.append(root)
            representatives.append(members[: len(root)])
            multiplicity.append(np.full(len(root), self.multiplicity[members].sum() / len(root)))
        kept = np.concatenate(representatives)
        levels = EliminatedLevels.of(
            information[kept], np.vstack(rows).reshape(-1, *by_level.shape[1:])
        )
        return SufficientStatistics(levels, np.concatenate(multiplicity), self.residual)

    def log_likelihood(self, root: Array, sigma: Array, delta: Array) -> Array:
        """For each draw, less the terms in sigma alone, as quadratic.stan has it.

        `root` is draws by q by q, of the effects' covariance. There must be no sampled factor.
        """
        delta_and_one = np.column_stack([delta, np.ones(len(delta))])
        information, score = self.levels.information, np.ascontiguousarray(self.levels.score.T)

        def of_levels(some: slice) -> Array:
            L, t = whitened_scores(
                root[some], sigma[some], information, delta_and_one[some] @ score
            )
            explained = sum(np.einsum("sj,sj->s", each, each) for each in t)
            return 0.5 * explained - _log_determinant(L, len(t)) @ self.multiplicity

        squares = np.sum((delta_and_one @ self.residual.T) ** 2, axis=1)
        parts = map_blocks(of_levels, blocks_of_draws(len(delta), score.shape[1]))
        return np.concatenate(list(parts)) - 0.5 * squares / sigma**2

    def log_determinants(self, root: Array, sigma: Array) -> Array:
        """Draws by levels: what each unit of multiplicity takes from the log likelihood."""
        no_scores = np.zeros((len(sigma), len(self.levels.score)))
        L, t = whitened_scores(root, sigma, self.levels.information, no_scores)
        return _log_determinant(L, len(t))


def _log_determinant(L: dict[tuple[int, int], Array], q: int) -> Array:
    return np.log(np.prod([L[a, a] for a in range(q)], axis=0))
