"""From a formula, a table, a family and a named prior to a model with every default resolved."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.across import InTime
from stanreg._design.dependence.stated import AR1, Dependence, Structure, Unstructured
from stanreg._design.design import MEAN, Design, Rows, observations
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.outcome import Outcome
from stanreg._design.terms.smooth import Smooth
from stanreg._errors import ArgumentError, DataError
from stanreg._families.baseline import Baseline
from stanreg._families.categories import Categorical, Categories, Ordinal
from stanreg._families.censoring import LEFT, RIGHT
from stanreg._families.cox import Cox
from stanreg._families.family import SIGMA, Family
from stanreg._model import checks, outcomes
from stanreg._model.blocks.block import LatentBlock
from stanreg._model.blocks.monotonic import kind_of_smooth
from stanreg._model.blocks.population import PopulationBlock
from stanreg._model.blocks.structured import kind_of_block
from stanreg._model.choices import AT_MEANS, Choices, match_priors
from stanreg._model.model import LinearPredictor, Model
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.population import parameter_block, population_block
from stanreg._model.problem import Problem
from stanreg._model.residuals.free_covariance import FreeCovariance
from stanreg._model.residuals.residuals import Residuals
from stanreg._model.residuals.serial import Serial
from stanreg._model.standardising import Standardised, standardised
from stanreg._priors.named import Prior
from stanreg._probability.correlations import UNIFORM
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Log


def build_problem(
    formula: str,
    data: Any,
    family: Family,
    prior: Prior,
    *,
    standardize: bool = True,
    missing: str = "drop",
    residuals: AR1 | Unstructured | None = None,
    structure: Mapping[str, Structure] | None = None,
    **given_roles: str | None,
) -> Problem:
    """The model with the rows that it uses. `given_roles` are of `Roles`."""
    roles = Roles(**given_roles, trials=family.trials_column)
    checks.check_roles(roles, family)
    dependence = Dependence(residuals, structure)
    design, frame, X = learn_design(
        formula, data, roles, missing, kind_of_outcome(family), dependence
    )
    checks.check_dependence(design, family, frame)
    if design.outcomes:
        design, sizes = outcomes.side_by_side(
            design, family, prior if standardize else None, frame, X
        )
        return outcomes.stacked(resolved_model(design, family, prior, frame, sizes), frame)
    design, family = with_categories(design, family)
    rows = checks.checked_rows(design, family, frame)
    checks.check_fitted_outcome(design, family, rows)
    if isinstance(family, Cox) and not family.learned:
        family = replace(family, learned=_baseline(design, rows))
    sizes = standardised(design, family, prior if standardize else None, frame, X, rows)
    return Problem(resolved_model(design, family, prior, frame, sizes), sizes.observed, frame)


def with_categories(design: Design, family: Family) -> tuple[Design, Family]:
    """Check that the two go together, and give each the outcome's categories if it has any."""
    checks.check_design(design, family)
    if isinstance(family, Categories):
        family = replace(family, levels=tuple(design.outcome.levels or ()))
    if isinstance(family, Categorical):
        terms = tuple(each.for_targets(family.levels[1:]) for each in design.blocks[MEAN])
        design = replace(design, blocks={MEAN: terms})
    return design, family


def resolved_model(
    design: Design, family: Family, prior: Prior, frame: pd.DataFrame, sizes: Standardised
) -> Model:
    scale, likelihood, standardiser = sizes.scale, sizes.likelihood, sizes.standardiser
    auxiliary = _constant_parameters(design, family)
    choices, of_outcomes = _choices(design, family, prior, auxiliary), sizes.of_outcomes
    units = 1.0 if of_outcomes is None else of_outcomes[1]
    block = population_block(
        MEAN,
        design.population,
        standardiser,
        scale.centre if of_outcomes is None else 1.0,
        scale.unit,
        prior,
        choices,
        likelihood,
        of_outcomes,
        sizes.observed.column_means if AT_MEANS in choices.coefficients else None,
    )
    if isinstance(family, Ordinal):
        block = _without_prior_of_intercept(block)
    _check_choices_apply(block, prior, choices, design)

    rows, standardize = design.rows(frame, outcome=False), standardiser is not None
    scaling = observations(rows.weights, rows.trials, rows.precision) if standardize else None

    def latent(parameter: str, unit: float, weak_scale: float) -> Iterator[LatentBlock]:
        for terms in design.blocks[parameter]:
            if isinstance(terms, Smooth):
                own = unit if terms.where is None else outcomes.unit_of(design, terms.where, units)
                yield kind_of_smooth(terms).of(
                    terms, parameter, own, weak_scale, choices.hyperparameters
                )
            elif isinstance(terms, GroupTerms):
                checks.check_groups(terms, parameter, frame, rows, design.roles, family)
                yield kind_of_block(terms).of(
                    terms, parameter, frame, scaling, unit, choices.hyperparameters, units
                )

    of_mean = tuple(latent(MEAN, scale.unit, likelihood.weak_scale))
    predictors = {MEAN: LinearPredictor(family.link, block, of_mean)}
    links = {parameter.name: parameter.hyperparameter.link for parameter in family.parameters}
    for name, terms in design.of_parameters.items():
        block = parameter_block(terms, frame, scaling, float(np.log(scale.unit_of(name))), choices)
        predictors[name] = LinearPredictor(
            links[name], block, tuple(latent(name, 1, Log.weak_scale))
        )
    chosen = {
        s.name: choices.hyperparameters[s.name]
        for s in auxiliary
        if s.name in choices.hyperparameters
    }
    hyperparameters = tuple(
        _with_prior(hyperparameter, chosen, prior.named, scale) for hyperparameter in auxiliary
    )
    residuals: Residuals | None = None
    if series := design.series:
        given, sigma = choices.hyperparameters, prior.named.sigma
        residuals = (
            Serial.of(series, given)
            if series.clock
            else FreeCovariance.of(series, given, sigma, scale.sigma_unit, units)
        )
    model = Model(
        design, family, predictors, hyperparameters, chosen, scale, standardize, residuals
    )
    _check_priors_of_ar(model)
    return model


def kind_of_outcome(family: Family) -> Outcome:
    if isinstance(family, Ordinal):
        return Outcome.ORDERED_CATEGORIES
    return Outcome.CATEGORIES if isinstance(family, Categories) else Outcome.NUMBERS


def _baseline(design: Design, rows: Rows) -> Baseline:
    """An event that is known only to lie in an interval counts as in its middle."""
    sides = np.zeros(len(rows.y)) if rows.censored is None else rows.censored
    exit = np.where(sides == LEFT, rows.y / 2, rows.middles)
    if len(np.unique(exit[sides != RIGHT])) < 2:
        raise DataError(
            "A Cox model needs events at two or more different values of "
            f"{design.outcome.name!r}. Use family='exponential', or 'bernoulli' for whether there "
            "was one."
        )
    entry = np.zeros(len(exit)) if rows.entry is None else np.nan_to_num(rows.entry)
    return Baseline.learn(entry, exit, sides != RIGHT, rows.weights, rows.last)


def _constant_parameters(design: Design, family: Family) -> list[Hyperparameter]:
    """Those of the family that are unknown, and the same for all rows."""
    absent = set(design.blocks) if design.has_one_sigma else {*design.blocks, SIGMA.name}
    return [each.hyperparameter for each in family.parameters if each.name not in absent]


def _choices(
    design: Design, family: Family, prior: Prior, auxiliary: list[Hyperparameter]
) -> Choices:
    if not prior.chosen():
        return Choices({}, {})
    hyperparameters = [
        Hyperparameter(name, Distribution(), is_probability=name == "R2")
        for name in prior.named.learns
    ]
    for parameter, (_, *latent) in design.blocks.items():
        for terms in latent:
            assert isinstance(terms, Smooth | GroupTerms)
            kind: Any = kind_of_smooth(terms) if isinstance(terms, Smooth) else kind_of_block(terms)
            hyperparameters += [
                Hyperparameter(name, Distribution()) for name in kind.sd_names(terms, parameter)
            ]
            hyperparameters += kind.default_shapes(terms, parameter)
            if isinstance(terms, GroupTerms) and max(map(len, terms.parts)) > 1:
                hyperparameters.append(
                    Hyperparameter(kind.correlation_key(terms, parameter), UNIFORM)
                )
    if series := design.series:
        hyperparameters += (Serial if series.clock else FreeCovariance).defaults(series)
    hyperparameters += [each for each in auxiliary if each.name not in family.joint]
    of_parameters = list(design.of_parameters.values())
    return match_priors(prior.chosen(), design.population, of_parameters, hyperparameters, family)


def _check_choices_apply(
    block: PopulationBlock, prior: Prior, choices: Choices, design: Design
) -> None:
    for name in prior.named.learns:
        if name in choices.hyperparameters and not block.prior.shrinkage:
            raise ArgumentError(f"No slope is left to shrink, so the model has no {name!r}.")
    smooths = [
        each for blocks in design.blocks.values() for each in blocks if isinstance(each, Smooth)
    ]
    what = (
        "Bounds"
        if len(block.prior.bounded)
        else "mo()" * any(each.bases[0].takes_levels for each in smooths)
    )
    if what and design.roles.sampling_design:
        raise ArgumentError(
            f"{what} cannot go with {design.roles.sampling_design}: the draws are rescaled to the "
            "sampling design's variance, which would carry some across a bound."
        )


def _check_priors_of_ar(model: Model) -> None:
    """A prior is on the correlation across a step, and the user's would be meant for one unit."""
    clocks = [
        (b.terms.across.clock, b.shapes, b.chosen)
        for b in model.groups
        if isinstance(b.terms.across, InTime)
    ]
    if isinstance(residuals := model.residuals, Serial):
        clocks.append((residuals.clock, residuals.hyperparameters, residuals.chosen))
    for clock, shapes, chosen in clocks:
        if shapes and shapes[0].name in chosen and clock.step != 1:
            raise ArgumentError(
                f"A prior for {shapes[0].name!r} needs times whose typical gap is 1, and theirs is "
                f"{clock.step:g}. Divide them by that."
            )


def _without_prior_of_intercept(block: PopulationBlock) -> PopulationBlock:
    """The prior of an ordinal model's cuts is that of its intercept too."""
    coefficients = [Distribution(), *block.prior.coefficients[1:]]
    return replace(block, prior=replace(block.prior, coefficients=coefficients))


def _with_prior(
    hyperparameter: Hyperparameter,
    chosen: dict[str, Distribution],
    named: Prior,
    scale: OutcomeScale,
) -> Hyperparameter:
    if hyperparameter.name in chosen:
        return replace(
            hyperparameter,
            prior=chosen[hyperparameter.name].times(1 / scale.unit_of(hyperparameter.name)),
        )
    return (
        replace(hyperparameter, prior=named.sigma)
        if hyperparameter.name == SIGMA.name
        else hyperparameter
    )
