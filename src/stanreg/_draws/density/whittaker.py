"""Whittaker's smoother (Eilers 2003), with the penalty of highest marginal likelihood.

Let y = f + S e, with S the diagonal of standard errors and e standard normal. Let D take third
divided differences, with the prior D f ~ Normal(0, v I). With B = D S,

    D y ~ Normal(0, B B' + v I),    E[f | y] = y - S B' (B B' + v I)^-1 D y.

The first chooses v, and the second is the smooth curve.
"""

import numpy as np

from stanreg._types import Array

_ORDER = 3  # of the differences, which are zero for a parabola
_LEAST_POINTS = 7  # fewer leave too few differences to choose v from
_PRIOR_VARIANCES = np.geomspace(1e-3, 1e6, 28)  # from nearly a parabola to nearly no smoothing
_JITTER = 1e-13  # keeps the covariance positive definite in floating point


def whittaker_smooth(x: Array, y: Array, standard_error: Array) -> Array:
    """The smooth curve at each of the increasing `x`."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    if x.size < _LEAST_POINTS:
        return y
    B = _divided_differences(x, np.diag(standard_error))
    Dy = (B * (y / standard_error)).sum(axis=1)

    # The covariances for all v are the blocks of one banded matrix, which is factorised once.
    # A dense one would start BLAS threads, which on a busy machine cost 50 times the work.
    cholesky = cholesky_banded(_covariance_bands(B), lower=True)
    solved = cho_solve_banded((cholesky, True), np.tile(Dy, _PRIOR_VARIANCES.size))
    solved, diagonals = solved.reshape(-1, Dy.size), cholesky[0].reshape(-1, Dy.size)
    deviance = (solved * Dy + 2 * np.log(diagonals)).sum(axis=1)
    return y - standard_error * (solved[deviance.argmin(), :, None] * B).sum(axis=0)


def _divided_differences(x: Array, matrix: Array) -> Array:
    """D times the matrix. Rows are weighted so that their sum of squares is like an integral."""
    for order in range(1, _ORDER + 1):
        matrix = np.diff(matrix, axis=0) / (x[order:] - x[:-order])[:, None]
    return matrix * np.sqrt(x[_ORDER:] - x[:-_ORDER])[:, None]


def _covariance_bands(B: Array) -> Array:
    """The diagonal and subdiagonals of B B' + v I, for one v after another."""
    rows = len(B)
    bands = np.zeros((_ORDER + 1, _PRIOR_VARIANCES.size, rows))
    for lag in range(_ORDER + 1):
        bands[lag, :, : rows - lag] = (B[lag:] * B[: rows - lag]).sum(axis=1)
    bands[0] += _PRIOR_VARIANCES[:, None] + _JITTER * bands[0]
    return bands.reshape(_ORDER + 1, -1)
