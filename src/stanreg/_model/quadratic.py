"""Sums of squares held as a triangular factor: all that a Gaussian likelihood needs of the rows."""

from dataclasses import dataclass

import numpy as np

from stanreg._design.design import Rows
from stanreg._types import Array


@dataclass(frozen=True)
class Quadratic:
    """|y - X theta|**2 = |u - R theta|**2 + rss, at every theta. R is upper triangular."""

    R: Array
    u: Array
    rss: float

    @classmethod
    def from_factor(cls, factor: Array) -> "Quadratic":
        width = factor.shape[1] - 1
        return cls(factor[:width, :-1], factor[:width, -1], float(np.sum(factor[width:, -1] ** 2)))

    @property
    def factor(self) -> Array:
        """Rows [X y] with the same sum of squares."""
        last = np.r_[np.zeros(self.R.shape[1]), np.sqrt(self.rss)]
        return np.vstack([np.column_stack([self.R, self.u]), last])

    def with_rows(self, rows: Array) -> "Quadratic":
        """Merge more rows of [X y], or another quadratic's factor."""
        return Quadratic.from_factor(triangular(np.vstack([self.factor, rows])))

    def column_norms(self) -> Array:
        norms = np.linalg.norm(self.R, axis=0)
        return np.where(norms > 0, norms, 1)


@dataclass(frozen=True)
class Spectrum:
    """A quadratic along the axes where it and a normal prior are both diagonal.

    With beta = centre + scale * reach * unit and unit ~ Normal(0, 1), the data say
    u ~ Normal(scale * d * V'unit, sigma). An intercept that is kept apart is
    Normal(level - shear @ beta, sigma * spread); otherwise those three are empty.
    """

    centre: Array
    reach: Array
    V: Array
    d: Array
    u: Array
    rss: float
    level: Array
    shear: Array
    spread: Array

    def evidence(self, log_ratio: Array) -> tuple[Array, Array]:
        """With beta integrated out at each log(scale / sigma): half the log determinant, and the
        sum of squares that is divided by sigma**2."""
        inflation = 1 + (np.exp(log_ratio)[..., None] * self.d) ** 2
        return 0.5 * np.log(inflation).sum(-1), (self.u**2 / inflation).sum(-1) + self.rss

    def conditional(self, scale: Array | float, sigma: Array | float, z: Array) -> Array:
        """beta given the scales: its mean where z is zero, a draw where z is standard normal."""
        shrink = (1 + (self.d * scale / sigma) ** 2) ** -0.5
        mean = self.d * self.u * shrink**2 * scale / sigma**2
        unit = z + (mean + (shrink - 1) * (z @ self.V)) @ self.V.T
        return self.centre + scale * self.reach * unit

    def root_mean_square(self, scale: float, sigma: float) -> Array:
        """Of each element of beta, given the scales."""
        lost = self.V**2 @ (1 - 1 / (1 + (self.d * scale / sigma) ** 2))
        sd = scale * self.reach * np.sqrt(np.maximum(1 - lost, 0))
        return np.hypot(self.conditional(scale, sigma, np.zeros(len(sd))), sd)

    def mean(self, scale: float, sigma: float) -> Array:
        """The conditional mean of all the coefficients."""
        beta = self.conditional(scale, sigma, np.zeros(len(self.centre)))
        return np.r_[self.level - self.shear @ beta, beta]


@dataclass(frozen=True)
class Single:
    """What the data say of one coefficient when the others, under normal priors, are integrated
    out: u ~ Normal(x * (its distance from its prior's location), sqrt(sigma**2 + d2))."""

    x: Array
    u: Array
    d2: Array
    rss: float

    def given(self, log_sigma: Array, total: float) -> tuple[Array, Array, Array]:
        """The log likelihood is level - precision * (distance - best)**2 / 2, for each sigma."""
        variance = np.exp(2 * log_sigma)[..., None] + self.d2
        precision = (self.x**2 / variance).sum(-1)
        best = (self.x * self.u / variance).sum(-1) / precision
        level = -0.5 * (np.log(variance) + (self.u - best[..., None] * self.x) ** 2 / variance).sum(
            -1
        )
        level -= (total - len(self.u)) * log_sigma + 0.5 * self.rss * np.exp(-2 * log_sigma)
        return level, precision, best


def single_out(quadratic: Quadratic, location: Array, scales: Array, index: int) -> Single:
    R = quadratic.R
    U, d, _ = np.linalg.svd(np.delete(R * scales, index, axis=1))
    d2 = np.r_[d**2, np.zeros(len(U) - len(d))]
    return Single(U.T @ R[:, index], U.T @ (quadratic.u - R @ location), d2, quadratic.rss)


def triangular(matrix: Array) -> Array:
    """The R of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def summarise(rows: Rows, intercept: bool) -> Quadratic:
    return reduce_rows(rows.X, intercept, rows.y, rows.weights)


def reduce_rows(X: Array, intercept: bool, y: Array, weights: Array) -> Quadratic:
    """QR of the weighted [1 X y], a block at a time. X'X would square the condition number."""
    width = intercept + X.shape[1] + 1
    step = max(8 * width, 65_536 // width)
    factor = np.empty((0, width))
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        stack = np.empty((len(factor) + len(y[rows]), width), order="F")
        stack[: len(factor)], block = factor, stack[len(factor) :]
        block[:, 0], block[:, int(intercept) : -1], block[:, -1] = 1, X[rows], y[rows]
        block *= np.sqrt(weights[rows])[:, None]
        factor = triangular(stack)
    return Quadratic.from_factor(factor)


def decompose(quadratic: Quadratic, centre: Array, reach: Array, apart: int = 0) -> Spectrum:
    """`centre` and `reach` cover the coefficients after the first `apart`, which is 0 or 1."""
    R, u = quadratic.R[apart:, apart:], quadratic.u[apart:]
    if not len(R):
        R, u = np.zeros((1, len(centre))), np.zeros(1)
    U, d, Vt = np.linalg.svd(R * reach, full_matrices=False)
    pivot = np.diag(quadratic.R)[:apart]
    level, shear = quadratic.u[:apart] / pivot, quadratic.R[:apart, apart:] / pivot[:, None]
    rotated = U.T @ (u - R @ centre)
    return Spectrum(centre, reach, Vt.T, d, rotated, quadratic.rss, level, shear, 1 / np.abs(pivot))
