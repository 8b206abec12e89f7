"""The Laplace fit of a multilevel model, from which its programs get their coordinates.

The hyperparameters are estimated under a Gaussian working model, in turn with Fisher scoring, as in
penalised quasi-likelihood (Breslow and Clayton 1993). For the Gaussian family it is the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse, special

from stanreg._algebra.quadratic import Quadratic, rows_with_gram
from stanreg._errors import DataError, ExactFitError
from stanreg._inference.coordinates.curve import Curve, straight
from stanreg._inference.laplace import auxiliary
from stanreg._inference.laplace.approximation import (
    Approximation,
    has_laplace_prior,
    normal_prior_spectrum,
)
from stanreg._inference.laplace.auxiliary import ConditionalShift
from stanreg._inference.laplace.multilevel.arrangement import Arrangement
from stanreg._inference.laplace.multilevel.coordinates import Coordinates
from stanreg._inference.laplace.multilevel.correlated import VisitRows
from stanreg._inference.laplace.multilevel.equations import Equations
from stanreg._inference.laplace.multilevel.working_model import Solution, WorkingModel
from stanreg._inference.laplace.newton import LONGEST_MOVE, Step, climb, last
from stanreg._inference.laplace.starts import ADAPTED, MOST_ADAPTING_STEPS, Start, held_scores
from stanreg._model.derivatives import Derivatives, WorkingRows
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_ROUNDS = 25
_SETTLED = 0.9  # standard errors of a hyperparameter, whose mode is only a rough guide
_FLAT_SD = 1e4  # on the standardised scale
_NO_NOISE = 3e-7  # a sigma this small, beside the outcome, is rounding error in the cross products
_ROUNDING = 1e-13  # the same in the rows


@dataclass(frozen=True, eq=False)
class LaplaceFit:
    working: WorkingModel
    free: Array  # the hyperparameters' mode
    root: Array  # lower triangular, of their covariance
    solution: Solution
    eta: Array
    shift: ConditionalShift | None

    @property
    def arrangement(self) -> Arrangement:
        return self.working.arrangement

    @property
    def theta(self) -> Array:
        return self.arrangement.prior.location + self.solution.delta

    @property
    def curve(self) -> Curve:
        return straight(self.working.coordinates.names, self.free, self.root)

    def log_mass(self) -> float:
        """By Laplace's method, up to a constant that all the modes share."""
        problem, solution = self.arrangement.problem, self.solution
        coordinates = self.working.coordinates
        auxiliary_free = self.free[: len(problem.auxiliary)]
        equations, prior = self.working.equations, self.arrangement.prior
        effects_penalty = equations.effects_penalty(solution.reduced, solution.delta)
        scales = solution.prior_sd / self.working.normal_prior_sd
        pairs = zip(prior.coefficients, self.theta / scales, strict=True)
        height = sum(float(each.log_density(x)) for each, x in pairs)
        eta, y = self.eta, problem.observed.y
        if residuals := self.arrangement.residuals:  # their determinant is in the solution's
            eta = y - residuals.working_rows(coordinates.signed(self.free)).mixed(y - eta)
        height += problem.log_likelihood(eta, auxiliary_free)
        height += coordinates.log_prior(self.free)
        height -= 0.5 * effects_penalty / solution.sigma**2
        log_volume = np.log(self.working.normal_prior_sd).sum() - 0.5 * solution.log_det
        # An SD's free value takes either sign, so a mode that is clear of zero has a twin.
        clearance = np.abs(self.free) / np.linalg.norm(self.root, axis=1)
        log_volume += np.log1p(special.erf(clearance[coordinates.sds] / 2)).sum()
        return float(height + log_volume + np.log(np.diag(self.root)).sum())

    def start_at(self, free: Array, displaced: bool = False) -> Start:
        """For a search from other free values, which are in this fit's coordinates."""
        problem, n_auxiliary = self.arrangement.problem, len(self.arrangement.problem.auxiliary)
        _, free = self.working.coordinates.with_units(self.arrangement.coordinates.units, free)
        return Start(
            self.theta[: problem.size], free[:n_auxiliary], displaced, free[n_auxiliary:], self.eta
        )

    def held_at(self, free: Array) -> "LaplaceFit":
        """The fit of the coefficients and the effects at these hyperparameters."""
        start = replace(self.start_at(free), held=True)
        fit = fit_laplace(self.arrangement, start, lambda *_: False)
        assert fit is not None
        return fit

    def rearranged(self) -> "LaplaceFit":
        """As suits the sampler, now that the SDs are known."""
        arrangement = self.arrangement.with_larger_part_eliminated(
            self.working.coordinates.signed(self.free)
        )
        if arrangement is self.arrangement:
            return self
        start = replace(self.start_at(self.free), held=True)
        held = fit_laplace(arrangement, start, lambda *_: False)
        assert held is not None
        return held

    def of_population(self) -> Approximation:
        """For the population terms alone, with all the other blocks integrated out."""
        problem, solution = self.arrangement.problem, self.solution
        size, n_auxiliary = problem.size, len(problem.auxiliary)
        gram = solution.reduced.gram.copy()
        others = np.arange(size, len(gram) - 1)
        gram[others, others] += (solution.sigma / solution.prior_sd[others]) ** 2
        kept = np.r_[np.arange(size), len(gram) - 1]
        explained = np.linalg.solve(gram[np.ix_(others, others)], gram[np.ix_(others, kept)])
        rows = rows_with_gram(gram[np.ix_(kept, kept)] - gram[np.ix_(kept, others)] @ explained)
        rows[:, -1] += rows[:, :-1] @ problem.prior.location
        quadratic = Quadratic.from_rows(rows)
        spectrum = normal_prior_spectrum(problem, quadratic, solution.sigma, self.theta[:size])
        scale = (
            solution.prior_sd[size - 1] / spectrum.prior_sd[-1] if problem.prior.shrinkage else 1
        )
        family = self.free[:n_auxiliary], self.root[:n_auxiliary, :n_auxiliary]
        return Approximation(quadratic, spectrum, self.curve, *family, solution.sigma, scale)


def fit_laplace(
    arrangement: Arrangement, start: Start, is_known: Callable[[Array, Array, Array], bool]
) -> LaplaceFit | None:
    """The mode that is reached from `start`. None as soon as `is_known` says, of theta, the
    auxiliary parameters' free values and the SDs, that they are those of a mode that was found
    before."""
    problem, coordinates = arrangement.problem, arrangement.coordinates
    n_auxiliary, free = len(problem.auxiliary), coordinates.first_guess()
    free[:n_auxiliary] = start.auxiliary_free
    if start.learned_free is not None:
        free[n_auxiliary:] = start.learned_free
    theta = np.r_[start.theta, np.zeros(arrangement.X.shape[1] - problem.size)]
    first = _Round(
        coordinates, free, theta, problem.eta(start.theta) if start.eta is None else start.eta
    )
    if start.displaced:
        step_at = partial(_step, arrangement, first, held=True, adapting=True)
        first = last(climb(first.eta, step_at, ADAPTED / 5, MOST_ADAPTING_STEPS))
        first = _Round(first.coordinates, first.free, first.theta, first.eta)
    step_at = partial(_step, arrangement, first, held=start.held)
    for found in climb(first.eta, step_at, most_steps=_MOST_ROUNDS):
        sds = np.abs(found.coordinates.signed(found.free)[coordinates.sds])
        if is_known(found.theta[: problem.size], found.free[:n_auxiliary], sds):
            return None
    return _with_covariance(found)


@dataclass(frozen=True, eq=False)
class _Round:
    """Where a round of the fit has come to."""

    coordinates: Coordinates
    free: Array
    theta: Array
    eta: Array
    working: WorkingModel | None = None
    solution: Solution | None = None
    spread: Array | None = None  # of the hyperparameters that the working model estimates


def _step(
    arrangement: Arrangement,
    first: _Round,
    eta: Array,
    previous: _Round | None,
    held: bool,
    adapting: bool = False,
) -> Step[_Round]:
    """`held` keeps the hyperparameters where they are, and `adapting` all the auxiliary
    parameters."""
    problem, before = arrangement.problem, previous or first
    free, n_auxiliary, varied = before.free.copy(), len(problem.auxiliary), _varied(arrangement)
    if residuals := arrangement.residuals:
        if isinstance(residuals, VisitRows) and not held:
            free = residuals.scored(before.coordinates, free, eta)[0]
        rows = residuals.working_rows(before.coordinates.signed(free))
    elif problem.gaussian:
        rows = WorkingRows(problem.observed.y, problem.observed.weights)
    else:
        derivatives = Derivatives(problem, eta, free[:n_auxiliary])
        of_etas, of_free = derivatives.tilt(_leverage(derivatives, None if adapting else previous))
        if n_auxiliary and not held:
            derivatives = auxiliary.conditional_mode(problem, eta, free[:n_auxiliary], of_free)
            free[:n_auxiliary] = derivatives.free
        derivatives.refuse_noiseless()
        rows = derivatives.working_rows(
            held_scores(derivatives) if adapting else derivatives.scores + of_etas
        )
    is_exact = problem.gaussian and not isinstance(residuals, VisitRows)
    reused = before.working if is_exact else None
    equations = reused.equations if reused else Equations.of(arrangement, rows)
    sigma = problem.noise(free[:n_auxiliary])
    equations = equations.turned(before.coordinates.signed(free), sigma)
    coordinates, free = before.coordinates.with_units(
        _sd_units(equations, before.coordinates, free, sigma), free
    )
    working = WorkingModel(
        equations, coordinates, _normal_prior_sd(arrangement, before.theta, sigma)
    )
    spread, moved = None, 0.0
    if not held:
        spread = working.spreads(free, varied, before.spread)
        start, free = free, working.mode(free, varied, spread)
        moved = np.max(np.abs(free - start)[varied] / spread, initial=0)
    solution = working.solve(free)
    working = replace(working, equations=(equations := working.equations_at(free)))
    _refuse_vanishing_noise(arrangement, solution)
    theta = arrangement.prior.location + solution.delta
    effects = equations.fitted_effects(solution.reduced, np.r_[-solution.delta, 1][:, None])
    change = problem.offset + arrangement.X @ theta + effects[:, 0] - eta
    # The step's length is the largest change of a row's eta, in units of that row's noise.
    length = np.max(np.abs(rows.mixed(change)) * np.sqrt(rows.weights)) / solution.sigma
    widening = np.log(_normal_prior_sd(arrangement, theta, sigma) / working.normal_prior_sd)
    widened = np.abs(widening[arrangement.prior.is_student_t]).max(initial=0)
    settled = adapting or (previous is not None and moved < _SETTLED and widened < _SETTLED / 9)
    change = _damped(problem, change)
    found = _Round(coordinates, free, theta, eta + change, working, solution, spread)
    return Step(found, change, 0 if is_exact else length, settled)


def _with_covariance(found: _Round) -> LaplaceFit:
    working, solution, free = found.working, found.solution, found.free
    assert working is not None and solution is not None
    arrangement, problem = working.arrangement, working.arrangement.problem
    root, shift, varied = np.zeros((len(free), len(free))), None, _varied(arrangement)
    if (count := len(problem.auxiliary)) and not problem.gaussian:
        precision = working.equations.gram[:-1, :-1] / solution.sigma**2
        with np.errstate(all="ignore"):
            rows = Derivatives(problem, found.eta, free[:count])
            root[:count, :count], shift = auxiliary.root_and_shift(
                problem,
                rows.free,
                rows.auxiliary_curvature
                + auxiliary.prior_derivatives(problem.auxiliary_log_prior, rows.free)[1],
                rows.cross_curvature(arrangement.X),
                precision + np.diag(solution.prior_sd**-2),
                arrangement.follows_hyperparameters,
            )
    if isinstance(visits := arrangement.residuals, VisitRows):
        curvature = visits.scored(working.coordinates, free, found.eta)[1]
        root[np.ix_(visits.places, visits.places)] = np.linalg.cholesky(np.linalg.inv(curvature))
    spread = working.spreads(free, varied, working.spreads(free, varied, found.spread))
    root[np.ix_(varied, varied)] = working.covariance_root(free, varied, spread)
    return LaplaceFit(working, free, root, solution, found.eta, shift)


def _varied(arrangement: Arrangement) -> Array:
    """The places of the hyperparameters that the working model estimates."""
    problem, places = arrangement.problem, np.arange(len(arrangement.coordinates.names))
    if isinstance(arrangement.residuals, VisitRows):
        return np.setdiff1d(places, arrangement.residuals.places)
    return places[0 if problem.gaussian else len(problem.auxiliary) :]


def _leverage(rows: Derivatives, previous: _Round | None) -> Array:
    problem = rows.problem
    if not (previous and previous.working and previous.solution and problem.family.parameters):
        return np.zeros(problem.n_rows)
    equations, solution = previous.working.equations, previous.solution
    reduced, arrangement = solution.reduced, equations.arrangement
    covariances = [reduced.eliminated_covariance, *(f.posterior[0] for f in reduced.sampled)]
    if not problem.model.predicted:
        information = [equations.eliminated_information, *(f.information for f in reduced.sampled)]
        of_effects = sum(np.sum(c * h) for c, h in zip(covariances, information, strict=True))
        of_theta = np.linalg.solve(solution.root @ solution.root.T, reduced.gram[:-1, :-1])
        return auxiliary.even_leverage(problem, of_effects + np.trace(of_theta))
    means, columns = slice(None, None, problem.n_etas), np.eye(len(solution.delta) + 1)[:, :-1]
    X = arrangement.X - equations.fitted_effects(reduced, columns)  # what effects cannot mimic
    variances = np.sum((X[means] @ np.linalg.inv(solution.root).T) ** 2, axis=1)
    rotations = [equations.eliminated_rotation, *equations.sampled_rotations]
    factors = [arrangement.eliminated, *arrangement.sampled]
    for factor, covariance, rotation in zip(factors, covariances, rotations, strict=True):
        if factor is None:
            continue
        Z = factor.columns[means]
        covariance = covariance if rotation is None else np.tensordot(rotation**2, covariance, 1)
        variances += np.einsum("na,nab,nb->n", Z, covariance[factor.codes[means]], Z)
    return auxiliary.leverage_of(rows, variances * solution.sigma**2)


def _damped(problem: Problem, change: Array) -> Array:
    """Each row is held back on its own, so one group that overshoots does not slow the others."""
    damped = np.clip(change, -LONGEST_MOVE, LONGEST_MOVE)
    if problem.additive:
        damped[:: problem.n_etas] = change[:: problem.n_etas]
    # Under heavy tails a full step of scoring can be twice as long as it should.
    return 0.7 * damped if problem.family.heavy_tailed else damped


def _normal_prior_sd(arrangement: Arrangement, theta: Array, sigma: float) -> Array:
    problem, prior = arrangement.problem, arrangement.prior
    sd = prior.normal_prior_sd(theta)
    if not problem.prior.proper:
        sd[prior.is_flat] = _FLAT_SD * (1 + sigma + np.abs(theta[prior.is_flat]))
    if has_laplace_prior(problem):
        sd[problem.prior.unshrunk : problem.size] *= np.sqrt(2)  # the SD of a Laplace
    return sd


def _sd_units(equations: Equations, coordinates: Coordinates, free: Array, sigma: float) -> Array:
    """The standard error of a typical effect, below which the data cannot tell an SD from zero."""
    arrangement, spectral = equations.arrangement, coordinates.spectral
    information = np.zeros(len(free) + len(spectral.sds) + 1)
    np.maximum.at(information, arrangement.scale_place, np.diag(equations.gram)[:-1])
    by_factor = [equations.eliminated_information] * bool(arrangement.eliminated)
    for factor, levels in zip(
        arrangement.factors, by_factor + equations.sampled_information, strict=True
    ):
        information[factor.covariance.sds] = np.einsum("jaa->a", levels) / len(levels)
    np.maximum.at(
        information, spectral.sds, information[len(free) : -1] * spectral.multiples(free) ** 2
    )
    errors = sigma / np.sqrt(np.maximum(information[coordinates.sds], 1e-300))
    prior_scales = [coordinates.hyperparameters[place].prior_median for place in coordinates.sds]
    return np.minimum(errors, prior_scales)


def _refuse_vanishing_noise(arrangement: Arrangement, solution: Solution) -> None:
    problem = arrangement.problem
    y, name = problem.observed.y, problem.model.design.outcome.name
    if not problem.sigma or solution.sigma >= _NO_NOISE * np.sqrt(np.mean(y**2)):
        return
    # The cross products cannot tell a tiny sigma from none, and the rows themselves can.
    columns = sparse.hstack([sparse.csr_array(arrangement.X), *(f.Z for f in arrangement.factors)])
    residuals = y
    for _ in range(2):
        estimate = sparse.linalg.lsmr(columns, residuals, atol=1e-14, btol=1e-14, maxiter=500)[0]
        residuals = residuals - columns @ estimate
    share = np.linalg.norm(residuals) / np.linalg.norm(y)
    if problem.family.heavy_tailed and share > 10 * _NO_NOISE:
        raise ExactFitError(
            f"The posterior is improper: the terms can fit most rows of {name!r} exactly, and the "
            "Student-t family takes the rest for outliers. Use fewer terms, or the Gaussian family."
        )
    if share > _ROUNDING:
        raise DataError(
            f"The scatter of {name!r} around the terms is {share:.1g} of its whole spread, and "
            f"with group-level terms or smooths the limit is {_NO_NOISE:g}. Fit the groups as "
            "a category, with C(), or a curve with cr()."
        )
    raise ExactFitError(
        f"The posterior is improper: the terms fit {name!r} exactly, so sigma goes to zero. If the "
        "outcome has one value in each group, keep one row a group and leave the group-level term "
        "out."
    )
