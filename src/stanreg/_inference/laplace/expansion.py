"""The log likelihood's Taylor expansion in the coefficients and the auxiliary parameters.

A point is theta and then the free values. An expansion is a sum over rows, so it can be made a part
of them at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from stanreg._inference.coordinates.regular import Regular
from stanreg._model.derivatives import Derivatives
from stanreg._model.problem import Problem
from stanreg._types import Array

_FLAT = 1e-13  # of the largest curvature


@dataclass(frozen=True, eq=False)
class Expansion:
    value: float
    gradient: Array
    curvature: Array  # minus the Hessian

    @classmethod
    def of(cls, rows: Derivatives, X: Array, whole: bool = True) -> "Expansion":
        """If not `whole`, the curvature has only what Fisher scoring lacks: that in the free
        values, and across unless the family is orthogonal."""
        problem, weights, size = rows.problem, rows.problem.observed.weights, X.shape[1]
        gradient = np.r_[
            X.T @ (problem.long(weights) * rows.scores), weights @ rows.auxiliary_scores
        ]
        curvature = np.zeros((len(gradient), len(gradient)))
        curvature[size:, size:] = rows.auxiliary_curvature
        if whole or not problem.orthogonal:
            curvature[:size, size:] = rows.cross_curvature(X)
            curvature[size:, :size] = curvature[:size, size:].T
        if whole:
            by_row, bends = (
                X.reshape(len(weights), -1, size),
                weights[:, None, None] * rows.curvatures,
            )
            bent = bends * by_row if problem.n_etas == 1 else bends @ by_row
            curvature[:size, :size] = X.T @ bent.reshape(X.shape)
        return cls(float(weights @ rows.densities), gradient, curvature)

    @classmethod
    def at(
        cls, problem: Problem, point: Array, design: Callable[[Problem], Array] = attrgetter("X")
    ) -> "Expansion":
        """`design` gives the columns of theta in a part of the rows."""
        theta, free = np.split(point, [len(point) - len(problem.auxiliary)])

        def of_part(part: Problem) -> Expansion:
            X = design(part)
            return cls.of(Derivatives(part, part.offset + X @ theta, free), X)

        with np.errstate(all="ignore"):
            return problem.total(of_part)

    @classmethod
    def by_differences(
        cls, function: Callable[[Array], Array], point: Array, steps: Array
    ) -> "Expansion":
        """Of a function of many points at once. Each row of `steps` is one."""
        first, second = np.triu_indices(len(steps), 1)
        moves = np.vstack([steps, steps[first] + steps[second]])
        heights = function(point + np.vstack([0 * point, moves, -moves]))
        up, down = np.split(heights[1:] - heights[0], 2)
        alone, together = np.split(-up - down, [len(steps)])
        curvature, inverse = np.diag(alone), np.linalg.inv(steps)
        curvature[first, second] = (together - alone[first] - alone[second]) / 2
        curvature[second, first] = curvature[first, second]
        slopes = (up - down)[: len(steps)] / 2
        return cls(heights[0], inverse @ slopes, inverse @ curvature @ inverse.T)

    def in_regular(self, regular: Regular, free: Array) -> "Expansion":
        """By the chain rule."""
        size = len(self.gradient) - len(free)
        slopes = np.r_[np.ones(size), regular.slope(free)]
        bends = np.diag(self.gradient * np.r_[np.zeros(size), regular.bend(free)])
        curvature = (self.curvature + bends) / np.outer(slopes, slopes)
        return Expansion(self.value, self.gradient / slopes, curvature)

    def __add__(self, other: "Expansion") -> "Expansion":
        return Expansion(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Expansion") -> "Expansion":
        return Expansion(*map(np.subtract, vars(self).values(), vars(other).values()))

    @property
    def is_concave(self) -> bool:
        """Whether it has a peak: it curves down, or is level, in every direction."""
        if not (np.isfinite(self.gradient).all() and np.isfinite(self.curvature).all()):
            return False
        curvatures, axes = np.linalg.eigh(self.curvature)
        slopes = self.gradient @ axes[:, curvatures <= _FLAT * curvatures[-1]]
        return bool(curvatures[0] > -1e-9 * curvatures[-1] and np.all(np.abs(slopes) < 0.01))

    def as_rows(self, centre: Array) -> Array:
        """Rows [R u] for which the expansion around `centre` is -|R x - u|**2 / 2, and a constant.

        A direction without curvature, such as a category's sum of effects, is left flat.
        """
        curvatures, axes = np.linalg.eigh(self.curvature)
        curved = curvatures > _FLAT * curvatures[-1]
        roots, axes = np.sqrt(curvatures[curved]), axes[:, curved]
        R = roots[:, None] * axes.T
        return np.column_stack([R, R @ centre + axes.T @ self.gradient / roots])


def log_likelihood_at(problem: Problem, theta: Array, free: Array) -> float:
    with np.errstate(all="ignore"):
        if not problem.has_many_rows:
            return problem.log_likelihood(problem.eta(theta), free)
        return problem.total(lambda part: part.log_likelihood(part.eta(theta), free))
