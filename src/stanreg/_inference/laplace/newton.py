"""The approximation for many rows: Newton's method, in a few passes from a start near the mode."""

import numpy as np

from stanreg._algebra.quadratic import Quadratic
from stanreg._inference.laplace import expansion
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.own_mode import OwnMode, positive_definite, prior_derivatives
from stanreg._inference.laplace.scoring import approximation_from
from stanreg._inference.laplace.starts import Start
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_STEPS, _MOST_HALVINGS = 40, 30
_CLOSE_ENOUGH = 0.3  # standard errors, in all directions together


def approximate_by_newton(problem: Problem, start: Start) -> Approximation | None:
    """None if no mode is reached."""
    centre, approximation = np.r_[start.theta, start.family_free], None
    height = expansion.log_likelihood_at(problem, start.theta, start.family_free)
    for _ in range(_MOST_STEPS):
        if not (likelihood := expansion.of_likelihood(problem, centre)).is_finite:
            return None
        approximation = _approximation(problem, centre, likelihood, approximation)
        posterior = likelihood + expansion.of_prior(problem, approximation, centre)
        curvatures, axes = np.linalg.eigh(posterior.curvature)
        # Where the density bends upwards, the step still goes uphill.
        step = axes @ (axes.T @ posterior.gradient / np.maximum(np.abs(curvatures), 1e-12))
        if step @ posterior.gradient < _CLOSE_ENOUGH**2:
            return approximation
        if (higher := _uphill(problem, approximation, centre, height, step)) is None:
            return None
        centre, height = higher
    return None


def _approximation(
    problem: Problem, centre: Array, likelihood: Expansion, previous: Approximation | None
) -> Approximation:
    (theta, free), size = np.split(centre, [problem.size]), problem.size
    rows = likelihood.leading(size).as_rows(theta) * problem.noise(free)
    quadratic = Quadratic.from_rows(np.vstack([rows, np.zeros((size + 1 - len(rows), size + 1))]))
    own = OwnMode(free, likelihood.curvature[size:, size:])
    if len(free):
        own = OwnMode(free, positive_definite(own.curvature + prior_derivatives(problem, free)[1]))
    cross = -likelihood.curvature[:size, size:]
    return approximation_from(problem, quadratic, theta, own, lambda: cross, previous)


def _uphill(
    problem: Problem, approximation: Approximation, centre: Array, height: float, step: Array
) -> tuple[Array, float] | None:
    """Halve the step until the posterior rises. `height` is the log likelihood, as is returned."""

    def log_prior(point: Array) -> float:
        theta, free = np.split(point, [problem.size])
        penalty = approximation.prior_precision @ (theta - problem.prior.location) ** 2
        with np.errstate(all="ignore"):
            return float(problem.own.log_prior(free) - 0.5 * penalty)

    for point in (centre + step / 2**k for k in range(_MOST_HALVINGS)):
        higher = expansion.log_likelihood_at(problem, *np.split(point, [problem.size]))
        if higher + log_prior(point) > height + log_prior(centre):
            return point, higher
    return None
