"""An exposure that was given as an offset, without its logarithm."""

from dataclasses import replace

import numpy as np

from stanreg._errors import DataError, ModelError
from stanreg._inference.laplace.single_level import approximate
from stanreg._inference.laplace.starts import default_start
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._probability.links import Identity

# The chance that a wrong model gains this much log likelihood on the right one is below exp(-5).
_FAR_BETTER = 5


def refuse_raw_exposure(problem: Problem) -> None:
    """Refuse a positive column as the offset if its logarithm fits far better."""
    name = problem.model.design.roles.offset
    if problem.model.family.link == Identity() or name not in problem.frame.columns:
        return
    if problem.frame[name].min() <= 0 or np.ptp(problem.frame[name]) == 0:
        return
    problem = problem.sample() if problem.has_many_rows else problem
    observed, given = problem.observed, problem.frame[name].to_numpy()
    change = np.log(given) - given
    if problem.model.population.prior.n_intercepts and problem.model.standardize:
        change -= np.average(change, weights=observed.weights * observed.trials)
    if problem.additive:  # a lognormal outcome, whose logarithm is standardised
        scale = 1 if observed.row_scale is None else observed.row_scale
        change = scale * change / problem.model.outcome_scale.unit
    logged = replace(problem, observed=replace(observed, offset=observed.offset + change))
    (as_given, _), (as_logarithm, dispersion) = _fit(problem), _fit(logged)
    if as_logarithm - as_given > _FAR_BETTER * dispersion:
        logarithm = f"offset='log({name})'"
        if problem.model.family.link.multiplicative:
            logarithm = f"exposure={name!r} (--exposure), which is {logarithm}"
        raise DataError(
            f"An offset is added on the scale of the link, and the logarithm of {name!r} fits far "
            f"better there than {name!r} itself. If it is a time or a size, write {logarithm}. If "
            f"it is on that scale already, write offset='I({name})'."
        )


def _fit(problem: Problem) -> tuple[float, float]:
    """The log likelihood at the mode, and Pearson's dispersion, which inflates its differences."""
    try:
        mode = approximate(problem, default_start(problem))
    except ModelError:
        return -np.inf, 1
    weights = problem.observed.weights
    with np.errstate(all="ignore"):
        rows = Derivatives(problem, problem.eta(mode.theta), mode.auxiliary_mode)
        log_likelihood = np.nan_to_num(weights @ rows.densities, nan=-np.inf)
        if problem.family.parameters or problem.model.categories:  # it has a dispersion of its own
            return log_likelihood, 1
        squares = rows.scores**2 / np.maximum(rows.mean_information, 1e-10)
    return log_likelihood, max(float(np.average(squares, weights=weights)), 1)
