"""The hyperparameters of a multilevel model, and their free values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from stanreg._probability.hyperparameter import Hyperparameter, StandardDeviation
from stanreg._types import Array


@dataclass(frozen=True)
class Covariance:
    """Where the hyperparameters of one grouping factor are. A correlation that it lacks has -1."""

    sds: Array
    partial_correlations: Array  # q by q, below the diagonal

    def root(self, signed: Array) -> Array:
        """A lower triangular root of the effects' covariance, for one point or for draws."""
        q = len(self.sds)
        root = np.zeros((*signed.shape[:-1], q, q))
        for a, sd in enumerate(self.sds):
            remaining = signed[..., sd]
            for b, place in enumerate(self.partial_correlations[a, :a]):
                if place >= 0:
                    correlation = special.erf(signed[..., place] / np.sqrt(2))
                    root[..., a, b] = remaining * correlation
                    remaining = remaining * np.sqrt(1 - correlation**2)
            root[..., a, a] = remaining
        return root


@dataclass(frozen=True)
class Coordinates:
    """The auxiliary parameters come first."""

    hyperparameters: tuple[Hyperparameter, ...]

    @cached_property
    def names(self) -> list[str]:
        return [each.name for each in self.hyperparameters]

    @cached_property
    def sds(self) -> Array:
        """The places of the latent blocks' SDs."""
        return np.flatnonzero(
            [isinstance(each, StandardDeviation) for each in self.hyperparameters]
        )

    @cached_property
    def units(self) -> Array:
        return np.array([e.unit for e in self.hyperparameters if isinstance(e, StandardDeviation)])

    def places(self, hyperparameters: Sequence[Hyperparameter]) -> Array:
        return np.array([self.names.index(each.name) for each in hyperparameters], dtype=int)

    def with_units(self, units: Array, free: Array) -> tuple["Coordinates", Array]:
        """With other units for the standard deviations, and the same point in those."""
        moved, remaining = free.copy(), iter(units.tolist())
        moved[self.sds] = np.arcsinh(np.abs(self.units * np.sinh(free[self.sds])) / units)
        changed = (
            replace(each, unit=next(remaining)) if isinstance(each, StandardDeviation) else each
            for each in self.hyperparameters
        )
        return Coordinates(tuple(changed)), moved

    def signed(self, free: Array) -> Array:
        """The values along the last axis, where a standard deviation keeps its free value's
        sign."""
        values = np.empty_like(free)
        for place, each in enumerate(self.hyperparameters):
            values[..., place] = each.value(free[..., place])
        values[..., self.sds] *= np.where(free[..., self.sds] < 0, -1, 1)
        return values

    def log_prior(self, free: Array) -> float:
        """Of the free values, up to a constant."""
        return float(sum(e.log_density(x) for e, x in zip(self.hyperparameters, free, strict=True)))
