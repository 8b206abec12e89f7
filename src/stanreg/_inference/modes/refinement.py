"""Smooths are made as fine as their data need, in turn with the search for the mode."""

from dataclasses import replace

from stanreg._inference.modes.search import Modes, find_modes
from stanreg._model import resolution
from stanreg._model.merging import merged
from stanreg._model.problem import Problem

_MOST_ROUNDS = 4  # once one curve is found, the noise is less, and another may show


def refined(problem: Problem) -> tuple[Problem, Problem, Modes]:
    """The problem with its final smooths, its distinct rows, and what is known of its posterior."""
    modes = find_modes(distinct := merged(problem))
    have = {
        block.name: [(len(spline.knots), False) for spline in block.terms.splines]
        for block in problem.model.smooths
    }
    for _ in range(_MOST_ROUNDS if have else 0):
        fit, before = modes.laplace_fit, problem
        assert fit is not None
        free = modes.approximation.family_mode
        for block in before.model.smooths:
            coefficients = fit.theta[fit.arrangement.slices[block.name]]
            curves = resolution.curves_of(distinct, block.terms, fit.eta, free, coefficients)
            wanted = [resolution.needed(curve, block.terms) for curve in curves]
            if (shape := [(each.n_knots, each.by_spacing) for each in wanted]) != have[block.name]:
                have[block.name] = shape
                problem = replace(
                    problem, model=resolution.with_resolutions(problem, block, wanted)
                )
        if problem is before:
            break
        modes = find_modes(distinct := replace(distinct, model=problem.model))
    return problem, distinct, modes
