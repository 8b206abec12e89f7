"""Extra zeros, as two wrappers around a base family. `zero` is their chance."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from stanreg._families.counts import Counts
from stanreg._families.family import Family, Parameter, Point
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Log, log1m_exp
from stanreg._probability.positive import BetaPrior
from stanreg._types import Array, Rng

ZERO = Parameter(Hyperparameter("zero", BetaPrior(1, 1), is_probability=True), code=6, typical=0.3)

_LOG = Log()


@dataclass(frozen=True)
class ExtraZeros(Family):
    base: Family = field(repr=False)
    prefix: ClassVar[str]

    def __post_init__(self) -> None:
        base = self.base
        distribution = f"{self.prefix.replace('_', '-').capitalize()} {base.stated[0]}"
        vars(self).update(
            link=base.link,
            name=f"{self.prefix}_{base.name}",
            code=base.code,
            stated=(distribution, *base.stated[1:], ZERO.name),
            parameters=(*base.parameters, ZERO),
            support=base.support if base.discrete else f"zeros and {base.support}",
            discrete=base.discrete,
            predicts=f"{base.predicts}, apart from the extra zeros,",
        )

    def sample(self, rng: Rng, at: Point) -> Array:
        return np.where(rng.random(at["eta"].shape) < at["zero"], 0, self._sample_others(rng, at))

    def impossible(self, y: Array, trials: Array) -> Array:
        return self.base.impossible(y, trials) & (y != 0)

    def informative(self, y: Array, trials: Array) -> Array:
        return y != 0

    def is_probability(self, y: Array) -> Array:
        return self.base.is_probability(y) | (y == 0)

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        return self.base.typical_mean(y, trials, weights * (y != 0))

    def pseudo_sigma(self, mean: float) -> float:
        return self.base.pseudo_sigma(mean)

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        return self.base.boundaries(y, trials)

    def _sample_others(self, rng: Rng, at: Point) -> Array:
        return self.base.sample(rng, at)


@dataclass(frozen=True)
class ZeroInflated(ExtraZeros):
    """A row is a structural zero, or else comes from the base family, which can give zero too."""

    base: Counts = field(repr=False)
    prefix, extra_zeros_code = "zero_inflated", 1

    def log_density(self, y: Any, at: Point) -> Array:
        result = _LOG.apply(1 - at["zero"]) + self.base.log_density(y, at)
        return np.logaddexp(_LOG.apply(at["zero"]), result, out=result, where=y == 0)

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        return self.base.boundaries(y, trials) | {ZERO.name: (-1, 0.0)}

    def cdf(self, y: Any, at: Point) -> Array:
        return at["zero"] + (1 - at["zero"]) * self.base.cdf(y, at)

    def mean(self, at: Point) -> Array:
        return (1 - at["zero"]) * self.base.mean(at)


@dataclass(frozen=True)
class Hurdle(ExtraZeros):
    """A row is zero, or else comes from the base family cut off at zero."""

    prefix, extra_zeros_code = "hurdle", 2

    def log_density(self, y: Any, at: Point) -> Array:
        of_base = self.base.log_density(np.where(y == 0, 1, y), at) - self._log_above_zero(at)
        return np.where(y == 0, _LOG.apply(at["zero"]), _LOG.apply(1 - at["zero"]) + of_base)

    def cdf(self, y: Any, at: Point) -> Array:
        beyond = (1 - self.base.cdf(np.where(y == 0, 1, y), at)) * np.exp(-self._log_above_zero(at))
        return 1 - (1 - at["zero"]) * np.where(y == 0, 1, beyond)

    def mean(self, at: Point) -> Array:
        if isinstance(self.base, Counts):
            return (1 - at["zero"]) * _LOG.inverse(at["eta"] - self._log_above_zero(at))
        return (1 - at["zero"]) * self.base.mean(at)

    def information(self, y: Array, at: Point) -> Any:
        return None if self.discrete else self.base.information(y, at) * (y != 0)

    def recession(self, y: Array, trials: Array) -> Array:
        """As a count's mean goes to zero, those above zero are all 1."""
        return -1.0 * (y == 1) * self.discrete

    @property
    def additive(self) -> bool:
        return self.base.additive

    @property
    def sampled_as(self) -> Family:
        return Hurdle(self.base.sampled_as)

    def sampled_outcome(self, y: Array) -> Array:
        return np.where(y == 0, 0, self.base.sampled_outcome(np.where(y == 0, 1, y)))

    def _sample_others(self, rng: Rng, at: Point) -> Array:
        if isinstance(self.base, Counts):
            return self.base.sample_above_zero(rng, at)
        return self.base.sample(rng, at)

    def _log_above_zero(self, at: Point) -> Any:
        if not isinstance(self.base, Counts):
            return 0.0
        # Where the mean underflows, it is itself the chance of a count above zero.
        return np.where(at["eta"] < -700, at["eta"], log1m_exp(self.base.log_chance_of_zero(at)))

    def _outline(self) -> tuple[Array, Point]:
        y, at = self.base._outline()
        return (y if self.discrete else np.r_[0, y]), at
