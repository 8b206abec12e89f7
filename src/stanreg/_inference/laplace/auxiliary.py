"""The auxiliary parameters near a mode: their spread, and how the coefficients move with them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.laplace.newton import LONGEST_MOVE, Step, climb, last
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 3e-3  # of a finite difference in a free value
_LEAST_CURVATURE = 0.25  # no SD is taken to be above 2 on the free scale


@dataclass(frozen=True)
class ConditionalShift:
    """Near `centre`, the coefficients' mean moves by `slopes` as the free values move."""

    slopes: Array
    centre: Array
    regular: Regular  # the coordinates in which that move is a line

    @property
    def regular_slopes(self) -> Array:
        return self.slopes / self.regular.slope(self.centre)

    def move(self, free: Array) -> Array:
        return (self.regular.of(free) - self.regular.of(self.centre)) @ self.regular_slopes.T


def conditional_mode(problem: Problem, eta: Array, start: Array, tilt: Array) -> Derivatives:
    """At the mode of the free values, given eta. `tilt` adds to their gradient."""

    def height(free: Array) -> float:
        return problem.log_likelihood(eta, free) + problem.auxiliary_log_prior(free) + tilt @ free

    def step_at(free: Array, _: Derivatives | None) -> Step[Derivatives]:
        rows, (gradient, curvature) = (
            Derivatives(problem, eta, free),
            prior_derivatives(problem.auxiliary_log_prior, free),
        )
        gradient += problem.observed.weights @ rows.auxiliary_scores + tilt
        step = bounded_step(curvature + rows.auxiliary_curvature, gradient)
        return Step(rows, step, np.sqrt(step @ gradient), height=height, base=height(free))

    return last(climb(start, step_at))


def bounded_step(curvature: Array, gradient: Array) -> Array:
    step = np.linalg.solve(positive_definite(curvature), np.nan_to_num(gradient))
    return step / max(np.abs(step).max(initial=0) / LONGEST_MOVE, 1)


def root_and_shift(
    problem: Problem, free: Array, curvature: Array, cross: Array, precision: Array, follows: Array
) -> tuple[Array, ConditionalShift | None]:
    """A lower triangular root of the covariance of the free values, once the coefficients that are
    marked by `follows` move with them. The three matrices are the blocks of the posterior's
    curvature: in the free values, across, and in the coefficients."""
    shift = None
    if len(free) and follows.any() and not problem.orthogonal:
        slopes = np.zeros((len(follows), len(free)))
        slopes[follows] = -np.linalg.solve(precision[np.ix_(follows, follows)], cross[follows])
        curvature = positive_definite(curvature) + cross.T @ slopes
        shift = ConditionalShift(slopes, free, Regular.of_auxiliary(problem))
    return np.linalg.cholesky(np.linalg.inv(positive_definite(curvature))), shift


def prior_derivatives(log_prior: Callable[[Array], Any], free: Array) -> tuple[Array, Array]:
    """The gradient of the log prior in the free values, and minus its Hessian."""
    if not len(free):
        return free.copy(), np.zeros((0, 0))
    steps = _STEP * np.eye(len(free))

    def at(moves: Array) -> Array:
        points = (free + moves).reshape(-1, len(free))
        return log_prior(points.T).reshape(moves.shape[:-1])

    along, against = steps[:, None] + steps, steps[:, None] - steps
    bends = at(against) + at(-against) - at(along) - at(-along)
    return (at(steps) - at(-steps)) / (2 * _STEP), bends / (2 * _STEP) ** 2


def positive_definite(curvature: Array, least: float = _LEAST_CURVATURE) -> Array:
    values, axes = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    return axes * np.maximum(np.abs(values), least) @ axes.T


def even_leverage(problem: Problem, fitted_df: float) -> Array:
    """The degrees of freedom that a fit takes, shared out among the observations."""
    count = float(problem.observed.weights @ problem.two_sided)
    return fitted_df / max(count, fitted_df, 1) * problem.two_sided


def leverage_of(rows: Derivatives, variances: Array) -> Array:
    """Of each observation, from the posterior variance of its mean's linear predictor.

    Where rows differ in their spread it matters which of them the fit follows.
    """
    return np.minimum(variances * rows.mean_information, 1 / rows.problem.observed.weights)
