"""All that the priors and the sampler need to know of the size of the data."""

from dataclasses import dataclass

import pandas as pd

from stanreg._design.design import Design, Rows, observations
from stanreg._design.terms.variable import bulk_shares
from stanreg._families.family import SIGMA, Family
from stanreg._model.observed import Observed
from stanreg._model.outcome_scale import OutcomeScale, learn_outcome_scale
from stanreg._model.population import Likelihood, components_of, standardiser_of
from stanreg._priors.basis import Standardiser
from stanreg._priors.components import CONSTANT, separate_columns
from stanreg._priors.named import Flat, Prior
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Standardised:
    """Without a `standardiser`, the priors apply to the columns as they are."""

    standardiser: Standardiser | None
    scale: OutcomeScale
    observed: Observed
    likelihood: Likelihood
    of_outcomes: Array | None = None  # the centres and the units of several, which `scale` lacks


def standardised(
    design: Design, family: Family, prior: Prior | None, frame: pd.DataFrame, X: Array, rows: Rows
) -> Standardised:
    """`prior` is None if nothing is to be standardised. X is overwritten."""
    terms, components, scale = design.population.plain, None, OutcomeScale()
    counts, sampled = observations(rows.weights, rows.trials, rows.precision), family.sampled_as
    if prior is not None:
        if prior.named == Flat():
            components = separate_columns(terms)
        else:
            components = components_of(terms, frame, X, counts, not sampled.additive)
        centred = components[0].order == CONSTANT
        scale = learn_outcome_scale(rows, counts, family, centred, bool(design.roles.se))
    observed = Observed.of(terms, X, rows, family, scale)
    likelihood = likelihood_of(
        design,
        family,
        len(frame),
        float(observed.weights @ observed.trials),
        sampled.typical_mean(observed.y, observed.trials, observed.weights),
        observed.typical_row_scale,
    )
    if prior is None or components is None:
        return Standardised(None, scale, observed, likelihood)
    R = observed.quadratic.R / observed.typical_row_scale
    standardiser = standardiser_of_bulk(design, family, prior, frame, counts)
    standardiser = standardiser or Standardiser(components, R, likelihood.n_observations)
    return Standardised(standardiser, scale, observed, likelihood)


def standardiser_of_bulk(
    design: Design, family: Family, prior: Prior, frame: pd.DataFrame, counts: Array
) -> Standardiser | None:
    """None if all the rows serve. In least squares they do: every row must then be fitted, so no
    slope for each SD can be large unless its column is collinear."""
    sampled, terms = family.sampled_as, design.population.plain
    least_squares = sampled.quadratic_likelihood and not (
        design.roles.censoring or design.of_parameters
    )
    if least_squares or prior.named == Flat():
        return None
    if (shares := bulk_shares(terms.variables, frame, counts)) is None:
        return None
    return standardiser_of(terms, frame, counts * shares, not sampled.additive)


def likelihood_of(
    design: Design, family: Family, n_rows: int, n_trials: float, mean: float, row_scale: float
) -> Likelihood:
    known_sigma = not design.has_one_sigma
    return Likelihood(
        n_rows=n_rows,
        weak_scale=family.sampled_as.link.weak_scale,
        noise_sd=family.sampled_as.pseudo_sigma(mean) / row_scale,
        n_observations=max(n_trials, 1),
        has_sigma=SIGMA in family.parameters and not known_sigma,
    )
