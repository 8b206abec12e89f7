"""Many Gaussian groups that differ in their information, as they do under varying slopes. Stan
samples a surrogate of a few levels, and importance weights make the draws the true posterior's."""

from collections.abc import Iterator
from dataclasses import replace

from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import quadratic
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.job import Job
from stanreg._inference.surrogates.binned_levels import fit_binned_levels, points_at
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

LEAST_LEVELS = 500  # with fewer, NUTS visits them all about as quickly


def applies(problem: Problem, modes: Modes) -> bool:
    if (fit := modes.laplace_fit) is None or not problem.gaussian or modes.regions:
        return False
    eliminated = fit.arrangement.eliminated
    return (
        eliminated is not None
        and not fit.arrangement.sampled
        and eliminated.shape[0] >= LEAST_LEVELS
    )


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    fit = modes.laplace_fit
    assert fit is not None
    exact = SufficientStatistics.of(fit)
    compressed = exact.compressed()
    if compressed.n_levels < LEAST_LEVELS:
        return
    if (surrogate := fit_binned_levels(fit, exact, compressed)) is None:
        return

    def log_weights(variables: Draws) -> Array:
        points = points_at(fit, variables["theta"], variables["free"])
        return compressed.log_likelihood(*points) - surrogate.log_likelihood(*points)

    yield replace(quadratic.multilevel_job(fit, surrogate), log_weights=log_weights)
