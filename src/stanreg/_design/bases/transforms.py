"""What `scale`, `center` and `poly` learn from the fitted rows, and how it applies to any row.

Each `learn_` function takes the values, their frequency weights, and then the settings that a
formula may give.
"""

from dataclasses import dataclass

import numpy as np

from stanreg._errors import DataError, check_integer, check_number
from stanreg._types import Array

MOST_BASIS_COLUMNS = 200


@dataclass(frozen=True)
class Scaling:
    center: float
    scale: float

    def apply(self, x: Array) -> Array:
        return (x - self.center) / self.scale


@dataclass(frozen=True)
class RawPolynomial:
    degree: int

    @property
    def labels(self) -> list[str]:
        """From 0, as formulaic counts them, though the first column is the first power."""
        return [str(column) for column in range(self.degree)]

    def apply(self, x: Array) -> Array:
        return x[:, None] ** np.arange(1, self.degree + 1)


@dataclass(frozen=True)
class OrthogonalPolynomial:
    """Polynomials that are orthonormal on the fitted rows, without the constant one.

    The monic ones follow the three-term recurrence
    p[k+1] = (x - centers[k]) p[k] - squared_norms[k] / squared_norms[k-1] p[k-1], from p[0] = 1.
    """

    centers: tuple[float, ...]
    squared_norms: tuple[float, ...]  # one more than there are centers

    @property
    def labels(self) -> list[str]:
        return [str(degree + 1) for degree in range(len(self.centers))]

    def apply(self, x: Array) -> Array:
        norms = self.squared_norms
        monic = [np.ones(len(x)), x - self.centers[0]]
        for k in range(1, len(self.centers)):
            monic.append((x - self.centers[k]) * monic[k] - norms[k] / norms[k - 1] * monic[k - 1])
        return np.column_stack(monic[1:]) / np.sqrt(norms[1:])


def learn_center(x: Array, weights: Array, /) -> Scaling:
    return learn_scale(x, weights, scale=False)


def learn_scale(
    x: Array,
    weights: Array,
    /,
    center: bool | float = True,
    scale: bool | float = True,
    ddof: float = 1,
) -> Scaling:
    """`center` and `scale` each say whether to learn the number, or give it."""
    if isinstance(center, bool):
        center = float(np.average(x, weights=weights)) if center else 0.0
    center = check_number("center", center)
    if scale is True:
        degrees_of_freedom = weights.sum() - check_number("ddof", ddof)
        if degrees_of_freedom <= 0:
            raise DataError(f"it needs more than {ddof:g} rows.")
        if np.ptp(x) == 0 and np.isclose(x[0], center, rtol=1e-12, atol=0):
            raise DataError("the values are constant in the rows used.")
        scale = float(np.sqrt(np.sum(weights * (x - center) ** 2) / degrees_of_freedom))
    return Scaling(center, 1.0 if scale is False else check_number("scale", scale))


def learn_poly(
    x: Array, weights: Array, /, degree: int = 1, raw: bool = False
) -> RawPolynomial | OrthogonalPolynomial:
    check_integer("degree", degree, 1, MOST_BASIS_COLUMNS)
    if degree >= len(np.unique(x)):
        raise DataError(f"poly() of degree {degree} needs more than {degree} different values.")
    if check_switch("raw", raw):
        return RawPolynomial(degree)
    return orthogonal_polynomial(x, weights, degree)


def orthogonal_polynomial(x: Array, weights: Array, degree: int) -> OrthogonalPolynomial:
    """Stieltjes' procedure: each polynomial gives the recurrence's coefficients for the next."""
    centers, norms = [], [weights.sum()]
    previous, current = np.zeros(len(x)), np.ones(len(x))
    for k in range(degree):
        centers.append(np.sum(weights * x * current**2) / norms[k])
        ratio = norms[k] / norms[k - 1] if k else 0.0
        previous, current = current, (x - centers[k]) * current - ratio * previous
        norms.append(np.sum(weights * current**2))
    if not all(0 < norm < np.inf for norm in norms):
        raise DataError(f"powers up to {degree} overflow. Use a lower degree, or rescale.")
    return OrthogonalPolynomial(tuple(map(float, centers)), tuple(map(float, norms)))


def check_switch(what: str, value: object) -> bool:
    if value not in (True, False):
        raise ValueError(f"{what} must be True or False, not {value!r}.")
    return bool(value)
