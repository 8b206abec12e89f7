"""A parameter that is a single number, such as sigma or the ridge's lambda."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stanreg._probability.distributions import Distribution
from stanreg._probability.links import Identity, Link, Log
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Scalar:
    """Its prior is on the standardised scale, and is cut off at `lower_bound`.

    Its free value, which can be any real number, is the link of its distance from that bound.
    """

    name: str
    prior: Distribution
    lower_bound: float = 0.0
    relative_to_sigma: bool = False  # the prior is on its ratio to sigma

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower_bound))

    @property
    def link(self) -> Link:
        return Log() if self.bounded else Identity()

    def value(self, free: Any) -> Any:
        return self.link.inverse(free) + (self.lower_bound if self.bounded else 0)

    def free(self, value: Any) -> Any:
        return self.link.apply(value - (self.lower_bound if self.bounded else 0))

    def log_density(self, free: Any) -> Array:
        """The log prior density of the free value, up to a constant."""
        if self.lower_bound == 0:
            return self.prior.log_density_of_log(free)
        log_jacobian = free if self.bounded else 0
        return self.prior.log_density(self.value(free)) + log_jacobian

    def sample(self, rng: Rng, size: int) -> Array:
        draws = self.prior.sample(rng, size)
        while (low := draws < self.lower_bound).any():
            draws[low] = self.prior.sample(rng, int(low.sum()))
        return draws

    def statement(self) -> Statement:
        return self.prior.statement(self.name, self.lower_bound)
