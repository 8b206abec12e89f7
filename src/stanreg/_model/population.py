"""The block of population terms: their standardised basis, and their prior resolved on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import reduce_rows
from stanreg._design.bases.tally import Tally
from stanreg._design.terms.population import Population
from stanreg._design.terms.variable import in_bulk
from stanreg._errors import FormulaError
from stanreg._model.blocks.population import PopulationBlock
from stanreg._model.choices import AT_MEANS, Choices
from stanreg._priors.basis import Basis, Standardiser
from stanreg._priors.block_prior import BlockPrior, Chosen
from stanreg._priors.components import CONSTANT, Component, level_effects, split_terms
from stanreg._priors.named import Flat, Prior, Setting, Weak
from stanreg._priors.spread import SpreadRule
from stanreg._probability.distributions import LocationScale
from stanreg._probability.links import Log
from stanreg._types import Array


@dataclass(frozen=True)
class Likelihood:
    """What the priors may know of the rows. The fields after the first are those of `Setting`."""

    n_rows: int
    weak_scale: float
    noise_sd: float = 1.0
    n_observations: float = 1.0
    has_sigma: bool = False


def components_of(
    terms: Population,
    frame: pd.DataFrame,
    X: Array,
    counts: Array,
    under_link: bool,
    tallies: Mapping[str, Tally] | None = None,
) -> list[Component]:
    # With additive noise a single row pins its own effect down, so a wide prior there is harmless.
    rule = SpreadRule(counts, True, mostly_one_value_too=under_link, tallies=tallies)
    components = split_terms(terms, frame, X, rule)
    if components[0].order == CONSTANT:
        return components
    return split_terms(terms, frame, X, replace(rule, centred=False))


def standardiser_of(
    terms: Population, frame: pd.DataFrame, counts: Array, under_link: bool
) -> Standardiser:
    X = terms.matrix(frame)
    components = components_of(terms, frame, X, counts, under_link)
    R = reduce_rows(X, np.zeros(len(X)), counts, terms.intercept).R
    return Standardiser(components, R, counts.sum())


def population_block(
    parameter: str,
    terms: Population,
    standardiser: Standardiser | None,
    centre: float,
    unit: float,
    requested: Prior,
    choices: Choices,
    likelihood: Likelihood,
    of_outcomes: Array | None = None,
    means: Array | None = None,
) -> PopulationBlock:
    """The `standardiser` is that of the terms without targets, if they are to be standardised.
    Several outcomes multiply `centre` and `unit` by the two rows of `of_outcomes`. The columns'
    `means` are given if the intercept's prior is for those."""
    named, plain = requested.named, terms.plain
    if standardiser is None:
        basis = own = Basis.identity(plain.reported, plain.intercept)
        n_slopes, variances = basis.size - basis.n_intercepts, np.ones(basis.size)
    else:
        basis = standardiser.basis(centre, unit)
        own = replace(basis, matrix=standardiser.recipes)
        n_slopes, variances = len(plain.names) - basis.n_intercepts, standardiser.column_variances
    source = np.arange(basis.size)  # for each standardised coefficient, the standardiser's column
    if (n_targets := len(terms.targets)) > 1:
        alike = standardiser is not None and named != Flat()
        contrasts = _alike_contrasts(n_targets + 1) if alike else np.eye(n_targets)
        contrasts = contrasts if of_outcomes is None else np.diag(of_outcomes[1])
        basis, own = basis.for_categories(contrasts), own.for_categories(contrasts)
        if of_outcomes is not None:
            basis = replace(
                basis, origin=basis.origin * np.repeat(of_outcomes[0], len(plain.names))
            )
        source, n_slopes = np.repeat(source, contrasts.shape[1]), n_slopes * n_targets
    given = {n: prior for n, prior in choices.coefficients.items() if n in terms.coefficients}
    columns = [terms.names.index(each) for each in given]
    if means is not None:  # the prediction there counts as one more coefficient, for a while
        given[AT_MEANS], columns = choices.coefficients[AT_MEANS], [*columns, len(means)]
        basis, own = basis.with_combination(means), own.with_combination(np.eye(1, len(means))[0])
    basis, places, kept = basis.with_places_for(columns, own.matrix)
    source = source[kept]
    n_slopes -= sum(place >= basis.n_intercepts for place in places)

    def variance_inflation() -> Array:
        # With no more rows than columns, every column is exactly collinear.
        if standardiser is None or likelihood.n_rows < len(plain.coefficients):
            return np.ones(basis.size)
        return standardiser.variance_inflation()[source]

    if named.learns and n_slopes <= 0:  # there is nothing to shrink
        named = Weak()
        requested = replace(requested, rest=named) if requested.chosen() else named  # type: ignore[call-arg]
    setting = Setting(
        basis,
        n_slopes,
        likelihood.weak_scale,
        variance_inflation,
        variances[source],
        likelihood.noise_sd,
        likelihood.n_observations,
        likelihood.has_sigma,
    )
    prior = _with_chosen(named.resolve(setting), basis, given, columns, places)
    basis = replace(
        basis, matrix=basis.matrix[: len(terms.names)], origin=basis.origin[: len(terms.names)]
    )
    if prior.shrinkage:
        prior = replace(prior, shrinkage=prior.shrinkage.with_priors(choices.hyperparameters))
    return PopulationBlock(terms, basis, prior, requested, parameter=parameter)


def parameter_block(
    terms: Population,
    frame: pd.DataFrame,
    counts: Array | None,
    centre: float,
    choices: Choices,
) -> PopulationBlock:
    """For an auxiliary parameter, whose coefficients are weak under every named prior.

    `counts` are the rows' observations, or None if the terms are not to be standardised.
    """
    (target,), plain = terms.targets, terms.plain
    weights = np.ones(len(frame)) if counts is None else in_bulk(plain.variables, frame, counts)
    learned = standardiser_of(plain, frame, weights, under_link=True)
    if not learned.intercept:
        raise FormulaError(f"The formula for {target} needs an intercept. Leave out the 0 or - 1.")
    standardiser = None if counts is None else learned
    likelihood = Likelihood(len(frame), Log.weak_scale)
    return population_block(target, terms, standardiser, centre, 1.0, Weak(), choices, likelihood)


def _alike_contrasts(n_categories: int) -> Array:
    """The categories of the outcome are treated alike, as are those of a predictor. With two, the
    model would be the Bernoulli one."""
    effects = level_effects(n_categories) / 2
    contrasts = effects[1:] - effects[0]
    return np.where(np.abs(contrasts) < 1e-12, 0, contrasts)


def _with_chosen(
    prior: BlockPrior,
    basis: Basis,
    given: Mapping[str, LocationScale],
    columns: list[int],
    places: list[int],
) -> BlockPrior:
    coefficients, chosen = list(prior.coefficients), {}
    for (name, distribution), column, place in zip(given.items(), columns, places, strict=True):
        (unit,) = basis.loadings(column)[1]
        coefficients[place] = distribution.rescaled(-basis.origin[column] / unit, 1 / unit)
        chosen[name] = Chosen(distribution, place)
    return replace(prior, coefficients=coefficients, chosen=chosen)
