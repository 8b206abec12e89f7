"""marginal_mixture.stan: Gaussian coefficients that each have a prior scale, integrated out."""

from dataclasses import replace

import numpy as np

from stanreg._algebra.quadratic import column_norms
from stanreg._engine.records import StanOutput
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.priors import Hierarchy, has_local_scales
from stanreg._inference.programs.data.shared import named_draws
from stanreg._inference.programs.job import ADAPTIVE, Job, tuned_job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Rng

MOST_ROWS = 200  # of a Cholesky factor that is worth taking at every gradient: docs/performance.md
_STABLE = 1e5  # the condition number up to which the least-squares estimate replaces the rows


def applies(problem: Problem, modes: Modes) -> bool:
    mixed = has_local_scales(problem) or modes.prior_conflict is not None
    integrates = problem.conjugate and not (len(problem.prior.bounded) or modes.laplace_fit)
    return mixed and integrates and len(problem.quadratic.u) <= MOST_ROWS


def job(problem: Problem, modes: Modes) -> Job:
    R = problem.quadratic.R
    u = problem.quadratic.u - R @ problem.prior.location
    as_estimate = len(R) == problem.size and np.linalg.cond(R / column_norms(R)) < _STABLE
    hierarchy = Hierarchy.scale_mixture(problem, modes, mixes_all=True)
    data = hierarchy.data | {
        "as_estimate": as_estimate,
        "N": len(R),
        "F": np.linalg.inv(R) if as_estimate else R,
        "u": np.linalg.solve(R, u) if as_estimate else u,
        "rss": problem.quadratic.rss,
        "n_observations": problem.n_observations,
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        return named_draws(problem, hierarchy.curve, output, output["theta"])

    return tuned_job("marginal_mixture", data, read, replace(ADAPTIVE, warmup=250, acceptance=0.8))
