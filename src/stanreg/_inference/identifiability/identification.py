"""What the data cannot determine: refused if the posterior is improper, and named otherwise."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import Quadratic
from stanreg._algebra.rank import ROUNDING, ColumnSpace
from stanreg._errors import ExactFitError, ModelError, listing
from stanreg._families.zeros import ZERO
from stanreg._inference.identifiability.undetermined import (
    Columns,
    columns_of_mean,
    separated_in_mean,
)
from stanreg._model.problem import Problem
from stanreg._types import Array

_IMPROPER = "With flat priors the posterior is improper"
_REMEDY = "Use a proper prior, such as prior='weak' or prior='ridge'."

# Whether there are more columns than rows, and if not, those that are collinear and separated.
Diagnosis: TypeAlias = tuple[bool, list[str], list[str]]


@dataclass(frozen=True)
class Caution:
    """A sentence for the printed fit. It is `expected` if the user has no need of a warning too."""

    text: str
    expected: bool = False


def identify(problem: Problem) -> list[Caution]:
    """Refuse an improper posterior, and say which estimates rest on the prior alone."""
    terms = problem.model.population.terms
    columns = columns_of_mean(problem, terms.plain.reported)
    wide, collinear, separated = _diagnose(problem, columns)
    if not problem.prior.proper:
        _refuse_flat_priors(problem, columns, (wide, collinear, separated))
    plain = problem.additive and problem.sigma and problem.uncensored.all()
    if plain and problem.n_observations >= columns.space.rank + 1:
        _refuse_exact_fit(problem, columns.space)

    blocks = problem.model.population_blocks
    cautions = [Caution(block.terms.note_on_empty) for block in blocks if block.terms.empty]
    seen = set(np.unique(problem.observed.y).tolist()) if problem.model.cut_names else None
    if seen and (unseen := [c for k, c in enumerate(problem.model.categories) if k not in seen]):
        text = f"No row has {listing(unseen)}. The scale keeps every point that was declared."
        cautions.append(Caution(text, expected=True))
    if wide:
        text = (
            f"The data cannot determine {len(columns.names):,} coefficients from "
            f"{np.count_nonzero(problem.observed.trials):,} rows, so all the estimates lean on the "
            "prior."
        )
        cautions.append(Caution(text, expected=problem.prior.shrinkage is not None))
    for block in blocks[1:]:
        columns = Columns(
            block.terms.matrix(problem.frame), block.terms.reported, block.terms.coefficients, False
        )
        collinear = collinear + columns.collinear
        if block.parameter == ZERO.name:
            is_zero = problem.observed.y == 0
            separated = separated + columns.separated(
                2.0 * is_zero - 1, np.ones(len(is_zero), bool)
            )
    if collinear:
        text = (
            f"The data cannot determine {listing(collinear)}: their columns are exactly collinear, "
            "so only the prior divides the effect among them."
        )
        cautions.append(Caution(text))
    if separated:
        text = (
            f"The data cannot determine the size of {listing(separated)}: there is perfect "
            "separation, as when a level has no events, so only the prior sets a limit to it."
        )
        cautions.append(Caution(text))
    return cautions


def fits_exactly(problem: Problem, space: ColumnSpace | None = None) -> bool:
    quadratic, scale = _reported_quadratic(problem), problem.model.outcome_scale
    centre_size = np.sqrt(problem.n_observations) * abs(scale.centre) / scale.unit
    size = float(np.linalg.norm(quadratic.rows[:, -1]) + centre_size)
    return (space or ColumnSpace.of(quadratic.R)).fits_exactly(quadratic, size)


def refuse_ties(problem: Problem, exact: Array, in_intervals: float = 0) -> None:
    """For the Student-t family, given rows that one regression fits exactly.

    With k such observations in d dimensions, and m others, the posterior density goes as
    sigma**(d - k + nu m) near sigma = 0. nu reaches down to 1, so it is improper if k - d > m.
    Observations that lie in intervals are among the others.
    """
    weights = problem.observed.weights
    tied, others = weights[exact].sum(), weights[~exact].sum() + in_intervals
    if tied > others and tied - np.linalg.matrix_rank(problem.mean_X[exact]) >= others + 1:
        _refuse_as_tied(problem, exact)


def refuse_ties_within_groups(problem: Problem, codes: Array) -> None:
    """The same where each level's own intercept can fit its commonest outcome."""
    rows = pd.DataFrame({"level": codes, "y": problem.observed.y, "w": problem.observed.weights})
    alike = rows.groupby(["level", "y"])["w"].transform("sum")
    commonest = rows["y"].to_numpy()[alike.groupby(codes).transform("idxmax")]
    exact = (rows["y"] == commonest).to_numpy()
    if rows["w"][exact].sum() - len(np.unique(codes)) >= rows["w"][~exact].sum() + 1:
        _refuse_as_tied(problem, exact)


def _refuse_as_tied(problem: Problem, exact: Array) -> None:
    tied, others = (problem.observed.weights[rows].sum() for rows in (exact, ~exact))
    scale, y = problem.model.outcome_scale, problem.observed.y[exact]
    plain = np.ptp(y) == 0 and not problem.model.design.offsets
    what = f"are tied at {round(scale.centre + scale.unit * y[0], 10) + 0:g}" if plain else ""
    raise ModelError(
        f"The posterior is improper: {tied:g} of the {tied + others:g} outcomes "
        f"{what or 'are tied, or lie exactly on one regression line'}. The Student-t family takes "
        "the rest for outliers, so sigma goes to zero. Use family='ordinal' for ratings, or "
        "family='negative_binomial' for counts."
    )


def _reported_quadratic(problem: Problem) -> Quadratic:
    """In the user's own columns, but for those of empty interactions."""
    return problem.observed.quadratic.keeping(problem.model.population.terms.reported)


def _diagnose(problem: Problem, columns: Columns) -> Diagnosis:
    if np.count_nonzero(problem.observed.trials) < len(columns.names):
        return True, [], []
    return False, columns.collinear, separated_in_mean(problem, columns)


def _refuse_flat_priors(problem: Problem, columns: Columns, diagnosis: Diagnosis) -> None:
    """Only the columns that have a flat prior count."""
    terms, chosen = problem.model.population.terms, problem.prior.chosen
    if chosen:
        is_chosen = (
            np.isin(terms.names, list(chosen)).reshape(problem.model.n_targets, -1).all(axis=0)
        )
        if not (kept := columns.kept & ~is_chosen).any():
            return
        columns = columns_of_mean(problem, kept)
        diagnosis = _diagnose(problem, columns)
    wide, collinear, separated = diagnosis
    n_coefficients, n = len(columns.names), problem.observed.weights[problem.two_sided].sum()
    # Under its flat prior, sigma needs two observations of its own.
    flat_sigma = problem.sigma and problem.sigma.name not in problem.model.chosen
    if wide or (flat_sigma and n <= n_coefficients + 1):
        rows = min(n, len(problem.observed.y)) if wide else n
        raise ModelError(
            f"{_IMPROPER}: too few rows ({rows:g}) for {n_coefficients} coefficients. {_REMEDY}"
        )
    if collinear:
        raise ModelError(
            f"{_IMPROPER}: the columns {listing(collinear)} are exactly collinear. Drop one of "
            f"them. Or: {_REMEDY}"
        )
    if separated:
        raise ModelError(
            f"{_IMPROPER}: there is perfect separation, so the coefficients of "
            f"{listing(separated)} can grow without bound. {_REMEDY}"
        )


def _refuse_exact_fit(problem: Problem, space: ColumnSpace) -> None:
    if fits_exactly(problem, space):
        y, name = problem.observed.y, problem.model.design.outcome.name
        constant = np.ptp(y) <= ROUNDING * max(np.abs(y).max(), 1e-300)
        cause = "is constant" if constant else "is a perfect fit of the predictors"
        raise ExactFitError(
            f"The posterior is improper: the outcome {name!r} {cause}, so sigma goes to zero. "
            "Check for a predictor that was computed from the outcome, or for repeated rows."
        )
