"""R-hat and effective sample sizes, as defined by Vehtari and others (2021).

They run on every fit, so they are computed here for all parameters at once: importing ArviZ takes
longer than most fits, and it loops over parameters. The tests hold the two to the same values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._types import Array

MOST_R_HAT = 1.01
LEAST_ESS = 400


@dataclass(frozen=True)
class Diagnostics:
    """Whether the draws can be trusted.

    `ok` means no divergences, every R-hat at most 1.01, and every bulk and tail ESS at least 400.
    """

    divergences: int
    max_r_hat: float
    min_ess: float

    @property
    def ok(self) -> bool:
        return not self.divergences and self.max_r_hat <= MOST_R_HAT and self.min_ess >= LEAST_ESS

    def __str__(self) -> str:
        figures = (
            f"{self.divergences:,} divergences, largest R-hat {self.max_r_hat:.3f}, "
            f"smallest bulk or tail ESS {self.min_ess:,.0f}"
        )
        if self.ok:
            return f"Sampling went well: {figures}."
        if self.divergences or not self.max_r_hat <= 1.1:
            advice = (
                "The sampler could not explore the whole posterior, so do not rely on these "
                "results. Try more informative priors, fewer terms, or standardised data."
            )
        else:
            advice = "The results are imprecise. Ask for more draws, such as draws=4000."
        return f"Sampling was unreliable: {figures}. {advice}"


def diagnose(table: Array, divergences: int) -> Diagnostics:
    """From the result of `convergence`. Constants have no R-hat, and do not count."""
    varying = table[~np.isnan(table[:, 0])]
    r_hat, ess = np.max(varying[:, 0], initial=1), np.min(varying[:, 1:], initial=np.inf)
    return Diagnostics(divergences, float(r_hat), float(ess))


def convergence(values: Array) -> Array:
    """R-hat, bulk ESS and tail ESS for each parameter of chains by draws by parameters."""
    size = values.shape[0] * (values.shape[1] // 2 * 2)
    scores = special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))

    def block(halves: Array) -> Array:
        normal, ordered = _normal_scores(halves, scores)
        low, median, high = sorted_quantiles(ordered, [0.05, 0.5, 0.95])[..., None, None]
        folded, _ = _normal_scores(np.abs(halves - median), scores)
        tail = np.fmin(_ess(halves <= low), _ess(halves <= high))
        bulk = _ess(normal)
        r_hat = np.fmax(_r_hat(normal), _r_hat(folded))
        return np.column_stack([r_hat, bulk, np.where(np.isnan(tail), bulk, tail)])

    return _by_blocks(values, block)


def monte_carlo_error(values: Array) -> Array:
    """The standard error of each parameter's mean."""
    return _by_blocks(values, lambda halves: halves.std(axis=(1, 2), ddof=1) / _ess(halves) ** 0.5)


def sorted_quantiles(ordered: Array, probs: list[float]) -> Array:
    """Probabilities by rows, from rows that are already sorted."""
    position = np.array(probs) * (ordered.shape[1] - 1)
    below, above = (
        ordered[:, np.floor(position).astype(int)],
        ordered[:, np.ceil(position).astype(int)],
    )
    return (below + (above - below) * (position % 1)).T


def _by_blocks(values: Array, statistic: Callable[[Array], Array]) -> Array:
    """Apply to parameters by half-chains by draws, a few parameters at a time."""
    half = values.shape[1] // 2
    step = max(1, 100_000 // values[..., 0].size)
    results = []
    for start in range(0, values.shape[2], step):
        part = values[:, :, start : start + step].transpose(2, 0, 1)
        halves = np.ascontiguousarray(np.concatenate([part[..., :half], part[..., -half:]], axis=1))
        with np.errstate(all="ignore"):
            result = statistic(halves)
            spread = np.ptp(halves, axis=(1, 2))
        result[~np.isfinite(spread) | (spread == 0)] = np.nan
        results.append(result)
    return np.concatenate(results)


def _normal_scores(halves: Array, scores: Array) -> tuple[Array, Array]:
    """Each draw's normal score by rank, ties sharing their mean rank, and the sorted draws."""
    flat = halves.reshape(len(halves), -1)
    order = (np.argsort(flat, axis=1) + np.arange(0, flat.size, flat.shape[1])[:, None]).ravel()
    ordered = flat.ravel()[order]
    fresh = np.r_[True, ordered[1:] != ordered[:-1]]
    fresh[:: flat.shape[1]] = True
    first = np.flatnonzero(fresh)
    length = np.diff(first, append=flat.size)
    normal = np.empty(flat.size)
    normal[order] = np.repeat(scores[2 * (first % flat.shape[1]) + length - 1], length)
    return normal.reshape(halves.shape), ordered.reshape(flat.shape)


def _r_hat(halves: Array) -> Array:
    n = halves.shape[2]
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt((n - 1) / n + halves.mean(axis=2).var(axis=1, ddof=1) / within)


def _ess(halves: Array) -> Array:
    """Geyer's initial monotone sequence, on the autocorrelation pooled over chains."""
    n, size = halves.shape[2], halves[0].size
    means = halves.mean(axis=2)
    transform = np.fft.rfft(halves - means[..., None], 2 * n)
    power = (transform.real**2 + transform.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, :n] / n
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
    rho = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / pooled
    rho[:, 0] = 1
    count = max((n - 1) // 2, 1)
    pairs = rho[:, 0 : 2 * count : 2] + rho[:, 1 : 2 * count : 2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    counted[:, -1] = False
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=counted)
    next_even = rho[np.arange(len(rho)), 2 * counted.sum(axis=1)]
    return size / np.maximum(2 * total - 1 + np.maximum(next_even, 0), 1 / np.log10(size))
