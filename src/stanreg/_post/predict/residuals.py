"""Correlated residuals after the fit: a row's distribution given others of its series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import Series
from stanreg._model.blocks.block import Contribution
from stanreg._model.draws import Draws, count
from stanreg._model.model import Model
from stanreg._model.residuals.residuals import Residuals
from stanreg._types import Array, Rng

_CELLS_IN_A_BLOCK = 1_000_000


@dataclass(frozen=True, eq=False)
class Given:
    """Rows whose outcomes are known, and which of them a row is conditioned on.

    Densities given the `"earlier"` rows multiply to the joint one. In a `"forecast"`, a row that is
    itself among the known is given none, since they would give it away.
    """

    known: pd.DataFrame
    which: Literal["others", "earlier", "forecast"] = "others"

    def regressed(
        self,
        model: Model,
        draws: Draws,
        frame: pd.DataFrame,
        contributions: Sequence[Callable[[pd.DataFrame, pd.DataFrame], Contribution]],
    ) -> Callable[[slice], tuple[Array, Array]] | None:
        """From some of the rows to their residuals' means and SDs, by draws."""
        if not (model.residuals and has_series(model.residuals.series, frame)):
            return None
        others, places = self.neighbours(model.residuals, frame)
        if not len(others):
            return None
        regression = _regression(model.residuals, draws, frame, others, places)
        rows, parts = model.rows(others), [of_rows(others, others) for of_rows in contributions]

        def of_rows(some: slice) -> tuple[Array, Array]:
            needed, own = np.unique(places[some], return_inverse=True)
            residuals = (rows.y - rows.offset)[needed, None] - sum(part(needed) for part in parts)
            return regression(some, residuals[own])

        return of_rows

    def neighbours(self, residuals: Residuals, frame: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
        """The known rows that matter, and each row's positions among those, filled up with -1."""
        series, n_known = residuals.series, len(self.known)
        times = np.r_[series.times(self.known), series.times(frame)]
        distinct, ranks = np.unique(times, return_inverse=True)
        among, keys = np.split(series.codes(self.known, frame) * len(distinct) + ranks, [n_known])
        order = np.argsort(among)
        found = np.append(order, -1)[residuals.neighbours(keys, among[order], len(distinct))]
        found[np.isnan(times[n_known:])] = -1
        if self.which == "earlier":
            found[among[found] > keys[:, None]] = -1
        elif self.which == "forecast":
            found[np.isin(keys, among)] = -1
        needed = np.unique(found[found >= 0])
        return self.known.iloc[needed], np.where(found >= 0, np.searchsorted(needed, found), -1)


def has_series(series: Series, frame: pd.DataFrame) -> bool:
    return set(series.columns) <= set(frame.columns)


def joint_noise(
    residuals: Residuals, draws: Draws, frame: pd.DataFrame, given: Given | None, rng: Rng
) -> Array:
    """Rows by draws, around their means given the known rows. A draw of all the rows, less its own
    regression on the known ones, has the covariance that is left."""
    series = residuals.series
    others, places = given.neighbours(residuals, frame) if given else (frame[:0], np.zeros(0, int))
    frames = [frame, others] if len(others) else [frame]
    times = np.concatenate([series.times(each) for each in frames])
    noise, of_others = np.split(
        residuals.sample(draws, series.codes(*frames), times, rng), [len(frame)]
    )
    if len(others):
        regression, step = (
            _regression(residuals, draws, frame, others, places),
            _CELLS_IN_A_BLOCK // count(draws) + 1,
        )
        for some in (slice(first, first + step) for first in range(0, len(frame), step)):
            noise[some] -= regression(some, of_others[places[some]])[0]
    return noise


def _regression(
    residuals: Residuals, draws: Draws, frame: pd.DataFrame, others: pd.DataFrame, places: Array
) -> Callable[[slice, Array], tuple[Array, Array]]:
    """From some rows, and their neighbours' residuals, to their own residuals' means and SDs."""
    regression, times = residuals.regression(draws), residuals.series.times(frame)
    theirs = np.append(residuals.series.times(others), np.nan)[places]

    def of_rows(some: slice, values: Array) -> tuple[Array, Array]:
        slopes, sds = regression(times[some], theirs[some])
        return np.einsum("nks,nks->ns", slopes, values), sds

    return of_rows
