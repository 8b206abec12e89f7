"""Families for a time to an event, whose predictors stretch it by exp(eta)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from stanreg._families.amounts import TINY, Amounts
from stanreg._families.family import Parameter, Point
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import ComplementaryLogLog, CumulativeLink, Logit
from stanreg._probability.positive import LogNormal
from stanreg._types import Array, Rng

SHAPE = Parameter(Hyperparameter("shape", LogNormal(0, 1.5)), code=5, typical=1.6)
_NODES, _REACH = 32, 18  # of a quadrature over logistic scores


@dataclass(frozen=True)
class Accelerated(Amounts):
    """shape * (log(y) - eta) follows the `law`."""

    law: ClassVar[CumulativeLink]
    parameters: ClassVar[tuple[Parameter, ...]] = (SHAPE,)
    note, predicts = "mu is the scale", "scale"

    def log_density(self, y: Any, at: Point) -> Array:
        return self.law.log_density(self._score(y, at)) + np.log(self._shape(at)) - np.log(y)

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        return (self.law.log_survival if side > 0 else self.law.log_cdf)(self._score(y, at))

    def sample(self, rng: Rng, at: Point) -> Array:
        size = at["eta"].shape
        scores = (
            rng.logistic(size=size)
            if self.law == Logit()
            else np.log(rng.standard_exponential(size))
        )
        return np.maximum(self._time(scores, at), TINY)

    def median(self, at: Point) -> Array:
        return self._time(self.law.apply(0.5), at)

    def unit_of_eta(self, at: Point) -> Any:
        return np.minimum(1 / self._shape(at), 1)

    def _shape(self, at: Point) -> Any:
        return at[SHAPE.name] if self.parameters else 1.0

    def _score(self, y: Any, at: Point) -> Array:
        return self._shape(at) * (np.log(y) - at["eta"])

    def _time(self, score: Any, at: Point) -> Array:
        return self.link.inverse(at["eta"] + score / self._shape(at))


@dataclass(frozen=True)
class Weibull(Accelerated):
    name, code, stated = "weibull", 9, ("Weibull", "shape", "mu")
    law = ComplementaryLogLog()

    def mean(self, at: Point) -> Array:
        return self.link.inverse(at["eta"] + special.gammaln(1 + 1 / self._shape(at)))

    def _share_of_mean_below(self, limit: float, at: Point) -> Array:
        return special.gammainc(1 + 1 / self._shape(at), -self.log_tail(limit, 1, at))


@dataclass(frozen=True)
class ExponentialFamily(Weibull):
    name, stated = "exponential", ("Exponential", "1/mu")  # type: ignore[assignment]
    parameters = ()
    note, predicts = "mu is the mean", "mean"


@dataclass(frozen=True)
class LogLogistic(Accelerated):
    name, code, stated = "loglogistic", 14, ("Log-logistic", "mu", "shape")
    note, predicts = "mu is the median", "median"
    law = Logit()

    def mean(self, at: Point) -> Array:
        """It is infinite unless the shape is above one."""
        return self.median(at) * np.where(at["shape"] > 1, 1 / np.sinc(1 / at["shape"]), np.inf)

    def restricted_mean(self, limit: float, at: Point) -> Array:
        score, shape = self._score(limit, at), at["shape"]
        top = np.where(
            shape > 1, np.minimum(score, _REACH / np.maximum(1 - 1 / shape, 1e-9)), score
        )
        half = (top - np.minimum(top, 0) + _REACH / (1 + 1 / shape)) / 2
        share = special.expit(-score)
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            z = top + half * (node - 1)
            share = share + weight * half * np.exp((z - score) / shape + self.law.log_density(z))
        return limit * share
