"""A quadratic in place of a log likelihood, in theta and some hyperparameters together."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.laplace.auxiliary import prior_derivatives
from stanreg._inference.laplace.expansion import Expansion
from stanreg._model.problem import Problem
from stanreg._types import Array

_NUDGE = 0.5  # posterior SDs, over which the change in the curvature is taken
_MOST_WIDENING = 0.15  # for each SD. With more, the surrogate would soon turn upward.


@dataclass(frozen=True, eq=False)
class Taylor:
    """It is gradient @ x - |root @ x|**2 / 2, where x is the move from the point of the expansion,
    in theta and the regular coordinates of the free values.

    With a `widening`, each row of `root` is divided by exp(widening * (direction @ x)).
    """

    regular: Regular
    theta: Array  # with `free`, the point of the expansion
    free: Array
    gradient: Array
    root: Array
    spread: Array  # a root of the posterior's covariance in x, roughly
    direction: Array
    widening: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(
        cls, likelihood: Expansion, regular: Regular, theta: Array, free: Array, spread: Array
    ) -> "Taylor":
        expansion = likelihood.in_regular(regular, free)
        root, scores = np.hsplit(expansion.as_rows(0 * spread[0]), [-1])
        return cls(regular, theta, free, root.T @ scores[:, 0], root, spread, 0 * spread[0])

    @property
    def centre(self) -> Array:
        return np.r_[self.theta, self.regular.of(self.free)]

    def with_cubic_terms(
        self, here: Expansion, expansion_at: Callable[[Array, Array], Expansion]
    ) -> "Taylor | None":
        """All those of the last coordinate, from how the curvature changes along its posterior
        axis. None if the likelihood overflows there."""
        axis, regular = (
            self.spread @ self.spread[-1] / np.linalg.norm(self.spread[-1]),
            self.regular,
        )
        theta, u = np.split(self.centre + _NUDGE * axis, [len(self.theta)])
        with np.errstate(all="ignore"):
            there = expansion_at(theta, free := regular.inverse(u)).in_regular(regular, free)
        change = (there - here.in_regular(regular, self.free)).curvature / _NUDGE
        if not np.isfinite(change).all():
            return None
        direction = np.eye(len(axis))[-1] / axis[-1]
        across = change @ axis
        # They are -(direction @ x) x'Ax / 2. A term that has the last coordinate n times is in the
        # change n times over.
        A = change - (np.outer(across, direction) + np.outer(direction, across)) / 2
        A += (axis @ across) * np.outer(direction, direction) / 3
        inverse = np.linalg.pinv(self.root)
        rates, axes = np.linalg.eigh(inverse.T @ A @ inverse)
        widening = np.clip(-rates / 2, -_MOST_WIDENING, _MOST_WIDENING)
        return replace(self, root=axes.T @ self.root, direction=direction, widening=widening)

    def log_likelihood(self, thetas: Array, frees: Array) -> Array:
        moves = np.hstack([thetas, self.regular.of(frees)]) - self.centre
        residuals = moves @ self.root.T
        if len(self.widening):
            residuals /= np.exp(np.outer(moves @ self.direction, self.widening))
        return moves @ self.gradient - 0.5 * np.sum(residuals**2, axis=1)

    def points(self, scores: Array) -> tuple[Array, Array]:
        """thetas and free values, at standard scores. None is beyond its boundary."""
        moves, regular = scores @ self.spread.T, self.regular
        centre = regular.of(self.free)
        u = centre + moves[:, len(self.theta) :]
        u = np.where(regular.is_positive, np.maximum(u, centre / 50), u)
        return self.theta + moves[:, : len(self.theta)], regular.inverse(u)


def prior_expansion(
    problem: Problem, regular: Regular, delta: Array, precision: Array, free: Array
) -> Expansion:
    """theta is `delta` from the means of normal priors that have this `precision`."""
    count = len(problem.auxiliary)

    def log_prior(values: Array) -> Array:
        sds = zip(regular.hyperparameters[count:], values[count:], strict=True)
        return problem.auxiliary_log_prior(values[:count]) + sum(e.log_density(x) for e, x in sds)

    gradient, of_free = prior_derivatives(log_prior, free)
    curvature = np.diag(np.r_[precision, 0 * free])
    curvature[len(delta) :, len(delta) :] = of_free
    return Expansion(0, np.r_[-precision * delta, gradient], curvature)


def covariance_root(posterior: Expansion, regular: Regular, free: Array) -> Array | None:
    """In regular coordinates. None if the posterior has no peak there."""
    precision = posterior.in_regular(regular, free).curvature
    if not (np.isfinite(precision).all() and np.linalg.eigvalsh(precision)[0] > 0):
        return None
    return np.linalg.inv(np.linalg.cholesky(precision)).T
