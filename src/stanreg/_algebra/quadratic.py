"""Sums of squares held as a triangular factor: all that a Gaussian likelihood needs of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._types import Array

_CELLS_IN_CACHE = 65_536


@dataclass(frozen=True)
class Quadratic:
    """|y - X theta|**2 = |u - R theta|**2 + rss, at every theta. R is upper triangular."""

    R: Array
    u: Array
    rss: float

    @classmethod
    def from_rows(cls, rows: Array) -> "Quadratic":
        """From the matrix [X y], by its QR decomposition. X'X would square the condition number."""
        factor, width = triangular(rows), rows.shape[1] - 1
        return cls(factor[:width, :-1], factor[:width, -1], float(np.sum(factor[width:, -1] ** 2)))

    @property
    def rows(self) -> Array:
        """A few rows [X y] that have the same sum of squares as all of them."""
        residual = np.r_[np.zeros(self.R.shape[1]), np.sqrt(self.rss)]
        return np.vstack([np.column_stack([self.R, self.u]), residual])

    def with_rows(self, rows: Array) -> "Quadratic":
        """Merge more rows of [X y]."""
        return Quadratic.from_rows(np.vstack([self.rows, rows]))

    def joined(self, other: "Quadratic") -> "Quadratic":
        return self.with_rows(other.rows)

    def keeping(self, columns: Array) -> "Quadratic":
        """With the coefficients of the columns that are not marked held at zero."""
        return self if columns.all() else self.in_basis(np.eye(len(columns))[:, columns])

    def in_basis(self, matrix: Any) -> "Quadratic":
        """The same sum of squares as a function of phi, where theta = matrix @ phi."""
        changed = Quadratic(self.R @ matrix, self.u, self.rss)
        still_triangular = len(self.R) <= matrix.shape[1] and not np.tril(changed.R, -1).any()
        if still_triangular:
            return changed
        reduced = Quadratic.from_rows(np.column_stack([changed.R, self.u]))
        return Quadratic(reduced.R, reduced.u, reduced.rss + self.rss)


def triangular(matrix: Array) -> Array:
    """The R of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def rows_with_gram(gram: Array) -> Array:
    """A matrix A with A'A = gram, which may be singular. Eigenvalues below zero count as zero."""
    values, axes = np.linalg.eigh(gram)
    return np.sqrt(np.maximum(values, 0))[:, None] * axes.T


def column_norms(matrix: Array) -> Array:
    """A column of zeros counts as 1, so that these can be divided by."""
    norms = np.linalg.norm(matrix, axis=0)
    return np.where(norms > 0, norms, 1)


def reduce_rows(X: Array, y: Array, weights: Array, intercept: bool = False) -> Quadratic:
    """The weighted sum of squares, from a block of rows at a time.

    `intercept` says that the first column of X is all ones. The others are then centred for the
    decomposition and moved back afterwards, which keeps the digits of a column far from zero.
    """
    width = X.shape[1] + 1
    step = max(8 * width, _CELLS_IN_CACHE // width)
    centre = np.r_[0, X[:step, 1:].mean(axis=0)] if intercept else np.zeros(width - 1)
    factor = np.empty((0, width))
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        stack = np.empty((len(factor) + len(y[rows]), width), order="F")
        stack[: len(factor)], block = factor, stack[len(factor) :]
        np.subtract(X[rows], centre, out=block[:, :-1])
        block[:, -1] = y[rows]
        block *= np.sqrt(weights[rows])[:, None]
        factor = triangular(stack)
    factor[0, :-1] += factor[0, 0] * centre
    residual = float(np.sum(factor[width - 1 :, -1] ** 2))
    return Quadratic(factor[: width - 1, :-1], factor[: width - 1, -1], residual)


def large_sets(keys: Array, size: int) -> tuple[Array, list[Array]]:
    """The positions of the rows of `keys` that occur `size` times or fewer, and the positions of
    each set of equal rows that is larger."""
    _, kinds, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    sets = np.split(np.argsort(kinds, kind="stable"), np.cumsum(counts)[:-1])
    return np.flatnonzero(counts[kinds] <= size), [each for each in sets if len(each) > size]
