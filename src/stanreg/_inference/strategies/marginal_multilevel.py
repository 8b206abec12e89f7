"""The Gaussian family with group-level terms or smooths. The largest factor is integrated out."""

from dataclasses import replace

import numpy as np

from stanreg._algebra.quadratic import reduce_rows, triangular
from stanreg._engine.records import StanOutput
from stanreg._inference.job import Job
from stanreg._inference.modes import Landscape
from stanreg._inference.multilevel import program_data
from stanreg._inference.multilevel.effects import read_draws
from stanreg._inference.multilevel.equations import with_signs
from stanreg._inference.multilevel.program_data import MainLevels
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng


def applies(problem: Problem, landscape: Landscape) -> bool:
    return landscape.laplace_fit is not None and problem.gaussian


def job(problem: Problem, landscape: Landscape) -> Job:
    fit = landscape.laplace_fit
    assert fit is not None
    arrangement, equations, observed = fit.arrangement, fit.working.equations, problem.observed
    levels = program_data.main_levels(fit)
    multiplicity = np.ones(len(levels.information))
    if arrangement.main and not arrangement.outer:
        levels, multiplicity = _folded(levels)
    y = observed.y - arrangement.X @ arrangement.prior.location
    residual = with_signs(reduce_rows(arrangement.X, y, observed.weights).rows)
    data = program_data.multilevel_data(fit, levels) | {
        "N": len(residual),
        "residual": residual,
        "n_observations": problem.n_observations,
        "multiplicity": multiplicity,
        "outer_cross": with_signs(equations.outer_cross),
        "n_outer_gram": equations.outer_gram.nnz,
        **program_data.compressed_rows("outer_gram", equations.outer_gram),
    }

    def read(output: StanOutput, rng: Rng) -> Draws:
        def standard_normal(some: slice) -> Array:
            return rng.standard_normal((some.stop - some.start, len(equations.main_cross)))

        return read_draws(fit, output, standard_normal)

    return replace(program_data.multilevel_job("marginal_multilevel", fit, data), read=read)


def _folded(levels: MainLevels) -> tuple[MainLevels, Array]:
    """Levels with the same information enter the likelihood only by the sums of squares and
    products of their scores, which a QR factor keeps in a few rows. So their number is free."""
    n_levels, q, _ = levels.information.shape
    scores = levels.score.reshape(q, n_levels, -1).transpose(1, 0, 2).reshape(n_levels, -1)
    flat = levels.information.reshape(n_levels, -1)
    rounded = np.round(flat / np.abs(flat).max(), 14)
    _, kinds, counts = np.unique(rounded, axis=0, return_inverse=True, return_counts=True)
    alone = np.flatnonzero(counts[kinds] <= scores.shape[1])
    representatives, rows, multiplicity = [alone], [scores[alone]], [np.ones(len(alone))]
    for kind in np.flatnonzero(counts > scores.shape[1]):
        members = np.flatnonzero(kinds == kind)
        rows.append(triangular(scores[members]))
        representatives.append(members[: len(rows[-1])])
        multiplicity.append(np.full(len(rows[-1]), len(members) / len(rows[-1])))
    kept = np.concatenate(representatives)
    score = np.vstack(rows).reshape(len(kept), q, -1).transpose(1, 0, 2).reshape(len(kept) * q, -1)
    return MainLevels(levels.information[kept], score), np.concatenate(multiplicity)
