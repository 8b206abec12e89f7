"""Randomised quantile residuals (Dunn and Smyth 1996).

Each is the normal score of an outcome's place in its own distribution. If the model is right, then
under any one posterior draw they are independent standard normals, whatever the family.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from stanreg._errors import ModelError
from stanreg._families.categories import Categorical
from stanreg._families.censoring import LEFT, RIGHT
from stanreg._model.draws import Draws, count, evenly_spaced, select
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted
from stanreg._post.predict.residuals import Given
from stanreg._post.predict.rows import RowBlock, row_blocks
from stanreg._types import Array, Rng

_DRAWS = 21
_NEARLY_ONE = 1 - 1e-16  # a residual of 8.2


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations of a fit, under a few of its draws."""

    model: Model
    frame: pd.DataFrame
    draws: Draws
    given: Given  # so that correlated residuals become independent ones

    @classmethod
    def of(cls, fitted: Fitted, most: int, draws: int = _DRAWS) -> "Sample":
        kept = select(fitted.draws, evenly_spaced(count(fitted.draws), draws))
        return cls(
            fitted.model,
            fitted.data.iloc[observation_rows(fitted, most)],
            kept,
            Given(fitted.data, "earlier"),
        )

    def blocks(self) -> list[RowBlock]:
        return list(row_blocks(self.model, self.draws, self.frame, True, given=self.given))


def observation_rows(fitted: Fitted, most: int) -> Array:
    """Each row's position as often as its weight says, thinned evenly if that makes too many.

    Survey weights give only as many observations as the sample is worth (Kish 1965).
    """
    weights, order = fitted.weights, fitted.rng().permutation(fitted.n_rows)
    ends = np.cumsum(weights[order])
    is_survey = fitted.model.design.roles.weights_are == "survey"
    size = min(round(ends[-1] ** 2 / (weights @ weights) if is_survey else ends[-1]), most)
    return np.sort(order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)])


def quantile_residuals(sample: Sample, rng: Rng) -> Array:
    """Observations by draws."""
    family = sample.model.family
    if isinstance(family, Categorical):
        raise ModelError(
            "Categories without an order have no residuals. Use plot_calibration, or plot_lines."
        )
    places = []
    for block in sample.blocks():
        with np.errstate(all="ignore"):
            upper = family.cdf(block.y, block.at)
            has_mass = family.is_probability(block.y[:, 0])[:, None]
            lower = upper - np.where(has_mass, np.exp(family.log_density(block.y, block.at)), 0)
        if block.censored is not None:
            left, right = (block.censored[:, None] == side for side in (LEFT, RIGHT))
            lower, upper = np.where(left, 0, lower), np.where(right, 1, upper)
        if "upper" in block.at:
            with np.errstate(all="ignore"):
                ends = (
                    np.where(np.isnan(block.at[n]), block.y, block.at[n])
                    for n in ("upper", "entry")
                )
                end, begun = (family.cdf(each, block.at) for each in ends)
                upper, begun = (
                    np.maximum(upper, end),
                    np.where(np.isnan(block.at["entry"]), 0, begun),
                )
                lower, upper = (
                    (each - begun) / np.maximum(1 - begun, 1e-300) for each in (lower, upper)
                )
        places.append(lower + (upper - lower) * rng.random(upper.shape))
    return special.ndtri(np.clip(np.vstack(places), 1 - _NEARLY_ONE, _NEARLY_ONE))


def expected_outcomes(sample: Sample) -> Array:
    """For each observation the median over draws, per trial, and by any categories first."""
    family = sample.model.family
    parts = [family.mean({**block.at, "trials": 1.0}) for block in sample.blocks()]
    return np.median(np.concatenate(parts, axis=-2), axis=-1)


def population_part(sample: Sample) -> Array:
    """The mean of the linear predictor without any groups' effects, in the long format."""
    model, frame = sample.model, sample.frame
    parts = (b.terms.matrix(frame) @ sample.draws[b.name].mean(axis=0) for b in model.dense_blocks)
    return sum(parts) + np.repeat(model.design.rows(frame, outcome=False).offset, model.n_targets)


def bins(values: pd.Series | Array, count: int) -> Array:
    """A number for each value: its own if there are few, and otherwise its quantile's."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= count or not pd.api.types.is_numeric_dtype(values):
        return codes
    edges = np.unique(np.quantile(values, np.arange(1, count) / count))
    return pd.factorize(np.searchsorted(edges, values), sort=True)[0]
