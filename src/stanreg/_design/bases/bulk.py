"""The bulk of the rows: those in which no predictor lies far out.

One far value, or a long tail, can make a predictor's SD hundreds of times the spread of most rows.
Under a link those rows still decide its slope, which is then vast for each SD. A prior that is weak
for each SD would erase it. So scales and centres are learned from the bulk.
"""

import numpy as np

from stanreg._types import Array

# In robust SDs. The root mean square distance from the median is 1 of those for a normal, 1.5 for
# an exponential, and 2.5 for a lognormal whose logarithm has an SD of 1.
FAR = 3
MAD_TO_SD = 1.4826
_GLANCE = 2000  # rows that show at once if a variable is nowhere near that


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
