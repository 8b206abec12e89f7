"""What a family must say of itself, and what the three links give it for free.

In every method `eta` is the linear predictor and `own` the family's parameters, in the order of
its `scalars`. All arguments broadcast against each other.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from stanreg._model.distributions import Distribution, Scalar
from stanreg._model.statement import Sketch, Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Family:
    name: ClassVar[str]
    code: ClassVar[int]  # its branch in stan/tuned/include/families.stan
    stated: ClassVar[tuple[str, ...]]  # the distribution's name, then its arguments
    scalars: ClassVar[tuple[Scalar, ...]] = ()
    example: ClassVar[tuple[float, ...]] = ()  # values of `own` for the diagram

    support: ClassVar[str] = "numbers"
    mean_statement: ClassVar[str] = "{}"
    depends: ClassVar[str] = "depends on"
    weak_scale: ClassVar[float] = 2.5
    continuous: ClassVar[bool] = False  # with sigma first among its scalars
    conjugate: ClassVar[bool] = False  # the log likelihood is quadratic in the coefficients
    robust: ClassVar[bool] = False  # absurd outcomes are left out of the standardising
    takes_labels: ClassVar[bool] = False
    nearly_normal: ClassVar[bool] = True  # the posterior of `own` suits a short warm-up

    @property
    def trials_column(self) -> str | None:
        return None

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        raise NotImplementedError

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        raise NotImplementedError

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        """The Fisher information of a row about eta. A rough value costs only speed."""
        raise NotImplementedError

    def mean(self, eta: Any, trials: Any) -> Array:
        return eta

    def link(self, mean: float) -> float:
        return mean

    def impossible(self, y: Array, trials: Array) -> Array:
        return np.zeros(len(y), dtype=bool)

    def recession(self, y: Array, trials: Array) -> Array:
        """The sign of the infinity that eta can go to at no cost in likelihood, or 0."""
        return np.zeros(len(y))

    def pseudo_sigma(self, mean: float) -> float:
        """What stands for sigma in the horseshoe's global scale (Piironen and Vehtari 2017)."""
        return 1.0

    def replicate(self, seed: int, eta: Array, trials: Array, *own: Array) -> Array:
        """An observation for each row and draw in `eta`. Every row uses the same random numbers,
        so that its interval does not depend on the rows around it."""
        rows = zip(eta, trials, strict=True)
        return np.array([self.sample(np.random.default_rng(seed), *row, *own) for row in rows])

    def statements(self, linear: str) -> list[Statement]:
        y, trials = self._outline()
        density = np.exp(
            self.log_density(y, 0.0 if self.continuous else 0.8, trials, *self.example)
        )
        sketch = Sketch(y, density, discrete=not self.continuous)
        return [
            Statement("y", self.stated[0], self.stated[1:], sketch),
            Statement("mu", None, (self.mean_statement.format(linear),)),
        ]

    def _outline(self) -> tuple[Array, int]:
        return np.arange(9.0), 8


SIGMA = Scalar("sigma", Distribution())  # its prior comes from the model's prior


@dataclass(frozen=True)
class Continuous(Family):
    """y = eta + noise, where the noise scales with sigma."""

    weak_scale = 10.0
    continuous = True

    def noise_quantile(self, p: Array, *own: Any) -> Array:
        raise NotImplementedError

    def stratified_noise(self, seed: int, *own: Array) -> Array:
        """Noise for each draw, spread evenly over its quantiles to cut the Monte Carlo error."""
        ranks = np.random.default_rng(seed).permutation(len(own[0]))
        return self.noise_quantile((ranks + 0.5) / len(ranks), *own)

    def _outline(self) -> tuple[Array, int]:
        return np.linspace(-4, 4, 201), 1


@dataclass(frozen=True)
class Logit(Family):
    """Events out of trials."""

    mean_statement = "logistic({})"
    depends = "depends, with coefficients in log odds, on"

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return ways + y * eta - trials * np.logaddexp(0, eta)

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        return rng.binomial(np.asarray(trials, dtype=int), special.expit(eta)).astype(float)

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        return trials * special.expit(eta) * special.expit(-eta)

    def mean(self, eta: Any, trials: Any) -> Array:
        return trials * special.expit(eta)

    def link(self, mean: float) -> float:
        return float(special.logit(mean))

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y > trials) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return (y == trials) * 1.0 - (y == 0)

    def pseudo_sigma(self, mean: float) -> float:
        return (mean * (1 - mean)) ** -0.5


@dataclass(frozen=True)
class Log(Family):
    """Counts."""

    support = "whole numbers from 0 to 2**31"
    mean_statement = "exp({})"
    depends = "depends, with coefficients on the log scale, on"

    def mean(self, eta: Any, trials: Any) -> Array:
        return np.exp(np.minimum(eta, 700))

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y >= 2**31) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return -1.0 * (y == 0)

    def pseudo_sigma(self, mean: float) -> float:
        return mean**-0.5

    @staticmethod
    def counts(rng: Rng, rate: Array) -> Array:
        # Beyond NumPy's limit, a Poisson count equals its rate to nine digits.
        return np.where(rate < 1e18, rng.poisson(np.minimum(rate, 1e18)), rate)
