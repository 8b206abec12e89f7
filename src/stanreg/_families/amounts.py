"""Families for an amount above zero, such as a cost."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.family import SIGMA, Family, Parameter, Point
from stanreg._families.measurements import Gaussian
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Link, Log, log_difference
from stanreg._probability.positive import InverseSquaredExponential
from stanreg._types import Array, Rng

GAMMA_SHAPE = Parameter(Hyperparameter("shape", InverseSquaredExponential(1)), code=5, typical=2.5)

_LOG = Log()
# A draw that would round to an end of the support stays just inside it.
TINY = np.finfo(float).tiny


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
        return np.maximum(_LOG.inverse(at["eta"] + _LOG.apply(ratio)), TINY)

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
        return np.maximum(_LOG.inverse(self.sampled_as.sample(rng, at)), TINY)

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
class InverseGaussian(Amounts):
    """With variance mu**3 / shape."""

    name, code, stated = "inverse_gaussian", 15, ("Inverse-Gaussian", "mu", "shape")
    note = "mu is the mean"
    parameters = (GAMMA_SHAPE,)
    orthogonal = shape_has_units = True

    def log_density(self, y: Any, at: Point) -> Array:
        residual = np.expm1(np.log(y) - at["eta"])
        return 0.5 * (
            np.log(at["shape"] / (2 * np.pi)) - 3 * np.log(y) - at["shape"] / y * residual**2
        )

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        main, mirrored = self._terms(y, side, at)
        return np.logaddexp(main, mirrored) if side < 0 else log_difference(main, mirrored)

    def sample(self, rng: Rng, at: Point) -> Array:
        return np.maximum(rng.wald(np.clip(self.mean(at), 1e-150, 1e150), at["shape"]), TINY)

    def information(self, y: Array, at: Point) -> Any:
        return at["shape"] / self.mean(at)

    def spread_of_eta(self, at: Point) -> Any:
        return np.minimum((_LOG.inverse(at["eta"]) / at["shape"]) ** 0.5, 1)

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        return np.exp(log_difference(*self._terms(limit, -1, at)))

    @staticmethod
    def _terms(y: Any, side: int, at: Point) -> tuple[Array, Array]:
        """The logarithms of the two normal tails that its own are made of."""
        y = np.maximum(y, 1e-150)
        root, ratio = np.sqrt(at["shape"] / y), _LOG.inverse(np.log(y) - at["eta"])
        mirrored = 2 * at["shape"] * _LOG.inverse(-at["eta"]) + special.log_ndtr(
            -root * (ratio + 1)
        )
        return special.log_ndtr(-side * root * (ratio - 1)), mirrored
