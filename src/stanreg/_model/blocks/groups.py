"""A grouping factor as a latent block: its levels are independent, and each has a few effects."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from stanreg._algebra.quadratic import reduce_rows
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.variable import in_bulk
from stanreg._model.blocks.block import (
    OWN,
    Contribution,
    Grouping,
    LatentBlock,
    of_parameter,
    sds_with_priors,
    stated_sds,
)
from stanreg._model.draws import Draws, count
from stanreg._priors.basis import Standardiser
from stanreg._priors.components import split_terms
from stanreg._priors.spread import SpreadRule
from stanreg._probability.distributions import Distribution, Normal
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

# For two effects it is flat in their correlation.
_LKJ = Distribution().statement("cor", distribution="LKJ", arguments=("1",))


@dataclass(frozen=True, eq=False)
class GroupBlock(LatentBlock):
    """Its draws are the effects, as draws by levels by terms.

    One level's effects are unit * (basis @ its standardised effects). Those have the standard
    deviations `sds`, and within each part a correlation matrix that is LKJ(1).
    """

    terms: GroupTerms
    basis: Array

    @classmethod
    def of(
        cls,
        terms: GroupTerms,
        parameter: str,
        frame: pd.DataFrame,
        counts: Array | None,
        unit: float,
        given: Mapping[str, Distribution],
    ) -> "GroupBlock":
        """`counts` are the rows' observations, or None if the terms are not to be standardised."""
        names = cls.sd_names(terms, parameter)
        basis = np.eye(len(names)) if counts is None else _standardising(terms, frame, counts)
        # Terms that are independent are so at the user's origin, and so is a prior of the user's.
        mixed = np.eye(len(names), dtype=bool)
        for part in terms.parts:
            if not any(names[a] in given and np.count_nonzero(basis[a, part]) > 1 for a in part):
                mixed[np.ix_(part, part)] = True
        units = dict(zip(names, unit * np.diag(basis), strict=True))
        return cls(terms, unit, *sds_with_priors(units, given), basis * mixed, parameter=parameter)

    @staticmethod
    def sd_names(terms: GroupTerms, parameter: str) -> list[str]:
        return [of_parameter(parameter, f"sd({name}|{terms.name})") for name in terms.terms.names]

    @property
    def label(self) -> str:
        return of_parameter(self.parameter, self.terms.name)

    @property
    def name(self) -> str:
        return of_parameter(self.parameter, f"effects|{self.terms.name}")

    @property
    def root_name(self) -> str:
        """Of the standardised draws of a root of the effects' covariance."""
        return f"root|{self.label}"

    @property
    def effect_names(self) -> list[str]:
        return [of_parameter(self.parameter, name) for name in self.terms.terms.names]

    @property
    def axes(self) -> dict[str, list[str]]:
        return {"level": self.terms.levels, "term": self.terms.terms.names}

    @property
    def is_centred(self) -> Array:
        """For each term, whether its prior is stated where the others' predictors are centred."""
        size = np.abs(self.basis)
        return (size > 1e-12 * size.max(axis=1, keepdims=True)).sum(axis=1) > 1

    @cached_property
    def lkj_powers(self) -> dict[tuple[int, int], float]:
        """For each correlated pair of terms. Under LKJ(1) their partial correlation r, given the
        terms before both, has the density (1 - r**2)**power (Lewandowski and others 2009)."""
        return {
            (first, second): (len(part) - 2 - k) / 2
            for part in map(sorted, self.terms.parts)
            for k, first in enumerate(part)
            for second in part[k + 1 :]
        }

    @cached_property
    def correlations(self) -> dict[str, tuple[int, int]]:
        names = self.terms.terms.names
        return {
            of_parameter(self.parameter, f"cor({names[a]},{names[b]}|{self.terms.name})"): (a, b)
            for a, b in self.lkj_powers
        }

    @property
    def parameters(self) -> list[str]:
        return [*super().parameters, *self.correlations]

    def in_user_units(self, standard: Draws) -> Draws:
        """The standardised effects are overwritten, since they can be most of the memory in use."""
        root = self.unit * self.basis @ standard[self.root_name]
        covariance = root @ root.transpose(0, 2, 1)
        sds = np.sqrt(np.einsum("sii->is", covariance))
        draws = {sd.name: values for sd, values in zip(self.sds, sds, strict=True)}
        for name, (a, b) in self.correlations.items():
            draws[name] = np.clip(covariance[:, a, b] / sds[a] / sds[b], -1, 1)
        if (effects := standard.get(self.name)) is not None:
            if len(self.basis) == 1:
                effects *= self.unit * self.basis[0, 0]
            else:
                for some in np.array_split(effects, max(effects.size // 1_000_000, 1)):
                    some[...] = some @ (self.unit * self.basis.T)
            draws[self.name] = effects
        return draws

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        """There are no effects: a priori every level is a new one."""
        q = len(self.sds)
        root, remaining = np.zeros((size, q, q)), np.ones((size, q))
        for (first, second), power in self.lkj_powers.items():
            partial = 2 * rng.beta(power + 1, power + 1, size) - 1
            root[:, second, first] = remaining[:, second] * partial
            remaining[:, second] *= np.sqrt(1 - partial**2)
        root[:, range(q), range(q)] = remaining
        sds = np.column_stack([sd.sample(rng, size) for sd in self.sds])
        return {self.root_name: sds[:, :, None] * root}

    def covariance_root(self, draws: Draws) -> Array:
        """Draws by terms by terms, in the user's units. Times standard normals, it is a level."""
        sds = np.column_stack([draws[sd.name] for sd in self.sds])
        correlation = np.tile(np.eye(len(self.sds)), (len(sds), 1, 1))
        for name, (a, b) in self.correlations.items():
            correlation[:, a, b] = correlation[:, b, a] = draws[name]
        values, axes = np.linalg.eigh(correlation)  # unlike Cholesky's, it takes a correlation of 1
        return sds[:, :, None] * axes * np.sqrt(np.maximum(values, 0))[:, None, :]

    def log_prior(self, draws: Draws) -> Any:
        root = np.linalg.solve(self.unit * self.basis, self.covariance_root(draws))
        pairs = zip(self.sds, np.linalg.norm(root, axis=2).T, strict=True)
        return sum(sd.prior.log_density(values) for sd, values in pairs)

    def restated_priors(self) -> list[str]:
        centred, units = self.is_centred, self.unit * np.abs(np.diag(self.basis))
        priors = [(self._restated_sd(sd, units[a]), centred[a]) for a, sd in enumerate(self.sds)]
        priors += [(_LKJ.right_side(), centred[a] or centred[b]) for a, b in self.lkj_powers]
        return [f"{text}, centred" if marked else text for text, marked in priors]

    def matrix(self, frame: pd.DataFrame) -> Array:
        """The columns that each level's effects multiply."""
        return self.terms.terms.matrix(frame)

    def contributions(
        self, draws: Draws, grouping: Grouping = OWN
    ) -> Callable[[pd.DataFrame, pd.DataFrame], Contribution] | None:
        if grouping.kind == "new" or grouping.keeps_own(self):
            return _RowEffects(self, draws, grouping).contribution
        return None

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        u, sd, lkj = f"u{mark}", f"sd{mark}", replace(_LKJ, symbol=f"cor{mark}")
        effects = Normal(0, 1).statement(u, arguments=("0", sd), note="each group's effects")
        if not any(block.correlations for block in blocks):
            return f"Z {u}", [effects, *stated_sds(blocks, sd)]
        effects = replace(effects, distribution="Multi-normal", arguments=("0", sd, lkj.symbol))
        return f"Z {u}", [effects, *stated_sds(blocks, sd), lkj]


@dataclass(frozen=True, eq=False)
class _RowEffects:
    """One factor's effects for any rows. Effects are levels or rows, by terms, by draws."""

    block: GroupBlock
    draws: Draws
    grouping: Grouping

    def contribution(self, frame: pd.DataFrame, ids: pd.DataFrame) -> Contribution:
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
        return len(self.block.sds), count(self.draws)

    def _rng(self, label: str | None) -> Rng:
        key = ascii((self.grouping.seed, self.block.label, label)).encode()
        return np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest()))


def _standardising(terms: GroupTerms, frame: pd.DataFrame, counts: Array) -> Array:
    """As for population terms, but with the contrasts that were asked for."""
    plain, each_target = terms.terms.plain, np.eye(max(len(terms.terms.targets), 1))
    Z, intercept = plain.matrix(frame), plain.intercept
    if Z.shape[1] == intercept:
        return each_target
    counts = in_bulk(plain.variables, frame, counts)
    rule = SpreadRule(counts, intercept, mostly_one_value_too=False)
    components = split_terms(plain, frame, Z, rule, levels_alike=False)
    components.sort(key=lambda component: component.start + np.argmax(component.recipe))
    R = reduce_rows(Z, np.zeros(len(Z)), counts, intercept).R
    return np.kron(each_target, Standardiser(components, R, counts.sum()).matrix)
