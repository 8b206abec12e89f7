"""A model with more rows, whose priors, scales and knots stay as they were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.across import Areas, InTime, Related
from stanreg._design.design import Design, pick
from stanreg._design.gaps import check_gaps
from stanreg._design.learn import described
from stanreg._design.table.frames import as_frame
from stanreg._design.table.ids import match_ids
from stanreg._design.table.spelling import respelt
from stanreg._design.terms.groups import GroupTerms
from stanreg._errors import DataError, listing
from stanreg._families.cox import Cox
from stanreg._model.model import Model
from stanreg._model.problem import Problem


def with_more_rows(model: Model, old: pd.DataFrame, data: Any) -> Problem:
    design, new = model.design, typed_rows(model.design, old, data)
    for terms in (block.terms for block in model.population_blocks if block.terms.empty):
        if reached := np.array(terms.names)[
            terms.matrix(new).any(axis=0) & ~terms.reported
        ].tolist():
            raise DataError(
                f"The first fit has no coefficient for {listing(reached)}, which no row had. Fit "
                "all the rows afresh."
            )
    frame = _joined(old, new[old.columns])
    if design.series:
        design.series.refuse_repeats(frame)
        clock = design.series.clock
        if (
            clock
            and clock.shows_sign
            and model.residuals
            and (model.residuals.sets(frame).keys[:-1] % 1).any()
        ):
            raise DataError(
                "The new times fall between the steps of the old. Fit all the rows afresh."
            )
    columns = design.columns | {
        name: described(frame[name], None, column.discrete, column.true_false)
        for name, column in design.columns.items()
        if name in frame
    }
    # Where other predictors are held stays too, and so do an ordinal outcome's unused categories.
    columns = {
        name: old_column
        if name in design.outcome_columns and old_column.text
        else replace(columns[name], typical=old_column.typical, calendar=old_column.calendar)
        for name, old_column in design.columns.items()
    }
    model = replace(model, design=replace(design, columns=columns).with_nestings(frame))
    for block in model.groups:
        model = model.with_block(replace(block, terms=_with_new_levels(block.terms, new)))
    if isinstance(family := model.family, Cox):
        rows, baseline = model.rows(frame), family.baseline
        if rows.entry is not None and np.nan_to_num(rows.entry).min() < baseline.start:
            raise DataError(
                f"The baseline begins at {baseline.start:g}, and a new row enters before. Fit all "
                "the rows afresh."
            )
        model = replace(model, family=replace(family, learned=replace(baseline, last=rows.last)))
    return Problem.of(model, frame)


def typed_rows(design: Design, old: pd.DataFrame, data: Any) -> pd.DataFrame:
    """The complete ones, with all the columns that the `old` have."""
    table, roles = respelt(as_frame(data), design.columns), design.roles
    new = design.conform(table, outcome=True, noise=True)
    if outcomes := design.outcomes:
        row = outcomes.series.within[0]
        new = new.assign(**{row: old[row].max() - new[row]}).dropna(subset=outcomes.joint.name)
    for name in old.columns.difference(new.columns):  # the weights, clusters and strata
        column = design.columns[name]
        new[name] = (
            match_ids(pick(table, name), column.span)
            if column.text
            else column.numbers(pick(table, name))
        )
    roles.check(new)
    gaps = new.isna()
    check_gaps(int(gaps.any(axis=1).sum()), len(new), gaps.sum()[gaps.any()].to_dict(), "drop")
    new = new.dropna()
    return new[new[roles.weights] > 0] if roles.weights else new


def _joined(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Rows that are numbered from the start again are numbered on."""
    if new.index.dtype.kind == old.index.dtype.kind == "i" and new.index.isin(old.index).any():
        new = new.set_axis(new.index - new.index.min() + old.index.max() + 1)
    categories = {name: new[name].dtype for name in new.select_dtypes("category")}
    return pd.concat(
        [
            old.assign(
                **{name: old[name].astype(object).astype(kind) for name, kind in categories.items()}
            ),
            new,
        ]
    )


def _with_new_levels(terms: GroupTerms, new: pd.DataFrame) -> GroupTerms:
    labels = (each.labels(new)[each.codes(new) < 0] for each in terms.memberships)
    if not (unseen := pd.unique(np.concatenate(list(labels))).tolist()):
        return terms
    levels, across = terms.levels + unseen, terms.across
    if isinstance(across, Related | Areas):
        raise DataError(
            f"The structure of {terms.name!r} lacks {listing(unseen)}. Fit all the rows afresh, "
            "with one that has them."
        )
    if isinstance(across, InTime):
        times = across.clock.read(pd.Series(levels, name=terms.name, dtype=object))
        levels, across = (
            [levels[k] for k in np.argsort(times)],
            replace(across, times=np.sort(times)),
        )
        if across.clock.shows_sign and (np.diff(across.times).round(9) % 1).any():
            raise DataError(
                f"The new levels of {terms.name!r} fall between the steps of the old. Fit all the "
                "rows afresh."
            )
    return replace(terms, levels=levels, across=across and replace(across, size=len(levels)))
