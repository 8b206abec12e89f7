"""Distributions that serve as priors, and those of them that suit a coefficient.

A hyperparameter's prior has its `code` in stan/tuned/include/hyperparameters.stan, under the name
`kind`.
"""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from stanreg._errors import ArgumentError, check_number
from stanreg._probability.statement import Sketch, Statement, number
from stanreg._types import Array, Rng

_LEAST_MASS = 1e-9  # between a prior's bounds; less is surely a slip


@dataclass(frozen=True, repr=False)
class Distribution:
    """On its own, the flat prior. Every argument but `loc` must be above zero."""

    kind: ClassVar[str] = "flat"
    code: ClassVar[int] = 0
    name: ClassVar[str] = "Flat"

    def __post_init__(self) -> None:
        for name, value in self.arguments().items():
            checked = check_number(f"{self.name}'s {name}", value, None if name == "loc" else 0)
            object.__setattr__(self, name, checked)

    def __repr__(self) -> str:
        written = {**self.arguments(), **self.bounds()}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in written.items())})"

    def arguments(self) -> dict[str, float]:
        return {each.name: getattr(self, each.name) for each in fields(self) if not each.kw_only}

    def bounds(self) -> dict[str, float]:
        """`lower` and `upper`, where the user has set them."""
        return {}

    def log_density(self, x: Any) -> Array:
        """As it would be without any bounds."""
        return np.zeros(np.shape(x))

    def log_density_of_log(self, log_x: Any) -> Array:
        return self.log_density(np.exp(log_x)) + log_x

    def log_density_of_logit(self, logit_x: Any) -> Array:
        log_x = special.log_expit(logit_x)
        return self.log_density_of_log(log_x) + special.log_expit(-logit_x)

    def sample(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        raise NotImplementedError("a flat prior has no draws")

    def times(self, unit: float) -> "Distribution":
        """The distribution of unit * x."""
        if self.arguments() and unit != 1:
            raise NotImplementedError(f"{self.name} is for parameters that have no units")
        return self

    def statement(
        self, symbol: str, lower: float = -np.inf, upper: float = np.inf, /, **details: Any
    ) -> Statement:
        """For a parameter that lies from `lower` to `upper`. `details` replace parts of the
        statement, such as arguments that are parameters."""
        lower, upper = self.bounds().get("lower", lower), self.bounds().get("upper", upper)
        least, most = self._support()
        cut_below, cut_above = lower > least, upper < most
        name, note = self.name, ""
        halved = lower == self.arguments().get("loc") == 0 and not cut_above
        if halved:
            name = f"Half-{name}"
        elif cut_below and cut_above:
            note = f"from {number(lower)} to {number(upper)}"
        elif cut_below or cut_above:
            note = f"at least {number(lower)}" if cut_below else f"at most {number(upper)}"
        if note and isinstance(self, LocationScale):
            name = f"Truncated-{name}"
        left, right = self._outline()
        width = right - left
        left, right = np.clip([left, right], lower, upper)
        if left == right:  # the bounds lie in a tail
            left, right = max(left - width / 2, lower), min(right + width / 2, upper)
        x = np.linspace(left, right, 201)
        heights = self.log_density(x)
        sketch = Sketch(x, np.exp(heights - heights.max()))
        arguments = tuple(map(number, self.arguments().values()))
        return replace(Statement(symbol, name, arguments, sketch, note=note), **details)

    def _support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def _outline(self) -> tuple[float, float]:
        """The stretch that the diagram draws."""
        return -1, 1


@dataclass(frozen=True, repr=False)
class LocationScale(Distribution):
    """A symmetric prior for a coefficient. Subclasses have `loc` and `scale`."""

    lower: float | None = field(default=None, kw_only=True)
    upper: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for end, absent in (("lower", -np.inf), ("upper", np.inf)):
            value = getattr(self, end)
            checked = None if value in (None, absent) else check_number(end, value)
            object.__setattr__(self, end, checked)
        if self.bounds() and self.mass_within(-np.inf, np.inf) < _LEAST_MASS:
            raise ArgumentError(
                f"sr.{self!r} has all but none of its mass within its bounds. lower must be below "
                "upper, and the centre should lie between them or near them."
            )

    def bounds(self) -> dict[str, float]:
        ends = {"lower": self.lower, "upper": self.upper}
        return {end: value for end, value in ends.items() if value is not None}

    def mass_within(self, lower: float, upper: float) -> float:
        """Of the distribution before it is cut, within its own bounds or else these."""
        low, high = self._standard_bounds(lower, upper)
        return float(self._standard_cdf(high) - self._standard_cdf(low))

    def sample(self: Any, rng: Rng, size: int | tuple[int, ...]) -> Array:
        if not self.bounds():
            return self.loc + self.scale * self._standard_draws(rng, size)
        low, high = self._standard_cdf(self._standard_bounds(-np.inf, np.inf))
        return self.loc + self.scale * self._standard_quantile(rng.uniform(low, high, size))

    def rescaled(self: Any, origin: float, unit: float) -> Any:
        """The distribution of origin + unit * x, for a unit above zero."""
        bounds = {end: origin + unit * value for end, value in self.bounds().items()}
        return replace(self, loc=origin + unit * self.loc, scale=unit * self.scale, **bounds)

    def times(self, unit: float) -> Distribution:
        return self.rescaled(0, unit)

    def _standard_bounds(self: Any, lower: float, upper: float) -> Array:
        ends = self.bounds().get("lower", lower), self.bounds().get("upper", upper)
        return (np.array(ends) - self.loc) / self.scale

    def _standard_draws(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        raise NotImplementedError

    def _standard_cdf(self, z: Any) -> Any:
        raise NotImplementedError

    def _standard_quantile(self, p: Array) -> Array:
        raise NotImplementedError

    def _outline(self: Any) -> tuple[float, float]:
        return self.loc - 4 * self.scale, self.loc + 4 * self.scale


@dataclass(frozen=True, repr=False)
class Normal(LocationScale):
    """A normal prior, in the units of the data.

    Parameters
    ----------
    loc, scale
        The mean and the standard deviation.
    lower, upper
        Bounds on a coefficient, such as `lower=0` for an effect that cannot be negative.
    """

    loc: float
    scale: float
    kind, code, name = "normal", 2, "Normal"

    def log_density(self, x: Any) -> Array:
        return -0.5 * ((x - self.loc) / self.scale) ** 2 - np.log(self.scale * (2 * np.pi) ** 0.5)

    def _standard_draws(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.standard_normal(size)

    def _standard_cdf(self, z: Any) -> Any:
        return special.ndtr(z)

    def _standard_quantile(self, p: Array) -> Array:
        return special.ndtri(p)


@dataclass(frozen=True, repr=False)
class StudentT(LocationScale):
    """A Student-t prior, in the units of the data. Its heavy tails let the data overrule it.

    Parameters
    ----------
    df, loc, scale
        The degrees of freedom, the centre and the scale.
    lower, upper
        Bounds on a coefficient, such as `lower=0` for an effect that cannot be negative.
    """

    df: float
    loc: float
    scale: float
    kind, code, name = "student_t", 1, "Student-t"

    def log_density(self, x: Any) -> Array:
        return student_t_log_density((x - self.loc) / self.scale, self.df) - np.log(self.scale)

    def _standard_draws(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.standard_t(self.df, size)

    def _standard_cdf(self, z: Any) -> Any:
        return special.stdtr(self.df, z)

    def _standard_quantile(self, p: Array) -> Array:
        return special.stdtrit(self.df, p)


@dataclass(frozen=True, repr=False)
class Laplace(LocationScale):
    loc: float
    scale: float
    kind, name = "laplace", "Laplace"

    def log_density(self, x: Any) -> Array:
        return -np.abs(x - self.loc) / self.scale - np.log(2 * self.scale)

    def _standard_draws(self, rng: Rng, size: int | tuple[int, ...]) -> Array:
        return rng.laplace(size=size)


@dataclass(frozen=True, repr=False)
class LocallyScaled(Normal):
    """A normal whose scale is multiplied by the horseshoe's or R2D2's for that coefficient."""

    kind = "locally_scaled"


@dataclass(frozen=True, repr=False)
class Step(LocationScale):
    """Of one step of a monotonic `term`: its `total`, times a share that is flat Dirichlet. The
    searches for a mode take it for a normal."""

    loc: float
    scale: float
    term: str = field(kw_only=True)
    total: LocationScale = field(kw_only=True)
    kind, name = "step", "Step"

    def log_density(self, x: Any) -> Array:
        return Normal(self.loc, self.scale).log_density(x)


@dataclass(frozen=True, repr=False)
class LKJ(Distribution):
    """A prior for a matrix of correlations (Lewandowski, Kurowicka and Joe 2009).

    Parameters
    ----------
    shape
        At 1, which is the default prior, every matrix is equally likely. A larger one favours weak
        correlations.
    """

    shape: float
    kind, name = "lkj", "LKJ"

    def log_density(self, x: Any) -> Array:
        """Of a single correlation, which the diagram draws."""
        return (self.shape - 1) * np.log1p(-0.99 * x**2)


@dataclass(frozen=True, repr=False)
class PartialCorrelation(Distribution):
    """Of x, where a partial correlation is 2 Phi(x) - 1, and Phi(x) is Beta(shape, shape)."""

    shape: float
    kind, code = "partial_correlation", 9

    def log_density(self, x: Any) -> Array:
        return (self.shape - 1) * (special.log_ndtr(x) + special.log_ndtr(-x)) - 0.5 * x**2


def student_t_log_density(z: Any, df: Any) -> Array:
    log_gamma: Any = special.gammaln if np.ndim(df) else math.lgamma
    constant = log_gamma((df + 1) / 2) - log_gamma(df / 2) - 0.5 * np.log(df * np.pi)
    return constant - (df + 1) / 2 * np.log1p(z * z / df)
