"""A model with its rows, on the standardised scale: what inference solves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from stanreg._algebra.quadratic import Quadratic
from stanreg._families.family import SIGMA, AdditiveNoise, Family, Point
from stanreg._model.model import Model
from stanreg._model.observed import Observed
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.scalar import Scalar
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Problem:
    """The population terms add X @ theta to eta, and theta has the distributions of `prior`."""

    model: Model
    observed: Observed
    frame: pd.DataFrame

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def prior(self) -> BlockPrior:
        return self.model.population.prior

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.model.population.basis.size

    @property
    def n_observations(self) -> float:
        return float(self.observed.weights.sum())

    @property
    def sigma(self) -> Scalar | None:
        return next((s for s in self.model.family_scalars if s.name == SIGMA.name), None)

    @property
    def additive(self) -> bool:
        return isinstance(self.family, AdditiveNoise)

    @property
    def conjugate(self) -> bool:
        """Whether the likelihood is that of linear regression with an unknown sigma."""
        return self.family.quadratic_likelihood and self.sigma is not None

    def scaled(self, columns: Array) -> Array:
        """More columns of the design, with each row multiplied as those of X are."""
        row_scale = self.observed.row_scale
        return columns if row_scale is None else columns * row_scale[:, None]

    @cached_property
    def X(self) -> Array:
        """The standardised design. The Gaussian family does without it."""
        return self.observed.X @ self.model.population.basis.matrix

    @cached_property
    def quadratic(self) -> Quadratic:
        """The sum of squares as a function of theta."""
        return self.observed.quadratic.in_basis(self.model.population.basis.matrix)

    def eta(self, theta: Array) -> Array:
        return self.observed.offset + self.X @ theta

    def point(self, eta: Array, free: Any) -> Point:
        """Where the family is evaluated, given the free values of its scalars."""
        scalars = zip(self.model.family_scalars, free, strict=True)
        values = {scalar.name: scalar.value(each) for scalar, each in scalars}
        if self.model.design.roles.se:  # the rows are in units of their standard errors
            values[SIGMA.name] = 1.0
        return {"eta": eta, "trials": self.observed.trials, **values}

    def log_densities(self, eta: Array, free: Any) -> Array:
        """Of one observation of each row."""
        return self.family.log_density(self.observed.y, self.point(eta, free))

    def log_likelihood(self, eta: Array, free: Any) -> float:
        return float(self.observed.weights @ self.log_densities(eta, free))

    def scores(self, eta: Array, free: Any) -> Array:
        """The derivative of each of `log_densities` in its eta, by central differences."""
        step = 1e-3 * self.point(eta, free).get(SIGMA.name, 1.0)
        above, below = self.log_densities(eta + step, free), self.log_densities(eta - step, free)
        return (above - below) / (2 * step)
