"""The rule by which importance weights are accepted, and the resampling that applies them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._post.psis import smoothed_tails
from stanreg._types import Array, Rng

LEAST_EFFICIENCY = 0.7
MOST_PARETO_K = 0.4
# Pareto k tells of the weights' shape, whatever their size, and is near 0.4 for any cubic log
# weight, however slight. So it may reach the usual limit if the large weights hold little mass:
# less than the Monte Carlo error of a 2.5% tail in 4,000 draws. With none, it does not matter.
LARGE_WEIGHT, HARMLESS_MASS, USUAL_PARETO_K = 1.5, 0.0025, 0.7
_LEAST_DRAWS_FOR_K = 100


@dataclass(frozen=True)
class Verdict:
    efficiency: float  # the share of the draws that the weighted ones are worth
    pareto_k: float
    excess_mass: float  # the share of all weight that lies above LARGE_WEIGHT times the mean

    @classmethod
    def on(cls, log_weights: Array) -> "Verdict":
        if not np.isfinite(log_weights).all():
            return cls(0.0, np.inf, np.inf)
        weights = np.exp(log_weights - log_weights.max())
        k = smoothed_tails(weights[None])[2][0] if len(weights) >= _LEAST_DRAWS_FOR_K else np.inf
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
