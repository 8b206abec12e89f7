"""Links: the maps between a parameter and the whole real line."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """`apply` maps a parameter to the linear predictor, and `inverse` maps back."""

    name: ClassVar[str]
    code: ClassVar[int]  # under its name in stan/tuned/include/links.stan
    stated: ClassVar[str]  # the inverse in a model's notation, with {} for the linear predictor
    coefficients_are: ClassVar[str] = ""  # their scale, in words
    weak_scale: ClassVar[float] = 2.5  # of the weak prior, on the standardised scale
    multiplicative: ClassVar[bool] = False  # a change of the outcome's unit shifts the intercept

    def apply(self, value: Any) -> Any:
        raise NotImplementedError

    def inverse(self, eta: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Identity(Link):
    name, code, stated, weak_scale = "identity", 1, "{}", 10.0

    def apply(self, value: Any) -> Any:
        return value

    def inverse(self, eta: Any) -> Any:
        return eta


@dataclass(frozen=True)
class Log(Link):
    name, code, stated, coefficients_are = "log", 2, "exp({})", "on the log scale"
    multiplicative = True

    def apply(self, value: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(value)

    def inverse(self, eta: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(eta)


@dataclass(frozen=True)
class CumulativeLink(Link):
    """Its inverse is a distribution function F. The logarithms keep their digits in both tails."""

    def log_cdf(self, eta: Any) -> Any:
        raise NotImplementedError

    def log_survival(self, eta: Any) -> Any:
        """log(1 - F), here for a symmetric distribution."""
        return self.log_cdf(-eta)

    def log_density(self, eta: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Logit(CumulativeLink):
    name, code, stated, coefficients_are = "logit", 3, "logistic({})", "in log odds"

    def apply(self, value: Any) -> Any:
        return special.logit(value)

    def inverse(self, eta: Any) -> Any:
        return special.expit(eta)

    def log_cdf(self, eta: Any) -> Any:
        return special.log_expit(eta)

    def log_density(self, eta: Any) -> Any:
        return self.log_cdf(eta) + self.log_survival(eta)


@dataclass(frozen=True)
class Probit(CumulativeLink):
    name, code, stated, coefficients_are = "probit", 4, "Phi({})", "on the probit scale"

    def apply(self, value: Any) -> Any:
        return special.ndtri(value)

    def inverse(self, eta: Any) -> Any:
        return special.ndtr(eta)

    def log_cdf(self, eta: Any) -> Any:
        return special.log_ndtr(eta)

    def log_density(self, eta: Any) -> Any:
        return -0.5 * (np.square(eta) + np.log(2 * np.pi))


@dataclass(frozen=True)
class ComplementaryLogLog(CumulativeLink):
    name, code, stated = "cloglog", 5, "1 - exp(-exp({}))"
    coefficients_are = "on the scale of the log hazard"

    def apply(self, value: Any) -> Any:
        return np.log(-np.log1p(-value))

    def inverse(self, eta: Any) -> Any:
        return -np.expm1(self.log_survival(eta))

    def log_cdf(self, eta: Any) -> Any:
        return np.where(eta < -40, eta, log1m_exp(self.log_survival(eta)))  # F is exp(eta) there

    def log_survival(self, eta: Any) -> Any:
        return -Log().inverse(eta)

    def log_density(self, eta: Any) -> Any:
        return eta + self.log_survival(eta)


LINKS: dict[str, Link] = {
    link.name: link for link in (Identity(), Log(), Logit(), Probit(), ComplementaryLogLog())
}


def log1m_exp(x: Any) -> Any:
    """log(1 - exp(x)) for x up to zero, without cancellation at either end (Mächler 2012). The
    first form keeps 14 digits down to -5, so most values need only that."""
    with np.errstate(divide="ignore"):
        x, result = np.asarray(x), np.array(np.log(-np.expm1(x)))
    if (far := x < -5).any():
        result[far] = np.log1p(-np.exp(x[far]))
    return result


def log1p_exp(x: Any) -> Any:
    """log(1 + exp(x)), in half the time of `np.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def log_difference(larger: Any, smaller: Any) -> Any:
    """log(exp(larger) - exp(smaller)), which is -inf if both are or if rounding turns them
    round."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return larger + log1m_exp(
            np.where(np.isinf(larger), -np.inf, np.minimum(smaller - larger, 0))
        )
