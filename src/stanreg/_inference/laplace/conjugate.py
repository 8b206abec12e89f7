"""The approximation for the Gaussian family, whose likelihood is exactly quadratic."""

import numpy as np

from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates import curve
from stanreg._inference.laplace.approximation import (
    Approximation,
    has_laplace_prior,
    normal_prior_spectrum,
    shared_scale_of,
)
from stanreg._model.problem import Problem
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Array

_LAPLACE_REFINEMENTS = 4  # its normal bound depends on the estimate, and settles in a few rounds


def approximate_conjugate(problem: Problem, theta: Array | None = None) -> Approximation:
    """`theta` says where the normal priors must suit. By default it is their centres."""
    approximation = _given_normal_priors(problem, theta, None)
    for _ in range(_LAPLACE_REFINEMENTS if has_laplace_prior(problem) else 0):
        approximation = _given_normal_priors(problem, theta, approximation)
    return approximation


def residual_sd(problem: Problem) -> float | None:
    """That of least squares, if there are rows to spare."""
    residual_df = problem.n_observations - len(problem.quadratic.u)
    return float(np.sqrt(problem.quadratic.rss / residual_df)) if residual_df >= 1 else None


def _given_normal_priors(
    problem: Problem, theta: Array | None, previous: Approximation | None
) -> Approximation:
    quadratic, n, sigma = problem.quadratic, problem.n_observations, problem.sigma
    assert sigma is not None
    spectrum = normal_prior_spectrum(problem, quadratic, residual_sd(problem) or 0, theta, previous)
    if shared := shared_scale_of(problem):
        path = _curve_of_both_scales(spectrum, n - spectrum.n_alpha, sigma, shared)
    else:
        path = curve.along_quantiles(
            sigma.name, lambda x: sigma.log_density(x) + spectrum.log_evidence(x, n)
        )
    median = path.median
    log_sigma_sd = (2 * max(n - len(quadratic.u), 1)) ** -0.5
    return Approximation(
        quadratic,
        spectrum,
        path,
        auxiliary_mode=np.array([median[sigma.name]]),
        auxiliary_root=np.array([[log_sigma_sd]]),
        sigma=np.exp(median[sigma.name]),
        shared_scale=np.exp(median[shared.name]) if shared else 1.0,
    )


def _curve_of_both_scales(
    spectrum: Spectrum, n: float, sigma: Hyperparameter, shared: Hyperparameter
) -> curve.Curve:
    def given_ratio(log_ratio: Array) -> tuple[curve.LogDensity, Array]:
        half_log_det, squares = spectrum.marginal(log_ratio)
        squares = np.maximum(squares, 1e-200)

        def log_density(log_sigma: Array) -> Array:
            evidence = -n * log_sigma - half_log_det - 0.5 * squares * np.exp(-2 * log_sigma)
            prior = sigma.log_density(log_sigma) + shared.log_density(log_sigma + log_ratio)
            return evidence + prior

        return log_density, 0.5 * np.log(squares / max(n, 1))

    return curve.along_ratio((sigma.name, shared.name), given_ratio)
