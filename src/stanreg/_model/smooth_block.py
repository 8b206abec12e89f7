"""A smooth as a block: a line, and a penalised remainder whose size is learned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanreg._design.terms.smooth import Smooth
from stanreg._model.draws import Draws
from stanreg._probability.distributions import Distribution
from stanreg._probability.scalar import Scalar
from stanreg._types import Array, Rng


@dataclass(frozen=True, eq=False)
class SmoothBlock:
    """Its draws are its coefficients, under `name`, and its standard deviations."""

    terms: Smooth
    line_prior: Distribution  # on the standardised scale, as are the scalars' priors
    scalars: tuple[Scalar, ...]  # a standard deviation for each of `terms.penalised`
    unit: float  # the size, in the user's units, of a standardised value of one
    chosen: Mapping[str, Distribution]  # priors that the user gave, in the user's units

    @property
    def name(self) -> str:
        return self.terms.name

    @property
    def standardised_name(self) -> str:
        return f"standardised_{self.name}"

    @property
    def parameters(self) -> list[str]:
        return [scalar.name for scalar in self.scalars]

    def in_user_units(self, standard: Draws) -> Draws:
        sds = {name: self.unit * standard[name] for name in self.parameters}
        return sds | {self.name: self.unit * standard[self.standardised_name]}

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """On the standardised scale."""
        draws = {scalar.name: scalar.sample(rng, size) for scalar in self.scalars}
        theta = self.line_prior.sample(rng, (size, len(self.terms.names)))
        for sd, columns in zip(draws.values(), self.terms.penalised.values(), strict=True):
            theta[:, columns] = sd[:, None] * rng.standard_normal((size, len(columns)))
        return draws | {self.standardised_name: theta}

    def contribution(self, frame: pd.DataFrame, draws: Draws) -> Callable[[slice], Array]:
        """A function from a slice of the rows to the block's part of eta, as rows by draws."""
        X, coefficients = self.matrix(frame), np.ascontiguousarray(draws[self.name].T)
        return lambda rows: X[rows] @ coefficients

    def matrix(self, frame: pd.DataFrame) -> Array:
        return self.terms.matrix(frame)
