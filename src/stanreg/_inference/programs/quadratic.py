"""quadratic.stan: the Gaussian family, with its largest factor integrated out, or a surrogate."""

from dataclasses import replace

import numpy as np

from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.taylor import Taylor
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.effects import read_draws, sampled_variables
from stanreg._inference.programs.data.factors import sparse_rows
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng


def applies(problem: Problem, modes: Modes) -> bool:
    return problem.gaussian and not problem.model.residuals


def job(problem: Problem, modes: Modes) -> Job:
    if fit := modes.laplace_fit:
        statistics = SufficientStatistics.of(fit)
        compresses = fit.arrangement.eliminated and not fit.arrangement.sampled
        return multilevel_job(fit, statistics.compressed() if compresses else statistics)
    R, y = np.hsplit(problem.quadratic.rows, [-1])
    residual = np.column_stack([-R, y[:, 0] - R @ problem.prior.location])
    rows = {"N": len(R), "n_observations": problem.n_observations, "residual": residual}
    return Shared.single_level(problem, modes).job("quadratic", rows | {"n_sampled_gram": 0})


def surrogate_job(shared: Shared, taylor: Taylor) -> Job:
    nothing = dict.fromkeys(["N", "n_observations", "n_sampled_gram"], 0)
    return shared.job("quadratic", nothing, taylor)


def multilevel_job(
    fit: LaplaceFit, statistics: SufficientStatistics, taylor: Taylor | None = None
) -> Job:
    """Stan sees the rows through `statistics`. The effects are drawn given the true ones."""
    equations = fit.working.equations
    rows = sparse_rows("sampled_gram", equations.sampled_gram) | {
        "N": len(statistics.residual),
        "n_observations": fit.arrangement.problem.n_observations,
        "residual": statistics.residual,
        "multiplicity": statistics.multiplicity,
        "sampled_cross": with_signs(equations.sampled_cross),
    }

    def with_effects(variables: Draws, rng: Rng) -> Draws:
        def standard_normal(some: slice) -> Array:
            return rng.standard_normal((some.stop - some.start, len(equations.eliminated_cross)))

        return read_draws(fit, variables, standard_normal)

    job = Shared.multilevel(fit, statistics.levels).job("quadratic", rows, taylor)
    return replace(job, read=sampled_variables, complete=with_effects)
