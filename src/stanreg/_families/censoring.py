"""Censoring, as a wrapper around a continuous family's density."""

from typing import Any

import numpy as np

from stanreg._families.family import Family, Point
from stanreg._types import Array

LEFT, RIGHT = -1, 1  # the true outcome is at most, or more than, the recorded one


def log_likelihood(family: Family, y: Array, censored: Array | None, at: Point) -> Array:
    """Each row's log density, or for a censored row the log chance of lying beyond its bound.

    Rows are along the first axis. `censored` holds LEFT, RIGHT or 0 for each.
    """
    result = family.log_density(y, at)
    for side in () if censored is None else (LEFT, RIGHT):
        if len(rows := np.flatnonzero(censored == side)):
            result[rows] = family.log_tail(y[rows], side, of_rows(at, rows))
    return result


def of_rows(at: Point, rows: Any) -> Point:
    """What varies by row has as many axes as eta."""
    axes = np.ndim(at["eta"])
    return {name: value[rows] if np.ndim(value) == axes else value for name, value in at.items()}
