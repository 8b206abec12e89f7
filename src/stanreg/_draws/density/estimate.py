"""The density at each draw, and the basin of each mode."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from stanreg._draws.density.antimodes import antimodes
from stanreg._draws.density.autocorrelation import autocorrelation_time
from stanreg._draws.density.spacings import log_spacing
from stanreg._draws.density.ties import DistinctDraws, tally
from stanreg._types import Array


@dataclass(frozen=True)
class DensityEstimate:
    """The distinct draws in order, and what is known of the density at each."""

    values: Array
    counts: Array
    unit: float  # `log_density` is per this much, a power of two that keeps widths finite
    log_density: Array
    basins: list[slice]  # of `values`, one for each mode
    autocorrelation_time: float  # how many draws are worth one independent draw


def estimate_density(draws: Array) -> DensityEstimate:
    """Split checked draws, not all equal, at their antimodes, and fit a density between those."""
    values, counts = np.unique(draws, return_counts=True)
    unit = _power_of_two_below(np.abs(values[[0, -1]]).max())
    sample = tally(values / unit, counts, integer_step=1 / unit)
    atoms = sample.atoms()

    tau = autocorrelation_time(draws, np.repeat(values, counts))
    if not sample.on_grid and not atoms.all():
        # Repeats lose information in whatever order they come: Kish's design effect for weights.
        repeats = counts[~atoms]
        tau = max(tau, repeats @ repeats / repeats.sum())
    basins = _basins(sample, atoms, tau)

    # Draws per unit length: the count over the cell for an atom, and otherwise 1 / spacing.
    log_intensity = np.log(counts) - np.log(sample.cell_widths)
    for basin in basins:
        if basin.stop - basin.start > 1 and not atoms[basin].all():
            smooth = _smooth_log_intensity(sample, basin, tau)
            log_intensity[basin] = np.where(atoms[basin], log_intensity[basin], smooth)
    return DensityEstimate(values, counts, unit, log_intensity - math.log(draws.size), basins, tau)


def _power_of_two_below(value: float) -> float:
    _, exponent = math.frexp(value)
    return math.ldexp(1.0, exponent - 1)


def _basins(sample: DistinctDraws, atoms: Array, tau: float) -> list[slice]:
    """The stretches between antimodes. `tau` is the autocorrelation time."""
    # A sampler's repeats look like narrow modes, so the search sees each only once.
    thinned = (
        sample if sample.on_grid else replace(sample, counts=np.where(atoms, sample.counts, 1))
    )
    thinned_tau = max(tau * thinned.counts.sum() / sample.counts.sum(), 1.0)
    cuts = antimodes(thinned.order_statistics(), thinned_tau)
    edges = np.unique([0, *np.searchsorted(sample.values, cuts), sample.values.size])
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _smooth_log_intensity(sample: DistinctDraws, basin: slice, tau: float) -> Array:
    ordered = sample[basin].order_statistics()
    # The neighbours are the draws of other basins within half an interquartile range of this one.
    half_iqr = (ordered[3 * ordered.size // 4] - ordered[ordered.size // 4]) / 2
    first, last = np.searchsorted(sample.values, [ordered[0] - half_iqr, ordered[-1] + half_iqr])
    neighbours = sample.counts[first : basin.start].sum(), sample.counts[basin.stop : last].sum()
    return -log_spacing(ordered, sample[basin].mid_ranks(), neighbours, tau)
