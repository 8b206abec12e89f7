"""What every part of a fit's front shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from stanreg._api.posterior import Posterior
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted
from stanreg._post.groups import OWN, Grouping
from stanreg._types import Array

Values: TypeAlias = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class FitBase(Posterior):
    _fitted: Fitted
    _partitioned: Any = None  # the Dask table that it was fitted on, which is not saved

    def __getstate__(self) -> dict[str, Any]:
        """A Dask table can hold all its rows, and neither a pickle nor a worker has need of it."""
        return vars(self) | {"_partitioned": None}

    @property
    def _model(self) -> Model:
        return self._fitted.model

    @property
    def _convergence(self) -> Array:
        return self._fitted.convergence

    def _of_effects(self) -> Array:
        return self._fitted.convergence_of_effects

    def _doubts(self) -> tuple[str, ...]:
        return self._fitted.doubts

    def _rows(
        self, new: Any, outcome: bool = False, noise: bool = False, grouping: Grouping = OWN
    ) -> pd.DataFrame:
        if new is None:
            return self._fitted.data
        return self._model.design.conform(new, outcome, noise, grouping.needs_ids)
