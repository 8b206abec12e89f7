"""The shares of the data that cross-validation holds out in turn."""

import numpy as np

from stanreg._design.table.ids import combinations
from stanreg._errors import ArgumentError, ModelError, suggestion
from stanreg._post.fitted import Fitted
from stanreg._types import Array, Rng


def groups_of(fitted: Fitted, by: str | None) -> Array | None:
    """The rows that are left out together. Correlated ones always are."""
    groups = None if by is None else _levels(fitted, by)
    if not (series := fitted.model.design.series):
        return groups
    if not (codes := series.codes(fitted.data)).any():
        raise ModelError(
            "kfold leaves out whole series, and the fit has only one. Use loo, or fit the "
            "earlier rows and predict the later."
        )
    if groups is not None and len(np.unique([codes, groups], axis=1).T) > codes.max() + 1:
        raise ArgumentError(f"kfold leaves out whole series, and {by!r} would split them.")
    return codes if groups is None else groups


def _levels(fitted: Fitted, by: str) -> Array:
    """Each row's level of a grouping factor, or of any column that the model uses."""
    known: dict[str, tuple[str, ...]] = {name: (name,) for name in fitted.data.columns}
    known |= {block.terms.name: block.terms.by for block in fitted.model.groups}
    if not isinstance(by, str) or by not in known:
        raise ArgumentError(f"The model does not use a column {by!r}. {suggestion(by, known)}")
    codes, ids = combinations(fitted.data, known[by])
    if len(ids) < 2:
        raise ArgumentError(f"{by!r} has one level, so leaving it out leaves no rows.")
    return codes


def held_out_weights(weights: Array, k: int, groups: Array | None, rng: Rng) -> list[Array]:
    """The weight that each fold holds out of each row. Counted observations are dealt singly."""
    if groups is None and not (weights % 1).any():
        order, k = rng.permutation(len(weights)), int(min(k, weights.sum()))
        first = np.empty(len(weights))
        first[order] = np.cumsum(weights[order]) - weights[order]
        return [weights // k + ((fold - first) % k < weights % k) for fold in range(k)]
    groups = np.arange(len(weights)) if groups is None else groups
    folds = rng.permutation(groups.max() + 1)[groups] % k
    return [weights * (folds == fold) for fold in np.unique(folds)]
