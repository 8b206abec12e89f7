"""The mode and the spread of a family's own parameters, given the linear predictor.

Derivatives are taken row by row, by central differences in each parameter, and are then carried to
the coefficients of its formula. So their cost does not grow with the number of those.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from stanreg._errors import ExactFitError
from stanreg._families.family import SIGMA
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 3e-3  # of a finite difference in a free value
_WIDE_STEP = 0.1  # the same for the information, which may itself be a finite difference
_MOST_NEWTON_STEPS = 60
_MOST_HALVINGS = 20
_LONGEST_MOVE = 2  # of a free value in one step
_CLOSE_ENOUGH = 0.05  # standard errors
_LEAST_CURVATURE = 0.25  # no scalar's SD is taken to be above 2 on its free scale
# A row with more information than this has no noise but rounding error. A density that is written
# with log gammas loses its digits sooner than one with a sigma.
_NOISELESS, _NOISELESS_WITH_SIGMA = 1e9, 1e18


@dataclass(frozen=True)
class OwnMode:
    free: Array
    curvature: Array  # minus the Hessian of the log posterior there, with eta held fixed


@dataclass(frozen=True)
class Following:
    """Near `centre`, the coefficients' mean moves by `slopes` as the free values move.

    It is linear in `followed` of them, as stan/tuned/include/adjustments.stan has that.
    """

    slopes: Array
    centre: Array
    is_probability: Array

    def followed(self, free: Array) -> Array:
        return np.where(self.is_probability, np.logaddexp(0, free), free)

    @property
    def slopes_in_followed(self) -> Array:
        return self.slopes / np.where(self.is_probability, special.expit(self.centre), 1)

    def move(self, free: Array) -> Array:
        return (self.followed(free) - self.followed(self.centre)) @ self.slopes_in_followed.T


def conditional_mode(problem: Problem, eta: Array, start: Array, leverage: Array) -> OwnMode:
    """By Newton's method.

    Fitted coefficients make the rows look less scattered than they are. Integrating them out makes
    up for that, by half of each row's `leverage` times the logarithm of its information.
    """
    if not len(start):
        return OwnMode(start, np.zeros((0, 0)))
    free, tilt = start, _slope_of_log_information(problem, eta, start, -0.5 * leverage)

    def log_density(free: Array) -> float:
        value = problem.log_likelihood(eta, free) + problem.own.log_prior(free) + tilt @ free
        return float(np.nan_to_num(value, nan=-np.inf))

    for _ in range(_MOST_NEWTON_STEPS):
        gradient, curvature = likelihood_derivatives(problem, eta, free)
        prior_gradient, prior_curvature = prior_derivatives(problem, free)
        curvature = positive_definite(curvature + prior_curvature)
        step = np.linalg.solve(curvature, np.nan_to_num(gradient + prior_gradient + tilt))
        if step @ curvature @ step < _CLOSE_ENOUGH**2:
            break
        step /= max(np.abs(step).max() / _LONGEST_MOVE, 1)
        height, halved = log_density(free), (free + step / 2**k for k in range(_MOST_HALVINGS))
        if (higher := next((x for x in halved if log_density(x) > height), None)) is None:
            break
        free = higher
    _refuse_noiseless(problem, eta, free)
    return OwnMode(free, curvature)


def root_and_following(
    problem: Problem, mode: OwnMode, cross_of: Callable[[], Array], precision: Array, follows: Array
) -> tuple[Array, Following | None]:
    """A lower triangular root of the covariance of the free values, once the coefficients that are
    marked by `follows` move with them. `precision` is the posterior's, of the coefficients, and
    `cross_of` gives their `cross_derivatives`."""
    uncorrelated = problem.family.orthogonal and problem.observed.censored is None
    curvature, following = mode.curvature, None
    if len(mode.free) and follows.any() and not uncorrelated:
        cross, slopes = cross_of()[follows], np.zeros((len(follows), len(mode.free)))
        slopes[follows] = np.linalg.solve(precision[np.ix_(follows, follows)], cross)
        curvature = positive_definite(curvature - cross.T @ slopes[follows])
        is_probability = np.array([scalar.is_probability for scalar in problem.own.scalars])
        following = Following(slopes, mode.free, is_probability)
    return np.linalg.cholesky(np.linalg.inv(curvature)), following


def likelihood_derivatives(problem: Problem, eta: Array, free: Array) -> tuple[Array, Array]:
    """The gradient in the free values, and minus the Hessian."""
    parameters, weights = problem.own.parameters, problem.observed.weights
    first, second = _differences(
        lambda nudges: (problem.log_densities(eta, free, nudge) for nudge in nudges),
        len(parameters),
    )
    curvature = np.zeros((len(free), len(free)))
    for a, b, values in second:
        one, other = parameters[a], parameters[b]
        columns = np.broadcast_to(other.X, (len(weights), other.X.shape[1]))
        curvature[one.places, other.places] = -(one.X.T * (weights * values)) @ columns
        curvature[other.places, one.places] = curvature[one.places, other.places].T
    return weights @ _by_scalar(problem, first), curvature


def prior_derivatives(problem: Problem, free: Array) -> tuple[Array, Array]:
    first, second = _differences(lambda steps: problem.own.log_prior((free + steps).T), len(free))
    curvature = np.zeros((len(free), len(free)))
    for a, b, value in second:
        curvature[a, b] = curvature[b, a] = -value
    return np.array(first), curvature


def own_scores(problem: Problem, eta: Array, free: Array) -> Array:
    """Rows by scalars: the derivatives of each row's log density."""
    return _slopes(problem, lambda nudge: problem.log_densities(eta, free, nudge), _STEP)


def score_slopes(problem: Problem, eta: Array, free: Array) -> Array:
    """Rows by scalars: the derivatives of each row's score in eta."""
    return _slopes(problem, lambda nudge: problem.scores(eta, free, nudge), _STEP)


def cross_derivatives(problem: Problem, eta: Array, free: Array, X: Array) -> Array:
    """Of the log likelihood, in the coefficients of X and in the free values."""
    return X.T @ (problem.observed.weights[:, None] * score_slopes(problem, eta, free))


def positive_definite(curvature: Array) -> Array:
    values, axes = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    return axes * np.maximum(np.abs(values), _LEAST_CURVATURE) @ axes.T


def _slope_of_log_information(problem: Problem, eta: Array, free: Array, weights: Array) -> Array:
    def log_information(nudge: Array) -> Array:
        return np.log(np.maximum(problem.information(eta, free, nudge), 1e-10))

    return weights @ _slopes(problem, log_information, _WIDE_STEP)


def _slopes(problem: Problem, by_row: Callable[[Array], Array], step: float) -> Array:
    nudges = step * np.eye(len(problem.own.parameters))
    slopes = [(by_row(nudge) - by_row(-nudge)) / (2 * step) for nudge in nudges]
    return np.nan_to_num(_by_scalar(problem, slopes), posinf=0, neginf=0)


def _by_scalar(problem: Problem, by_parameter: list[Array]) -> Array:
    """The chain rule, from derivatives in each parameter to rows by scalars."""
    pairs = zip(by_parameter, problem.own.parameters, strict=True)
    nothing = np.zeros((len(problem.observed.y), 0))
    return np.hstack([nothing, *(values[:, None] * parameter.X for values, parameter in pairs)])


def _differences(
    evaluate: Callable[[Array], Iterable[Any]], size: int
) -> tuple[list[Any], Iterator[tuple[int, int, Any]]]:
    """The first derivatives, and the second one by one, of a function that takes many steps."""
    identity, pairs = np.eye(size), list(combinations(range(size), 2))
    directions = [*identity, *(identity[a] + identity[b] for a, b in pairs)]
    steps = [np.zeros(size), *(sign * each for each in directions for sign in (_STEP, -_STEP))]
    values = iter(evaluate(np.array(steps)))
    centre, sides = next(values), [(next(values), next(values)) for _ in range(size)]
    bends = [(up + down - 2 * centre) / _STEP**2 for up, down in sides]

    def second() -> Iterator[tuple[int, int, Any]]:
        yield from ((a, a, bend) for a, bend in enumerate(bends))
        for a, b in pairs:
            joint = (next(values) + next(values) - 2 * centre) / _STEP**2
            yield a, b, (joint - bends[a] - bends[b]) / 2

    return [(up - down) / (2 * _STEP) for up, down in sides], second()


def _refuse_noiseless(problem: Problem, eta: Array, free: Array) -> None:
    """The plainer models with a sigma have exact checks of their own, in identification.py."""
    if problem.family.discrete or (problem.additive and problem.sigma and problem.uncensored.all()):
        return
    has_sigma = SIGMA in problem.family.parameters
    noiseless = problem.information(eta, free) > (
        _NOISELESS_WITH_SIGMA if has_sigma else _NOISELESS
    )
    if noiseless.any():
        some = problem.model.parameter_blocks and noiseless.sum() < problem.uncensored.sum()
        where = f" in {noiseless.sum():,} rows that have a spread of their own" if some else ""
        raise ExactFitError(
            f"The posterior is improper: the terms fit {problem.model.design.outcome.name!r} "
            f"exactly{where}, so its scatter goes to zero. Check for outcomes that are all equal, "
            "and for a predictor that was computed from the outcome."
        )
