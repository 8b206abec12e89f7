"""The posterior of one factor's effects as if it were the only one, in the units of
equations.py."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanreg._probability.autoregression import correlations
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Alone:
    """The effects are rotation @ (root @ w). Its columns are directions that take the place of
    related levels. Arrays of w or of effects may have several columns."""

    root: Array  # q by q
    information: Array  # levels or directions, by q by q
    rotation: Array | None = None

    @cached_property
    def posterior(self) -> tuple[Array, float]:
        """Each level's or direction's covariance, and the log determinant."""
        return level_covariances(self.root, self.information)

    def effects(self, w: Array) -> Array:
        return rotated(self.rotation, by_level(self.root, w))

    def along(self, scores: Array) -> Array:
        """From the levels' scores to the directions'."""
        return scores if self.rotation is None else self.rotation.T @ scores

    def prior_precision_times(self, w: Array) -> Array:
        return w

    def covariance_times(self, w: Array) -> Array:
        return by_level(self._covariance_of_w, w)

    @cached_property
    def _covariance_of_w(self) -> Array:
        return np.linalg.inv(np.eye(len(self.root)) + self.root.T @ self.information @ self.root)


@dataclass(frozen=True, eq=False, kw_only=True)
class InSeries(Alone):
    """Levels that follow an AR(1) process, whose precision has one band beside its diagonal.

    `ar` and `root` may be by draws, which then make one long series, as its first gap is infinite.
    """

    ar: Array
    gaps: Array

    @cached_property
    def posterior(self) -> tuple[Array, float]:
        """The covariances are those of independent levels, which is near enough for a leverage."""
        log_det = 2 * np.log(self._upper_root[1]).sum() + np.log1p(-(self._phi**2)).sum()
        return level_covariances(self.root, self.information)[0], float(log_det)

    def prior_precision_times(self, w: Array) -> Array:
        band, diagonal = self._prior_precision[:, :, None]
        return diagonal * w + band * np.roll(w, 1, axis=0) + np.roll(band * w, -1, axis=0)

    def covariance_times(self, w: Array) -> Array:
        from scipy.linalg import cho_solve_banded

        return cho_solve_banded((self._upper_root, False), w, check_finite=False)

    def drawn(self, sigma: Array, score: Array, z: Array) -> Array:
        """Draws by levels, as `series_effects_lp` in factors.stan has them."""
        from scipy.linalg import solve_banded

        root = self.root.reshape(-1, 1)
        noise = solve_banded((0, 1), self._upper_root, (sigma[:, None] * z).ravel())
        return root * (self.covariance_times((root * score).ravel()) + noise).reshape(z.shape)

    @cached_property
    def _phi(self) -> Array:
        return correlations(self.ar, self.gaps).T.ravel()

    @cached_property
    def _prior_precision(self) -> Array:
        given_last = 1 / (1 - self._phi**2)
        return np.array([-self._phi * given_last, given_last + np.roll(given_last, -1) - 1])

    @cached_property
    def _upper_root(self) -> Array:
        from scipy.linalg import cholesky_banded

        bands = self._prior_precision.copy()
        bands[1] += np.outer(self.root**2, self.information).ravel()
        return cholesky_banded(bands, check_finite=False)


def rotated(rotation: Array | None, directions: Array) -> Array:
    return directions if rotation is None else rotation @ directions


def level_covariances(root: Array, information: Array) -> tuple[Array, float]:
    """root (I + root' H root)^-1 root' for each level's information H, and the log determinant."""
    if len(root) == 1:
        precision = 1 + root**2 * information
        return root**2 / precision, float(np.log(precision).sum())
    # The sweep operator (Goodnight 1979) inverts all the levels' matrices at once. For two terms
    # it is several times as fast as LAPACK, which takes them one by one.
    q, both_sides = len(root), np.kron(root, root)
    swept: Array = (both_sides.T @ information.reshape(-1, q * q).T).reshape(q, q, -1)
    swept += np.eye(q)[:, :, None]
    log_det = 0.0
    for k in range(q):
        column, pivot = swept[:, k].copy(), swept[k, k].copy()
        log_det += np.log(pivot).sum()
        swept -= column[:, None] * (column / pivot)
        swept[k] = swept[:, k] = column / pivot
        swept[k, k] = -1 / pivot
    return -(swept.reshape(q * q, -1).T @ both_sides.T).reshape(-1, q, q), float(log_det)


def by_level(matrices: Array, x: Array) -> Array:
    """Multiply each level's q rows of x by its q by q matrix, or by the one that all share."""
    q = matrices.shape[-1]
    if q <= 1:
        return matrices.reshape(-1, 1) * x
    levels = x.reshape(q, -1, x.shape[1]).transpose(1, 0, 2)
    return (matrices @ levels).transpose(1, 0, 2).reshape(x.shape)
