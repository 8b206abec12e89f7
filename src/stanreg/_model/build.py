"""From a formula, a table, a family and a named prior to a model with every default resolved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN, Design, Terms, observations
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.outcome import Outcome
from stanreg._design.terms.population import Population
from stanreg._design.terms.smooth import Smooth
from stanreg._errors import ArgumentError
from stanreg._families.categories import Categorical, Categories, Ordinal
from stanreg._families.family import SIGMA, Family
from stanreg._model import checks
from stanreg._model.choices import Choices, match_priors
from stanreg._model.model import Block, LinearPredictor, Model
from stanreg._model.observed import Observed
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.population import parameter_block, population_block
from stanreg._model.population_block import PopulationBlock
from stanreg._model.standardising import Standardised, standardised
from stanreg._model.varying import group_block, sd_names, smooth_block
from stanreg._priors.named import Prior
from stanreg._probability.distributions import Distribution
from stanreg._probability.scalar import Scalar
from stanreg._types import Array


def build_model(
    formula: str,
    data: Any,
    family: Family,
    prior: Prior,
    *,
    standardize: bool = True,
    missing: str = "drop",
    **given_roles: str | None,
) -> tuple[Model, pd.DataFrame, Observed]:
    """The model, the data that it uses, and those data as arrays. `given_roles` are of `Roles`."""
    roles = Roles(**given_roles, trials=family.trials_column)
    checks.check_roles(roles, family)
    design, frame, X = learn_design(formula, data, roles, missing, kind_of_outcome(family))
    design, family = with_categories(design, family)
    rows = checks.checked_rows(design, family, frame)
    checks.check_fitted_outcome(design, family, rows)
    sizes = standardised(design, family, prior if standardize else None, frame, X, rows)
    return resolved_model(design, family, prior, frame, sizes), frame, sizes.observed


def with_categories(design: Design, family: Family) -> tuple[Design, Family]:
    """Check that the two go together, and give each the outcome's categories if it has any."""
    checks.check_design(design, family)
    if isinstance(family, Categories):
        family = replace(family, levels=tuple(design.outcome.levels or ()))
    if isinstance(family, Categorical):
        design = _for_categories(design, family.levels[1:])
    return design, family


def resolved_model(
    design: Design, family: Family, prior: Prior, frame: pd.DataFrame, sizes: Standardised
) -> Model:
    scale, likelihood, standardiser = sizes.scale, sizes.likelihood, sizes.standardiser
    own = _constant_parameters(design, family)
    choices = _choices(design, family, prior, own)
    block = population_block(
        "coefficient",
        design.population,
        standardiser,
        scale.centre,
        scale.unit,
        prior,
        choices,
        likelihood,
    )
    if isinstance(family, Ordinal):
        block = _without_prior_of_intercept(block)
    _check_choices_apply(block, prior, choices, design.roles)

    rows, standardize = design.rows(frame, outcome=False), standardiser is not None
    scaling = observations(rows.weights, rows.trials, rows.precision) if standardize else None
    blocks: list[Block] = [block]
    for other in design.blocks[MEAN]:
        if isinstance(other, Smooth):
            blocks.append(smooth_block(other, scale.unit, likelihood.weak_scale, choices.scalars))
        elif isinstance(other, GroupTerms):
            checks.check_groups(other, frame, rows, design.roles, family)
            blocks.append(group_block(other, frame, scaling, scale.unit, choices.scalars))
    predictors = {MEAN: LinearPredictor(family.link, tuple(blocks))}
    predictors |= _parameter_predictors(design, family, frame, scaling, scale, choices)
    chosen = {s.name: choices.scalars[s.name] for s in own if s.name in choices.scalars}
    scalars = tuple(_with_prior(scalar, chosen, prior.named, scale) for scalar in own)
    return Model(design, family, predictors, scalars, chosen, scale, standardize)


def kind_of_outcome(family: Family) -> Outcome:
    if isinstance(family, Ordinal):
        return Outcome.ORDERED_CATEGORIES
    return Outcome.CATEGORIES if isinstance(family, Categories) else Outcome.NUMBERS


def _for_categories(design: Design, targets: tuple[str, ...]) -> Design:
    def expanded(terms: Terms) -> Terms:
        if isinstance(terms, GroupTerms):
            return terms.for_targets(targets)
        return replace(terms, targets=targets)

    return replace(design, blocks={MEAN: tuple(map(expanded, design.blocks[MEAN]))})


def _constant_parameters(design: Design, family: Family) -> list[Scalar]:
    """Those of the family that are unknown, and the same for all rows."""
    absent = {*design.blocks, SIGMA.name} if design.roles.se else set(design.blocks)
    return [each.scalar for each in family.parameters if each.name not in absent]


def _choices(design: Design, family: Family, prior: Prior, own: list[Scalar]) -> Choices:
    if not prior.chosen():
        return Choices({}, {})
    has_cuts = isinstance(family, Ordinal)
    names = [*prior.named.learns]
    for terms in design.blocks[MEAN]:
        names += [] if isinstance(terms, Population) else sd_names(terms)
    scalars = [Scalar(name, Distribution(), is_probability=name == "R2") for name in names]
    scalars += [] if has_cuts else own
    of_parameters = list(design.of_parameters.values())
    return match_priors(prior.chosen(), design.population, of_parameters, scalars, has_cuts)


def _check_choices_apply(
    block: PopulationBlock, prior: Prior, choices: Choices, roles: Roles
) -> None:
    for name in prior.named.learns:
        if name in choices.scalars and not block.prior.shrinkage:
            raise ArgumentError(f"No slope is left to shrink, so the model has no {name!r}.")
    if len(block.prior.bounded) and roles.weights_are == "survey":
        raise ArgumentError(
            "Bounds cannot go with survey weights: the draws are rescaled to the sampling design's "
            "variance, which would carry some across a bound."
        )


def _without_prior_of_intercept(block: PopulationBlock) -> PopulationBlock:
    """The prior of an ordinal model's cuts is that of its intercept too."""
    coefficients = [Distribution(), *block.prior.coefficients[1:]]
    return replace(block, prior=replace(block.prior, coefficients=coefficients))


def _parameter_predictors(
    design: Design,
    family: Family,
    frame: pd.DataFrame,
    counts: Array | None,
    scale: OutcomeScale,
    choices: Choices,
) -> dict[str, LinearPredictor]:
    links = {parameter.name: parameter.scalar.link for parameter in family.parameters}
    predictors = {}
    for name, terms in design.of_parameters.items():
        centre = float(np.log(scale.unit_of(name)))
        block = parameter_block(terms, frame, counts, centre, choices)
        predictors[name] = LinearPredictor(links[name], (block,))
    return predictors


def _with_prior(
    scalar: Scalar, chosen: dict[str, Distribution], named: Prior, scale: OutcomeScale
) -> Scalar:
    if scalar.name in chosen:
        return replace(scalar, prior=chosen[scalar.name].times(1 / scale.unit_of(scalar.name)))
    return replace(scalar, prior=named.sigma) if scalar.name == SIGMA.name else scalar
