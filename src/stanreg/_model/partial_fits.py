"""Each curve of a smooth with its partial residuals, by which its basis can be judged alone."""

import numpy as np

from stanreg._design.design import MEAN
from stanreg._design.penalised.basis import PartialFit
from stanreg._model.blocks.smooth import SmoothBlock
from stanreg._model.derivatives import Derivatives
from stanreg._types import Array


def partial_fits(
    rows: Derivatives, block: SmoothBlock, coefficients: Array, worth: float = 1
) -> list[PartialFit]:
    """All is on the standardised scale. Each row is `worth` so much of an independent one."""
    problem, observed = rows.problem, rows.problem.observed
    etas, of_mean = problem.etas_of(block.parameter), block.parameter == MEAN
    with np.errstate(all="ignore"):
        information = np.maximum(np.einsum("nii->ni", rows.information)[:, etas], 1e-10)
        scores = rows.scores.reshape(problem.n_rows, -1)[:, etas]
    if not of_mean:  # one row's curvature in a spread is too noisy to divide by
        information = np.full_like(
            information, np.average(information[:, 0], weights=observed.weights)
        )
    row_scale = np.ones(problem.n_rows) if observed.row_scale is None else observed.row_scale
    counts, row_scale = (
        observed.weights * observed.trials * row_scale**2,
        row_scale[:, None] ** of_mean,
    )
    residuals, weights = (
        scores / information / row_scale,
        information * row_scale**2 * observed.weights[:, None],
    )
    fitted = (block.matrix(problem.frame) @ coefficients * problem.unit_of(block)).reshape(
        residuals.shape
    )
    has_dispersion = problem.family.has_dispersion
    has_dispersion &= not problem.model.design.roles.se or bool(len(rows.free))
    fits = []
    for some, x in block.terms.rows_by_curve(problem.frame):
        x, some = x[used := counts[some] > 0], some[used]
        count = max(worth * float(observed.weights[some].sum()), 5) if has_dispersion else None
        fits.append(
            PartialFit(x, counts[some], residuals[some], fitted[some], weights[some], count)
        )
    return fits
