"""From a formula, a table, a family and a named prior to a model with every default resolved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN, Design, Rows, observations
from stanreg._design.groups import GroupTerms
from stanreg._design.learn import learn_design
from stanreg._design.population import Population
from stanreg._design.roles import Roles
from stanreg._design.smooth import Smooth
from stanreg._errors import ArgumentError, DataError, suggestion
from stanreg._families.family import SIGMA, AdditiveNoise, Family
from stanreg._model.model import Block, Model, OutcomeScale, Predictor, checked_rows
from stanreg._model.observed import Observed, mean_outcome
from stanreg._model.population_block import PopulationBlock
from stanreg._model.varying import group_block, sd_names, smooth_block
from stanreg._priors.basis import Basis, Standardiser
from stanreg._priors.components import CONSTANT, Component, separate_columns, split_terms
from stanreg._priors.named import Flat, Prior, Setting, Weak
from stanreg._priors.spread import SpreadRule, mean_and_sd
from stanreg._types import Array

ABSURD = 100  # robust standard deviations from the median
_MAD_TO_SD = 1.4826


def build_model(
    formula: str,
    data: Any,
    family: Family,
    prior: Prior,
    *,
    weights: str | None = None,
    weights_are: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    se: str | None = None,
    standardize: bool = True,
    missing: str = "drop",
) -> tuple[Model, pd.DataFrame, Observed]:
    """The model, the data that it uses, and those data as arrays."""
    roles = Roles(weights, weights_are, offset, exposure, family.trials_column, se)
    _check_roles(roles, family)
    design, frame, X = learn_design(formula, data, roles, missing)
    terms = design.population
    rows = checked_rows(design, family, frame)
    own = [parameter for parameter in family.parameters if not (se and parameter == SIGMA)]
    counts = observations(rows.weights, rows.trials, rows.precision)
    components, scale = None, OutcomeScale()
    if standardize:
        components = _components(terms, frame, X, counts, family, prior)
        scale = _outcome_scale(rows, counts, family, components[0].order == CONSTANT)
        if se:
            scale = _with_known_errors(scale, rows, components[0].order == CONSTANT)
    observed = Observed.of(terms, X, rows, family, scale)
    _check_chosen_names(prior, design)
    setting = _setting(terms, components, observed, scale, family, prior, has_sigma=SIGMA in own)
    if prior.shrinks and not setting.n_slopes:
        prior = Weak()  # there is nothing to shrink
    block = PopulationBlock("coefficient", terms, setting.basis, prior.resolve(setting), prior)
    scalars = tuple(replace(p.scalar, prior=prior.sigma) if p == SIGMA else p.scalar for p in own)
    blocks: list[Block] = [block]
    for other in design.blocks[MEAN]:
        if isinstance(other, Smooth):
            blocks.append(smooth_block(other, scale.unit, family.link.weak_scale, prior.chosen()))
        elif isinstance(other, GroupTerms):
            _check_groups(other, rows, design.roles, family)
            scaling = counts if standardize else None
            blocks.append(group_block(other, frame, scaling, scale.unit, prior.chosen()))
    predictors = {MEAN: Predictor(family.link, tuple(blocks))}
    return Model(design, family, predictors, scalars, scale, bool(standardize)), frame, observed


def _check_roles(roles: Roles, family: Family) -> None:
    if roles.exposure and not family.link.multiplicative:
        raise ArgumentError(
            f"An exposure multiplies the mean, which needs a log link, and family {family.name!r} "
            f"has the {family.link.name} link. To add a term to the linear predictor, use offset."
        )
    if roles.se and not isinstance(family, AdditiveNoise):
        raise ArgumentError(
            f"Known standard errors stand for sigma, and family {family.name!r} has none."
        )
    if roles.weights_are == "precisions" and not isinstance(family, AdditiveNoise):
        raise ArgumentError(
            f"Precisions divide the variance sigma**2, and family {family.name!r} has no sigma. "
            "For counts observed over unequal times or sizes, use exposure."
        )


def _check_groups(groups: GroupTerms, rows: Rows, roles: Roles, family: Family) -> None:
    if roles.weights_are == "survey":
        raise ArgumentError(
            "Survey weights cannot go with group-level terms: that needs a weight for each group "
            "and one for each row within it. Fit without the weights, with what they were based "
            "on among the predictors."
        )
    has_own_noise = family.takes_labels or (SIGMA in family.parameters and not roles.se)
    if has_own_noise and len(groups.levels) >= rows.weights.sum():
        raise DataError(
            f"Every row has a level of {groups.name!r} to itself, so its effects cannot be told "
            "from the noise. Leave the term out. If each row has a known standard error, as in a "
            "meta-analysis, name that column as se."
        )


def _check_chosen_names(prior: Prior, design: Design) -> None:
    known = list(design.population.coefficients)
    for terms in design.blocks[MEAN]:
        known += [] if isinstance(terms, Population) else sd_names(terms)
    for name in (name for name in prior.chosen() if name not in known):
        what = "no coefficient" if len(design.blocks[MEAN]) == 1 else "no coefficient or SD"
        raise ArgumentError(f"The prior names {name!r}, which is {what}. {suggestion(name, known)}")


def _components(
    terms: Population, frame: pd.DataFrame, X: Array, counts: Array, family: Family, prior: Prior
) -> list[Component]:
    if isinstance(prior, Flat):
        return separate_columns(terms)
    # With additive noise a single row pins its own effect down, so a wide prior there is harmless.
    rule = SpreadRule(counts, True, mostly_one_value_too=not isinstance(family, AdditiveNoise))
    components = split_terms(terms, frame, X, rule)
    if components[0].order == CONSTANT:
        return components
    return split_terms(terms, frame, X, replace(rule, centred=False))


def _outcome_scale(rows: Rows, counts: Array, family: Family, centred: bool) -> OutcomeScale:
    if isinstance(family, AdditiveNoise):
        y = rows.y - rows.offset
        if family.heavy_tailed:  # absurd outcomes would swamp the standard deviation
            distance = np.abs(y - _median(y, counts))
            if robust_sd := _MAD_TO_SD * _median(distance, counts):
                counts = counts * (distance <= ABSURD * robust_sd)
        centre, unit = mean_and_sd(y, counts, centred)
        return OutcomeScale(centre, unit, unit * float(np.sqrt(rows.precision.mean())))
    if not centred:
        return OutcomeScale()
    # Neither the unit of the exposure nor that of the outcome may matter.
    centre = -np.average(rows.offset, weights=counts)
    if family.link.multiplicative:
        centre += family.link.apply(mean_outcome(rows.y, rows.trials, rows.weights))
    return OutcomeScale(float(centre))


def _with_known_errors(scale: OutcomeScale, rows: Rows, centred: bool) -> OutcomeScale:
    """One precise row, or rows that agree by chance, must not make the priors narrow."""
    spread = mean_and_sd(rows.y - rows.offset, rows.weights, centred)[1]
    return OutcomeScale(scale.centre, max(spread, float(np.median(rows.precision**-0.5))), 1.0)


def _setting(
    terms: Population,
    components: list[Component] | None,
    observed: Observed,
    scale: OutcomeScale,
    family: Family,
    prior: Prior,
    has_sigma: bool,
) -> Setting:
    chosen = [name for name in prior.chosen() if name in terms.coefficients]
    columns = [terms.names.index(name) for name in chosen]
    n_observations = max(float(observed.weights @ observed.trials), 1)
    row_scale = 1.0 if observed.row_scale is None else float(np.mean(observed.row_scale**2) ** 0.5)
    standardiser = None
    if components is None:
        basis = Basis.identity(terms.reported, terms.intercept)
        places = [terms.coefficients.index(name) for name in chosen]
        n_slopes = basis.size - basis.intercept
    else:
        standardiser = Standardiser(components, observed.quadratic.R / row_scale, n_observations)
        basis, places = standardiser.basis(scale.centre, scale.unit, columns)
        n_slopes = len(terms.names) - basis.intercept

    def variance_inflation() -> Array:
        # With no more rows than columns, every column is exactly collinear.
        if standardiser is None or len(observed.y) < len(terms.coefficients):
            return np.ones(basis.size)
        return standardiser.variance_inflation()

    mean = mean_outcome(observed.y, observed.trials, observed.weights)
    return Setting(
        basis,
        n_slopes,
        family.link.weak_scale,
        variance_inflation,
        chosen=dict(zip(chosen, zip(columns, places, strict=True), strict=True)),
        standard_error=family.pseudo_sigma(mean) / n_observations**0.5 / row_scale,
        has_sigma=has_sigma,
    )


def _median(values: Array, counts: Array) -> float:
    return float(np.quantile(values, 0.5, weights=counts, method="inverted_cdf"))
