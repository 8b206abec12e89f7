"""A quadratic in place of a log likelihood, in theta and some hyperparameters together."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.laplace.auxiliary import prior_derivatives
from stanreg._inference.laplace.expansion import Expansion
from stanreg._model.problem import Problem
from stanreg._types import Array

_NUDGE = 0.5  # posterior SDs, over which the change in the curvature is taken
_NEAR_A_BOUNDARY = 20  # posterior SDs, within which the likelihood is skewed
_MOST_WIDENING = 0.15  # for each SD. With more, the surrogate would soon turn upward.


@dataclass(frozen=True, eq=False)
class Taylor:
    """It is gradient @ x - |root @ x|**2 / 2, where x is the move from the point of the expansion,
    in theta and the regular coordinates of the free values.

    With a `widening`, the rows of `root` are divided by exp(widening @ x).
    """

    regular: Regular
    theta: Array  # with `free`, the point of the expansion
    free: Array
    gradient: Array
    root: Array
    spread: Array  # an upper triangular root of the posterior's covariance in x, roughly
    widening: Array

    @classmethod
    def of(
        cls, likelihood: Expansion, regular: Regular, theta: Array, free: Array, spread: Array
    ) -> "Taylor":
        expansion = likelihood.in_regular(regular, free)
        root, scores = np.hsplit(expansion.as_rows(0 * spread[0]), [-1])
        return cls(regular, theta, free, root.T @ scores[:, 0], root, spread, root[:0])

    @property
    def centre(self) -> Array:
        return np.r_[self.theta, self.regular.of(self.free)]

    def with_cubic_terms(
        self, here: Expansion, expansion_at: Callable[[Array, Array], Expansion]
    ) -> "Taylor":
        """All those of each SD, and of each parameter that is near the end of its range, from how
        the curvature changes along its posterior axis."""
        regular, size, spread = self.regular, len(self.theta), self.spread
        near = self.centre[size:] < _NEAR_A_BOUNDARY * np.linalg.norm(spread[size:], axis=1)
        changes = {}
        for place in size + np.flatnonzero(regular.is_sd | (regular.is_positive & near)):
            (theta,), (free,) = self.points(_NUDGE * np.eye(len(spread))[[place]])
            with np.errstate(all="ignore"):
                there = expansion_at(theta, free).in_regular(regular, free)
            change = (there - here.in_regular(regular, self.free)).curvature / _NUDGE
            if np.isfinite(change).all():
                changes[place] = spread.T @ change @ spread
        if not changes:
            return self
        # In standard scores z, they are -z[place] z'Az / 2. A term that has n of these coordinates
        # is in the changes n times over.
        is_changed = np.isin(np.arange(len(spread)), list(changes))
        times, inverse = 1 + is_changed[:, None] + is_changed, np.linalg.pinv(self.root @ spread)
        rates, axes = np.linalg.eigh([inverse.T @ (A / times) @ inverse for A in changes.values()])
        # Each coordinate widens a share of the curvature, along axes of its own.
        needs = np.abs(rates).max(axis=1, keepdims=True) + 1e-12
        shares, directions = needs / needs.sum(), np.linalg.inv(spread)[list(changes)]
        rates = np.clip(-rates / shares / 2, -_MOST_WIDENING, _MOST_WIDENING)
        roots = np.sqrt(shares)[..., None] * axes.transpose(0, 2, 1) @ self.root
        widening = rates[..., None] * directions[:, None]
        return replace(self, root=np.concatenate(roots), widening=np.concatenate(widening))

    def log_likelihood(self, thetas: Array, frees: Array) -> Array:
        moves = np.hstack([thetas, self.regular.of(frees)]) - self.centre
        residuals = moves @ self.root.T
        if len(self.widening):
            residuals /= np.exp(moves @ self.widening.T)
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
