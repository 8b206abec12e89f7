"""The families: one record each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stanreg._errors import ArgumentError, check_choice
from stanreg._families.family import SIGMA, AdditiveNoise, Counts, Events, Family, Parameter, Point
from stanreg._probability.distributions import (
    Gamma,
    InverseSquaredExponential,
    Normal,
    student_t_log_density,
)
from stanreg._probability.scalar import Scalar
from stanreg._types import Array, Rng

_STANDARD = Normal(0, 1)

NU = Parameter(Scalar("nu", Gamma(2, 0.1), lower_bound=1), code=2, typical=3.0)
SKEW = Parameter(Scalar("skew", Normal(0, 4), lower_bound=-np.inf), code=3, typical=3.0)
PHI = Parameter(Scalar("phi", InverseSquaredExponential(1)), code=4, typical=2.0)


@dataclass(frozen=True)
class Gaussian(AdditiveNoise):
    name, code, stated = "gaussian", 1, ("Normal", "mu", "sigma")
    parameters = (SIGMA,)
    quadratic_likelihood = True

    def log_density(self, y: Any, at: Point) -> Array:
        return _STANDARD.log_density((y - at["eta"]) / at["sigma"]) - np.log(at["sigma"])

    def sample(self, rng: Rng, at: Point) -> Array:
        return at["eta"] + at["sigma"] * rng.standard_normal(at["eta"].shape)

    def noise_quantile(self, p: Array, at: Point) -> Array:
        return at["sigma"] * special.ndtri(p)

    def information(self, y: Array, at: Point) -> Any:
        return at["sigma"] ** -2


@dataclass(frozen=True)
class StudentTFamily(AdditiveNoise):
    name, code, stated = "student_t", 2, ("Student-t", "nu", "mu", "sigma")
    parameters = (SIGMA, NU)
    heavy_tailed = True

    def log_density(self, y: Any, at: Point) -> Array:
        z = (y - at["eta"]) / at["sigma"]
        return student_t_log_density(z, at["nu"]) - np.log(at["sigma"])

    def sample(self, rng: Rng, at: Point) -> Array:
        return at["eta"] + at["sigma"] * rng.standard_t(at["nu"], at["eta"].shape)

    def noise_quantile(self, p: Array, at: Point) -> Array:
        return at["sigma"] * special.stdtrit(at["nu"], p)

    def information(self, y: Array, at: Point) -> Any:
        # The Fisher information, times the row's weight in the EM algorithm. That weight has mean
        # one, and keeps an outlier with leverage from passing as informative.
        sigma, nu = at["sigma"], at["nu"]
        em_weight = (nu + 1) / (nu + ((y - at["eta"]) / sigma) ** 2)
        return em_weight * (nu + 1) / (nu + 3) / sigma**2


@dataclass(frozen=True)
class SkewNormal(AdditiveNoise):
    """With mean `eta` and standard deviation `sigma`."""

    name, code, stated = "skew_normal", 3, ("Skew-normal", "mu", "sigma", "skew")
    parameters = (SIGMA, SKEW)
    nearly_normal = False  # the likelihood is flat to second order around skew = 0

    def log_density(self, y: Any, at: Point) -> Array:
        location, scale = self._location_and_scale(at)
        z = (y - at["eta"] - location) / scale
        return _STANDARD.log_density(z) + special.log_ndtr(at["skew"] * z) + np.log(2 / scale)

    def sample(self, rng: Rng, at: Point) -> Array:
        location, scale = self._location_and_scale(at)
        folded, plain = rng.standard_normal((2, *at["eta"].shape))
        noise = (at["skew"] * np.abs(folded) + plain) / np.hypot(1, at["skew"])
        return at["eta"] + location + scale * noise

    def noise_quantile(self, p: Array, at: Point) -> Array:
        from scipy.stats import skewnorm

        return skewnorm.ppf(p, at["skew"], *self._location_and_scale(at))

    def information(self, y: Array, at: Point) -> Any:
        # A close approximation to an integral that has no closed form.
        gain = 2 / np.pi * at["skew"] ** 2 / np.sqrt(1 + 8 * (at["skew"] / np.pi) ** 2)
        return (1 + gain) / self._location_and_scale(at)[1] ** 2

    @staticmethod
    def _location_and_scale(at: Point) -> tuple[Any, Any]:
        """Those that give the noise mean 0 and standard deviation sigma."""
        standard_mean = np.sqrt(2 / np.pi) * at["skew"] / np.hypot(1, at["skew"])
        scale = at["sigma"] / np.sqrt(1 - standard_mean**2)
        return -scale * standard_mean, scale


@dataclass(frozen=True)
class Bernoulli(Events):
    name, code, stated = "bernoulli", 4, ("Bernoulli", "mu")
    support = "0 and 1, True and False, or two labels (for two other numbers, write C(y))"
    takes_labels = True

    def _outline(self) -> tuple[Array, Point]:
        return np.arange(2.0), {"eta": 0.8, "trials": 1}


@dataclass(frozen=True)
class Binomial(Events):
    """The family for a count of events out of a known number of trials.

    Parameters
    ----------
    trials
        The name of the column that holds each row's number of trials.
    """

    trials: str = ""
    name, code, stated = "binomial", 5, ("Binomial", "trials", "mu")
    support = "whole numbers from 0 to the row's trials"

    def __post_init__(self) -> None:
        if not (isinstance(self.trials, str) and self.trials):
            raise ArgumentError(
                "The binomial family needs the name of the column of trials: "
                "family=sr.Binomial(trials='column') (--trials column)."
            )

    @property
    def trials_column(self) -> str:
        return self.trials


@dataclass(frozen=True)
class Poisson(Counts):
    name, code, stated = "poisson", 6, ("Poisson", "mu")

    def log_density(self, y: Any, at: Point) -> Array:
        return y * at["eta"] - self.mean(at) - special.gammaln(y + 1)

    def sample(self, rng: Rng, at: Point) -> Array:
        return self.poisson_draws(rng, self.mean(at))

    def information(self, y: Array, at: Point) -> Any:
        return self.mean(at)


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """With variance mu + mu**2 / phi."""

    name, code, stated = "negative_binomial", 7, ("Neg-binomial", "mu", "phi")
    parameters = (PHI,)

    def log_density(self, y: Any, at: Point) -> Array:
        phi = at["phi"]
        log_odds = at["eta"] - np.log(phi)
        log_choose = -np.log(y + phi) - special.betaln(y + 1, phi)
        return log_choose + y * log_odds - (y + phi) * np.logaddexp(0, log_odds)

    def sample(self, rng: Rng, at: Point) -> Array:
        frailty = rng.gamma(at["phi"], 1 / at["phi"], at["eta"].shape)
        with np.errstate(divide="ignore"):  # a product could be infinity times zero
            return self.poisson_draws(rng, self.link.inverse(at["eta"] + np.log(frailty)))

    def information(self, y: Array, at: Point) -> Any:
        return at["phi"] * special.expit(at["eta"] - np.log(at["phi"]))


FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        *(Gaussian, StudentTFamily, SkewNormal),
        *(Bernoulli, Binomial, Poisson, NegativeBinomial),
    )
}


def as_family(family: str | Family) -> Family:
    if isinstance(family, Family):
        return family
    check_choice("family", family, FAMILIES)
    return FAMILIES[family]()
