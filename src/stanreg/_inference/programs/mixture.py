"""Any family under priors with a scale for each coefficient, whitened given those scales."""

import numpy as np

from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.parameters import tuned_job
from stanreg._inference.programs.data.rows import single_level_data
from stanreg._inference.programs.data.scale_mixture import has_local_scales, scale_mixture_data
from stanreg._inference.programs.job import ADAPTIVE, Job
from stanreg._model.problem import Problem

MOST_WHITENED = 120  # coefficients; above it the non-centred form is faster: docs/performance.md


def applies(problem: Problem, modes: Modes) -> bool:
    contradicted = modes.prior_conflict is not None and problem.size <= MOST_WHITENED
    return has_local_scales(problem) or contradicted


def job(problem: Problem, modes: Modes, surrogate: Surrogate | None = None) -> Job:
    approximation = modes.approximation
    data, curve = scale_mixture_data(problem, modes)
    data |= single_level_data(problem, approximation, curve, surrogate)
    if problem.size > MOST_WHITENED:
        n_alpha = approximation.spectrum.n_alpha
        data |= {"whiten": False, "gram": np.zeros((0, 0)), "score": [], "A": n_alpha}
        data["alpha_estimate"] = approximation.theta[:n_alpha]
        data["alpha_root"] = approximation.spectrum.alpha_root
        return tuned_job("mixture", problem, data, curve)
    R, u = approximation.quadratic.R, approximation.quadratic.u
    gram = R.T @ R
    data |= {"whiten": True, "A": 0, "alpha_estimate": [], "alpha_root": np.zeros((0, 0))}
    data["gram"] = (gram + gram.T) / 2  # Stan's check of symmetry allows no rounding
    data["score"] = R.T @ (u - R @ problem.prior.location)
    return tuned_job("mixture", problem, data, curve, ADAPTIVE)
