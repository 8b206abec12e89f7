"""A grouping factor's effects for any rows: their own level's, or an unseen or a new level's."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.terms.groups import GroupTerms
from stanreg._model.blocks.block import Contribution, Grouping
from stanreg._model.draws import Draws, count
from stanreg._types import Array, Rng

if TYPE_CHECKING:
    from stanreg._model.blocks.groups import GroupBlock


@dataclass(frozen=True, eq=False)
class RowEffects:
    """One factor's effects for any rows. Effects are levels or rows, by terms, by draws."""

    block: "GroupBlock"
    draws: Draws
    grouping: Grouping

    def contribution(self, frame: pd.DataFrame, ids: pd.DataFrame) -> Contribution:
        terms, rng = self.block.terms, self.grouping.rng
        Z = terms.terms.matrix(frame)
        each = len(Z) // len(frame)  # rows of the long format
        if self.grouping.keeps_own(self.block):
            levels = [self._own(each, ids) for each in terms.memberships]
            own = np.repeat(np.arange(len(frame)), each)
            return lambda rows: reduce(
                np.add,
                (
                    np.einsum("nq,nqs->ns", Z[rows] / len(levels), of_rows(own[rows]))
                    for of_rows in levels
                ),
            )
        if rng is None:
            return lambda rows: Z[rows] @ self._of_any_new_level

        def of_new_levels(rows: slice) -> Array:
            effects = self._scaled(rng.standard_normal((len(Z[rows]) // each, *self._shape)))
            return np.einsum("nq,nqs->ns", Z[rows], np.repeat(effects, each, axis=0))

        return of_new_levels

    def _own(self, terms: GroupTerms, ids: pd.DataFrame) -> Callable[[Array], Array]:
        """From positions among the rows to their levels' effects."""
        # Draws from the prior hold no independent effects, so there every level is an unseen one.
        codes = terms.codes(ids) if self.block.name in self.draws else np.full(len(ids), -1)
        labels = terms.labels(ids)
        of_unseen = self.block.unseen(self.draws, pd.unique(labels[codes < 0]), self._scores)

        def of_rows(rows: Array) -> Array:
            effects, seen = np.empty((len(rows), *self._shape)), codes[rows] >= 0
            if seen.any():
                levels, positions = np.unique(codes[rows][seen], return_inverse=True)
                fitted = self.draws[self.block.name][:, levels]
                effects[seen] = np.ascontiguousarray(fitted.transpose(1, 2, 0))[positions]
            if not seen.all():
                positions, unseen = pd.factorize(labels[rows][~seen])
                effects[~seen] = np.array(list(map(of_unseen, unseen)))[positions]
            return effects

        return of_rows

    def _scores(self, label: str) -> Array:
        return self._rng(label).standard_normal(self._shape)

    @cached_property
    def _of_any_new_level(self) -> Array:
        """Each term's scores are spread evenly over their quantiles, to cut Monte Carlo error."""
        n_terms, n_draws = self._shape
        scores = np.tile(special.ndtri((np.arange(n_draws) + 0.5) / n_draws), (1, n_terms, 1))
        return self._scaled(self._rng(None).permuted(scores, axis=2))[0]

    def _scaled(self, scores: Array) -> Array:
        """From standard normal scores to effects."""
        return np.einsum("abs,nbs->nas", self._root, scores)

    @cached_property
    def _root(self) -> Array:
        return np.ascontiguousarray(self.block.new_root(self.draws).transpose(1, 2, 0))

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.block.sds), count(self.draws)

    def _rng(self, label: str | None) -> Rng:
        key = ascii((self.grouping.seed, self.block.label, label)).encode()
        return np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest()))
