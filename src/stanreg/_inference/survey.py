"""Draws under survey weights, rescaled to the sandwich covariance (Williams and Savitsky 2021).

Weights of mean one make the estimates consistent, but the spread of that pseudo-posterior is the
inverse information H^-1. In repeated surveys the estimates vary as H^-1 J H^-1, where J is the
variance of the weighted score.
"""

import numpy as np

from stanreg._algebra.quadratic import triangular
from stanreg._families.family import SIGMA
from stanreg._inference.approximation import Approximation
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_STEP = 1e-4  # of a finite difference in a free scalar


def rescale_to_sandwich(problem: Problem, approximation: Approximation, standard: Draws) -> Draws:
    name, scalars = problem.model.population.standardised_name, problem.model.family_scalars
    mean = standard[name].mean(axis=0)
    free_draws = [scalar.free(standard[scalar.name]) for scalar in scalars]
    eta, free = problem.eta(mean), np.array([np.median(draws) for draws in free_draws])
    stretch = _stretch(problem, approximation.prior_precision, eta, free)
    rescaled = {**standard, name: mean + (standard[name] - mean) @ stretch.T}
    for k, scalar in enumerate(scalars):
        factor = _design_effect(problem, eta, free, k) ** 0.5
        rescaled[scalar.name] = scalar.value(free[k] + factor * (free_draws[k] - free[k]))
    return rescaled


def _stretch(problem: Problem, prior_precision: Array, eta: Array, free: Array) -> Array:
    """The matrix that takes a deviation of covariance H^-1 to one of H^-1 J H^-1.

    The prior's precision is part of both H and J, so what only the prior determines is left alone.
    """
    X, weights, at = problem.X, problem.observed.weights, problem.point(eta, free)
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
