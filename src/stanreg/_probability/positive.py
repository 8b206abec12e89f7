"""Priors for parameters that are positive, such as a scale, a shape or a probability."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from stanreg._probability.distributions import Distribution, Normal
from stanreg._probability.statement import Statement, number
from stanreg._types import Array, Rng


@dataclass(frozen=True, repr=False)
class Positive(Distribution):
    """Subclasses give the density of the logarithm, which does not underflow next to zero."""

    def log_density(self, x: Any) -> Array:
        return self.log_density_of_log(np.log(x)) - np.log(x)

    def log_density_of_log(self, log_x: Any) -> Array:
        raise NotImplementedError

    def _support(self) -> tuple[float, float]:
        return 0, np.inf


@dataclass(frozen=True, repr=False)
class Gamma(Positive):
    """A gamma prior for a positive parameter, such as sigma, `nu` or `shape`.

    Parameters
    ----------
    shape, rate
        Its mean is shape / rate, in the units of the data.
    """

    shape: float
    rate: float
    kind, code, name = "gamma", 3, "Gamma"

    def log_density_of_log(self, log_x: Any) -> Array:
        scaled = log_x + np.log(self.rate)
        return self.shape * scaled - np.exp(scaled) - math.lgamma(self.shape)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.gamma(self.shape, 1 / self.rate, size)

    def times(self, unit: float) -> Distribution:
        return replace(self, rate=self.rate / unit)

    def _outline(self) -> tuple[float, float]:
        end = (self.shape + 4 * self.shape**0.5) / self.rate
        return end / 50, end


@dataclass(frozen=True, repr=False)
class Exponential(Positive):
    """An exponential prior for a positive parameter, such as sigma or a group's SD.

    Parameters
    ----------
    rate
        One over its mean, in the units of the data.
    """

    rate: float
    kind, code, name = "exponential", 6, "Exponential"

    def log_density_of_log(self, log_x: Any) -> Array:
        return Gamma(1, self.rate).log_density_of_log(log_x)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.exponential(1 / self.rate, size)

    def times(self, unit: float) -> Distribution:
        return replace(self, rate=self.rate / unit)

    def _outline(self) -> tuple[float, float]:
        return 0.01 / self.rate, 5 / self.rate


@dataclass(frozen=True, repr=False)
class LogNormal(Positive):
    """The distribution of x when log(x) is normal."""

    loc: float
    scale: float
    kind, code, name = "lognormal", 7, "Lognormal"

    def log_density_of_log(self, log_x: Any) -> Array:
        return Normal(self.loc, self.scale).log_density(log_x)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.lognormal(self.loc, self.scale, size)

    def statement(self, symbol: str, /, *bounds: float, **details: Any) -> Statement:
        return Normal(self.loc, self.scale).statement(f"log({symbol})", **details)


@dataclass(frozen=True, repr=False)
class RootInverseGamma(Positive):
    """The distribution of x when x**2 is inverse gamma."""

    shape: float
    scale: float
    kind, code, name = "root_inverse_gamma", 4, "Inv-Gamma"

    def log_density_of_log(self, log_x: Any) -> Array:
        return Gamma(self.shape, self.scale).log_density_of_log(-2 * log_x) + np.log(2)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return Gamma(self.shape, self.scale).sample(rng, size) ** -0.5

    def statement(self, symbol: str, /, *bounds: float, **details: Any) -> Statement:
        return super().statement(f"{symbol}^2", **details)

    def _outline(self) -> tuple[float, float]:
        typical = (self.scale / self.shape) ** 0.5
        return 0.05 * typical, 4 * typical


@dataclass(frozen=True, repr=False)
class InverseSquaredExponential(Positive):
    """The distribution of x when 1 / sqrt(x) is exponential."""

    rate: float
    kind, code, name = "inverse_squared_exponential", 5, "Exponential"

    def log_density_of_log(self, log_x: Any) -> Array:
        return Exponential(self.rate).log_density_of_log(-0.5 * log_x) - np.log(2)

    def times(self, unit: float) -> Distribution:
        return replace(self, rate=self.rate * unit**0.5)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return Exponential(self.rate).sample(rng, size) ** -2.0

    def statement(self, symbol: str, /, *bounds: float, **details: Any) -> Statement:
        return Exponential(self.rate).statement(f"1/sqrt({symbol})", **details)


@dataclass(frozen=True, repr=False)
class BetaPrior(Positive):
    """For a probability. Users give it as the coin's `sr.Beta`."""

    a: float
    b: float
    kind, code, name = "beta", 8, "Beta"

    def log_density_of_log(self, log_x: Any) -> Array:
        return self._log_kernel(log_x, np.log(-np.expm1(log_x))) - np.log(-np.expm1(log_x))

    def log_density_of_logit(self, logit_x: Any) -> Array:
        return self._log_kernel(special.log_expit(logit_x), special.log_expit(-logit_x))

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.beta(self.a, self.b, size)

    def statement(self, symbol: str, /, *bounds: float, **details: Any) -> Statement:
        line = super().statement(symbol, **details)
        if self.a == self.b == 1:
            assert line.sketch is not None
            flat = replace(line.sketch, density=np.ones(len(line.sketch.x)))
            return replace(line, distribution="Uniform", arguments=(number(0), "1"), sketch=flat)
        return line

    def _log_kernel(self, log_x: Any, log_rest: Any) -> Array:
        return self.a * log_x + self.b * log_rest - special.betaln(self.a, self.b)

    def _outline(self) -> tuple[float, float]:
        return 0.01, 0.99
