"""A grouping factor as a block: effects for each level, normal around zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanreg._design.terms.groups import GroupTerms
from stanreg._model.draws import Draws
from stanreg._probability.distributions import Distribution
from stanreg._probability.scalar import Scalar
from stanreg._types import Array, Rng


@dataclass(frozen=True, eq=False)
class GroupBlock:
    """Its draws are the effects under `name`, as draws by levels by terms, and `parameters`.

    One level's effects are unit * (basis @ its standardised effects). Those have the standard
    deviations `scalars`, and within each part a correlation matrix that is LKJ(1).
    """

    terms: GroupTerms
    basis: Array
    unit: float
    scalars: tuple[Scalar, ...]
    chosen: Mapping[str, Distribution]  # priors that the user gave, in the user's units

    @property
    def name(self) -> str:
        return f"effects|{self.terms.name}"

    @property
    def root_name(self) -> str:
        """Of the standardised draws of a root of the effects' covariance."""
        return f"root|{self.terms.name}"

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
        return {f"cor({names[a]},{names[b]}|{self.terms.name})": (a, b) for a, b in self.lkj_powers}

    @property
    def parameters(self) -> list[str]:
        return [*(scalar.name for scalar in self.scalars), *self.correlations]

    def in_user_units(self, standard: Draws) -> Draws:
        """The standardised effects are overwritten, since they can be most of the memory in use."""
        root = self.unit * self.basis @ standard[self.root_name]
        covariance = root @ root.transpose(0, 2, 1)
        sds = np.sqrt(np.einsum("sii->is", covariance))
        draws = {scalar.name: sd for scalar, sd in zip(self.scalars, sds, strict=True)}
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

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """On the standardised scale. There are no effects: a priori every level is a new one."""
        q = len(self.scalars)
        root, remaining = np.zeros((size, q, q)), np.ones((size, q))
        for (first, second), power in self.lkj_powers.items():
            partial = 2 * rng.beta(power + 1, power + 1, size) - 1
            root[:, second, first] = remaining[:, second] * partial
            remaining[:, second] *= np.sqrt(1 - partial**2)
        root[:, range(q), range(q)] = remaining
        sds = np.column_stack([scalar.sample(rng, size) for scalar in self.scalars])
        return {self.root_name: sds[:, :, None] * root}

    def covariance_root(self, draws: Draws) -> Array:
        """Draws by terms by terms, in the user's units. Times standard normals, it is a level."""
        sds = np.column_stack([draws[scalar.name] for scalar in self.scalars])
        correlation = np.tile(np.eye(len(self.scalars)), (len(sds), 1, 1))
        for name, (a, b) in self.correlations.items():
            correlation[:, a, b] = correlation[:, b, a] = draws[name]
        values, axes = np.linalg.eigh(correlation)  # unlike Cholesky's, it takes a correlation of 1
        return sds[:, :, None] * axes * np.sqrt(np.maximum(values, 0))[:, None, :]
