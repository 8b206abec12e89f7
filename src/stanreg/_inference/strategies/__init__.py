"""One module for each way to sample. Each says when it `applies`, and makes a `job`."""

from collections.abc import Iterator
from types import ModuleType

from stanreg._inference.job import Job
from stanreg._inference.modes import Landscape
from stanreg._inference.strategies import (
    marginal_mixture,
    marginal_multilevel,
    marginal_ridge,
    mixture,
    multilevel,
    reweighted,
    reweighted_groups,
    reweighted_prior,
    whitened,
)
from stanreg._model.problem import Problem

# These sample a stand-in. They give any number of `jobs`, whose draws may each be rejected.
REWEIGHTED_STRATEGIES = (reweighted, reweighted_groups, reweighted_prior)
# The more special come first. `literal` runs only when it is asked for.
EXACT_STRATEGIES = (
    marginal_multilevel,
    multilevel,
    marginal_ridge,
    marginal_mixture,
    mixture,
    whitened,
)


def tuned_jobs(problem: Problem, landscape: Landscape) -> Iterator[tuple[str, Job]]:
    """With their strategies' names, in the order in which to try them. The last is always right."""
    for strategy in REWEIGHTED_STRATEGIES:
        if strategy.applies(problem, landscape):
            yield from ((_name(strategy), job) for job in strategy.jobs(problem, landscape))
    yield _name(_exact_strategy(problem, landscape)), choose_job(problem, landscape)


def choose_job(problem: Problem, landscape: Landscape) -> Job:
    """For Stan to sample the posterior itself."""
    return _exact_strategy(problem, landscape).job(problem, landscape)


def _exact_strategy(problem: Problem, landscape: Landscape) -> ModuleType:
    return next(each for each in EXACT_STRATEGIES if each.applies(problem, landscape))


def _name(strategy: ModuleType) -> str:
    return strategy.__name__.rpartition(".")[2]
