"""The search for the mode that holds the posterior's mass, and for any that rival it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from stanreg._inference import conflict, trimmed
from stanreg._inference.approximation import (
    Approximation,
    has_laplace_prior,
    shared_scale_of,
    widened_for_laplace,
)
from stanreg._inference.conjugate import approximate_conjugate
from stanreg._inference.identification import refuse_ties
from stanreg._inference.rivals import Rival, second_mode
from stanreg._inference.scoring import Start, approximate_by_scoring, default_start
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_SAME_MODE = 1.5  # standard errors; two searches that end this close have found one mode
_REMEDY = "The data can be read in two ways: look at the rows that fit worst, and at the priors."


@dataclass(frozen=True)
class Landscape:
    """What is known of the posterior before it is sampled."""

    approximation: Approximation  # at the heaviest mode
    prior_conflict: conflict.Conflict | None  # if a Student-t prior may be unlike a normal there
    rivals: tuple[Rival, ...]


def explore(problem: Problem) -> Landscape:
    rivals: tuple[Rival, ...] = ()
    if problem.family.quadratic_likelihood:
        approximation = approximate_conjugate(problem)
    else:
        approximation, rivals = _heaviest(problem, _search(problem))
    prior_conflict = conflict.analyse(problem, approximation)
    if prior_conflict and problem.family.quadratic_likelihood:
        approximation = approximate_conjugate(problem, prior_conflict.theta)
        rivals = prior_conflict.rivals
    if has_laplace_prior(problem):
        approximation = widened_for_laplace(approximation)
    return Landscape(approximation, prior_conflict, rivals)


def _search(problem: Problem) -> list[Approximation]:
    """The distinct modes that scoring reaches from several starts."""
    starts = [default_start(problem), *_robust_starts(problem)]
    modes = [approximate_by_scoring(problem, start) for start in starts]
    best = max(modes, key=partial(_log_mass, problem))
    for theta in conflict.rival_estimates(problem, best):
        modes.append(approximate_by_scoring(problem, Start(theta, best.family_mode)))
    distinct: list[Approximation] = []
    for mode in sorted(modes, key=partial(_log_mass, problem), reverse=True):
        gaps = (_squared_distance(kept, mode.theta, mode.family_mode) for kept in distinct)
        if all(gap > _SAME_MODE**2 for gap in gaps):
            distinct.append(mode)
    return distinct


def _robust_starts(problem: Problem) -> list[Start]:
    n_coefficients = len(problem.model.population.terms.coefficients)
    if not problem.family.heavy_tailed or problem.n_observations <= n_coefficients + 1:
        return []
    fits = trimmed.trimmed_fits(problem)
    refuse_ties(problem, trimmed.exactly_fitted(problem, fits[0]))
    is_sigma = np.array([scalar == problem.sigma for scalar in problem.model.family_scalars])
    return [
        Start(fit.theta, np.where(is_sigma, np.log(fit.scale), 0))
        for fit in trimmed.cauchy_modes(problem, fits)
    ]


def _heaviest(
    problem: Problem, modes: list[Approximation]
) -> tuple[Approximation, tuple[Rival, ...]]:
    """`modes` are in order of mass."""
    main = modes[0]
    if len(modes) == 1:
        return main, ()
    shares = special.softmax([_log_mass(problem, mode) for mode in modes])

    def nearer(mode: Approximation, other: Approximation, standard: Draws) -> Array:
        theta = standard[problem.model.population.standardised_name]
        scalars = problem.model.family_scalars
        free = np.reshape([s.free(standard[s.name]) for s in scalars], (-1, len(theta))).T
        return _squared_distance(mode, theta, free) < _squared_distance(other, theta, free)

    pairs = zip(shares, modes, [modes[1], *[main] * (len(modes) - 1)], strict=True)
    return main, tuple(
        Rival(
            share,
            partial(nearer, mode, other),
            second_mode(problem, mode.theta, other.theta, _REMEDY),
        )
        for share, mode, other in pairs
    )


def _log_mass(problem: Problem, mode: Approximation) -> float:
    """Laplace's approximation, up to a constant that all modes share."""
    prior, theta, free = problem.prior, mode.theta, mode.family_mode
    scalars = zip(problem.model.family_scalars, free, strict=True)
    with np.errstate(all="ignore"):
        height: Any = problem.log_likelihood(problem.eta(theta), free)
    height += sum(scalar.log_density(value) for scalar, value in scalars)
    scales = np.ones(problem.size)
    if shared := shared_scale_of(problem):
        scales[prior.unshrunk :] = mode.shared_scale
        height += shared.log_density(np.log(mode.shared_scale)) - np.log(scales).sum()
    height += sum(p.log_density(x) for p, x in zip(prior.coefficients, theta / scales, strict=True))
    log_volume = mode.spectrum.log_volume(mode.shared_scale, mode.sigma)
    log_volume += np.log(np.diag(mode.family_root)).sum()
    return float(np.nan_to_num(height + log_volume, nan=-1e300, neginf=-1e300))


def _squared_distance(mode: Approximation, theta: Array, free: Array) -> Array:
    """Mahalanobis's, from the mode, of one point or of draws."""
    gap = theta - mode.theta
    data = np.sum((gap @ mode.quadratic.R.T) ** 2, axis=-1) / mode.sigma**2
    scalars = (free - mode.family_mode) @ np.linalg.inv(mode.family_root).T
    return data + gap**2 @ mode.prior_precision + np.sum(scalars**2, axis=-1)
