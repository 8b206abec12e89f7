"""Any family, with the coefficients standardised by their approximate normal posterior."""

from dataclasses import replace

from stanreg._engine.records import Nuts
from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.laplace.approximation import has_laplace_prior
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.parameters import parameters_data, tuned_job
from stanreg._inference.programs.data.rows import single_level_data
from stanreg._inference.programs.data.scale_mixture import has_local_scales
from stanreg._inference.programs.job import ADAPTIVE, QUICK, Job
from stanreg._model.problem import Problem

_ROWS_FOR_NORMALITY = 100  # for each coefficient


def applies(problem: Problem, modes: Modes) -> bool:
    return not has_local_scales(problem)


def job(problem: Problem, modes: Modes, surrogate: Surrogate | None = None) -> Job:
    approximation = modes.approximation
    spectrum, curve = approximation.spectrum, approximation.curve
    data = parameters_data(problem.prior, problem.scalars, curve)
    data |= single_level_data(problem, approximation, curve, surrogate)
    data |= {
        "A": spectrum.n_alpha,
        "alpha_estimate": spectrum.alpha_estimate,
        "alpha_on_beta": spectrum.alpha_on_beta,
        "alpha_root": spectrum.alpha_root,
        "prior_mean": spectrum.prior_mean,
        "prior_sd": spectrum.prior_sd,
        "n_axes": len(spectrum.d),
        "V": spectrum.V,
        "d": spectrum.d,
        "u": spectrum.u,
    }
    return tuned_job("whitened", problem, data, curve, *_quick_attempt(problem), ADAPTIVE)


def _quick_attempt(problem: Problem) -> list[Nuts]:
    if not problem.family.nearly_normal:
        return []
    if has_laplace_prior(problem):
        # Crossing its kink costs acceptance but cannot diverge, so longer steps pay.
        return [replace(QUICK, acceptance=0.75)]
    many_rows = problem.n_rows > _ROWS_FOR_NORMALITY * problem.size
    if many_rows and not len(problem.prior.bounded):
        return [replace(QUICK, warmup=60, acceptance=0.77)]
    return [QUICK]
