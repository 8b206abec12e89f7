"""How likely one column is to hold a sum or a mean of its other values by chance, or by design."""

import math
from typing import NamedTuple

import numpy as np

from stanreg._types import Array

_DIGITS = 7  # that a program which adds up in single precision gets right
LONGEST_GROUP = 5_000  # rows under one subtotal
SAMPLE = 200
_PEAK = math.sqrt(2 * math.pi)  # a normal density is at most 1 / (_PEAK * SD)


class Claims(NamedTuple):
    """Each `row` sums up the other rows from `start` to before `stop`."""

    row: Array
    start: Array
    stop: Array
    rivals: Array  # how many rows could as well have matched by chance


def chances(values: Array, step: float, claims: Claims) -> tuple[Array, Array]:
    """For each claim, the chance of so close a sum and so close a mean. A miss is infinite."""
    first = claims.start.min()
    part = values[first : max(claims.stop.max(), claims.row.max() + 1)]
    present = np.isfinite(part)
    part = np.where(present, part, 0)
    row, start, stop = claims.row - first, claims.start - first, claims.stop - first
    ends = np.union1d(start, stop)
    start_end, stop_end = np.searchsorted(ends, start), np.searchsorted(ends, stop)

    def over_block(terms: Array) -> Array:
        # Most blocks are long and few, so the terms are added up between their ends first.
        between = np.add.reduceat(terms[: ends[-1]], ends[:-1], dtype=float)
        running = np.concatenate([[0], np.cumsum(between)])
        return running[stop_end] - running[start_end] - np.where(row < stop, terms[row], 0)

    count, total = over_block(present), over_block(part)
    mean = total / count
    sd = np.sqrt(np.maximum(over_block(part**2) - total * mean, 0) / (count - 1))
    value = part[row]
    last_digit = _last_digit(value)
    width = np.where(_is_multiple(value, step), step, last_digit)

    # A total of figures that were each rounded misses by a few steps.
    miss = np.abs(value - total)
    allowed = last_digit / 2 + np.minimum(step * np.sqrt(count), 1e-3 * np.abs(total))
    as_sum = (2 * miss + width) / (_PEAK * np.maximum(np.abs(total), sd * np.sqrt(count)))
    as_sum /= np.where(np.abs(total) > sd * count / 2, count, 1)  # it also stands above the rest
    as_sum = np.where(over_block(part != 0) < 2, 1, as_sum)
    as_sum = np.where(miss <= allowed, as_sum, np.inf)

    miss = np.abs(value - mean)
    as_mean = np.fmin((2 * miss + width) / (_PEAK * sd), 1)
    as_mean = np.where(miss <= 0.501 * last_digit, as_mean, np.inf)
    # Zero is the sum and the mean of many a column by design.
    least = np.where(value == 0, 1, 0)
    return np.maximum(as_sum, least), np.maximum(as_mean, least)


def _last_digit(values: Array) -> Array:
    """The worth of each value's last digit: 0.01 for 2.25, and 1 for a whole number."""
    finest = 10.0 ** (np.floor(np.log10(np.abs(values))) - _DIGITS + 1)
    digit = np.where(values == np.round(values), 1, finest)
    for places in range(1, _DIGITS):
        unit = np.minimum(finest * 10.0**places, 1)
        digit = np.where(_is_multiple(values, unit), unit, digit)
    return digit


def _is_multiple(values: Array, unit: Array | float) -> Array:
    return np.abs(values / unit - np.round(values / unit)) < 1e-6


def spacing(values: Array) -> float:
    """The spacing of the values that a column can take, such as 0.01, 1 or 250."""
    sample = values[:LONGEST_GROUP]
    sample = sample[np.isfinite(sample) & (sample != 0)][:SAMPLE]
    if not len(sample):
        return 1.0
    unit = float(np.quantile(_last_digit(sample), 0.4, method="higher"))
    multiples = np.round(sample[_is_multiple(sample, unit)] / unit)
    multiples = multiples[np.abs(multiples) < 2**62].astype(np.int64)
    return unit * max(1, int(np.gcd.reduce(multiples)))


def continues_a_sequence(values: Array, row: int) -> bool:
    """Whether the row and two beside it are equally spaced, or each a multiple of the last."""
    for start in range(max(row - 2, 0), min(row, len(values) - 3) + 1):
        a, b, c = values[start : start + 3]
        if math.isclose(b - a, c - b, rel_tol=1e-6) or (b and math.isclose(a * c, b * b)):
            return True
    return False


def is_symmetric(values: Array, step: float) -> bool:
    """Whether the values mirror each other about their mean, as a design's do about its centre."""
    ordered = np.sort(values[np.isfinite(values)])
    return len(ordered) > 2 and bool(np.ptp(ordered + ordered[::-1]) <= 1.001 * step)


def has_extra_digits(values: Array, step: float, row: int, block: Array) -> bool:
    """Whether the row alone lies between the column's steps, as 38.6 does among whole numbers."""
    others = values[block]
    on_steps = _is_multiple(others[np.isfinite(others)], step).all()
    return bool(on_steps and not _is_multiple(values[row], step))


def stands_out(values: Array, row: int, block: Array) -> bool:
    """Whether the block's values all have the row's sign, so that their sum exceeds each."""
    signed = values[block] * np.sign(values[row])
    return bool(np.nanmin(signed) >= 0)


def follows_from(values: Array, others: list[Array], block: Array) -> bool:
    """Whether a column is a linear function of others, so that it matches whenever they do."""
    if not others:
        return False
    sample = np.column_stack([column[block[:SAMPLE]] for column in [*others, values]])
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) > len(others) + 1 and np.ptp(sample[:, -1]):
        sample = sample - sample.mean(axis=0)
    elif len(sample) <= len(others):  # so few rows fit any function, so only copies count
        return any(np.array_equal(column, sample[:, -1]) for column in sample.T[:-1])
    X, y = sample[:, :-1], sample[:, -1]
    residuals = y - X @ np.linalg.lstsq(X, y)[0]
    return bool(np.abs(residuals).max() <= 1e-4 * np.abs(y).max())
