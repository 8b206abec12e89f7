"""Whether hazards stay in proportion: the score test of Grambsch and Therneau (1994).

A term's coefficients may each change in a line with the rank of the time. At each event, the row
that had it is set against those then at risk.
"""

import numpy as np
from scipy import special

from stanreg._families.censoring import RIGHT
from stanreg._families.cox import Cox
from stanreg._families.times import Weibull
from stanreg._post.checks.finding import MOST_PREDICTORS, SURPRISING, Finding, does_not_apply
from stanreg._post.checks.residuals import Sample
from stanreg._types import Array

_LEAST_EVENTS, _MOST_COLUMNS = 20, 300
_CHANGE = 0.1  # the least that matters in a term's log hazard, as an SD over rows and events


def proportional_hazards(sample: Sample) -> Finding:
    model, frame = sample.model, sample.frame
    if not isinstance(model.family, Cox | Weibull) or model.predicted:
        return does_not_apply("a model that has no proportional hazards")
    rows, terms = model.rows(frame), model.population.terms
    sides = np.zeros(len(frame)) if rows.censored is None else rows.censored
    if not np.isin(sides, (0, RIGHT)).all() or np.sum(sides == 0) < _LEAST_EVENTS:
        return does_not_apply("fewer than twenty events, or to any that have no exact time")
    X, first = [terms.matrix(frame)], len(terms.names)
    columns = {
        ":".join(v.name for v in variables): [terms.names.index(n) for n in names]
        for variables, names in terms.by_term
        if names
    }
    for smooth in (block for block in model.smooths if block.terms.columns):
        X.append(smooth.matrix(frame) @ sample.draws[smooth.name].mean(axis=0)[:, None])
        columns[smooth.terms.name], first = [first], first + 1
    if not columns or first > _MOST_COLUMNS:
        return does_not_apply("a model without predictors" if not columns else "so many terms")
    eta = np.vstack(
        [
            block.at["eta"] * (1 if isinstance(model.family, Cox) else -block.at.get("shape", 1))
            for block in sample.blocks()
        ]
    )
    entry = (
        np.full(len(frame), -np.inf)
        if rows.entry is None
        else np.nan_to_num(rows.entry, nan=-np.inf)
    )
    design = np.hstack(X)
    design = (design - design.mean(axis=0)) / np.maximum(design.std(axis=0), 1e-300)
    score, variance = _score(design, special.softmax(eta.mean(axis=1)), entry, rows.y, sides == 0)
    tests = {}
    for name, own in list(columns.items())[:MOST_PREDICTORS]:
        statistic = score[own] @ np.linalg.pinv(variance[np.ix_(own, own)], 1e-9) @ score[own]
        tests[name] = special.chdtrc(len(own), statistic), np.sqrt(statistic / np.sum(sides == 0))
    name, (chance, change) = min(tests.items(), key=lambda item: item[1])
    if chance * len(tests) > SURPRISING or change < _CHANGE:
        return Finding(True, "The hazard ratios stay about the same over time.")
    return Finding(
        False,
        f"The hazard ratio of {name!r} changes over time, so its estimate is only an average. "
        "Split the rows at a time with entry=, and let its effect differ by period. Or try "
        "family='loglogistic' or 'lognormal'.",
    )


def _score(
    X: Array, risk: Array, entry: Array, exit: Array, is_event: Array
) -> tuple[Array, Array]:
    """For the changes, and its variance once the coefficients themselves are fitted."""
    times, place, events = np.unique(exit[is_event], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(events) - events / 2) / events.sum() - 0.5
    first, last = (np.searchsorted(times, each, side="right") for each in (entry, exit))
    leaving, weighted = (
        np.zeros((len(times) + 1, X.shape[1] + 1)),
        np.column_stack([risk, X * risk[:, None]]),
    )
    np.add.at(leaving, last, weighted)
    np.subtract.at(leaving, first, weighted)
    total, sums = np.hsplit(np.cumsum(leaving[::-1], axis=0)[-2::-1], [1])
    means, residuals = sums / total, X[is_event] - (sums / total)[place]

    def information(factors: Array) -> Array:
        exposure = np.r_[0, np.cumsum(events * factors / total[:, 0])]
        return (
            X.T * (risk * (exposure[last] - exposure[first])) @ X
            - means.T * (events * factors) @ means
        )

    plain, cross, changes = (information(ranks**power) for power in range(3))
    regression = cross @ np.linalg.pinv(plain, 1e-9)
    return ranks[place] @ residuals - regression @ residuals.sum(
        axis=0
    ), changes - regression @ cross
