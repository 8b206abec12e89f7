"""Group-level effects after the fit: those that each row gets, and their summary."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from stanreg._draws.intervals import describe
from stanreg._errors import ArgumentError, ModelError, check_choice, listing, warn
from stanreg._model.draws import Draws, count
from stanreg._model.group_block import GroupBlock
from stanreg._model.model import Model
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Grouping:
    """Which effects rows get: their `"own"` level's, a `"new"` level's, or the `"typical"` zero.

    An unseen level's effects follow from `seed` and its label. Under `"new"`, `rng` gives each row
    an independent level. Without it all rows use the same random numbers, so that a row's result
    does not depend on the rows around it.
    """

    kind: str = "own"
    seed: int = 0
    rng: Rng | None = None
    own: frozenset[str] = frozenset()  # factors that keep their own effects under any kind

    def __post_init__(self) -> None:
        check_choice("choice of groups", self.kind, ("own", "new", "typical"))

    @property
    def needs_ids(self) -> bool:
        return self.kind == "own"

    def blocks(self, model: Model) -> list[GroupBlock]:
        """Those whose effects are not zero."""
        return [block for block in model.groups if self.kind == "new" or self.keeps_own(block)]

    def keeps_own(self, block: GroupBlock) -> bool:
        return self.kind == "own" or block.terms.name in self.own


OWN = Grouping()


@dataclass(frozen=True, eq=False)
class RowEffects:
    """One factor's effects for any rows. Effects are levels or rows, by terms, by draws."""

    block: GroupBlock
    draws: Draws
    grouping: Grouping

    def contribution(self, frame: pd.DataFrame, ids: pd.DataFrame) -> Callable[[slice], Array]:
        """A function from a slice of the rows to the factor's part of eta, as rows by draws.

        `frame` has the rows' predictors, and `ids` their groups.
        """
        terms, rng = self.block.terms, self.grouping.rng
        Z = terms.terms.matrix(frame)
        each = len(Z) // len(frame)  # rows of the long format
        if self.grouping.keeps_own(self.block):
            # Draws from the prior hold no effects, so there every level is an unseen one.
            has_effects = self.block.name in self.draws
            codes = terms.codes(ids) if has_effects else np.full(len(frame), -1)
            codes, labels = np.repeat(codes, each), np.repeat(terms.labels(ids), each)
            return lambda rows: np.einsum(
                "nq,nqs->ns", Z[rows], self._of_levels(codes[rows], labels[rows])
            )
        if rng is None:
            return lambda rows: Z[rows] @ self._of_any_new_level

        def of_new_levels(rows: slice) -> Array:
            effects = self._scaled(rng.standard_normal((len(Z[rows]) // each, *self._shape)))
            return np.einsum("nq,nqs->ns", Z[rows], np.repeat(effects, each, axis=0))

        return of_new_levels

    def _of_levels(self, codes: Array, labels: Array) -> Array:
        effects, seen = np.empty((len(codes), *self._shape)), codes >= 0
        if seen.any():
            levels, positions = np.unique(codes[seen], return_inverse=True)
            fitted = self.draws[self.block.name][:, levels]
            effects[seen] = np.ascontiguousarray(fitted.transpose(1, 2, 0))[positions]
        if not seen.all():
            positions, unseen = pd.factorize(labels[~seen])
            scores = np.array([self._rng(label).standard_normal(self._shape) for label in unseen])
            effects[~seen] = self._scaled(scores)[positions]
        return effects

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
        return np.ascontiguousarray(self.block.covariance_root(self.draws).transpose(1, 2, 0))

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.block.scalars), count(self.draws)

    def _rng(self, label: str | None) -> Rng:
        key = ascii((self.grouping.seed, self.block.terms.name, label)).encode()
        return np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest()))


def warn_of_unseen(model: Model, draws: Draws, frame: pd.DataFrame, grouping: Grouping) -> None:
    """Once for all the rows and factors. Rows with a gap have no result, and do not count."""
    fitted = [b.terms for b in model.groups if grouping.keeps_own(b) and b.name in draws]
    if not fitted:
        return
    complete, found = frame.notna().all(axis=1).to_numpy(), []
    for terms in fitted:
        if (unseen := complete & (terms.codes(frame) < 0)).any():
            found.append(f"{listing(pd.unique(terms.labels(frame[unseen])))} of {terms.name!r}")
    if found:
        warn(
            f"The fit has not seen these levels: {'; '.join(found)}. The effects of each are drawn "
            "from the population of groups, once for all its rows."
        )


def variance_of_effects(blocks: list[GroupBlock], draws: Draws) -> Callable[[pd.DataFrame], Array]:
    """A function from rows to the variance that new groups give their eta, as rows by draws."""
    roots = {block: block.covariance_root(draws).transpose(2, 1, 0) for block in blocks}

    def of_rows(frame: pd.DataFrame) -> Array:
        parts = (block.terms.terms.matrix(frame) @ root for block, root in roots.items())
        return np.asarray(sum(np.sum(part**2, axis=0) for part in parts))

    return of_rows


def factor_named(model: Model, name: str | None) -> GroupBlock:
    """The name may be left out if there is only one factor."""
    blocks = {block.terms.name: block for block in model.groups}
    if not blocks:
        raise ModelError("The model has no group-level terms, such as (1|g).")
    if name is None:
        if len(blocks) > 1:
            raise ArgumentError(f"Name one of the grouping factors {listing(blocks)}.")
        return model.groups[0]
    # lme4 calls the inner factor of a/b "b:a", and either order names the same groups.
    alike = (known for known in blocks if sorted(known.split(":")) == sorted(str(name).split(":")))
    name = name if name in blocks else next(alike, name)
    check_choice("grouping factor", name, blocks)
    return blocks[name]


def effect_names(block: GroupBlock) -> list[str]:
    """Level after level, as the effects lie in memory."""
    return [f"{term}[{level}]" for level in block.terms.levels for term in block.terms.terms.names]


def effects_by_term(block: GroupBlock, draws: Draws, prob: float) -> dict[str, pd.DataFrame]:
    """For each term, the summary of its effects by level."""
    return {
        term: describe(draws[block.name][:, :, position], block.terms.levels, prob, "eti")
        for position, term in enumerate(block.terms.terms.names)
    }
