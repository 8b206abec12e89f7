"""A block of a linear predictor: some columns of the design, their coefficients and their prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanreg._design.terms.population import Population
from stanreg._errors import listing, warn
from stanreg._model.draws import Draws
from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.named import Prior
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class PopulationBlock:
    name: str  # of its draws, which are draws by the columns of `terms`, in the user's units
    terms: Population
    basis: Basis
    prior: BlockPrior
    requested: Prior  # what the user asked for, of which `prior` is the result

    @property
    def standardised_name(self) -> str:
        return f"standardised_{self.name}"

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

    def contribution(self, frame: pd.DataFrame, draws: Draws) -> Callable[[slice], Array]:
        """A function from a slice of the rows to the block's part of eta, as rows by draws."""
        X, coefficients = self.matrix(frame), np.ascontiguousarray(draws[self.name].T)
        return lambda rows: X[rows] @ coefficients

    def matrix(self, frame: pd.DataFrame) -> Array:
        """For predictions."""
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
