"""The families: one record each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stanreg._errors import ArgumentError, check_choice
from stanreg._model.distributions import (
    Gamma,
    InverseSquaredExponential,
    Normal,
    Scalar,
    student_t_log_density,
)
from stanreg._model.family import SIGMA, Continuous, Family, Log, Logit
from stanreg._types import Array, Rng

_STANDARD = Normal(0, 1)


@dataclass(frozen=True)
class Gaussian(Continuous):
    name, code, stated = "gaussian", 1, ("Normal", "mu", "sigma")
    scalars, example = (SIGMA,), (1.0,)
    conjugate = True

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        return _STANDARD.log_density((y - eta) / own[0]) - np.log(own[0])

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        return eta + own[0] * rng.standard_normal(eta.shape)

    def noise_quantile(self, p: Array, *own: Any) -> Array:
        return own[0] * special.ndtri(p)


@dataclass(frozen=True)
class StudentTFamily(Continuous):
    name, code, stated = "student_t", 2, ("Student-t", "nu", "mu", "sigma")
    scalars, example = (SIGMA, Scalar("nu", Gamma(2, 0.1), least=1, start=1)), (0.8, 2.0)
    robust = True

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        sigma, nu = own
        return student_t_log_density((y - eta) / sigma, nu) - np.log(sigma)

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        sigma, nu = own
        return eta + sigma * rng.standard_t(nu, eta.shape)

    def noise_quantile(self, p: Array, *own: Any) -> Array:
        sigma, nu = own
        return sigma * special.stdtrit(nu, p)

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        sigma, nu = own
        return (nu + 1) / (nu + 3) / sigma**2


@dataclass(frozen=True)
class SkewNormal(Continuous):
    """With mean `eta` and standard deviation `sigma`."""

    name, code, stated = "skew_normal", 3, ("Skew-normal", "mu", "sigma", "skew")
    scalars, example = (SIGMA, Scalar("skew", Normal(0, 4), least=-np.inf)), (1.3, 5.0)
    nearly_normal = False  # the likelihood is flat to second order around skew = 0

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        location, scale = self._direct(*own)
        z = (y - eta - location) / scale
        return _STANDARD.log_density(z) + special.log_ndtr(own[1] * z) + np.log(2 / scale)

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        location, scale = self._direct(*own)
        folded, plain = rng.standard_normal((2, *eta.shape))
        return eta + location + scale * (own[1] * np.abs(folded) + plain) / np.hypot(1, own[1])

    def noise_quantile(self, p: Array, *own: Any) -> Array:
        from scipy.stats import skewnorm

        return skewnorm.ppf(p, own[1], *self._direct(*own))

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        # A close approximation to an integral that has no closed form.
        bend = 2 / np.pi * own[1] ** 2 / np.sqrt(1 + 8 * (own[1] / np.pi) ** 2)
        return (1 + bend) / self._direct(*own)[1] ** 2

    @staticmethod
    def _direct(sigma: Any, skew: Any) -> tuple[Any, Any]:
        """The location and scale that give mean 0 and standard deviation sigma."""
        lean = np.sqrt(2 / np.pi) * skew / np.hypot(1, skew)
        scale = sigma / np.sqrt(1 - lean**2)
        return -scale * lean, scale


@dataclass(frozen=True)
class Bernoulli(Logit):
    name, code, stated = "bernoulli", 4, ("Bernoulli", "mu")
    support = "0 and 1, True and False, or two labels (for two other numbers, write C(y))"
    takes_labels = True

    def _outline(self) -> tuple[Array, int]:
        return np.arange(2.0), 1


@dataclass(frozen=True)
class Binomial(Logit):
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
class Poisson(Log):
    name, code, stated = "poisson", 6, ("Poisson", "mu")

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        return y * eta - self.mean(eta, trials) - special.gammaln(y + 1)

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        return self.counts(rng, self.mean(eta, trials))

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        return self.mean(eta, trials)


@dataclass(frozen=True)
class NegativeBinomial(Log):
    """With variance mu + mu**2 / phi."""

    name, code, stated = "negative_binomial", 7, ("Neg-binomial", "mu", "phi")
    scalars, example = (Scalar("phi", InverseSquaredExponential(1)),), (2.0,)

    def log_density(self, y: Any, eta: Any, trials: Any, *own: Any) -> Array:
        (phi,) = own
        odds = eta - np.log(phi)
        ways = -np.log(y + phi) - special.betaln(y + 1, phi)
        return ways + y * odds - (y + phi) * np.logaddexp(0, odds)

    def sample(self, rng: Rng, eta: Array, trials: Any, *own: Any) -> Array:
        (phi,) = own
        return self.counts(rng, self.mean(eta, trials) * rng.gamma(phi, 1 / phi, eta.shape))

    def information(self, eta: Array, trials: Any, *own: Any) -> Any:
        return own[0] * special.expit(eta - np.log(own[0]))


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
