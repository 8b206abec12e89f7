"""Families for a share of a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.amounts import TINY
from stanreg._families.categories import FLAT_SHARES
from stanreg._families.family import JOINT, PHI, Family, Parameter, Point
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Link, Log, Logit, log1m_exp
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

_LOG, _LOGIT, _NEARLY_ONE = Log(), Logit(), np.nextafter(1, 0)
_CUTS = {"cut(0|between)": -2.0, "cut(between|1)": 2.0}  # with typical values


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
        return np.clip(rng.beta(*beta_shapes(at)), TINY, _NEARLY_ONE)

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


@dataclass(frozen=True)
class OrderedBeta(Family):
    """Zero, between and one are ordered categories, and a share between is beta (Kubinec 2023)."""

    link: Link = field(default=_LOGIT, kw_only=True, repr=False)
    name, code, stated = "ordered_beta", 16, ("Ordered-beta", "mu", "phi", "cuts")
    note, predicts = "mu is the mean between 0 and 1", "tendency to the larger shares"
    parameters = (
        PHI,
        *(
            Parameter(Hyperparameter(name, Distribution(), -np.inf), JOINT, x, x)
            for name, x in _CUTS.items()
        ),
    )
    support = "shares from 0 to 1"

    def log_density(self, y: Any, at: Point) -> Array:
        low, high = (at[name] - at["eta"] for name in _CUTS)
        of_gap = log1m_exp(np.minimum(-np.diff(self.mapped(at), axis=0)[0], 0))
        between = of_gap + _LOGIT.log_survival(low) + _LOGIT.log_cdf(high)
        between = between + BetaFamily().log_density(np.where(self.is_probability(y), 0.5, y), at)
        return np.where(
            y == 0, _LOGIT.log_cdf(low), np.where(y == 1, _LOGIT.log_survival(high), between)
        )

    def cdf(self, y: Any, at: Point) -> Array:
        zero, below_one = self._at_most(at)
        return np.where(y >= 1, 1, zero + (below_one - zero) * special.betainc(*beta_shapes(at), y))

    def mean(self, at: Point) -> Array:
        zero, below_one = self._at_most(at)
        return (below_one - zero) * special.expit(at["eta"]) + 1 - below_one

    def median(self, at: Point) -> Array:
        zero, below_one = self._at_most(at)
        return special.betaincinv(
            *beta_shapes(at), np.clip((0.5 - zero) / (below_one - zero + TINY), 0, 1)
        )

    def sample(self, rng: Rng, at: Point) -> Array:
        (zero, below_one), u = self._at_most(at), rng.random(at["eta"].shape)
        return np.where(u < zero, 0, np.where(u < below_one, BetaFamily().sample(rng, at), 1))

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y > 1)

    def recession(self, y: Array, trials: Array) -> Array:
        return (y == 1) * 1.0 - (y == 0)

    def is_probability(self, y: Array) -> Array:
        return (y == 0) | (y == 1)

    @property
    def joint_map(self) -> Array:
        return np.eye(2, 3)

    @property
    def summaries(self) -> dict[str, str]:
        return dict.fromkeys(_CUTS, FLAT_SHARES)

    def summarised(self, intercept: Array, at: Point) -> Sequence[Array]:
        return [at[name] for name in _CUTS]

    def joint_log_prior(self, intercept: Any, at: Point) -> Any:
        """As for an ordinal outcome."""
        return sum(_LOGIT.log_density(at[name] - intercept) for name in _CUTS)

    def sample_joint_prior(self, rng: Rng, intercept: Array) -> tuple[Array, Sequence[Array]]:
        return intercept, list(intercept + np.sort(rng.logistic(size=(2, len(intercept))), axis=0))

    def statements(self, linear: str) -> list[Statement]:
        cuts = Distribution().statement(
            "cuts",
            distribution="Dirichlet",
            arguments=("1",),
            note="on the shares of 0, between and 1",
        )
        return [*super().statements(linear), cuts]

    def _at_most(self, at: Point) -> list[Array]:
        return [special.expit(at[name] - at["eta"]) for name in _CUTS]

    def _outline(self) -> tuple[Array, Point]:
        return np.linspace(0, 1, 41), {"eta": -0.6}


def beta_shapes(at: Point) -> tuple[Array, Array]:
    a, b = (np.maximum(at["phi"] * special.expit(sign * at["eta"]), TINY) for sign in (1, -1))
    return a, b
