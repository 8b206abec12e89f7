"""The search for the mode that holds the posterior's mass, and for any that rival it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from stanreg._errors import ModelError
from stanreg._inference import conflict, trimmed
from stanreg._inference.approximation import (
    Approximation,
    has_laplace_prior,
    shared_scale_of,
    widened_for_laplace,
)
from stanreg._inference.conjugate import approximate_conjugate, residual_sd
from stanreg._inference.expansion import log_likelihood_at
from stanreg._inference.identification import refuse_ties, refuse_ties_within_groups
from stanreg._inference.multilevel.arrangement import arrange
from stanreg._inference.multilevel.laplace import LaplaceFit, fit_laplace
from stanreg._inference.newton import approximate_by_newton
from stanreg._inference.rivals import Rival, second_mode
from stanreg._inference.scoring import Start, approximate_by_scoring, default_start
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_SAME_MODE = 1.5  # standard errors; two searches that end this close have found one mode
_STAND_IN_ROUNDS = 4  # in which a Student-t's normal stand-in settles on a mode
_REMEDY = "The data can be read in two ways: look at the rows that fit worst, and at the priors."


@dataclass(frozen=True)
class Landscape:
    """What is known of the posterior before it is sampled."""

    approximation: Approximation  # at the heaviest mode
    prior_conflict: conflict.Conflict | None  # if a Student-t prior may be unlike a normal there
    rivals: tuple[Rival, ...]
    laplace_fit: LaplaceFit | None = None  # of a model with group-level terms or smooths


def explore(problem: Problem) -> Landscape:
    if problem.model.multilevel:
        return _explore_multilevel(problem)
    modes = _conjugate_modes(problem) if problem.conjugate else _search(problem)
    masses = [_log_mass(problem, mode) for mode in modes] if len(modes) > 1 else [0.0]
    approximation, rivals = _heaviest(problem, list(zip(masses, modes, strict=True)))
    prior_conflict = conflict.analyse(problem, approximation)
    if prior_conflict and problem.conjugate:
        approximation = approximate_conjugate(problem, prior_conflict.theta)
        rivals = prior_conflict.rivals
    if has_laplace_prior(problem):
        approximation = widened_for_laplace(approximation)
    return Landscape(approximation, prior_conflict, rivals)


def _explore_multilevel(problem: Problem) -> Landscape:
    """Each mode of the population terms on their own is a start for the whole model."""
    arrangement = arrange(problem)
    if problem.conjugate:
        starts = [Start(problem.prior.location, np.log([residual_sd(problem) or 1]))]
    else:
        for factor in arrangement.factors if _can_set_rows_aside(problem) else ():
            refuse_ties_within_groups(_uncensored(problem), factor.codes[problem.exact])
        starts = [Start(mode.theta, mode.family_mode) for mode in _distinct(_search(problem))]
    fits = [fit_laplace(arrangement, start) for start in starts]
    first = fits[0].of_population()
    for theta in conflict.rival_estimates(problem, first):
        fits.append(fit_laplace(arrangement, Start(theta, first.family_mode)))
    if len(fits) == 1:
        return Landscape(first, None, (), fits[0])
    masses = [fit.log_mass() for fit in fits]
    weighed = [(mass, fit.of_population()) for mass, fit in zip(masses, fits, strict=True)]
    main, rivals = _heaviest(problem, weighed)
    return Landscape(main, None, rivals, fits[int(np.argmax(masses))])


def _conjugate_modes(problem: Problem) -> list[Approximation]:
    """Where the priors can be guided, `conflict.analyse` deals with their modes instead."""
    modes = [approximate_conjugate(problem)]
    if not conflict.can_be_guided(problem):
        for theta in conflict.rival_estimates(problem, modes[0]):
            for _ in range(_STAND_IN_ROUNDS):
                mode = approximate_conjugate(problem, theta)
                theta = mode.theta
            modes.append(mode)
        modes = modes[1:] or modes
    return modes


def _search(problem: Problem) -> list[Approximation]:
    """The modes that are reached from several starts."""
    if problem.has_many_rows and (modes := _search_from_sample(problem)):
        return modes
    problem.require_rows("A few passes over the data found no mode, so a longer search must run.")
    return _search_by_scoring(problem)


def _search_by_scoring(problem: Problem) -> list[Approximation]:
    starts = [default_start(problem), *_robust_starts(problem)]
    modes = [approximate_by_scoring(problem, start) for start in starts]
    return modes + [approximate_by_scoring(problem, s) for s in _rival_starts(problem, modes)]


def _search_from_sample(problem: Problem) -> list[Approximation]:
    """The modes of a sample lie near those of all the rows. Empty if any cannot be followed."""
    try:
        near = _distinct(_search_by_scoring(problem.sample()))
    except ModelError:
        if problem.in_memory:  # the fault may be the sample's alone
            return []
        raise
    modes = [approximate_by_newton(problem, Start(m.theta, m.family_mode)) for m in near]
    if all(modes):
        starts = _rival_starts(problem, list(filter(None, modes)))
        modes += [approximate_by_newton(problem, start) for start in starts]
    return list(filter(None, modes)) if all(modes) else []


def _rival_starts(problem: Problem, modes: list[Approximation]) -> list[Start]:
    """Where a Student-t prior may hold or yield otherwise than at the best of the modes."""
    best = max(modes, key=partial(_log_mass, problem)) if len(modes) > 1 else modes[0]
    return [Start(theta, best.family_mode) for theta in conflict.rival_estimates(problem, best)]


def _distinct(modes: list[Approximation]) -> list[Approximation]:
    """The first of each set that are one mode."""
    kept: list[Approximation] = []
    for mode in modes:
        gaps = (_squared_distance(other, mode.theta, mode.family_mode) for other in kept)
        if all(gap > _SAME_MODE**2 for gap in gaps):
            kept.append(mode)
    return kept


def _can_set_rows_aside(problem: Problem) -> bool:
    return problem.family.heavy_tailed and not problem.model.design.roles.se


def _uncensored(problem: Problem) -> Problem:
    return problem if problem.exact.all() else problem.of_rows(np.flatnonzero(problem.exact))


def _robust_starts(problem: Problem) -> list[Start]:
    if not _can_set_rows_aside(problem):
        return []
    rows = _uncensored(problem)
    if rows.n_observations <= len(problem.model.population.terms.coefficients) + 1:
        return []
    fits = trimmed.trimmed_fits(rows)
    refuse_ties(rows, trimmed.exactly_fitted(rows, fits[0]))
    return [
        Start(fit.theta, problem.own.start(sigma=np.log(fit.scale)))
        for fit in trimmed.cauchy_modes(rows, fits)
    ]


def _heaviest(
    problem: Problem, weighed: list[tuple[float, Approximation]]
) -> tuple[Approximation, tuple[Rival, ...]]:
    """The main mode and its rivals, from modes with their log masses."""
    weighed = [pair for pair in weighed if problem.prior.allows(pair[1].theta)] or weighed
    log_masses = {id(mode): log_mass for log_mass, mode in weighed}
    modes = _distinct([mode for _, mode in sorted(weighed, key=lambda pair: -pair[0])])
    main = modes[0]
    if len(modes) == 1:
        return main, ()
    shares = special.softmax([log_masses[id(mode)] for mode in modes])

    def nearer(mode: Approximation, other: Approximation, standard: Draws) -> Array:
        theta = standard[problem.model.population.standardised_name]
        free = problem.own.free_draws(standard)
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
    height: Any = log_likelihood_at(problem, theta, free)
    height += problem.own.log_prior(free, theta[0])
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
