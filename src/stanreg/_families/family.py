"""What a family must say of itself, and what three common kinds of outcome give it for free."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import special

from stanreg._probability.distributions import Distribution
from stanreg._probability.links import Identity, Link, Log, Logit
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import Sketch, Statement
from stanreg._types import Array, Rng

# Where a family is evaluated: "eta", the linear predictor; "trials"; and each of the family's own
# parameters by its name. The values broadcast against each other and against the outcome.
Point: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Parameter:
    """One of a family's own parameters, beside the mean."""

    scalar: Scalar  # its name, its bound and its default prior
    code: int  # its place in Stan's `own`, under its name in stan/tuned/include/families.stan
    typical: float  # the value that the diagram draws

    @property
    def name(self) -> str:
        return self.scalar.name


# It is in the outcome's units, and gets its prior from the model's named prior.
SIGMA = Parameter(Scalar("sigma", Distribution()), code=1, typical=1.0)


@dataclass(frozen=True)
class Family:
    link: Link = field(default=Identity(), kw_only=True, repr=False)

    name: ClassVar[str]
    code: ClassVar[int]  # under its name in stan/tuned/include/families.stan
    stated: ClassVar[tuple[str, ...]]  # the distribution's name, then its arguments
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    support: ClassVar[str] = "numbers"  # in words, for the message on an impossible outcome

    discrete: ClassVar[bool] = False  # it gives probabilities of whole numbers, not a density
    takes_labels: ClassVar[bool] = False  # the outcome may be two labels
    heavy_tailed: ClassVar[bool] = False  # it can set rows aside, and so have several modes
    quadratic_likelihood: ClassVar[bool] = False  # in the coefficients, on the log scale
    nearly_normal: ClassVar[bool] = True  # the posterior of its parameters suits a short warm-up

    @property
    def trials_column(self) -> str | None:
        return None

    def log_density(self, y: Any, at: Point) -> Array:
        """With its constants, so that families can be compared."""
        raise NotImplementedError

    def sample(self, rng: Rng, at: Point) -> Array:
        """An outcome for each element of eta."""
        raise NotImplementedError

    def information(self, y: Array, at: Point) -> Any:
        """The Fisher information of each row about eta, or a positive estimate of it."""
        raise NotImplementedError

    def mean(self, at: Point) -> Array:
        """The expected outcome."""
        return self.link.inverse(at["eta"])

    def impossible(self, y: Array, trials: Array) -> Array:
        """Whether each outcome lies outside the support."""
        return np.zeros(len(y), dtype=bool)

    def recession(self, y: Array, trials: Array) -> Array:
        """The sign of the infinity that eta can go to at no cost in likelihood, or 0."""
        return np.zeros(len(y))

    def pseudo_sigma(self, mean: float) -> float:
        """What stands for sigma in the horseshoe's global scale (Piironen and Vehtari 2017)."""
        return 1.0

    def statements(self, linear: str) -> list[Statement]:
        y, at = self._outline()
        at = {**at, **{parameter.name: parameter.typical for parameter in self.parameters}}
        sketch = Sketch(y, np.exp(self.log_density(y, at)), self.discrete)
        return [
            Statement("y", self.stated[0], self.stated[1:], sketch),
            Statement("mu", None, (self.link.stated.format(linear),)),
        ]

    def _outline(self) -> tuple[Array, Point]:
        """The outcomes that the diagram draws, and where the family is evaluated for it."""
        y = np.arange(9.0) if self.discrete else np.linspace(0.02, 8, 200)
        return y, {"eta": 0.8, "trials": 8}


@dataclass(frozen=True)
class AdditiveNoise(Family):
    """y = eta + sigma * noise. Such an outcome is standardised, and a row can have a precision."""

    def noise_quantile(self, p: Array, at: Point) -> Array:
        """The quantiles of y - eta."""
        raise NotImplementedError

    def _outline(self) -> tuple[Array, Point]:
        return np.linspace(-4, 4, 201), {"eta": 0.0}


@dataclass(frozen=True)
class Events(Family):
    """A number of events out of a number of trials."""

    link: Link = field(default=Logit(), kw_only=True, repr=False)
    discrete = True

    def log_density(self, y: Any, at: Point) -> Array:
        eta, trials = at["eta"], at["trials"]
        log_choose = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return log_choose + y * eta - trials * np.logaddexp(0, eta)

    def sample(self, rng: Rng, at: Point) -> Array:
        trials = np.asarray(at["trials"], dtype=int)
        return rng.binomial(trials, self.link.inverse(at["eta"])).astype(float)

    def information(self, y: Array, at: Point) -> Any:
        return at["trials"] * special.expit(at["eta"]) * special.expit(-at["eta"])

    def mean(self, at: Point) -> Array:
        return at["trials"] * self.link.inverse(at["eta"])

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y > trials) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return (y == trials) * 1.0 - (y == 0)

    def pseudo_sigma(self, mean: float) -> float:
        return (mean * (1 - mean)) ** -0.5


@dataclass(frozen=True)
class Counts(Family):
    """A count with no upper limit."""

    link: Link = field(default=Log(), kw_only=True, repr=False)
    discrete = True
    support = "whole numbers from 0 to 2**31 - 2"

    def impossible(self, y: Array, trials: Array) -> Array:
        # Stan's integers have 32 bits, and it adds one to a count.
        return (y < 0) | (y > 2**31 - 2) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return -1.0 * (y == 0)

    def pseudo_sigma(self, mean: float) -> float:
        return mean**-0.5

    @staticmethod
    def poisson_draws(rng: Rng, rate: Array) -> Array:
        # Beyond NumPy's limit, a Poisson count equals its rate to nine digits.
        return np.where(rate < 1e18, rng.poisson(np.fmin(rate, 1e18)), rate)
