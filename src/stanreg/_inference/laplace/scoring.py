"""The approximation for any family: Fisher scoring, in turn with the mode of its own parameters."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates import curve
from stanreg._inference.coordinates.boundary import family_curve
from stanreg._inference.laplace.approximation import (
    Approximation,
    normal_prior_spectrum,
    shared_scale_of,
)
from stanreg._inference.laplace.own_mode import (
    OwnMode,
    conditional_mode,
    cross_derivatives,
    root_and_following,
)
from stanreg._inference.laplace.starts import Start
from stanreg._inference.laplace.working_rows import working_rows
from stanreg._model.problem import Problem
from stanreg._probability.links import ComplementaryLogLog, Probit
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

_MOST_STEPS = 60  # under separation a step gains about one unit of eta
_MOST_HALVINGS, _MOST_DOUBLINGS = 40, 5
_CLOSE_ENOUGH = 0.2  # standard errors; coordinates need no more
# A far row holds nearly all the information on a slope while it moves out along a flat tail of its
# likelihood. Steps are then short in standard errors, but not in its eta.
_LONGEST_LAST_MOVE = 0.3
_LONGEST_IN_A_LIGHT_TAIL = 0.015  # where a step is only 1 / eta, or 1 / exp(eta)
_CRAWLING = 2  # steps, after which the coefficients and the scalars must be taking turns on a ridge
_MOST_ADAPTING_STEPS, _ADAPTED = 6, 1.5  # the latter in standard errors


def approximate_by_scoring(problem: Problem, start: Start) -> Approximation:
    """The approximation at the mode that is reached from `start`."""
    *_, last = scoring_path(problem, start)
    return last


def scoring_path(problem: Problem, start: Start) -> Iterator[Approximation]:
    """The approximation at each step. The last is at a mode."""
    theta, free = start.theta, start.family_free
    approximation = None
    for count in range(_MOST_STEPS):
        with np.errstate(all="ignore"):
            approximation = _approximation_at(problem, theta, free, approximation)
        yield approximation
        before = np.r_[theta, free]
        step, free = approximation.theta - theta, approximation.family_mode
        length = np.linalg.norm(approximation.quadratic.R @ step) / approximation.sigma
        # The own parameters allow for the coefficients' leverage from the second step on.
        if length < _CLOSE_ENOUGH and (count or not len(free)) and _rows_are_still(problem, step):
            return
        theta = theta + _improving(problem, approximation.prior_precision, free, theta, step)
        if count >= _CRAWLING and len(free):
            theta, free = _further(
                problem, approximation.prior_precision, before, np.r_[theta, free]
            )


def adapted(problem: Problem, start: Start, prior_precision: Array) -> Start:
    """With the coefficients that suit its family's scalars."""
    theta, free = start.theta, start.family_free
    for _ in range(_MOST_ADAPTING_STEPS):
        with np.errstate(all="ignore"):
            rows = working_rows(problem, problem.eta(theta), free)
        X = rows.mixed(problem.X)
        weighted = X.T * (rows.weights / problem.noise(free) ** 2)
        precision = weighted @ X + np.diag(prior_precision)
        gradient = weighted @ (rows.outcome - X @ theta)
        gradient += prior_precision * (problem.prior.location - theta)
        step = np.linalg.solve(precision, gradient)
        theta = theta + _improving(problem, prior_precision, free, theta, step)
        if step @ gradient < _ADAPTED**2:
            break
    return Start(theta, free)


def _rows_are_still(problem: Problem, step: Array) -> bool:
    light = isinstance(problem.family.link, Probit | ComplementaryLogLog)
    longest = _LONGEST_IN_A_LIGHT_TAIL if light else _LONGEST_LAST_MOVE
    return problem.family.heavy_tailed or np.abs(problem.X @ step).max() < longest


def even_leverage(problem: Problem, fitted_df: float) -> Array:
    """The degrees of freedom that a fit takes, shared out among the rows."""
    weights = problem.observed.weights * problem.uncensored
    return min(fitted_df / weights.sum(), 1) * weights


def _approximation_at(
    problem: Problem, theta: Array, free: Array, previous: Approximation | None
) -> Approximation:
    eta = problem.eta(theta)
    own = conditional_mode(problem, eta, free, _leverage(problem, theta, free, previous))
    rows = working_rows(problem, eta, own.free)
    quadratic = reduce_rows(rows.mixed(problem.X), rows.outcome, rows.weights)
    cross_of = partial(cross_derivatives, problem, eta, own.free, problem.X)
    return approximation_from(problem, quadratic, theta, own, cross_of, previous)


def approximation_from(
    problem: Problem,
    quadratic: Quadratic,
    theta: Array,
    own: OwnMode,
    cross_of: Callable[[], Array],
    previous: Approximation | None,
) -> Approximation:
    """Join the priors to the likelihood's quadratic around `theta`."""
    sigma = problem.noise(own.free)
    spectrum = normal_prior_spectrum(problem, quadratic, sigma, theta, previous)
    root, following = np.zeros((0, 0)), None
    if len(own.free):
        precision = quadratic.R.T @ quadratic.R / sigma**2 + np.diag(spectrum.prior_precision(1.0))
        follows = problem.prior.is_unshrunk.copy()
        follows[problem.prior.bounded] = False
        root, following = root_and_following(problem, own, cross_of, precision, follows)
    names = problem.own.names
    if shared := shared_scale_of(problem):
        path = _shared_scale_curve(spectrum, sigma, shared).with_normal(names, own.free, root)
        scale = max(np.exp(path.median[shared.name]), 1e-12)
    else:
        path, scale = family_curve(problem, own.free, root), 1.0
    return Approximation(quadratic, spectrum, path, own.free, root, sigma, scale, following)


def _leverage(problem: Problem, theta: Array, free: Array, previous: Approximation | None) -> Array:
    """Where rows differ in their spread it matters which of them the fit follows."""
    if previous is None or not len(free):
        return np.zeros(len(problem.observed.y))
    if not problem.model.parameter_blocks:
        fitted_df = previous.spectrum.fitted_df(previous.shared_scale, previous.sigma)
        return even_leverage(problem, fitted_df)
    variances = np.sum(problem.X @ np.linalg.inv(previous.precision) * problem.X, axis=1)
    information = problem.observed.weights * problem.information(problem.eta(theta), free)
    return np.minimum(variances * information, 1)


def _shared_scale_curve(spectrum: Spectrum, sigma: float, shared: Scalar) -> curve.Curve:
    def log_density(log_scale: Array) -> Array:
        half_log_det, squares = spectrum.marginal(log_scale - np.log(sigma))
        evidence = -half_log_det - 0.5 * (squares - spectrum.rss) / sigma**2
        return evidence + shared.log_density(log_scale)

    return curve.along_quantiles(shared.name, log_density)


def _improving(
    problem: Problem, prior_precision: Array, free: Array, theta: Array, step: Array
) -> Array:
    """Halve the step until the penalised likelihood does not fall."""
    current = _height(problem, prior_precision, theta, free)
    for _ in range(_MOST_HALVINGS):
        if _height(problem, prior_precision, theta + step, free) >= current:
            break
        step = step / 2
    return step


def _further(problem: Problem, prior_precision: Array, before: Array, point: Array) -> list[Array]:
    """theta and the free values, once the way from `before` is doubled for as long as it rises."""

    def height(at: Array) -> float:
        return _height(problem, prior_precision, *np.split(at, [problem.size]))

    current = height(point)
    for _ in range(_MOST_DOUBLINGS):
        if not (higher := height(2 * point - before)) > current:
            break
        point, current = 2 * point - before, higher
    return np.split(point, [problem.size])


def _height(problem: Problem, prior_precision: Array, theta: Array, free: Array) -> float:
    penalty = prior_precision @ (theta - problem.prior.location) ** 2
    with np.errstate(all="ignore"):
        log_prior = problem.own.log_prior(free)
        return float(problem.log_likelihood(problem.eta(theta), free) + log_prior - 0.5 * penalty)
