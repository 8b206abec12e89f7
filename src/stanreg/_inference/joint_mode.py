"""The joint mode of a fitted model, by Stan's optimiser."""

from dataclasses import replace

import numpy as np

from stanreg._algebra.spectrum import Spectrum
from stanreg._engine.sampler import optimize
from stanreg._errors import ModelError
from stanreg._inference.identifiability.identification import fits_exactly
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import any_family, quadratic
from stanreg._post.fitted import Fitted
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import SharedScale
from stanreg._types import Array

_INSTEAD = "Use the posterior mean or median in summary()."
_COLLAPSE = (
    f"The joint mode is degenerate: sigma goes to zero as rows are fitted exactly. {_INSTEAD}"
)


def joint_mode(fitted: Fitted) -> Array:
    """By the model's parameters, in the user's units."""
    model, block = fitted.model, fitted.model.population
    fitted.require_one_table("The joint mode")
    if model.residuals:
        raise ModelError(f"The joint mode is not available with correlated residuals. {_INSTEAD}")
    if model.latent_blocks:
        raise ModelError(
            "The joint mode is degenerate with group-level terms or smooths: the density grows "
            f"without bound as an SD and its effects go to zero together. {_INSTEAD}"
        )
    if not _has_finite_peak(block.prior):
        raise ModelError(
            f"The joint mode is degenerate under the {block.requested.named.name} prior: the "
            "density grows without bound as the learned scale and the slopes go to zero together. "
            f"{_INSTEAD}"
        )
    problem, standard = fitted.problem(), model.standardised(fitted.draws)
    if problem.additive and problem.sigma and fits_exactly(problem):
        raise ModelError(_COLLAPSE)
    modes = find_modes(problem)
    if not block.prior.shrinkage:
        # The optimiser starts at the origin of the coordinates, so that goes amid the draws.
        low, median, high = np.quantile(problem.theta_of(standard), [0.16, 0.5, 0.84], axis=0)
        spectrum = Spectrum.of(modes.approximation.quadratic, median, 2 * (high - low))
        approximation = replace(modes.approximation, spectrum=spectrum)
        modes = replace(modes, approximation=approximation)
    job = (quadratic if problem.gaussian else any_family).job(
        problem, replace(modes, prior_conflict=None)
    )
    mode = job.read(optimize(job.program, job.data), np.random.default_rng(0))
    if problem.sigma and mode["sigma"][0] < 1e-3 * standard["sigma"].min():
        raise ModelError(_COLLAPSE)
    return model.table(model.in_user_units(mode))[0]


def _has_finite_peak(prior: BlockPrior) -> bool:
    if isinstance(prior.shrinkage, SharedScale):
        # With P slopes at zero the density goes as lambda**(tau - 1 - P).
        tau = prior.shrinkage.scale.prior.arguments().get("shape", 1)
        return tau > len(prior.coefficients) - prior.unshrunk + 1
    return prior.shrinkage is None
