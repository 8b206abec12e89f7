"""A parameter that is no coefficient or effect, such as sigma, lambda or a group's SD."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stanreg._probability.distributions import Distribution
from stanreg._probability.links import Identity, Link, Log, Logit
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Hyperparameter:
    """Its prior is on the standardised scale, and is cut off at its bounds.

    Its free value, which can be any real number, is the link of its distance from the lower bound,
    as a share of its range if that ends. Under a flat prior it is then uniform.
    """

    name: str
    prior: Distribution
    lower_bound: float = 0.0
    relative_to_sigma: bool = False  # the prior is on its ratio to sigma
    is_probability: bool = False  # or a correlation: it is at most 1

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower_bound))

    @property
    def upper_bound(self) -> float:
        return 1.0 if self.is_probability else np.inf

    @property
    def link(self) -> Link:
        if self.is_probability:
            return Logit()
        return Log() if self.bounded else Identity()

    @cached_property
    def prior_median(self) -> float:
        """Roughly, for a search to start from."""
        return float(np.median(np.abs(self.sample(np.random.default_rng(0), 201))))

    def value(self, free: Any) -> Any:
        return self._width * self.link.inverse(free) + (self.lower_bound if self.bounded else 0)

    def free(self, value: Any) -> Any:
        return self.link.apply((value - (self.lower_bound if self.bounded else 0)) / self._width)

    def log_density(self, free: Any) -> Array:
        """The log prior density of the free value, up to a constant."""
        if self.is_probability and self.lower_bound:
            return self.prior.log_density(self.value(free)) + Distribution().log_density_of_logit(
                free
            )
        if self.is_probability:
            return self.prior.log_density_of_logit(free)
        if self.lower_bound == 0:
            return self.prior.log_density_of_log(free)
        log_jacobian = free if self.bounded else 0
        return self.prior.log_density(self.value(free)) + log_jacobian

    def sample(self, rng: Rng, size: int) -> Array:
        if self._is_uniform:
            return rng.uniform(self.lower_bound, 1, size)
        draws = self.prior.sample(rng, size)
        while (outside := (draws < self.lower_bound) | (draws > self.upper_bound)).any():
            draws[outside] = self.prior.sample(rng, int(outside.sum()))
        return draws

    def statement(self) -> Statement:
        line = self.prior.statement(self.name, self.lower_bound, self.upper_bound)
        if self._is_uniform:
            return replace(
                line, distribution="Uniform", arguments=(f"{self.lower_bound:g}", "1"), note=""
            )
        return line

    @property
    def _width(self) -> float:
        return 1 - self.lower_bound if self.is_probability else 1

    @property
    def _is_uniform(self) -> bool:
        return self.is_probability and self.prior == Distribution()


@dataclass(frozen=True)
class StandardDeviation(Hyperparameter):
    """That of a latent block, as inference has it: |unit * sinh(free)|.

    Its logarithm would have a long tail towards zero. Here zero is an ordinary point.
    """

    unit: float = 1.0

    def value(self, free: Any) -> Any:
        return np.abs(self.unit * np.sinh(free))

    def free(self, value: Any) -> Any:
        return np.arcsinh(value / self.unit)

    def log_density(self, free: Any) -> Array:
        return self.prior.log_density(self.value(free)) + np.log(self.unit * np.cosh(free))
