"""Draws under survey weights, rescaled to the sandwich covariance (Williams and Savitsky 2021).

Weights of mean one make the estimates consistent, but the spread of that pseudo-posterior is the
inverse information H^-1. In repeated surveys the estimates vary as H^-1 J H^-1, where J is the
variance of the weighted score.
"""

import numpy as np

from stanreg._algebra.quadratic import triangular
from stanreg._families.family import SIGMA
from stanreg._inference.modes import Landscape
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 1e-4  # of a finite difference in a free scalar


def rescale_to_sandwich(problem: Problem, landscape: Landscape, standard: Draws) -> Draws:
    model, scalars = problem.model, problem.model.family_scalars
    X, prior_precision = problem.X, landscape.approximation.prior_precision
    if fit := landscape.laplace_fit:  # with smooths
        X, prior_precision = fit.arrangement.X, fit.solution.prior_sd**-2
    names = [block.standardised_name for block in model.dense_blocks]
    theta = np.hstack([standard[name] for name in names])
    mean = theta.mean(axis=0)
    free_draws = [scalar.free(standard[scalar.name]) for scalar in scalars]
    eta, free = problem.observed.offset + X @ mean, np.array([np.median(d) for d in free_draws])
    theta = mean + (theta - mean) @ _stretch(problem, X, prior_precision, eta, free).T
    ends = np.cumsum([standard[name].shape[1] for name in names])
    rescaled = {**standard, **dict(zip(names, np.hsplit(theta, ends[:-1]), strict=True))}
    for k, scalar in enumerate(scalars):
        factor = _design_effect(problem, eta, free, k) ** 0.5
        rescaled[scalar.name] = scalar.value(free[k] + factor * (free_draws[k] - free[k]))
    return rescaled


def _stretch(problem: Problem, X: Array, prior_precision: Array, eta: Array, free: Array) -> Array:
    """The matrix that takes a deviation of covariance H^-1 to one of H^-1 J H^-1.

    The prior's precision is part of both H and J, so what only the prior determines is left alone.
    """
    weights, at = problem.observed.weights, problem.point(eta, free)
    information = problem.family.information(problem.observed.y, at) * np.ones(len(eta))
    prior_rows = np.diag(np.sqrt(prior_precision))
    root = triangular(np.vstack([X * np.sqrt(weights * information)[:, None], prior_rows]))
    inverse_root = np.linalg.inv(root)
    whitened = X @ inverse_root
    # The fit follows a row that few others resemble, and its score is then too small: for a level
    # without events it is all but zero. The model's own variance makes up for that, as in HC2.
    uncertainty = np.sum(whitened**2, axis=1) / at.get(SIGMA.name, 1.0) ** 2
    leverage = np.minimum(uncertainty * weights * np.maximum(at["trials"], 1), 1)
    score_variance = weights**2 * (problem.scores(eta, free) ** 2 + leverage * information)
    meat = np.vstack([whitened * np.sqrt(score_variance)[:, None], prior_rows @ inverse_root])
    design_effects, axes = np.linalg.eigh(meat.T @ meat)
    return inverse_root @ (axes * np.sqrt(np.maximum(design_effects, 0)) @ axes.T) @ root


def _design_effect(problem: Problem, eta: Array, free: Array, k: int) -> float:
    """J / H for one of the family's scalars, with the squared scores as its information."""
    step, weights = _STEP * np.eye(len(free))[k], problem.observed.weights
    scores = problem.log_densities(eta, free + step) - problem.log_densities(eta, free - step)
    information = weights @ scores**2
    return float(weights**2 @ scores**2 / information) if information > 0 else 1.0
