"""How fine a smooth's basis must be.

Each curve is fitted again on its own to its partial residuals, with more knots and under either
penalty, and those fits are compared by their marginal likelihoods.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanreg._design.bases.penalised_spline import (
    distinct_values,
    learn_penalised_spline,
    quantile_knots,
    spectrum_of,
)
from stanreg._design.design import MEAN, observations
from stanreg._design.formula.special_terms import MOST_KNOTS
from stanreg._design.terms.smooth import Smooth
from stanreg._model.model import Model
from stanreg._model.problem import Problem
from stanreg._model.smooth_block import SmoothBlock
from stanreg._types import Array

_MOST_LEARNED_COLUMNS = 640  # of one smooth, over its levels and the outcome's categories
# A basis that is far too coarse gains nothing from being twice as fine. So this many knots are
# always tried, and all are if the residuals of neighbours agree by this many standard errors.
_ALWAYS_TRIED, _WAVY = 80, 4
_UNEVEN = 10  # the ratio of the widest piece to the narrowest, from which the penalties differ
CLEAR_GAIN = 2.5  # in log marginal likelihood


@dataclass(frozen=True)
class Resolution:
    n_knots: int
    by_spacing: bool  # of the penalty
    log_evidence: float


@dataclass(frozen=True)
class PartialFit:
    """One curve's working residuals and fitted values, as rows by a row's linear predictors."""

    x: Array
    residuals: Array
    fitted: Array
    weights: Array
    n_observations: float | None  # None if the family fixes the residuals' variance
    n_knots: int  # that it has

    def resolutions(self, most_knots: int) -> Iterator[Resolution]:
        """From its own number of knots, doubling while that may gain."""
        distinct, n_knots, best = distinct_values(self.x), self.n_knots, -np.inf
        most_knots = min(most_knots, len(distinct))
        while True:
            knots = quantile_knots(distinct, n_knots)
            uneven = np.diff(knots).max() > _UNEVEN * np.diff(knots).min()
            found = [
                Resolution(n_knots, by_spacing, self._log_evidence(knots, by_spacing))
                for by_spacing in (False, True)[: 1 + uneven]
            ]
            yield from found
            evidence = max(each.log_evidence for each in found)
            gains = n_knots < _ALWAYS_TRIED or evidence > best + CLEAR_GAIN or self._is_wavy
            if n_knots >= most_knots or not gains:
                return
            n_knots, best = min(2 * n_knots, most_knots), max(best, evidence)

    @cached_property
    def _is_wavy(self) -> bool:
        in_order = (self.residuals * np.sqrt(self.weights))[np.argsort(self.x)]
        products = in_order[1:] * in_order[:-1]
        return bool(products.sum() > _WAVY * np.linalg.norm(products))

    def _log_evidence(self, knots: Array, by_spacing: bool) -> float:
        """At the best size of the wiggles, and at the best variance if that is unknown."""
        total = 0.0
        for z, weights in zip((self.fitted + self.residuals).T, self.weights.T, strict=True):
            spectrum = spectrum_of(self.x, z, weights, knots, by_spacing)
            log_sizes = np.arange(-3, 30, 0.2) - np.log(spectrum.d.max())
            half_log_det, squares = spectrum.marginal(log_sizes)
            if self.n_observations:
                squares = (self.n_observations - 2) * np.log(squares + 1e-12 * squares[0])
            total += np.max(-half_log_det - 0.5 * squares)
        return total


def curves_of(
    problem: Problem, smooth: Smooth, eta: Array, free: Array, coefficients: Array
) -> list[PartialFit]:
    """At a fit whose linear predictor is `eta`. All is on the standardised scale."""
    observed, shape = problem.observed, (problem.n_rows, problem.n_etas)
    with np.errstate(all="ignore"):
        information, scores = problem.information(eta, free), problem.scores(eta, free)
    information = np.einsum("nii->ni", information) if information.ndim > 1 else information
    information = np.maximum(information.reshape(shape), 1e-10)
    row_scale = problem.scaled(np.ones((problem.n_rows, 1)))
    residuals = scores.reshape(shape) / information / row_scale
    fitted = (smooth.matrix(problem.frame) @ coefficients).reshape(shape)
    weights = information * row_scale**2 * observed.weights[:, None]
    has_dispersion = bool(len(free)) and not problem.model.categories
    curves = []
    for (rows, x), spline in zip(smooth.rows_by_curve(problem.frame), smooth.splines, strict=True):
        x, rows = x[used := observed.trials[rows] > 0], rows[used]
        count = float(observed.weights[rows].sum()) if has_dispersion else None
        curves.append(
            PartialFit(x, residuals[rows], fitted[rows], weights[rows], count, len(spline.knots))
        )
    return curves


def needed(curve: PartialFit, smooth: Smooth) -> Resolution:
    share = _MOST_LEARNED_COLUMNS // len(smooth.penalised)
    return sufficient(list(curve.resolutions(min(MOST_KNOTS, share) if smooth.may_grow else 0)))


def sufficient(found: list[Resolution]) -> Resolution:
    """The first that no other clearly beats."""
    best = max(each.log_evidence for each in found)
    return next((each for each in found if each.log_evidence > best - CLEAR_GAIN), found[0])


def with_resolutions(problem: Problem, block: SmoothBlock, wanted: list[Resolution]) -> Model:
    """The problem's model, with a new spline for each curve of one smooth."""
    model, smooth, frame = problem.model, block.terms, problem.frame
    rows = model.design.rows(frame, outcome=False)
    counts, splines = observations(rows.weights, rows.trials, rows.precision), []
    for (own, x), each in zip(smooth.rows_by_curve(frame), wanted, strict=True):
        x, own = x[used := counts[own] > 0], own[used]
        knots = quantile_knots(distinct_values(x), each.n_knots)
        splines.append(learn_penalised_spline(x, counts[own], knots, each.by_spacing))
    finer = replace(
        block, terms=smooth.with_splines(splines, smooth.variable.values(frame), counts)
    )
    mean = model.linear_predictors[MEAN]
    blocks = tuple(finer if each.name == block.name else each for each in mean.blocks)
    terms = model.design.blocks | {MEAN: tuple(each.terms for each in blocks)}
    predictors = {**model.linear_predictors, MEAN: replace(mean, blocks=blocks)}
    return replace(model, design=replace(model.design, blocks=terms), linear_predictors=predictors)
