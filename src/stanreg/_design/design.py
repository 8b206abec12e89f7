"""The recipe that turns rows of a table into arrays, the same way for every row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import Series
from stanreg._design.formula.expression import require
from stanreg._design.outcomes import Outcomes
from stanreg._design.table.calendar import Calendar, Calendars, among
from stanreg._design.table.columns import as_numbers, match_levels, refuse_rows
from stanreg._design.table.frames import as_frame
from stanreg._design.table.ids import match_ids
from stanreg._design.table.roles import Roles
from stanreg._design.table.spelling import respelt
from stanreg._design.terms import intervals
from stanreg._design.terms.censoring import censored_sides
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.nesting import Nesting, learn_nestings
from stanreg._design.terms.population import Population
from stanreg._design.terms.smooth import Smooth
from stanreg._design.terms.variable import Variable, bare_column
from stanreg._errors import DataError, FormulaError
from stanreg._types import Array

MEAN = "mu"  # the parameter that the formula's right side predicts

Terms: TypeAlias = Population | Smooth | GroupTerms


@dataclass(frozen=True)
class Column:
    """What is remembered of a column of the table."""

    text: bool
    typical: float | str  # the mean, or the commonest level
    span: list[Any]  # the least and greatest value, or every level
    discrete: bool
    true_false: bool  # it came as booleans
    calendar: Calendar | None = None  # if it came as dates

    def numbers(self, given: pd.Series) -> Array:
        return self.calendar.years(given) if self.calendar else as_numbers(given)

    def grid(self, count: int) -> Array:
        first, last = self.span[0], self.span[-1]
        return (
            self.calendar.grid(first, last, count)
            if self.calendar
            else np.linspace(first, last, count)
        )


@dataclass(frozen=True)
class Rows:
    """What each row has beside its predictors."""

    y: Array
    offset: Array
    trials: Array
    weights: Array  # multiply the row's log likelihood
    precision: Array  # divides the row's variance
    censored: Array | None  # the sides of _families/censoring.py, if the model has censoring
    upper: Array | None = None  # if the model has this or the next. They are NaN for none.
    entry: Array | None = None

    @property
    def limits(self) -> dict[str, Array]:
        return {
            name: values
            for name in ("upper", "entry")
            if (values := getattr(self, name)) is not None
        }

    @property
    def last(self) -> float:
        """The largest outcome that was seen."""
        return float(np.nanmax([self.y, self.y if self.upper is None else self.upper]))

    @property
    def middles(self) -> Array:
        """Of the outcomes that lie in an interval. The others stay."""
        return self.y if self.upper is None else np.fmax(self.y, (self.y + self.upper) / 2)


@dataclass(frozen=True)
class Design:
    formula: str
    outcome: Variable
    # By the parameter that they predict: the population terms, any smooths, and then any groups.
    blocks: dict[str, tuple[Terms, ...]]
    columns: dict[str, Column]
    roles: Roles
    offsets: tuple[Variable, ...]  # the offset, and the logarithm of the exposure
    censoring: dict[str, Variable]  # the conditions, by their role
    nestings: tuple[Nesting, ...] = ()
    series: Series | None = None  # if the residuals are correlated
    outcomes: Outcomes | None = None  # if there are several

    @property
    def population(self) -> Population:
        """The population terms of the mean."""
        return next(block for block in self.blocks[MEAN] if isinstance(block, Population))

    @property
    def of_parameters(self) -> dict[str, Population]:
        """The population terms of each auxiliary parameter that has a formula."""
        firsts = {name: blocks[0] for name, blocks in self.blocks.items() if name != MEAN}
        return {name: terms for name, terms in firsts.items() if isinstance(terms, Population)}

    @property
    def predictors(self) -> list[str]:
        """The columns of the population terms, the smooths and the group-level slopes."""
        blocks = (block for blocks in self.blocks.values() for block in blocks)
        return list(dict.fromkeys(column for block in blocks for column in block.columns))

    @property
    def variables(self) -> list[Variable]:
        """The expressions that the predictions depend on."""
        blocks = (block for blocks in self.blocks.values() for block in blocks)
        return [*self.offsets, *(variable for block in blocks for variable in block.variables)]

    @property
    def grouping_columns(self) -> list[str]:
        groups = (b for blocks in self.blocks.values() for b in blocks if isinstance(b, GroupTerms))
        return list(dict.fromkeys(column for group in groups for column in group.by))

    @property
    def offset_columns(self) -> list[str]:
        return [column for offset in self.offsets for column in offset.columns]

    @property
    def outcome_columns(self) -> list[str]:
        variables = (self.outcome, *self.censoring.values())
        limits = filter(None, [self.roles.upper, self.roles.entry])
        return [*(column for variable in variables for column in variable.columns), *limits]

    @property
    def calendars(self) -> Calendars:
        return {name: column.calendar for name, column in self.columns.items() if column.calendar}

    def in_years(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values by column, with any dates as the numbers that the model has."""
        dated = among(self.calendars, values).items()
        return {**values, **{name: calendar.read(name, values[name]) for name, calendar in dated}}

    def in_dates(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """One value by column, with any date spelt out."""
        dated = among(self.calendars, values).items()
        return {**values, **{n: each.labels([each.read(n, values[n])])[0] for n, each in dated}}

    @property
    def has_one_sigma(self) -> bool:
        """Whether a family's sigma would be unknown, and the same for all rows."""
        by_visit = self.outcomes or (self.series and self.series.visits)
        return not (by_visit or self.roles.se or "sigma" in self.blocks)

    def with_nestings(self, frame: pd.DataFrame) -> "Design":
        """As the fitted rows show them."""
        counts = row_weights(frame, self.roles)[0] * _column_or_ones(frame, self.roles.trials)
        blocks = [self.population, *self.of_parameters.values()]
        return replace(self, nestings=learn_nestings(blocks, frame, counts))

    def levels_of(self, name: str, reference_first: bool = False) -> list[Any]:
        """The values of a discrete column, in any order that the formula gives them."""
        span = self.columns[name].span
        for variable in self.variables:
            if variable.levels and variable.contrasts and bare_column(variable.tree) == name:
                places = variable.values(self.typical_rows({name: span}))
                if reference_first and variable.contrasts.reference:
                    places[places == variable.levels.index(variable.contrasts.reference)] = -1
                return [span[k] for k in np.argsort(places)]
        return span

    def rows(self, frame: pd.DataFrame, outcome: bool = True) -> Rows:
        """`frame` is the fitted data or comes from `conform`, and has no gaps."""
        zeros = np.zeros(len(frame))
        weights, precision = row_weights(frame, self.roles)
        censored = censored_sides(self.censoring, frame) if outcome else None
        limits: list[Array] = []
        if outcome and (self.roles.upper or self.roles.entry):
            y, censored, *limits = intervals.limits(self.outcome, self.roles, frame, censored)
        else:
            y = self.outcome.values(frame).astype(float) if outcome else zeros
        offset = sum((offset.values(frame) for offset in self.offsets), zeros)
        return Rows(
            y,
            offset,
            _column_or_ones(frame, self.roles.trials),
            weights,
            precision,
            censored,
            *limits,
        )

    def conform(
        self, data: Any, outcome: bool = False, noise: bool = False, groups: bool = True
    ) -> pd.DataFrame:
        """New data, with the columns that the model needs typed as they were in the fit.

        `outcome` asks for the outcome too, `noise` for what sets each row's variance, and `groups`
        for the grouping columns. Those may hold unseen levels, unless they are also categories
        among the predictors. The residuals' times and series are taken too, if they are there.
        """
        if isinstance(data, pd.Series) and data.name not in self.columns:
            data = data.to_frame().T  # a single row
        table, series = respelt(as_frame(data), self.columns), self.series
        ids = self.grouping_columns if groups else []
        if self.outcomes:
            return self._stacked(table, self.outcomes, outcome, ids)
        if series and (outcome or (groups and set(series.columns) <= set(table.columns))):
            ids += series.columns
        elif series and series.visits and noise:
            ids.append(series.time)
        frame = self._conform(table, outcome, noise, ids)
        if series and series.visits and noise:
            series.require_visits(frame)
        return frame

    def conform_population(self, table: pd.DataFrame, settable: Collection[str]) -> pd.DataFrame:
        """Rows to average over. They may lack the `settable` columns, any groups, and their
        trials."""
        made_up = [self.outcomes.column] if self.outcomes else []
        needed = {*self.predictors, *self.offset_columns}
        absent = needed.intersection([*settable, *made_up]).difference(table.columns)
        table = table.assign(**{name: self.columns[name].span[0] for name in absent})
        ids = [name for name in self.grouping_columns if name in table.columns]
        ids += (
            [self.series.time]
            if self.series and self.series.visits and self.series.time in table
            else []
        )
        noise = (
            self.roles.se or (self.roles.weights_are == "precisions" and self.roles.weights)
        ) in table.columns
        frame = replace(self, roles=replace(self.roles, trials=None))._conform(
            table, False, noise, ids
        )
        for name in frame.columns:
            refuse_rows(
                table[name],
                frame[name].isna().to_numpy(),
                "can have no gap in a table to average over",
            )
        return frame if noise else self.with_typical_noise(frame)

    def _stacked(
        self, table: pd.DataFrame, outcomes: Outcomes, with_values: bool, ids: list[str]
    ) -> pd.DataFrame:
        wide = self._conform(
            table.assign(**{outcomes.column: outcomes.names[0]}), False, False, ids
        )
        for name in outcomes.columns if with_values else ():
            wide[name] = as_numbers(pick(table, name))
        return outcomes.stacked(wide, with_values, are_new=True)

    def _conform(
        self, data: Any, outcome: bool, noise: bool, grouping: Sequence[str]
    ) -> pd.DataFrame:
        table = as_frame(data)
        needed = self.predictors + self.offset_columns + (self.outcome_columns if outcome else [])
        needed += [self.roles.trials] if self.roles.trials else []
        precisions = None
        if noise and self.roles.weights and self.roles.weights_are == "precisions":
            needed.append(precisions := self.roles.weights)
        needed += [self.roles.se] if noise and self.roles.se else []
        ids = [name for name in grouping if name not in needed and self.columns[name].text]
        needed += [name for name in grouping if name not in ids]
        self._require(table, [*needed, *ids])
        given = {name: pick(table, name) for name in needed}
        ends = {}
        if outcome and self.roles.upper:
            pair = self.outcome.columns[0], self.roles.upper
            ends = dict(
                zip(pair, intervals.open_ends(*(given[name] for name in pair)), strict=True)
            )
        columns = {
            n: ends[n] if n in ends else self.columns[n].numbers(c)
            for n, c in given.items()
            if not self.columns[n].text
        }
        for name in (name for name in columns if self.columns[name].true_false):
            bad = (columns[name] != 0) & (columns[name] != 1) & ~np.isnan(columns[name])
            refuse_rows(given[name], bad, "was True or False in the fit")
        if precisions:
            refuse_rows(
                given[precisions], columns[precisions] <= 0, "must hold precisions above zero"
            )
        complete = ~np.logical_or.reduce([pd.isna(column.array) for column in given.values()])
        for name in (name for name in given if name not in columns):
            levels = self.columns[name].span
            codes = match_levels(given[name], levels, complete)
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
        columns |= {name: match_ids(pick(table, name), self.columns[name].span) for name in ids}
        frame = pd.DataFrame(columns, index=table.index, copy=False)
        # A column may be here as a predictor alone, as a standard error of zero is in PET-PEESE.
        unused = {} if noise or outcome else {"se": None, "weights": None, "weights_are": None}
        replace(self.roles, **unused).check(frame)
        return frame

    def _require(self, table: pd.DataFrame, needed: Sequence[str]) -> None:
        """Say why a column that is no predictor is needed."""
        roles = {name: role for role, name in self.roles.given.items() if role != "weights_are"}
        for name in (n for n in needed if n not in table.columns and n not in self.predictors):
            if name in self.grouping_columns:
                reason = (
                    "which names each row's group. To do without it, pass groups='new' or 'typical'"
                )
            elif self.series and name in self.series.columns:
                reason = "which places each row among the correlated residuals"
            elif name in roles:
                reason = f"which was the fit's {roles[name]}, and is needed for each new row too"
            else:
                continue
            raise FormulaError(f"The data have no column {name!r}, {reason}.")

    def with_typical_noise(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Made-up rows, with the typical standard error or precision, or at the first visit."""
        if self.series and self.series.visits and self.series.time not in frame:
            return frame.assign(
                **{self.series.time: pd.Categorical(self.series.visits[:1] * len(frame))}
            )
        name = self.roles.weights if self.roles.weights_are == "precisions" else self.roles.se
        return frame.assign(**{name: self.columns[name].typical}) if name else frame

    def typical_rows(self, given: dict[str, Any]) -> pd.DataFrame:
        """Rows with the `given` values, and the other columns typical.

        A grouping column is among them only if it is given or is a predictor.
        """
        values: dict[str, Any] = {name: kept.typical for name, kept in self.columns.items()}
        # The mean of a boolean is no boolean, so it goes in after the checks.
        shares = {n: values[n] for n, c in self.columns.items() if c.true_false and not c.text}
        data = values | dict.fromkeys(shares, 0.0) | given
        grouping = [name for name in self.grouping_columns if name in given]
        # Such rows are taken for each trial, so the trials are here only if they are a predictor.
        design = replace(self, roles=replace(self.roles, trials=None))
        frame = design._conform(data, outcome=False, noise=False, grouping=grouping)
        for name in shares.keys() & set(frame.columns) - given.keys():
            frame[name] = shares[name]
        return frame


def row_weights(frame: pd.DataFrame, roles: Roles) -> tuple[Array, Array]:
    """Each row's weight in the log likelihood, and its precision. Survey weights have mean one."""
    given, ones = _column_or_ones(frame, roles.weights), np.ones(len(frame))
    if roles.se:
        with np.errstate(divide="ignore"):
            return ones, 1 / _column_or_ones(frame, roles.se) ** 2
    if roles.weights_are == "precisions":
        return ones, given
    return given / given.mean() if roles.weights_are == "survey" else given, ones


def observations(weights: Array, trials: Array, precision: Array) -> Array:
    """How many observations each row counts as when means, scales and knots are learned.

    A binomial row counts as its trials, so that a table gives the same model as its Bernoulli rows.
    """
    return weights * trials * precision / precision.mean()


def pick(table: pd.DataFrame, name: str) -> pd.Series:
    column = table[require(name, table.columns)]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"The data have {column.shape[1]} columns called {name!r}. Rename them.")
    return column


def _column_or_ones(frame: pd.DataFrame, name: str | None) -> Array:
    return frame[name].to_numpy() if name in frame.columns else np.ones(len(frame))
