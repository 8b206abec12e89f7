"""The fitted rows on the standardised scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._design.design import Rows
from stanreg._design.population import Population
from stanreg._families.family import AdditiveNoise, Family
from stanreg._model.model import Model, OutcomeScale
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Observed:
    """The outcome is standardised, and the design is still in the user's columns.

    With additive noise, the offset is taken from y, and each row is multiplied by the root of its
    precision, so that all rows have the same sigma.
    """

    X: Array
    y: Array
    offset: Array
    trials: Array
    weights: Array
    has_ones: bool  # the first column of X is all ones
    row_scale: Array | None = None  # what each row was multiplied by

    @classmethod
    def of(
        cls, terms: Population, X: Array, rows: Rows, family: Family, scale: OutcomeScale
    ) -> "Observed":
        """X is overwritten, since it can be most of the memory in use."""
        if not isinstance(family, AdditiveNoise):
            offset = rows.offset + scale.centre
            return cls(X, rows.y, offset, rows.trials, rows.weights, terms.intercept)
        y = (rows.y - rows.offset - scale.centre) / scale.unit
        root = np.sqrt(rows.precision) * scale.unit / scale.sigma_unit
        if np.allclose(root, 1, rtol=1e-12, atol=0):
            return cls(X, y, np.zeros(len(y)), rows.trials, rows.weights, terms.intercept)
        X *= root[:, None]
        return cls(X, y * root, np.zeros(len(y)), rows.trials, rows.weights, False, root)

    @classmethod
    def again(cls, model: Model, frame: pd.DataFrame) -> "Observed":
        """From the rows that a fit has kept."""
        terms = model.population.terms
        rows = model.rows(frame)
        return cls.of(terms, terms.matrix(frame), rows, model.family, model.outcome_scale)

    @cached_property
    def quadratic(self) -> Quadratic:
        """The sum of squares, in which a row counts as its observations."""
        return reduce_rows(self.X, self.y, self.weights * self.trials, self.has_ones)


def mean_outcome(y: Array, trials: Array, weights: Array) -> float:
    """Per trial, and nudged off 0 and 1 so that a link can take it."""
    events, total = weights @ y, weights @ trials
    return float((events + 0.5) / (total + 1) if events in (0, total) else events / total)
