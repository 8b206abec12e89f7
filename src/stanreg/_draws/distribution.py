"""The distribution function of outcomes of which some are censored."""

import numpy as np

from stanreg._types import Array

_MOST_ITERATIONS = 2000
_SETTLED = 1e-6


def turnbull(
    y: Array, censored: Array, upper: Array | None = None, entry: Array | None = None
) -> tuple[Array, Array]:
    """The distinct values, and at each the estimate of P(Y <= y) by Turnbull (1974).

    `censored` is -1 where the outcome is at most y, 1 where it is more, and 2 where it is more but
    at most `upper`. A row is at risk only above its `entry`, unless that is NaN. Each event that
    has no exact value is shared out, again and again, among those that it could have. Without such
    events this is Kaplan and Meier's estimate.
    """
    ends = y if upper is None else np.fmax(y, upper)
    values, is_event = np.unique(np.r_[y, ends]), censored != 1
    size, place = len(values) + 1, np.searchsorted(values, y)
    first = np.where(censored < 0, 0, place + (censored == 2))[is_event]
    after = np.searchsorted(values, ends[is_event]) + 1
    begun = np.zeros(0) if entry is None else entry[~np.isnan(entry)]
    leaving = (
        np.bincount(place[~is_event], minlength=size)
        - np.bincount(np.searchsorted(values, begun, "right"), minlength=size + 1)[1:]
    )
    mass = np.bincount(after - 1, minlength=size) / len(y)
    for _ in range(_MOST_ITERATIONS):
        below = np.r_[0, np.cumsum(mass)]
        inverse = 1 / np.maximum(below[after] - below[first], 1e-15)
        events = mass * np.cumsum(
            np.bincount(first, inverse, size) - np.bincount(after, inverse, size)
        )
        at_risk = np.cumsum((events + leaving)[::-1])[::-1]
        hazard = np.clip(events / np.maximum(at_risk, 1e-9), 0, 1 - 1e-9)
        previous, mass = mass, hazard * np.cumprod(np.r_[1, 1 - hazard[:-1]])
        if np.abs(mass - previous).sum() < _SETTLED:
            break
    return values, np.cumsum(mass)[:-1]
