"""Censoring and late entry, as a wrapper around a continuous family's density."""

from typing import Any

import numpy as np

from stanreg._families.cox import Cox
from stanreg._families.family import Family, Point
from stanreg._probability.links import log_difference
from stanreg._types import Array

LEFT, RIGHT = -1, 1  # the true outcome is at most, or more than, the recorded one
BETWEEN = 2  # it is more than that, and at most the row's "upper"


def log_likelihood(family: Family, y: Array, censored: Array | None, at: Point) -> Array:
    """Each row's log density, or for a censored row the log chance of lying within its bounds.

    Rows are along the first axis. `censored` holds one of the above or 0 for each. A row whose
    "entry" is not NaN is known to be above that.
    """
    sides = [] if censored is None else [LEFT, BETWEEN, RIGHT]
    if censored is not None and isinstance(family, Cox):  # one pass serves both kinds of row
        result = family.log_density(y, at, censored.reshape(y.shape) != sides.pop())
    else:
        result = family.log_density(y, at)
    for side in sides:
        if len(rows := np.flatnonzero(censored == side)):
            some = of_rows(at, rows)
            result[rows] = (
                _log_between(family, y[rows], some)
                if side == BETWEEN
                else family.log_tail(y[rows], side, some)
            )
    if "entry" in at and len(rows := np.flatnonzero(~np.isnan(at["entry"]))):
        result[rows] -= np.maximum(
            family.log_tail(at["entry"][rows], RIGHT, of_rows(at, rows)), -1e300
        )
    return result


def _log_between(family: Family, y: Array, at: Point) -> Array:
    above = family.log_tail(y, RIGHT, at)
    result = log_difference(above, family.log_tail(at["upper"], RIGHT, at))
    if (is_low := above > -1e-6).any():  # the upper tails are then too close to 1
        below = log_difference(family.log_tail(at["upper"], LEFT, at), family.log_tail(y, LEFT, at))
        return np.where(is_low, below, result)
    return result


def of_rows(at: Point, rows: Any) -> Point:
    """What varies by row has as many axes as eta."""
    axes = np.ndim(at["eta"])
    return {name: value[rows] if np.ndim(value) == axes else value for name, value in at.items()}
