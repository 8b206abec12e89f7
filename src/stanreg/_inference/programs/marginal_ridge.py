"""The Gaussian ridge, with the slopes integrated out and drawn afterwards."""

from dataclasses import replace

import numpy as np

from stanreg._engine.records import StanOutput
from stanreg._inference.laplace.approximation import is_conjugate_ridge
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.parameters import parameters_data, read_scalars, tuned_job
from stanreg._inference.programs.job import ADAPTIVE, QUICK, Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Rng


def applies(problem: Problem, modes: Modes) -> bool:
    return is_conjugate_ridge(problem)


def job(problem: Problem, modes: Modes) -> Job:
    spectrum, curve = modes.approximation.spectrum, modes.approximation.curve
    data = parameters_data(problem.prior, problem.model.scalars, curve) | {
        "A": spectrum.n_alpha,
        "alpha_estimate": spectrum.alpha_estimate,
        "alpha_root": spectrum.alpha_root,
        "n_axes": len(spectrum.d),
        "d": spectrum.d,
        "u": spectrum.u,
        "rss": spectrum.rss,
        "n_observations": problem.n_observations,
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        scalars = read_scalars(output, curve)
        z = rng.standard_normal((len(scalars["sigma"]), len(spectrum.prior_mean)))
        scale = scalars["lambda"][:, None] if "lambda" in scalars else 1.0
        beta = spectrum.beta(scale, scalars["sigma"][:, None], z)
        theta = np.hstack([output["alpha"], beta])
        return scalars | {problem.model.population.standardised_name: theta}

    return replace(tuned_job("marginal_ridge", problem, data, curve, QUICK, ADAPTIVE), read=read)
