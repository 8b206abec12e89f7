"""Terms that predict something other than the mean: a family's parameter, or several categories.

Each target has its own coefficients, named like `sigma~x`. With several, a row of the table has a
linear predictor for each, and so becomes that many consecutive rows of the matrix.
"""

from collections.abc import Sequence

import numpy as np

from stanreg._types import Array


def for_targets(names: Sequence[str], targets: Sequence[str]) -> list[str]:
    return [f"{target}~{name}" for target in targets for name in names] if targets else list(names)


def long_format(X: Array, n_targets: int) -> Array:
    """Each row once for each target, in that target's columns."""
    if n_targets <= 1:
        return X
    long = np.zeros((len(X), n_targets, n_targets, X.shape[1]))
    long[:, range(n_targets), range(n_targets)] = X[:, None]
    return long.reshape(len(X) * n_targets, -1)


def positions_for_targets(positions: Sequence[int] | Array, width: int, n_targets: int) -> Array:
    """Where some of `width` columns are in the long format, as targets by those columns."""
    return np.asarray(positions, dtype=int) + width * np.arange(max(n_targets, 1))[:, None]
