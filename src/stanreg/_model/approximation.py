"""A normal approximation to the posterior, from which the tuned programs get their coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stanreg._design.design import Rows
from stanreg._model import curve
from stanreg._model.distributions import Distribution, Gamma, Laplace, Scalar, StudentT
from stanreg._model.model import Model, mean_outcome
from stanreg._model.quadratic import Quadratic, Spectrum, decompose, reduce_rows
from stanreg._types import Array

_REFINEMENTS = 4


@dataclass(frozen=True)
class Approximation:
    """`quadratic` is -2 sigma**2 times the log likelihood: exactly so for the Gaussian family.

    Under a prior with local scales, `spectrum` and `curve` are those of a ridge.
    """

    quadratic: Quadratic
    spectrum: Spectrum
    curve: curve.Curve
    own: Array  # the centre of the family's free scalars
    own_root: Array  # a lower triangular root of their covariance
    sigma: float
    scale: float

    @property
    def theta(self) -> Array:
        return self.spectrum.mean(self.scale, self.sigma)


def prior_arrays(model: Model) -> tuple[Array, Array, Array]:
    """The degrees of freedom, location and scale of each coefficient's prior."""
    defaults = {"df": 1.0, "loc": 0.0, "scale": 1.0}
    priors = model.bound.coefficients
    df, loc, scale = (np.array([getattr(p, k, v) for p in priors]) for k, v in defaults.items())
    return df, loc, scale


def approximate(model: Model, rows: Rows, quadratic: Quadratic) -> Approximation:
    if not model.family.conjugate:
        with np.errstate(all="ignore"):
            found = _by_scoring(model, rows)
    else:
        found = _from_quadratic(model, quadratic, rows.weights.sum(), None)
        for _ in range(_REFINEMENTS if has_kinks(model) else 0):
            found = _from_quadratic(model, quadratic, rows.weights.sum(), found)
    if not has_kinks(model):
        return found
    # A Laplace has twice the variance of its normal bound, and half the information on lambda.
    wider = replace(
        found.spectrum, reach=found.spectrum.reach * 2**0.5, d=found.spectrum.d * 2**0.5
    )
    return replace(found, spectrum=wider, curve=found.curve.stretched(2**0.5))


def has_kinks(model: Model) -> bool:
    return isinstance(model.bound.coefficients[-1], Laplace)


def _from_quadratic(
    model: Model, quadratic: Quadratic, total: float, before: Approximation | None
) -> Approximation:
    sigma, spare = model.own[0], total - len(quadratic.u)
    noise = np.sqrt(quadratic.rss / spare) if spare >= 1 else 0.0
    spectrum = _spectrum(model, quadratic, None, noise, before)
    if learned := _learned_scale(model):
        path = _noise_and_scale_curve(spectrum, total - len(spectrum.level), sigma, learned)
    else:
        path = curve.scale_curve(lambda x: curve.noise_log_density(spectrum, total, sigma, x))
    middle = path.middle
    root = np.array([[(2 * max(spare, 1)) ** -0.5]])
    scale = np.exp(middle[1]) if learned else 1.0
    return Approximation(quadratic, spectrum, path, middle[:1], root, np.exp(middle[0]), scale)


def _noise_and_scale_curve(
    spectrum: Spectrum, total: float, sigma: Scalar, scale: Scalar
) -> curve.Curve:
    def given(ratio: Array) -> tuple[Callable[[Array], Array], Array]:
        half_log_det, squares = spectrum.evidence(ratio)
        squares = np.maximum(squares, 1e-200)

        def log_density(x: Array) -> Array:
            fit = -total * x - half_log_det - 0.5 * squares * np.exp(-2 * x)
            return fit + sigma.log_density(x) + scale.log_density(x + ratio)

        return log_density, 0.5 * np.log(squares / max(total, 1))

    return curve.ratio_curve(given)


def _learned_curve(spectrum: Spectrum, sigma: float, scale: Scalar) -> curve.Curve:
    def log_density(x: Array) -> Array:
        half_log_det, squares = spectrum.evidence(x - np.log(sigma))
        return scale.log_density(x) - half_log_det - 0.5 * (squares - spectrum.rss) / sigma**2

    return curve.scale_curve(log_density)


def _learned_scale(model: Model) -> Scalar | None:
    if model.prior.local_scales:
        return Scalar("lambda", Gamma(1, 1))
    return model.bound.scalars[0] if model.prior.global_scale else None


def _reach(prior: Distribution, theta: float | None) -> float:
    """The standard deviation of a normal that stands in for a prior, near `theta` if given."""
    if isinstance(prior, StudentT):
        distance = 0 if theta is None else theta - prior.loc
        return np.sqrt(((prior.df + 3) * prior.scale**2 + distance**2) / (prior.df + 1))
    return getattr(prior, "scale", 1.0)


def _spectrum(
    model: Model,
    quadratic: Quadratic,
    theta: Array | None,
    sigma: float,
    before: Approximation | None,
) -> Spectrum:
    priors, centre = model.bound.coefficients, prior_arrays(model)[1]
    reach = np.array([_reach(p, None if theta is None else theta[k]) for k, p in enumerate(priors)])
    if not model.prior.proper:  # a normal so wide that the data cannot tell
        norms = quadratic.column_norms()
        weakest = max(np.linalg.svd(quadratic.R / norms, compute_uv=False)[-1], 1e-15)
        reach = 1e7 * (np.linalg.norm(quadratic.factor[:, -1]) + sigma) / weakest / norms
    apart = int(model.design.intercept and _learned_scale(model) is not None)
    if before and has_kinks(model):
        # The tightest normal bound on a Laplace has variance lambda * sqrt(E beta**2).
        size = before.spectrum.root_mean_square(before.scale, before.sigma)
        reach[apart:] = np.sqrt(np.maximum(size / before.scale, 1e-6))
    if apart and not marginalises(model):
        # The intercept's prior, as one more row. It matters where the rows say little of it.
        quadratic = quadratic.with_rows(np.eye(1, model.width + 1) * sigma / reach[0])
    return decompose(quadratic, centre[apart:], reach[apart:], apart)


def marginalises(model: Model) -> bool:
    """Whether marginal_ridge.stan applies, which takes the spectrum as the exact likelihood."""
    centred = model.standardize or not model.design.intercept
    normal = model.bound.coefficients[-1].code == 2
    return model.family.conjugate and model.prior.global_scale and normal and centred


def _by_scoring(model: Model, rows: Rows) -> Approximation:
    """Fisher scoring for the coefficients, in turn with a search over the scalars."""
    family, intercept = model.family, int(model.design.intercept)
    learned = _learned_scale(model)
    theta = np.zeros(model.width)
    if not family.continuous:
        theta[:intercept] = family.link(mean_outcome(rows)) - rows.offset.mean()
    own = np.array([scalar.start for scalar in model.own])
    found: Approximation | None = None

    def linear(theta: Array) -> Array:
        return rows.offset + theta[:intercept].sum() + rows.X @ theta[intercept:]

    def pointwise(eta: Array, own: Array) -> Array:
        return family.log_density(rows.y, eta, rows.trials, *model.own_values(own))

    def own_log_density(own: Array) -> float:
        level = rows.weights @ pointwise(eta, own)
        level += sum(scalar.log_density(free) for scalar, free in zip(model.own, own, strict=True))
        if found and family.continuous:  # what the coefficients absorb, or sigma would vanish
            level -= found.spectrum.evidence(np.array(np.log(found.scale) - own[0]))[0]
        return float(np.nan_to_num(level, nan=-np.inf))

    def penalised(theta: Array, at: Approximation) -> float:
        spectrum = at.spectrum
        unit = (theta[len(spectrum.level) :] - spectrum.centre) / spectrum.reach / at.scale
        return rows.weights @ pointwise(linear(theta), own) - 0.5 * unit @ unit

    for _ in range(60):
        eta = linear(theta)
        own, root = _laplace(own_log_density, own, float(rows.weights.sum()))
        values = model.own_values(own)
        sigma = values[0] if family.continuous else 1.0
        h = 1e-3 * sigma
        score = (pointwise(eta + h, own) - pointwise(eta - h, own)) / (2 * h)
        information = np.maximum(family.information(eta, rows.trials, *values), 1e-10 / sigma**2)
        working = eta - rows.offset + score / information
        quadratic = reduce_rows(
            rows.X, bool(intercept), working, rows.weights * information * sigma**2
        )
        spectrum = _spectrum(model, quadratic, theta, sigma, found)
        path = (
            curve.beside(_learned_curve(spectrum, sigma, learned), own, root)
            if learned
            else curve.straight(own, root)
        )
        scale = max(np.exp(path.middle[-1]), 1e-12) if learned else 1.0
        found = Approximation(quadratic, spectrum, path, own, root, sigma, scale)
        step = found.theta - theta
        if np.linalg.norm(quadratic.R @ step) < 0.2 * sigma:
            break
        before = penalised(theta, found)
        for _ in range(40):
            if penalised(theta + step, found) >= before:
                break
            step /= 2
        theta = theta + step
    assert found is not None
    return found


def _laplace(
    log_density: Callable[[Array], float], start: Array, total: float
) -> tuple[Array, Array]:
    """The mode, and a lower triangular root of the inverse curvature there."""
    size = len(start)
    if not size:
        return start, np.zeros((0, 0))
    from scipy.optimize import minimize

    options = {
        "initial_simplex": np.vstack([start, start + 0.3 * np.eye(size)]),
        "fatol": 0.01,
        "xatol": 0.05,
    }
    mode = minimize(lambda x: -log_density(x), start, method="Nelder-Mead", options=options).x
    steps = np.eye(size) * min(0.5, total**-0.5)
    corners = ((1, 1), (1, -1), (-1, 1), (-1, -1))
    bend = [
        [-sum(a * b * log_density(mode + a * i + b * j) for a, b in corners) for j in steps]
        for i in steps
    ]
    curvature, axes = np.linalg.eigh(np.array(bend) / (4 * steps[0, 0] ** 2))
    return mode, np.linalg.cholesky(axes / np.maximum(curvature, 0.25) @ axes.T)
