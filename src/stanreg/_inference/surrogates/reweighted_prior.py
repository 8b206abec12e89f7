"""A wide Gaussian model under Student-t priors. Normals take their place, so the coefficients
integrate out as in the ridge. Importance weights then make the draws the true posterior's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import marginal_ridge
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._probability.distributions import student_t_log_density
from stanreg._types import Array

LEAST_COEFFICIENTS = 60  # with fewer, NUTS moves them all about as quickly


def applies(problem: Problem, modes: Modes) -> bool:
    prior = problem.prior
    plain = prior.proper and not (
        prior.shrinkage or len(prior.bounded) or problem.model.latent_blocks
    )
    # Where the data leave a direction to the prior, a normal has too short a tail there.
    determined = problem.n_observations > len(problem.model.coefficients)
    wide = problem.size >= LEAST_COEFFICIENTS and determined
    return problem.conjugate and plain and wide and modes.prior_conflict is None


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    prior, approximation = problem.prior, modes.approximation
    # The normal whose log density has the Student-t's slope where the coefficient is expected.
    expected = (approximation.theta - prior.location) ** 2
    expected += approximation.spectrum.beta_sd(1, approximation.sigma) ** 2
    tangent_sd = np.sqrt((prior.df * prior.scale**2 + expected) / (prior.df + 1))
    prior_sd = np.where(prior.is_student_t, tangent_sd, prior.scale)

    def log_weights(standard: Draws) -> Array:
        distance = standard[problem.model.population.standardised_name] - prior.location
        ratios = student_t_log_density(distance / prior.scale, prior.df)
        ratios += 0.5 * (distance / prior_sd) ** 2
        return ratios @ prior.is_student_t

    spectrum = Spectrum.of(problem.quadratic, prior.location, prior_sd)
    normal = replace(modes, approximation=replace(approximation, spectrum=spectrum))
    yield replace(marginal_ridge.job(problem, normal), log_weights=log_weights)
