"""Gaps in predictors, drawn given the outcome and the model (Bartlett and others 2015).

A gap's distribution is that of its column given the other predictors, times the likelihood of its
row under the model itself. So it agrees with the model's products, powers, smooths and groups.
"""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.dependence.stated import Dependence
from stanreg._design.gaps import complete_rows
from stanreg._design.learn import typed_columns
from stanreg._design.request import TableRequest
from stanreg._design.table.frames import as_frame
from stanreg._design.table.roles import Roles
from stanreg._design.terms.outcome import Outcome
from stanreg._errors import ArgumentError, DataError, StanregError, StanregWarning
from stanreg._inference.imputation.regression import Regression
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._post.predict.prediction import log_likelihood
from stanreg._types import Array, Rng

MOST_LEVELS = 50  # of a category that is filled
_FEW_VALUES = 8  # a number with no more is filled with those alone
_CANDIDATES, _ROWS_AT_A_TIME = 24, 200_000
_REACH = 0.15  # of the range that was seen
_FIRST_STEPS, _STEPS = 30, 3  # of a predictor's own regression
_MOST_DUMMIES = 30  # a category with more levels enters it as a factor


def first_filling(
    formula: str, data: Any, roles: Roles, kind: Outcome, dependence: Dependence, rng: Rng
) -> tuple[pd.DataFrame, dict[str, Array]]:
    """The rows that have all but some predictors, with other rows' values in their gaps. The design
    is learned from these. For each column that had gaps, which rows did."""
    table = as_frame(data)
    request = TableRequest.of(formula, roles, list(table.columns), dependence.columns)
    frame = typed_columns(table, request, roles, kind, dependence)
    kept = complete_rows(frame.drop(columns=request.fillable), "drop", request.formula)
    kept &= (frame[roles.weights] > 0).to_numpy() if roles.weights else True
    table, gaps = (
        table[kept].copy(),
        {name: frame[name].isna().to_numpy()[kept] for name in request.fillable},
    )
    for name, is_gap in gaps.items():
        if is_gap.all():
            raise DataError(
                f"{name!r} has a gap in every row, so nothing can fill it. Leave it out."
            )
        donors = np.arange(len(table))
        donors[is_gap] = rng.choice(donors[~is_gap], is_gap.sum())
        table[name] = table[name].array.take(donors)
    return table, {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}


class Filler:
    """`frame` is the table as it now stands."""

    def __init__(
        self, model: Model, frame: pd.DataFrame, gaps: Mapping[str, Array], rng: Rng
    ) -> None:
        design, roles = model.design, model.design.roles
        if model.residuals or (roles.weights_are == "counts" and (frame[roles.weights] != 1).any()):
            raise ArgumentError(
                "missing='impute' cannot go with correlated residuals, several outcomes, or "
                "weights that are counts. Pass a list of tables that another tool has completed."
            )
        self.frame, self.rng, self.steps = frame.copy(), rng, _FIRST_STEPS
        given = [
            *design.predictors,
            *design.offset_columns,
            roles.weights,
            roles.se,
            roles.trials,
            roles.strata,
            roles.entry,
        ]
        names = [
            name for name in dict.fromkeys(given) if name and name not in design.grouping_columns
        ]
        many = [
            name
            for name in names
            if frame[name].dtype == "category"
            and frame[name].nunique() > _MOST_DUMMIES
            and name not in gaps
        ]
        groupings = [
            *(list(terms.by) for terms in model.factors.values()),
            *([name] for name in filter(None, [roles.cluster, *many])),
        ]
        factors = [frame.groupby(by, observed=True).ngroup().to_numpy() for by in groupings]
        self.columns = {
            name: Predictor(model, frame, name, gaps.get(name), factors)
            for name in names
            if name not in many
        }
        for column in self.columns.values():
            self.frame[column.name] = column.typed(column.values)

    @np.errstate(all="ignore")
    def sweep(self, model: Model, draw: Draws) -> None:
        """Each column's gaps once, given one draw of the model's parameters."""
        for column in (each for each in self.columns.values() if len(each.gaps)):
            others = [each.encoded for each in self.columns.values() if each is not column]
            candidates, log_weights = column.candidates(
                np.hstack([np.ones((len(self.frame), 1)), *others]), self.steps, self.rng
            )
            rows = np.flatnonzero(np.isin(column.units, column.gaps))
            places = np.searchsorted(column.gaps, column.units[rows])
            for some in np.array_split(
                np.arange(len(candidates)),
                min(len(rows) * len(candidates) // _ROWS_AT_A_TIME + 1, len(candidates)),
            ):
                tried = self.frame.iloc[np.tile(rows, len(some))].copy(deep=False)
                tried[column.name] = column.typed(candidates[some][:, places].ravel())
                with warnings.catch_warnings(category=StanregWarning, action="ignore"):
                    values = np.nan_to_num(
                        log_likelihood(model, draw, tried), nan=-1e300, neginf=-1e300
                    )
                log_weights[some] += [
                    np.bincount(places, each) for each in values.reshape(len(some), -1)
                ]
            chosen = np.argmax(log_weights + self.rng.gumbel(size=log_weights.shape), axis=0)
            column.values[rows] = candidates[chosen, np.arange(len(chosen))][places]
            self.frame[column.name] = column.typed(column.values)
        self.steps = _STEPS


class Predictor:
    """A column, as numbers or as its levels' positions. Its `units` are the rows, or the groups
    within which it never varies, and `gaps` are the units of which no row has it."""

    def __init__(
        self,
        model: Model,
        frame: pd.DataFrame,
        name: str,
        is_gap: Array | None,
        factors: Sequence[Array],
    ) -> None:
        column, is_seen = frame[name], np.ones(len(frame), bool) if is_gap is None else ~is_gap
        self.name, self.dtype = name, column.dtype
        self.is_text = isinstance(column.dtype, pd.CategoricalDtype)
        self.values: Array = np.array(column.cat.codes if self.is_text else column, float)
        seen = self.values[is_seen]
        self.levels, self.is_whole = np.unique(seen), not (seen % 1).any()
        self.is_category = model.design.columns[name].discrete or len(self.levels) <= _FEW_VALUES
        self.shift = None if self.is_category else _shift_of_logarithm(seen)
        self.centre, self.sd = self._bent(seen).mean(), self._bent(seen).std() or 1
        self.units, self.gaps = np.arange(len(frame)), np.zeros(0, int)
        if is_gap is None:
            return
        if self.is_category and len(self.levels) > MOST_LEVELS:
            raise DataError(
                f"{name!r} has {len(self.levels):,} levels, and a category that is filled may "
                f"have {MOST_LEVELS}. Merge levels."
            )
        self.units = min(
            (codes for codes in factors if _is_constant(seen, codes[is_seen])),
            key=np.max,
            default=self.units,
        )
        self.gaps, self.firsts = (
            np.setdiff1d(self.units, self.units[is_seen]),
            np.unique(self.units, return_index=True)[1],
        )
        by_unit = self.values[self.firsts]
        by_unit[self.units[is_seen]] = seen
        self.values = by_unit[self.units]
        around = [
            codes[self.firsts]
            for codes in factors
            if codes.max() < self.units.max() and (codes[self.firsts][self.units] == codes).all()
        ]
        self.regressions = [
            Regression(around, self.is_category)
            for _ in (self.levels[1:] if self.is_category else [0])
        ]
        self.range = (
            (-np.inf, np.inf) if self.is_category else _range_allowed(model, frame, name, seen)
        )

    def typed(self, values: Array) -> Any:
        return (
            pd.Categorical.from_codes(values.astype(int), dtype=self.dtype)
            if self.is_text
            else values
        )

    @property
    def encoded(self) -> Array:
        """As the other columns' regressions take it."""
        if self.is_text or (
            self.is_category
            and len(self.levels) <= _MOST_DUMMIES
            and len(self.levels) > _FEW_VALUES
        ):
            return 1.0 * (self.values[:, None] == self.levels[1:])
        return ((self._bent(self.values) - self.centre) / self.sd)[:, None]

    def candidates(self, Z: Array, steps: int, rng: Rng) -> tuple[Array, Array]:
        """Values by gaps, and their log weights before the outcome is known.

        A category has all its levels, as a chain of choices between one level and those after it. A
        number has its present value beside new draws, so that choosing among them is exact.
        """
        if len(self.firsts) < len(Z):
            Z = pd.DataFrame(Z).groupby(self.units).mean().to_numpy()
        x = self.values[self.firsts]
        if self.is_category:
            weights = np.zeros((len(self.levels), len(self.gaps)))
            for k, (level, regression) in enumerate(
                zip(self.levels, self.regressions, strict=False)
            ):
                eta = regression.drawn(Z, 1.0 * (x == level), x >= level, steps, rng)[self.gaps]
                weights[k] += special.log_ndtr(eta)
                weights[k + 1 :] += special.log_ndtr(-eta)
            return np.tile(self.levels[:, None], len(self.gaps)), weights
        (regression,) = self.regressions
        mean = regression.drawn(
            Z, (self._bent(x) - self.centre) / self.sd, np.ones(len(x), bool), steps, rng
        )[self.gaps]
        new = self.centre + self.sd * rng.normal(mean, regression.sd, (_CANDIDATES - 1, len(mean)))
        new = new if self.shift is None else np.exp(new) - self.shift
        values = np.vstack(
            [x[self.gaps], np.clip(new.round() if self.is_whole else new, *self.range)]
        )
        return values, np.zeros(values.shape)

    def _bent(self, values: Array) -> Array:
        return values if self.shift is None else np.log(values + self.shift)


def _shift_of_logarithm(seen: Array) -> float | None:
    """If a logarithm makes the values clearly more normal, what is added to them before it."""
    if seen.min() < 0:
        return None
    shift = 0.0 if seen.min() > 0 else float(np.quantile(seen[seen > 0], 0.05))
    logs = np.log(seen + shift)
    return (
        shift
        if len(seen) * (np.log(seen.std() / logs.std()) - logs.mean()) > 2 + 0.01 * len(seen)
        else None
    )


def _is_constant(seen: Array, codes: Array) -> bool:
    """Within each group, and in too many pairs of rows for that to be chance."""
    groups, pairs = (
        len(np.unique(codes)),
        len(pd.DataFrame({"g": codes, "x": seen}).drop_duplicates()),
    )
    agree = np.sum((np.unique(seen, return_counts=True)[1] / len(seen)) ** 2)
    return bool(pairs == groups and agree ** (len(seen) - groups) < 1e-4)


def _range_allowed(
    model: Model, frame: pd.DataFrame, name: str, seen: Array
) -> tuple[float, float]:
    """Values reach a little beyond those that were seen, unless some term ends there. None is
    negative if none was. Far values could take up whatever the model fails to explain."""
    ends, reach = [seen.min(), seen.max()], _REACH * np.ptp(seen)
    reaches = max(ends[0] - reach, -np.inf if ends[0] < 0 else ends[0] / 2), ends[1] + reach
    for side, far in enumerate(
        reaches if (seen % 1).any() else [np.ceil(reaches[0]), reaches[1] // 1]
    ):
        with (
            suppress(StanregError),
            warnings.catch_warnings(category=StanregWarning, action="error"),
        ):
            for block in model.blocks:
                (block.terms if hasattr(block.terms, "matrix") else block).matrix(
                    frame[:1].assign(**{name: far})
                )
            ends[side] = far
    return ends[0], ends[1]
