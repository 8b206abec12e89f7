"""Distributions that serve as priors.

Each `code` is that of stan/tuned/include/distributions.stan, under the name `kind`.
"""

import math
from dataclasses import astuple, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from stanreg._errors import check_number
from stanreg._probability.statement import Sketch, Statement, number
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Distribution:
    """On its own, the flat prior."""

    kind: ClassVar[str] = "flat"
    code: ClassVar[int] = 0
    name: ClassVar[str] = "Flat"

    def log_density(self, x: Any) -> Array:
        return np.zeros(np.shape(x))

    def log_density_of_log(self, log_x: Any) -> Array:
        return self.log_density(np.exp(log_x)) + log_x

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        raise NotImplementedError("a flat prior has no draws")

    def statement(self, symbol: str, lower_bound: float = -np.inf, **details: Any) -> Statement:
        """`details` replace parts of the statement, such as arguments that are parameters."""
        x = self._outline()
        halved = lower_bound == 0 and x[0] < 0
        x = x[x >= lower_bound]
        sketch = Sketch(x, np.exp(self.log_density(x)))
        arguments = tuple(map(number, astuple(self)))
        name = f"Half-{self.name}" if halved and arguments else self.name
        note = f"at least {lower_bound:g}" if lower_bound > 0 or (halved and not arguments) else ""
        return replace(Statement(symbol, name, arguments, sketch, note=note), **details)

    def arguments(self) -> dict[str, float]:
        return dict(vars(self))

    def _outline(self) -> Array:
        return np.linspace(-1, 1, 201)


@dataclass(frozen=True)
class LocationScale(Distribution):
    """A prior for a coefficient. Subclasses have `loc` and `scale`."""

    def __post_init__(self) -> None:
        for field, value in list(vars(self).items()):
            checked = check_number(f"{self.name}'s {field}", value, None if field == "loc" else 0)
            object.__setattr__(self, field, checked)

    def rescaled(self: Any, origin: float, unit: float) -> Any:
        """The distribution of origin + unit * x."""
        return replace(self, loc=origin + unit * self.loc, scale=unit * self.scale)

    def _outline(self: Any) -> Array:
        return self.loc + self.scale * np.linspace(-4, 4, 201)


@dataclass(frozen=True)
class Normal(LocationScale):
    """A normal prior for one coefficient, in the units of the data.

    Parameters
    ----------
    loc, scale
        The mean and the standard deviation.
    """

    loc: float
    scale: float
    kind, code = "normal", 2
    name = "Normal"

    def log_density(self, x: Any) -> Array:
        return -0.5 * ((x - self.loc) / self.scale) ** 2 - np.log(self.scale * (2 * np.pi) ** 0.5)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.normal(self.loc, self.scale, size)


@dataclass(frozen=True)
class StudentT(LocationScale):
    """A Student-t prior for one coefficient, in the units of the data.

    Its heavy tails let the data overrule it.

    Parameters
    ----------
    df, loc, scale
        The degrees of freedom, the centre and the scale.
    """

    df: float
    loc: float
    scale: float
    kind, code = "student_t", 1
    name = "Student-t"

    def log_density(self, x: Any) -> Array:
        return student_t_log_density((x - self.loc) / self.scale, self.df) - np.log(self.scale)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, size)


@dataclass(frozen=True)
class Laplace(LocationScale):
    loc: float
    scale: float
    kind, code = "laplace", 3
    name = "Laplace"

    def log_density(self, x: Any) -> Array:
        return -np.abs(x - self.loc) / self.scale - np.log(2 * self.scale)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.laplace(self.loc, self.scale, size)


@dataclass(frozen=True)
class LocallyScaled(Normal):
    """A normal whose scale is the horseshoe's for that coefficient."""

    kind, code = "locally_scaled", 4


@dataclass(frozen=True)
class Gamma(Distribution):
    shape: float
    rate: float
    kind, code = "gamma", 5
    name = "Gamma"

    def log_density(self, x: Any) -> Array:
        return self.log_density_of_log(np.log(x)) - np.log(x)

    def log_density_of_log(self, log_x: Any) -> Array:
        scaled = log_x + np.log(self.rate)
        return self.shape * scaled - np.exp(scaled) - math.lgamma(self.shape)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.gamma(self.shape, 1 / self.rate, size)

    def _outline(self) -> Array:
        return np.linspace(0.02, 1, 200) * (self.shape + 4 * self.shape**0.5) / self.rate


@dataclass(frozen=True)
class RootInverseGamma(Distribution):
    """The distribution of x when x**2 is inverse gamma."""

    shape: float
    scale: float
    kind, code = "root_inverse_gamma", 6
    name = "Inv-Gamma"

    def log_density(self, x: Any) -> Array:
        return Gamma(self.shape, self.scale).log_density_of_log(-2 * np.log(x)) + np.log(2 / x)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return Gamma(self.shape, self.scale).sample(rng, size) ** -0.5

    def statement(self, symbol: str, lower_bound: float = 0, **details: Any) -> Statement:
        return super().statement(f"{symbol}^2", lower_bound, **details)

    def _outline(self) -> Array:
        return np.linspace(0.05, 4, 200) * (self.scale / self.shape) ** 0.5


@dataclass(frozen=True)
class InverseSquaredExponential(Distribution):
    """The distribution of x when 1 / sqrt(x) is exponential."""

    rate: float
    kind, code = "inverse_squared_exponential", 7
    name = "Exponential"

    def log_density(self, x: Any) -> Array:
        return np.log(self.rate / 2) - 1.5 * np.log(x) - self.rate / np.sqrt(x)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.exponential(1 / self.rate, size) ** -2.0

    def statement(self, symbol: str, lower_bound: float = 0, **details: Any) -> Statement:
        stated: dict[str, Any] = {"distribution": self.name, "arguments": (number(self.rate),)}
        return Gamma(1, self.rate).statement(f"1/sqrt({symbol})", **stated, **details)


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    distribution.kind: distribution
    for distribution in (
        *(Distribution, StudentT, Normal, Laplace, LocallyScaled),
        *(Gamma, RootInverseGamma, InverseSquaredExponential),
    )
}


def student_t_log_density(z: Any, df: Any) -> Array:
    log_gamma: Any = np.vectorize(math.lgamma, otypes=[float]) if np.ndim(df) else math.lgamma
    constant = log_gamma((df + 1) / 2) - log_gamma(df / 2) - 0.5 * np.log(df * np.pi)
    return constant - (df + 1) / 2 * np.log1p(z * z / df)
