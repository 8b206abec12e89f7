"""One module for each way to sample. Each says when it `applies`, and makes a `job`."""

from stanreg._inference.job import Job
from stanreg._inference.modes import Landscape
from stanreg._inference.strategies import (
    marginal_mixture,
    marginal_multilevel,
    marginal_ridge,
    mixture,
    multilevel,
    whitened,
)
from stanreg._model.problem import Problem

# The more special come first. `literal` runs only when it is asked for.
TUNED_STRATEGIES = (
    marginal_multilevel,
    multilevel,
    marginal_ridge,
    marginal_mixture,
    mixture,
    whitened,
)


def choose_job(problem: Problem, landscape: Landscape) -> Job:
    strategy = next(each for each in TUNED_STRATEGIES if each.applies(problem, landscape))
    return strategy.job(problem, landscape)
