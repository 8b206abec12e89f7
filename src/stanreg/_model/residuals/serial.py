"""AR(1) residuals. sigma is their stationary SD."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.clock import Clock, gaps_of
from stanreg._design.dependence.series import Series
from stanreg._families.family import SIGMA
from stanreg._model.blocks.block import with_priors
from stanreg._model.blocks.structured import at_a_step, restated_at
from stanreg._model.draws import Draws
from stanreg._model.residuals.residuals import Regression, Residuals, Sets, in_series_order
from stanreg._probability import autoregression
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

AR = "ar"


@dataclass(frozen=True, eq=False)
class Serial(Residuals):
    @staticmethod
    def defaults(series: Series) -> list[Hyperparameter]:
        assert series.clock is not None
        return [autoregression.parameter(AR, series.clock.shows_sign)]

    @classmethod
    def of(cls, series: Series, given: Mapping[str, Distribution]) -> "Serial":
        return cls(series, *with_priors(cls.defaults(series), given))

    @property
    def clock(self) -> Clock:
        assert self.series.clock is not None
        return self.series.clock

    @property
    def parameters(self) -> list[str]:
        return [AR]

    @property
    def in_words(self) -> str:
        within = f", within each {' and '.join(self.series.within)}" if self.series.within else ""
        count = self.clock.unit / (86_400 if self.clock.counts == "seconds" else 1)
        unit = "month" if self.clock.counts == "months" else "day"
        dates = (
            ""
            if self.clock.counts == "numbers"
            else f". Its unit is {count:.4g} {unit}{'s' * (count != 1)}"
        )
        return f"AR(1) over {self.series.time}{within}{dates}"

    def in_user_units(self, standard: Draws) -> Draws:
        return {AR: self.clock.per_unit(standard[AR]), at_a_step(AR): standard[AR]}

    def log_prior(self, draws: Draws) -> Any:
        return self.hyperparameters[0].prior.log_density(draws[at_a_step(AR)])

    def restated_priors(self) -> list[str]:
        return [restated_at(self.hyperparameters[0], self.clock.step)]

    def stated(self) -> list[Statement]:
        prior, step = self.hyperparameters[0].statement(), self.clock.step
        prior = (
            prior
            if step == 1
            else replace(prior, note=f"of its power {step:.4g}, which is the typical gap")
        )
        return [
            Statement("Sigma", None, ("sigma^2 ar^d",), note="for rows that are d apart in time"),
            prior,
        ]

    def sets(self, frame: pd.DataFrame) -> Sets:
        """Each row with the one before it."""
        times = self.series.times(frame)
        order, before = in_series_order(self.series.codes(frame), times)
        gaps, kinds, counts = np.unique(
            gaps_of(before, times[order]), return_inverse=True, return_counts=True
        )
        earlier = np.where(np.isinf(before), -1, np.roll(order, 1))
        return Sets(np.column_stack([earlier, order]), kinds, gaps, counts)

    def sds(self, draws: Draws, frame: pd.DataFrame) -> Callable[[slice], Array]:
        return lambda rows: draws[SIGMA.name]

    def sample(self, draws: Draws, codes: Array, times: Array, rng: Rng) -> Array:
        order, before = in_series_order(codes, times)
        values = autoregression.sample(draws[at_a_step(AR)], gaps_of(before, times[order]), rng)
        values *= draws[SIGMA.name]
        return values[np.argsort(order)]

    def neighbours(self, keys: Array, among: Array, n_times: int) -> Array:
        places = np.column_stack(
            [np.searchsorted(among, keys) - 1, np.searchsorted(among, keys, "right")]
        )
        same_series = np.append(among // n_times, -1)[places] == keys[:, None] // n_times
        return np.where(same_series, places, -1)

    def regression(self, draws: Draws) -> Regression:
        def of_rows(times: Array, others: Array) -> tuple[Array, Array]:
            gaps = np.nan_to_num(np.abs(gaps_of(times[:, None], others)), nan=np.inf)
            *slopes, sd = autoregression.between(draws[at_a_step(AR)], *gaps.T)
            return np.stack(slopes, axis=1), sd * draws[SIGMA.name]

        return of_rows

    def worth(self, values: Mapping[str, Any]) -> float:
        return min((1 - values[AR]) / (1 + values[AR]), 1)
