"""Where the searches for a mode begin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stanreg._families.measurements import SkewNormal
from stanreg._inference.identifiability.identification import refuse_ties
from stanreg._inference.laplace import trimmed
from stanreg._model.problem import Problem
from stanreg._types import Array

_STARTING_SKEW = 3.0
_FAR = 3  # on the free scale of a family's parameter: a factor of 20 in sigma, phi or the odds
_LEAST_DISPLACED, _WORK = 6, 2e8  # scalars; and multiplications in one step of all their searches


@dataclass(frozen=True)
class Start:
    """If it is `displaced`, its hyperparameters are far from those that suit `theta`. They are
    then held until the coefficients have adapted, or they would only fall back."""

    theta: Array
    family_free: Array
    displaced: bool = False
    # Of a multilevel model, the other free values, in the coordinates of its arrangement.
    learned_free: Array | None = None
    eta: Array | None = None  # with its effects and smooths
    held: bool = False  # the hyperparameters are not to move at all


def default_start(problem: Problem) -> Start:
    """No effects, and the mean of the outcome."""
    theta, observed, family = np.zeros(problem.size), problem.observed, problem.family
    if isinstance(family, SkewNormal) and problem.n_rows > problem.size + 2:
        return _skewed_start(problem)
    if problem.prior.n_intercepts == 1 and not problem.additive:
        mean = family.typical_mean(observed.y, observed.trials, observed.weights)
        offset = observed.offset.mean()
        if family.link.multiplicative:  # the logarithm of the mean exposure
            offset = np.logaddexp.reduce(observed.offset) - np.log(len(observed.y))
        theta[0] = family.link.apply(mean) - offset
    return Start(theta, problem.own.start())


def _skewed_start(problem: Problem) -> Start:
    """A skew of zero is a stationary point whatever the data, so a search would stay there."""
    theta = np.linalg.lstsq(problem.quadratic.R, problem.quadratic.u, rcond=1e-6)[0]
    residuals, weights = problem.observed.y - problem.eta(theta), problem.observed.weights
    residuals -= np.average(residuals, weights=weights)
    sd = np.sqrt(np.average(residuals**2, weights=weights)) or 1
    skew = np.copysign(_STARTING_SKEW, weights @ residuals**3)
    return Start(theta, problem.own.start(sigma=np.log(sd), skew=skew))


def can_set_rows_aside(problem: Problem) -> bool:
    return problem.family.heavy_tailed and not problem.model.design.roles.se


def uncensored(problem: Problem) -> Problem:
    return (
        problem if problem.uncensored.all() else problem.of_rows(np.flatnonzero(problem.uncensored))
    )


def robust_starts(problem: Problem) -> list[Start]:
    """Under heavy tails there is a mode for each set of rows that can be called outliers."""
    if not can_set_rows_aside(problem):
        return []
    rows = uncensored(problem)
    if rows.n_observations <= len(problem.model.population.terms.coefficients) + 1:
        return []
    fits = trimmed.trimmed_fits(rows)
    refuse_ties(rows, trimmed.exactly_fitted(rows, fits[0]))
    return [
        Start(fit.theta, problem.own.start(sigma=np.log(fit.scale)))
        for fit in trimmed.cauchy_modes(rows, fits)
    ]


def displaced_family_values(problem: Problem, free: Array) -> Iterator[Array]:
    """The free values of the family's scalars at a mode, with each in turn far to either side,
    and with all the slopes of a parameter's formula turned round.

    A constant sigma only sets the unit of the rest. An ordinal model's log likelihood is concave in
    its cuts. Neither is displaced. Where the scalars are very many, the largest go first.
    """
    if problem.model.cut_names:
        return
    reach = np.zeros(len(free))  # about the largest size of each one's column
    for parameter in problem.own.parameters:
        if parameter.scalar != problem.sigma:
            squares = parameter.X**2
            fourth, second = (squares**2).sum(axis=0), squares.sum(axis=0)
            reach[parameter.places] = np.sqrt(fourth / np.maximum(second, 1e-300))
        if len(slopes := np.arange(len(free))[parameter.places][1:]) > 1:
            yield np.where(np.isin(np.arange(len(free)), slopes), -free, free)
    is_constant = np.isin(np.arange(len(free)), [p.places.start for p in problem.own.parameters])
    sizes = np.where(is_constant, np.inf, np.abs(free) * reach)
    affordable = int(_WORK / problem.n_rows / (problem.size + len(free)) ** 2)
    places = [place for place in np.argsort(-sizes).tolist() if reach[place]]
    for place in places[: max(affordable, _LEAST_DISPLACED)]:
        for side in (-_FAR, _FAR):
            # The far side of zero is where a slope or a skew has its mirror image.
            origin = min(free[place], 0) if side < 0 else max(free[place], 0)
            yield np.where(np.arange(len(free)) == place, origin + side / reach[place], free)
