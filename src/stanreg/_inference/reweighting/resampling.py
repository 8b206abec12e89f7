"""The rule by which importance weights are accepted, and the resampling that applies them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._post.psis import smoothed_tails
from stanreg._types import Array, Rng

LEAST_EFFICIENCY = 0.7
MOST_PARETO_K = 0.4
# Pareto k tells of the weights' shape, whatever their size. Where even the largest is within this
# factor of their mean, a tail of any shape moves too little mass to matter.
HARMLESS_WEIGHT = 1.5
_LEAST_DRAWS_FOR_K = 100


@dataclass(frozen=True)
class Verdict:
    efficiency: float  # the share of the draws that the weighted ones are worth
    pareto_k: float
    largest_weight: float  # over the mean

    @classmethod
    def on(cls, log_weights: Array) -> "Verdict":
        if not np.isfinite(log_weights).all():
            return cls(0.0, np.inf, np.inf)
        weights = np.exp(log_weights - log_weights.max())
        k = smoothed_tails(weights[None])[2][0] if len(weights) >= _LEAST_DRAWS_FOR_K else np.inf
        efficiency = weights.mean() ** 2 / np.mean(weights**2)
        return cls(float(efficiency), float(k), float(1 / weights.mean()))

    @property
    def accepted(self) -> bool:
        """High efficiency alone can hide one skewed direction, which shows in the weights' tail."""
        light_tail = self.pareto_k <= MOST_PARETO_K or self.largest_weight <= HARMLESS_WEIGHT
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
