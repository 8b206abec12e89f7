"""The Gaussian family under priors with a scale for each coefficient, which are integrated out."""

from dataclasses import replace

import numpy as np

from stanreg._algebra.quadratic import column_norms
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.parameters import tuned_job
from stanreg._inference.programs.data.scale_mixture import has_local_scales, scale_mixture_data
from stanreg._inference.programs.job import ADAPTIVE, Job
from stanreg._model.problem import Problem

MOST_ROWS = 200  # of a Cholesky factor that is worth taking at every gradient: docs/performance.md
_STABLE = 1e5  # the condition number up to which the least-squares estimate replaces the rows


def applies(problem: Problem, modes: Modes) -> bool:
    mixed = has_local_scales(problem) or modes.prior_conflict is not None
    integrates = problem.conjugate and not len(problem.prior.bounded)
    return mixed and integrates and len(problem.quadratic.u) <= MOST_ROWS


def job(problem: Problem, modes: Modes) -> Job:
    R = problem.quadratic.R
    u = problem.quadratic.u - R @ problem.prior.location
    as_estimate = len(R) == problem.size and np.linalg.cond(R / column_norms(R)) < _STABLE
    data, curve = scale_mixture_data(problem, modes)
    data |= {
        "as_estimate": as_estimate,
        "N": len(R),
        "F": np.linalg.inv(R) if as_estimate else R,
        "u": np.linalg.solve(R, u) if as_estimate else u,
        "rss": problem.quadratic.rss,
        "n_observations": problem.n_observations,
    }
    first_attempt = replace(ADAPTIVE, warmup=250, acceptance=0.8)
    return tuned_job("marginal_mixture", problem, data, curve, first_attempt)
