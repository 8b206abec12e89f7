"""Grouping factors whose every effect has many rows, under a family without a sigma.

One quadratic in all the effects is then enough. It is the likelihood of a Gaussian model with the
working weights, which Stan samples without seeing a row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stanreg._algebra.quadratic import rows_with_gram
from stanreg._engine.records import StanOutput
from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.importance.pilot import is_promising
from stanreg._inference.importance.totals import Effects, MovedRows
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.alone import rotated
from stanreg._inference.laplace.multilevel.equations import Equations, factor_slices, with_signs
from stanreg._inference.laplace.multilevel.factor import GroupFactor
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.taylor import Taylor
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import quadratic
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.effects import read_draws, sampled_variables
from stanreg._inference.programs.data.factors import eliminated_levels
from stanreg._inference.programs.job import Job
from stanreg._inference.surrogates.reweighted import may_expand
from stanreg._model.derivatives import Derivatives, WorkingRows
from stanreg._model.draws import Draws, count
from stanreg._model.problem import Problem
from stanreg._parallel import map_blocks
from stanreg._types import Array, Rng

_LEAST_ROWS_PER_EFFECT = 10
_ROWS_IN_A_PART = 512


def applies(problem: Problem, modes: Modes) -> bool:
    fit = modes.laplace_fit
    if not (fit and fit.arrangement.factors) or problem.sigma or problem.n_etas > 1:
        return False
    if {f.block for f in fit.arrangement.factors} & {f.block for f in fit.arrangement.small}:
        return False
    n_effects = sum(factor.size for factor in fit.arrangement.factors)
    many = problem.observed.weights @ problem.observed.trials >= _LEAST_ROWS_PER_EFFECT * n_effects
    return bool(many) and may_expand(problem, modes)


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    assert modes.laplace_fit is not None
    surrogate = WorkingSurrogate.of(modes.laplace_fit)
    if not is_promising(surrogate.taylor, surrogate.at_the_mode):
        return
    fit = surrogate.fit
    levels, residual = (
        eliminated_levels(fit),
        with_signs(rows_with_gram(fit.working.equations.gram)),
    )
    statistics = SufficientStatistics(levels, np.ones(len(levels.information)), residual)
    job = quadratic.multilevel_job(fit, statistics, surrogate.taylor)

    def read(output: StanOutput, rng: Rng) -> Draws:
        return job.complete(sampled_variables(output, rng), rng)

    yield replace(
        job, read=read, log_weights=surrogate.log_weights, complete=lambda draws, rng: draws
    )


@dataclass(frozen=True, eq=False)
class WorkingSurrogate:
    fit: LaplaceFit  # of the working model
    working: WorkingRows
    taylor: Taylor  # for the auxiliary parameters, on their own
    rows: MovedRows
    means: dict[GroupFactor, Array]  # of the effects, as terms by levels

    @classmethod
    def of(cls, fit: LaplaceFit) -> "WorkingSurrogate":
        arrangement, problem, size = fit.arrangement, fit.arrangement.problem, len(fit.theta)
        regular, free = Regular.of_auxiliary(problem), fit.free[: len(problem.auxiliary)]
        at = Derivatives(problem, fit.eta, free)
        rows = at.working_rows()
        model = replace(
            fit.working,
            equations=Equations.of(arrangement, rows).turned(
                fit.working.coordinates.signed(fit.free), 1
            ),
        )
        fit = replace(fit, working=model, solution=model.solve(fit.free), shift=None)
        gradient = np.r_[np.zeros(size), problem.observed.weights @ at.auxiliary_scores]
        likelihood = Expansion(0, gradient, np.pad(at.auxiliary_curvature, (size, 0)))
        root = np.pad(regular.slope(free)[:, None] * fit.root[: len(free), : len(free)], (size, 0))
        root[:size, :size] = np.linalg.inv(fit.solution.root).T
        taylor = Taylor.of(likelihood, regular, fit.theta, free, root)
        centre, means = problem.offset + arrangement.X @ fit.theta, _mean_effects(fit)
        for factor, mean in means.items():
            centre += factor.Z @ mean.ravel()
        return cls(fit, rows, taylor, MovedRows(problem, arrangement.X, centre), means)

    def at_the_mode(self, thetas: Array, frees: Array, rng: Rng) -> Array:
        """The log weights, with effects that are drawn given the SDs of the fit."""
        fit, arrangement = self.fit, self.fit.arrangement
        free = np.hstack([frees, np.tile(fit.free[frees.shape[1] :], (len(thetas), 1))])
        variables = {
            "theta": thetas,
            "free": free,
            "hyperparameters": fit.working.coordinates.signed(free),
            "z_sampled": rng.standard_normal((len(thetas), arrangement.Z_sampled.shape[1])),
        }
        z = rng.standard_normal((len(thetas), len(fit.working.equations.eliminated_cross)))
        return self.log_weights(read_draws(fit, variables, z.__getitem__))

    @np.errstate(all="ignore")
    def log_weights(self, draws: Draws) -> Array:
        fit, rows, problem = self.fit, self.rows, self.fit.arrangement.problem
        deviations, frees = rows.by_draws(draws["theta"] - fit.theta), problem.free_of(draws)
        effects = [
            Effects(
                column / factor.memberships.shape[1],
                codes,
                rows.by_draws(draws[factor.block.name][..., a] - own),
            )
            for factor, mean in self.means.items()
            for a, (column, own) in enumerate(
                zip(factor.columns.T, mean, strict=True), factor.first_term
            )
            for codes in factor.memberships.T
        ]
        weights = self.working.weights
        slopes = weights * (self.working.outcome + problem.offset - rows.eta)
        slopes, halves = slopes.astype(rows.dtype), (weights / 2).astype(rows.dtype)

        def of_part(start: int) -> Array:
            part, total = (
                range(problem.n_rows)[start : start + _ROWS_IN_A_PART],
                np.zeros(count(draws)),
            )
            for some, moves in rows.moves(part, deviations, effects):
                total += rows.log_likelihood(some, moves, frees)
                total -= slopes[some] @ moves - halves[some] @ np.square(moves)
            return total

        true = sum(map_blocks(of_part, range(0, problem.n_rows, _ROWS_IN_A_PART)))
        return true - self.taylor.log_likelihood(draws["theta"], frees)


def _mean_effects(fit: LaplaceFit) -> dict[GroupFactor, Array]:
    """The parts of a term are added up, under the first."""
    equations, combination = fit.working.equations, np.r_[-fit.solution.delta, 1][:, None]
    eliminated, sampled = equations.effects(fit.solution.reduced, combination)
    every = np.vstack([rotated(equations.eliminated_rotation, eliminated), sampled])
    means: dict[GroupFactor, Array] = {}
    for factor, span in factor_slices(fit.arrangement.factors).items():
        first = next(
            (f for f in means if (f.block, f.terms) == (factor.block, factor.terms)), factor
        )
        means[first] = means.get(first, 0) + every[span].reshape(factor.shape[::-1])
    return means
