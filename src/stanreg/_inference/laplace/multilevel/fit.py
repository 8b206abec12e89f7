"""The Laplace fit of a multilevel model, from which its programs get their coordinates.

The scalars are estimated under a Gaussian working model, in turn with Fisher scoring, as in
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
from stanreg._inference.laplace.approximation import (
    Approximation,
    has_laplace_prior,
    normal_prior_spectrum,
)
from stanreg._inference.laplace.multilevel.arrangement import Arrangement
from stanreg._inference.laplace.multilevel.coordinates import Coordinates
from stanreg._inference.laplace.multilevel.equations import Equations
from stanreg._inference.laplace.multilevel.working_model import Solution, WorkingModel
from stanreg._inference.laplace.own_mode import (
    Following,
    OwnMode,
    conditional_mode,
    cross_derivatives,
    root_and_following,
)
from stanreg._inference.laplace.scoring import even_leverage
from stanreg._inference.laplace.starts import Start
from stanreg._inference.laplace.working_rows import WorkingRows, working_rows
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_ROUNDS = 25
_MOST_ADAPTING_ROUNDS = 6
_SETTLED = 0.3  # standard errors
_LONGEST_STEP = 2  # of a row's linear predictor under a link, where the working model is local
_FIRST_SD = 0.5
_FLAT_SD = 1e4  # on the standardised scale
_NO_NOISE = 3e-7  # a sigma this small, beside the outcome, is rounding error in the cross products
_ROUNDING = 1e-13  # the same in the rows


@dataclass(frozen=True, eq=False)
class LaplaceFit:
    working: WorkingModel
    free: Array  # the scalars' mode
    root: Array  # lower triangular, of their covariance
    solution: Solution
    eta: Array
    following: Following | None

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
        family_free = self.free[: len(problem.own.scalars)]
        equations, prior = self.working.equations, self.arrangement.prior
        effects_penalty = equations.effects_penalty(solution.reduced, solution.delta)
        scales = solution.prior_sd / self.working.normal_prior_sd
        pairs = zip(prior.coefficients, self.theta / scales, strict=True)
        height = sum(float(each.log_density(x)) for each, x in pairs)
        height += problem.log_likelihood(self.eta, family_free)
        height += coordinates.log_prior(self.free, coordinates.signed(self.free))
        height -= 0.5 * effects_penalty / solution.sigma**2
        log_volume = np.log(self.working.normal_prior_sd).sum() - 0.5 * solution.log_det
        # An SD's free value takes either sign, so a mode that is clear of zero has a twin.
        clearance = np.abs(self.free) / np.linalg.norm(self.root, axis=1)
        log_volume += np.log1p(special.erf(clearance[coordinates.sds] / 2)).sum()
        return float(height + log_volume + np.log(np.diag(self.root)).sum())

    def start_at(self, free: Array, displaced: bool = False) -> Start:
        """For a search from other free values, which are in this fit's coordinates."""
        problem, n_family = self.arrangement.problem, len(self.arrangement.problem.own.scalars)
        _, free = self.working.coordinates.with_units(self.arrangement.coordinates.units, free)
        return Start(
            self.theta[: problem.size], free[:n_family], displaced, free[n_family:], self.eta
        )

    def held_at(self, free: Array) -> "LaplaceFit":
        """The fit of the coefficients and the effects at these scalars."""
        start = replace(self.start_at(free), held=True)
        fit = fit_laplace(self.arrangement, start, lambda *_: False)
        assert fit is not None
        return fit

    def of_population(self) -> Approximation:
        """For the population terms alone, with all the other blocks integrated out."""
        problem, solution = self.arrangement.problem, self.solution
        size, n_family = problem.size, len(problem.own.scalars)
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
        family = self.free[:n_family], self.root[:n_family, :n_family]
        return Approximation(quadratic, spectrum, self.curve, *family, solution.sigma, scale)


def fit_laplace(
    arrangement: Arrangement, start: Start, is_known: Callable[[Array, Array], bool]
) -> LaplaceFit | None:
    """The mode that is reached from `start`. None as soon as `is_known` says, of the family's free
    values and the SDs, that they are those of a mode that was found before."""
    problem, coordinates = arrangement.problem, arrangement.coordinates
    gaussian, n_family = problem.gaussian, len(start.family_free)
    varied = np.arange(0 if gaussian else n_family, len(coordinates.scalars))
    free = np.zeros(len(coordinates.scalars))
    free[:n_family], free[coordinates.sds] = start.family_free, np.arcsinh(_FIRST_SD)
    if start.learned_free is not None:
        free[n_family:] = start.learned_free
    theta = np.r_[start.theta, np.zeros(arrangement.X.shape[1] - problem.size)]
    eta = problem.eta(start.theta) if start.eta is None else start.eta
    if start.displaced:
        theta, eta = _adapted(arrangement, free, theta, eta)
        if n_family:
            free[:n_family] = _family_mode(problem, eta, free[:n_family], 0).free
    equations, spread, own = None, None, None
    for step in range(_MOST_ROUNDS):
        if equations is None or not gaussian:
            rows = _working_rows(problem, eta, free[:n_family])
            equations = Equations.of(arrangement, rows)
        sigma = problem.noise(free[:n_family])
        coordinates, free = coordinates.with_units(_sd_units(equations, coordinates, sigma), free)
        working = WorkingModel(equations, coordinates, _normal_prior_sd(arrangement, theta, sigma))
        spread = working.spreads(free, varied, spread)
        previous, free = free, free if start.held else working.mode(free, varied, spread)
        solution = working.solve(free)
        _refuse_vanishing_noise(arrangement, solution)
        theta = arrangement.prior.location + solution.delta
        change = _eta(working, solution) - eta
        eta = eta + _damped(problem, change)
        if n_family and not gaussian:
            own = _family_mode(problem, eta, free[:n_family], _fitted_df(working, solution))
            own = replace(own, free=start.family_free) if start.held else own
            free[:n_family] = own.free
        if is_known(free[:n_family], np.abs(coordinates.signed(free)[coordinates.sds])):
            return None
        moved = np.max(np.abs(free - previous)[varied] / spread, initial=0)
        misfit = _misfit(rows, change, solution)
        widening = np.log(_normal_prior_sd(arrangement, theta, sigma) / working.normal_prior_sd)
        settled = np.abs(widening[arrangement.prior.is_student_t]).max(initial=0) < _SETTLED / 3
        if step and settled and moved < 3 * _SETTLED and (gaussian or misfit < _SETTLED / 3):
            break
    assert spread is not None and equations is not None
    root, following = np.zeros((len(free), len(free))), None
    if own:
        precision = equations.gram[:-1, :-1] / sigma**2 + np.diag(solution.prior_sd**-2)
        follows = arrangement.is_unshrunk.copy()
        follows[arrangement.prior.bounded] = False
        with np.errstate(all="ignore"):
            cross_of = partial(cross_derivatives, problem, eta, own.free, arrangement.X)
            root[:n_family, :n_family], following = root_and_following(
                problem, own, cross_of, precision, follows
            )
    spread = working.spreads(free, varied, working.spreads(free, varied, spread))
    root[np.ix_(varied, varied)] = working.covariance_root(free, varied, spread)
    return LaplaceFit(working, free, root, working.solve(free), eta, following)


def _adapted(
    arrangement: Arrangement, free: Array, theta: Array, eta: Array
) -> tuple[Array, Array]:
    """theta and eta as they suit these scalars."""
    problem = arrangement.problem
    family_free = free[: len(problem.own.scalars)]
    for _ in range(_MOST_ADAPTING_ROUNDS):
        rows = _working_rows(problem, eta, family_free)
        normal_sd = _normal_prior_sd(arrangement, theta, problem.noise(family_free))
        working = WorkingModel(Equations.of(arrangement, rows), arrangement.coordinates, normal_sd)
        solution = working.solve(free)
        theta, change = arrangement.prior.location + solution.delta, _eta(working, solution) - eta
        eta = eta + _damped(problem, change)
        if _misfit(rows, change, solution) < _SETTLED:
            break
    return theta, eta


def _family_mode(problem: Problem, eta: Array, free: Array, fitted_df: float) -> OwnMode:
    with np.errstate(all="ignore"):
        return conditional_mode(problem, eta, free, even_leverage(problem, fitted_df))


def _misfit(rows: WorkingRows, change: Array, solution: Solution) -> float:
    """The largest change of a row's eta, in units of that row's noise."""
    return float(np.max(np.abs(rows.mixed(change)) * np.sqrt(rows.weights)) / solution.sigma)


def _working_rows(problem: Problem, eta: Array, free: Array) -> WorkingRows:
    if problem.gaussian:
        return WorkingRows(problem.observed.y, problem.observed.weights)
    with np.errstate(all="ignore"):
        return working_rows(problem, eta, free)


def _eta(working: WorkingModel, solution: Solution) -> Array:
    arrangement = working.arrangement
    theta = arrangement.prior.location + solution.delta
    eta = arrangement.problem.offset + arrangement.X @ theta
    if arrangement.main:
        main, outer = working.equations.effects(solution.reduced, solution.delta)
        eta += arrangement.main.Z @ main + arrangement.Z_outer @ outer
    return eta


def _damped(problem: Problem, change: Array) -> Array:
    if problem.family.heavy_tailed:
        return 0.7 * change  # a full step of scoring can be twice as long as it should
    return change if problem.additive else np.clip(change, -_LONGEST_STEP, _LONGEST_STEP)


def _normal_prior_sd(arrangement: Arrangement, theta: Array, sigma: float) -> Array:
    problem, prior = arrangement.problem, arrangement.prior
    sd = prior.normal_prior_sd(theta)
    if not problem.prior.proper:
        sd[prior.is_flat] = _FLAT_SD * (1 + sigma + np.abs(theta[prior.is_flat]))
    if has_laplace_prior(problem):
        sd[problem.prior.unshrunk : problem.size] *= np.sqrt(2)  # the SD of a Laplace
    return sd


def _sd_units(equations: Equations, coordinates: Coordinates, sigma: float) -> Array:
    """The standard error of a typical effect, below which the data cannot tell an SD from zero."""
    arrangement, information = equations.arrangement, {}
    dense = np.diag(equations.gram)[:-1]
    for place in np.intersect1d(arrangement.scale_place, coordinates.sds):
        information[place] = dense[arrangement.scale_place == place].max()
    by_factor = [equations.main_information, *equations.outer_information]
    for factor, levels in zip(arrangement.factors, by_factor, strict=False):
        information |= {
            place: levels[:, a, a].mean() for a, place in enumerate(factor.covariance.sds)
        }
    errors = [sigma / np.sqrt(max(information[place], 1e-300)) for place in coordinates.sds]
    prior_scales = [coordinates.scalars[place].prior_median for place in coordinates.sds]
    return np.minimum(errors, prior_scales)


def _fitted_df(working: WorkingModel, solution: Solution) -> float:
    """The effective number of coefficients and effects."""
    reduced = solution.reduced
    covariances = [reduced.main_covariance, *reduced.outer_covariance]
    information = [working.equations.main_information, *reduced.outer_information]
    of_effects = sum(np.sum(c * h) for c, h in zip(covariances, information, strict=True))
    of_theta = np.linalg.solve(solution.root @ solution.root.T, reduced.gram[:-1, :-1])
    return float(of_effects + np.trace(of_theta))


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
    if (share := np.linalg.norm(residuals) / np.linalg.norm(y)) > _ROUNDING:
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
