"""Ranking fits by cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stanreg._api.fit import Fit
from stanreg._errors import ArgumentError, DataError
from stanreg._post import loo
from stanreg._post.fitted import Fitted
from stanreg._types import Array


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows and outcome by LOO, best first.

    `elpd_diff` is a fit's elpd less the best one's, and `se_diff` is its standard error.
    """
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise ArgumentError("compare takes a dictionary from names to fits: {'a': fit_a, ...}.")
    (first, reference), *others = fits.items()
    for name, fit in others:
        if reason := _incomparable(reference._fitted, fit._fitted):
            raise DataError(f"{first!r} and {name!r} cannot be compared: {reason}")
    return loo.rank({name: fit.loo() for name, fit in fits.items()})


def _incomparable(a: Fitted, b: Fitted) -> str:
    left, right = a.data.index, b.data.index
    numbered = len(left) == len(right) and left.dtype.kind == right.dtype.kind == "i"
    if not (left.equals(right) or (numbered and np.ptp(left - right) == 0)):
        return (
            f"they use different rows ({a.n_rows:,} and {b.n_rows:,}). Drop the rows with a gap in "
            "either model's columns, and refit both."
        )
    if not np.array_equal(a.model.rows(a.data).y, b.model.rows(b.data).y):
        names = (fitted.model.design.outcome.name for fitted in (a, b))
        return "their outcomes have different values ({!r} and {!r}).".format(*names)
    if not np.array_equal(a.weights, b.weights):
        return "they weight the rows differently."
    if a.model.categories != b.model.categories and a.model.categories and b.model.categories:
        return "their outcomes have different categories, or have them in another order."
    (probability_a, right_a), (probability_b, right_b) = _kinds_of_row(a), _kinds_of_row(b)
    if not np.array_equal(probability_a, probability_b) or not np.array_equal(right_a, right_b):
        if a.model.design.censoring or b.model.design.censoring:
            return "they do not take the same rows to be censored."
        return "one gives a density and the other a probability, which are on different scales."
    return ""


def _kinds_of_row(fitted: Fitted) -> tuple[Array, Array]:
    """Whether each row has a probability, and whether that is of lying above its outcome.

    A hurdle's zero and an outcome that is censored on the left at zero are the same event.
    """
    rows = fitted.model.rows(fitted.data)
    censored = np.zeros(len(rows.y)) if rows.censored is None else rows.censored
    return fitted.model.family.is_probability(rows.y) | (censored != 0), censored > 0
