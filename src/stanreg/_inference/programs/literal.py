"""The programs in stan/, which state the Gaussian models line by line."""

from typing import Any

import numpy as np
from scipy import special

from stanreg._engine.records import Nuts, StanOutput
from stanreg._errors import ArgumentError, ModelError
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.modes.regions import Region
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.job import CAREFUL, Job, check_cells
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._priors.named import Ridge
from stanreg._resources import programs
from stanreg._types import Rng

_PROGRAMS = {"flat": "multiple_regression", "weak": "weak_regression", "ridge": "ridge_regression"}
# Where lambda is this small beside the slopes' standard errors, the posterior is a funnel.
_NECK = 0.1
_MOST_IN_NECK = 0.005
_LOW_TAIL = 0.05
_USE_TUNED = "Use program='tuned' for this model."


def check_applies(problem: Problem) -> None:
    model = problem.model
    counted = model.design.roles.weights_are in (None, "counts")
    plain = (
        counted
        and model.family == problem.family
        and not model.is_multilevel
        and problem.prior.n_intercepts
        and not (problem.observed.weights % 1).any()
    )
    if not (plain and problem.conjugate and model.population.requested.name in _PROGRAMS):
        raise ArgumentError(
            "The literal programs cover the Gaussian family with an intercept and population "
            f"terms, whole counts as weights, and the priors flat, weak and ridge. {_USE_TUNED}"
        )
    check_cells(problem.n_observations * problem.size)


def job(problem: Problem, modes: Modes) -> Job:
    prior, requested = problem.prior, problem.model.population.requested
    # The programs give all slopes one prior. Stretching a column is the same as widening its prior.
    widening = prior.scale[1:] / prior.slope.arguments().get("scale", 1)
    counts = problem.observed.weights.astype(int)
    X = np.repeat(problem.X[:, 1:] * widening, counts, axis=0)
    y = np.repeat(problem.observed.y, counts)
    name = _PROGRAMS[requested.name]
    data: dict[str, Any] = {"N": len(y), "P": X.shape[1], "X": X, "y": y}
    regions = []
    if isinstance(requested, Ridge):
        data["tau"] = requested.tau
        regions.append(_low_tail_of_lambda(modes.approximation))
    elif not prior.proper and X.shape[1] == 1:
        name, data["X"] = "simple_regression", X[:, 0]

    def read(output: StanOutput, rng: Rng) -> Draws:
        theta = np.hstack([output["alpha"], output["beta"] * widening])
        hyperparameters = {
            hyperparameter.name: output[hyperparameter.name][:, 0]
            for hyperparameter in problem.model.hyperparameters
        }
        return hyperparameters | {problem.model.population.standardised_name: theta}

    return Job(programs()[name], data, read, (Nuts(), *CAREFUL), regions)


def _low_tail_of_lambda(approximation: Approximation) -> Region:
    """The draws must reach it. A posterior with real mass in the neck is refused beforehand."""
    curve = approximation.curve
    log_ratio = curve.values @ curve.increasing  # log(lambda / sigma), at its normal quantiles
    neck = np.log(_NECK / approximation.spectrum.d.max())
    in_neck = special.ndtr(np.interp(neck, log_ratio, curve.knots))
    if in_neck > _MOST_IN_NECK:
        raise ModelError(
            f"The signal is weak: about {100 * in_neck:.2g}% of the posterior has lambda next to "
            f"zero, in a funnel that the literal program cannot enter. {_USE_TUNED}"
        )
    limit = np.exp(np.interp(special.ndtri(_LOW_TAIL), curve.knots, log_ratio))
    return Region(
        _LOW_TAIL,
        lambda draws: draws["lambda"] < limit * draws["sigma"],
        f"at the smallest values of lambda. {_USE_TUNED}",
    )
