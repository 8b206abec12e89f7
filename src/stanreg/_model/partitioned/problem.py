"""A problem whose rows stay in their partitions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from stanreg._model.model import Model
from stanreg._model.observed import Observed
from stanreg._model.problem import Problem
from stanreg._parallel import Result
from stanreg._partitions import Partitions
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class PartitionedProblem(Problem):
    """`observed` and `frame` hold only a sample, though `observed.quadratic` is that of all rows.

    The others are reached through `total` and `gather`.
    """

    partitions: Partitions  # of frames
    row_count: int
    observation_count: float

    in_memory = False

    @property
    def n_rows(self) -> int:
        return self.row_count

    @property
    def n_observations(self) -> float:
        return self.observation_count

    @property
    def has_many_rows(self) -> bool:
        return True

    def sample(self) -> Problem:
        return Problem(self.model, replace(self.observed, of_all_rows=None), self.frame)

    def total(
        self,
        function: Callable[[Problem], Result],
        combine: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        of_partition = partial(_total, model=self.model, function=function, combine=combine)
        return self.partitions.total(of_partition, combine)

    def gather(self, wanted: Callable[[Problem], Array]) -> Problem:
        frames = self.total(lambda part: [part.frame.iloc[np.flatnonzero(wanted(part))].copy()])
        return _problem(self.model, pd.concat(frames))


def _problem(model: Model, frame: pd.DataFrame) -> Problem:
    return Problem(model, Observed.again(model, frame), frame)


def _total(
    frame: pd.DataFrame,
    model: Model,
    function: Callable[[Problem], Result],
    combine: Callable[[Result, Result], Result],
) -> Result:
    """Dask spreads the partitions over the cores, so one partition takes one."""
    with np.errstate(all="ignore"):
        return reduce(combine, map(function, _problem(model, frame).parts()))
