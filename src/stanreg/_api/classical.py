"""Classical references for a formula and a table."""

from typing import Any

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._algebra.rank import ColumnSpace
from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles
from stanreg._design.terms.population import Population
from stanreg._errors import (
    ArgumentError,
    DataError,
    FormulaError,
    ModelError,
    check_prob,
    listing,
    warn,
)
from stanreg._post import classical


def vif(formula: str, data: Any) -> pd.Series:
    """The variance inflation factor of each column of the design, infinite if it is redundant."""
    _, terms, _, quadratic = _reduced(formula, data, Roles())
    return classical.variance_inflation(terms, quadratic)


def least_squares(
    formula: str,
    data: Any,
    *,
    prob: float = 0.95,
    weights: str | None = None,
    weights_are: str | None = None,
    offset: str | None = None,
) -> pd.DataFrame:
    """Classical estimates and confidence intervals: `estimate`, `lower` and `upper` by term.

    `weights_are` is `"counts"` or `"precisions"`, as in `fit`.
    """
    if weights_are == "survey":
        raise ArgumentError(
            "least_squares takes counts or precisions. For survey weights, use fit."
        )
    design, terms, rows, quadratic = _reduced(formula, data, Roles(weights, weights_are, offset))
    names, quadratic = terms.coefficients, quadratic.keeping(terms.reported)
    if design.outcome.levels:
        raise DataError(f"The outcome {design.outcome.name!r} must be numbers.")
    if (residual_df := rows.weights.sum() - len(names)) <= 0:
        raise ModelError(f"Least squares needs more rows than its {len(names)} coefficients.")
    if redundant := np.array(names)[ColumnSpace.of(quadratic.R).collinear()].tolist():
        raise ModelError(f"The columns {listing(redundant)} are exactly collinear. Drop one.")
    table = classical.least_squares(quadratic, residual_df, check_prob(prob))
    return pd.DataFrame(table, pd.Index(names, name="term"), ["estimate", "lower", "upper"])


def _reduced(formula: str, data: Any, roles: Roles) -> tuple[Design, Population, Rows, Quadratic]:
    design, frame, X = learn_design(formula, data, roles)
    if design.outcomes:
        raise FormulaError("This takes one outcome. Call it for each.")
    if len(design.blocks[MEAN]) > 1:
        raise FormulaError(
            "Least squares and variance inflation factors have no meaning for group-level terms "
            "and smooths, whose coefficients are shrunk by a learned amount. Use fit, or write "
            "C(g) for groups and cr(x, df=4, constraints='center') for a curve."
        )
    terms, rows = design.population, design.rows(frame)
    if terms.empty:
        warn(terms.note_on_empty)
    weights = rows.weights * rows.precision
    return design, terms, rows, reduce_rows(X, rows.y - rows.offset, weights, terms.intercept)
