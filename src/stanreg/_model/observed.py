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
    censored: Array | None  # the sides of _families/censoring.py, if any row has one or an entry
    has_ones: bool  # the first column of X is all ones
    row_scale: Array | None = None  # what each row of X was multiplied by
    upper: Array | None = None  # as those of `Rows`, if any row has one
    entry: Array | None = None
    of_all_rows: Quadratic | None = None  # their sum of squares, if these are a sample

    @classmethod
    def of(
        cls, terms: Population, X: Array, rows: Rows, family: Family, scale: OutcomeScale
    ) -> "Observed":
        """X is overwritten, since it can be most of the memory in use."""
        limits = {name: each for name, each in rows.limits.items() if not np.isnan(each).all()}
        censored = rows.censored if limits or np.any(rows.censored) else None
        offset, origin, row_scale = rows.offset + scale.centre, 0 * rows.offset, None
        root = np.full(len(X), 1 / scale.shape_unit)
        if SIGMA in family.parameters:
            root = np.sqrt(rows.precision) * scale.unit / scale.sigma_unit
        factor: Array | float
        if not family.sampled_as.additive:  # under the log link, the mean is multiplied too
            offset, factor = offset + np.log(root), root
        else:
            offset, origin, factor = origin, offset, 1 / scale.unit
            if not np.allclose(root, 1, rtol=1e-12, atol=0):
                X *= root[:, None]
                factor, row_scale = root / scale.unit, root
        y, *others = (
            (family.sampled_outcome(each) - origin) * factor for each in (rows.y, *limits.values())
        )
        if isinstance(family, Hurdle) and family.sampled_as.additive:  # only its zeros may be zero
            y = np.where(rows.y == 0, 0, np.where(y == 0, 1e-100, y))
        has_ones, limits = (
            terms.intercept and row_scale is None,
            dict(zip(limits, others, strict=True)),
        )
        return cls(
            X,
            y,
            offset,
            rows.trials,
            rows.weights,
            censored,
            has_ones,
            row_scale,
            limits.get("upper"),
            limits.get("entry"),
        )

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
