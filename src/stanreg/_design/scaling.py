"""Standardising, and the way back to the user's units."""

from dataclasses import dataclass, replace

import numpy as np

from stanreg._design.design import Rows
from stanreg._types import Array

ABSURD = 100  # robust standard deviations from the median


@dataclass(frozen=True)
class Scaling:
    """eta = offset + y_centre + y_scale * (alpha + sum(beta * (x - x_centre) / x_scale))."""

    intercept: bool
    x_centre: Array
    x_scale: Array
    y_centre: float
    y_scale: float

    @property
    def unit(self) -> Array:
        """The size, in the user's units, of a standardised coefficient of one."""
        return self.y_scale / np.r_[np.ones(int(self.intercept)), self.x_scale]

    @property
    def origin(self) -> Array:
        return np.r_[[self.y_centre] * self.intercept, np.zeros(len(self.x_scale))]

    @property
    def remoteness(self) -> float:
        """Centring a column that is far from zero magnifies its rounding error by this much."""
        return 1 + np.max(np.abs(self.x_centre) / self.x_scale, initial=0)

    def to_user(self, theta: Array) -> Array:
        """Standardised coefficients, along the last axis, in the user's units."""
        theta = self.origin + theta * self.unit
        if self.intercept:
            theta[..., 0] -= theta[..., 1:] @ self.x_centre
        return theta

    def to_standard(self, theta: Array) -> Array:
        theta = np.array(theta)
        if self.intercept:
            theta[..., 0] += theta[..., 1:] @ self.x_centre
        return (theta - self.origin) / self.unit

    def apply(self, rows: Rows, continuous: bool) -> Rows:
        """Standardised rows. X is overwritten, since it can be most of the memory in use."""
        X = rows.X
        X -= self.x_centre
        X /= self.x_scale
        if not continuous:
            return replace(rows, offset=rows.offset + self.y_centre)
        y = (rows.y - rows.offset - self.y_centre) / self.y_scale
        return replace(rows, y=y, offset=np.zeros(len(y)))


def unscaled(intercept: bool, columns: int) -> Scaling:
    return Scaling(intercept, np.zeros(columns), np.ones(columns), 0.0, 1.0)


def learn_scaling(rows: Rows, intercept: bool, continuous: bool, robust: bool = False) -> Scaling:
    """Means and standard deviations (n - 1). Without an intercept, root mean squares about zero."""
    moments = [_moments(column, rows.weights, intercept) for column in rows.X.T]
    x_centre, x_scale = np.reshape(moments, (-1, 2)).T
    if not continuous:
        # Centring the offset makes the fit indifferent to the unit of exposure.
        centre = -float(np.average(rows.offset, weights=rows.weights)) * intercept
        return Scaling(intercept, x_centre, x_scale, centre, 1.0)
    y, weights = rows.y - rows.offset, rows.weights
    if robust:
        distance = np.abs(y - _median(y, weights))
        if spread := 1.4826 * _median(distance, weights):
            y, weights = (values[distance <= ABSURD * spread] for values in (y, weights))
    return Scaling(intercept, x_centre, x_scale, *_moments(y, weights, intercept))


def _moments(values: Array, weights: Array, centred: bool) -> tuple[float, float]:
    total = weights.sum()
    centre = float(np.einsum("i,i", weights, values) / total) if centred else 0.0
    deviations = values - centre
    squares = np.einsum("i,i,i", weights, deviations, deviations)
    return centre, float(np.sqrt(squares / max(total - 1, 1))) or 1.0


def _median(values: Array, weights: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
