"""Each parameter's prior, restated in the data's units."""

import numpy as np
import pandas as pd

from stanreg._model.group_block import GroupBlock
from stanreg._model.model import Model
from stanreg._model.population_block import PopulationBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._model.stated import LKJ, cut_at_zero
from stanreg._probability.distributions import LocationScale, Normal
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import number
from stanreg._types import Array


def restated_priors(model: Model) -> pd.Series:
    columns = np.flatnonzero(model.population.terms.reported).tolist()
    texts = [_of_coefficient(model.population, column) for column in columns]
    for block in model.multilevel:
        if isinstance(block, GroupBlock):
            texts += _of_group(block)
        else:
            texts += [_of_sd(block, scalar, block.unit) for scalar in block.scalars]
    texts += [_of_scalar(model, scalar) for scalar in model.scalars]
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
    assert isinstance(scalar.prior, LocationScale)
    prior = block.chosen.get(scalar.name) or scalar.prior.rescaled(0, unit)
    return cut_at_zero(prior, scalar.name).right_side()


def _parts(block: PopulationBlock, column: int) -> tuple[Array, Array]:
    """The intercept's prior is given where it is stated: at the predictors' means."""
    places, loadings = block.basis.loadings(column)
    if block.terms.intercept and column == 0:
        return np.zeros(1, int), np.array([block.basis.unit])
    return places, loadings


def _of_coefficient(block: PopulationBlock, column: int) -> str:
    """A sum gets the shape of its widest part, and the root of the sum of the squared scales."""
    prior, (places, loadings) = block.prior, _parts(block, column)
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
    line = scalar.statement()
    if isinstance(scalar.prior, LocationScale) and model.unit_of(scalar) != 1:
        line = scalar.prior.rescaled(0, model.unit_of(scalar)).statement(scalar.name, 0)
    else:  # as the model states it, which may be by another name, such as Half-Cauchy
        line = next(each for each in model.stated.statements if each.symbol == line.symbol)
    return (
        line.right_side() if line.symbol == scalar.name else f"{line.symbol} ~ {line.right_side()}"
    )
