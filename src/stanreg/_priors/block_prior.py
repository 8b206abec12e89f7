"""The prior that a block of coefficients really has, with every default filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stanreg._probability.distributions import Distribution, LocationScale, StudentT
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import Statement, number
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class SharedScale:
    """One learned scale, lambda, multiplies that of every slope."""

    scale: Scalar
    symbol = "lambda"

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return (self.scale,)

    def sample(self, rng: Rng, scalars: Mapping[str, Array], slopes: int) -> Array:
        return scalars[self.scale.name][:, None]

    def statements(self) -> list[Statement]:
        return [self.scale.statement()]


@dataclass(frozen=True)
class LocalScales:
    """The regularised horseshoe: a scale for each slope, from tau, a local lambda and the slab."""

    tau: Scalar
    slab: Scalar
    symbol = "s"

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return self.tau, self.slab

    @property
    def tau_scale(self) -> float:
        return self.tau.prior.arguments()["scale"]

    def sample(self, rng: Rng, scalars: Mapping[str, Array], slopes: int) -> Array:
        tau, slab = scalars[self.tau.name][:, None], scalars[self.slab.name][:, None]
        return ((tau * rng.standard_cauchy((len(tau), slopes))) ** -2 + slab**-2) ** -0.5

    def statements(self) -> list[Statement]:
        def half_cauchy(symbol: str, scale: str) -> Statement:
            named = {"distribution": "Half-Cauchy", "arguments": ("0", scale)}
            return self.tau.prior.statement(symbol, 0, **named)

        tau_scale = number(self.tau_scale) + (" sigma" if self.tau.relative_to_sigma else "")
        return [
            Statement("s", None, ("1/sqrt(1/slab^2 + 1/[tau lambda]^2)",)),
            replace(half_cauchy("lambda", "1"), note="one for each slope"),
            half_cauchy("tau", tau_scale),
            self.slab.statement(),
        ]


@dataclass(frozen=True)
class Chosen:
    """A prior that the user gave for one coefficient, in the data's units."""

    prior: Distribution
    place: int  # the standardised coefficient that stands for it


@dataclass(frozen=True)
class BlockPrior:
    """Independent distributions for the standardised coefficients, given any learned scales."""

    coefficients: Sequence[Distribution]
    intercept: bool  # the first coefficient is one, and is not shrunk
    slope: Distribution  # of a slope that is neither chosen nor widened for collinearity
    shrinkage: SharedScale | LocalScales | None = None
    chosen: Mapping[str, Chosen] = field(default_factory=dict)

    @property
    def proper(self) -> bool:
        return isinstance(self.slope, LocationScale)

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return self.shrinkage.scalars if self.shrinkage else ()

    @property
    def unshrunk(self) -> int:
        """How many coefficients come before those that a learned scale multiplies, if any does."""
        return int(self.intercept) if self.shrinkage else 0

    @cached_property
    def df(self) -> Array:
        return self._argument("df", 1.0)

    @cached_property
    def location(self) -> Array:
        return self._argument("loc", 0.0)

    @cached_property
    def scale(self) -> Array:
        return self._argument("scale", 1.0)

    @cached_property
    def is_student_t(self) -> Array:
        return np.array([isinstance(prior, StudentT) for prior in self.coefficients])

    def stand_in_sd(self, theta: Array | None = None) -> Array:
        """Of a normal that is like each prior. A Student-t gets the inverse of its Fisher
        information, and more if `theta` is in its tail."""
        distance = 0 if theta is None else theta - self.location
        student_t_sd = np.sqrt(((self.df + 3) * self.scale**2 + distance**2) / (self.df + 1))
        return np.where(self.is_student_t, student_t_sd, self.scale)

    def sample(self, rng: Rng, scalars: Mapping[str, Array], size: int) -> Array:
        """Draws by standardised coefficients, given draws of the scalars."""
        theta = np.column_stack([prior.sample(rng, size) for prior in self.coefficients])
        if self.shrinkage:
            slopes = theta[:, self.unshrunk :]
            slopes *= self.shrinkage.sample(rng, scalars, slopes.shape[1])
        return theta

    def statements(self) -> list[Statement]:
        places = {chosen.place for chosen in self.chosen.values()}
        lines = []
        if self.intercept and 0 not in places:
            lines.append(self.coefficients[0].statement("alpha"))
        for name, chosen in self.chosen.items():
            symbol = "alpha" if self.intercept and chosen.place == 0 else "beta"
            label = "" if (symbol, name) == ("alpha", "Intercept") else name
            lines.append(chosen.prior.statement(symbol, label=label, note="in the data's units"))
        rest = [
            p for k, p in enumerate(self.coefficients) if k >= self.intercept and k not in places
        ]
        if self.shrinkage:
            arguments = ("0", self.shrinkage.symbol)
            lines += [self.slope.statement("beta", arguments=arguments)]
            lines += self.shrinkage.statements()
        elif rest:
            notes = ["the rest"] if self.chosen else []
            if any(prior != self.slope for prior in rest):
                notes.append("wider if collinear")
            lines.append(self.slope.statement("beta", note="; ".join(notes)))
        return lines

    def _argument(self, name: str, default: float) -> Array:
        return np.array([getattr(prior, name, default) for prior in self.coefficients])
