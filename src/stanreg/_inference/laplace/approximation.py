"""A normal approximation to the posterior, from which the tuned programs get their coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanreg._algebra.quadratic import Quadratic, column_norms
from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.laplace.auxiliary import ConditionalShift
from stanreg._model.problem import Problem
from stanreg._priors.shrinkage import SharedScale
from stanreg._probability.distributions import Laplace, Normal
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import Gamma
from stanreg._types import Array


@dataclass(frozen=True)
class Approximation:
    """`quadratic` is -2 sigma**2 times the log likelihood: exactly so for the Gaussian family.

    `spectrum` joins it with normals that stand in for the priors. Under local scales they, and
    `curve`, are those of a ridge.
    """

    quadratic: Quadratic
    spectrum: Spectrum
    curve: Curve
    auxiliary_mode: Array  # the free values of the auxiliary parameters
    auxiliary_root: Array  # a lower triangular root of their covariance
    sigma: float  # 1 for a family that has none
    shared_scale: float  # lambda, or 1 for a prior that has none
    shift: ConditionalShift | None = None

    @cached_property
    def theta(self) -> Array:
        return self.spectrum.mean(self.shared_scale, self.sigma)

    @property
    def prior_precision(self) -> Array:
        """Of each coefficient's normal prior."""
        return self.spectrum.prior_precision(self.shared_scale)

    @cached_property
    def precision(self) -> Array:
        """Of theta's posterior, given the hyperparameters."""
        R = self.quadratic.R
        return R.T @ R / self.sigma**2 + np.diag(self.prior_precision)


def shared_scale_of(problem: Problem) -> Hyperparameter | None:
    """The prior's lambda, or under local scales that of the ridge which stands in for it."""
    shrinkage = problem.prior.shrinkage
    if isinstance(shrinkage, SharedScale):
        return shrinkage.scale
    return Hyperparameter("lambda", Gamma(1, 1)) if shrinkage else None


def has_laplace_prior(problem: Problem) -> bool:
    return isinstance(problem.prior.slope, Laplace)


def is_conjugate_ridge(problem: Problem) -> bool:
    """Whether the slopes integrate out along one spectrum, apart from the intercept."""
    prior = problem.prior
    ridge = isinstance(prior.shrinkage, SharedScale) and type(prior.slope) is Normal
    if not (ridge and problem.conjugate) or prior.chosen:
        return False
    R = problem.quadratic.R
    cosines = (R[: prior.unshrunk] / column_norms(R))[:, prior.unshrunk :]
    return bool(np.all(np.abs(cosines) < 1e-7))


def normal_prior_spectrum(
    problem: Problem,
    quadratic: Quadratic,
    sigma: float,
    theta: Array | None = None,
    previous: Approximation | None = None,
) -> Spectrum:
    """Join `quadratic` with a normal for each prior, one that suits it near `theta` if given."""
    prior, n_alpha = problem.prior, problem.prior.unshrunk
    prior_sd = prior.normal_prior_sd(theta)
    if not prior.proper and prior.is_flat.any():
        prior_sd[prior.is_flat] = _negligible_sd(quadratic.keeping(prior.is_flat), sigma)
    if previous and has_laplace_prior(problem):
        # The tightest normal bound on a Laplace has variance lambda * sqrt(E beta**2).
        scale = previous.shared_scale
        size = np.hypot(previous.theta[n_alpha:], previous.spectrum.beta_sd(scale, previous.sigma))
        prior_sd[n_alpha:] = np.sqrt(np.maximum(size / scale, 1e-6))
    of_beta = prior.location[n_alpha:], prior_sd[n_alpha:], n_alpha
    if not n_alpha or is_conjugate_ridge(problem):
        return Spectrum.of(quadratic, *of_beta)
    # The prior of alpha, as more rows. It matters where the real rows say little.
    rows = np.column_stack([np.eye(n_alpha, problem.size), prior.location[:n_alpha]])
    quadratic = quadratic.with_rows(rows * (sigma or 1) / prior_sd[:n_alpha, None])
    return replace(Spectrum.of(quadratic, *of_beta), alpha_prior_sd=prior_sd[:n_alpha])


def widened_for_laplace(approximation: Approximation) -> Approximation:
    """A Laplace has twice the variance of its normal bound, and half the information on lambda."""
    spectrum, factor = approximation.spectrum, np.sqrt(2)
    wider = replace(spectrum, prior_sd=spectrum.prior_sd * factor, d=spectrum.d * factor)
    return replace(approximation, spectrum=wider, curve=approximation.curve.stretched(factor))


def _negligible_sd(quadratic: Quadratic, sigma: float) -> Array:
    """For a flat prior, a normal so wide that the data cannot tell the difference."""
    norms = column_norms(quadratic.R)
    weakest = max(np.linalg.svd(quadratic.R / norms, compute_uv=False)[-1], 1e-15)
    largest_estimate = (np.linalg.norm(quadratic.rows[:, -1]) + sigma) / weakest / norms
    return 1e7 * largest_estimate
