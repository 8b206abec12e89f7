"""Whether the residuals bend along a predictor, or along the expected outcome.

An ordinal model must also give each category its share, whatever the predictors.
"""

import numpy as np
import pandas as pd
from scipy import special

from stanreg._algebra.rank import ColumnSpace
from stanreg._model.derivatives import Derivatives
from stanreg._model.partial_fits import partial_fits
from stanreg._post.checks.finding import MOST_PREDICTORS, SURPRISING, Finding
from stanreg._post.checks.residuals import Sample, bins, expected_outcomes, population_part
from stanreg._post.fitted import Fitted
from stanreg._text import in_formula
from stanreg._types import Array

_DEGREE = 4
_SHARE_OF_VARIANCE, _GAP_IN_SHARES = 0.004, 0.05  # the least that matter
_LEAST_EXPECTED = 5  # observations in a cell, for Pearson's test


def trend(sample: Sample, residuals: Array | None) -> Finding:
    model, frame = sample.model, sample.frame
    if residuals is None:  # for unordered categories, each one's own
        chances, y = expected_outcomes(sample), model.rows(frame).y
        columns = (np.arange(len(chances))[:, None] == y) - chances
    else:
        columns = residuals.mean(axis=1)[None]
    numbers = [name for name in model.design.predictors if not model.design.columns[name].discrete]
    axes: list[tuple[str | None, Array]] = [
        (n, frame[n].to_numpy()) for n in numbers[:MOST_PREDICTORS]
    ]
    axes += [(None, eta) for eta in population_part(sample).reshape(len(frame), -1).T]
    bends = [(*_bend(column, x), name) for name, x in axes for column in columns]
    found = [
        name
        for chance, share, name in sorted(bends, key=lambda bend: -bend[1])
        if chance * len(bends) < SURPRISING and share > _SHARE_OF_VARIANCE
    ]
    if name := next(filter(None, found), None):
        figure = "plot_lines" if residuals is None else "plot_residuals"
        return Finding(
            False,
            f"The residuals follow a curve along {name!r}, which the model misses. Try "
            f"s({in_formula(name)}), or a transform. {figure}({name!r}) shows it.",
        )
    if model.cut_names and (name := _unlike_at_the_cuts(sample)):
        return Finding(
            False,
            f"The effect of {name!r} is not the same at every cut, as an ordinal model assumes. "
            "Try family='categorical'. plot_calibration() shows it.",
        )
    if found:
        figure = "plot_calibration" if residuals is None else "plot_residuals"
        return Finding(
            False,
            "The residuals follow a curve along the expected outcome. An interaction may be "
            f"missing, or another link or family may suit. {figure}() shows it.",
        )
    return Finding(
        True, "The residuals show no curve along the predictors or the expected outcome."
    )


def too_coarse(fitted: Fitted) -> Finding | None:
    """If a smooth would fit clearly better with more knots."""
    model = fitted.model
    if not model.smooths or model.residuals:  # those can look like any fine curve
        return None
    problem, frame = fitted.problem(), fitted.data
    standard = model.standardised(fitted.draws)
    means = {name: values.mean(axis=0, keepdims=True) for name, values in fitted.draws.items()}
    eta = problem.eta(problem.theta_of(standard).mean(axis=0))
    for latent in model.latent_blocks:
        if of_rows := latent.contributions(means):
            eta += problem.placed(latent, of_rows(frame, frame)(slice(None)))[:, 0] / latent.unit
    rows = Derivatives(problem, eta, np.median(problem.free_of(standard), axis=0))
    for block in model.smooths:
        curves = partial_fits(rows, block, means[block.name][0] / block.unit)
        for basis, curve in zip(block.terms.bases, curves, strict=True):
            if reason := basis.why_too_coarse(curve, -np.log(SURPRISING)):
                return Finding(False, f"{block.name} is too coarse for its data: {reason}")
    return None


def _unlike_at_the_cuts(sample: Sample) -> str | None:
    """The predictor in whose bins the categories' shares are furthest from those expected, by
    Pearson's test, if any is far."""
    chances, y = expected_outcomes(sample), sample.model.rows(sample.frame).y
    predictors, gaps = sample.model.design.predictors[:MOST_PREDICTORS], {}
    for name in predictors:
        codes = bins(sample.frame[name], 4)
        sizes = np.bincount(codes)
        expected = np.array([np.bincount(codes, chance) for chance in chances])
        excess = np.array([np.bincount(codes, y == k) for k in range(len(chances))]) - expected
        counted = expected >= _LEAST_EXPECTED
        df = counted.sum() - counted.any(axis=0).sum() - (len(chances) - 1)
        statistic = np.sum(excess[counted] ** 2 / expected[counted])
        if df > 0 and special.chdtrc(df, statistic) * len(predictors) < SURPRISING:
            gaps[name] = np.abs(excess / sizes)[counted].max()
    return max((n for n in gaps if gaps[n] > _GAP_IN_SHARES), key=gaps.__getitem__, default=None)


def _bend(residuals: Array, x: Array) -> tuple[float, float]:
    """The p-value and the share of variance of a polynomial in x's ranks, beyond a line in x.

    The line does not count, since a prior that shrinks leaves one in the residuals.
    """
    line = np.column_stack([np.ones(len(x)), x - x.mean()])
    ranks = 2 * pd.Series(x).rank(pct=True).to_numpy() - 1
    curve = np.column_stack([line, np.polynomial.legendre.legvander(ranks, _DEGREE)[:, 1:]])
    spaces = [ColumnSpace.of(columns, 1e-8).U for columns in (line, curve)]
    of_line, of_curve = (np.sum((residuals - U @ (U.T @ residuals)) ** 2) for U in spaces)
    df = spaces[1].shape[1] - spaces[0].shape[1], len(x) - spaces[1].shape[1]
    if min(df) < 1 or of_line <= 0:
        return 1.0, 0.0
    F = (of_line - of_curve) / df[0] / max(of_curve / df[1], 1e-300)
    return float(special.fdtrc(*df, max(F, 0))), float(1 - of_curve / of_line)
