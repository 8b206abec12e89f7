"""Families for an amount above zero, such as a cost or a time, and for a share of a whole."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.family import PHI, SIGMA, Family, Parameter, Point
from stanreg._families.measurements import Gaussian
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import ComplementaryLogLog, Link, Log, Logit
from stanreg._probability.positive import InverseSquaredExponential, LogNormal
from stanreg._types import Array, Rng

GAMMA_SHAPE = Parameter(Hyperparameter("shape", InverseSquaredExponential(1)), code=5, typical=2.5)
WEIBULL_SHAPE = Parameter(Hyperparameter("shape", LogNormal(0, 1.5)), code=5, typical=1.6)

_LOG = Log()
# A draw that would round to an end of the support stays just inside it.
_TINY, _NEARLY_ONE = np.finfo(float).tiny, np.nextafter(1, 0)


@dataclass(frozen=True)
class Amounts(Family):
    link: Link = field(default=_LOG, kw_only=True, repr=False)
    support = "numbers above zero"
    censorable = True

    def impossible(self, y: Array, trials: Array) -> Array:
        return y <= 0

    def restricted_mean(self, limit: float, at: Point) -> Array:
        """The mean of min(y, limit)."""
        with np.errstate(over="ignore", invalid="ignore"):
            below = self.mean(at) * self._share_of_mean_below(limit, at)
            beyond = limit * np.exp(self.log_tail(limit, 1, at))
        return np.nan_to_num(below, posinf=0) + beyond  # where the mean overflows, none is below

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class GammaFamily(Amounts):
    """With variance mu**2 / shape."""

    name, code, stated = "gamma", 8, ("Gamma", "mu", "shape")
    note = "mu is the mean"
    parameters = (GAMMA_SHAPE,)
    orthogonal = True

    def log_density(self, y: Any, at: Point) -> Array:
        shape, log_ratio = at["shape"], np.log(y) - at["eta"]
        constant = shape * np.log(shape) - special.gammaln(shape)
        return shape * (log_ratio - _LOG.inverse(log_ratio)) + constant - np.log(y)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        tail = special.gammaincc if side > 0 else special.gammainc
        return _LOG.apply(tail(at["shape"], at["shape"] * _LOG.inverse(np.log(y) - at["eta"])))

    def sample(self, rng: Rng, at: Point) -> Array:
        ratio = rng.gamma(at["shape"], 1 / at["shape"], at["eta"].shape)
        return np.maximum(_LOG.inverse(at["eta"] + _LOG.apply(ratio)), _TINY)

    def information(self, y: Array, at: Point) -> Any:
        return at["shape"]

    def spread_of_eta(self, at: Point) -> Any:
        return np.minimum(at["shape"] ** -0.5, 2)

    def median(self, at: Point) -> Array:
        return self.mean(at) * special.gammaincinv(at["shape"], 0.5) / at["shape"]

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        return special.gammainc(at["shape"] + 1, at["shape"] * limit * np.exp(-at["eta"]))


@dataclass(frozen=True)
class Lognormal(Amounts):
    """log(y) is normal around eta."""

    name, code, stated = "lognormal", Gaussian.code, ("Lognormal", "mu", "sigma")
    parameters = (SIGMA,)
    predicts = "median"

    def log_density(self, y: Any, at: Point) -> Array:
        return self.sampled_as.log_density(np.log(y), at) - np.log(y)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        return self.sampled_as.log_tail(np.log(y), side, at)

    def sample(self, rng: Rng, at: Point) -> Array:
        return np.maximum(_LOG.inverse(self.sampled_as.sample(rng, at)), _TINY)

    def mean(self, at: Point) -> Array:
        return _LOG.inverse(at["eta"] + at["sigma"] ** 2 / 2)

    def median(self, at: Point) -> Array:
        return _LOG.inverse(at["eta"])

    @property
    def sampled_as(self) -> Family:
        return Gaussian()

    def sampled_outcome(self, y: Array) -> Array:
        return np.log(y)

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        return special.ndtr((np.log(limit) - at["eta"]) / at["sigma"] - at["sigma"])


@dataclass(frozen=True)
class Weibull(Amounts):
    """With scale exp(eta). The log cumulative hazard follows the complementary log-log's law."""

    name, code, stated = "weibull", 9, ("Weibull", "shape", "mu")
    note = "mu is the scale"
    parameters = (WEIBULL_SHAPE,)
    predicts = "scale"

    def log_density(self, y: Any, at: Point) -> Array:
        log_hazard = at["shape"] * (np.log(y) - at["eta"])
        return ComplementaryLogLog().log_density(log_hazard) + np.log(at["shape"]) - np.log(y)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        law, log_hazard = ComplementaryLogLog(), at["shape"] * (np.log(y) - at["eta"])
        return law.log_survival(log_hazard) if side > 0 else law.log_cdf(log_hazard)

    def sample(self, rng: Rng, at: Point) -> Array:
        log_hazard = np.log(rng.standard_exponential(at["eta"].shape))
        return np.maximum(_LOG.inverse(at["eta"] + log_hazard / at["shape"]), _TINY)

    def unit_of_eta(self, at: Point) -> Any:
        return np.minimum(1 / at["shape"], 1)

    def mean(self, at: Point) -> Array:
        return _LOG.inverse(at["eta"] + special.gammaln(1 + 1 / at["shape"]))

    def median(self, at: Point) -> Array:
        return _LOG.inverse(at["eta"] + np.log(np.log(2)) / at["shape"])

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        return special.gammainc(1 + 1 / at["shape"], -self.log_tail(limit, 1, at))


@dataclass(frozen=True)
class BetaFamily(Family):
    """With the shapes mu * phi and (1 - mu) * phi."""

    link: Link = field(default=Logit(), kw_only=True, repr=False)
    name, code, stated = "beta", 10, ("Beta", "mu", "phi")
    note = "mu is the mean"
    parameters = (PHI,)
    support = "shares above 0 and below 1"
    censorable = True

    def log_density(self, y: Any, at: Point) -> Array:
        a, b = beta_shapes(at)
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        return _LOG.apply((special.betaincc if side > 0 else special.betainc)(*beta_shapes(at), y))

    def sample(self, rng: Rng, at: Point) -> Array:
        return np.clip(rng.beta(*beta_shapes(at)), _TINY, _NEARLY_ONE)

    def information(self, y: Array, at: Point) -> Any:
        a, b = beta_shapes(at)
        # a**2 trigamma(a) is written so that it stays finite as a goes to zero.
        return sum(
            (other / at["phi"]) ** 2 * (1 + own**2 * special.polygamma(1, own + 1))
            for own, other in ((a, b), (b, a))
        )

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y <= 0) | (y >= 1)

    def median(self, at: Point) -> Array:
        return special.betaincinv(*beta_shapes(at), 0.5)

    def spread_of_eta(self, at: Point) -> Any:
        return np.minimum(2 * at["phi"] ** -0.5, 2)

    def _outline(self) -> tuple[Array, Point]:
        return np.linspace(0.005, 0.995, 199), {"eta": -0.6}


def beta_shapes(at: Point) -> tuple[Array, Array]:
    a, b = (np.maximum(at["phi"] * special.expit(sign * at["eta"]), _TINY) for sign in (1, -1))
    return a, b
