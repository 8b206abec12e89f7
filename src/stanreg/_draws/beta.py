"""Exact numerics of the beta distribution, for shapes from near zero to a trillion."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from stanreg._draws.hpd import Interval
from stanreg._types import Array


def log_pdf(a: float, b: float, x: Array) -> Array:
    outside = (x < 0) | (x > 1)
    x = np.where(outside, 0.5, x)
    if min(a, b) < 1e4:
        value = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - _log_beta(a, b)
    else:
        # Measured from the mean, with Stirling's series, the huge terms cancel on paper.
        total = a + b
        shift = x - a / total
        value = (
            special.xlog1py(a - 1, np.maximum(shift / (a / total), -1))
            + special.xlog1py(b - 1, np.maximum(-shift / (b / total), -1))
            + 0.5 * math.log(total**3 / (2 * math.pi * a * b))
            - (1 / a + 1 / b - 1 / total) / 12
        )
    return np.where(outside, -np.inf, value)


def pdf(a: float, b: float, x: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(log_pdf(a, b, x))


def eti(a: float, b: float, prob: float) -> tuple[float, float]:
    tail = (1 - prob) / 2
    return _quantile(a, b, tail), _quantile(a, b, tail, upper=True)


def mode(a: float, b: float) -> float:
    if a > 1 and b > 1:
        return (a - 1) / (a + b - 2)
    if a == b or max(a, b) < 1:
        return math.nan
    return float(a > b)


def hpd(a: float, b: float, prob: float) -> list[Interval]:
    """The set whose inner ends have equal density."""
    if a > b:
        # Floats are finest near zero, so the work is done on the mirror image.
        return [
            Interval(1 - piece.upper, 1 - piece.lower, 1 - piece.mode, piece.mass)
            for piece in reversed(hpd(b, a, prob))
        ]
    if a == b == 1:
        return [Interval((1 - prob) / 2, (1 + prob) / 2, 0.5, prob)]
    if b < 1:
        return _two_ends(a, b, prob)
    if a <= 1:
        return [Interval(0.0, _quantile(a, b, prob), 0.0, prob)]

    def ends(below: float) -> tuple[float, float]:
        return _quantile(a, b, below), _quantile(a, b, 1 - prob - below, upper=True)

    def past(below: float) -> bool:
        left, right = log_pdf(a, b, np.array(ends(below)))
        return bool(left > right)

    return [Interval(*ends(_bisect(past, 1 - prob)), mode(a, b), prob)]


def predictive(a: float, b: float, trials: int) -> Array:
    """Beta-binomial probabilities, from the ratio of each to the last, which never cancels."""
    heads = np.arange(trials)
    tails = trials - 1 - heads
    steps = np.log((tails + 1) / (heads + 1)) + np.log(a + heads) - np.log(b + tails)
    return special.softmax(np.r_[0.0, np.cumsum(steps)])


def curve(a: float, b: float) -> tuple[Array, Array]:
    """Points to draw, close together where the mass is, and short of an infinite end."""
    low, high = 0.002 * (a < 1) * min(1, 10 / b), 1 - 0.002 * (b < 1) * min(1, 10 / a)
    x = np.r_[np.linspace(0, 1, 401), np.linspace(*eti(a, b, 1 - 1e-6), 401)]
    x = np.unique(x.clip(low, high))
    return x, pdf(a, b, x)


def height(a: float, b: float) -> float:
    """How far up to show a density. An infinite end would flatten all the rest."""
    highest = float(curve(a, b)[1].max())
    return highest if min(a, b) >= 1 else min(highest, 4 * max(a, b, 1))


def _two_ends(a: float, b: float, prob: float) -> list[Interval]:
    def past(left: float) -> bool:
        return _log_pdf_at(a, b, left) < _log_pdf_at(b, a, prob - left)

    left = prob / 2 if a == b else _bisect(past, prob)
    return [
        Interval(0.0, _quantile(a, b, left), 0.0, left),
        Interval(1 - _quantile(b, a, prob - left), 1.0, 1.0, prob - left),
    ]


def _log_pdf_at(a: float, b: float, below: float) -> float:
    """The log density at a quantile, less a constant, even where that quantile underflows."""
    if below <= 0:
        return math.inf
    log_x = (math.log(below) + math.log(a) + _log_beta(a, b)) / a
    if log_x < -50:
        return (a - 1) * log_x
    x = _quantile(a, b, below)
    return float(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x))


def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 1e4:
        return float(special.betaln(a, b))
    # Stirling's series for the difference of two huge log-gammas.
    total = small + large
    rise = (large - 0.5) * math.log1p(small / large) + small * (math.log(total) - 1)
    return math.lgamma(small) - rise + (1 / large - 1 / total) / 12


def _quantile(a: float, b: float, tail: float, upper: bool = False) -> float:
    """The point with probability `tail` below it, or above it if `upper`."""
    inverse, forward = (
        (special.betainccinv, special.betaincc) if upper else (special.betaincinv, special.betainc)
    )
    x = float(inverse(a, b, max(tail, 0.0)))
    if tail <= 0 or abs(forward(a, b, x) - tail) <= 1e-9 * tail:
        return x
    # SciPy's inverse can be far off when one shape dwarfs the other.
    return _bisect(lambda point: bool(forward(a, b, point) > tail) != upper, 1.0, steps=90)


def _bisect(past: Callable[[float], bool], high: float, steps: int = 52) -> float:
    """Where `past` turns true, between zero and `high`."""
    low = 0.0
    for _ in range(steps):
        middle = (low + high) / 2
        if middle in (low, high):
            break
        low, high = (low, middle) if past(middle) else (middle, high)
    return (low + high) / 2 if low else 0.0
