"""A model of several outcomes. Its priors are learned with those side by side, as targets of the
terms, and it is fitted with them stacked, as visits whose residuals have a free covariance."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import check_visits
from stanreg._design.design import MEAN, Column, Design, Terms
from stanreg._design.outcomes import Outcomes
from stanreg._design.terms.smooth import Smooth
from stanreg._design.terms.variable import Variable
from stanreg._families.family import Family
from stanreg._model.model import Model
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.problem import Problem
from stanreg._model.standardising import Standardised, standardised
from stanreg._priors.named import Prior
from stanreg._priors.spread import mean_and_sd
from stanreg._types import Array


def side_by_side(
    design: Design, family: Family, prior: Prior | None, frame: pd.DataFrame, X: Array
) -> tuple[Design, Standardised]:
    """`prior` is None if nothing is to be standardised."""
    outcomes = _outcomes(design)
    sizes = standardised(design, family, prior, frame, X, design.rows(frame, outcome=False))
    of_outcomes = np.array([[0.0], [1.0]]).repeat(len(outcomes.names), axis=1)
    if sizes.standardiser:
        seen = (y[~np.isnan(y)] for y in outcomes.values(frame).T)
        of_outcomes = np.transpose(
            [mean_and_sd(y, np.ones(len(y)), sizes.standardiser.intercept) for y in seen]
        )
    blocks = tuple(each for terms in design.blocks[MEAN] for each in _for_each(terms, outcomes))
    design = replace(design, blocks={MEAN: blocks}, series=outcomes.series)
    return design, replace(sizes, scale=OutcomeScale(), of_outcomes=of_outcomes)


def unit_of(design: Design, indicator: Variable, units: Any) -> float:
    return float(units[_outcomes(design).indicators.index(indicator)])


def stacked(model: Model, frame: pd.DataFrame) -> Problem:
    design, outcomes, predictor = (
        model.design,
        _outcomes(model.design),
        model.linear_predictors[MEAN],
    )
    long = outcomes.stacked(frame, with_values=True, are_new=False).dropna()
    check_visits(outcomes.series, long, "outcomes", "rows")
    population = replace(predictor.population, terms=outcomes.spread(design.population))
    latent = tuple(
        replace(block, terms=replace(block.terms, terms=outcomes.spread(block.terms.terms)))
        if block in model.groups
        else block
        for block in predictor.latent
    )
    predictor, names = (
        replace(predictor, population=population, latent=latent),
        list(outcomes.names),
    )
    design = replace(
        design,
        outcome=outcomes.joint,
        blocks={MEAN: tuple(block.terms for block in predictor.blocks)},
        columns=design.columns | {outcomes.column: Column(True, names[0], names, True, False)},
    )
    return Problem.of(replace(model, design=design, linear_predictors={MEAN: predictor}), long)


def _for_each(terms: Terms, outcomes: Outcomes) -> list[Terms]:
    """Each outcome has a smooth to itself, in its own unit."""
    if isinstance(terms, Smooth):
        return [
            replace(terms, name=f"{each.name}~{terms.name}", where=each)
            for each in outcomes.indicators
        ]
    return [terms.for_targets(outcomes.names)]


def _outcomes(design: Design) -> Outcomes:
    assert design.outcomes is not None
    return design.outcomes
