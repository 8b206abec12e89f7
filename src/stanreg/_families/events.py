"""Families for events out of a known number of trials."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from stanreg._errors import ArgumentError
from stanreg._families.counts import for_each_count
from stanreg._families.family import PHI, Family, Point
from stanreg._families.shares import beta_shapes
from stanreg._probability.links import ComplementaryLogLog, CumulativeLink, Logit, Probit, log1p_exp
from stanreg._types import Array, Rng

_MOST_SUMMED = 200  # terms of a beta-binomial's distribution function


@dataclass(frozen=True)
class Events(Family):
    """A number of events out of a number of trials."""

    link: CumulativeLink = field(default=Logit(), kw_only=True, repr=False)
    other_links = (Probit(), ComplementaryLogLog())
    discrete = has_fused_form = True

    def log_density(self, y: Any, at: Point) -> Array:
        eta, misses = at["eta"], at["trials"] - y
        if self.link == Logit():  # the same, at half the cost
            return _log_choose(y, misses) + y * eta - at["trials"] * log1p_exp(eta)
        of_events, of_misses = y * self.link.log_cdf(eta), self.link.log_survival(eta)
        return _log_choose(y, misses) + of_events + misses * np.where(misses > 0, of_misses, 0)

    def cdf(self, y: Any, at: Point) -> Array:
        misses, chance = at["trials"] - y, self.link.inverse(at["eta"])
        return np.where(misses > 0, special.betaincc(y + 1, np.maximum(misses, 1), chance), 1)

    def sample(self, rng: Rng, at: Point) -> Array:
        trials = np.asarray(at["trials"], dtype=int)
        return rng.binomial(trials, self.link.inverse(at["eta"])).astype(float)

    def information(self, y: Array, at: Point) -> Any:
        link, eta = self.link, at["eta"]
        if link == Logit():
            return at["trials"] * special.expit(eta) * special.expit(-eta)
        eta = np.clip(eta, -700, 700)
        log_variance = link.log_cdf(eta) + link.log_survival(eta)
        return at["trials"] * np.exp(2 * link.log_density(eta) - log_variance)

    def mean(self, at: Point) -> Array:
        return at["trials"] * self.link.inverse(at["eta"])

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y > trials) | (y % 1 != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        return (y == trials) * 1.0 - (y == 0)

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        events, total = weights @ y, weights @ trials
        return float((events + 0.5) / (total + 1) if events in (0, total) else events / total)

    def pseudo_sigma(self, mean: float) -> float:
        slope = np.exp(self.link.log_density(self.link.apply(mean)))
        return float(np.sqrt(mean * (1 - mean)) / slope)


@dataclass(frozen=True)
class Bernoulli(Events):
    name, code, stated = "bernoulli", 4, ("Bernoulli", "mu")
    support = "0 and 1, True and False, or two labels"
    takes_labels = True

    def _outline(self) -> tuple[Array, Point]:
        return np.arange(2.0), {"eta": 0.8, "trials": 1}


@dataclass(frozen=True)
class _WithTrials(Events):
    trials: str = ""
    support = "whole numbers from 0 to the row's trials"

    def __post_init__(self) -> None:
        if not (isinstance(self.trials, str) and self.trials):
            raise ArgumentError(
                f"The {self.name} family needs the name of the column of trials: "
                f"family=sr.{type(self).__name__}(trials='column') (--trials column)."
            )

    @property
    def trials_column(self) -> str:
        return self.trials


@dataclass(frozen=True)
class Binomial(_WithTrials):
    """The family for a count of events out of a known number of trials.

    Parameters
    ----------
    trials
        The name of the column that holds each row's number of trials.
    """

    name, code, stated = "binomial", 5, ("Binomial", "trials", "mu")


@dataclass(frozen=True)
class BetaBinomial(_WithTrials):
    """The family for events out of trials that vary more than a binomial's.

    Each row has its own chance of an event, from a beta distribution whose shapes add up to `phi`.

    Parameters
    ----------
    trials
        The name of the column that holds each row's number of trials.
    """

    name, code, stated = "beta_binomial", 11, ("Beta-binomial", "trials", "mu", "phi")
    parameters = (PHI,)
    other_links = ()  # type: ignore[assignment]
    has_fused_form = False

    def log_density(self, y: Any, at: Point) -> Array:
        (a, b), misses = beta_shapes(at), at["trials"] - y
        rising = _log_rising(y, a) + _log_rising(misses, b)
        return (
            _log_choose(y, misses) + rising - for_each_count(_log_rising, at["trials"], at["phi"])
        )

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        return {PHI.name: (1, float(np.log(trials.mean())))}

    def cdf(self, y: Any, at: Point) -> Array:
        if np.max(y) <= _MOST_SUMMED:
            terms = (
                np.exp(self.log_density(np.minimum(k, y), at)) * (k <= y)
                for k in range(int(np.max(y)) + 1)
            )
            return np.minimum(sum(terms), 1)
        # There are at most y events if the row's chance is below the (y + 1)th of as many sorted
        # uniforms as trials. Both are beta, and the quadrature is over the narrower of the two.
        (a, b), misses = beta_shapes(at), np.maximum(at["trials"] - y, 1)
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        total = 0
        for p, weight in zip(special.ndtr(nodes), weights / weights.sum(), strict=True):
            over_uniform = special.betainc(a, b, special.betaincinv(y + 1, misses, p))
            over_chance = special.betaincc(y + 1, misses, special.betaincinv(a, b, p))
            total += weight * np.where(at["trials"] > at["phi"], over_uniform, over_chance)
        return np.where(y < at["trials"], total, 1)

    def sample(self, rng: Rng, at: Point) -> Array:
        trials = np.asarray(at["trials"], dtype=int)
        return rng.binomial(trials, rng.beta(*beta_shapes(at))).astype(float)

    def information(self, y: Array, at: Point) -> Any:
        return None


def _log_choose(events: Any, misses: Any) -> Array:
    if not np.any(events * misses):
        return 0.0 * (events + misses)
    return -np.log1p(events + misses) - special.betaln(events + 1, misses + 1)


def _log_rising(count: Any, x: Any) -> Array:
    """log(x (x + 1) ... (x + count - 1)). A difference of log gammas would cancel for a huge x."""
    return special.gammaln(count + 1) - special.betaln(x, count + 1) - np.log(x + count)
