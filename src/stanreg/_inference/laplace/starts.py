"""Where the searches for a mode begin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stanreg._families.measurements import SkewNormal
from stanreg._inference.identifiability.identification import refuse_ties
from stanreg._inference.laplace import trimmed
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._types import Array

ADAPTED, MOST_ADAPTING_STEPS = 1.5, 6  # the former in standard errors
_STARTING_SKEW = 3.0
_FAR = 3  # on the free scale of a family's parameter: a factor of 20 in sigma, phi or the odds
_LEAST_DISPLACED, _WORK = 6, 2e8  # values; and multiplications in one step of all their searches


@dataclass(frozen=True)
class Start:
    """If it is `displaced`, its hyperparameters are far from those that suit `theta`. They are
    then held until the coefficients have adapted, or they would only fall back."""

    theta: Array
    auxiliary_free: Array
    displaced: bool = False
    # Of a multilevel model, the other free values, in the coordinates of its arrangement.
    learned_free: Array | None = None
    eta: Array | None = None  # with its effects and smooths
    held: bool = False  # the hyperparameters are not to move at all


def default_start(problem: Problem) -> Start:
    """No effects, and the mean of the outcome."""
    theta, observed, family = (
        np.zeros(problem.model.population.basis.size),
        problem.observed,
        problem.family,
    )
    if isinstance(family, SkewNormal) and problem.n_rows > problem.size + 2:
        return _skewed_start(problem)
    if problem.model.population.prior.n_intercepts == 1 and not problem.additive:
        mean = family.typical_mean(observed.y, observed.trials, observed.weights)
        offset = observed.offset.mean()
        if family.link.multiplicative:  # the logarithm of the mean exposure
            offset = np.logaddexp.reduce(observed.offset) - np.log(len(observed.y))
        theta[0] = family.link.apply(mean) - offset
    return start_with(problem, theta)


def _skewed_start(problem: Problem) -> Start:
    """A skew of zero is a stationary point whatever the data, so a search would stay there."""
    theta = np.linalg.lstsq(problem.quadratic.R, problem.quadratic.u, rcond=1e-6)[0]
    residuals, weights = problem.observed.y - problem.mean_X @ theta, problem.observed.weights
    residuals -= np.average(residuals, weights=weights)
    sd = np.sqrt(np.average(residuals**2, weights=weights)) or 1
    skew = np.copysign(_STARTING_SKEW, weights @ residuals**3)
    return start_with(problem, theta, sigma=np.log(sd), skew=float(skew))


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
    in_intervals = problem.observed.weights @ (problem.two_sided & ~problem.uncensored)
    refuse_ties(rows, trimmed.exactly_fitted(rows, fits[0]), float(in_intervals))
    return [
        start_with(problem, fit.theta, sigma=np.log(fit.scale))
        for fit in trimmed.cauchy_modes(rows, fits)
        if fit.scale > 1e-4 or not in_intervals  # those rule out what fits a few rows exactly
    ]


def displaced_values(problem: Problem, theta: Array, free: Array) -> Iterator[tuple[Array, Array]]:
    """theta and the free values at a mode, with each auxiliary parameter or coefficient of one in
    turn far to either side, and with all the slopes of a parameter's formula turned round.

    A constant sigma only sets the unit of the rest. The log likelihood is concave in cuts and in a
    baseline. None of those is displaced. Where the coefficients are very many, the largest go
    first.
    """
    point, count = np.r_[theta, free], problem.of_mean.start
    places = np.arange(len(point))
    # About the largest size of each one's column.
    squares, reach = problem.X[:, :count] ** 2, np.zeros(len(point))
    reach[:count] = np.sqrt((squares**2).sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300))
    reach[problem.size :] = [
        each != problem.sigma and each.name not in problem.family.joint
        for each in problem.auxiliary
    ]
    sizes, moved = np.where(places < count, np.abs(point) * reach, np.inf), []
    for span in list(problem.slices.values())[:-1]:
        sizes[span.start] = np.inf
        if span.stop - span.start > 2:
            moved.append(np.where((span.start < places) & (places < span.stop), -point, point))
    most = max(int(_WORK / problem.n_rows / len(point) ** 2), _LEAST_DISPLACED)
    for place in [place for place in np.argsort(-sizes).tolist() if reach[place]][:most]:
        for side in (-_FAR, _FAR):
            # The far side of zero is where a slope or a skew has its mirror image.
            origin = min(point[place], 0) if side < 0 else max(point[place], 0)
            moved.append(np.where(places == place, origin + side / reach[place], point))
    yield from ((each[: problem.size], each[problem.size :]) for each in moved)


def held_scores(rows: Derivatives) -> Array:
    """Under these, a step of scoring leaves the auxiliary parameters' linear predictors alone."""
    if not rows.problem.model.predicted:
        return rows.scores
    of_mean = rows.information[:, 0]
    return (of_mean * (rows.scores[:: rows.problem.n_etas] / of_mean[:, 0])[:, None]).ravel()


def start_with(problem: Problem, mean: Array, **free_values: float) -> Start:
    """At the mean's coefficients, with zeros but for the auxiliary parameters that are named. The
    first coefficient of such a parameter's formula is its constant."""
    theta = np.r_[np.zeros(problem.of_mean.start), mean]
    for block, span in problem.slices.items():
        theta[span.start] += free_values.get(block.parameter, 0)
    free_values = {each.name: each.start for each in problem.family.parameters} | free_values
    return Start(theta, np.array([free_values[each.name] for each in problem.auxiliary]))
