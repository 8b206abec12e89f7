"""A penalised natural cubic spline in mixed-model form: a line, and columns of wiggles.

The second derivative of a natural cubic spline is linear between knots and zero at both ends. If
its values at the inner knots are c, the integral of its square is c' R c for a tridiagonal R, and
with R = L L' the coefficients b = L' c have the penalty b' b. That makes them independent normals.
The integral may weigh each piece by the cube of its length. That penalises roughness on the scale
of the knots' own spacing, which suits a curve that bends sharply where the values crowd together.
Curves are built from c by integration, never by differences, which clustered knots would spoil.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stanreg._algebra.quadratic import Quadratic, rows_with_gram, triangular
from stanreg._algebra.spectrum import Spectrum
from stanreg._design.bases.bulk import shares_of
from stanreg._design.bases.splines import Matrix
from stanreg._design.penalised.basis import BasisRequest, PartialFit, PenalisedBasis
from stanreg._design.penalised.growing import CLEAR_GAIN, best_log_evidence, size_given
from stanreg._errors import DataError
from stanreg._types import Array

LEAST_KNOTS, MOST_KNOTS = 3, 200
DEFAULT_KNOTS, DEFAULT_KNOTS_WITH_BY = 20, 10  # to begin with: a fit takes more if it needs them
LEAST_DISTINCT_VALUES = 4
_SAME_VALUE = 4 * np.finfo(float).eps  # relative, so that 0.1 + 0.2 and 0.3 are one value
# A basis that is far too coarse gains nothing from being twice as fine. So this many knots are
# always tried, and all are if the residuals of neighbours agree by this many standard errors.
_ALWAYS_TRIED, _WAVY = 80, 4
_UNEVEN = 10  # the ratio of the widest piece to the narrowest, from which the penalties differ


@dataclass(frozen=True)
class PenalisedSpline(PenalisedBasis):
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
    by_spacing: bool = field(default=False, compare=False)  # of the penalty
    may_grow: bool = field(default=False, compare=False)  # the user gave no number of knots

    function, settings, are_orthogonal = "s", ("k",), True
    usage = (
        "Write s(x) + s(z) for two curves, s(x, by=g) for a curve in each category, or s(x, k=10) "
        "for the number of knots."
    )

    @classmethod
    def takes(cls, n_variables: int, settings: Collection[str]) -> bool:
        return n_variables == 1 and "period" not in settings

    @classmethod
    def learn(cls, request: BasisRequest) -> "PenalisedSpline":
        name, x, count = request.name, request.x[:, 0], size_given(request, LEAST_KNOTS, MOST_KNOTS)
        if len(distinct := distinct_values(x)) < LEAST_DISTINCT_VALUES:
            raise DataError(
                f"{name} needs at least {LEAST_DISTINCT_VALUES} different values, and has "
                f"{len(distinct)}. Use the column as it is for a line, or inside C() for "
                "categories."
            )
        if count and count > len(distinct):
            raise DataError(
                f"{name} has {len(distinct)} different values, too few for k={count}. "
                f"Leave k out, or write k={len(distinct)} or less."
            )
        default = min(DEFAULT_KNOTS_WITH_BY if request.by_level else DEFAULT_KNOTS, len(distinct))
        spline = spline_on(quantile_knots(distinct, count or default), x, request.counts)
        return replace(spline, may_grow=not count)

    def lines(self, x: Array) -> Array:
        return (x - self.center) / self.scale

    def wiggles(self, x: Array) -> Array:
        return _evaluate(*self._arrays, x[:, 0]) - self.intercepts - self.lines(x) * self.slopes

    @property
    def widths(self) -> tuple[int, int]:
        return 1, len(self.knots) - 2

    def centred_over(self, x: Array, counts: Array) -> Self:
        moved = replace(self, center=float(np.average(x[:, 0], weights=counts)))
        means = np.average(moved.wiggles(x), axis=0, weights=counts)
        return replace(moved, intercepts=tuple((means + self.intercepts).tolist()))

    def refined(self, fit: PartialFit, most_columns: int) -> "PenalisedSpline":
        most = min(MOST_KNOTS, most_columns) if self.may_grow else 0
        n_knots, by_spacing = _sufficient(dict(_resolutions(fit, len(self.knots), most)))
        if (n_knots, by_spacing) == (len(self.knots), self.by_spacing):
            return self
        knots = quantile_knots(distinct_values(fit.x[:, 0]), n_knots)
        spline = spline_on(knots, fit.x[:, 0], fit.counts, by_spacing)
        return replace(spline, by_spacing=by_spacing, may_grow=self.may_grow)

    def why_too_coarse(self, fit: PartialFit, log_evidence: float) -> str:
        found = dict(_resolutions(fit, have := len(self.knots), 2 * MOST_KNOTS))
        best = _sufficient(found)
        if found[best] - max(found[each] for each in found if each[0] == have) <= log_evidence:
            return ""
        remedy = "Leave k out, or write a larger one."
        if have >= MOST_KNOTS:
            remedy = "If the pattern repeats, add its sine and cosine as terms."
        return f"it has {have} knots, and {best[0]} would fit far better. {remedy}"

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        return np.array(self.knots), np.array(self.values), np.array(self.curvatures)


def spline_on(knots: Array, x: Array, counts: Array, by_spacing: bool = False) -> PenalisedSpline:
    """Columns of mean zero over the bulk of the rows. There the line's mean square is one, as is
    the wiggles' in all. Given the line, the estimates of the wiggles are independent."""
    in_bulk = shares_of(x, counts)
    weights = counts if in_bulk is None else counts * in_bulk
    shares = weights / weights.sum()
    center = float(knots[0] + shares @ (x - knots[0]))
    scale = float(np.sqrt(shares @ (x - center) ** 2))
    line = (x - center) / scale
    values, curvatures = _unit_penalty_curves(knots, by_spacing)
    wiggles = _evaluate(knots, values, curvatures, x)
    # Far from zero, the centre is rounded, so the line's mean is not taken to be exactly zero.
    centred = line - shares @ line
    slopes = (shares * centred) @ wiggles / (shares @ centred**2)
    wiggles -= np.outer(line, slopes)
    intercepts = shares @ wiggles
    wiggles -= intercepts
    size = np.sqrt(np.sum(shares @ wiggles**2))
    columns = np.column_stack([np.ones(len(x)), line, wiggles]) * np.sqrt(counts)[:, None]
    axes = np.linalg.svd(triangular(columns)[2:, 2:])[2]
    # Of an axis's two directions, the one that starts upwards, so that rounding cannot choose.
    rotation = axes.T * np.where((values[1] @ axes.T) < 0, -1, 1) / size
    return PenalisedSpline(
        knots=tuple(knots.tolist()),
        center=center,
        scale=scale,
        values=tuple(map(tuple, (values @ rotation).tolist())),
        curvatures=tuple(map(tuple, (curvatures @ rotation).tolist())),
        intercepts=tuple((intercepts @ rotation).tolist()),
        slopes=tuple((slopes @ rotation).tolist()),
    )


def _resolutions(
    fit: PartialFit, n_knots: int, most_knots: int
) -> Iterator[tuple[tuple[int, bool], float]]:
    """Numbers of knots and penalties, each with the log marginal likelihood of the curve fitted on
    its own to its partial residuals. The number doubles while that may gain."""
    distinct, best = distinct_values(fit.x[:, 0]), -np.inf
    most_knots = min(most_knots, len(distinct))
    in_order = (fit.residuals * np.sqrt(fit.weights))[np.argsort(fit.x[:, 0])]
    products = in_order[1:] * in_order[:-1]
    is_wavy = products.sum() > _WAVY * np.linalg.norm(products)
    while True:
        knots = quantile_knots(distinct, n_knots)
        uneven = np.diff(knots).max() > _UNEVEN * np.diff(knots).min()
        found = {(n_knots, by): _log_evidence(fit, knots, by) for by in (False, True)[: 1 + uneven]}
        yield from found.items()
        gains = n_knots < _ALWAYS_TRIED or max(found.values()) > best + CLEAR_GAIN or is_wavy
        if n_knots >= most_knots or not gains:
            return
        n_knots, best = min(2 * n_knots, most_knots), max(best, *found.values())


def _sufficient(found: dict[tuple[int, bool], float]) -> tuple[int, bool]:
    """The first that no other clearly beats."""
    enough = (each for each in found if found[each] > max(found.values()) - CLEAR_GAIN)
    return next(enough, next(iter(found)))


def _log_evidence(fit: PartialFit, knots: Array, by_spacing: bool) -> float:
    pairs = zip((fit.fitted + fit.residuals).T, fit.weights.T, strict=True)
    return sum(
        best_log_evidence(spectrum_of(fit.x[:, 0], *each, knots, by_spacing), fit) for each in pairs
    )


def spectrum_of(x: Array, z: Array, weights: Array, knots: Array, by_spacing: bool) -> Spectrum:
    """Of the regression of z on such a spline, whose constant and line have flat priors.

    A row touches two knots, so the rows are reduced to a few before any curve is made dense.
    """
    from scipy import sparse

    rows = sparse.hstack([_interpolation(knots, x), sparse.csr_array(z[:, None])], format="csr")
    gram = (rows.T @ (rows * weights[:, None])).toarray()
    norms = np.sqrt(np.maximum(np.diag(gram), 1e-100))
    root = rows_with_gram(gram / np.outer(norms, norms)) * norms
    line = np.column_stack([np.ones(len(knots)), (knots - knots[0]) / np.ptp(knots)])
    values, curvatures = _unit_penalty_curves(knots, by_spacing)
    curves = np.block([[line, values], [0 * line, curvatures]])
    quadratic = Quadratic.from_rows(np.column_stack([root[:, :-1] @ curves, root[:, -1]]))
    return Spectrum.of(quadratic, np.zeros(len(knots) - 2), np.ones(len(knots) - 2), n_alpha=2)


def _unit_penalty_curves(knots: Array, by_spacing: bool) -> tuple[Array, Array]:
    """Values and second derivatives at the knots, for curves whose penalty is the identity."""
    from scipy.linalg import solve_triangular

    span = knots[-1] - knots[0]
    gaps = np.diff(knots) / span
    before, after = gaps[:-1], gaps[1:]  # on either side of each inner knot
    pieces = gaps**4 if by_spacing else gaps
    neighbours = np.diag(pieces[1:-1] / 6, 1)
    L = np.linalg.cholesky(np.diag((pieces[:-1] + pieces[1:]) / 3) + neighbours + neighbours.T)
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
    return _interpolation(knots, x) @ np.vstack([values, curvatures])


def _interpolation(knots: Array, x: Array) -> Any:
    """A sparse matrix, from a curve's values and curvatures at the knots to its values at x."""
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
    return csr_array(
        (np.hstack([linear, cubic]).ravel(), places.ravel(), 4 * np.arange(len(x) + 1)),
        shape=(len(x), 2 * len(knots)),
    )


def distinct_values(x: Array) -> Array:
    distinct = np.unique(x)
    return distinct[np.diff(distinct, prepend=-np.inf) > _SAME_VALUE * np.abs(distinct)]


def quantile_knots(distinct: Array, count: int) -> Array:
    return np.interp(np.linspace(0, len(distinct) - 1, count), np.arange(len(distinct)), distinct)
