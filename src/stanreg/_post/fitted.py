"""Everything that a fit is, as a plain record."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._draws.diagnostics import Diagnostics, convergence, diagnose, worst_mixed
from stanreg._errors import ModelError, check_integer
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_WORST_OF_A_KIND = 3


@dataclass(frozen=True)
class Provenance:
    """How a fit was made: the arguments that its model does not hold, the sampler, the versions."""

    program: str
    stan_program: str
    sampler: dict[str, Any]
    warmup: int | None
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Model
    draws: Draws  # in the user's units
    chains: int
    sampler: Mapping[str, Array]  # its statistics by ArviZ's names, chains by draws
    seed: int
    provenance: Provenance
    frame: pd.DataFrame | None  # the rows and columns that were used
    n_rows: int
    n_observations: float | None  # what counts add up to, if the rows have them and it is known
    cautions: tuple[str, ...]  # on what the data cannot determine
    doubts: tuple[str, ...]  # on parts of the posterior that the draws miss

    @cached_property
    def values(self) -> Array:
        """Chains by draws by the model's parameters."""
        return self.model.table(self.draws).reshape(self.chains, -1, len(self.model.parameters))

    @cached_property
    def convergence(self) -> Array:
        return convergence(self.values)

    @cached_property
    def convergence_of_effects(self) -> Array:
        """Of those of the groups' effects and the smooths' coefficients that mix worst."""
        tables = [np.zeros((0, 3))]
        for block in self.model.latent_blocks:
            values = self.draws[block.name].reshape(*self.values.shape[:2], -1)
            tables.append(convergence(values[:, :, worst_mixed(values, _WORST_OF_A_KIND)]))
        return np.vstack(tables)

    @property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.convergence, self.sampler, self.doubts, self.convergence_of_effects)

    @property
    def data(self) -> pd.DataFrame:
        if self.frame is None:
            raise ModelError(
                "This needs the fitted rows, and the fit was saved without its data, or was made "
                "on Dask. It can still predict new rows, and average with over='levels'."
            )
        return self.frame

    @property
    def weights(self) -> Array:
        """Each fitted row's weight in the log likelihood."""
        return self.model.design.rows(self.data, outcome=False).weights

    def rng(self, seed: int | None = None) -> Rng:
        """By default from the fit's own seed, in a stream apart from the sampler's."""
        return np.random.default_rng(
            [self.seed, 2] if seed is None else check_integer("seed", seed, 0)
        )

    def problem(self) -> Problem:
        return Problem.of(self.model, self.data)

    def require_likelihood(self, purpose: str) -> None:
        if design := self.model.design.roles.sampling_design:
            raise ModelError(
                f"{purpose} needs draws from a true posterior. Under {design} they are "
                "rescaled to the sampling design's variance, so report credible intervals instead."
            )
