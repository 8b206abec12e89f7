"""The Laplace fit of population terms alone, for any family.

A step moves the coefficients and the auxiliary parameters together. It is Fisher scoring, which is
safe from afar. Where a pass over the rows is costly, or a row has several linear predictors, it is
Newton's own step wherever the log likelihood is concave.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates import curve
from stanreg._inference.laplace import auxiliary
from stanreg._inference.laplace.approximation import (
    Approximation,
    normal_prior_spectrum,
    shared_scale_of,
)
from stanreg._inference.laplace.expansion import Expansion, log_likelihood_at
from stanreg._inference.laplace.newton import Step, climb, last
from stanreg._inference.laplace.starts import ADAPTED, MOST_ADAPTING_STEPS, Start, held_scores
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import ComplementaryLogLog, Probit
from stanreg._types import Array

# A far row holds nearly all the information on a slope while it moves out along a flat tail of its
# likelihood. Steps are then short in standard errors, but not in its eta.
_LONGEST_LAST_MOVE = 0.3
_LONGEST_IN_A_LIGHT_TAIL = 0.015  # where a step is only 1 / eta, or 1 / exp(eta)


def approximate(problem: Problem, start: Start) -> Approximation:
    """At the mode that is reached from `start`."""
    return last(ascent(problem, start))


def ascent(problem: Problem, start: Start) -> Iterator[Approximation]:
    """The approximation at each step. The last is at a mode."""
    point = np.r_[start.theta, start.auxiliary_free]
    if start.displaced:
        step_at = partial(_step, problem, held=True)
        point[: problem.size] = last(climb(point, step_at, ADAPTED, MOST_ADAPTING_STEPS)).theta
    return climb(point, partial(_step, problem))


def _step(
    problem: Problem, point: Array, previous: Approximation | None, held: bool = False
) -> Step[Approximation]:
    """`held` keeps the auxiliary parameters where they are."""
    (theta, free), size = np.split(point, [problem.size]), problem.size
    expansion, quadratic, tilt = _expanded(problem, point, previous, held)
    prior_gradient, curvature = auxiliary.prior_derivatives(problem.auxiliary_log_prior, free)
    curvature, cross = (
        curvature + expansion.curvature[size:, size:],
        expansion.curvature[:size, size:],
    )
    approximation = _with_priors(problem, quadratic, point, curvature, cross, previous)
    move, prior_precision = approximation.theta - theta, approximation.prior_precision
    slope = np.sum((quadratic.R @ move / approximation.sigma) ** 2) + prior_precision @ move**2
    free_move = 0 * free
    if len(free) and not held:
        gradient, slopes = expansion.gradient[size:] + prior_gradient + tilt[size:], 0 * cross
        if not problem.orthogonal:  # the coefficients move along, if that is still uphill
            regression = -np.linalg.solve(approximation.precision, cross)
            if (
                np.linalg.eigvalsh(np.nan_to_num(reduced := curvature + cross.T @ regression))[0]
                > 0
            ):
                gradient, curvature, slopes = gradient - cross.T @ move, reduced, regression
        free_move = auxiliary.bounded_step(curvature, gradient)
        move, slope = move + slopes @ free_move, slope + free_move @ gradient

    def rest(at: Array) -> float:
        penalty = prior_precision @ (at[:size] - problem.prior.location) ** 2
        return problem.auxiliary_log_prior(at[size:]) + tilt @ (at - point) - 0.5 * penalty

    def height(at: Array) -> float:
        return log_likelihood_at(problem, at[:size], at[size:]) + rest(at)

    # The auxiliary parameters allow for the coefficients' leverage from the second step on.
    lacks_tilt = previous is None and problem.family.parameters
    settled = held or problem.has_many_rows or (not lacks_tilt and _rows_are_still(problem, move))
    direction, base = np.r_[move, free_move], expansion.value + rest(point)
    return Step(approximation, direction, np.sqrt(slope), settled, height, base)


def _expanded(
    problem: Problem, point: Array, previous: Approximation | None, held: bool
) -> tuple[Expansion, Quadratic, Array]:
    """The log likelihood, a quadratic for its part in theta, and the tilt that adds to its
    gradient.

    The quadratic has that tilt already.
    """
    (theta, free), size, tilt = np.split(point, [problem.size]), problem.size, 0 * point

    def by_scoring(rows: Derivatives, scores: Array | None = None) -> Quadratic:
        working = rows.working_rows(scores)
        return reduce_rows(working.mixed(rows.problem.X), working.outcome, working.weights)

    if problem.has_many_rows:
        expansion = Expansion.at(problem, point)
    else:
        rows = Derivatives(problem, problem.eta(theta), free)
        rows.refuse_noiseless()
        of_etas, tilt[size:] = rows.tilt(_leverage(rows, None if held else previous))
        tilt[:size] = problem.X.T @ (problem.long(problem.observed.weights) * of_etas)
        expansion = Expansion.of(rows, problem.X, whole=bool(problem.model.predicted) and not held)
    in_theta = Expansion(0, (expansion.gradient + tilt)[:size], expansion.curvature[:size, :size])
    if (problem.has_many_rows or problem.model.predicted) and not held and in_theta.is_concave:
        root = in_theta.as_rows(theta) * problem.noise(free)
        quadratic = Quadratic.from_rows(np.pad(root, [(0, size + 1 - len(root)), (0, 0)]))
    elif problem.has_many_rows:
        quadratic = problem.total(
            lambda part: by_scoring(Derivatives(part, part.eta(theta), free)), Quadratic.joined
        )
    else:
        quadratic = by_scoring(rows, held_scores(rows) if held else rows.scores + of_etas)
    return expansion, quadratic, tilt


def _with_priors(
    problem: Problem,
    quadratic: Quadratic,
    point: Array,
    curvature: Array,
    cross: Array,
    previous: Approximation | None,
) -> Approximation:
    """`curvature` is the posterior's in the free values, and `cross` that in theta and those."""
    theta, free = np.split(point, [problem.size])
    sigma, names = problem.noise(free), [each.name for each in problem.auxiliary]
    spectrum = normal_prior_spectrum(problem, quadratic, sigma, theta, previous)
    precision = np.zeros((0, 0))
    if len(free) and not problem.orthogonal:
        precision = quadratic.R.T @ quadratic.R / sigma**2 + np.diag(spectrum.prior_precision(1.0))
    follows = problem.prior.is_unshrunk.copy()
    follows[problem.prior.bounded] = False
    root, shift = auxiliary.root_and_shift(problem, free, curvature, cross, precision, follows)
    path, scale = curve.straight(names, free, root), 1.0
    if shared := shared_scale_of(problem):
        path = _shared_scale_curve(spectrum, sigma, shared).with_normal(names, free, root)
        scale = max(np.exp(path.median[shared.name]), 1e-12)
    return Approximation(quadratic, spectrum, path, free, root, sigma, scale, shift)


def _leverage(rows: Derivatives, previous: Approximation | None) -> Array:
    problem = rows.problem
    if previous is None or not problem.family.parameters:
        return np.zeros(problem.n_rows)
    if not problem.model.predicted:
        fitted_df = previous.spectrum.fitted_df(previous.shared_scale, previous.sigma)
        return auxiliary.even_leverage(problem, fitted_df)
    X = problem.X[:: problem.n_etas]
    return auxiliary.leverage_of(rows, np.sum(X @ np.linalg.inv(previous.precision) * X, axis=1))


def _rows_are_still(problem: Problem, move: Array) -> bool:
    light = isinstance(problem.family.link, Probit | ComplementaryLogLog)
    longest = _LONGEST_IN_A_LIGHT_TAIL if light else _LONGEST_LAST_MOVE
    return problem.family.heavy_tailed or np.abs(problem.X @ move).max() < longest


def _shared_scale_curve(spectrum: Spectrum, sigma: float, shared: Hyperparameter) -> curve.Curve:
    def log_density(log_scale: Array) -> Array:
        half_log_det, squares = spectrum.marginal(log_scale - np.log(sigma))
        evidence = -half_log_det - 0.5 * (squares - spectrum.rss) / sigma**2
        return evidence + shared.log_density(log_scale)

    return curve.along_quantiles(shared.name, log_density)
