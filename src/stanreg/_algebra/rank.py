"""What the columns of a design cannot tell apart."""

from dataclasses import dataclass

import numpy as np

from stanreg._algebra.quadratic import Quadratic, column_norms
from stanreg._types import Array

# A combination of columns this small, beside the columns themselves, is their rounding error.
ROUNDING = 2e-14
_LEAST_LOADING = 1e-6


@dataclass(frozen=True)
class ColumnSpace:
    """The singular value decomposition of a matrix whose columns are scaled to length one."""

    U: Array
    d: Array
    V: Array
    norms: Array

    @classmethod
    def of(cls, matrix: Array, tolerance: float = ROUNDING) -> "ColumnSpace":
        norms = column_norms(matrix)
        U, d, Vt = np.linalg.svd(matrix / norms, full_matrices=False)
        kept = d > tolerance * np.max(d, initial=0)
        return cls(U[:, kept], d[kept], Vt[kept].T, norms)

    @property
    def rank(self) -> int:
        return len(self.d)

    def collinear(self) -> Array:
        """Whether each column takes part in an exact linear relation."""
        if self.rank == len(self.V):
            return np.zeros(len(self.V), dtype=bool)
        # What the row space leaves of each unit vector lies in the null space.
        remainder = np.eye(len(self.V)) - self.V @ self.V.T
        return np.linalg.norm(remainder, axis=0) > _LEAST_LOADING

    def fits_exactly(self, quadratic: Quadratic, outcome_size: float) -> bool:
        """Whether the residuals are no more than the rounding error of the outcome and the fit.

        This is the space of `quadratic.R`, and `outcome_size` the norm of y before any centring.
        """
        rotated = self.U.T @ quadratic.u
        unexplained = quadratic.u - self.U @ rotated
        residual = np.sqrt(quadratic.rss + unexplained @ unexplained)
        return bool(residual <= 0.1 * ROUNDING * (outcome_size + np.linalg.norm(rotated / self.d)))
