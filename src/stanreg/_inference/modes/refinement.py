"""Smooths are made as fine as their data need, in turn with the search for the mode."""

from dataclasses import replace

from stanreg._design.design import observations
from stanreg._inference.modes.search import Modes, find_modes
from stanreg._model.derivatives import Derivatives
from stanreg._model.merging import merged
from stanreg._model.partial_fits import partial_fits
from stanreg._model.problem import Problem

_MOST_ROUNDS = 4  # once one curve is found, the noise is less, and another may show
_MOST_LEARNED_COLUMNS = 640  # of one smooth, over its levels and the outcome's categories


def refined(problem: Problem) -> tuple[Problem, Problem, Modes]:
    """The problem with its final smooths, its distinct rows, and what is known of its posterior."""
    modes = find_modes(distinct := merged(problem))
    for _ in range(_MOST_ROUNDS if problem.model.smooths else 0):
        fit, model = modes.laplace_fit, problem.model
        assert fit is not None
        derivatives = Derivatives(distinct, fit.eta, modes.approximation.auxiliary_mode)
        rows = model.design.rows(problem.frame, outcome=False)
        coordinates = fit.working.coordinates
        values = dict(zip(coordinates.names, coordinates.signed(fit.free), strict=False))
        worth = model.residuals.worth(values) if model.residuals else 1
        for block in problem.model.smooths:
            terms, coefficients = block.terms, fit.theta[fit.arrangement.slices[block]]
            pairs = zip(
                terms.bases, partial_fits(derivatives, block, coefficients, worth), strict=True
            )
            most = _MOST_LEARNED_COLUMNS // (len(terms.bases) * max(len(terms.targets), 1))
            if (
                bases := tuple(basis.refined(curve, most) for basis, curve in pairs)
            ) != terms.bases:
                counts = observations(rows.weights, rows.trials, rows.precision)
                finer = terms.with_bases(bases, problem.frame, counts)
                model = model.with_block(replace(block, terms=finer))
        if model is problem.model:
            break
        problem = replace(problem, model=model)
        modes = find_modes(distinct := replace(distinct, model=model))
    return problem, distinct, modes
