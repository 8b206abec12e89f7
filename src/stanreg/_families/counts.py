"""Families for a count that has no upper limit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.family import PHI, Family, Point
from stanreg._probability.links import Link, Log, log1p_exp
from stanreg._types import Array, Rng

_LOG = Log()


@dataclass(frozen=True)
class Counts(Family):
    """A count with no upper limit."""

    link: Link = field(default=_LOG, kw_only=True, repr=False)
    discrete = orthogonal = has_fused_form = True
    support = "whole numbers from 0 to 2**31 - 2"

    def log_chance_of_zero(self, at: Point) -> Array:
        raise NotImplementedError

    def sample_above_zero(self, rng: Rng, at: Point) -> Array:
        """A count is that of the events in one unit of time. Given that there is one, draw the
        time of the first, and then count those that follow it."""
        raise NotImplementedError

    def impossible(self, y: Array, trials: Array) -> Array:
        # Stan's integers have 32 bits, and it adds one to a count.
        return (y < 0) | (y > 2**31 - 2) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return -1.0 * (y == 0)

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        return float(weights @ y / weights.sum() or 0.5 / (weights.sum() + 1))

    def pseudo_sigma(self, mean: float) -> float:
        return mean**-0.5

    def _log_chance_of_none_before_first(self, rng: Rng, at: Point) -> Array:
        """The chance of no event up to the time of the first is uniform, above that of zero."""
        return np.log1p(rng.random(at["eta"].shape) * np.expm1(self.log_chance_of_zero(at)))


@dataclass(frozen=True)
class Poisson(Counts):
    name, code, stated = "poisson", 6, ("Poisson", "mu")

    def log_density(self, y: Any, at: Point) -> Array:
        return y * at["eta"] - self.mean(at) - special.gammaln(y + 1)

    def cdf(self, y: Any, at: Point) -> Array:
        return special.gammaincc(y + 1, self.mean(at))

    def log_chance_of_zero(self, at: Point) -> Array:
        return -self.mean(at)

    def sample(self, rng: Rng, at: Point) -> Array:
        return _poisson_draws(rng, self.mean(at))

    def sample_above_zero(self, rng: Rng, at: Point) -> Array:
        remaining = self.mean(at) + self._log_chance_of_none_before_first(rng, at)
        return 1 + _poisson_draws(rng, np.maximum(remaining, 0))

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
        log_choose = for_each_count(lambda n, x: -np.log(n + x) - special.betaln(n + 1, x), y, phi)
        return log_choose + y * log_odds - (y + phi) * log1p_exp(log_odds)

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        return {PHI.name: (1, float(np.log(y.mean() + 0.01)))}

    def cdf(self, y: Any, at: Point) -> Array:
        # SciPy's own complement takes ten times as long.
        return 1 - special.betainc(y + 1, at["phi"], special.expit(at["eta"] - np.log(at["phi"])))

    def log_chance_of_zero(self, at: Point) -> Array:
        return -at["phi"] * log1p_exp(at["eta"] - np.log(at["phi"]))

    def sample(self, rng: Rng, at: Point) -> Array:
        frailty = rng.gamma(at["phi"], 1 / at["phi"], at["eta"].shape)
        # In logarithms, since a product could be infinity times zero.
        return _poisson_draws(rng, _LOG.inverse(at["eta"] + _LOG.apply(frailty)))

    def sample_above_zero(self, rng: Rng, at: Point) -> Array:
        # A first event at time t leaves a frailty of Gamma(phi + 1, phi + mu * t), so the rest
        # have a rate of Gamma(phi + 1, 1) times (phi + mu) / (phi + mu * t) - 1.
        phi, log_none = at["phi"], self._log_chance_of_none_before_first(rng, at)
        log_ratio = np.maximum(log_none - self.log_chance_of_zero(at), 0) / phi
        with np.errstate(over="ignore"):
            rate = rng.gamma(phi + 1, 1, at["eta"].shape) * np.expm1(log_ratio)
        return 1 + _poisson_draws(rng, rate)

    def information(self, y: Array, at: Point) -> Any:
        return at["phi"] * special.expit(at["eta"] - np.log(at["phi"]))


def for_each_count(function: Callable[[Any, Any], Array], counts: Any, other: Any) -> Array:
    """A costly function of each row's count. Unless `other` differs by row, ties share a call."""
    if np.ndim(counts) <= np.ndim(other) or np.size(counts) != len(counts):
        return function(counts, other)
    distinct, positions = np.unique(np.ravel(counts), return_inverse=True)
    return function(distinct.reshape(-1, *np.shape(counts)[1:]), other)[positions]


def _poisson_draws(rng: Rng, rate: Array) -> Array:
    # Beyond NumPy's limit, a Poisson count equals its rate to nine digits.
    return np.where(rate < 1e18, rng.poisson(np.fmin(rate, 1e18)), rate)
