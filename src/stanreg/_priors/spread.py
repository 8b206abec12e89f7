"""How large a step in a predictor counts as one standardised unit.

It is the standard deviation, except where that is small only because few rows differ from the rest.
Dividing by it would then give those few rows an all but flat prior, under which five people
without an event are a clear effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanreg._design.bases.tally import Tally
from stanreg._types import Array

# The median of this many rows is the commonest value, if one value has a clear majority.
_SAMPLED_ROWS = 201


@dataclass(frozen=True)
class Spread:
    half_range: float | None = None  # of a two-valued column
    ratio_to_sd: float = 1.0

    @property
    def two_valued(self) -> bool:
        return self.half_range is not None


@dataclass(frozen=True)
class SpreadRule:
    """A two-valued column has half its range, which is its SD when it is balanced.

    If `mostly_one_value_too`, a column with one value in most rows has half the root mean square
    distance of the others from it. That is the same rule, for rare doses as well as rare events.
    """

    counts: Array  # of observations in each row
    centred: bool  # otherwise spreads are measured about zero
    mostly_one_value_too: bool
    tallies: Mapping[str, Tally] | None = None  # by label, if the rows at hand are only a sample

    def of(self, label: str, values: Array) -> Spread:
        if self.tallies is not None:
            tally = self.tallies[label]
            return replace(self, counts=tally.weights, tallies=None).of(label, tally.values)
        if len(set(values[:8].tolist())) <= 2:
            low, high = values.min(), values.max()
            if low < high and ((values == low) | (values == high)).all():
                ratio = (high - low) / 2 / self._sd(values)
                return Spread(float(high - low) / 2, ratio if self.centred else max(ratio, 1))
        if self.mostly_one_value_too:
            sample = np.sort(values[self._sampled_rows])
            commonest = sample[_SAMPLED_ROWS // 2]
            others = self.counts @ (values != commonest)
            if 0 < others < self.counts.sum() / 2:
                distance = np.sqrt(self.counts @ (values - commonest) ** 2 / others)
                return Spread(None, max(float(distance) / 2 / self._sd(values), 1))
        return Spread()

    @cached_property
    def _sampled_rows(self) -> Array:
        shares = self.counts / self.counts.sum()
        return np.random.default_rng(0).choice(len(shares), _SAMPLED_ROWS, p=shares)

    def _sd(self, values: Array) -> float:
        return mean_and_sd(values, self.counts, self.centred)[1]


def mean_and_sd(values: Array, counts: Array, centred: bool) -> tuple[float, float]:
    """With n - 1. If not `centred`, zero and the root mean square. A spread of zero counts as 1."""
    total = counts.sum()
    mean = float(np.einsum("i,i", counts, values) / total) if centred else 0.0
    deviations = values - mean
    squares = np.einsum("i,i,i", counts, deviations, deviations)
    return mean, float(np.sqrt(squares / max(total - 1, 1))) or 1.0
