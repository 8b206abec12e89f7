"""The log likelihood's Taylor expansion in the coefficients and the family's own parameters.

A point is theta and then the free values. An expansion is a sum over rows, so it can be made a part
of them at a time.
"""

from dataclasses import dataclass

import numpy as np

from stanreg._families.categories import Categorical
from stanreg._inference.laplace import own_mode
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.working_rows import working_rows
from stanreg._model.problem import Problem
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Expansion:
    gradient: Array
    curvature: Array  # minus the Hessian

    def __add__(self, other: "Expansion") -> "Expansion":
        return Expansion(self.gradient + other.gradient, self.curvature + other.curvature)

    def __sub__(self, other: "Expansion") -> "Expansion":
        return Expansion(self.gradient - other.gradient, self.curvature - other.curvature)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.gradient).all() and np.isfinite(self.curvature).all())

    def leading(self, size: int) -> "Expansion":
        """In the first elements alone, with the others held where they are."""
        return Expansion(self.gradient[:size], self.curvature[:size, :size])

    def as_rows(self, centre: Array) -> Array:
        """Rows [R u] for which the expansion around `centre` is -|R x - u|**2 / 2, and a constant.

        A direction without curvature, such as a category's sum of effects, is left flat.
        """
        curvatures, axes = np.linalg.eigh(self.curvature)
        curved = curvatures > 1e-13 * curvatures[-1]
        roots, axes = np.sqrt(curvatures[curved]), axes[:, curved]
        R = roots[:, None] * axes.T
        return np.column_stack([R, R @ centre + axes.T @ self.gradient / roots])


def of_likelihood(problem: Problem, centre: Array) -> Expansion:
    with np.errstate(all="ignore"):
        return problem.total(lambda part: _of_part(part, centre))


def of_prior(problem: Problem, approximation: Approximation, centre: Array) -> Expansion:
    """Of the normals that stand in for theta's priors, and of the own parameters' priors."""
    (theta, free), size = np.split(centre, [problem.size]), problem.size
    precision = approximation.prior_precision
    gradient = np.r_[precision * (problem.prior.location - theta), 0 * free]
    curvature = np.diag(np.r_[precision, 0 * free])
    if len(free):
        gradient[size:], curvature[size:, size:] = own_mode.prior_derivatives(problem, free)
    return Expansion(gradient, curvature)


def log_likelihood_at(problem: Problem, theta: Array, free: Array) -> float:
    with np.errstate(all="ignore"):
        return problem.total(lambda part: part.log_likelihood(part.eta(theta), free))


def _of_part(rows: Problem, centre: Array) -> Expansion:
    (theta, free), weights = np.split(centre, [rows.size]), rows.observed.weights
    X, eta = rows.X, rows.eta(theta)
    gradient = X.T @ (rows.long(weights) * rows.scores(eta, free))
    if isinstance(rows.family, Categorical):
        working = working_rows(rows, eta, free)  # its curvature is its information
        mixed = working.mixed(X)
        return Expansion(gradient, mixed.T * working.weights @ mixed)
    curvature = X.T * (weights * rows.curvatures(eta, free)) @ X
    if not len(free):
        return Expansion(gradient, curvature)
    cross = -own_mode.cross_derivatives(rows, eta, free, X)
    own_gradient, own_curvature = own_mode.likelihood_derivatives(rows, eta, free)
    blocks = [[curvature, cross], [cross.T, own_curvature]]
    return Expansion(np.r_[gradient, own_gradient], np.block(blocks))
