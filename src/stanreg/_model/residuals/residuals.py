"""What a kind of correlated residuals must say of itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import Series
from stanreg._model.draws import Draws
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

# From some rows' times and their neighbours', which are NaN for none: the residuals' slopes, as
# rows by neighbours by draws, and the SDs that are left, as rows by draws.
Regression: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Sets:
    """The likelihood is a product over small sets of rows, and sets of a kind share their
    matrix."""

    members: Array  # sets by places: a row's position, or -1
    kinds: Array  # of each set
    keys: Array  # what each kind is: a gap, or whether it has each visit
    counts: Array  # of the true sets of each kind


@dataclass(frozen=True, eq=False)
class Residuals:
    series: Series
    hyperparameters: tuple[Hyperparameter, ...]  # with priors on the standardised scale
    chosen: Mapping[str, Distribution]  # priors that the user gave, in the user's units

    @property
    def parameters(self) -> list[str]:
        """What a user sees of it in the summary."""
        raise NotImplementedError

    @property
    def in_words(self) -> str:
        raise NotImplementedError

    def in_user_units(self, standard: Draws) -> Draws:
        raise NotImplementedError

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        return {each.name: each.sample(rng, size) for each in self.hyperparameters}

    def log_prior(self, draws: Draws) -> Any:
        raise NotImplementedError

    def restated_priors(self) -> list[str]:
        raise NotImplementedError

    def stated(self) -> list[Statement]:
        """The residuals' covariance, Sigma, and its priors."""
        raise NotImplementedError

    def sets(self, frame: pd.DataFrame) -> Sets:
        raise NotImplementedError

    def sds(self, draws: Draws, frame: pd.DataFrame) -> Callable[[slice], Array]:
        """From some of the rows to the SD of each one's residual on its own, by draws."""
        raise NotImplementedError

    def sample(self, draws: Draws, codes: Array, times: Array, rng: Rng) -> Array:
        """Rows by draws, for rows in these series and at these times."""
        raise NotImplementedError

    def neighbours(self, keys: Array, among: Array, n_times: int) -> Array:
        """Rows by the positions `among` the sorted keys of all that a row could depend on, or -1.

        A key is n_times * series + the rank of the time.
        """
        raise NotImplementedError

    def regression(self, draws: Draws) -> Regression:
        raise NotImplementedError

    def worth(self, values: Mapping[str, Any]) -> float:
        """The share of an independent row that each is worth, for a slow trend."""
        return 1.0


def in_series_order(codes: Array, times: Array) -> tuple[Array, Array]:
    """The rows' positions, and for each the time of the one before it, or minus infinity."""
    order = np.lexsort([times, codes])
    return order, np.where(
        np.diff(codes[order], prepend=-1) == 0, np.roll(times[order], 1), -np.inf
    )
