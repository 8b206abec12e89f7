"""The Gaussian family with group-level terms or smooths. The largest factor is integrated out."""

from dataclasses import replace

from stanreg._engine.records import StanOutput
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data import multilevel as program_data
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.effects import SAMPLED, read_draws
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng


def applies(problem: Problem, modes: Modes) -> bool:
    return modes.laplace_fit is not None and problem.gaussian


def job(problem: Problem, modes: Modes) -> Job:
    fit = modes.laplace_fit
    assert fit is not None
    statistics = SufficientStatistics.of(fit)
    folds = fit.arrangement.main and not fit.arrangement.outer
    return job_for(fit, statistics.folded() if folds else statistics)


def job_for(fit: LaplaceFit, statistics: SufficientStatistics) -> Job:
    """Stan sees the rows through `statistics`. The effects are drawn given the true ones."""
    equations = fit.working.equations
    data = program_data.multilevel_data(fit, statistics.levels) | {
        "N": len(statistics.residual),
        "residual": statistics.residual,
        "n_observations": fit.arrangement.problem.n_observations,
        "multiplicity": statistics.multiplicity,
        "outer_cross": with_signs(equations.outer_cross),
        "n_outer_gram": equations.outer_gram.nnz,
        **program_data.compressed_rows("outer_gram", equations.outer_gram),
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        return {name: output[name] for name in SAMPLED}

    def with_effects(sampled: Draws, rng: Rng) -> Draws:
        def standard_normal(some: slice) -> Array:
            return rng.standard_normal((some.stop - some.start, len(equations.main_cross)))

        return read_draws(fit, sampled, standard_normal)

    job = program_data.multilevel_job("marginal_multilevel", fit, data)
    return replace(job, read=read, complete=with_effects)
