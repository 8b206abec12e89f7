"""Whether a censored fit follows the Kaplan-Meier curve.

That curve is made of the events in each stretch of time among those at risk. So those are counted
against what the model's hazard expects of the same rows. Under censoring on the
left, time runs backwards.
"""

import numpy as np
from scipy import special

from stanreg._families.amounts import Amounts
from stanreg._families.censoring import LEFT, RIGHT
from stanreg._model.draws import count
from stanreg._post.checks.finding import SURPRISING, Finding, does_not_apply
from stanreg._post.checks.residuals import Sample
from stanreg._types import Array

_MOST_STRETCHES, _LEAST_EVENTS = 10, 12  # the latter in each
_GAP = 0.02  # the least that matters, between the two curves


def survival(sample: Sample) -> Finding:
    rows, family = sample.model.rows(sample.frame), sample.model.family
    if rows.censored is None or not rows.censored.any():
        return does_not_apply("outcomes that are not censored")
    for side in (side for side in (RIGHT, LEFT) if (rows.censored == side).any()):
        # A row that is censored on the other side may be at risk only before its own limit.
        start = np.max(side * rows.y[rows.censored == -side], initial=-np.inf)
        edges = _edges(side * rows.y[rows.censored == 0], start)
        if len(edges) < 3:
            continue
        observed, expected = _events(sample, side, edges)
        statistic = np.median(
            np.sum((observed[:, None] - expected) ** 2 / (expected + 0.5), axis=0)
        )
        gaps = np.cumsum(observed - np.median(expected, axis=1)) / len(rows.y)
        worst = int(np.argmax(np.abs(gaps)))
        if special.chdtrc(len(observed), statistic) < SURPRISING and abs(gaps[worst]) > _GAP:
            others = ["gaussian", "student_t", "skew_normal"]
            others = ["weibull", "lognormal", "gamma"] if isinstance(family, Amounts) else others
            choices = " or ".join(repr(name) for name in others if name != family.name)
            return Finding(
                False,
                "The Kaplan–Meier curve leaves the model's: the outcomes "
                f"{'up' if side == RIGHT else 'down'} to {side * edges[worst + 1]:.3g} are "
                f"{abs(gaps[worst]):.0%} of the rows {'more' if gaps[worst] > 0 else 'fewer'} than "
                f"it expects. Compare family={choices}. plot_ppc() shows it.",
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
    """In each stretch, those that were observed, and those that each draw expects."""
    observed, hazards = np.zeros(len(edges) - 1), np.zeros((len(edges), count(sample.draws)))
    for block in sample.blocks():
        times = side * block.y
        observed += np.histogram(times[(block.censored == 0) & (times[:, 0] > edges[0])], edges)[0]
        for k in np.flatnonzero(edges > -np.inf):
            tails = sample.model.family.log_tail(side * np.minimum(times, edges[k]), side, block.at)
            hazards[k] -= np.maximum(tails, -700).sum(axis=0)
    return observed, np.diff(hazards, axis=0)
