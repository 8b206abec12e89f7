"""The rule by which importance weights are accepted, and the resampling that applies them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._draws.diagnostics import relative_efficiency
from stanreg._draws.psis import smoothed_tails
from stanreg._types import Array, Rng

LEAST_EFFICIENCY = 0.7
MOST_PARETO_K = 0.4
# Pareto k tells of the weights' shape, whatever their size, and is near 0.4 for any cubic log
# weight, however slight. So it may reach the usual limit if the large weights hold little mass:
# less than the Monte Carlo error of a 2.5% tail in 4,000 draws. With none, it does not matter.
LARGE_WEIGHT, HARMLESS_MASS, USUAL_PARETO_K = 1.5, 0.0025, 0.7
_LEAST_DRAWS_FOR_K = 100


@dataclass(frozen=True)
class WeightDiagnostics:
    efficiency: float  # the share of the draws that the weighted ones are worth
    pareto_k: float
    excess_mass: float  # the share of all weight that lies above LARGE_WEIGHT times the mean

    @classmethod
    def on(cls, log_weights: Array, chains: int = 1) -> "WeightDiagnostics":
        if not np.isfinite(log_weights).all():
            return cls(0.0, np.inf, np.inf)
        weights = np.exp(log_weights - log_weights.max())
        k = np.inf
        if len(weights) >= _LEAST_DRAWS_FOR_K:
            r_eff = relative_efficiency(weights.reshape(chains, -1, 1))
            k = smoothed_tails(weights[None], r_eff)[2][0]
        efficiency = weights.mean() ** 2 / np.mean(weights**2)
        excess = np.maximum(weights / weights.mean() - LARGE_WEIGHT, 0).mean()
        return cls(float(efficiency), float(k), float(excess))

    @property
    def accepted(self) -> bool:
        """High efficiency alone can hide one skewed direction, which shows in the weights' tail."""
        most_k = USUAL_PARETO_K if self.excess_mass <= HARMLESS_MASS else MOST_PARETO_K
        light_tail = self.pareto_k <= most_k or self.excess_mass == 0
        return self.efficiency >= LEAST_EFFICIENCY and light_tail


def systematic_resample(log_weights: Array, chains: int, rng: Rng) -> Array:
    """Positions of draws, each about as often as its weight says.

    Each chain is resampled on its own and stays in order, so that R-hat and ESS see the repeats.
    """
    by_chain = special.softmax(log_weights.reshape(chains, -1), axis=1)
    draws, chosen = by_chain.shape[1], []
    for chain, weights in enumerate(by_chain):
        marks = (np.arange(draws) + rng.random()) / draws
        chosen.append(
            chain * draws + np.minimum(np.searchsorted(weights.cumsum(), marks), draws - 1)
        )
    return np.concatenate(chosen)


def resampled_statistics(
    statistics: Mapping[str, Array], log_weights: Array, chosen: Array
) -> dict[str, Array]:
    """The sampler's statistics, chains by draws, at the `chosen` draws and for the true density.

    A divergence tells of the sampler, whatever its draw's weight. So the mark of one whose draw is
    dropped passes to the next draw that is kept, and a repeat of a draw does not repeat its mark.
    """
    shape = statistics["lp"].shape
    of_chosen = {name: values.ravel()[chosen] for name, values in statistics.items()}
    of_chosen["lp"] = of_chosen["lp"] + (log_weights - log_weights.mean())[chosen]
    diverged = np.flatnonzero(statistics["diverging"])
    last_of_chain = (diverged // shape[1] + 1) * shape[1] - 1
    of_chosen["diverging"] = np.zeros(len(chosen), dtype=bool)
    of_chosen["diverging"][np.minimum(np.searchsorted(chosen, diverged), last_of_chain)] = True
    return {name: values.reshape(shape) for name, values in of_chosen.items()}
