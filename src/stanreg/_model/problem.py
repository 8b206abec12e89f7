"""A model with its rows, on the standardised scale: what inference solves."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic
from stanreg._design.design import MEAN
from stanreg._design.terms.targets import long_format
from stanreg._errors import ModelError
from stanreg._families.categories import Categorical
from stanreg._families.censoring import BETWEEN, log_likelihood
from stanreg._families.family import SIGMA, Family, Point
from stanreg._model.blocks.block import Block, LatentBlock
from stanreg._model.blocks.population import PopulationBlock
from stanreg._model.draws import Draws, count
from stanreg._model.model import Model
from stanreg._model.observed import Observed
from stanreg._parallel import Result, map_blocks
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Array

_CELLS_IN_A_PART, _LEAST_ROWS_IN_A_PART = 500_000, 500
_SAMPLED_ROWS, _SAMPLED_PER_COEFFICIENT = 10_000, 50


class RowSource(Protocol):
    """Rows that are not in this process. They come as typed frames without gaps."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_observations(self) -> float: ...

    def total(
        self,
        function: Callable[[pd.DataFrame], Result],
        combine: Callable[[Result, Result], Result],
    ) -> Result: ...


@dataclass(frozen=True, eq=False)
class Problem:
    """The population terms add X @ theta to eta, and theta has the distributions of `prior`.

    theta has the coefficients of any auxiliary parameters' formulas, and then the mean's. eta and X
    are in the long format: a row has `n_etas` consecutive entries, first the mean's and then one
    for each such formula. `free` are always the free values of `auxiliary`.

    With a `source`, `observed` and `frame` hold only a sample, and whatever would compute on their
    rows refuses. All the rows are then reached by `total`, `gather` and `quadratic`.
    """

    model: Model
    observed: Observed
    frame: pd.DataFrame
    source: RowSource | None = None

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> "Problem":
        """From rows that a fit has kept."""
        return cls(model, Observed.again(model, frame), frame)

    @cached_property
    def family(self) -> Family:
        return self.model.family.sampled_as

    @property
    def auxiliary(self) -> tuple[Hyperparameter, ...]:
        return self.model.auxiliary

    @cached_property
    def slices(self) -> dict[PopulationBlock, slice]:
        """Of theta."""
        mean, *others = self.model.population_blocks
        ends = pairwise(accumulate((block.basis.size for block in [*others, mean]), initial=0))
        return {block: slice(*pair) for block, pair in zip([*others, mean], ends, strict=True)}

    @property
    def of_mean(self) -> slice:
        return self.slices[self.model.population]

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.of_mean.stop

    @cached_property
    def prior(self) -> BlockPrior:
        """The coefficients that come before the mean's are never shrunk, as intercepts are not."""
        prior, first = self.model.population.prior, self.of_mean.start
        return replace(
            prior,
            coefficients=[each for block in self.slices for each in block.prior.coefficients],
            n_intercepts=first + prior.n_intercepts,
            chosen={n: replace(each, place=first + each.place) for n, each in prior.chosen.items()},
        )

    @cached_property
    def n_etas(self) -> int:
        return self.model.n_targets + len(self.model.predicted)

    @property
    def n_rows(self) -> int:
        return self.source.n_rows if self.source else len(self.observed.y)

    @property
    def n_observations(self) -> float:
        return self.source.n_observations if self.source else float(self.observed.weights.sum())

    @property
    def sigma(self) -> Hyperparameter | None:
        """If it is unknown, and the same for all rows."""
        return next((s for s in self.model.auxiliary if s.name == SIGMA.name), None)

    @property
    def additive(self) -> bool:
        return self.family.additive

    @property
    def orthogonal(self) -> bool:
        """Whether the estimates of the mean and of the auxiliary parameters are unrelated."""
        return self.family.orthogonal and self.observed.censored is None

    @property
    def gaussian(self) -> bool:
        """Whether the likelihood is that of linear regression."""
        plain = self.observed.censored is None and not self.model.predicted
        return self.family.quadratic_likelihood and plain

    @property
    def conjugate(self) -> bool:
        """Whether the likelihood is that of linear regression with an unknown sigma."""
        return self.gaussian and self.sigma is not None

    @cached_property
    def uncensored(self) -> Array:
        """Whether each row tells of eta, and is not censored."""
        observed = self.observed
        informative = self.family.informative(observed.y, observed.trials)
        return informative if observed.censored is None else informative & (observed.censored == 0)

    @cached_property
    def two_sided(self) -> Array:
        """Whether each row is uncensored, or lies between two ends."""
        return self.uncensored | (self.observed.censored == BETWEEN)

    def of_rows(self, rows: Array | slice) -> "Problem":
        self.require_rows()
        return Problem(self.model, self.observed.take(rows), self.frame.iloc[rows])

    @property
    def has_many_rows(self) -> bool:
        """Whether it pays to look at `sample` first."""
        return bool(self.source) or self.n_rows > 3 * self._sample_size

    def sample(self) -> "Problem":
        if self.source:
            return Problem(self.model, replace(self.observed, of_all_rows=None), self.frame)
        rows = np.random.default_rng(0).choice(self.n_rows, self._sample_size, replace=False)
        return self.of_rows(np.sort(rows))

    @property
    def _sample_size(self) -> int:
        return max(_SAMPLED_ROWS, _SAMPLED_PER_COEFFICIENT * self.size)

    def parts(self) -> Iterator["Problem"]:
        most = max(_CELLS_IN_A_PART // (self.size * self.n_etas), _LEAST_ROWS_IN_A_PART)
        # The parts do not depend on the number of cores, and so neither does any rounding.
        least = _LEAST_ROWS_IN_A_PART * max(len(self.auxiliary) // 2, 1)  # each slows every call
        count = min(max(-(-self.n_rows // most), 8), -(-self.n_rows // min(least, most)))
        ends = np.linspace(0, self.n_rows, count + 1).astype(int)
        return (self.of_rows(slice(*pair)) for pair in pairwise(ends))

    def total(
        self,
        function: Callable[["Problem"], Result],
        combine: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Its values for the parts of the rows, combined in their order. All the cores work."""
        if not self.source:
            return reduce(combine, map_blocks(function, self.parts()))
        model = self.model

        def of_partition(frame: pd.DataFrame) -> Result:  # the partitions are spread over the cores
            with np.errstate(all="ignore"):
                return reduce(combine, map(function, Problem.of(model, frame).parts()))

        return self.source.total(of_partition, combine)

    def gather(self, wanted: Callable[["Problem"], Array]) -> "Problem":
        """The rows that `wanted` marks in each part."""
        if self.source:
            frames = self.total(lambda part: [part.frame.iloc[np.flatnonzero(wanted(part))].copy()])
            return Problem.of(self.model, pd.concat(frames))
        return self.of_rows(np.flatnonzero(np.concatenate(self.total(lambda part: [wanted(part)]))))

    def require_rows(self, reason: str = "This step computes on single rows.") -> None:
        """Refuse, unless every row is at hand. `reason` says why that is needed."""
        if self.source:
            raise ModelError(
                f"{reason} That needs all the rows in one process, and they are on Dask. Simplify "
                "the model, or pass data.compute() or a sample of the rows."
            )

    def placed(self, block: Block, columns: Array) -> Array:
        """A block's columns in the long format. The mean's rows are multiplied as `observed`
        has."""
        if block.parameter == MEAN and self.observed.row_scale is not None:
            columns = columns * self.observed.row_scale[:, None]
        return self._in_place(block.parameter, columns)

    def unit_of(self, block: LatentBlock) -> float:
        """In eta, of a standardised value of one. That differs only among several outcomes."""
        return block.unit / self.model.outcome_scale.unit if block.parameter == MEAN else 1.0

    def long(self, by_row: Array) -> Array:
        """Each row's value for each of its etas."""
        return by_row if self.n_etas == 1 else np.repeat(by_row, self.n_etas, axis=0)

    def etas_of(self, parameter: str) -> slice:
        """Among those of a row."""
        place = list(self.model.linear_predictors).index(parameter)
        return slice(place, place + self.model.n_targets)

    @cached_property
    def mean_X(self) -> Array:
        """The standardised design of the mean alone."""
        self.require_rows()
        return (
            long_format(self.observed.X, self.model.n_targets) @ self.model.population.basis.matrix
        )

    @cached_property
    def X(self) -> Array:
        """The standardised design. The Gaussian family does without it."""
        others = [
            self._in_place(block.parameter, X) for block, X in self._auxiliary_designs.items()
        ]
        return np.hstack([*others, self._in_place(MEAN, self.mean_X)]) if others else self.mean_X

    @cached_property
    def offset(self) -> Array:
        by_target = np.repeat(self.observed.offset, self.model.n_targets)
        return self._in_place(MEAN, by_target[:, None])[:, 0]

    @cached_property
    def quadratic(self) -> Quadratic:
        """The sum of squares as a function of the mean's coefficients."""
        return self.observed.quadratic.in_basis(self.model.population.basis.matrix)

    def eta(self, theta: Array) -> Array:
        self.require_rows()
        coefficients = self.model.population.basis.matrix @ theta[self.of_mean]
        mean = self.observed.X @ coefficients.reshape(self.model.n_targets, -1).T
        others = (X @ theta[self.slices[block]] for block, X in self._auxiliary_designs.items())
        return self.offset + np.column_stack([mean, *others]).ravel()

    def noise(self, free: Array) -> float:
        """The value of `sigma`, or 1. The coefficients' standard errors are in proportion to it."""
        sigma = self.sigma
        return float(sigma.value(free[self.auxiliary.index(sigma)])) if sigma else 1.0

    def point(self, eta: Array, free: Array, rows: slice = slice(None)) -> Point:
        """Where the family is evaluated in some `rows`. eta and `free` may be by draws too."""
        at = {each.name: each.value(x) for each, x in zip(self.auxiliary, free, strict=True)}
        if self.model.design.roles.se or self.model.residuals:  # the rows' own SDs are elsewhere
            at.setdefault(SIGMA.name, 1.0)
        etas = eta.reshape(-1, self.n_etas, *eta.shape[1:]).swapaxes(0, 1)
        for each, x in zip(self.model.predicted, etas[1:], strict=False):
            at[each.name] = each.value(x)
        mean = etas if isinstance(self.family, Categorical) else etas[0]
        by_row = {
            "trials": self.observed.trials,
            "upper": self.observed.upper,
            "entry": self.observed.entry,
        }
        return {"eta": mean, **at} | {
            name: _like(eta, each[rows]) for name, each in by_row.items() if each is not None
        }

    def log_densities(self, eta: Array, free: Array, rows: slice = slice(None)) -> Array:
        """Of one observation of each row."""
        y, censored = _like(eta, self.observed.y[rows]), self.observed.censored
        sides = None if censored is None else censored[rows]
        return log_likelihood(self.family, y, sides, self.point(eta, free, rows))

    def log_likelihood(self, eta: Array, free: Array) -> float:
        return float(self.observed.weights @ self.log_densities(eta, free))

    def auxiliary_log_prior(self, free: Any, intercept: Any = 0.0) -> Any:
        """`free` may be by draws too. A prior of cuts needs the intercept."""
        pairs = list(zip(self.auxiliary, free, strict=True))
        total = sum(each.log_density(x) for each, x in pairs)
        at = {each.name: each.value(x) for each, x in pairs} if self.family.joint else {}
        return total + self.family.joint_log_prior(intercept, at)

    def theta_of(self, standard: Draws) -> Array:
        return np.hstack([standard[block.standardised_name] for block in self.slices])

    def free_of(self, standard: Draws) -> Array:
        columns = (each.free(standard[each.name]) for each in self.auxiliary)
        return np.column_stack([np.zeros((count(standard), 0)), *columns])

    def named(self, thetas: Array) -> dict[str, Array]:
        """Draws of theta, as the model names them."""
        return {block.standardised_name: thetas[:, own] for block, own in self.slices.items()}

    @cached_property
    def _auxiliary_designs(self) -> dict[PopulationBlock, Array]:
        blocks = self.model.population_blocks[1:]
        return {block: block.terms.matrix(self.frame) @ block.basis.matrix for block in blocks}

    def _in_place(self, parameter: str, columns: Array) -> Array:
        if not self.model.predicted:
            return columns
        long = np.zeros((len(columns), self.n_etas, columns.shape[1]))
        long[:, self.etas_of(parameter)] = columns[:, None]
        return long.reshape(-1, columns.shape[1])


def _like(eta: Array, by_row: Array) -> Array:
    return by_row if eta.ndim == 1 else by_row[:, None]
