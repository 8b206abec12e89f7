"""Everything that a fit is, as a plain record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._draws.diagnostics import Diagnostics, convergence, diagnose, worst_mixed
from stanreg._errors import ModelError, check_integer
from stanreg._model.draws import Draws, select
from stanreg._model.model import Model
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_WORST_OF_A_KIND = 3
IMPUTATION = "imputation"  # among the sampler's statistics, the table that each draw was fitted to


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
    # By imputation and the row's position, the values that fill gaps. `frame` has the first's.
    filled: pd.DataFrame | None = None

    @cached_property
    def values(self) -> Array:
        """Chains by draws by the model's parameters."""
        return self.model.table(self.draws).reshape(self.chains, -1, len(self.model.parameters))

    @cached_property
    def convergence(self) -> Array:
        table = convergence(self.values)
        if self.imputation:  # across the tables, it would mean nothing
            table[:, 0] = self.imputation["r_hat"]
        return table

    @cached_property
    def convergence_of_effects(self) -> Array:
        """Of those of the groups' effects and the smooths' coefficients that mix worst."""
        joint = [self.draws[name].reshape(self.chains, -1, 1) for name in self.model.family.joint]
        tables = [
            convergence(np.dstack(joint))
            if self.model.family.horizon < np.inf
            else np.zeros((0, 3))
        ]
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

    @property
    def imputation(self) -> dict[str, Any] | None:
        """If the draws are pooled: the `tables`, the `shares` filled, and each worst `r_hat`."""
        return self.provenance.sampler.get("imputation")

    def completed(self, number: int | None) -> pd.DataFrame:
        """The rows as one imputation has them, or for None with their gaps."""
        frame = self.data.copy()
        if self.filled is None:
            return frame
        for name, cells in self.filled.loc[number or 0].items():
            cells, column = cells.dropna(), frame[name].array.copy()
            if isinstance(column, pd.Categorical):
                column = column.set_categories(
                    pd.Index(self.model.design.columns[name].span, dtype=object)
                ).copy()
            column[cells.index] = np.nan if number is None else cells.to_numpy()
            frame[name] = column
        return frame

    def by_table(self, compute: Callable[["Fitted"], Mapping[str, Array]]) -> dict[str, Array]:
        """Draws of what every completed table gives, under the draws that were fitted to it."""
        numbers, parts = self.sampler[IMPUTATION].ravel(), []
        for number in np.unique(numbers).tolist():
            draws = select(self.draws, numbers == number)
            parts.append(
                compute(
                    replace(
                        self,
                        draws=draws,
                        chains=1,
                        sampler={},
                        frame=self.completed(number),
                        filled=None,
                    )
                )
            )
        places = np.argsort(np.argsort(numbers, kind="stable"))
        return {
            name: np.concatenate([part[name] for part in parts])[places]
            for name in parts[0]
            if all(name in part for part in parts)
        }

    def rng(self, seed: int | None = None) -> Rng:
        """By default from the fit's own seed, in a stream apart from the sampler's."""
        return np.random.default_rng(
            [self.seed, 2] if seed is None else check_integer("seed", seed, 0)
        )

    def problem(self) -> Problem:
        return Problem.of(self.model, self.data)

    def require_one_table(self, purpose: str) -> None:
        if self.imputation:
            raise ModelError(
                f"{purpose} needs one table, and this fit pools several, whose filled values have "
                "seen the outcomes. Use a fit of the complete rows, or of one of fit.imputations."
            )

    def require_likelihood(self, purpose: str) -> None:
        self.require_one_table(purpose)
        if design := self.model.design.roles.sampling_design:
            raise ModelError(
                f"{purpose} needs draws from a true posterior. Under {design} they are "
                "rescaled to the sampling design's variance, so report credible intervals instead."
            )
