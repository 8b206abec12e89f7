"""The ways to sample, in the order in which they are tried."""

from collections.abc import Iterator
from types import ModuleType

from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import any_family, marginal_mixture, marginal_ridge, quadratic
from stanreg._inference.programs.job import Job
from stanreg._inference.surrogates import (
    reweighted,
    reweighted_crossed,
    reweighted_effects,
    reweighted_groups,
    reweighted_levels,
    reweighted_prior,
)
from stanreg._model.problem import Problem

# These sample a surrogate. They give any number of `jobs`, whose draws may each be rejected.
REWEIGHTED_STRATEGIES = (
    reweighted,
    reweighted_levels,
    reweighted_effects,
    reweighted_groups,
    reweighted_crossed,
    reweighted_prior,
)
# The more special come first. `literal` runs only when it is asked for.
DIRECT_STRATEGIES = (marginal_ridge, marginal_mixture, quadratic, any_family)


def tuned_jobs(problem: Problem, modes: Modes) -> Iterator[tuple[str, Job]]:
    """With their strategies' names, in the order in which to try them. The last is always right."""
    for strategy in () if problem.model.residuals else REWEIGHTED_STRATEGIES:
        if strategy.applies(problem, modes):
            yield from ((_name(strategy), job) for job in strategy.jobs(problem, modes))
    yield _name(_direct_strategy(problem, modes)), choose_job(problem, modes)


def choose_job(problem: Problem, modes: Modes) -> Job:
    """For Stan to sample the posterior itself."""
    return _direct_strategy(problem, modes).job(problem, modes)


def _direct_strategy(problem: Problem, modes: Modes) -> ModuleType:
    return next(each for each in DIRECT_STRATEGIES if each.applies(problem, modes))


def _name(strategy: ModuleType) -> str:
    return strategy.__name__.rpartition(".")[2]
