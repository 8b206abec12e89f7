"""Student-t priors that the data contradict.

The posterior can then have two modes for each such prior: in one the prior holds, and in the other
it yields to the data. A Student-t is a normal whose SD is its scale times exp(local), for a hidden
`local`. That is near zero where the prior holds, and large where it yields.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._algebra.one_coefficient import OneCoefficient
from stanreg._algebra.quadratic import column_norms
from stanreg._algebra.quadrature import bulk_grid, log_integral
from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates import curve
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.conjugate import residual_sd
from stanreg._inference.modes.regions import Region, coefficient_in_words, second_mode
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._probability.distributions import StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import RootInverseGamma
from stanreg._types import Array

_SURPRISE = 4  # prior predictive standard deviations
_MOST_TRIED = 20  # priors that are switched one at a time, at the cost of a decomposition each
_WORK = 2.5e9  # the cubes of those decompositions' sizes, added up
_NEGLIGIBLE = 8  # a state this far below the best in log density is not looked at further
_IN_THE_TAIL = 2.7  # scales from a prior's centre
_EM_STEPS = 10
_REMEDY = "A prior and the data contradict each other: check the prior, or widen it."


@dataclass(frozen=True)
class _State:
    """The posterior given `local`."""

    local: Array
    log_density: float  # of local, with all else integrated out
    sigma: float
    spectrum: Spectrum

    @property
    def theta(self) -> Array:
        return self.spectrum.mean(1, self.sigma)


@dataclass(frozen=True)
class Conflict:
    """The heaviest mode, the prior whose other state comes closest to it, and such states."""

    local: Array
    theta: Array
    sigma: float
    contradicted_index: int | None
    regions: tuple[Region, ...]


def can_be_guided(problem: Problem) -> bool:
    """Whether every prior is a normal given its own hidden scale, as the mixture programs need."""
    return problem.prior.proper and not problem.prior.shrinkage


def analyse(problem: Problem, approximation: Approximation) -> Conflict | None:
    if not (can_be_guided(problem) and _tails_matter(problem, approximation)):
        return None
    best, switched, others = _states(problem, approximation)
    closest = max(switched, key=lambda index: switched[index].log_density, default=None)
    regions = _regions(problem, approximation, best, [*switched.values(), *others])
    return Conflict(best.local, best.theta, best.sigma, closest, regions)


def other_estimates(problem: Problem, approximation: Approximation) -> list[Array]:
    """Where to search for more modes, if the posterior given the hidden scales is not normal."""
    if not _tails_matter(problem, approximation):
        return []
    best, switched, others = _states(problem, approximation)
    close = [s for s in switched.values() if s.log_density > best.log_density - _NEGLIGIBLE]
    return [state.theta for state in [best, *close, *others]] if switched else []


def guided_scale(
    problem: Problem, approximation: Approximation, local: Array, index: int
) -> tuple[Hyperparameter, curve.Curve]:
    """One prior's hidden SD as a hyperparameter, and a curve for it and the auxiliary parameters.

    Sampling it along its own quantiles closes the valley between the two modes.
    """
    prior, n, sigma = problem.prior, problem.n_observations, problem.sigma
    df, scale = prior.df[index], prior.scale[index]
    hidden = Hyperparameter("guided_scale", RootInverseGamma(df / 2, df * scale**2 / 2))
    prior_sd = prior.scale * np.exp(local)
    one = OneCoefficient.of(approximation.quadratic, prior.location, prior_sd, index)

    def log_density(log_sd: Array, log_sigma: Array) -> Array:
        peak, precision, estimate = one.likelihood(log_sigma, n)
        inflation = 1 + precision * np.exp(2 * log_sd)
        evidence = peak - 0.5 * (np.log(inflation) + precision * estimate**2 / inflation)
        return evidence + hidden.log_density(log_sd)

    if sigma is None:
        path = curve.along_quantiles(hidden.name, lambda log_sd: log_density(log_sd, np.zeros(1)))
    else:
        _, precision, estimate = one.likelihood(np.log([approximation.sigma]), n)
        information = precision * approximation.sigma**2

        def given_ratio(log_ratio: Array) -> tuple[curve.LogDensity, Array]:
            misfit = information * estimate**2 / (1 + information * np.exp(2 * log_ratio))
            variance = (one.rss + misfit) / n + (approximation.sigma / 100) ** 2
            return (
                lambda x: log_density(x + log_ratio, x) + sigma.log_density(x),
                0.5 * np.log(variance),
            )

        path = curve.along_ratio((sigma.name, hidden.name), given_ratio)
    hyperparameters = problem.auxiliary
    rest = [k for k, hyperparameter in enumerate(hyperparameters) if hyperparameter != sigma]
    root = approximation.auxiliary_root[np.ix_(rest, rest)]
    names = [hyperparameters[k].name for k in rest]
    return hidden, path.with_normal(names, approximation.auxiliary_mode[rest], root)


def _tails_matter(problem: Problem, approximation: Approximation) -> bool:
    """Whether a Student-t prior may be too unlike a normal to be whitened as one."""
    prior = problem.prior
    if any(isinstance(chosen.prior, StudentT) for chosen in prior.chosen.values()):
        return True
    if not can_be_guided(problem):
        return False
    # The data lie far outside what the prior predicts, even if sigma could grow to hide it.
    least_squares_sigma = residual_sd(problem) if problem.conjugate else None
    sigma = least_squares_sigma or approximation.sigma
    # However tight a prior of the user's is, only a large miss can push others into their tails.
    prior_sd = np.maximum(prior.scale, np.abs(prior.location) + 2.5)
    spectrum = Spectrum.of(approximation.quadratic, prior.location, prior_sd)
    surprising = np.abs(spectrum.u) > _SURPRISE * np.hypot(spectrum.d, sigma)
    # Along a redundant direction, such as a category's sum of effects, u is only a residual.
    return bool((surprising & (spectrum.d > 1e-10 * spectrum.d.max())).any())


def _states(
    problem: Problem, approximation: Approximation
) -> tuple[_State, dict[int, _State], list[_State]]:
    """The best state that switching priors one at a time finds, the state with each of those
    priors switched back, and the two in which all priors hold and all yield."""
    distance = _distance_if_yielded(problem, approximation)
    yielded = _likeliest_local(problem, distance)
    extremes = [_state(problem, approximation, local) for local in (yielded, 0 * yielded)]
    best = max(extremes, key=lambda state: state.log_density)
    affordable = int(min(_MOST_TRIED, _WORK / problem.size**3))
    switched = {}
    for index in np.argsort(-distance)[: min(affordable, np.sum(distance > _IN_THE_TAIL))].tolist():
        local = best.local.copy()
        local[index] = yielded[index] - local[index]
        other = _state(problem, approximation, local)
        best, switched[index] = (
            (other, best) if other.log_density > best.log_density else (best, other)
        )
    return best, switched, [state for state in extremes if state is not best]


def _distance_if_yielded(problem: Problem, approximation: Approximation) -> Array:
    """Let every Student-t give way by far, and see how many scales away the estimates then lie."""
    prior, quadratic = problem.prior, approximation.quadratic
    largest_effect = np.linalg.norm(quadratic.u) / column_norms(quadratic.R)
    wide = np.log1p(3 * (largest_effect + np.abs(prior.location)) / prior.scale)
    theta = _state(problem, approximation, wide * prior.is_student_t).theta
    return (
        np.abs(np.clip(theta, *prior.bounds.T) - prior.location) / prior.scale * prior.is_student_t
    )


def _likeliest_local(problem: Problem, distance: Array) -> Array:
    """Given each coefficient's distance from its prior's centre, in scales."""
    df = problem.prior.df
    return 0.5 * np.log((df + distance**2) / (df + 1)) * problem.prior.is_student_t


def _state(problem: Problem, approximation: Approximation, local: Array) -> _State:
    prior, sigma = problem.prior, problem.sigma
    prior_sd, others = prior.scale * np.exp(local), ~prior.is_student_t
    prior_sd[others] = approximation.prior_precision[others] ** -0.5
    spectrum = Spectrum.of(approximation.quadratic, prior.location, prior_sd)
    log_prior = -float(prior.df * prior.is_student_t @ (local + 0.5 * np.exp(-2 * local)))
    if not (sigma and problem.conjugate):
        log_sigma = np.log(approximation.sigma)
        log_evidence = float(spectrum.log_evidence(np.array(log_sigma), 0))
        return _State(local, log_prior + log_evidence, approximation.sigma, spectrum)
    n = problem.n_observations
    x, joint = bulk_grid(lambda x: sigma.log_density(x) + spectrum.log_evidence(x, n), 60)
    return _State(local, log_prior + log_integral(x, joint), np.exp(x[np.argmax(joint)]), spectrum)


def _climb(problem: Problem, approximation: Approximation, state: _State) -> _State:
    """To the nearest mode of `local`, by the EM algorithm."""
    prior = problem.prior
    for _ in range(_EM_STEPS):
        size = np.hypot(state.theta - prior.location, state.spectrum.beta_sd(1, state.sigma))
        state = _state(problem, approximation, _likeliest_local(problem, size / prior.scale))
    return state


def _regions(
    problem: Problem, approximation: Approximation, best: _State, others: list[_State]
) -> tuple[Region, ...]:
    close = [
        state
        for state in others
        if state.log_density > best.log_density - _NEGLIGIBLE
        and np.abs(state.local - best.local).max() > 1
    ]
    if not (close and problem.conjugate):
        return ()
    main = _climb(problem, approximation, best)
    modes = [_climb(problem, approximation, state) for state in close]
    modes = [mode for mode in modes if np.abs(mode.local - main.local).max() > 1]
    return tuple(_region(problem, mode, main) for mode in modes if problem.prior.allows(mode.theta))


def _region(problem: Problem, mode: _State, main: _State) -> Region:
    """Its region is its side of the midpoint, in every coefficient whose prior changes."""
    changed = np.abs(mode.local - main.local) > 1
    there, here = mode.theta[changed], main.theta[changed]

    def contains(draws: Draws) -> Array:
        return np.all(
            (problem.theta_of(draws)[:, changed] - (there + here) / 2) * (there - here) > 0, axis=1
        )

    return Region(
        share=float(special.expit(mode.log_density - main.log_density)),
        contains=contains,
        description=second_mode(coefficient_in_words(problem, mode.theta, main.theta), _REMEDY),
    )
