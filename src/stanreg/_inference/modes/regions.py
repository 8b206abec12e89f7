"""Regions that are known to hold part of the posterior, and that the chains must therefore reach.

Chains that all begin in one mode can agree with each other and still miss most of the mass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

LEAST_SHARE = 0.01  # a smaller one cannot move a 95% interval much
_SHARE_ERROR = 3  # an approximate share can be wrong by about this factor


@dataclass(frozen=True)
class Region:
    share: float
    contains: Callable[[Draws], Array]  # whether each standardised draw lies there
    description: str


def doubts(regions: Sequence[Region], standard: Draws) -> tuple[str, ...]:
    """A sentence on the weightiest region that has far too few of the draws, if there is one."""
    for region in sorted(regions, key=lambda region: -region.share):
        visited = region.contains(standard).mean()
        if region.share >= LEAST_SHARE and visited < region.share / _SHARE_ERROR:
            return (
                f"About {region.share:.0%} of the posterior, but {100 * visited:.2g}% of the "
                f"draws, lies {region.description}",
            )
    return ()


def second_mode(difference: str, remedy: str) -> str:
    return f"in another mode, where {difference}. Do not rely on these results. {remedy}"


def coefficient_in_words(problem: Problem, theta: Array, main: Array) -> str:
    """Of the one whose change from the `main` mode moves the fit most."""
    block = problem.model.population
    there, here = block.basis.to_user(np.stack([theta, main])[:, problem.of_mean])
    first = int(block.terms.intercept and len(there) > problem.model.n_targets)
    spread = np.linalg.norm(problem.observed.quadratic.R[first:], axis=0)
    spread[:first] = np.abs(problem.observed.quadratic.R[0, :first]) / 10  # slopes tell more
    j = int(np.argmax(np.abs(there - here) * np.tile(spread, problem.model.n_targets)))
    return f"{block.terms.names[j]} is near {there[j]:.3g} and not {here[j]:.3g}"
