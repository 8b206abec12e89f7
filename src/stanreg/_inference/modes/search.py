"""The search for the mode that holds the posterior's mass, and for any that rival it.

Any hyperparameter can have a second mode. So from the heaviest mode that is known, the search
starts again with each of them far to either side, until it finds none heavier.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import special

from stanreg._design.design import MEAN
from stanreg._errors import ModelError, StanregError
from stanreg._inference.coordinates.regular import auxiliary_curve
from stanreg._inference.identifiability.identification import refuse_ties_within_groups
from stanreg._inference.laplace import starts
from stanreg._inference.laplace.approximation import (
    Approximation,
    has_laplace_prior,
    widened_for_laplace,
)
from stanreg._inference.laplace.conjugate import approximate_conjugate, residual_sd
from stanreg._inference.laplace.multilevel.arrangement import arrange
from stanreg._inference.laplace.multilevel.fit import LaplaceFit, fit_laplace
from stanreg._inference.laplace.single_level import approximate, ascent
from stanreg._inference.laplace.starts import Start
from stanreg._inference.modes import conflict
from stanreg._inference.modes.mode import Mode, Position
from stanreg._inference.modes.multilevel_starts import other_starts, with_large_sds
from stanreg._inference.modes.regions import Region, second_mode
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

# From a start to the mode that it reaches, or to None on the way to one of those that are known.
Climb: TypeAlias = Callable[[Start, Sequence[Mode]], Mode | None]

_SAME_MODE = 1.5  # standard errors; two searches that end this close have found one mode
_SAME_BASIN = 3  # a search that comes this close to a known mode would end there
_ERROR_IN_LOG_MASS, _ERROR_FOR_A_LEVEL = 10, 0.3  # at most, of Laplace's method
_MOST_ROUNDS = 5
_NORMAL_PRIOR_ROUNDS = 4  # in which a Student-t's normal prior settles on a mode
_REMEDY = "The data can be read in two ways: look at the rows that fit worst, and at the priors."
_REMEDY_WITH_GROUPS = (
    "If a slope within groups differs from that between them, add the predictor's group means."
)


@dataclass(frozen=True)
class Modes:
    """What is known of the posterior before it is sampled."""

    approximation: Approximation  # at the heaviest mode
    prior_conflict: conflict.Conflict | None  # if a Student-t prior may be unlike a normal there
    regions: tuple[Region, ...]
    laplace_fit: LaplaceFit | None = None  # of a model with latent blocks or correlated residuals


def find_modes(problem: Problem) -> Modes:
    if problem.model.is_multilevel:
        main, regions = _heaviest(_multilevel_modes(problem))
        assert main.laplace_fit is not None
        return Modes(main.approximation, None, regions, main.laplace_fit.rearranged())
    main, regions = _heaviest(
        _conjugate_modes(problem) if problem.conjugate else _single_level_modes(problem)
    )
    approximation = main.approximation
    prior_conflict = conflict.analyse(problem, approximation)
    if prior_conflict and problem.conjugate:
        approximation = approximate_conjugate(problem, prior_conflict.theta)
        regions = prior_conflict.regions
    if not (problem.conjugate or problem.prior.shrinkage):
        path = auxiliary_curve(problem, approximation.auxiliary_mode, approximation.auxiliary_root)
        approximation = replace(approximation, curve=path)
    if has_laplace_prior(problem):
        approximation = widened_for_laplace(approximation)
    return Modes(approximation, prior_conflict, regions)


def _search(
    first: Iterable[Start], climb: Climb, further: Callable[[Mode], Iterable[Start]]
) -> list[Mode]:
    """The modes that the `first` starts reach, and those `further` from the heaviest."""
    modes = [mode for start in first if (mode := climb(start, []))]
    searched = None
    for _ in range(_MOST_ROUNDS):
        modes = _distinct(modes)
        if searched and _are_one(searched, modes[0]):
            break
        for start in further(searched := modes[0]):
            # A start that is far out may overflow, or fit a few rows exactly.
            with suppress(StanregError, np.linalg.LinAlgError):
                modes += filter(None, [climb(start, modes)])
    return modes


def _multilevel_modes(problem: Problem) -> list[Mode]:
    """Each mode of the population terms on their own is a start for the whole model."""
    arrangement = arrange(problem)
    if problem.conjugate or problem.model.residuals:
        sigma = [residual_sd(problem) or 1] * problem.conjugate
        first = [Start(problem.prior.location, np.log(sigma))]
    else:
        of_mean = [factor for factor in arrangement.factors if factor.block.parameter == MEAN]
        for factor in of_mean if starts.can_set_rows_aside(problem) else ():
            refuse_ties_within_groups(
                starts.uncensored(problem), factor.codes[:: problem.n_etas][problem.uncensored]
            )
        first = [_start_at(mode) for mode in _distinct(_single_level_modes(problem))]

    def climb(start: Start, known: Sequence[Mode]) -> Mode | None:
        # A Student-t prior can yield or hold at the same hyperparameters.
        is_known = partial(_is_known, [] if start.learned_free is None else known)
        fit = fit_laplace(arrangement, start, is_known)
        return Mode.of_laplace(fit) if fit else None

    def further(mode: Mode) -> Iterator[Start]:
        assert mode.laplace_fit is not None
        yield from _starts_against_priors(mode)
        yield from other_starts(mode.laplace_fit)

    modes = _search(first, climb, further)
    is_plain = arrangement.eliminated and arrangement.eliminated.is_plain
    return _integrated(modes) if is_plain and not problem.gaussian else modes


def _integrated(found: list[Mode]) -> list[Mode]:
    """Laplace's method serves to place a mode that is alone, but not to weigh several. Under a link
    it can also lack the mode of a large SD, which shows in other slopes within the groups."""
    main, *_ = modes = _distinct(found)
    fit = main.laplace_fit
    assert fit and fit.arrangement.eliminated
    margin = _ERROR_IN_LOG_MASS + _ERROR_FOR_A_LEVEL * fit.arrangement.eliminated.shape[0]
    modes = [main] + [mode for mode in modes[1:] if mode.log_mass > main.log_mass - margin]
    with suppress(StanregError, np.linalg.LinAlgError):
        if not main.problem.additive:
            within = Mode.of_laplace(fit.held_at(with_large_sds(fit)))
            if all(map(within.differs_in_direction, modes)):
                modes.append(within)
    integrated = []
    for mode in modes if len(modes) > 1 else ():
        with suppress(StanregError, np.linalg.LinAlgError):
            integrated.append(mode.integrated())
    return integrated or [main]


def _conjugate_modes(problem: Problem) -> list[Mode]:
    """The curve of the hyperparameters spans all their modes. Where the priors can be guided,
    `conflict.analyse` deals with theirs."""
    modes = [approximate_conjugate(problem)]
    if not conflict.can_be_guided(problem):
        for theta in conflict.other_estimates(problem, modes[0]):
            for _ in range(_NORMAL_PRIOR_ROUNDS):
                mode = approximate_conjugate(problem, theta)
                theta = mode.theta
            modes.append(mode)
        modes = modes[1:] or modes
    return [Mode(problem, mode) for mode in modes]


def _single_level_modes(problem: Problem) -> list[Mode]:
    """The modes of a sample lie near those of all the rows."""
    if not problem.has_many_rows:
        return _searched_modes(problem)
    try:
        first = list(map(_start_at, _distinct(_searched_modes(problem.sample()))))
    except ModelError:
        if problem.source:
            raise
        return _searched_modes(problem)  # the fault may be the sample's alone
    return _search(
        first, lambda start, _: Mode(problem, approximate(problem, start)), _starts_against_priors
    )


def _searched_modes(problem: Problem) -> list[Mode]:
    def climb(start: Start, known: Sequence[Mode]) -> Mode | None:
        for step in ascent(problem, start):
            if start.displaced and _is_known(known, step.theta, step.auxiliary_mode, np.zeros(0)):
                return None
        return Mode(problem, step)

    def further(mode: Mode) -> Iterator[Start]:
        yield from _starts_against_priors(mode)
        here = mode.position
        for theta, free in starts.displaced_values(problem, here.theta, here.auxiliary_free):
            yield Start(theta, free, displaced=True)

    return _search([starts.default_start(problem), *starts.robust_starts(problem)], climb, further)


def _start_at(mode: Mode) -> Start:
    return Start(mode.position.theta, mode.position.auxiliary_free)


def _starts_against_priors(mode: Mode) -> list[Start]:
    """Where a Student-t prior may hold or yield otherwise than at this mode."""
    estimates = conflict.other_estimates(mode.problem, mode.approximation)
    return [Start(theta, mode.position.auxiliary_free) for theta in estimates]


def _is_known(modes: Sequence[Mode], theta: Array, auxiliary_free: Array, sds: Array) -> bool:
    return any(mode.is_near(Position(theta, auxiliary_free, sds), _SAME_BASIN) for mode in modes)


def _are_one(first: Mode, second: Mode) -> bool:
    return bool(first.squared_distance(second.position) <= _SAME_MODE**2)


def _distinct(modes: list[Mode]) -> list[Mode]:
    """The heaviest of each set that are one mode, the heaviest first. Those beyond a bound on a
    coefficient count only if there is no other."""
    modes = [mode for mode in modes if mode.problem.prior.allows(mode.position.theta)] or modes
    kept: list[Mode] = []
    for mode in sorted(modes, key=lambda mode: -mode.log_mass) if len(modes) > 1 else modes:
        if not any(_are_one(other, mode) for other in kept):
            kept.append(mode)
    return kept


def _heaviest(found: list[Mode]) -> tuple[Mode, tuple[Region, ...]]:
    """The main mode, and the regions that the draws must reach if there are several."""
    main, *others = modes = _distinct(found)
    if not others:
        return main, ()

    def nearer(mode: Mode, other: Mode, standard: Draws) -> Array:
        draws = mode.position_of(standard)
        return mode.squared_distance(draws) < other.squared_distance(draws)

    remedy = f"{_REMEDY} {_REMEDY_WITH_GROUPS}" if main.problem.model.groups else _REMEDY
    shares = special.softmax([mode.log_mass for mode in modes])
    pairs = zip(shares, modes, [others[0], *[main] * len(others)], strict=True)
    return main, tuple(
        Region(share, partial(nearer, mode, other), second_mode(mode.beside(other), remedy))
        for share, mode, other in pairs
    )
