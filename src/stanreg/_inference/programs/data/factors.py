"""The data of stan/tuned/include/factors_data.stan: the grouping factors that are not in theta."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.programs.data.effects import sampled_score
from stanreg._inference.programs.job import check_cells
from stanreg._types import Array

NO_FACTORS = dict.fromkeys(
    [
        "n_factors",
        "most_q",
        "n_eliminated",
        "n_sampled",
        "n_crossed",
        "n_rotations",
        "most_rotated",
    ],
    0,
)


@dataclass(frozen=True)
class EliminatedLevels:
    """The eliminated factor as Stan gets it: levels by q by q, and effects by [delta; 1]."""

    information: Array
    score: Array

    @classmethod
    def of(cls, information: Array, scores_by_level: Array) -> "EliminatedLevels":
        width = scores_by_level.shape[2]
        return cls(information, scores_by_level.transpose(1, 0, 2).reshape(-1, width))

    @property
    def scores_by_level(self) -> Array:
        """Levels by q by [delta; 1]."""
        n_levels, q, _ = self.information.shape
        return self.score.reshape(q, n_levels, -1).transpose(1, 0, 2)


def eliminated_levels(fit: LaplaceFit) -> EliminatedLevels:
    equations = fit.working.equations
    return EliminatedLevels(
        equations.eliminated_information, with_signs(equations.eliminated_cross)
    )


def sparse_rows(name: str, matrix: sparse.csr_array) -> dict[str, Any]:
    """Stan counts from 1."""
    return {
        f"n_{name}": matrix.nnz,
        f"{name}_value": matrix.data,
        f"{name}_column": matrix.indices + 1,
        f"{name}_start": matrix.indptr + 1 if matrix.nnz else [],
    }


def factors_data(fit: LaplaceFit, levels: EliminatedLevels, integrated_out: bool) -> dict[str, Any]:
    """Effects that are `integrated_out` need no rotation, unless others change their scores."""
    arrangement, equations = fit.arrangement, fit.working.equations
    if not arrangement.factors:
        return NO_FACTORS
    check_cells(levels.score.size + arrangement.Z_sampled.shape[1] * levels.score.shape[1])
    # Where none is eliminated, the first factor is a stand-in without levels.
    factors = [arrangement.eliminated or arrangement.sampled[0], *arrangement.sampled]
    n_levels, q = (list(each) for each in zip(*(f.shape for f in factors), strict=True))
    (n_levels[0], q[0], _), sampled = levels.information.shape, fit.solution.reduced.sampled
    most_q = max(q)
    every = [
        None if integrated_out and not sampled else equations.eliminated_rotation,
        *equations.sampled_rotations,
    ]
    rotations, is_rotated = (
        [each for each in every if each is not None],
        [each is not None for each in every],
    )
    most_rotated = max(map(len, rotations), default=0)

    def padded(array: Array, size: int = most_q) -> Array:
        return np.pad(array, [(0, size - n) for n in array.shape])

    flat = (each.information.reshape(len(each.information), -1) for each in sampled)
    information = [np.pad(each, [(0, 0), (0, most_q**2 - each.shape[1])]) for each in flat]
    gaps = [np.zeros(f.shape[0]) if f.gaps is None else f.gaps for f in arrangement.sampled]
    return sparse_rows("crossed", equations.crossed_levels) | {
        "n_factors": len(factors),
        "most_q": most_q,
        "J": n_levels,
        "q": q,
        "sd_index": [padded(factor.covariance.sds + 1) for factor in factors],
        "cor_index": [padded(factor.covariance.partial_correlations + 1) for factor in factors],
        "n_eliminated": len(levels.score),
        "n_sampled": arrangement.Z_sampled.shape[1],
        "eliminated_information": levels.information.reshape(n_levels[0], q[0] ** 2),
        "sampled_information": np.vstack([np.zeros((0, most_q**2)), *information]),
        "eliminated_score": levels.score,
        "sampled_score": sampled_score(fit),
        "ar_index": [factor.ar + 1 for factor in factors],
        "sampled_gap": np.concatenate([np.zeros(0), *gaps])[:, None],
        "n_rotations": len(rotations),
        "most_rotated": most_rotated,
        "rotation_index": np.cumsum(is_rotated) * is_rotated,
        "rotations": np.array([padded(each, most_rotated) for each in rotations]),
    }
