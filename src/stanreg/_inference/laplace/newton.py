"""The damped Newton method by which every mode is reached, and its one rule for stopping.

A caller says what the step is at a point, and may change its approximations from step to step.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from stanreg._types import Array

Result = TypeVar("Result")

CLOSE_ENOUGH = 0.15  # standard errors; coordinates need no more
LONGEST_MOVE = 2  # of one value on the scale of a link, beyond which no quadratic holds
_MOST_STEPS, _MOST_HALVINGS, _MOST_DOUBLINGS = 80, 40, 5
# A quadratic gains half of its slope. A step that gains this much more has stopped short, as it
# does in an exponential tail.
_SHORT = 0.58


@dataclass(frozen=True)
class Step(Generic[Result]):
    result: Result  # what is known at the point
    direction: Array
    length: float  # in standard errors
    settled: bool = True  # nothing else asks for another step
    # The log density at any point, and at this one. Without it the direction is taken as it is.
    height: Callable[[Array], float] | None = None
    base: float = 0.0


def climb(
    point: Array,
    step_at: Callable[[Array, Result | None], Step[Result]],
    close_enough: float = CLOSE_ENOUGH,
    most_steps: int = _MOST_STEPS,
) -> Iterator[Result]:
    """The result at each point on the way. `step_at` also gets the one before."""
    result = None
    for _ in range(most_steps):
        with np.errstate(all="ignore"):
            step = step_at(point, result)
        yield (result := step.result)
        if step.length < close_enough and step.settled:
            return
        with np.errstate(all="ignore"):
            share = _share(point, step)
        if not share and step.settled:  # rounding hides any further gain
            return
        point = point + share * step.direction


def last(results: Iterator[Result]) -> Result:
    for result in results:  # noqa: B007
        pass
    return result


def _share(point: Array, step: Step[Result]) -> float:
    """Of the step: halved until the density rises, or doubled for as long as it does."""
    if (height := step.height) is None:
        return 1.0
    for halvings in range(_MOST_HALVINGS):
        share = 0.5**halvings
        if (best := height(point + share * step.direction)) > step.base:
            break
    else:
        return 0.0
    for _ in range(_MOST_DOUBLINGS if best - step.base > _SHORT * share * step.length**2 else 0):
        if halvings or not (higher := height(point + 2 * share * step.direction)) > best:
            break
        share, best = 2 * share, higher
    return share
