"""The data of stan/tuned/include/scale_mixture.stan: where each hidden scale starts."""

from typing import Any

import numpy as np

from stanreg._inference.coordinates.boundary import family_curve
from stanreg._inference.coordinates.curve import Curve, straight
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.modes import conflict
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.parameters import LOG_SCALE_SD, parameters_data
from stanreg._model.problem import Problem
from stanreg._priors.shrinkage import LocalScales
from stanreg._probability.distributions import Normal


def has_local_scales(problem: Problem) -> bool:
    return isinstance(problem.prior.shrinkage, LocalScales)


def scale_mixture_data(problem: Problem, modes: Modes) -> tuple[dict[str, Any], Curve]:
    """The priors and the coordinates of the scalars, with the curve that those follow."""
    shrinkage, approximation = problem.prior.shrinkage, modes.approximation
    if isinstance(shrinkage, LocalScales):
        return _local_scales(problem, approximation, shrinkage)
    found = modes.prior_conflict
    assert found is not None
    if found.contradicted_index is None:
        curve = _of_family(problem, approximation)
        data = parameters_data(problem.prior, problem.scalars, curve)
        return data | {"local_start": found.local, "guided": 0}, curve
    return _guided(problem, approximation, found, found.contradicted_index)


def _of_family(problem: Problem, approximation: Approximation) -> Curve:
    return family_curve(problem, approximation.family_mode, approximation.family_root)


def _local_scales(
    problem: Problem, approximation: Approximation, scales: LocalScales
) -> tuple[dict[str, Any], Curve]:
    """Each local scale starts where it would let its coefficient be as the ridge estimates it."""
    prior, first = problem.prior, problem.prior.unshrunk
    size = np.abs(approximation.theta - prior.location) / prior.scale
    unit = approximation.sigma if scales.relative_to_sigma else 1
    free, local = scales.start(size[first:] / unit)
    names, root = [scalar.name for scalar in scales.scalars], LOG_SCALE_SD * np.eye(len(free))
    if problem.own.scalars:
        curve = _of_family(problem, approximation).with_normal(names, free, root)
    else:
        curve = straight(names, free, root)
    unshrunk = np.log(np.maximum(size, 1)) * prior.is_student_t
    starts = {"local_start": np.r_[unshrunk[:first], local], "guided": 0}
    return parameters_data(prior, problem.scalars, curve) | starts, curve


def _guided(
    problem: Problem, approximation: Approximation, found: conflict.Conflict, index: int
) -> tuple[dict[str, Any], Curve]:
    """Given its hidden scale, which becomes a scalar, the contradicted prior is a normal."""
    hidden, curve = conflict.guided_scale(problem, approximation, found.local, index)
    data = parameters_data(problem.prior, [*problem.scalars, hidden], curve)
    local = found.local.copy()
    data["kind"][index], local[index] = Normal.code, 0
    return data | {"local_start": local, "guided": index + 1}, curve
