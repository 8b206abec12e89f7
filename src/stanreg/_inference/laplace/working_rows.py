"""The weighted least squares problem that is one step of Fisher scoring."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stanreg._errors import ModelError
from stanreg._families.family import SIGMA
from stanreg._model.problem import Problem
from stanreg._types import Array

# This keeps the working outcome finite. It shrinks with a row's score, or a row that is fitted
# perfectly would still seem to tell of a slope, if its predictor is large enough.
_LEAST_INFORMATION = 1e-10


@dataclass(frozen=True)
class WorkingRows:
    """Regress `outcome` on `mixed(X)`, for noise of standard deviation `problem.noise`.

    A categorical row informs its several etas jointly. `mixing` takes them to independent rows.
    """

    outcome: Array
    weights: Array
    mixing: sparse.bsr_array | None = None

    def mixed(self, columns: Array) -> Array:
        return columns if self.mixing is None else self.mixing @ columns


def working_rows(problem: Problem, eta: Array, free: Array) -> WorkingRows:
    information, scores = problem.information(eta, free), problem.scores(eta, free)
    weights, fitted = problem.long(problem.observed.weights), eta - problem.offset
    if information.ndim > 1:
        sizes = np.abs(scores).reshape(len(information), -1).max(axis=1)
        least = _least_information(np.maximum(sizes, 1e-3 * np.einsum("nii->n", information)))
        root = np.linalg.cholesky(information + least[:, None, None] * np.eye(problem.n_etas))
        blocks = np.arange(len(root) + 1)
        mixing = sparse.bsr_array((root.transpose(0, 2, 1), blocks[:-1], blocks))
        residuals = np.linalg.solve(root, scores.reshape(len(root), -1, 1)).ravel()
        rows = WorkingRows(mixing @ fitted + residuals, weights, mixing)
    else:
        sigma = problem.point(eta, free).get(SIGMA.name, 1.0)
        information = np.maximum(information, _least_information(scores * sigma) / sigma**2)
        rows = WorkingRows(
            fitted + scores / information, weights * information * problem.noise(free) ** 2
        )
    if not np.isfinite(rows.outcome * rows.weights).all():
        raise ModelError(
            "The likelihood overflows. Check that the offset is on the scale of the link, and "
            "that no predictor or outcome has an absurd value."
        )
    return rows


def _least_information(scores: Array) -> Array:
    return _LEAST_INFORMATION * np.clip(np.abs(scores), 1e-90, 1)
