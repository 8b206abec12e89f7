"""A penalised natural cubic spline in mixed-model form: a line, and columns of wiggles.

The second derivative of a natural cubic spline is linear between knots and zero at both ends. If
its values at the inner knots are c, the integral of its square is c' R c for a tridiagonal R, and
with R = L L' the coefficients b = L' c have the penalty b' b. That makes them independent normals.
Curves are built from c by integration, never by differences, which clustered knots would spoil.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanreg._design.splines import Matrix
from stanreg._types import Array


@dataclass(frozen=True)
class PenalisedSpline:
    """`values` and `curvatures` are knots by wiggles, with the knots' range as the unit of x.

    Those curves are zero at both ends. A wiggle is its curve less the line that fits it best.
    """

    knots: tuple[float, ...]
    center: float
    scale: float
    values: Matrix
    curvatures: Matrix
    intercepts: tuple[float, ...]
    slopes: tuple[float, ...]

    @property
    def wiggle_count(self) -> int:
        return len(self.knots) - 2

    def line(self, x: Array) -> Array:
        return (x - self.center) / self.scale

    def wiggles(self, x: Array) -> Array:
        return _evaluate(*self._arrays, x) - self.intercepts - np.outer(self.line(x), self.slopes)

    def centred_over(self, x: Array, weights: Array) -> "PenalisedSpline":
        """The same curves but for a constant, with mean zero over these rows."""
        moved = replace(self, center=float(np.average(x, weights=weights)))
        means = np.average(moved.wiggles(x), axis=0, weights=weights)
        return replace(moved, intercepts=tuple((means + self.intercepts).tolist()))

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        return np.array(self.knots), np.array(self.values), np.array(self.curvatures)


def learn_penalised_spline(x: Array, weights: Array, knots: Array) -> PenalisedSpline:
    """Columns of weighted mean zero. The line's mean square is one, as is the wiggles' in all."""
    shares = weights / weights.sum()
    center = float(knots[0] + shares @ (x - knots[0]))
    scale = float(np.sqrt(shares @ (x - center) ** 2))
    line = (x - center) / scale
    values, curvatures = _unit_penalty_curves(knots)
    wiggles = _evaluate(knots, values, curvatures, x)
    # Far from zero, the centre is rounded, so the line's mean is not taken to be exactly zero.
    centred = line - shares @ line
    slopes = (shares * centred) @ wiggles / (shares @ centred**2)
    wiggles -= np.outer(line, slopes)
    intercepts = shares @ wiggles
    wiggles -= intercepts
    size = np.sqrt(np.sum(shares @ wiggles**2))
    return PenalisedSpline(
        knots=tuple(knots.tolist()),
        center=center,
        scale=scale,
        values=tuple(map(tuple, (values / size).tolist())),
        curvatures=tuple(map(tuple, (curvatures / size).tolist())),
        intercepts=tuple((intercepts / size).tolist()),
        slopes=tuple((slopes / size).tolist()),
    )


def _unit_penalty_curves(knots: Array) -> tuple[Array, Array]:
    """Values and second derivatives at the knots, for curves whose penalty is the identity."""
    from scipy.linalg import solve_triangular

    span = knots[-1] - knots[0]
    gaps = np.diff(knots) / span
    before, after = gaps[:-1], gaps[1:]  # on either side of each inner knot
    neighbours = np.diag(after[:-1] / 6, 1)
    L = np.linalg.cholesky(np.diag((before + after) / 3) + neighbours + neighbours.T)
    curvatures = solve_triangular(L.T, np.eye(len(L)))

    # With f zero at both ends, f(u) is minus the integral of f''(t) min(u, t) min(1 - u, 1 - t).
    # That kernel is linear between knots, so each triangle of f'' counts as a mass at its centroid.
    left, right = (knots - knots[0]) / span, (knots[-1] - knots) / span

    def kernel(shift: Array) -> Array:
        from_left = np.minimum.outer(left, left[1:-1] + shift)
        return from_left * np.minimum.outer(right, right[1:-1] - shift)

    integrals = kernel(-before / 3) * before / 2 + kernel(after / 3) * after / 2
    return -integrals @ curvatures, np.pad(curvatures, ((1, 1), (0, 0)))


def _evaluate(knots: Array, values: Array, curvatures: Array, x: Array) -> Array:
    from scipy.sparse import csr_array

    piece = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    gap = np.diff(knots)[piece]
    # The weights of the piece's two knots in a linear interpolation.
    linear = np.column_stack([knots[piece + 1] - x, x - knots[piece]]) / gap[:, None]
    # Beyond an end the inner knot's weight w is negative. There w**3 - w gives way to its tangent,
    # and the end knot has no curvature.
    cubic = np.clip(linear, 0, 1) ** 3 - linear
    cubic *= (gap / (knots[-1] - knots[0]))[:, None] ** 2 / 6
    places = piece[:, None] + [0, 1, len(knots), len(knots) + 1]
    rows = csr_array(
        (np.hstack([linear, cubic]).ravel(), places.ravel(), 4 * np.arange(len(x) + 1)),
        shape=(len(x), 2 * len(knots)),
    )
    return rows @ np.vstack([values, curvatures])
