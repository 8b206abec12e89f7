"""Families for a measurement: its mean plus sigma times noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.family import SIGMA, Family, Parameter, Point
from stanreg._probability.distributions import Normal, student_t_log_density
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Identity, Log
from stanreg._probability.positive import Gamma
from stanreg._types import Array, Rng

NU = Parameter(Hyperparameter("nu", Gamma(2, 0.1), lower_bound=1), code=2, typical=3.0)
SKEW = Parameter(Hyperparameter("skew", Normal(0, 4), lower_bound=-np.inf), code=3, typical=3.0)

_STANDARD = Normal(0, 1)
_CANCELS = 1e-6  # below this chance, the skew normal's usual formula has lost too many digits


@dataclass(frozen=True)
class AdditiveNoise(Family):
    censorable = orthogonal = has_fused_form = True

    def noise_quantile(self, p: Array, at: Point) -> Array:
        """The quantiles of y less its mean."""
        raise NotImplementedError

    def median(self, at: Point) -> Array:
        return self.mean(at) + at["sigma"] * self.noise_quantile(
            np.array(0.5), {**at, "sigma": 1.0}
        )

    @property
    def additive(self) -> bool:
        return self.link == Identity()

    def _residual(self, y: Any, at: Point) -> Array:
        """In units of sigma."""
        return (y - self.mean(at)) / at["sigma"]

    def _outline(self) -> tuple[Array, Point]:
        return self.link.inverse(0.0) + np.linspace(-4, 4, 201), {"eta": 0.0}


@dataclass(frozen=True)
class Gaussian(AdditiveNoise):
    name, code, stated = "gaussian", 1, ("Normal", "mu", "sigma")
    parameters = (SIGMA,)
    other_links = (Log(),)
    has_fused_form = False  # quadratic.stan serves wherever that would

    def log_density(self, y: Any, at: Point) -> Array:
        return _STANDARD.log_density(self._residual(y, at)) - np.log(at["sigma"])

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        return special.log_ndtr(-side * self._residual(y, at))

    def sample(self, rng: Rng, at: Point) -> Array:
        return self.mean(at) + at["sigma"] * rng.standard_normal(at["eta"].shape)

    def noise_quantile(self, p: Array, at: Point) -> Array:
        return at["sigma"] * special.ndtri(p)

    def information(self, y: Array, at: Point) -> Any:
        slope = 1 if self.additive else self.mean(at)
        return (slope / at["sigma"]) ** 2

    def pseudo_sigma(self, mean: float) -> float:
        return 1.0 if self.additive else 1 / mean

    @property
    def quadratic_likelihood(self) -> bool:
        return self.additive


@dataclass(frozen=True)
class StudentTFamily(AdditiveNoise):
    name, code, stated = "student_t", 2, ("Student-t", "nu", "mu", "sigma")
    parameters = (SIGMA, NU)
    heavy_tailed = True

    def log_density(self, y: Any, at: Point) -> Array:
        return student_t_log_density(self._residual(y, at), at["nu"]) - np.log(at["sigma"])

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        return {NU.name: (1, np.log(2))}  # log(1 + 2 / (nu - 1)) is 2 / nu to second order

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        return Log().apply(special.stdtr(at["nu"], -side * self._residual(y, at)))

    def sample(self, rng: Rng, at: Point) -> Array:
        return at["eta"] + at["sigma"] * rng.standard_t(at["nu"], at["eta"].shape)

    def noise_quantile(self, p: Array, at: Point) -> Array:
        return at["sigma"] * special.stdtrit(at["nu"], p)

    def information(self, y: Array, at: Point) -> Any:
        # The Fisher information, times the row's weight in the EM algorithm. That weight has mean
        # one, and keeps an outlier with leverage from passing as informative.
        sigma, nu = at["sigma"], at["nu"]
        em_weight = (nu + 1) / (nu + self._residual(y, at) ** 2)
        return em_weight * (nu + 1) / (nu + 3) / sigma**2


@dataclass(frozen=True)
class SkewNormal(AdditiveNoise):
    """With mean `eta` and standard deviation `sigma`."""

    name, code, stated = "skew_normal", 3, ("Skew-normal", "mu", "sigma", "skew")
    parameters = (SIGMA, SKEW)
    orthogonal = False
    nearly_normal = False  # the likelihood is flat to second order around skew = 0

    def log_density(self, y: Any, at: Point) -> Array:
        location, scale = self._location_and_scale(at)
        z = (y - at["eta"] - location) / scale
        return _standard_skew_log_density(z, at["skew"]) - np.log(scale)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        location, scale = self._location_and_scale(at)
        z = (y - at["eta"] - location) / scale
        return _standard_skew_log_cdf(*np.broadcast_arrays(-side * z, -side * at["skew"]))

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


def _standard_skew_log_density(z: Array, skew: Any) -> Array:
    return np.log(2) + _STANDARD.log_density(z) + special.log_ndtr(skew * z)


def _standard_skew_log_cdf(z: Array, skew: Array) -> Array:
    """Far out the density is nearly an exponential, which suits Gauss-Laguerre quadrature."""
    direct = special.ndtr(z) - 2 * special.owens_t(z, skew)
    result, far = np.array(np.log(np.maximum(direct, _CANCELS))), direct <= _CANCELS
    z, skew = z[far], skew[far]
    rate = skew * np.exp(_STANDARD.log_density(skew * z) - special.log_ndtr(skew * z)) - z
    nodes, weights = (each[:, None] for each in np.polynomial.laguerre.laggauss(8))
    terms = np.log(weights) + nodes + _standard_skew_log_density(z - nodes / rate, skew)
    result[far] = np.logaddexp.reduce(terms, axis=0) - np.log(rate)
    return result
