"""The block of population terms: some columns of the design, their coefficients and their prior."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.terms.population import Population
from stanreg._errors import listing, warn
from stanreg._model.blocks.block import Block, of_parameter
from stanreg._model.draws import Draws
from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.named import Prior
from stanreg._probability.distributions import LocationScale, Normal
from stanreg._probability.statement import number
from stanreg._types import Array, Rng


@dataclass(frozen=True, eq=False)
class PopulationBlock(Block):
    """Its draws are by the columns of `terms`."""

    terms: Population
    basis: Basis
    prior: BlockPrior
    requested: Prior  # what the user asked for, of which `prior` is the result

    @property
    def name(self) -> str:
        return of_parameter(self.parameter, "coefficient")

    @property
    def parameters(self) -> list[str]:
        return self.terms.coefficients

    @property
    def given_priors(self) -> Collection[str]:
        return self.prior.chosen

    @property
    def slope_units(self) -> dict[str, float]:
        """By name, the size in the user's units of a standardised slope of one."""
        columns = np.flatnonzero(self.terms.reported & ~self.terms.is_intercept).tolist()
        units = (float(np.linalg.norm(self.basis.loadings(column)[1])) for column in columns)
        return dict(zip(self.terms.slopes, units, strict=True))

    def in_user_units(self, standard: Draws) -> Draws:
        theta = standard[self.standardised_name]
        return {self.name: self.basis.to_user(theta), self.standardised_name: theta}

    def reported(self, draws: Draws) -> Array:
        return draws[self.name][:, self.terms.reported] if self.terms.empty else draws[self.name]

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        return {self.standardised_name: self.prior.sample(rng, standard, size)}

    def log_prior(self, draws: Draws) -> Any:
        theta, places = draws[self.standardised_name], np.flatnonzero(self.prior.is_unshrunk)
        return sum(self.prior.coefficients[k].log_density(theta[:, k]) for k in places.tolist())

    def restated_priors(self) -> list[str]:
        return [self._restated(column) for column in np.flatnonzero(self.terms.reported).tolist()]

    def matrix(self, frame: pd.DataFrame) -> Array:
        X = self.terms.matrix(frame)
        if self.terms.empty:
            self._warn_of_empty_cells(X)
        return X

    def _warn_of_empty_cells(self, X: Array) -> None:
        reached = [j for j in np.flatnonzero(~self.terms.reported).tolist() if X[:, j].any()]
        if reached:
            has_prior = len(self.basis.loadings(reached[0])[0]) > 0
            consequence = "take them from the prior" if has_prior else "take them to be zero"
            names = listing(self.terms.names[j] for j in reached)
            warn(f"No fitted row told of {names}. These predictions {consequence}.")

    def is_approximate(self, column: int) -> bool:
        """Whether the prior is that of a sum which has no name. A sum of like normals is normal."""
        places = self._parts(column)[0]
        all_normal = all(type(self.prior.coefficients[place]) is Normal for place in places)
        return len(places) > 1 and not all_normal

    def _parts(self, column: int) -> tuple[Array, Array]:
        """The intercept's prior is given where it is stated: at the predictors' means."""
        places, loadings = self.basis.loadings(column)
        if self.terms.is_intercept[column] and (own := places < self.prior.n_intercepts).any():
            return places[own], loadings[own]
        return places, loadings

    def _restated(self, column: int) -> str:
        """A sum gets the shape of its widest part, and the root of the sum of the squared
        scales."""
        prior, (places, loadings) = self.prior, self._parts(column)
        if chosen := prior.chosen.get(self.terms.names[column]):
            return chosen.prior.statement("beta").with_bounds()
        scales = np.abs(loadings) * prior.scale[places]
        widest = places[np.argmax(scales)]
        distribution = prior.coefficients[widest]
        if not isinstance(distribution, LocationScale):
            return distribution.name
        location = self.basis.origin[column] + loadings @ prior.location[places]
        scale = number(float(np.linalg.norm(scales)))
        if prior.shrinkage and widest >= prior.unshrunk:
            scale += f" {prior.shrinkage.symbol}"
        df = [number(prior.df[widest])] if prior.is_student_t[widest] else []
        text = f"{distribution.name}({', '.join([*df, number(location + 0.0), scale])})"
        return f"about {text}" if self.is_approximate(column) else text
