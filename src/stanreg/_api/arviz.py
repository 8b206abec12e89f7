"""Draws in ArviZ's layout."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from stanreg._errors import warn
from stanreg._post.checks.prior import log_prior_of_draws
from stanreg._post.fitted import Fitted
from stanreg._post.predict import prediction
from stanreg._post.predict.scales import Scale
from stanreg._storage.names import SAMPLES, level_dimension, variable_name
from stanreg._types import Array

_MOST_REPEATED = 100_000_000  # draws times observations


def groups_of_fit(fitted: Fitted, by_row: bool) -> dict[str, xr.Dataset]:
    groups = posterior_groups(fitted.model.parameters, fitted.values, fitted.sampler)
    groups["posterior"] = _with_effects(groups["posterior"], fitted)
    log_prior = log_prior_of_draws(fitted).reshape(fitted.chains, -1)
    groups["log_prior"] = _by_draw({"priors": log_prior}, log_prior.shape)
    if not by_row or fitted.frame is None:
        return groups
    if reason := _why_not_by_row(fitted):
        warn(f"The log likelihood is left out: {reason}.")
        return groups
    return groups | _row_groups(fitted)


def groups_of_program(
    names: Sequence[str], values: Array, sampler: Mapping[str, Array]
) -> dict[str, xr.Dataset]:
    """`beta[1]` and `beta[2]` become `beta`, along `beta_dim_0`, as ArviZ's own readers have it."""
    elements: dict[str, dict[tuple[int, ...], int]] = {}
    for column, name in enumerate(names):
        found = re.fullmatch(r"(\w+)\[(\d+(?:,\d+)*)\]", name)
        place = tuple(int(i) - 1 for i in found[2].split(",")) if found else ()
        elements.setdefault(found[1] if found else name, {})[place] = column
    posterior = _by_draw({}, values.shape)
    for name, columns in elements.items():
        shape = tuple(index + 1 for index in max(columns))
        array = values[:, :, [columns[place] for place in np.ndindex(shape)]]
        name = variable_name(name, set(map(str, posterior.variables)))
        sizes = {f"{name}_dim_{axis}": np.arange(size) for axis, size in enumerate(shape)}
        posterior.coords.update(sizes)
        posterior[name] = ((*SAMPLES, *sizes), array.reshape(*values.shape[:2], *shape))
    groups = {"posterior": posterior, "sample_stats": _by_draw(sampler, values.shape)}
    if "log_lik" in posterior:
        own = [name for name in map(str, posterior["log_lik"].dims) if name not in SAMPLES]
        groups["log_likelihood"] = posterior[["log_lik"]]
        groups["posterior"] = posterior.drop_vars(["log_lik", *own])
    return groups


def posterior_groups(
    names: Sequence[str], values: Array, sampler: Mapping[str, Array]
) -> dict[str, xr.Dataset]:
    variables: dict[str, Array] = {}
    for index, name in enumerate(names):
        variables[variable_name(name, variables)] = values[:, :, index].copy()
    return {
        "posterior": _by_draw(variables, values.shape),
        "sample_stats": _by_draw(sampler, values.shape),
    }


def _with_effects(posterior: xr.Dataset, fitted: Fitted) -> xr.Dataset:
    """A variable such as `x|g` for each group-level term, along a dimension for its factor."""
    posterior, dimensions = posterior.copy(), dict[str, str]()
    for block in fitted.model.groups:
        terms, effects = block.terms, fitted.draws[block.name]
        dimension = dimensions.setdefault(
            terms.name, level_dimension(terms.name, set(map(str, posterior.variables)))
        )
        posterior.coords[dimension] = terms.levels
        for position, term in enumerate(block.effect_names):
            name = variable_name(f"{term}|{terms.name}", set(map(str, posterior.variables)))
            values = effects[:, :, position].copy().reshape(fitted.chains, -1, len(terms.levels))
            posterior[name] = ((*SAMPLES, dimension), values)
    return posterior


def _why_not_by_row(fitted: Fitted) -> str:
    """ArviZ knows no weights, so each observation needs a row of its own. Is that impossible?"""
    weights, advice = fitted.weights, "Use fit.loo() and sr.compare"
    if design := fitted.model.design.roles.sampling_design:
        return f"under {design} it cannot give a LOO"
    if fitted.imputation:
        return "the filled values have seen the outcomes, so it cannot give a LOO"
    if (weights % 1).any():
        return f"the weights are not whole, and ArviZ takes a row for one observation. {advice}"
    if (weights > 1).any() and weights.sum() * fitted.values[..., 0].size > _MOST_REPEATED:
        total = f"{weights.sum():,.0f}"
        return f"ArviZ would need a row for each of the {total} counted observations. {advice}"
    return ""


def _row_groups(fitted: Fitted) -> dict[str, xr.Dataset]:
    model, shape = fitted.model, fitted.values.shape
    frame = fitted.data.iloc[np.repeat(np.arange(fitted.n_rows), fitted.weights.astype(int))]
    rows = {"row": np.arange(len(frame))}

    def by_row(values: Array) -> xr.Dataset:
        variable = (*SAMPLES, "row"), values.reshape(*shape[:2], -1)
        return _by_draw({}, shape).assign_coords(rows).assign(y=variable)

    def typed(y: Array) -> Array:
        """ArviZ tells counts from measurements by their type."""
        return np.clip(y, 0, 2.0**62).astype(int) if model.family.discrete else y

    groups = {
        "log_likelihood": by_row(prediction.log_likelihood(model, fitted.draws, frame)),
        "observed_data": xr.Dataset({"y": ("row", typed(model.rows(frame).y))}, rows),
    }
    if not (
        model.design.roles.censoring or model.is_survival
    ):  # ArviZ would set simulated outcomes against mere bounds
        scale = Scale(model, fitted.draws)
        simulated = prediction.predict_draws(scale, frame, "observation", fitted.rng())
        groups["posterior_predictive"] = by_row(typed(simulated))
    return groups


def _by_draw(variables: Mapping[str, Array], shape: tuple[int, ...]) -> xr.Dataset:
    """Arrays of chains by draws, which are the first two of `shape`."""
    return xr.Dataset(
        {name: (SAMPLES, array) for name, array in variables.items()},
        {name: np.arange(size) for name, size in zip(SAMPLES, shape, strict=False)},
    )


def for_installed_arviz(groups: Mapping[str, xr.Dataset]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.0 on import
        try:
            import arviz
        except ModuleNotFoundError as error:
            error.add_note("to_arviz() needs stanreg's extra `arviz`: pip install arviz")
            raise
    tree = xr.DataTree.from_dict(dict(groups))
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree
