"""The data of stan/tuned/include/scale_mixture.stan: where each hidden scale starts."""

from typing import Any

import numpy as np

from stanreg._inference import conflict
from stanreg._inference.approximation import Approximation
from stanreg._inference.curve import Curve, straight
from stanreg._inference.modes import Landscape
from stanreg._inference.program_data import parameters_data
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import LocalScales
from stanreg._probability.distributions import Normal

_LOG_SCALE_SD = 0.5  # a rough posterior SD of log(tau) and log(slab), until the metric adapts


def has_local_scales(problem: Problem) -> bool:
    return isinstance(problem.prior.shrinkage, LocalScales)


def scale_mixture_data(problem: Problem, landscape: Landscape) -> tuple[dict[str, Any], Curve]:
    """The priors and the coordinates of the scalars, with the curve that those follow."""
    shrinkage, approximation = problem.prior.shrinkage, landscape.approximation
    if isinstance(shrinkage, LocalScales):
        return _horseshoe(problem, approximation, shrinkage)
    found = landscape.prior_conflict
    assert found is not None
    if found.contradicted_index is None:
        return _unguided(problem, approximation, found)
    return _guided(problem, approximation, found, found.contradicted_index)


def _horseshoe(
    problem: Problem, approximation: Approximation, scales: LocalScales
) -> tuple[dict[str, Any], Curve]:
    """Each local scale starts where it would let its coefficient be as the ridge estimates it."""
    prior, sigma = problem.prior, approximation.sigma
    size = np.abs(approximation.theta) / prior.scale
    # tau, over sigma, starts somewhat below the median slope, since most slopes will shrink.
    tau = max(scales.tau_scale, np.median(size[prior.unshrunk :]) / sigma / np.e)
    size[prior.unshrunk :] /= tau * sigma
    slab = np.sqrt(scales.slab.prior.arguments()["scale"] / scales.slab.prior.arguments()["shape"])
    names = [scalar.name for scalar in (*problem.model.family_scalars, scales.tau, scales.slab)]
    root, n_family = _LOG_SCALE_SD * np.eye(len(names)), len(approximation.family_mode)
    root[:n_family, :n_family] = approximation.family_root
    curve = straight(names, np.r_[approximation.family_mode, np.log([tau, slab])], root)
    starts = {"local_start": np.log(np.maximum(size, 1)), "guided": 0}
    return parameters_data(problem.prior, problem.model.scalars, curve) | starts, curve


def _unguided(
    problem: Problem, approximation: Approximation, found: conflict.Conflict
) -> tuple[dict[str, Any], Curve]:
    names = [scalar.name for scalar in problem.model.family_scalars]
    curve = straight(names, approximation.family_mode, approximation.family_root)
    return parameters_data(problem.prior, problem.model.scalars, curve) | {
        "local_start": found.local,
        "guided": 0,
    }, curve


def _guided(
    problem: Problem, approximation: Approximation, found: conflict.Conflict, index: int
) -> tuple[dict[str, Any], Curve]:
    """Given its hidden scale, which becomes a scalar, the contradicted prior is a normal."""
    hidden, curve = conflict.guided_scale(problem, approximation, found.local, index)
    data, local = (
        parameters_data(problem.prior, [*problem.model.scalars, hidden], curve),
        found.local.copy(),
    )
    data["kind"][index], local[index] = Normal.code, 0
    return data | {"local_start": local, "guided": index + 1}, curve
