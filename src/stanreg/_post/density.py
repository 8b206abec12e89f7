"""The modes and the density of one quantity, from its draws.

Everything is measured in ranks, so that no bandwidth has to suit both a narrow mode and a wide
one, and no mass leaks over a bound. SciPy is imported on first use, as it is slow to load.
"""

import math
import numbers
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stanreg._errors import DataError
from stanreg._types import Array

_CHANCE = 3e-4  # that a confidence bound fails, shared among the disjoint windows of a size
_ATOM = 0.1  # a value with this share of the draws is a point mass, not a rejected proposal


@dataclass(frozen=True)
class Profile:
    """The distinct draws in order, and what is known of the density at each."""

    values: Array
    counts: Array
    unit: float  # `log_density` is per this much, a power of two that keeps widths finite
    log_density: Array
    basins: list[slice]  # one for each mode
    redundancy: float  # how many draws are worth one independent draw


def check_draws(draws: object, what: str = "draws") -> Array:
    """The draws of one quantity as a flat array of floats, chain after chain."""
    if len(getattr(draws, "columns", ())) > 1:
        raise DataError(f"{what} must be of one quantity, not a table. Choose one column.")
    try:
        array = np.asarray(draws)
    except ValueError:
        raise DataError(f"{what} must be numbers, in chains of equal length.") from None
    if array.size == 0:
        raise DataError(f"{what} must hold at least one number, but there are none.")
    if array.dtype.kind not in "biuf":
        for item in array.flat:
            if array.dtype.kind != "O" or not isinstance(item, numbers.Real):
                shown = item.item() if isinstance(item, np.generic) else item
                raise DataError(f"{what} must be real numbers, not {shown!r:.60}.")
    if array.ndim > 2:
        raise DataError(
            f"{what} must be of one quantity, shaped (draw,) or (chain, draw), not {array.shape}."
        )
    flat = (draws.compressed() if isinstance(draws, np.ma.MaskedArray) else array).ravel()
    flat = flat.astype(float)
    if bad := array.size - int(np.isfinite(flat).sum()):
        raise DataError(
            f"{what} must be finite, but {bad:,} of {array.size:,} are missing (NaN) or infinite. "
            "Remove them first."
        )
    return flat


def profile(draws: Array) -> Profile:
    """Split checked draws, not all equal, at their valleys, and fit a density between those."""
    values, counts = np.unique(draws, return_counts=True)
    unit = math.ldexp(1.0, math.frexp(np.abs(values[[0, -1]]).max())[1] - 1)
    scaled, size = values / unit, draws.size
    rounded, cells = _cells(scaled, counts, unit)
    exact = (counts >= max(_ATOM * size, 5)) | (rounded and size >= 30 * values.size)
    redundancy = _autocorrelation_time(draws, np.repeat(values, counts))

    # A sampler's repeats look like narrow modes, so the search for valleys sees each only once.
    seen = counts if rounded else np.where(exact, counts, 1)
    if not rounded and not exact.all():
        repeats = counts[~exact]
        redundancy = max(redundancy, repeats @ repeats / repeats.sum())
    cuts = _valleys(_spread(scaled, seen, cells), max(redundancy * seen.sum() / size, 1.0))
    edges = np.unique([0, *np.searchsorted(scaled, cuts), values.size])
    basins = [slice(start, stop) for start, stop in pairwise(edges)]

    log_density = np.log(counts) - np.log(cells)
    for basin in basins:
        if basin.stop - basin.start > 1 and not exact[basin].all():
            points = _spread(scaled[basin], counts[basin], cells[basin])
            ranks = np.cumsum(counts[basin]) - (counts[basin] + 1) / 2
            reach = (points[3 * points.size // 4] - points[points.size // 4]) / 2
            first, final = np.searchsorted(scaled, [points[0] - reach, points[-1] + reach])
            beyond = counts[first : basin.start].sum(), counts[basin.stop : final].sum()
            fitted = -_log_spacing(points, ranks, beyond, redundancy)
            log_density[basin] = np.where(exact[basin], log_density[basin], fitted)
    return Profile(values, counts, unit, log_density - math.log(size), basins, redundancy)


def density(draws: object, cover: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """A curve (x, y) for plotting. It stops at a bound, and omits far tails outside `cover`."""
    checked = check_draws(draws)
    if checked.min() == checked.max():
        raise DataError(f"The draws all equal {checked[0]:g}, so they have no density.")
    shape = profile(checked)
    values = shape.values / shape.unit
    low, high = np.quantile(checked / shape.unit, [0.02, 0.98])
    reach = 0.6 * (high - low) or np.inf
    low, high = low - reach, high + reach
    if cover is not None:
        low, high = min(low, cover[0] / shape.unit), max(high, cover[1] / shape.unit)

    grids, heights, limits = [], [], []
    steps = np.linspace(0, 1, max(250 // len(shape.basins), 40))
    for basin in shape.basins:
        own = values[basin]
        start, stop = max(own[0], low), min(own[-1], high)
        if start > stop:
            continue
        grid = np.r_[start + steps * (stop - start), np.quantile(own, steps)]
        grids.append(np.unique(grid.clip(start, stop)))
        heights.append(np.exp(np.interp(grids[-1], own, shape.log_density[basin]).clip(max=600)))
        limits.append(np.full(grids[-1].size, 0.15 * np.ptp(np.quantile(own, [0.25, 0.75]))))
    x, limit = np.concatenate(grids), np.concatenate(limits)
    y = _blur(x, np.concatenate(heights), limit)

    # Across a stretch without draws the curve must drop, not run from one mode to the next.
    for right in np.cumsum([grid.size for grid in grids])[-2::-1]:
        if (x[right] - x[right - 1]) * y[right - 1 : right + 1].max() * checked.size > 20:
            x, y = np.insert(x, right, x[right - 1 : right + 1]), np.insert(y, right, [0, 0])
    return x * shape.unit, np.minimum(y, 1e300 * min(shape.unit, 1)) / shape.unit


def _blur(x: Array, y: Array, limit: Array) -> Array:
    """Hide the joins between basins, by a kernel that spans at most 5% of the mass."""
    if x.size < 3:
        return y
    width = np.minimum(limit, 0.05 / y)
    lengths = np.minimum(np.gradient(x), width) + 1e-300
    distance = np.abs(x[:, None] - x) / (np.minimum(width[:, None], width) + 1e-300)
    weights = np.exp(-0.5 * distance.clip(max=40) ** 2) * lengths
    return (weights * y).sum(axis=1) / weights.sum(axis=1)


def _cells(values: Array, counts: Array, unit: float) -> tuple[bool, Array]:
    """Whether the draws lie on a grid, as integers do, and the width that each value stands for."""
    gaps = np.maximum(np.diff(values), 1e-300)
    if values.size == 2:
        # Two values show no step of their own: only successive integers count as neighbours.
        return True, np.full(2, gaps[0] if gaps[0] == 1 / unit else gaps[0] / 1000)
    even = np.mean(np.abs(np.diff(gaps)) < 1e-3 * gaps[1:])
    rounded = bool(counts.max() > 1 and (even > 0.25 or counts.min() >= _ATOM * counts.sum()))
    padded = np.pad(gaps, 3, mode="edge")
    nearest = np.min([padded[shift : shift + values.size] for shift in range(6)], axis=0)
    return rounded, nearest if rounded else np.minimum(nearest, np.median(gaps))


def _spread(values: Array, counts: Array, cells: Array) -> Array:
    """The draws in order, with ties spaced evenly over their cell."""
    if counts.max() == 1:
        return values
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - (counts + 1) / 2, counts)
    return np.repeat(values, counts) + places * np.repeat(cells / counts, counts)


def _widths(lower: Array, upper: Array) -> Array:
    return np.maximum(upper - lower, np.spacing(np.abs(upper)) + 1e-300)


def _autocorrelation_time(draws: Array, ordered: Array) -> float:
    """By how much the order of the draws inflates the variance of bumps in their histogram.

    Batch means of waves in the rank measure that. The usual effective sample size would not do:
    it is near zero for chains that sit in different modes, which are then surely distinct.
    """
    head = draws[:50_000]
    rises, falls = int(np.sum(head[1:] > head[:-1])), int(np.sum(head[1:] < head[:-1]))
    if head.size < 100 or min(rises, falls) < 0.02 * max(rises, falls, 1):
        return 1.0  # sorted draws say nothing about the sampler
    length = math.isqrt(head.size)
    head = head[: head.size // length * length]
    ranks = np.searchsorted(ordered[np.arange(1, 32) * ordered.size // 32], head)
    waves = np.exp(2j * np.pi * np.outer([3, 4, 5], np.arange(32) / 32)).take(ranks, axis=1)
    between = waves.reshape(3, -1, length).mean(axis=2).var(axis=1).sum()
    return max(length * between / (waves.var(axis=1).sum() + 1e-12), 1.0)


def _valleys(points: Array, redundancy: float) -> list[float]:
    """Places where the density is surely lower than somewhere on the left and on the right.

    The mass between order statistics k apart is about Gamma(k)/n whatever the distribution,
    which bounds the mean density in windows of every size.
    """
    from scipy.special import gammainccinv, gammaincinv

    last = min(points.size - 1, 1024)
    knots = points[np.linspace(0, points.size - 1, last + 1).round().astype(int)]
    sizes = np.unique(np.geomspace(1, last, 16).astype(int))
    starts = [np.arange(0, last - size + 1, max(size // 6, 1)) for size in sizes]
    kind = np.repeat(np.arange(sizes.size), [each.size for each in starts])
    start = np.concatenate(starts)
    stop = start + sizes[kind]
    worth = sizes * (points.size - 1) / last / redundancy
    chance = _CHANCE * sizes / last
    log_width = np.log(_widths(knots[start], knots[stop]))
    least = np.log(gammaincinv(worth, chance) + 1e-300)[kind] - log_width
    most = np.log(gammainccinv(np.maximum(worth, 1), chance))[kind] - log_width
    least[sizes[kind] < max(0.004 * last, 4)] = -np.inf

    cuts, pending = [], [(0, last)]
    while pending:
        first, final = pending.pop()
        inside = np.flatnonzero((start >= first) & (stop <= final))
        before, after = np.full((2, last + 1), -np.inf)
        np.maximum.at(before, stop[inside], least[inside])
        np.maximum.at(after, start[inside], least[inside])
        before, after = np.maximum.accumulate(before), np.maximum.accumulate(after[::-1])[::-1]
        depth = np.minimum(before[start[inside]], after[stop[inside]]) - most[inside]
        if inside.size and depth.max() > 0:
            valley = inside[depth.argmax()]
            cuts.append((knots[start[valley]] + knots[stop[valley]]) / 2)
            pending += [(first, start[valley]), (stop[valley], final)]
    return cuts


def _log_spacing(points: Array, ranks: Array, beyond: tuple[int, int], redundancy: float) -> Array:
    """The log of the expected gap between neighbours at `ranks`, within one basin.

    Against the normal score of the rank this is a parabola for a normal, lognormal or flat
    density, and nearly one for most others, so the smoother penalises third differences.
    `beyond` counts the draws just past either end: a shallow valley is not the end of a tail.
    """
    from scipy.special import digamma, ndtr, ndtri, polygamma

    size = points.size
    margin = min(3 * redundancy, size / 8)
    bins = int(np.clip(1.5 * math.sqrt(size / redundancy), 4, 64 if size < 20_000 else 100))
    left, right = np.minimum(beyond, size // 4)
    total = left + size + right
    span = ndtri(max(left, margin) / total), -ndtri(max(right, margin) / total)
    inner = (ndtr(np.linspace(*span, bins)) * total - left).clip(min=0)
    step = max(int(margin), 1)
    edges = np.unique(np.r_[0, (inner / step + 1e-6).round() * step].astype(int))
    edges = np.r_[0, edges[1:][edges[1:] <= size - 1 - step], size - 1]
    gaps = np.diff(edges)
    worth = np.maximum(gaps / redundancy, 1)
    raw = np.log(_widths(points[edges[:-1]], points[edges[1:]]) / gaps)
    raw += np.log(worth) - digamma(worth)  # the log of a gamma variable is biased low
    noise = np.sqrt(polygamma(1, worth))
    middles = edges[:-1] + gaps / 2 + 0.5
    scores = ndtri((left + middles) / total)
    # A smooth curve cannot follow a cliff, as at the foot of a spike: the data then prevail.
    fitted = _smooth(scores, raw, noise).clip(raw - 3.5 * noise, raw + 3.5 * noise)
    # The outermost bins hold few draws, so they may not outdo a peak in the bulk.
    bulk = fitted[np.abs(middles / size - 0.5) < 0.48]
    if bulk.size and 0 < bulk.argmin() < bulk.size - 1:
        fitted = np.where(fitted < bulk.min(), bulk.min() + 0.01, fitted)
    if scores.size > 4:
        # Past the outermost bins, a tail that is thinning goes on thinning.
        slopes = (fitted[[0, -1]] - fitted[[1, -2]]) / np.diff(scores)[[0, -1]]
        outer = fitted[[0, -1]] + 9 * slopes.clip(0, 3)
        scores = np.r_[scores[0] - 9, scores, scores[-1] + 9]
        fitted = np.r_[outer[0], fitted, outer[1]]
    return np.interp(ndtri((left + ranks + 0.5) / total), scores, fitted)


def _smooth(x: Array, y: Array, noise: Array) -> Array:
    """Whittaker's smoother, with the penalty that has the highest marginal likelihood."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    if x.size < 7:
        return y
    differences = np.diag(noise)
    for order in (1, 2, 3):
        differences = np.diff(differences, axis=0) / (x[order:] - x[:-order])[:, None]
    differences *= np.sqrt(x[3:] - x[:-3])[:, None]
    rows = x.size - 3
    rough = (differences * (y / noise)).sum(axis=1)

    # The covariance of the differences is banded, so one factorisation serves all penalties.
    # A dense one would start BLAS threads, which on a busy machine cost 50 times the work.
    variances = np.geomspace(1e-3, 1e6, 28)
    bands = np.zeros((4, variances.size, rows))
    for lag in range(4):
        bands[lag, :, : rows - lag] = (differences[lag:] * differences[: rows - lag]).sum(axis=1)
    bands[0] += variances[:, None] + 1e-13 * bands[0]
    factor = cholesky_banded(bands.reshape(4, -1), lower=True)
    solved = cho_solve_banded((factor, True), np.tile(rough, variances.size)).reshape(-1, rows)
    deviance = (solved * rough + 2 * np.log(factor[0]).reshape(-1, rows)).sum(axis=1)
    return y - noise * (solved[deviance.argmin(), :, None] * differences).sum(axis=0)
