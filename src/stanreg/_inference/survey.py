"""Draws under survey weights, rescaled to the sandwich covariance (Williams and Savitsky 2021).

Weights of mean one make the estimates consistent, but the spread of that pseudo-posterior is the
inverse information H^-1. In repeated surveys the estimates vary as H^-1 J H^-1, where J is the
variance of the weighted score. The coefficients and the family's own parameters move together.
"""

import numpy as np

from stanreg._algebra.quadratic import rows_with_gram, triangular
from stanreg._families.family import SIGMA
from stanreg._inference.laplace import own_mode
from stanreg._inference.laplace.working_rows import working_rows
from stanreg._inference.modes.search import Modes
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_LEAST_RATIO = 0.1  # of observed to expected curvature; heavy tails can make it negative


def rescale_to_sandwich(problem: Problem, modes: Modes, standard: Draws) -> Draws:
    X, prior_precision = problem.X, modes.approximation.prior_precision
    if fit := modes.laplace_fit:  # with smooths
        X, prior_precision = fit.arrangement.X, fit.solution.prior_sd**-2
    names = [block.standardised_name for block in problem.model.dense_blocks]
    theta, free = np.hstack([standard[name] for name in names]), problem.own.free_draws(standard)
    mean, median = theta.mean(axis=0), np.median(free, axis=0)
    stretch = _stretch(problem, X, prior_precision, problem.offset + X @ mean, median)
    centre = np.r_[mean, median]
    rescaled = centre + (np.hstack([theta, free]) - centre) @ stretch.T
    *thetas, free = np.hsplit(rescaled, np.cumsum([standard[name].shape[1] for name in names]))
    scalars = {s.name: s.value(x) for s, x in zip(problem.own.scalars, free.T, strict=True)}
    return {**standard, **dict(zip(names, thetas, strict=True)), **problem.own.gathered(scalars)}


def _stretch(problem: Problem, X: Array, prior_precision: Array, eta: Array, free: Array) -> Array:
    """The matrix that takes a deviation of covariance H^-1 to one of H^-1 J H^-1.

    The prior's precision is part of both H and J, so what only the prior determines is left alone.
    """
    weights, rows = problem.observed.weights, working_rows(problem, eta, free)
    informing = rows.mixed(X) * np.sqrt(rows.weights)[:, None] / problem.noise(free)
    prior_rows = np.diag(np.sqrt(prior_precision))
    theta_root = triangular(np.vstack([informing, prior_rows]))
    observed_root = _observed_root(problem, X, theta_root, prior_rows, eta, free)
    root, own_prior_rows = _joint_root(problem, X, observed_root, eta, free)

    # The fit follows a row that few others resemble, and its score is then too small: for a level
    # without events it is all but zero. The model's own variance makes up for that, as in HC2.
    at, inverse = problem.point(eta, free), np.linalg.inv(theta_root)
    by_trials = problem.long(weights * np.maximum(at["trials"], 1) / at.get(SIGMA.name, 1.0) ** 2)
    hat_values = np.sum((informing @ inverse) ** 2, axis=1)
    leverage = np.clip(np.sum((X @ inverse) ** 2, axis=1) * by_trials, np.minimum(hat_values, 1), 1)
    unseen = informing * np.sqrt(leverage * problem.long(weights))[:, None]

    of_theta = (X * problem.scores(eta, free)[:, None]).reshape(len(weights), -1, X.shape[1])
    scores = np.hstack([of_theta.sum(axis=1), own_mode.own_scores(problem, eta, free)])
    meat = np.vstack(
        [
            scores * weights[:, None],
            np.pad(np.vstack([unseen, prior_rows]), [(0, 0), (0, len(free))]),
            np.pad(own_prior_rows, [(0, 0), (X.shape[1], 0)]),
        ]
    )
    inverse_root = np.linalg.inv(root)
    whitened = meat @ inverse_root
    design_effects, axes = np.linalg.eigh(whitened.T @ whitened)
    return inverse_root @ (axes * np.sqrt(np.maximum(design_effects, 0)) @ axes.T) @ root


def _observed_root(
    problem: Problem, X: Array, expected_root: Array, prior_rows: Array, eta: Array, free: Array
) -> Array:
    """Of theta's block of H. The draws have the observed curvature, which differs from the expected
    where the family is wrong. Under the categorical's link the two are one."""
    if problem.n_etas > 1:
        return expected_root
    inverse = np.linalg.inv(expected_root)
    rows, prior = X @ inverse, prior_rows @ inverse
    curvatures = problem.observed.weights * problem.curvatures(eta, free)
    ratios, axes = np.linalg.eigh(rows.T * curvatures @ rows + prior.T @ prior)
    return triangular((axes * np.sqrt(np.maximum(ratios, _LEAST_RATIO))).T) @ expected_root


def _joint_root(
    problem: Problem, X: Array, theta_root: Array, eta: Array, free: Array
) -> tuple[Array, Array]:
    """An upper triangular root of H, and rows for the part of it that the likelihood does not give
    the own parameters."""
    if not len(free):
        return theta_root, np.zeros((0, 0))
    likelihood = own_mode.likelihood_derivatives(problem, eta, free)[1]
    posterior = own_mode.positive_definite(
        likelihood + own_mode.prior_derivatives(problem, free)[1]
    )
    cross = np.linalg.solve(theta_root.T, own_mode.cross_derivatives(problem, eta, free, X))
    own_root = np.linalg.cholesky(own_mode.positive_definite(posterior - cross.T @ cross)).T
    root = np.block([[theta_root, -cross], [0 * cross.T, own_root]])
    return root, rows_with_gram(posterior - likelihood)
