"""Each parameter's prior, restated in the data's units."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stanreg._model.group_block import GroupBlock
from stanreg._model.model import Model
from stanreg._model.population_block import PopulationBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._probability.distributions import LocationScale, Normal
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import number
from stanreg._report.stated import LKJ, stated_model
from stanreg._types import Array


def restated_priors(model: Model) -> pd.Series:
    texts = [
        _of_coefficient(block, column)
        for block in model.population_blocks
        for column in np.flatnonzero(block.terms.reported).tolist()
    ]
    if model.cut_names:
        texts = [*texts[1:], *["shares ~ Dirichlet(1)"] * len(model.cut_names)]
    for block in model.multilevel:
        if isinstance(block, GroupBlock):
            texts += _of_group(block)
        else:
            texts += [_of_sd(block, scalar, block.unit) for scalar in block.scalars]
    texts += [_of_scalar(model, scalar) for scalar in model.reported_scalars]
    return pd.Series(texts, model.parameters, name="prior")


def is_approximate(block: PopulationBlock, column: int) -> bool:
    """Whether the prior is that of a sum which has no name. A sum of like normals is normal."""
    places = _parts(block, column)[0]
    all_normal = all(type(block.prior.coefficients[place]) is Normal for place in places)
    return len(places) > 1 and not all_normal


def is_centred(block: GroupBlock) -> Array:
    """For each term, whether its prior is stated where the other terms' predictors are centred."""
    size = np.abs(block.basis)
    return (size > 1e-12 * size.max(axis=1, keepdims=True)).sum(axis=1) > 1


def _of_group(block: GroupBlock) -> list[str]:
    centred, units = is_centred(block), block.unit * np.abs(np.diag(block.basis))
    priors = [
        (_of_sd(block, scalar, units[term]), centred[term])
        for term, scalar in enumerate(block.scalars)
    ]
    priors += [(LKJ.right_side(), centred[a] or centred[b]) for a, b in block.correlations.values()]
    return [f"{text}, centred" if marked else text for text, marked in priors]


def _of_sd(block: GroupBlock | SmoothBlock, scalar: Scalar, unit: float) -> str:
    prior = block.chosen.get(scalar.name) or scalar.prior.times(unit)
    return prior.statement(scalar.name, 0).right_side()


def _parts(block: PopulationBlock, column: int) -> tuple[Array, Array]:
    """The intercept's prior is given where it is stated: at the predictors' means."""
    places, loadings = block.basis.loadings(column)
    if block.terms.is_intercept[column] and (own := places < block.prior.n_intercepts).any():
        return places[own], loadings[own]
    return places, loadings


def _of_coefficient(block: PopulationBlock, column: int) -> str:
    """A sum gets the shape of its widest part, and the root of the sum of the squared scales."""
    prior, (places, loadings) = block.prior, _parts(block, column)
    if chosen := prior.chosen.get(block.terms.names[column]):
        return chosen.prior.statement("beta").with_bounds()
    scales = np.abs(loadings) * prior.scale[places]
    widest = places[np.argmax(scales)]
    distribution = prior.coefficients[widest]
    if not isinstance(distribution, LocationScale):
        return distribution.name
    location = block.basis.origin[column] + loadings @ prior.location[places]
    scale = number(float(np.linalg.norm(scales)))
    if prior.shrinkage and widest >= prior.unshrunk:
        scale += f" {prior.shrinkage.symbol}"
    df = [number(prior.df[widest])] if prior.is_student_t[widest] else []
    text = f"{distribution.name}({', '.join([*df, number(location + 0.0), scale])})"
    return f"about {text}" if is_approximate(block, column) else text


def _of_scalar(model: Model, scalar: Scalar) -> str:
    unit = model.outcome_scale.unit_of(scalar.name)
    line = replace(
        scalar, prior=model.chosen.get(scalar.name) or scalar.prior.times(unit)
    ).statement()
    if scalar in model.population.prior.scalars:  # it may have another name, such as Half-Cauchy
        line = next(each for each in stated_model(model).statements if each.symbol == line.symbol)
    return (
        line.right_side() if line.symbol == scalar.name else f"{line.symbol} ~ {line.right_side()}"
    )
