"""Scales that are learned from the data, and that multiply those of the slopes' priors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np

from stanreg._probability.distributions import Distribution, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import Gamma
from stanreg._probability.statement import Statement, number
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Shrinkage:
    symbol: ClassVar[str]  # of a slope's scale, in the stated model

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        values = (getattr(self, each.name) for each in fields(self))
        return tuple(value for value in values if isinstance(value, Hyperparameter))

    def with_priors(self, given: Mapping[str, Distribution]) -> Self:
        """The user's, which are on the hyperparameters as they are reported."""
        changed = {
            name: replace(value, prior=given[value.name], relative_to_sigma=False)
            for name, value in vars(self).items()
            if isinstance(value, Hyperparameter) and value.name in given
        }
        return replace(self, **changed)

    def sample(self, rng: Rng, hyperparameters: Mapping[str, Array], slopes: int) -> Array:
        """Draws by slopes, given draws of the hyperparameters."""
        raise NotImplementedError

    def statements(self) -> list[Statement]:
        raise NotImplementedError


@dataclass(frozen=True)
class SharedScale(Shrinkage):
    """One learned scale, lambda, multiplies that of every slope."""

    scale: Hyperparameter
    symbol = "lambda"

    def sample(self, rng: Rng, hyperparameters: Mapping[str, Array], slopes: int) -> Array:
        return hyperparameters[self.scale.name][:, None]

    def statements(self) -> list[Statement]:
        return [self.scale.statement()]


@dataclass(frozen=True)
class LocalScales(Shrinkage):
    """Each slope has a scale of its own, from a local factor and the first of the
    `hyperparameters`."""

    symbol = "s"

    @property
    def relative_to_sigma(self) -> bool:
        raise NotImplementedError

    def log_typical_scale(self, free: float, slopes: int) -> float:
        """Over sigma if it is relative, given the free value of the first hyperparameter."""
        raise NotImplementedError

    def start(self, sizes: Array) -> tuple[Array, Array]:
        """The hyperparameters' free values and the logarithms of the local factors that would let
        slopes be of these sizes, which are over sigma if the scales are relative."""
        raise NotImplementedError


@dataclass(frozen=True)
class RegularisedHorseshoe(LocalScales):
    tau: Hyperparameter
    slab: Hyperparameter

    @property
    def relative_to_sigma(self) -> bool:
        return self.tau.relative_to_sigma

    def log_typical_scale(self, free: float, slopes: int) -> float:
        return free

    def start(self, sizes: Array) -> tuple[Array, Array]:
        # tau starts somewhat below the median slope, since most slopes will shrink.
        tau = max(self.tau.prior_median, np.median(sizes) / np.e)
        return np.log([tau, self.slab.prior_median]), np.log(np.maximum(sizes / tau, 1))

    def sample(self, rng: Rng, hyperparameters: Mapping[str, Array], slopes: int) -> Array:
        tau, slab = (
            hyperparameters[self.tau.name][:, None],
            hyperparameters[self.slab.name][:, None],
        )
        return ((tau * rng.standard_cauchy((len(tau), slopes))) ** -2 + slab**-2) ** -0.5

    def statements(self) -> list[Statement]:
        def half_cauchy(symbol: str, scale: str, note: str = "") -> Statement:
            named = {"distribution": "Half-Cauchy", "arguments": ("0", scale), "note": note}
            return StudentT(1, 0, 1).statement(symbol, 0, np.inf, **named)

        tau, prior = self.tau.statement(), self.tau.prior
        if isinstance(prior, StudentT) and (prior.df, prior.loc) == (1, 0):
            unit = " sigma" if self.relative_to_sigma else ""
            tau = half_cauchy("tau", number(prior.scale) + unit)
        return [
            Statement("s", None, ("1/sqrt(1/slab^2 + 1/[tau lambda]^2)",)),
            half_cauchy("lambda", "1", "one for each slope"),
            tau,
            self.slab.statement(),
        ]


@dataclass(frozen=True)
class VarianceShares(LocalScales):
    """R2D2: the slopes' variances add up to R2 / (1 - R2), in proportions that are Dirichlet."""

    r2: Hyperparameter
    concentration: float
    has_sigma: bool  # which is then the unit of the scales

    @property
    def relative_to_sigma(self) -> bool:
        return self.has_sigma

    def log_typical_scale(self, free: float, slopes: int) -> float:
        return 0.5 * (free - np.log(slopes))

    def start(self, sizes: Array) -> tuple[Array, Array]:
        # Half of the variance starts evenly spread, so that no slope is shut out.
        variance = max(np.sum(sizes**2), 1e-3)
        shares = (sizes**2 / variance + 1 / len(sizes)) / 2
        return np.log([variance]), 0.5 * np.log(shares * len(sizes) * self.concentration)

    def sample(self, rng: Rng, hyperparameters: Mapping[str, Array], slopes: int) -> Array:
        r2 = hyperparameters[self.r2.name]
        unit = hyperparameters["sigma"] if self.has_sigma else 1
        shares = rng.dirichlet(np.full(slopes, self.concentration), len(r2))
        return (unit * np.sqrt(r2 / (1 - r2)))[:, None] * np.sqrt(shares)

    def statements(self) -> list[Statement]:
        dirichlet = {"distribution": "Dirichlet", "arguments": (number(self.concentration),)}
        shares = Gamma(self.concentration, 1).statement("share", **dirichlet, note="one a slope")
        unit = "sigma " if self.has_sigma else ""
        scale = Statement("s", None, (f"{unit}sqrt(share R2/[1 - R2])",))
        return [scale, shares, self.r2.statement()]
