"""Whether draws can be trusted: R-hat and ESS (Vehtari and others 2021), and the checks of NUTS.

They run on every fit, so they are computed here for all parameters at once: importing ArviZ takes
longer than most fits, and it loops over parameters. The tests hold the two to the same values.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._errors import listing
from stanreg._types import Array

MOST_R_HAT = 1.01
MOST_R_HAT_OF_EFFECTS = 1.02  # among thousands that all mix well, some pass 1.01 by chance
LEAST_ESS = 400
_SCREENED_AT_A_TIME = 256  # parameters
_UNMIXED_R_HAT = 1.1  # above this the chains disagree, and more draws seldom help
LEAST_E_BFMI = 0.3  # Betancourt (2016), "Diagnosing suboptimal cotangent disintegrations"
# A trajectory that is cut short is still valid, so a few do no harm. Many make a random walk.
MOST_AT_MAX_DEPTH = 0.05


@dataclass(frozen=True)
class Diagnostics:
    """Whether the draws can be trusted.

    Attributes
    ----------
    divergences
        The number of divergent transitions. `ok` needs none.
    max_r_hat, min_ess
        The largest R-hat and the smallest bulk or tail ESS, of the parameters, the group-level
        effects and the smooths' coefficients. `ok` needs at most `r_hat_limit`, and at least 400.
    share_at_max_depth
        The share of draws that reached the greatest tree depth. `ok` needs at most 0.05.
    min_e_bfmi
        The smallest of the chains' E-BFMI. `ok` needs at least 0.3. This and the share are None
        where the sampler's statistics do not give them.
    doubts
        Sentences on why the results are unreliable even if the chains look well. `ok` needs none.
    r_hat_limit
        1.01, or 1.02 if only effects and smooths' coefficients are above that.
    """

    divergences: int
    max_r_hat: float
    min_ess: float
    share_at_max_depth: float | None = None
    min_e_bfmi: float | None = None
    doubts: tuple[str, ...] = ()
    r_hat_limit: float = MOST_R_HAT

    @property
    def ok(self) -> bool:
        mixed = self.max_r_hat <= self.r_hat_limit and self.min_ess >= LEAST_ESS
        return mixed and not (self.divergences or self._too_deep or self._low_e_bfmi or self.doubts)

    def __str__(self) -> str:
        figures = (
            f"{self.divergences:,} divergences, largest R-hat {self.max_r_hat:.3f}, "
            f"smallest bulk or tail ESS {self.min_ess:,.0f}"
        )
        if self.share_at_max_depth:
            figures += f", {100 * self.share_at_max_depth:.3g}% of draws at the greatest tree depth"
        if self._low_e_bfmi:
            figures += f", smallest E-BFMI {self.min_e_bfmi:.2f}"
        if self.ok:
            return f"Sampling went well: {figures}."
        return f"Sampling was unreliable: {figures}. {self._advice}"

    @property
    def _too_deep(self) -> bool:
        return (self.share_at_max_depth or 0) > MOST_AT_MAX_DEPTH

    @property
    def _low_e_bfmi(self) -> bool:
        return self.min_e_bfmi is not None and self.min_e_bfmi < LEAST_E_BFMI

    @property
    def _advice(self) -> str:
        if self.doubts:
            return " ".join(self.doubts)
        if self.divergences or self._low_e_bfmi or not self.max_r_hat <= _UNMIXED_R_HAT:
            return (
                "The sampler could not explore the whole posterior, so do not rely on these "
                "results. Try more informative priors, fewer terms, or standardised data."
            )
        if self._too_deep:
            return (
                "The sampler's paths were cut short, so it may have missed the tails. Try "
                "standardised data or a longer warm-up, or give `run` a larger max_depth."
            )
        return "The results are imprecise. Ask for more draws, such as draws=4000."


def diagnose(
    table: Array,
    sampler: Mapping[str, Array],
    doubts: Sequence[str] = (),
    of_effects: Array | None = None,
) -> Diagnostics:
    """From the results of `convergence`, and whichever of the sampler's statistics there are.

    Constants have no R-hat, and do not count.
    """
    rows = table if of_effects is None else np.vstack([table, of_effects])
    varying = rows[~np.isnan(rows[:, 0])]
    only_effects = (varying[:, 0] > MOST_R_HAT).any() and not (table[:, 0] > MOST_R_HAT).any()
    at_max_depth, energy = sampler.get("reached_max_treedepth"), sampler.get("energy")
    return Diagnostics(
        divergences=int(np.sum(sampler.get("diverging", 0))),
        max_r_hat=float(np.max(varying[:, 0], initial=1)),
        min_ess=float(np.min(varying[:, 1:], initial=np.inf)),
        share_at_max_depth=None if at_max_depth is None else float(at_max_depth.mean()),
        min_e_bfmi=None if energy is None else _min_e_bfmi(energy),
        doubts=tuple(doubts),
        r_hat_limit=MOST_R_HAT_OF_EFFECTS if only_effects else MOST_R_HAT,
    )


def undefined_draws(names: Sequence[str], values: Array) -> tuple[str, ...]:
    """A doubt about the quantities that have NaN among their draws, if there are any."""
    undefined = np.isnan(values)
    affected = [names[index] for index in np.flatnonzero(undefined.any(axis=(0, 1))).tolist()]
    if not affected:
        return ()
    by_draw = undefined.any(axis=2)
    return (
        f"In {by_draw.sum():,} of {by_draw.size:,} draws a value is not a number (NaN), so there "
        f"is no estimate or interval for {listing(affected)}.",
    )


def _min_e_bfmi(energy: Array) -> float | None:
    """How far the energy moves in one transition, relative to its variance over the chain."""
    varying = energy[np.ptp(energy, axis=1) > 0]  # a program without parameters has no energy
    if not len(varying):
        return None
    return float(np.min(np.mean(np.diff(varying) ** 2, axis=1) / varying.var(axis=1, ddof=1)))


def convergence(values: Array) -> Array:
    """R-hat, bulk ESS and tail ESS for each parameter of chains by draws by parameters."""
    size = values.shape[0] * (values.shape[1] // 2 * 2)
    scores = special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))

    def block(halves: Array) -> Array:
        halves = np.clip(halves, -1e300, 1e300)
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


def relative_efficiency(values: Array) -> float:
    """The effective sample size of a mean for each draw, on average over the parameters."""
    sizes = _by_blocks(values, _ess)
    return float(np.nanmean(sizes) / values[..., 0].size) if np.isfinite(sizes).any() else 1.0


def worst_mixed(values: Array, most: int) -> Array:
    """The few of many parameters whose halves of chains differ most, in centre or in spread, or
    whose draws follow each other most closely. This takes a hundredth of the time of R-hat."""
    if values.shape[2] <= 3 * most:
        return np.arange(values.shape[2])
    half, moments = values.shape[1] // 2, []
    for part in (chain[start : start + half] for chain in values for start in (0, half)):
        moments.append(np.empty((3, values.shape[2])))
        for start in range(0, values.shape[2], _SCREENED_AT_A_TIME):
            block = part[:, start : start + _SCREENED_AT_A_TIME]
            centred = block - (mean := block.mean(axis=0))
            products = (
                np.einsum("sj,sj->j", centred[lag:], centred[: half - lag]) for lag in (0, 1)
            )
            moments[-1][:, start : start + _SCREENED_AT_A_TIME] = mean, *products
    means, squares, lagged = np.stack(moments, axis=1)
    with np.errstate(all="ignore"):
        total = squares.sum(axis=0)
        signs = means.var(axis=0) / total, squares.std(axis=0) / total, lagged.sum(axis=0) / total
    return np.unique([np.argsort(-np.nan_to_num(sign))[:most] for sign in signs])


def sorted_quantiles(ordered: Array, probs: list[float]) -> Array:
    """Probabilities by rows, from rows that are already sorted. A row with NaN has none."""
    position = np.array(probs) * (ordered.shape[1] - 1)
    below = ordered[:, np.floor(position).astype(int)]
    above = ordered[:, np.ceil(position).astype(int)]
    with np.errstate(invalid="ignore"):
        between = below + (above - below) * (position % 1)
    quantiles = np.where(np.isinf(below) | (position % 1 == 0), below, between)
    quantiles[np.isnan(ordered[:, -1])] = np.nan  # sorting puts NaN last
    return quantiles.T


def _by_blocks(values: Array, statistic: Callable[[Array], Array]) -> Array:
    """Apply to parameters by half-chains by draws, a few parameters at a time."""
    half = values.shape[1] // 2
    step = max(1, 100_000 // values[..., 0].size)
    results = []
    for start in range(0, values.shape[2], step):
        part = np.asarray(values[:, :, start : start + step], float).transpose(2, 0, 1)
        halves = np.ascontiguousarray(np.concatenate([part[..., :half], part[..., -half:]], axis=1))
        with np.errstate(all="ignore"):
            result = statistic(halves)
        varies = halves.min(axis=(1, 2)) < halves.max(axis=(1, 2))  # false with any NaN
        result[~varies] = np.nan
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
