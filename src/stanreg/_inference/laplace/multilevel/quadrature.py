"""The likelihood with a factor of one effect a level integrated out, by Gauss-Hermite quadrature.

Its gradient is the mean, over the effects' posterior, of the gradient given the effects. Its
curvature is the mean curvature less the variance of that gradient (Louis 1982). A point is theta,
and then the free values of the auxiliary parameters and of the factor's SD.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy import sparse, special

from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.laplace.auxiliary import positive_definite
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.newton import Step, climb, last
from stanreg._inference.laplace.taylor import Taylor, covariance_root, prior_expansion
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._parallel import map_blocks
from stanreg._types import Array

# The nodes decide how good the surrogate is, and never what the posterior is.
_LEAST_NODES, _NODES_PER_SD, _MOST_NODES = 5, 12, 45  # that is the posterior SD of a row's eta
_CLOSE_ENOUGH, _MOST_STEPS = 0.5, 12


@dataclass(frozen=True, eq=False)
class Levels:
    """The rows in the order of their levels. `X`, `column` and `codes` are in the long format."""

    problem: Problem
    X: Array
    column: Array
    codes: Array
    starts: Array  # each level's first row, and then the number of rows
    regular: Regular

    @classmethod
    def of(cls, fit: LaplaceFit) -> "Levels":
        arrangement, problem, factor = (
            fit.arrangement,
            fit.arrangement.problem,
            fit.arrangement.eliminated,
        )
        assert factor is not None
        of_rows = factor.codes[:: problem.n_etas]
        order = np.argsort(of_rows, kind="stable")
        long = (order[:, None] * problem.n_etas + np.arange(problem.n_etas)).ravel()
        starts = np.searchsorted(of_rows[order], np.arange(factor.shape[0] + 1))
        sd = fit.working.coordinates.hyperparameters[factor.covariance.sds[0]]
        columns = arrangement.X[long], factor.columns[long, 0], factor.codes[long]
        return cls(problem.of_rows(order), *columns, starts, Regular.of_auxiliary(problem, sd))

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def variance(self, free: Array) -> Array:
        """Of the effects a priori. `free` may be draws by free values."""
        return self.regular.hyperparameters[-1].value(free[..., -1]) ** 2

    def eta(self, fixed: Array, effects: Array) -> Array:
        return fixed + self.column * effects[self.codes]

    def sums(self, by_row: Array) -> Array:
        """Over each level's observations."""
        codes, weights = self.codes[:: self.problem.n_etas], self.problem.observed.weights
        return np.bincount(codes, weights * by_row, self.count)

    def log_densities(self, fixed: Array, free: Array, effects: Array) -> Array:
        """Of each level's outcomes and its effect, up to a constant. `fixed` is the rest of eta."""
        rows = self.problem.log_densities(self.eta(fixed, effects), free[:-1])
        total = self.sums(rows) - 0.5 * effects**2 / self.variance(free)
        return np.where(np.isnan(total), -np.inf, total)


@dataclass(frozen=True, eq=False)
class Sites:
    """For each level, the normal likelihood that gives its effect the true posterior mean and
    variance, as in expectation propagation. Both of its terms are linear in [theta; u; 1], where u
    are the regular coordinates of the free values, taken from `centre`."""

    centre: Array
    information: Array  # levels by those
    score: Array
    least_precision: Array
    skewing: Array  # the change in the posterior's skewness, over 6

    def moments(self, points: Array, variance: Array, some: slice) -> tuple[Array, Array]:
        """The means and SDs of `some` levels, by draws. `points` are those terms by draws."""
        precision = self.information[some].astype(points.dtype) @ points
        precision += 1 / variance
        np.maximum(precision, self.least_precision[some, None].astype(points.dtype), out=precision)
        return self.score[some].astype(points.dtype) @ points / precision, 1 / np.sqrt(precision)


@dataclass(frozen=True, eq=False)
class Marginal:
    levels: Levels
    theta: Array
    free: Array
    likelihood: Expansion
    prior: Expansion
    means: Array  # of the effects
    sds: Array
    sites: Sites

    @cached_property
    def taylor(self) -> Taylor | None:
        regular = self.levels.regular
        if (root := covariance_root(self.likelihood + self.prior, regular, self.free)) is None:
            return None
        taylor = Taylor.of(self.likelihood, regular, self.theta, self.free, root)
        return taylor.with_cubic_terms(
            self.likelihood, lambda theta, free: self.moved_to(theta, free, self.prior).likelihood
        )

    def moved_to(self, theta: Array, free: Array, prior: Expansion) -> "Marginal":
        at = self.points(theta[None], free[None])
        means, sds = self.sites.moments(at, self.levels.variance(free), slice(None))
        return _integrate(self.levels, theta, free, means[:, 0], sds[:, 0], prior)

    def points(self, thetas: Array, frees: Array) -> Array:
        """What the sites take."""
        moves = np.hstack([thetas, self.levels.regular.of(frees)]) - self.sites.centre
        return np.vstack([moves.T, np.ones(len(moves))])


@np.errstate(all="ignore")
def marginal_mode(fit: LaplaceFit) -> Marginal:
    """Near the posterior's mode, given the other latent blocks' SDs as the fit has them."""
    levels, size, solution = Levels.of(fit), len(fit.theta), fit.solution
    regular, location = levels.regular, fit.arrangement.prior.location
    # An SD that may be zero is expanded at about its posterior mean.
    least = np.where(regular.is_sd, levels.count**-0.5, 0)

    def step_at(point: Array, previous: Marginal | None) -> Step[Marginal]:
        theta, u = np.split(point, [size])
        free = regular.inverse(u)
        prior = prior_expansion(
            levels.problem, regular, theta - location, solution.prior_sd**-2, free
        )
        if previous:
            found = previous.moved_to(theta, free, prior)
        else:
            found = _integrate(
                levels, theta, free, *_working_moments(fit, levels.variance(free)), prior
            )
        posterior = (found.likelihood + prior).in_regular(regular, free)
        lowest = np.where(regular.is_positive, np.maximum(u / 3, least) - u, -np.inf)
        step, curvature = _step_above(posterior, np.r_[np.full(size, -np.inf), lowest])
        length = np.sqrt(step @ curvature @ step)
        if not np.isfinite(length):
            return Step(found, step, 0)
        return Step(found, step / max(1.5 * np.abs(step[size:]).max(), 1), length)

    u = regular.of(fit.free[fit.working.coordinates.places(regular.hyperparameters)])
    start = np.r_[fit.theta, np.where(regular.is_sd, np.maximum(u, least), u)]
    return last(climb(start, step_at, _CLOSE_ENOUGH, _MOST_STEPS))


def _working_moments(fit: LaplaceFit, variance: Array) -> tuple[Array, Array]:
    equations, solution = fit.working.equations, fit.solution
    precision = equations.eliminated_information[:, 0, 0] / solution.sigma**2 + 1 / variance
    score = equations.eliminated_cross @ np.r_[-solution.delta, 1] / solution.sigma**2
    return score / precision, precision**-0.5


def _step_above(posterior: Expansion, lowest: Array) -> tuple[Array, Array]:
    """Newton's step, with each coordinate that would fall below its `lowest` held there."""
    curvature, gradient = positive_definite(posterior.curvature, 1e-6), posterior.gradient
    step = np.linalg.solve(curvature, gradient)
    if (held := step < lowest).any():
        step[held] = lowest[held]
        rest = gradient - curvature[:, held] @ lowest[held]
        step[~held] = np.linalg.solve(curvature[np.ix_(~held, ~held)], rest[~held])
    return step, curvature


def _integrate(
    levels: Levels, theta: Array, free: Array, means: Array, sds: Array, prior: Expansion
) -> Marginal:
    """With the nodes placed by these moments of the effects."""
    problem, regular, variance = levels.problem, levels.regular, levels.variance(free)
    widest = np.nan_to_num(np.abs(levels.column * sds[levels.codes]).max())
    x, weights = special.roots_hermitenorm(
        int(min(_LEAST_NODES + _NODES_PER_SD * widest, _MOST_NODES))
    )
    fixed, nodes = problem.offset + levels.X @ theta, means + sds * x[:, None]
    heights = np.array(list(map_blocks(lambda at: levels.log_densities(fixed, free, at), nodes)))
    shares = special.softmax(heights + (np.log(weights) + x**2 / 2)[:, None], axis=0)
    means = np.sum(shares * nodes, axis=0)
    variances = np.maximum(np.sum(shares * (nodes - means) ** 2, axis=0), (sds / 4) ** 2)

    def of_node(pair: tuple[Array, Array]) -> tuple[Expansion, Array]:
        """And its part in the mean of the levels' gradients, times 1, e and e**2."""
        effects, share = pair
        given, gradients = _given_effects(levels, fixed, free, effects, share)
        counted = share[:, None] * gradients
        powers = (effects - means) ** np.arange(4)[:, None]
        return given - Expansion(0, 0 * given.gradient, counted.T @ gradients), powers[
            ..., None
        ] * counted

    parts = map_blocks(of_node, zip(nodes, shares, strict=True))
    total, (gradients, first, second, third) = reduce(lambda a, b: tuple(map(add, a, b)), parts)
    likelihood = replace(total, curvature=total.curvature + gradients.T @ gradients)

    # A moment's derivative is its covariance with the gradient.
    slopes, precision = np.r_[np.ones(len(theta)), regular.slope(free)], 1 / variances[:, None]
    of_precision = -(second * precision - gradients) * precision / slopes
    score = np.hstack(
        [first * precision / slopes + means[:, None] * of_precision, means[:, None] * precision]
    )
    information = np.hstack([of_precision, precision - 1 / variance])
    information[:, -2] += 1 / (variance * np.tanh(free[-1]) ** 2)  # less the prior's own change
    skewness = np.sum(shares * (nodes - means) ** 3, axis=0)[:, None] * precision**1.5
    skewing = (third * precision - 3 * first) * precision**0.5
    skewing = (skewing - skewness * (1.5 * second * precision - gradients / 2)) / (6 * slopes)
    centre, least = np.r_[theta, regular.of(free)], precision[:, 0] / 5
    sites = Sites(centre, information, score, least, np.pad(skewing, [(0, 0), (0, 1)]))
    return Marginal(levels, theta, free, likelihood, prior, means, variances**0.5, sites)


def _given_effects(
    levels: Levels, fixed: Array, free: Array, effects: Array, share: Array
) -> tuple[Expansion, Array]:
    """The log density's expansion, with each level counted by its `share`; and each level's own
    gradient."""
    problem, observed = levels.problem, levels.problem.observed
    eta, counts = (
        levels.eta(fixed, effects),
        observed.weights * share[levels.codes[:: problem.n_etas]],
    )
    # A node that has no share may be where the density overflows.
    eta = np.where(problem.long(counts) > 0, eta, fixed)
    rows = Derivatives(replace(problem, observed=replace(observed, weights=counts)), eta, free[:-1])
    scores = problem.long(observed.weights) * rows.scores
    by_level = sparse.csr_array((scores, np.arange(len(eta)), levels.starts * problem.n_etas))
    # The prior's log density is -log(SD) - squares / 2, and log(SD) has the slope coth(free).
    squares, slope = effects**2 / levels.variance(free), 1 / np.tanh(free[-1])
    of_sd = slope * (squares - 1)
    of_rows = Expansion.of(rows, levels.X)
    curvature = np.pad(of_rows.curvature, (0, 1))
    curvature[-1, -1] = share @ (2 * slope**2 * squares + (slope**2 - 1) * (squares - 1))
    gradients = [by_level @ levels.X, *map(levels.sums, rows.auxiliary_scores.T), of_sd]
    return Expansion(0, np.r_[of_rows.gradient, share @ of_sd], curvature), np.column_stack(
        gradients
    )
