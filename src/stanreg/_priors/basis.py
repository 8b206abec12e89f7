"""The standardised coefficients, on which named priors are stated, and the way back to the user's.

docs/priors.md has the laws that this meets. Everything is learned from the triangular factor R of
the weighted design, whose columns have the same inner products as the design's own.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from stanreg._algebra.rank import ROUNDING, ColumnSpace
from stanreg._priors.components import CONSTANT, Component, Order, total_degrees
from stanreg._types import Array

# Standardised columns are of similar size, and a combination of them this small is redundant.
_REDUNDANT = 1e-8


@dataclass(frozen=True)
class Basis:
    """The user's coefficients are origin + unit * (matrix @ theta), for standardised theta.

    The standardised design is X @ matrix. It has more columns than X where a category has an
    effect for every level. The first `n_intercepts` elements of theta are intercepts.
    """

    matrix: sparse.csr_array
    origin: Array
    unit: float
    n_intercepts: int

    @classmethod
    def identity(cls, kept: Array, intercept: bool) -> "Basis":
        """For priors that apply to the `kept` columns as they are."""
        matrix = sparse.eye_array(len(kept), format="csr")[:, np.flatnonzero(kept)]
        return cls(matrix, np.zeros(len(kept)), 1.0, int(intercept))

    @property
    def size(self) -> int:
        return self.matrix.shape[1]

    def to_user(self, theta: Array) -> Array:
        """From draws by standardised coefficients to draws by the user's."""
        coefficients = theta @ (self.unit * self.matrix.T)
        coefficients += self.origin
        return coefficients

    def loadings(self, column: int) -> tuple[Array, Array]:
        """The standardised coefficients that one of the user's is made of, and their multiples."""
        entries = slice(*self.matrix.indptr[column : column + 2])
        indices, values = self.matrix.indices[entries], self.unit * self.matrix.data[entries]
        kept = np.abs(values) > 1e-12 * np.max(np.abs(values), initial=0)
        return indices[kept], values[kept]

    def for_categories(self, contrasts: Array) -> "Basis":
        """For an outcome of several categories. `contrasts` takes each coefficient's several
        standardised values, which are consecutive, to its log odds against the first category."""
        n_targets, width = contrasts.shape
        order = np.arange(width * self.size).reshape(width, self.size).T.ravel()
        matrix = sparse.csr_array(sparse.kron(contrasts, self.matrix))[:, order]
        return Basis(matrix, np.tile(self.origin, n_targets), self.unit, width * self.n_intercepts)

    def with_combination(self, multiples: Array) -> "Basis":
        """With a last coefficient that is this sum of the others."""
        matrix = sparse.vstack(
            [self.matrix, sparse.csr_array((multiples @ self.matrix)[None])], format="csr"
        )
        return replace(self, matrix=matrix, origin=np.r_[self.origin, multiples @ self.origin])

    def with_places_for(
        self, columns: Sequence[int], own: sparse.csr_array
    ) -> tuple["Basis", list[int], Array]:
        """Let each of the user's `columns` take the place of one standardised coefficient, among
        those that `own` marks for it, so that a prior can be put on it as it is.

        They come straight after the intercepts. Their places are returned too, and for each new
        place the old one.
        """
        if not columns:
            return self, [], np.arange(self.size)
        matrix, places = self.matrix.toarray(), list[int]()
        negligible = _REDUNDANT * np.abs(matrix).max(axis=1, keepdims=True)
        for column in columns:
            free = np.setdiff1d(own[[column]].indices, places)
            place = int(free[np.argmax(np.abs(matrix[column, free]))])
            # Gaussian elimination of the row's other entries.
            pivot = matrix[:, place] * np.sign(matrix[column, place])
            others = np.flatnonzero(matrix[column])
            matrix[:, others] -= np.outer(pivot, matrix[column, others] / pivot[column])
            matrix[column], matrix[:, place] = 0, pivot
            places.append(place)
        # With a prior on each of a category's contrasts, one of its effects is left with no part.
        used = np.flatnonzero((np.abs(matrix) > negligible).any(axis=0)).tolist()
        order = list(dict.fromkeys([*range(self.n_intercepts), *places, *used]))
        basis = replace(self, matrix=sparse.csr_array(matrix[:, order]))
        return basis, [order.index(place) for place in places], np.array(order)


class Standardiser:
    """Each component, less its regression on those of lower order, divided by its spread."""

    def __init__(self, components: Sequence[Component], R: Array, n_observations: float) -> None:
        self.components = components
        self.intercept = components[0].order == CONSTANT
        widths = [component.recipe.shape[1] for component in components]
        self.columns = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
        self.matrix = np.zeros((R.shape[1], sum(widths)), order="F")
        for component, columns in zip(components, self.columns, strict=True):
            rows = slice(component.start, component.start + len(component.recipe))
            self.matrix[rows, columns[0] : columns[-1] + 1] = component.recipe
        self.recipes = sparse.csr_array(self.matrix)
        # The standardised columns as R sees them. The norm of one is its root mean square.
        self.images = np.asfortranarray(R @ self.recipes) / np.sqrt(max(n_observations - 1, 1))
        self._scales = np.ones(len(components))
        self._numeric = {c.numbers: i for i, c in enumerate(components) if not c.categories}
        for lower, batch in self._batches():
            self._standardise(batch, lower)

    def basis(self, centre: float, unit: float) -> Basis:
        """For an outcome with that `centre` and `unit`."""
        origin = centre * self.matrix[:, 0] * self.intercept
        return Basis(sparse.csr_array(self.matrix), origin, unit, int(self.intercept))

    @property
    def column_variances(self) -> Array:
        variances = [component.variance for component in self.components]
        return np.repeat(variances, [len(columns) for columns in self.columns])

    def variance_inflation(self) -> Array:
        """For each standardised coefficient, that of its component.

        Effects of categories are differences between cells, which overlap with other categories
        cannot make large. So for them only the inflation that numbers add is counted.
        """
        inflation = np.ones(len(self.components))
        blocks = [_orthonormal(self.images[:, columns]) for columns in self.columns]
        categorical = [i for i, c in enumerate(self.components) if not c.measured]
        if len(categorical) < len(blocks):
            inflation = _generalised_vif(blocks)
            inflation[categorical] /= _generalised_vif([blocks[i] for i in categorical])
        return np.repeat(inflation, [len(columns) for columns in self.columns])

    def _batches(self) -> list[tuple[tuple[int, ...], list[int]]]:
        """Components that share those of lower order, in a sequence that has the lower first."""
        by_order: dict[Order, list[int]] = defaultdict(list)
        for index, component in enumerate(self.components):
            by_order[component.order].append(index)
        batches = defaultdict(list)
        for index, component in enumerate(self.components):
            if component.categories or component.numbers:
                lower = (i for order in component.lower_orders() for i in by_order.get(order, ()))
                batches[tuple(sorted(lower))].append(index)
        return sorted(batches.items(), key=lambda batch: len(batch[0]))

    def _standardise(self, batch: list[int], lower: tuple[int, ...]) -> None:
        columns, lower_columns = self._columns_of(batch), self._columns_of(lower)
        raw = self.images[:, columns]
        residual, regression = _regress(raw, self.images[:, lower_columns])
        raw_size = np.linalg.norm(raw, axis=0)
        residual[:, np.linalg.norm(residual, axis=0) <= 10 * ROUNDING * raw_size] = 0
        self.images[:, columns] = residual
        self.matrix[:, columns] -= self.matrix[:, lower_columns] @ regression
        sizes = np.linalg.norm(residual, axis=0)
        # A term that lower ones determine has no residual to be scaled by.
        size_of = dict(zip(columns.tolist(), np.where(sizes > 0, sizes, raw_size), strict=True))
        for index in batch:
            self._scales[index] = self._scale(index, lower, size_of[self.columns[index][0]] or 1)
        scales = np.repeat(self._scales[batch], [len(self.columns[index]) for index in batch])
        self.images[:, columns] /= scales
        self.matrix[:, columns] /= scales

    def _scale(self, index: int, lower: tuple[int, ...], residual_sd: float) -> float:
        """A product with a category has the scale of its numbers within the cells, pooled.

        Its own standard deviation would be smaller for a rare level, and the prior wider.
        """
        component = self.components[index]
        numbers = component.measured if component.measured in self._numeric else component.numbers
        reference = self._numeric.get(numbers, index)
        if reference == index:
            return residual_sd * math.prod(n.spread.ratio_to_sd for n in component.numbers)
        half_ranges = math.prod(n.spread.half_range or 1 for n in component.numbers - numbers)
        degrees = total_degrees(numbers)
        cells = [i for i in lower if not degrees <= self.components[i].order[1]]
        image = self.images[:, self.columns[reference]]
        within = np.linalg.norm(_regress(image, self.images[:, self._columns_of(cells)])[0])
        share = within / np.linalg.norm(image) if within > _REDUNDANT else 1
        return half_ranges * self._scales[reference] * float(share)

    def _columns_of(self, indices: Sequence[int]) -> Array:
        return np.concatenate([np.zeros(0, int), *(self.columns[index] for index in indices)])


def _regress(columns: Array, on: Array) -> tuple[Array, Array]:
    """The residuals and coefficients. Those of least norm treat redundant columns alike."""
    coefficients = np.linalg.pinv(on, rcond=_REDUNDANT) @ columns
    return columns - on @ coefficients, coefficients


def _orthonormal(columns: Array) -> Array:
    if columns.shape[1] == 1:
        return columns / (np.linalg.norm(columns) or 1)
    return ColumnSpace.of(columns, _REDUNDANT).U


def _generalised_vif(blocks: Sequence[Array]) -> Array:
    """For each block of orthonormal columns, the largest VIF of any combination of them."""
    if not blocks:
        return np.ones(0)
    space = ColumnSpace.of(np.hstack(blocks), 1e-10)
    roots = np.split(space.V / space.d, np.cumsum([block.shape[1] for block in blocks])[:-1])
    largest = [np.linalg.norm(root, 2 if len(root) > 1 else None) for root in roots]
    return np.maximum(np.square(largest), 1)
