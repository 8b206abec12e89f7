"""The bulk of the rows: those in which no predictor lies far out.

One far value, or a long tail, can make a predictor's SD hundreds of times the spread of most rows.
Under a link those rows still decide its slope, which is then vast for each SD. A prior that is weak
for each SD would erase it. So scales and centres are learned from the bulk.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from stanreg._design.factor import Factor
from stanreg._types import Array

# In robust SDs. The root mean square distance from the median is 1 of those for a normal, 1.5 for
# an exponential, and 2.5 for a lognormal whose logarithm has an SD of 1.
FAR = 3
MAD_TO_SD = 1.4826
_GLANCE = 2000  # rows that show at once if a variable is nowhere near that


def bulk_shares(factors: Iterable[Factor], frame: pd.DataFrame, counts: Array) -> Array | None:
    """How much each row counts, from 0 to 1. None if no variable of these factors has a long tail.

    It is the variables that are judged, and not their powers, so that no origin matters.
    """
    degrees: Counter[str] = Counter()
    for factor in (factor for factor in factors if not factor.levels):
        for powers in factor.powers():
            degrees |= {source: degree for source, degree in powers.items() if source[-1] != "]"}
    variables = ((Factor.learn(s, s, frame, counts).values(frame), d) for s, d in degrees.items())
    shares = [each for x, degree in variables if (each := shares_of(x, counts, degree)) is not None]
    return np.prod(shares, axis=0) if shares else None


def in_bulk(factors: Iterable[Factor], frame: pd.DataFrame, counts: Array) -> Array:
    shares = bulk_shares(factors, frame, counts)
    return counts if shares is None else counts * shares


def shares_of(x: Array, counts: Array, degree: int = 1) -> Array | None:
    """A row that is far out adds no more to a sum of squares than one at `FAR` would."""
    step = -(-len(x) // _GLANCE)
    if step > 1 and _tail_length(x, counts, slice(None, None, step))[0] < FAR / 1.2:
        return None
    length, distances, spread = _tail_length(x, counts, slice(None))
    return (FAR / np.maximum(distances / spread, FAR)) ** (2 * degree) if length > FAR else None


def median(values: Array, counts: Array) -> float:
    """Between the middle two, so that it turns round with the values."""
    order = np.argsort(values)
    below = np.cumsum(counts[order])
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[np.minimum(middle, len(order) - 1)]].mean())


def _tail_length(x: Array, counts: Array, some: slice) -> tuple[float, Array, float]:
    """The root mean square distance from the median in robust SDs, the distances, and that SD.

    Rows at the median are left out, since a dose may be zero in most rows.
    """
    distances = np.abs(x - median(x[some], counts[some]))
    apart = counts * (distances > 0)
    if not apart[some].any():
        return (np.inf if some.step else 0.0), distances, 1.0
    spread = MAD_TO_SD * median(distances[some], apart[some])
    return float(np.sqrt(apart @ (distances / spread) ** 2 / apart.sum())), distances, spread
