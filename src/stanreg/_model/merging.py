"""Identical rows as one row with their total weight, which leaves the posterior as it is."""

from dataclasses import replace

import numpy as np

from stanreg._model.problem import Problem

_SAMPLED_ROWS = 20_000
# Rows with weights cost Stan about twice as much as rows without.
_WORTHWHILE = 0.4


def merged(problem: Problem) -> Problem:
    """The problem itself where merging would gain too little."""
    roles, frame, weights = problem.model.design.roles, problem.frame, problem.observed.weights
    # A sandwich needs each row's own weight, cluster and stratum.
    if problem.gaussian or roles.sampling_design or problem.source:
        return problem
    design = problem.model.design
    used: set[str | None] = {*design.predictors, *design.offset_columns, *design.outcome_columns}
    used |= {*design.grouping_columns, roles.trials, roles.se}
    used |= {roles.weights} if roles.weights_are == "precisions" else set()
    columns = [name for name in frame.columns if name in used]
    sample = frame.iloc[:_SAMPLED_ROWS]
    if any(sample[name].nunique() > 0.9 * len(sample) for name in columns):
        return problem
    kinds = frame.groupby(columns, sort=False, observed=True).ngroup().to_numpy()
    first = np.unique(kinds, return_index=True)[1]
    if len(first) > (_WORTHWHILE if np.ptp(weights) == 0 else 0.9) * len(frame):
        return problem
    distinct = problem.of_rows(first)
    return replace(
        distinct, observed=replace(distinct.observed, weights=np.bincount(kinds, weights))
    )
