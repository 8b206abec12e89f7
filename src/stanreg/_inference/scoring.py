"""The approximation for any family: Fisher scoring, in turn with a search over the scalars."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._algebra.quadratic import reduce_rows
from stanreg._algebra.spectrum import Spectrum
from stanreg._errors import ModelError
from stanreg._families.family import SIGMA
from stanreg._inference import curve
from stanreg._inference.approximation import Approximation, shared_scale_of, stand_in_spectrum
from stanreg._model.observed import mean_outcome
from stanreg._model.problem import Problem
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

_MOST_STEPS = 60  # under separation a step gains about one unit of eta
_MOST_HALVINGS = 40
_CLOSE_ENOUGH = 0.2  # standard errors; coordinates need no more
_LEAST_INFORMATION = 1e-10  # keeps the working outcome finite
_LEAST_CURVATURE = 0.25  # no scalar's SD is taken to be above 2 on its free scale


@dataclass(frozen=True)
class Start:
    theta: Array
    family_free: Array


def default_start(problem: Problem) -> Start:
    """No effects, and the mean of the outcome."""
    theta, observed, link = np.zeros(problem.size), problem.observed, problem.family.link
    if problem.prior.intercept and not problem.additive:
        mean = mean_outcome(observed.y, observed.trials, observed.weights)
        offset = observed.offset.mean()
        if link.multiplicative:  # the logarithm of the mean exposure
            offset = np.logaddexp.reduce(observed.offset) - np.log(len(observed.y))
        theta[0] = link.apply(mean) - offset
    return Start(theta, np.zeros(len(problem.model.family_scalars)))


def approximate_by_scoring(problem: Problem, start: Start) -> Approximation:
    """The approximation at the mode that is reached from `start`."""
    theta, free = start.theta, start.family_free
    approximation = None
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            approximation = _approximation_at(problem, theta, free, approximation)
            step, free = approximation.theta - theta, approximation.family_mode
            length = np.linalg.norm(approximation.quadratic.R @ step) / approximation.sigma
            if length < _CLOSE_ENOUGH:
                break
            theta = theta + _improving(problem, approximation, theta, step)
    assert approximation is not None
    return approximation


def _approximation_at(
    problem: Problem, theta: Array, free: Array, previous: Approximation | None
) -> Approximation:
    eta = problem.eta(theta)
    free, root = _family_scalars(problem, eta, free, previous)
    sigma = problem.point(eta, free).get(SIGMA.name, 1.0)
    quadratic = reduce_rows(problem.X, *working_outcome(problem, eta, free))
    spectrum = stand_in_spectrum(problem, quadratic, sigma, theta, previous)
    names = [scalar.name for scalar in problem.model.family_scalars]
    if shared := shared_scale_of(problem):
        path = _shared_scale_curve(spectrum, sigma, shared).with_normal(names, free, root)
        scale = max(np.exp(path.median[shared.name]), 1e-12)
    else:
        path, scale = curve.straight(names, free, root), 1.0
    return Approximation(quadratic, spectrum, path, free, root, sigma, scale)


def working_outcome(problem: Problem, eta: Array, free: Array) -> tuple[Array, Array]:
    """The outcome and weights of the least squares problem that is a step of Fisher scoring."""
    observed, at = problem.observed, problem.point(eta, free)
    sigma = at.get(SIGMA.name, 1.0)
    information = problem.family.information(observed.y, at)
    information = np.maximum(information, _LEAST_INFORMATION / sigma**2)
    outcome = eta - observed.offset + problem.scores(eta, free) / information
    weights = observed.weights * information * sigma**2
    if not np.isfinite(outcome * weights).all():
        raise ModelError(
            "The likelihood overflows. Check that the offset is on the scale of the link, and "
            "that no predictor or outcome has an absurd value."
        )
    return outcome, weights


def _family_scalars(
    problem: Problem, eta: Array, start: Array, previous: Approximation | None
) -> tuple[Array, Array]:
    """The mode of their free values given eta, and a lower triangular root of their covariance."""
    scalars = problem.model.family_scalars
    if not scalars:
        return start, np.zeros((0, 0))

    def log_density(free: Array) -> float:
        value: Any = problem.log_likelihood(eta, free)
        value += sum(scalar.log_density(each) for scalar, each in zip(scalars, free, strict=True))
        if previous and problem.sigma:
            # The degrees of freedom that the coefficients take, without which sigma could vanish.
            log_ratio = np.log(previous.shared_scale) - free[scalars.index(problem.sigma)]
            value -= float(previous.spectrum.marginal(log_ratio)[0])
        return float(np.nan_to_num(value, nan=-np.inf))

    return laplace(log_density, start, step=min(0.5, problem.n_observations**-0.5))


def _shared_scale_curve(spectrum: Spectrum, sigma: float, shared: Scalar) -> curve.Curve:
    def log_density(log_scale: Array) -> Array:
        half_log_det, squares = spectrum.marginal(log_scale - np.log(sigma))
        evidence = -half_log_det - 0.5 * (squares - spectrum.rss) / sigma**2
        return evidence + shared.log_density(log_scale)

    return curve.along_quantiles(shared.name, log_density)


def _improving(problem: Problem, approximation: Approximation, theta: Array, step: Array) -> Array:
    """Halve the step until the penalised likelihood does not fall."""

    def penalised(at: Array) -> float:
        penalty = approximation.prior_precision @ (at - problem.prior.location) ** 2
        return problem.log_likelihood(problem.eta(at), approximation.family_mode) - 0.5 * penalty

    current = penalised(theta)
    for _ in range(_MOST_HALVINGS):
        if penalised(theta + step) >= current:
            break
        step = step / 2
    return step


def laplace(
    log_density: Callable[[Array], float], start: Array, step: float
) -> tuple[Array, Array]:
    """The mode, and a root of the inverse curvature there, by finite differences of that `step`."""
    from scipy.optimize import minimize

    identity = np.eye(len(start))
    simplex = np.vstack([start, start + 0.3 * identity])
    options = {"initial_simplex": simplex, "fatol": 0.01, "xatol": 0.05}
    mode = minimize(lambda x: -log_density(x), start, method="Nelder-Mead", options=options).x

    def second_difference(a: Array, b: Array) -> float:
        corners = ((1, 1), (1, -1), (-1, 1), (-1, -1))
        return sum(i * j * log_density(mode + step * (i * a + j * b)) for i, j in corners)

    hessian = np.array([[second_difference(a, b) for a in identity] for b in identity])
    curvature, axes = np.linalg.eigh(np.nan_to_num(-hessian / (4 * step**2), posinf=0, neginf=0))
    return mode, np.linalg.cholesky(axes / np.maximum(curvature, _LEAST_CURVATURE) @ axes.T)
