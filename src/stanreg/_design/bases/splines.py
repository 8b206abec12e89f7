"""The spline bases `bs` and `cr`: learning their knots, and evaluating them on any row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._design.bases.transforms import MOST_BASIS_COLUMNS, check_switch
from stanreg._errors import DataError, check_choice, check_integer, check_number
from stanreg._types import Array

EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")

Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Spline:
    knots: tuple[float, ...]  # the lower bound, the inner knots and the upper bound
    extrapolation: str

    def outside(self, x: Array) -> Array:
        return (x < self.knots[0]) | (x > self.knots[-1])

    def apply(self, x: Array) -> Array:
        if self.extrapolation == "clip":
            x = np.clip(x, self.knots[0], self.knots[-1])
        basis = self._basis(x)
        if self.extrapolation != "extend":
            basis[self.outside(x)] = 0.0 if self.extrapolation == "zero" else np.nan
        basis[~np.isfinite(x)] = np.nan
        return basis

    def _basis(self, x: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class BSpline(Spline):
    degree: int
    include_intercept: bool

    @property
    def labels(self) -> list[str]:
        first = 0 if self.include_intercept else 1
        return [str(column) for column in range(first, len(self.knots) + self.degree - 1)]

    def _basis(self, x: Array) -> Array:
        """The Cox–de Boor recursion. SciPy's gives a row of zeros at a bound that tied values have
        made an inner knot too."""
        knots, x = np.pad(self.knots, self.degree, mode="edge"), x[:, None]
        # The first and last pieces continue beyond the bounds.
        starts, ends = knots[:-1].copy(), knots[1:].copy()
        starts[self.degree], ends[-1 - self.degree] = -np.inf, np.inf
        basis = ((starts <= x) & (x < ends)).astype(float)
        for degree in range(1, self.degree + 1):
            widths = knots[degree:] - knots[:-degree]
            ramps = (x - knots[:-degree]) / np.where(widths == 0, np.inf, widths)
            basis = ramps[:, :-1] * basis[:, :-1] + (1 - ramps[:, 1:]) * basis[:, 1:]
        return basis if self.include_intercept else basis[:, 1:]


@dataclass(frozen=True)
class CubicSpline(Spline):
    """Natural or periodic cubic splines, each given by its values at the knots."""

    cyclic: bool
    knot_values: Matrix  # knots by columns

    @property
    def labels(self) -> list[str]:
        return [str(column + 1) for column in range(len(self.knot_values[0]))]

    def _basis(self, x: Array) -> Array:
        from scipy import interpolate

        ends: Any = "periodic" if self.cyclic else "natural"
        curves = interpolate.CubicSpline(self.knots, self.knot_values, bc_type=ends)
        if self.cyclic:
            return curves(x)
        # A natural spline continues in a straight line.
        nearest = np.clip(x, self.knots[0], self.knots[-1])
        return curves(nearest) + (x - nearest)[:, None] * curves(nearest, 1)


@dataclass(frozen=True)
class PeriodicCubic(Spline):
    """Periodic curves, each given by its values and its second derivatives at the knots.

    They are cubic between knots, but unlike a spline may have corners at them.
    """

    knot_values: Matrix  # knots by columns
    knot_curvatures: Matrix

    @property
    def labels(self) -> list[str]:
        return [str(column + 1) for column in range(len(self.knot_values[0]))]

    def _basis(self, x: Array) -> Array:
        from scipy import interpolate

        values, curvatures = np.array(self.knot_values), np.array(self.knot_curvatures)
        widths = np.diff(self.knots)[:, None]
        left, right = curvatures[:-1], curvatures[1:]
        slopes = np.diff(values, axis=0) / widths - widths * (2 * left + right) / 6
        coefficients = np.array([(right - left) / (6 * widths), left / 2, slopes, values[:-1]])
        return interpolate.PPoly(coefficients, self.knots, extrapolate="periodic")(x)


def learn_bs(
    x: Array,
    weights: Array,
    /,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> BSpline:
    _check_settings(df, knots, extrapolation)
    check_integer("degree", degree, 0, MOST_BASIS_COLUMNS)
    include_intercept = check_switch("include_intercept", include_intercept)
    low, high = _bounds(x, lower_bound, upper_bound)
    without_knots = degree + int(include_intercept)
    if df is not None:
        check_integer("df", df, max(without_knots, 1), MOST_BASIS_COLUMNS)
        used = ((low <= x) & (x <= high)) | (extrapolation == "extend")
        knots = _quantiles(x[used], weights[used], df - without_knots)
    inner = sorted(knots or [])
    check_integer("the number of columns", without_knots + len(inner), 1, MOST_BASIS_COLUMNS)
    return BSpline(_between(low, inner, high), extrapolation, degree, include_intercept)


def learn_cr(
    x: Array,
    weights: Array,
    /,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
    cyclic: bool = False,
    extrapolation: str = "extend",
) -> CubicSpline:
    """`constraints` is 'center', or rows that the values at the knots must be orthogonal to."""
    _check_settings(df, knots, extrapolation)
    cyclic = check_switch("cyclic", cyclic)
    low, high = _bounds(x, lower_bound, upper_bound)
    if isinstance(constraints, str):
        check_choice("constraint", constraints, ["center"])
    if df is not None:
        lost = int(cyclic) + (0 if constraints is None else len(np.atleast_2d(constraints)))
        check_integer("df", df, max(2 - lost, 1), MOST_BASIS_COLUMNS)
        # The knots spread over the distinct values, so weights do not move them.
        distinct = np.unique(x[(low <= x) & (x <= high)])
        knots = _quantiles(distinct, np.ones(len(distinct)), df + lost - 2)
    elif knots is None:
        raise ValueError("give df or knots, as in cr(x, df=4, constraints='center').")
    every = _between(low, sorted(set(knots)), high)
    if (np.diff(every) == 0).any() or (df is not None and len(set(knots)) < len(knots)):
        raise DataError("its knots must differ from each other and from the bounds.")
    if constraints == "center":
        beyond = "clip" if extrapolation == "clip" else "extend"
        free = CubicSpline(every, beyond, cyclic, knot_values(len(every), cyclic, None))
        constraints = np.average(free.apply(x), axis=0, weights=weights)
    return CubicSpline(every, extrapolation, cyclic, knot_values(len(every), cyclic, constraints))


def knot_values(knots: int, cyclic: bool, constraints: Any) -> Matrix:
    """An orthonormal basis of the values at the knots that meet the constraints."""
    free = knots - 1 if cyclic else knots
    values = np.eye(free)
    if constraints is not None:
        rows = np.atleast_2d(np.asarray(constraints, dtype=float))
        if rows.shape[1:] != (free,) or len(rows) >= free:
            raise ValueError(f"constraints must be fewer than {free} rows of {free} numbers.")
        values = np.linalg.qr(rows.T, mode="complete").Q[:, len(rows) :]
    if cyclic:
        values = np.vstack([values, values[0]])
    return tuple(map(tuple, values.tolist()))


def _check_settings(df: object, knots: object, extrapolation: object) -> None:
    check_choice("extrapolation", extrapolation, EXTRAPOLATIONS)
    if knots is None:
        return
    if df is not None:
        raise ValueError("give df or knots, not both.")
    if not isinstance(knots, list | tuple) or len(knots) > MOST_BASIS_COLUMNS:
        raise ValueError(f"knots must be a list of at most {MOST_BASIS_COLUMNS} numbers.")
    for knot in knots:
        check_number("a knot", knot)


def _bounds(x: Array, lower: float | None, upper: float | None) -> tuple[float, float]:
    low = check_number("lower_bound", x.min() if lower is None else lower)
    high = check_number("upper_bound", x.max() if upper is None else upper)
    if low >= high:
        raise DataError(f"a spline needs a range of values, not {low:g} to {high:g}.")
    if not ((low <= x) & (x <= high)).any():
        raise DataError(f"no value lies between its bounds, {low:g} and {high:g}.")
    return low, high


def _between(low: float, inner: Sequence[float], high: float) -> tuple[float, ...]:
    if stray := [knot for knot in inner if not low <= knot <= high]:
        raise DataError(f"the knot {stray[0]:g} lies outside its range, {low:g} to {high:g}.")
    return (low, *map(float, inner), high)


def _quantiles(x: Array, weights: Array, count: int) -> list[float]:
    """`count` evenly spaced quantiles. With whole weights they are NumPy's on the repeated rows.

    Lay the sorted values along a line, each as long as its weight. A quantile is the mean over a
    window of length one, which slides from one end to the other.
    """
    order = np.argsort(x)
    x, edges = x[order], np.append(0.0, np.cumsum(weights[order]))
    quantiles = []
    for start in np.linspace(0, 1, count + 2)[1:-1] * max(edges[-1] - 1, 0):
        overlap = np.diff(np.clip(edges - start, 0, 1))
        first = x[np.argmax(overlap > 0)]  # measured from here, tied values come out exactly
        quantiles.append(float(first + np.average(x - first, weights=overlap)))
    return quantiles
