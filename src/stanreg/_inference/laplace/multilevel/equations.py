"""Henderson's mixed model equations, for an outcome with weights and noise of variance sigma**2.

Everything is in units of sigma: a factor's effects are root @ w with w ~ Normal(0, sigma), and its
`covariance` is that of the effects given the rest, over sigma**2. The largest factor is eliminated
level by level, and the others by conjugate gradients.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.alone import (
    Alone,
    InSeries,
    by_level,
    level_covariances,
    rotated,
)
from stanreg._inference.laplace.multilevel.arrangement import Arrangement
from stanreg._inference.laplace.multilevel.factor import GroupFactor
from stanreg._model.derivatives import WorkingRows
from stanreg._types import Array

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-10  # on the squared residual of conjugate gradients, relative to the first


@dataclass(frozen=True)
class Reduced:
    """The sum of squares of theta alone: [delta; -1]' gram [delta; -1]."""

    gram: Array
    log_det: float  # of the effects' posterior precision, over that of their prior
    eliminated_covariance: Array  # levels by q by q
    sampled: list[Alone]  # with the eliminated factor integrated out
    sampled_regression: Array  # the sampled effects' mean is this times [-delta; 1]
    sampled_directions: Array  # the same before any rotation


@dataclass(frozen=True, eq=False)
class Equations:
    """Cross products under the weights. Each has the outcome as its last column."""

    arrangement: Arrangement
    gram: Array  # of [X y]
    eliminated_information: Array
    eliminated_cross: Array  # Z_eliminated' [X y]
    sampled_information: list[Array]
    sampled_cross: Array
    sampled_gram: sparse.csr_array
    crossed_levels: sparse.csr_array  # Z_eliminated' Z_sampled
    log_det: float  # of the rows' correlation
    # Of related levels. All else of the eliminated factor is for its directions, and not its
    # levels.
    eliminated_rotation: Array | None
    sampled_rotations: list[Array | None]

    @classmethod
    def of(cls, arrangement: Arrangement, rows: WorkingRows) -> "Equations":
        """What the priors' locations predict is taken from the outcome, so that theta enters as its
        distance delta from them."""
        mixed, weights = arrangement.mixed(rows), rows.weights
        columns = np.column_stack([mixed.X, rows.outcome - mixed.X @ arrangement.prior.location])
        weighted = columns * weights[:, None]
        eliminated, Z_sampled = mixed.eliminated, mixed.Z_sampled
        Z_eliminated = eliminated.Z if eliminated else sparse.csr_array((len(weights), 0))
        information = eliminated.information(weights) if eliminated else np.zeros((0, 1, 1))
        cross, rotation = Z_eliminated.T @ weighted, None
        if eliminated and eliminated.root is not None:
            gram = Z_eliminated.T @ sparse.csr_array(Z_eliminated * weights[:, None])
            information, rotation = _directions(eliminated.root, gram)
            cross = rotation.T @ cross
        sampled_gram = crossed = sparse.csr_array((0, 0))
        if arrangement.sampled:
            weighted_sampled = sparse.csr_array(Z_sampled * weights[:, None])
            sampled_gram = sparse.csr_array(Z_sampled.T @ weighted_sampled)
            crossed = sparse.csr_array(Z_eliminated.T @ weighted_sampled)
        return cls(
            arrangement,
            gram=columns.T @ weighted,
            eliminated_information=information,
            eliminated_cross=cross,
            sampled_information=[factor.information(weights) for factor in mixed.sampled],
            sampled_cross=Z_sampled.T @ weighted,
            sampled_gram=sampled_gram,
            crossed_levels=crossed,
            log_det=rows.log_det,
            eliminated_rotation=rotation,
            sampled_rotations=[factor.root for factor in arrangement.sampled],
        )

    @cached_property
    def crossed(self) -> Any:
        """Sparse, unless the eliminated factor is rotated."""
        rotation = self.eliminated_rotation
        return self.crossed_levels if rotation is None else rotation.T @ self.crossed_levels

    def turned(self, signed: Array, sigma: float) -> "Equations":
        """With the sampled directions that are independent at these hyperparameters."""
        if all(rotation is None for rotation in self.sampled_rotations):
            return self
        explained = _block_diagonal(self._eliminated(signed, sigma)[0]) @ self.crossed
        rotations = [
            None
            if factor.root is None
            else _directions(factor.root, self._left(span, explained))[1]
            for factor, span in factor_slices(self.arrangement.sampled).items()
        ]
        return replace(self, sampled_rotations=rotations)

    def reduce(self, signed: Array, sigma: float) -> Reduced:
        """Integrate the effects out, given the hyperparameters.

        The log determinant takes the sampled levels one at a time, which is exact if they nest.
        """
        if not self.arrangement.factors:
            none = self.sampled_cross
            return Reduced(self.gram, self.log_det, self.eliminated_information, [], none, none)
        covariance, log_det = self._eliminated(signed, sigma)
        explained, log_det = by_level(covariance, self.eliminated_cross), log_det + self.log_det
        gram = self.gram - self.eliminated_cross.T @ explained
        if not self.arrangement.sampled:
            return Reduced(gram, log_det, covariance, [], self.sampled_cross, self.sampled_cross)
        eliminated_of_sampled = _block_diagonal(covariance) @ self.crossed
        sampled = list(self._each_alone(signed, sigma, eliminated_of_sampled))
        cross = self.sampled_cross - self.crossed.T @ explained
        regression, directions = self._sampled_means(sampled, eliminated_of_sampled, cross)
        log_det += sum(each.posterior[1] for each in sampled)
        return Reduced(
            gram - cross.T @ regression, log_det, covariance, sampled, regression, directions
        )

    def effects(self, reduced: Reduced, combination: Array) -> tuple[Array, Array]:
        """The mean of the eliminated and of the sampled effects, for each outcome that is [X y]
        times a column of `combination`."""
        sampled, score = (
            reduced.sampled_regression @ combination,
            self.eliminated_cross @ combination,
        )
        if self.arrangement.sampled:
            score = score - self.crossed @ sampled
        return by_level(reduced.eliminated_covariance, score), sampled

    def fitted_effects(self, reduced: Reduced, combination: Array) -> Array:
        """What those effects add to each row."""
        eliminated, sampled = self.effects(reduced, combination)
        arrangement = self.arrangement
        return arrangement.Z_sampled @ sampled + (
            arrangement.eliminated.Z @ rotated(self.eliminated_rotation, eliminated)
            if arrangement.eliminated
            else 0
        )

    def effects_penalty(self, reduced: Reduced, delta: Array) -> float:
        """The sum of squares of the effects' w at their mean, which is u'Z'(residuals) there."""
        combination = np.r_[-delta, 1]
        eliminated, sampled = (each[:, 0] for each in self.effects(reduced, combination[:, None]))
        fitted = eliminated @ by_level(self.eliminated_information, eliminated[:, None])[:, 0]
        if self.arrangement.sampled:
            fitted += sampled @ (self.sampled_gram @ sampled + 2 * self.crossed.T @ eliminated)
        return float(
            (eliminated @ self.eliminated_cross + sampled @ self.sampled_cross) @ combination
            - fitted
        )

    def _eliminated(self, signed: Array, sigma: float) -> tuple[Array, float]:
        factor = self.arrangement.eliminated
        root = factor.covariance.root(signed) / sigma if factor else np.zeros((1, 1))
        return level_covariances(root, self.eliminated_information)

    def _left(self, span: slice, eliminated_of_sampled: sparse.csr_array) -> sparse.csr_array:
        """A sampled factor's Z'WZ, less what the eliminated effects could explain."""
        return (
            self.sampled_gram[span, span] - self.crossed[:, span].T @ eliminated_of_sampled[:, span]
        )

    def _each_alone(
        self, signed: Array, sigma: float, eliminated_of_sampled: sparse.csr_array
    ) -> Iterator[Alone]:
        left, right = self.crossed, eliminated_of_sampled
        if sparse.issparse(left):
            left, right = left.tocsc(), right.tocsc()
        spans = factor_slices(self.arrangement.sampled).items()
        for (factor, span), own, rotation in zip(
            spans, self.sampled_information, self.sampled_rotations, strict=True
        ):
            root, (n_levels, q) = factor.covariance.root(signed) / sigma, factor.shape
            if rotation is not None:
                along = np.einsum(
                    "jd,jd->d", rotation, self._left(span, eliminated_of_sampled) @ rotation
                )
                yield Alone(root, np.maximum(along, 0)[:, None, None], rotation)
                continue
            columns, lost = (
                [
                    slice(first, first + n_levels)
                    for first in range(span.start, span.stop, n_levels)
                ],
                np.empty_like(own),
            )
            for a, b in zip(*np.tril_indices(q), strict=True):
                products = left[:, columns[a]] * right[:, columns[b]]
                lost[:, a, b] = lost[:, b, a] = products.sum(axis=0)
            if factor.gaps is None:
                yield Alone(root, own - lost)
            else:
                yield InSeries(root, own - lost, ar=signed[factor.ar], gaps=factor.gaps)

    def _sampled_means(
        self, sampled: list[Alone], eliminated_of_sampled: sparse.csr_array, cross: Array
    ) -> tuple[Array, Array]:
        """And their directions. Solved for w, whose prior is the same however small an SD is."""
        spans, transposed = factor_slices(self.arrangement.sampled).values(), self.crossed.T

        def each_factor(function: Callable[[Alone, Array], Array], x: Array) -> Array:
            return np.vstack([function(f, x[span]) for f, span in zip(sampled, spans, strict=True)])

        def in_w(scores: Array) -> Array:
            return each_factor(lambda f, x: by_level(f.root.T, f.along(x)), scores)

        def precision_times(w: Array) -> Array:
            u = each_factor(Alone.effects, w)
            product = self.sampled_gram @ u - transposed @ (eliminated_of_sampled @ u)
            return each_factor(lambda f, x: f.prior_precision_times(x), w) + in_w(product)

        def precondition(w: Array) -> Array:
            return each_factor(lambda f, x: f.covariance_times(x), w)

        solved = _conjugate_gradients(precision_times, precondition, in_w(cross))
        return each_factor(Alone.effects, solved), each_factor(
            lambda f, w: by_level(f.root, w), solved
        )


def _directions(root: Array, gram: sparse.csr_array) -> tuple[Array, Array]:
    """The information along each, and the root of the same covariance that has them as columns."""
    information, axes = np.linalg.eigh(root.T @ (gram @ root))
    return np.maximum(information, 0)[:, None, None], root @ axes


def with_signs(cross: Array) -> Array:
    """From cross products with [X y] to the matrix that gives those with y - X delta."""
    return np.column_stack([-cross[:, :-1], cross[:, -1]])


def factor_slices(factors: Sequence[GroupFactor]) -> dict[GroupFactor, slice]:
    ends = np.cumsum([factor.size for factor in factors]).tolist()
    return {f: slice(end - f.size, end) for f, end in zip(factors, ends, strict=True)}


def _block_diagonal(matrices: Array) -> sparse.csr_array:
    """What `by_level` multiplies by."""
    n_levels, q, _ = matrices.shape
    places = np.tile(np.arange(n_levels)[:, None] + n_levels * np.arange(q), (q, 1))
    entries = matrices.transpose(1, 0, 2).ravel(), places.ravel(), q * np.arange(n_levels * q + 1)
    return sparse.csr_array(entries, (n_levels * q,) * 2)


def _conjugate_gradients(
    multiply: Callable[[Array], Array], precondition: Callable[[Array], Array], right: Array
) -> Array:
    """For every column of `right` at once."""
    solution, residual = np.zeros_like(right), right
    direction = precondition(residual)
    size = first = np.sum(residual * direction, axis=0)
    for _ in range(_MOST_ITERATIONS):
        if np.all(size <= _TOLERANCE * first):
            break
        image = multiply(direction)
        step = size / np.maximum(np.sum(direction * image, axis=0), 1e-300)
        solution, residual = solution + step * direction, residual - step * image
        preconditioned = precondition(residual)
        previous, size = size, np.sum(residual * preconditioned, axis=0)
        direction = preconditioned + size / np.maximum(previous, 1e-300) * direction
    return solution
