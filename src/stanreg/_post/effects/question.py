"""What `means` and `effects` are asked, and the averages that the answers are made of."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.design import Design
from stanreg._design.table.columns import level_name
from stanreg._design.table.ids import combinations
from stanreg._errors import ArgumentError, check_choice, listing, suggestion
from stanreg._model.blocks.block import Grouping
from stanreg._post.effects.averaging import Average
from stanreg._post.effects.condensing import Condensed, condensed, may_condense
from stanreg._post.effects.median_time import median_time
from stanreg._post.effects.population import Population
from stanreg._post.fitted import Fitted
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import values_of
from stanreg._types import Array

MOST_ANSWERS = 5000
_MOST_REMEMBERED = 4  # condensed averages, which can be large


@dataclass(frozen=True, eq=False)
class Question:
    """There is an answer for each value of the columns in `by`, which `at` may list.

    A column in `within` chooses among the rows. Any other in `by` or `at` is set in every row.
    """

    fitted: Fitted
    by: Sequence[str]
    within: Sequence[str]
    at: Mapping[str, Any]
    over: str
    scale: Scale
    grouping: Grouping
    table: Population | None = None  # the user's, in place of the fitted rows
    completed: Population | None = None  # the fitted rows, as one imputation has them
    # For each answer that has been given, its own name, and its values of `by` and of the outcome.
    layout: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    _condensed: dict[Any, Condensed | None] = field(default_factory=dict)  # by situation

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        by: Any = None,
        at: Any = None,
        over: Any = "rows",
        *,
        within: Any = None,
        groups: str = "new",
        scale: str = "formula",
        time: float | None = None,
        weights: str | None = None,
        quantity: str = "mean",
        compared: Collection[str] = (),
    ) -> "Question":
        """From arguments as users give them. A table may lack the columns that are `compared`."""
        if not isinstance(at, Mapping | None):
            raise ArgumentError("at is a dictionary from columns to values, as in {'age': 50}.")
        design, at = fitted.model.design, fitted.model.design.in_years(at or {})
        by, within = _column_names(fitted, by), _column_names(fitted, within)
        table, only_ids = (
            None,
            set(design.grouping_columns) - {*design.predictors, *design.offset_columns},
        )
        if isinstance(over, str):
            check_choice("choice of over", over, ("rows", "levels"))
            check_columns(design, within)
            if weights is not None:
                raise ArgumentError("weights names a column of a table, which over must then be.")
        else:
            settable = {*by, *at, *compared} - set(within)
            table, over = Population.of_table(fitted, over, weights, within, settable), "rows"
        check_columns(design, [*by, *(name for name in at if name not in within)])
        outcome = [design.outcomes.column] if design.outcomes else []
        by = list(dict.fromkeys([*by, *within, *outcome]))
        if several := [name for name in at if np.ndim(at[name]) and name not in by]:
            raise ArgumentError(f"at takes one value for {several[0]!r}, unless that is in by too.")
        named = [name for name in [*by, *at] if name in only_ids]
        within = list(
            dict.fromkeys([*within, *(n for n in named if not table or n in table.frame)])
        )
        if table:
            own = frozenset(
                n for n, f in fitted.model.factors.items() if set(f.by) <= {*table.frame, *named}
            )
            for name in sorted(fitted.model.factors.keys() - own) if groups == "own" else ():
                raise ArgumentError(f"groups='own' needs the table to have the groups of {name!r}.")
        else:
            own = _named_factors(fitted, within)
        on_scale = Scale.of(fitted.model, fitted.draws, scale, quantity, time, per_trial=True)
        on_scale = _within_follow_up(fitted, on_scale) if time is None else on_scale
        return cls(
            fitted, by, within, at, over, on_scale, Grouping(groups, fitted.seed, own=own), table
        )

    @property
    def population(self) -> Population:
        return self.table or self.completed or Population.of_fit(self.fitted)

    def of_table(self, part: Fitted) -> "Question":
        """For one completed table and its draws. The values that are asked about stay."""
        fitted, scale = (
            replace(self.fitted, draws=part.draws, filled=None),
            replace(self.scale, draws=part.draws),
        )
        return replace(
            self, fitted=fitted, scale=scale, completed=Population.of_fit(part), _condensed={}
        )

    def situations(self) -> Iterator["Situation"]:
        """Each combination of the values of `by`."""
        fitted, at = self.fitted, self.at
        listed = {
            name: np.atleast_1d(at[name]).tolist() if name in at else values_of(fitted, name)
            for name in self.by
            if name not in self.within
        }
        subgroups = self._subgroups()
        check_count(len(subgroups) * int(np.prod([float(len(each)) for each in listed.values()])))
        places = {name: {v: k for k, v in enumerate(values)} for name, values in listed.items()}
        for name in self.within:
            in_order = dict.fromkeys(values[name] for values, _ in subgroups)
            places[name] = {value: k for k, value in enumerate(in_order)}
        found = [
            (own | dict(zip(listed, values, strict=True)), rows)
            for own, rows in subgroups
            for values in itertools.product(*listed.values())
        ]
        whole = (
            Average.over_rows(fitted, self.scale, self.grouping, self.population)
            if self.over == "rows"
            else None
        )
        for values, rows in sorted(
            found, key=lambda pair: [places[n][pair[0][n]] for n in self.by]
        ):
            yield Situation(self, {**at, **values}, rows, whole)

    def _subgroups(self) -> list[tuple[dict[str, Any], Array | None]]:
        """Values of the columns in `within`, and the rows that have them. Those are None where the
        fit has no rows, or has not seen the group."""
        design, names = self.fitted.model.design, list(self.within)
        if not names:
            return [({}, None)]
        asked = {
            name: design.typical_rows({name: np.atleast_1d(self.at[name])})[name].tolist()
            if name in design.columns
            else list(map(level_name, np.atleast_1d(self.at[name])))
            for name in names
            if name in self.at
        }
        only_groups, rows_of = set(names) <= set(design.grouping_columns) and not self.table, {}
        if self.fitted.frame is not None or not only_groups:
            frame = self.population.frame
            cells = frame.groupby(names, observed=True).ngroup().to_numpy()
            order = np.argsort(cells, kind="stable")
            parts = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
            firsts = frame[names].iloc[[rows[0] for rows in parts]]
            rows_of = dict(zip(firsts.itertuples(index=False, name=None), parts, strict=True))
        keys = list(rows_of)
        if only_groups and (not rows_of or len(asked) == len(names)):
            keys = list(itertools.product(*(asked.get(n, design.columns[n].span) for n in names)))
        found = [(dict(zip(names, key, strict=True)), rows_of.get(key)) for key in keys]
        if not (found := [each for each in found if all(each[0][n] in asked[n] for n in asked)]):
            raise ArgumentError(f"No row has those values of {listing(asked)}.")
        return found


@dataclass(frozen=True, eq=False)
class Situation:
    question: Question
    values: Mapping[str, Any]
    rows: Array | None  # those of the fitted rows that it is about, if not all
    whole: Average | None  # over all the fitted rows, unless the average is over levels

    def average(self, compared: Mapping[str, Any]) -> Average:
        """With the values of a predictor that is `compared` set too."""
        question, values = self.question, {**self.values, **compared}
        # `at` also sets an exposure that is a predictor too. A comparison changes only the latter.
        roles = question.fitted.model.design.offset_columns
        in_all_roles = [name for name in question.at if name in roles and name not in question.by]
        if self.whole is None:
            values = self._fixed_by_subgroup() | values
            parts = question.fitted, question.scale, question.grouping
            average = Average.over_levels(*parts, set(values), self._ids())
        elif self.rows is None:
            average = self.whole
        else:
            weights = self.whole.weights[self.rows]
            average = self.whole.of_rows(self.rows, weights / weights.sum())
            values = {name: value for name, value in values.items() if name not in question.within}
        return average.with_values(values, [*in_all_roles, *question.within])

    def condensed(self, compared: Mapping[str, Any]) -> Condensed | None:
        """Of that average, if it allows it."""
        known, key = self.question._condensed, repr((self.values, compared))
        if key not in known:
            if len(known) >= _MOST_REMEMBERED:
                known.popitem()
            known[key] = condensed(each) if may_condense(each := self.average(compared)) else None
        return known[key]

    def draws(self, compared: Mapping[str, Any]) -> Array:
        """Of that average. Condensing is cheaper than a pass for each node or category."""
        model, scale = self.question.fitted.model, self.question.scale
        if scale.is_median_time:
            return self._median_time(compared)
        is_costly = model.groups or model.categories or np.isfinite(scale.limit)
        return ((is_costly and self.condensed(compared)) or self.average(compared)).draws()

    def _median_time(self, compared: Mapping[str, Any]) -> Array:
        scale, design = self.question.scale, self.question.fitted.model.design

        def at(time: float) -> Scale:
            return replace(scale, quantity="survival", time=time)

        seen = (
            design.columns[name].span[-1]
            for name in [design.outcome.columns[0], design.roles.upper]
            if name
        )
        average = replace(self.average(compared), scale=at(start := abs(max(seen)) / 2 or 1))
        few = condensed(average) if may_condense(average) else None

        def survival(time: float) -> Array:
            moved = replace(average, scale=at(time))
            return (replace(few, average=moved) if few else moved).draws()

        return median_time(survival, start, scale.horizon)

    def _fixed_by_subgroup(self) -> dict[str, Any]:
        """The subgroup's own values of the predictors that never vary within one."""
        if self.rows is None:
            return {}
        fitted, within = self.question.fitted, self.question.within
        names = [
            name for name in fitted.model.design.predictors if _decides(fitted, within, [name])
        ]
        return {name: fitted.data[name].iloc[self.rows[0]] for name in names}

    def _ids(self) -> pd.DataFrame:
        """The distinct groups that keep their own effects."""
        question, model = self.question, self.question.fitted.model
        own = filter(question.grouping.keeps_own, model.groups)
        names = {name for block in own for name in block.terms.by}
        if self.rows is None:
            names -= set(question.within)
        if not names:
            return pd.DataFrame(index=[0])
        data = question.fitted.data[sorted(names)]
        return (data if self.rows is None else data.iloc[self.rows]).drop_duplicates()


def check_columns(design: Design, names: Sequence[str]) -> None:
    known = design.predictors + design.offset_columns + design.grouping_columns
    for name in (name for name in names if not isinstance(name, str) or name not in known):
        hint = suggestion(name, known) if known else ""
        raise ArgumentError(f"The model has no predictor {name!r}. {hint}")


def check_count(count: int) -> None:
    if count > MOST_ANSWERS:
        raise ArgumentError(
            f"That would be {count:,} answers, and the limit is {MOST_ANSWERS:,}. List the values "
            "that you want, in at or values."
        )


def _column_names(fitted: Fitted, given: Any) -> list[str]:
    """A factor such as `school:room` stands for its columns."""
    factors = {block.terms.name: block.terms.by for block in fitted.model.groups}
    listed = [] if given is None else list(given) if np.ndim(given) else [given]
    names = [
        n
        for each in listed
        for n in (factors.get(each, [each]) if isinstance(each, str) else [each])
    ]
    return names


def _named_factors(fitted: Fitted, within: Sequence[str]) -> frozenset[str]:
    """To name a room is to name its school too."""
    named = set(within) & set(fitted.model.design.grouping_columns)
    return frozenset(
        terms.name
        for terms in (block.terms for block in fitted.model.groups)
        if named >= set(terms.by) or (named and _decides(fitted, within, terms.by))
    )


def _decides(fitted: Fitted, columns: Sequence[str], others: Sequence[str]) -> bool:
    """Whether the rows that are alike in `columns` are alike in the `others`."""
    if fitted.frame is None:
        return False
    cells = (combinations(fitted.data, tuple(each))[0] for each in (columns, [*columns, *others]))
    return bool(np.ptp([each.max() for each in cells]) == 0)


def _within_follow_up(fitted: Fitted, scale: Scale) -> Scale:
    """Beyond the end of follow-up, a mean would rest on the family's tail alone."""
    design = fitted.model.design
    if (
        not {"right_censored", "upper"} & set(design.roles.censoring)
        or scale.horizon < np.inf
        or not (scale.is_a_time and scale.quantity == "mean")
    ):
        return scale
    if fitted.frame is not None:
        last = design.rows(fitted.frame).last
    else:
        if len(columns := design.outcome.columns) > 1:
            raise ArgumentError(
                "The fit was saved without its data, so give the time to restrict the mean to."
            )
        ends = [design.columns[name].span[-1] for name in (columns[0], design.roles.upper) if name]
        last = design.outcome.values(pd.DataFrame({columns[0]: [max(ends)]}))[0]
    return replace(scale, time=float(scale.observations(np.array(last))))
