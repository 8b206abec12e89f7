"""Functions around a fit: comparing fits, looking at priors, and the classical references."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._api.fit import Fit
from stanreg._design.design import Design
from stanreg._design.learn import learn_design
from stanreg._design.scaling import Scaling, learn_scaling
from stanreg._errors import ArgumentError, DataError, ModelError, check_integer, check_prob, listing
from stanreg._model.families import as_family
from stanreg._model.model import build_model
from stanreg._model.priors import as_prior
from stanreg._model.propriety import collinear
from stanreg._model.quadratic import Quadratic, summarise
from stanreg._post import classical, loo, prediction
from stanreg._types import Array


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows and outcome by LOO, best first.

    `elpd_diff` is a fit's elpd less the best one's, and `se_diff` is its standard error.
    """
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise ArgumentError("compare takes a dictionary from names to fits: {'a': fit_a, ...}.")
    (first, reference), *others = fits.items()
    for name, fit in others:
        if reason := _incomparable(reference, fit):
            raise DataError(f"{first!r} and {name!r} cannot be compared: {reason}")
    return loo.rank({name: fit.loo() for name, fit in fits.items()})


def prior_predictive(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    prior: Any = "weak",
    draws: int = 1000,
    seed: int | None = None,
    **options: Any,
) -> Array:
    """Draws by rows of the outcomes that the priors alone expect, without running Stan.

    `options` are `fit`'s `weights`, `offset`, `standardize` and `missing`.
    """
    model, frame, _ = build_model(formula, data, as_family(family), as_prior(prior), **options)
    rng = np.random.default_rng(seed if seed is None else check_integer("seed", seed, 0))
    return prediction.prior_predictive(model, frame, draws, rng)


def vif(formula: str, data: Any) -> pd.Series:
    """The variance inflation factor of each column of the design, infinite if it is redundant."""
    design, _, quadratic, _ = _reduced(formula, data, None, None)
    return variance_inflation(design, quadratic)


def variance_inflation(design: Design, quadratic: Quadratic) -> pd.Series:
    first = int(design.intercept)
    values = classical.variance_inflation(quadratic.R[first:, first:]) if design.names else ()
    return pd.Series(values, pd.Index(design.names, name="term"), dtype=float, name="vif")


def least_squares(
    formula: str,
    data: Any,
    *,
    prob: float = 0.95,
    weights: str | None = None,
    offset: str | None = None,
) -> pd.DataFrame:
    """Classical estimates and confidence intervals: `estimate`, `lower` and `upper` by term."""
    design, scaling, quadratic, total = _reduced(formula, data, weights, offset)
    names = design.coefficients
    if design.outcome.levels:
        raise DataError(f"The outcome {design.outcome.name!r} must be numbers.")
    if total <= len(names):
        raise ModelError(f"Least squares needs more rows than its {len(names)} coefficients.")
    if redundant := collinear(quadratic, names, scaling):
        raise ModelError(f"The columns {listing(redundant)} are exactly collinear. Drop one.")
    table = classical.least_squares(quadratic, scaling, total - len(names), check_prob(prob))
    return pd.DataFrame(table, pd.Index(names, name="term"), ["estimate", "lower", "upper"])


def _reduced(
    formula: str, data: Any, weights: str | None, offset: str | None
) -> tuple[Design, Scaling, Quadratic, float]:
    design, _, rows = learn_design(formula, data, {"weights": weights, "offset": offset})
    scaling = learn_scaling(rows, design.intercept, continuous=True)
    quadratic = summarise(scaling.apply(rows, continuous=True), design.intercept)
    return design, scaling, quadratic, float(rows.weights.sum())


def _incomparable(a: Fit, b: Fit) -> str:
    left, right = a._data.index, b._data.index
    numbered = len(left) == len(right) and left.dtype.kind == right.dtype.kind == "i"
    if not (left.equals(right) or (numbered and np.ptp(left - right) == 0)):
        return (
            f"they use different rows ({a.n_obs:,} and {b.n_obs:,}). Drop the rows with a gap in "
            "either model's columns, and refit both."
        )
    if not np.array_equal(a._outcome(a._data), b._outcome(b._data)):
        names = (fit._model.design.outcome.name for fit in (a, b))
        return "their outcomes have different values ({!r} and {!r}).".format(*names)
    if not np.array_equal(a._role("weights"), b._role("weights")):
        return "they weight the rows differently."
    if a._model.family.continuous != b._model.family.continuous:
        return "one gives a density and the other a probability, which are on different scales."
    return ""
