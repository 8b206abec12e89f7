"""A grouping factor's effects as columns of the design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.coordinates import Covariance, Places
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.blocks.structured import StructuredBlock
from stanreg._model.derivatives import WorkingRows
from stanreg._model.problem import Problem
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class GroupFactor:
    """Its effects are laid out as a levels by q matrix, column after column.

    A structured block is several factors, with q = 1: one for each part of each of its terms.
    """

    block: GroupBlock
    memberships: Array  # rows by the levels that each has
    columns: Array  # rows by q, standardised
    covariance: Covariance
    first_term: int = 0  # among the block's
    root: Array | None = None  # of the covariance across the levels
    gaps: Array | None = None  # in time before each level, if they follow each other
    ar: int = -1  # the place of their correlation
    spans_levels: bool = False  # a series of correlated residuals has rows in several levels
    mixing: sparse.csr_array | None = None  # which then multiplies Z

    @property
    def codes(self) -> Array:
        return self.memberships[:, 0]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block.terms.levels), self.columns.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def terms(self) -> slice:
        return slice(self.first_term, self.first_term + self.shape[1])

    @property
    def is_plain(self) -> bool:
        return not (self.block.terms.across or self.spans_levels)

    @property
    def has_independent_levels(self) -> bool:
        """Given all else, and also given the rows."""
        return self.root is None and self.gaps is None and not self.spans_levels

    @cached_property
    def Z(self) -> sparse.csr_array:
        (n_levels, q), (n_rows, m) = self.shape, self.memberships.shape
        places = self.memberships[:, None, :] + n_levels * np.arange(q)[:, None]
        values = np.repeat(self.columns.ravel() / m, m)
        Z = sparse.csr_array(
            (values, places.ravel(), q * m * np.arange(n_rows + 1)), (n_rows, self.size)
        )
        return Z if self.mixing is None else sparse.csr_array(self.mixing @ Z)

    def information(self, weights: Array) -> Array:
        """Levels by q by q: each level's Z'WZ."""
        n_levels, q = self.shape
        information = np.empty((n_levels, q, q))
        for a, b in zip(*np.tril_indices(q), strict=True):
            if self.mixing is None:
                products = weights * self.columns[:, a] * self.columns[:, b]
                total = np.bincount(self.codes, products, n_levels)
            else:
                left, right = (self.Z[:, n_levels * k : n_levels * (k + 1)] for k in (a, b))
                total = weights @ left.multiply(right)
            information[:, a, b] = information[:, b, a] = total
        return information

    def mixed(self, rows: WorkingRows) -> "GroupFactor":
        if self.spans_levels:
            return replace(self, mixing=rows.mixing)
        return replace(self, columns=rows.mixed(self.columns))


def factors_of(
    problem: Problem, block: GroupBlock, covariance: Covariance, places: Places
) -> Iterator[GroupFactor]:
    frame, series = problem.frame, problem.model.design.series
    columns = problem.placed(block, block.matrix(frame) @ block.basis)
    memberships = np.column_stack([each.codes(frame) for each in block.terms.memberships])
    whole = GroupFactor(block, problem.long(memberships), columns, covariance)
    if series:
        _, first, own = np.unique(series.codes(frame), return_index=True, return_inverse=True)
        whole = replace(whole, spans_levels=bool((memberships != memberships[first[own]]).any()))
    if not isinstance(block, StructuredBlock):
        yield whole
        return
    for term, sd in enumerate(block.sds):
        for part in block.parts:
            yield replace(
                whole,
                columns=columns[:, [term]],
                covariance=Covariance(places.following(sd, part.share), np.array([[-1]])),
                first_term=term,
                root=part.root,
                gaps=part.gaps,
                ar=-1 if part.gaps is None else places.of(block.shapes[0].name),
            )


def side_by_side(factors: Sequence[GroupFactor], n_rows: int) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array((n_rows, 0)), *(f.Z for f in factors)], format="csr")
