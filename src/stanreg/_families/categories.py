"""Families for an outcome that is one of several categories, which y numbers from 0."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from stanreg._families.family import JOINT, Family, Parameter, Point
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import (
    ComplementaryLogLog,
    CumulativeLink,
    Logit,
    Probit,
    log1m_exp,
    log_difference,
)
from stanreg._probability.statement import Sketch, Statement
from stanreg._types import Array, Rng

MOST_CATEGORIES = 50
FLAT_SHARES = "shares ~ Dirichlet(1)"

_SKETCH = Sketch(np.arange(4.0), np.array([0.2, 0.4, 0.3, 0.1]), discrete=True)


@dataclass(frozen=True)
class Categories(Family):
    """Its `mean` is each category's probability, along a new first axis."""

    levels: tuple[str, ...] = field(default=(), repr=False)
    link: CumulativeLink = field(default=Logit(), kw_only=True, repr=False)
    discrete = True

    def sample(self, rng: Rng, at: Point) -> Array:
        below = np.cumsum(self.mean(at)[:-1], axis=0)
        return (rng.random(below.shape[1:]) >= below).sum(axis=0).astype(float)

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        return 0.5

    def pseudo_sigma(self, mean: float) -> float:
        return float(0.5 / np.exp(self.link.log_density(self.link.apply(0.5))))


@dataclass(frozen=True)
class Ordinal(Categories):
    """P(y <= k) = F(cut k - eta), for the link's distribution function F.

    For sampling, eta keeps its intercept and the cuts have mean zero. The family's parameters are
    then the gaps between the cuts. The cuts that users see are those less the intercept.
    """

    name, code, stated = "ordinal", 12, ("Ordinal", "mu", "cuts")
    other_links = (Probit(), ComplementaryLogLog())
    predicts = "tendency to the higher categories"
    hides_intercept = True

    def __post_init__(self) -> None:
        gaps = (Hyperparameter(f"gap {k}", Distribution()) for k in range(1, len(self.levels) - 1))
        vars(self)["parameters"] = tuple(Parameter(gap, JOINT, typical=1.0) for gap in gaps)

    @property
    def cut_names(self) -> list[str]:
        return [f"cut({below}|{above})" for below, above in pairwise(self.levels)]

    @cached_property
    def joint_map(self) -> Array:
        cuts = np.tri(len(self.cut_names), k=-1)
        return cuts - cuts.mean(axis=0)

    @property
    def summaries(self) -> dict[str, str]:
        return dict.fromkeys(self.cut_names, FLAT_SHARES)

    def summarised(self, intercept: Array, at: Point) -> Sequence[Array]:
        return [cut - intercept for cut in self.mapped(at)]

    def joint_log_prior(self, intercept: Any, at: Point) -> Any:
        """Shares that are flat Dirichlet are the gaps between sorted uniforms. So the cuts, seen
        from the intercept, are sorted draws from F."""
        return sum(self.link.log_density(cut - intercept) for cut in self.mapped(at))

    def sample_joint_prior(self, rng: Rng, intercept: Array) -> tuple[Array, Sequence[Array]]:
        cuts = self.link.apply(np.sort(rng.random((len(self.cut_names), len(intercept))), axis=0))
        return -cuts.mean(axis=0), list(np.diff(cuts, axis=0))

    def log_density(self, y: Any, at: Point) -> Array:
        edges, category = self._edges_by_row(y, at), np.ravel(y).astype(int)
        below, above = (edges[category + k] - at["eta"] for k in (0, 1))
        if self.link != Logit():
            return self._log_mass(below, above)
        # The difference of two logistic functions factorises, which is much quicker.
        of_gaps = log1m_exp(-np.diff(edges, axis=0))
        return of_gaps[category] + self.link.log_cdf(above) + self.link.log_survival(below)

    def cdf(self, y: Any, at: Point) -> Array:
        return self.link.inverse(self._edges_by_row(y, at)[np.ravel(y).astype(int) + 1] - at["eta"])

    def mean(self, at: Point) -> Array:
        at_most = [self.link.inverse(cut - at["eta"]) for cut in self.mapped(at)]
        return np.diff(at_most, axis=0, prepend=0, append=1)

    def statements(self, linear: str) -> list[Statement]:
        note = f"P(y <= k) = {self.link.stated.format('cut k - mu')}"
        dirichlet = {"distribution": "Dirichlet", "arguments": ("1",)}
        return [
            Statement("y", self.stated[0], self.stated[1:], _SKETCH, note=note),
            Statement("mu", None, (linear or "0",)),
            Distribution().statement("cuts", **dirichlet, note="on the categories' shares"),
        ]

    def _edges(self, at: Point) -> Array:
        cuts = self.mapped(at)
        infinity = np.full((1, *cuts.shape[1:]), np.inf)
        return np.concatenate([-infinity, cuts, infinity])

    def _edges_by_row(self, y: Any, at: Point) -> Array:
        """With as many axes as y, so that a choice of them broadcasts as y does."""
        edges = self._edges(at)
        return edges.reshape(len(edges), *[-1] * (np.ndim(y) - 1))

    def _log_mass(self, below: Array, above: Array) -> Array:
        """log(F(above) - F(below)), from the tail that the two are in."""
        link, upper_tail = self.link, below > 0
        larger = np.where(upper_tail, link.log_survival(below), link.log_cdf(above))
        smaller = np.where(upper_tail, link.log_survival(above), link.log_cdf(below))
        return log_difference(larger, smaller)


@dataclass(frozen=True)
class Categorical(Categories):
    """eta has a first axis of its own: the log odds of each later category against the first."""

    name, code, stated = "categorical", 13, ("Categorical", "mu")
    predicts = "chance of each category"

    def log_density(self, y: Any, at: Point) -> Array:
        log_chances = special.log_softmax(self.with_first(at["eta"]), axis=0)
        return np.take_along_axis(log_chances, np.asarray(y, dtype=int)[None], 0)[0]

    def mean(self, at: Point) -> Array:
        return special.softmax(self.with_first(at["eta"]), axis=0)

    def scores(self, y: Array, at: Point) -> Array:
        """The derivatives of the log density, as rows by eta's categories."""
        return (y[:, None] == np.arange(1, len(self.levels))) - self.mean(at)[1:].T

    def information(self, y: Array, at: Point) -> Any:
        """A matrix for each row."""
        chances = self.mean(at)[1:].T[:, :, None]
        return chances * (np.eye(len(self.levels) - 1) - chances.transpose(0, 2, 1))

    def statements(self, linear: str) -> list[Statement]:
        return [
            Statement("y", self.stated[0], self.stated[1:], _SKETCH),
            Statement("mu", None, (f"softmax({linear})",), note="for each category"),
        ]

    @staticmethod
    def with_first(eta: Array) -> Array:
        """Every category's log odds against the first, which are zero for that one."""
        return np.concatenate([np.zeros_like(eta[:1]), eta])
