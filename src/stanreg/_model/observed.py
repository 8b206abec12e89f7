"""The fitted rows on the standardised scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._design.design import Rows
from stanreg._design.terms.population import Population
from stanreg._families.family import SIGMA, Family
from stanreg._families.zeros import Hurdle
from stanreg._model.model import Model
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Observed:
    """The outcome is standardised, and the design is still in the user's columns, without targets.

    With additive noise, the offset is taken from y. Where there is a sigma, each row is multiplied
    by the root of its precision, so that all rows have the same one.
    """

    X: Array
    y: Array
    offset: Array
    trials: Array
    weights: Array
    censored: Array | None  # -1 on the left and 1 on the right, if any row is
    has_ones: bool  # the first column of X is all ones
    row_scale: Array | None = None  # what each row of X was multiplied by
    of_all_rows: Quadratic | None = None  # their sum of squares, if these are a sample

    @classmethod
    def of(
        cls, terms: Population, X: Array, rows: Rows, family: Family, scale: OutcomeScale
    ) -> "Observed":
        """X is overwritten, since it can be most of the memory in use."""
        censored = rows.censored if np.any(rows.censored) else None
        offset, y = rows.offset + scale.centre, family.sampled_outcome(rows.y)
        observed = cls(X, y, offset, rows.trials, rows.weights, censored, terms.intercept)
        if SIGMA not in family.parameters:
            return observed
        root = np.sqrt(rows.precision) * scale.unit / scale.sigma_unit
        if not family.sampled_as.additive:  # under the log link, the mean is multiplied too
            return replace(observed, y=y * root, offset=offset + np.log(root))
        y = (y - offset) / scale.unit
        if isinstance(family, Hurdle):  # only the hurdle's zeros may be zero
            y = np.where(rows.y == 0, 0, np.where(y == 0, 1e-100, y))
        observed = replace(observed, y=y, offset=np.zeros(len(y)))
        if np.allclose(root, 1, rtol=1e-12, atol=0):
            return observed
        X *= root[:, None]
        return replace(observed, y=y * root, has_ones=False, row_scale=root)

    @classmethod
    def again(cls, model: Model, frame: pd.DataFrame) -> "Observed":
        """From the rows that a fit has kept."""
        terms = model.population.terms.plain
        rows = model.rows(frame)
        observed = cls.of(terms, terms.matrix(frame), rows, model.family, model.outcome_scale)
        if model.design.outcomes:  # each has a centre of its own
            return replace(observed, y=observed.y - observed.X @ model.population.basis.origin)
        return observed

    @property
    def typical_row_scale(self) -> float:
        return 1.0 if self.row_scale is None else float(np.mean(self.row_scale**2) ** 0.5)

    @cached_property
    def quadratic(self) -> Quadratic:
        """The sum of squares, in which a row counts as its observations."""
        if self.of_all_rows is not None:
            return self.of_all_rows
        return reduce_rows(self.X, self.y, self.weights * self.trials, self.has_ones)

    @property
    def column_means(self) -> Array:
        """If the first is the intercept's."""
        return self.quadratic.R[0] / self.quadratic.R[0, 0]

    def take(self, rows: Array | slice) -> "Observed":
        by_row: dict[str, Any] = {
            n: v[rows] for n, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **by_row, of_all_rows=None)
