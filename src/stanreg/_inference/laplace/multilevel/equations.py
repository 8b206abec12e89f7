"""Henderson's mixed model equations, for an outcome with weights and noise of variance sigma**2.

Everything is in units of sigma: a factor's effects are root @ w with w ~ Normal(0, sigma), and its
`covariance` is that of the effects given the rest, over sigma**2. The largest factor is eliminated
level by level, and the others by conjugate gradients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.arrangement import Arrangement, GroupFactor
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
    sampled_information: list[Array]  # of each level, with the eliminated factor integrated out
    sampled_covariance: list[Array]
    sampled_regression: Array  # the sampled effects' mean is this times [-delta; 1]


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
    crossed: sparse.csr_array  # Z_eliminated' Z_sampled

    @classmethod
    def of(cls, arrangement: Arrangement, rows: WorkingRows) -> "Equations":
        """What the priors' locations predict is taken from the outcome, so that theta enters as its
        distance delta from them."""
        mixed, weights = arrangement.mixed(rows), rows.weights
        columns = np.column_stack([mixed.X, rows.outcome - mixed.X @ arrangement.prior.location])
        weighted = columns * weights[:, None]
        eliminated, Z_sampled = mixed.eliminated, mixed.Z_sampled
        Z_eliminated = eliminated.Z if eliminated else Z_sampled
        sampled_gram = crossed = sparse.csr_array((0, 0))
        if arrangement.sampled:
            weighted_sampled = sparse.csr_array(Z_sampled * weights[:, None])
            sampled_gram = sparse.csr_array(Z_sampled.T @ weighted_sampled)
            crossed = sparse.csr_array(Z_eliminated.T @ weighted_sampled)
        return cls(
            arrangement,
            gram=columns.T @ weighted,
            eliminated_information=eliminated.information(weights)
            if eliminated
            else np.zeros((0, 0, 0)),
            eliminated_cross=Z_eliminated.T @ weighted,
            sampled_information=[factor.information(weights) for factor in mixed.sampled],
            sampled_cross=Z_sampled.T @ weighted,
            sampled_gram=sampled_gram,
            crossed=crossed,
        )

    def reduce(self, roots: Sequence[Array]) -> Reduced:
        """Integrate the effects out, given a root for each of the arrangement's factors.

        The log determinant takes the sampled levels one at a time, which is exact if they nest.
        """
        if not roots:
            return Reduced(self.gram, 0.0, self.eliminated_information, [], [], self.sampled_cross)
        covariance, log_det = level_covariances(roots[0], self.eliminated_information)
        explained = by_level(covariance, self.eliminated_cross)
        gram = self.gram - self.eliminated_cross.T @ explained
        if not self.arrangement.sampled:
            return Reduced(gram, log_det, covariance, [], [], self.sampled_cross)

        eliminated_of_sampled = _block_diagonal(covariance) @ self.crossed
        information = self._sampled_information(eliminated_of_sampled)
        levels = [level_covariances(*pair) for pair in zip(roots[1:], information, strict=True)]
        cross = self.sampled_cross - self.crossed.T @ explained
        regression = self._sampled_means(roots[1:], information, eliminated_of_sampled, cross)
        log_det += sum(each for _, each in levels)
        covariances = [each for each, _ in levels]
        gram = gram - cross.T @ regression
        return Reduced(gram, log_det, covariance, information, covariances, regression)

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
            arrangement.eliminated.Z @ eliminated if arrangement.eliminated else 0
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

    def _sampled_information(self, eliminated_of_sampled: sparse.csr_array) -> list[Array]:
        """Each sampled level's own, less what the eliminated effects could explain."""
        left, right, result = self.crossed.tocsc(), eliminated_of_sampled.tocsc(), []
        spans = factor_slices(self.arrangement.sampled)
        for span, own in zip(spans, self.sampled_information, strict=True):
            n_levels, q, _ = own.shape
            columns = np.arange(span.start, span.stop).reshape(q, n_levels)
            lost = np.empty_like(own)
            for a, b in zip(*np.tril_indices(q), strict=True):
                products = left[:, columns[a]].multiply(right[:, columns[b]])
                lost[:, a, b] = lost[:, b, a] = products.sum(axis=0)
            result.append(own - lost)
        return result

    def _sampled_means(
        self,
        roots: Sequence[Array],
        information: list[Array],
        eliminated_of_sampled: sparse.csr_array,
        cross: Array,
    ) -> Array:
        """Solved for w, whose prior precision is one however small a standard deviation is."""
        spans, transposed = factor_slices(self.arrangement.sampled), self.crossed.T.tocsr()

        def each_factor(matrices: Sequence[Array], x: Array) -> Array:
            return np.vstack(
                [by_level(m, x[span]) for m, span in zip(matrices, spans, strict=True)]
            )

        def precision_times(w: Array) -> Array:
            u = each_factor(roots, w)
            product = self.sampled_gram @ u - transposed @ (eliminated_of_sampled @ u)
            return w + each_factor([root.T for root in roots], product)

        pairs = zip(roots, information, strict=True)
        inverses = [np.linalg.inv(np.eye(len(root)) + root.T @ own @ root) for root, own in pairs]
        right = each_factor([root.T for root in roots], cross)
        solved = _conjugate_gradients(precision_times, lambda x: each_factor(inverses, x), right)
        return each_factor(roots, solved)


def with_signs(cross: Array) -> Array:
    """From cross products with [X y] to the matrix that gives those with y - X delta."""
    return np.column_stack([-cross[:, :-1], cross[:, -1]])


def factor_slices(factors: Sequence[GroupFactor]) -> list[slice]:
    ends = np.cumsum([factor.size for factor in factors]).tolist()
    return [slice(end - factor.size, end) for factor, end in zip(factors, ends, strict=True)]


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


def _block_diagonal(matrices: Array) -> sparse.csr_array:
    """What `by_level` multiplies by."""
    n_levels, q, _ = matrices.shape
    places = np.tile(np.arange(n_levels)[:, None] + n_levels * np.arange(q), (q, 1))
    entries = matrices.transpose(1, 0, 2).ravel(), places.ravel(), q * np.arange(n_levels * q + 1)
    return sparse.csr_array(entries)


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
