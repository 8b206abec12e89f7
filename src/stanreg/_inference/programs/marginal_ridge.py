"""marginal_ridge.stan: the Gaussian ridge, with the slopes integrated out and drawn afterwards."""

import numpy as np

from stanreg._engine.records import StanOutput
from stanreg._inference.laplace.approximation import is_conjugate_ridge
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.hyperparameters import hyperparameters_data
from stanreg._inference.programs.data.shared import named_draws
from stanreg._inference.programs.job import ADAPTIVE, QUICK, Job, tuned_job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Rng


def applies(problem: Problem, modes: Modes) -> bool:
    return modes.laplace_fit is None and is_conjugate_ridge(problem)


def job(problem: Problem, modes: Modes) -> Job:
    spectrum, curve, prior = modes.approximation.spectrum, modes.approximation.curve, problem.prior
    alpha = slice(spectrum.n_alpha)
    data = hyperparameters_data(problem.model.hyperparameters, curve) | {
        "A": spectrum.n_alpha,
        "alpha_estimate": spectrum.alpha_estimate,
        "alpha_root": np.diag(spectrum.alpha_root),
        "alpha_df": prior.df[alpha],
        "alpha_location": prior.location[alpha],
        "alpha_scale": prior.scale[alpha],
        "n_axes": len(spectrum.d),
        "d": spectrum.d,
        "u": spectrum.u,
        "rss": spectrum.rss,
        "n_observations": problem.n_observations,
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        scales = dict(zip(curve.names, output["hyperparameters"].T[:, :, None], strict=True))
        z = rng.standard_normal((len(scales["sigma"]), len(spectrum.prior_mean)))
        beta = spectrum.beta(scales.get("lambda", 1.0), scales["sigma"], z)
        return named_draws(problem, curve, output, np.hstack([output["alpha"], beta]))

    return tuned_job("marginal_ridge", data, read, QUICK, ADAPTIVE)
