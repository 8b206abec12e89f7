"""Whether a censored fit follows the Kaplan-Meier curve.

That curve is made of the events in each stretch of time among those at risk. So those are counted
against what the model's hazard expects of the same rows. Under censoring on the
left, time runs backwards.
"""

from typing import Any

import numpy as np
from scipy import special

from stanreg._families.amounts import Amounts
from stanreg._families.censoring import BETWEEN, LEFT, RIGHT
from stanreg._model.draws import count
from stanreg._post.checks.finding import SURPRISING, Finding, does_not_apply
from stanreg._post.checks.residuals import Sample
from stanreg._post.predict.rows import RowBlock
from stanreg._types import Array

_MOST_STRETCHES, _LEAST_EVENTS = 10, 12  # the latter in each
_GAP = 0.02  # the least that matters, between the two curves


def survival(sample: Sample) -> Finding:
    rows, family = sample.model.rows(sample.frame), sample.model.family
    sides = np.zeros(len(rows.y)) if rows.censored is None else rows.censored
    has_entry = sample.model.design.roles.entry
    forwards = (sides >= RIGHT).any() or has_entry or sample.model.is_survival
    backwards = (sides == LEFT).any() and not has_entry
    if not (forwards or backwards):
        return does_not_apply("outcomes that are not censored")
    for side in [RIGHT] * bool(forwards) + [LEFT] * bool(backwards):
        # A row that is censored on the other side may be at risk only before its own limit.
        start = np.max(side * rows.y[sides == -side], initial=-np.inf)
        edges = _edges(side * rows.middles[(sides == 0) | (sides == BETWEEN)], start)
        if len(edges) < 3:
            continue
        observed, expected = _events(sample, side, edges)
        statistic = np.median(np.sum((observed - expected) ** 2 / (expected + 0.5), axis=0))
        gaps = np.cumsum(np.median(observed - expected, axis=1)) / len(rows.y)
        worst = int(np.argmax(np.abs(gaps)))
        if special.chdtrc(len(observed), statistic) < SURPRISING and abs(gaps[worst]) > _GAP:
            others = ["gaussian", "student_t", "skew_normal"]
            others = ["cox", "weibull", "lognormal"] if isinstance(family, Amounts) else others
            choices = " or ".join(repr(name) for name in others if name != family.name)
            return Finding(
                False,
                "The Kaplan–Meier curve leaves the model's: the outcomes "
                f"{'up' if side == RIGHT else 'down'} to {side * edges[worst + 1]:.3g} are "
                f"{abs(gaps[worst]):.0%} of the rows {'more' if gaps[worst] > 0 else 'fewer'} than "
                f"it expects. Compare family={choices}. plot_survival() shows it.",
            )
    return Finding(True, "The Kaplan–Meier curve stays close to the model's.")


def _edges(events: Array, start: float) -> Array:
    """Of stretches with as many events each. They lie between the values, which may be rounded."""
    events = np.sort(events[events > start])
    number = min(len(events) // _LEAST_EVENTS, _MOST_STRETCHES)
    cuts = np.unique(events[np.arange(1, number) * len(events) // max(number, 1)])
    cuts = cuts[cuts > events[:1]] if len(cuts) else cuts
    return np.r_[start, (cuts + events[np.searchsorted(events, cuts) - 1]) / 2, np.inf]


def _events(sample: Sample, side: int, edges: Array) -> tuple[Array, Array]:
    """In each stretch and for each draw, those that were observed and those that it expects.

    A row's time is counted as its cumulative hazard. Within an interval, that is drawn.
    """
    family, rng = sample.model.family, np.random.default_rng(0)
    events, hazards = np.zeros((2, len(edges), count(sample.draws)))
    for block in sample.blocks():

        def hazard(y: Any, block: RowBlock = block) -> Array:
            """It is zero where y is NaN."""
            tails = family.log_tail(np.where(np.isnan(y), block.y, y), side, block.at)
            return np.where(np.isnan(y), 0, np.minimum(-tails, 700))

        sides = np.zeros_like(block.y) if block.censored is None else block.censored[:, None]
        begun, ended = hazard(block.at.get("entry", np.nan)), hazard(block.y)
        if (sides == BETWEEN).any():
            low, high = np.sort([ended, hazard(block.at["upper"])], axis=0)
            within = low - np.log1p(rng.random(low.shape) * np.expm1(low - high))
            ended = np.where(sides == BETWEEN, within, ended)
        for k in np.flatnonzero(edges > -np.inf):
            edge = hazard(side * edges[k]) if edges[k] < np.inf else np.inf
            events[k] += np.sum(((sides == 0) | (sides == BETWEEN)) & (ended <= edge), axis=0)
            hazards[k] += np.sum(np.minimum(ended, edge) - np.minimum(begun, edge), axis=0)
    return np.diff(events, axis=0), np.diff(hazards, axis=0)
