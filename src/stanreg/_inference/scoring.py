"""The approximation for any family: Fisher scoring, in turn with the mode of its own parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._algebra.spectrum import Spectrum
from stanreg._families.measurements import SkewNormal
from stanreg._inference import curve
from stanreg._inference.approximation import Approximation, shared_scale_of, stand_in_spectrum
from stanreg._inference.own_mode import (
    OwnMode,
    conditional_mode,
    cross_derivatives,
    root_and_following,
)
from stanreg._inference.working_rows import working_rows
from stanreg._model.problem import Problem
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

_MOST_STEPS = 60  # under separation a step gains about one unit of eta
_MOST_HALVINGS = 40
_STARTING_SKEW = 3.0
_CLOSE_ENOUGH = 0.2  # standard errors; coordinates need no more


@dataclass(frozen=True)
class Start:
    theta: Array
    family_free: Array


def default_start(problem: Problem) -> Start:
    """No effects, and the mean of the outcome."""
    theta, observed, family = np.zeros(problem.size), problem.observed, problem.family
    if isinstance(family, SkewNormal) and problem.n_rows > problem.size + 2:
        return _skewed_start(problem)
    if problem.prior.n_intercepts == 1 and not problem.additive:
        mean = family.typical_mean(observed.y, observed.trials, observed.weights)
        offset = observed.offset.mean()
        if family.link.multiplicative:  # the logarithm of the mean exposure
            offset = np.logaddexp.reduce(observed.offset) - np.log(len(observed.y))
        theta[0] = family.link.apply(mean) - offset
    return Start(theta, problem.own.start())


def _skewed_start(problem: Problem) -> Start:
    """A skew of zero is a stationary point whatever the data, so a search would stay there."""
    theta = np.linalg.lstsq(problem.quadratic.R, problem.quadratic.u, rcond=1e-6)[0]
    residuals, weights = problem.observed.y - problem.eta(theta), problem.observed.weights
    residuals -= np.average(residuals, weights=weights)
    sd = np.sqrt(np.average(residuals**2, weights=weights)) or 1
    skew = np.copysign(_STARTING_SKEW, weights @ residuals**3)
    return Start(theta, problem.own.start(sigma=np.log(sd), skew=skew))


def approximate_by_scoring(problem: Problem, start: Start) -> Approximation:
    """The approximation at the mode that is reached from `start`."""
    theta, free = start.theta, start.family_free
    approximation = None
    with np.errstate(all="ignore"):
        for count in range(_MOST_STEPS):
            approximation = _approximation_at(problem, theta, free, approximation)
            step, free = approximation.theta - theta, approximation.family_mode
            length = np.linalg.norm(approximation.quadratic.R @ step) / approximation.sigma
            # The own parameters allow for the coefficients' leverage from the second step on.
            if length < _CLOSE_ENOUGH and (count or not len(free)):
                break
            theta = theta + _improving(problem, approximation, theta, step)
    assert approximation is not None
    return approximation


def even_leverage(problem: Problem, fitted_df: float) -> Array:
    """The degrees of freedom that a fit takes, shared out among the rows."""
    weights = problem.observed.weights * problem.exact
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
    spectrum = stand_in_spectrum(problem, quadratic, sigma, theta, previous)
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
        path, scale = curve.straight(names, own.free, root), 1.0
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
