"""quadratic.stan: the Gaussian family, with its largest factor integrated out, or a surrogate."""

from dataclasses import replace

import numpy as np

from stanreg._engine.records import StanOutput
from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.effects import SAMPLED, read_draws
from stanreg._inference.programs.data.factors import sparse_rows
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng


def applies(problem: Problem, modes: Modes) -> bool:
    return problem.gaussian


def job(problem: Problem, modes: Modes) -> Job:
    if fit := modes.laplace_fit:
        statistics = SufficientStatistics.of(fit)
        compresses = fit.arrangement.eliminated and not fit.arrangement.sampled
        return multilevel_job(fit, statistics.compressed() if compresses else statistics)
    R, y = np.hsplit(problem.quadratic.rows, [-1])
    residual = np.column_stack([-R, y[:, 0] - R @ problem.prior.location])
    rows = {"N": len(R), "n_observations": problem.n_observations, "residual": residual}
    return Shared.single_level(problem, modes).job("quadratic", rows | {"n_sampled_gram": 0})


def surrogate_job(problem: Problem, modes: Modes, surrogate: Surrogate) -> Job:
    nothing = dict.fromkeys(["N", "n_observations", "n_sampled_gram"], 0)
    return Shared.single_level(problem, modes).job("quadratic", nothing, surrogate)


def multilevel_job(fit: LaplaceFit, statistics: SufficientStatistics) -> Job:
    """Stan sees the rows through `statistics`. The effects are drawn given the true ones."""
    equations = fit.working.equations
    rows = sparse_rows("sampled_gram", equations.sampled_gram) | {
        "N": len(statistics.residual),
        "n_observations": fit.arrangement.problem.n_observations,
        "residual": statistics.residual,
        "multiplicity": statistics.multiplicity,
        "sampled_cross": with_signs(equations.sampled_cross),
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        return {name: output[name] for name in SAMPLED}

    def with_effects(variables: Draws, rng: Rng) -> Draws:
        def standard_normal(some: slice) -> Array:
            return rng.standard_normal((some.stop - some.start, len(equations.eliminated_cross)))

        return read_draws(fit, variables, standard_normal)

    job = Shared.multilevel(fit, statistics.levels).job("quadratic", rows)
    return replace(job, read=read, complete=with_effects)
