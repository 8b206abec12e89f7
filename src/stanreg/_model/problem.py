"""A model with its rows, on the standardised scale: what inference solves."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic
from stanreg._design.terms.targets import long_format
from stanreg._errors import ModelError
from stanreg._families.categories import Categorical
from stanreg._families.censoring import log_likelihood
from stanreg._families.family import SIGMA, Family, Point
from stanreg._model.model import Model
from stanreg._model.observed import Observed
from stanreg._model.own_parameters import OwnParameters
from stanreg._parallel import Result, map_blocks
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

_CELLS_IN_A_PART, _LEAST_ROWS_IN_A_PART = 500_000, 500
_SAMPLED_ROWS, _SAMPLED_PER_COEFFICIENT = 10_000, 50
_STEP = 1e-3  # of a finite difference in eta, in units of sigma where there is one
_LONGEST_RESIDUAL = 10  # of a row in a step of scoring, in the same units


@dataclass(frozen=True, eq=False)
class Problem:
    """The population terms add X @ theta to eta, and theta has the distributions of `prior`.

    `free` are always the free values of `own.scalars`. eta and X are in the long format: a
    categorical outcome has `n_etas` consecutive entries for each row.
    """

    model: Model
    observed: Observed
    frame: pd.DataFrame

    in_memory: ClassVar[bool] = True  # `observed` and `frame` hold every row

    @cached_property
    def family(self) -> Family:
        return self.model.family.sampled_as

    @cached_property
    def own(self) -> OwnParameters:
        return OwnParameters.of(self.model, self.frame)

    @property
    def prior(self) -> BlockPrior:
        return self.model.population.prior

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        """The family's, and the learned scales of the population terms."""
        return (*self.own.scalars, *self.prior.scalars)

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.model.population.basis.size

    @property
    def n_etas(self) -> int:
        return self.model.n_etas

    @property
    def n_rows(self) -> int:
        return len(self.observed.y)

    @property
    def n_observations(self) -> float:
        return float(self.observed.weights.sum())

    @property
    def sigma(self) -> Scalar | None:
        """If it is unknown, and the same for all rows."""
        return next((s for s in self.model.family_scalars if s.name == SIGMA.name), None)

    @property
    def additive(self) -> bool:
        return self.family.additive

    @property
    def gaussian(self) -> bool:
        """Whether the likelihood is that of linear regression."""
        plain = self.observed.censored is None and not self.model.parameter_blocks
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

    def of_rows(self, rows: Array | slice) -> "Problem":
        return Problem(self.model, self.observed.take(rows), self.frame.iloc[rows])

    @property
    def has_many_rows(self) -> bool:
        """Whether it pays to look at `sample` first."""
        return self.n_rows > 3 * self._sample_size

    def sample(self) -> "Problem":
        rows = np.random.default_rng(0).choice(self.n_rows, self._sample_size, replace=False)
        return self.of_rows(np.sort(rows))

    @property
    def _sample_size(self) -> int:
        return max(_SAMPLED_ROWS, _SAMPLED_PER_COEFFICIENT * self.size)

    def parts(self) -> Iterator["Problem"]:
        most = max(_CELLS_IN_A_PART // (self.size * self.n_etas), _LEAST_ROWS_IN_A_PART)
        # The parts do not depend on the number of cores, and so neither does any rounding.
        count = min(max(-(-self.n_rows // most), 8), -(-self.n_rows // _LEAST_ROWS_IN_A_PART))
        ends = np.linspace(0, self.n_rows, count + 1).astype(int)
        return (self.of_rows(slice(*pair)) for pair in pairwise(ends))

    def total(
        self,
        function: Callable[["Problem"], Result],
        combine: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Its values for the parts of the rows, combined in their order. All the cores work."""
        return reduce(combine, map_blocks(function, self.parts()))

    def gather(self, wanted: Callable[["Problem"], Array]) -> "Problem":
        """The rows that `wanted` marks in each part."""
        return self.of_rows(np.flatnonzero(np.concatenate(self.total(lambda part: [wanted(part)]))))

    def require_rows(self, reason: str) -> None:
        """Refuse, unless every row is at hand. `reason` says why that is needed."""
        if not self.in_memory:
            raise ModelError(
                f"{reason} That needs all the rows in one process, and they are on Dask. Simplify "
                "the model, or pass data.compute() or a sample of the rows."
            )

    def scaled(self, columns: Array) -> Array:
        """More columns of the design, with each row multiplied as those of X are."""
        row_scale = self.observed.row_scale
        return columns if row_scale is None else columns * row_scale[:, None]

    def long(self, by_row: Array) -> Array:
        """Each row's value for each of its etas."""
        return by_row if self.n_etas == 1 else np.repeat(by_row, self.n_etas, axis=0)

    @cached_property
    def X(self) -> Array:
        """The standardised design. The Gaussian family does without it."""
        return long_format(self.observed.X, self.n_etas) @ self.model.population.basis.matrix

    @cached_property
    def offset(self) -> Array:
        return self.long(self.observed.offset)

    @cached_property
    def quadratic(self) -> Quadratic:
        """The sum of squares as a function of theta."""
        return self.observed.quadratic.in_basis(self.model.population.basis.matrix)

    def eta(self, theta: Array) -> Array:
        coefficients = (self.model.population.basis.matrix @ theta).reshape(self.n_etas, -1)
        return self.offset + (self.observed.X @ coefficients.T).ravel()

    def noise(self, free: Array) -> float:
        """The value of `sigma`, or 1. The coefficients' standard errors are in proportion to it."""
        sigma = self.sigma
        return float(sigma.value(free[self.own.scalars.index(sigma)])) if sigma else 1.0

    def point(self, eta: Array, free: Any, nudge: Any = None) -> Point:
        """Where the family is evaluated. `nudge` adds to the free value of each parameter."""
        values = self.own.values(free, nudge)
        if self.model.design.roles.se:  # the rows are in units of their standard errors
            values[SIGMA.name] = 1.0
        if isinstance(self.family, Categorical):
            eta = eta.reshape(-1, self.n_etas).T
        return {"eta": eta, "trials": self.observed.trials, **values}

    def log_densities(self, eta: Array, free: Any, nudge: Any = None) -> Array:
        """Of one observation of each row."""
        observed = self.observed
        at = self.point(eta, free, nudge)
        return log_likelihood(self.family, observed.y, observed.censored, at)

    def log_likelihood(self, eta: Array, free: Any) -> float:
        return float(self.observed.weights @ self.log_densities(eta, free))

    def scores(self, eta: Array, free: Any, nudge: Any = None) -> Array:
        """The derivative of each of `log_densities` in its eta, by central differences."""
        at = self.point(eta, free, nudge)
        if isinstance(self.family, Categorical):
            return self.family.scores(self.observed.y, at).ravel()
        step = _STEP * at.get(SIGMA.name, 1.0)
        above, below = (self.log_densities(eta + s, free, nudge) for s in (step, -step))
        return (above - below) / (2 * step)

    def curvatures(self, eta: Array, free: Any, nudge: Any = None) -> Array:
        """Minus the derivative of each of `scores`, which may be below zero."""
        step = _STEP * self.point(eta, free, nudge).get(SIGMA.name, 1.0)
        above, at, below = (self.log_densities(eta + s, free, nudge) for s in (step, 0, -step))
        return (2 * at - above - below) / step**2

    def information(self, eta: Array, free: Any, nudge: Any = None) -> Array:
        """Of each row about its eta: the family's formula, or else the curvature made positive."""
        observed, at = self.observed, self.point(eta, free, nudge)
        formula = self.family.information(observed.y, at)
        if formula is not None and observed.censored is None:
            return formula if np.ndim(formula) else np.full(len(eta), formula)
        longest = _LONGEST_RESIDUAL * at.get(SIGMA.name, 1.0)
        least = np.abs(self.scores(eta, free, nudge)) / longest
        curvatures = np.maximum(self.curvatures(eta, free, nudge), least)
        return curvatures if formula is None else np.where(self.uncensored, formula, curvatures)
