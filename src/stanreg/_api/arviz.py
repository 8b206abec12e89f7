"""Draws in ArviZ's layout."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from stanreg._post.fitted import Fitted
from stanreg._storage.names import SAMPLES, level_dimension, variable_name
from stanreg._types import Array

_MOST_REPEATED = 100_000_000  # draws times observations


def posterior_groups(
    names: Sequence[str], values: Array, sampler: Mapping[str, Array]
) -> dict[str, xr.Dataset]:
    variables: dict[str, Array] = {}
    for index, name in enumerate(names):
        variables[variable_name(name, variables)] = values[:, :, index].copy()
    return {"posterior": by_draw(variables), "sample_stats": by_draw(sampler)}


def with_effects(posterior: xr.Dataset, fitted: Fitted) -> xr.Dataset:
    """A variable such as `x|g` for each group-level term, along a dimension for its factor."""
    posterior = posterior.copy()
    for block in fitted.model.groups:
        terms, effects = block.terms, fitted.draws[block.name]
        dimension = level_dimension(terms.name, set(map(str, posterior.variables)))
        posterior.coords[dimension] = terms.levels
        for position, term in enumerate(terms.terms.names):
            name = variable_name(f"{term}|{terms.name}", set(map(str, posterior.variables)))
            values = effects[:, :, position].copy().reshape(fitted.chains, -1, len(terms.levels))
            posterior[name] = ((*SAMPLES, dimension), values)
    return posterior


def why_no_log_likelihood(weights: Array, draws: int) -> str:
    """ArviZ knows no weights, so each observation needs a row of its own. Is that impossible?"""
    if (weights % 1).any():
        return "the weights are not whole, and ArviZ would take each row for one observation"
    if (weights > 1).any() and weights.sum() * draws > _MOST_REPEATED:
        return f"ArviZ would need a row for each of the {weights.sum():,.0f} counted observations"
    return ""


def row_groups(log_likelihood: Array, y: Array, counts: Array) -> dict[str, xr.Dataset]:
    if (counts > 1).any():
        log_likelihood = np.repeat(log_likelihood, counts.astype(int), axis=-1)
        y = np.repeat(y, counts.astype(int))
    return {
        "log_likelihood": by_draw({"y": log_likelihood}, "row", row=np.arange(len(y))),
        "observed_data": xr.Dataset({"y": ("row", y)}, {"row": np.arange(len(y))}),
    }


def by_draw(variables: Mapping[str, Array], *more: str, **coords: Any) -> xr.Dataset:
    """Arrays of chains by draws, and by the `more` dimensions where they have them."""
    shape = next(iter(variables.values())).shape
    return xr.Dataset(
        {name: ((*SAMPLES, *more)[: array.ndim], array) for name, array in variables.items()},
        {name: np.arange(size) for name, size in zip(SAMPLES, shape, strict=False)} | coords,
    )


def for_installed_arviz(groups: Mapping[str, xr.Dataset]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.0 on import
        import arviz
    tree = xr.DataTree.from_dict(dict(groups))
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree
