"""The free values of the scalars, as in stan/tuned/include/multilevel_data.stan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from stanreg._probability.distributions import Distribution
from stanreg._probability.scalar import Scalar
from stanreg._types import Array


@dataclass(frozen=True)
class Covariance:
    """Where the scalars of one grouping factor are. A correlation's place is -1 if it has none."""

    sds: Array
    partial_correlations: Array  # q by q, below the diagonal

    def root(self, signed: Array) -> Array:
        """A lower triangular root of the effects' covariance, for one point or for draws.

        `signed` are the scalars' values, where a standard deviation has the sign of its free value.
        """
        q = len(self.sds)
        root = np.zeros((*signed.shape[:-1], q, q))
        for a, sd in enumerate(self.sds):
            remaining = signed[..., sd]
            for b, place in enumerate(self.partial_correlations[a, :a]):
                if place >= 0:
                    root[..., a, b] = remaining * signed[..., place]
                    remaining = remaining * np.sqrt(1 - signed[..., place] ** 2)
            root[..., a, a] = remaining
        return root


@dataclass(frozen=True)
class Coordinates:
    """A standard deviation is |sd_unit * sinh(free)|, and a partial correlation 2 Phi(free) - 1."""

    scalars: tuple[Scalar, ...] = ()
    sd_units: tuple[tuple[int, float], ...] = ()  # by place
    lkj_powers: tuple[tuple[int, float], ...] = ()  # by place: the prior is (1 - cor**2)**power

    @property
    def names(self) -> list[str]:
        return [scalar.name for scalar in self.scalars]

    @cached_property
    def sds(self) -> Array:
        return np.array([place for place, _ in self.sd_units], dtype=int)

    @cached_property
    def units(self) -> Array:
        return np.array([unit for _, unit in self.sd_units])

    @cached_property
    def cors(self) -> Array:
        return np.array([place for place, _ in self.lkj_powers], dtype=int)

    @cached_property
    def _bounded(self) -> tuple[Array, Array]:
        bounds = np.array([scalar.lower_bound for scalar in self.scalars])
        return np.flatnonzero(np.isfinite(bounds)), bounds[np.isfinite(bounds)]

    @cached_property
    def _probabilities(self) -> Array:
        return np.flatnonzero([scalar.is_probability for scalar in self.scalars])

    def place(self, name: str) -> int:
        return self.names.index(name)

    def with_scalars(self, scalars: Sequence[Scalar]) -> "Coordinates":
        return replace(self, scalars=(*self.scalars, *scalars))

    def with_sd(self, sd: Scalar) -> "Coordinates":
        unbounded = replace(sd, lower_bound=-np.inf)
        units = (*self.sd_units, (len(self.scalars), 1.0))
        return replace(self.with_scalars([unbounded]), sd_units=units)

    def with_correlation(self, name: str, lkj_power: float) -> "Coordinates":
        powers = (*self.lkj_powers, (len(self.scalars), lkj_power))
        free = Scalar(name, Distribution(), -np.inf)
        return replace(self.with_scalars([free]), lkj_powers=powers)

    def with_units(self, units: Array, free: Array) -> tuple["Coordinates", Array]:
        """With other units for the standard deviations, and the same point in those."""
        moved = free.copy()
        moved[self.sds] = np.arcsinh(np.abs(self.signed(free)[self.sds]) / units)
        pairs = tuple(zip(self.sds.tolist(), units.tolist(), strict=True))
        return replace(self, sd_units=pairs), moved

    def signed(self, free: Array) -> Array:
        """The values along the last axis, where a standard deviation keeps its sign."""
        values, (places, bounds) = free.copy(), self._bounded
        values[..., places] = bounds + np.exp(free[..., places])
        values[..., self._probabilities] = special.expit(free[..., self._probabilities])
        values[..., self.sds] = self.units * np.sinh(free[..., self.sds])
        values[..., self.cors] = special.erf(free[..., self.cors] / np.sqrt(2))
        return values

    def log_prior(self, free: Array, signed: Array) -> float:
        """Of the free values, up to a constant."""
        units, powers, total = dict(self.sd_units), dict(self.lkj_powers), 0.0
        for k, scalar in enumerate(self.scalars):
            if k in units:
                jacobian = np.log(units[k] * np.cosh(free[k]))
                total += float(scalar.prior.log_density(abs(signed[k])) + jacobian)
            elif k in powers:
                total += special.xlog1py(powers[k], -(signed[k] ** 2)) - 0.5 * free[k] ** 2
            else:
                total += float(scalar.log_density(free[k]))
        return total
