"""The Gaussian family with two large factors of one effect a level, crossed or nested.

The larger is integrated out exactly. At the mode, the effects of the smaller are then independent
along the eigenvectors of their information, and they stay nearly so around it. Stan samples a
quadratic in place of the likelihood without both, and those effects are drawn as if independent.
The importance weight is the true density over the one that the whole draw came from.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from stanreg._engine.records import StanOutput
from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.importance.pilot import is_promising
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.multilevel.surrogate_fit import without_factors
from stanreg._inference.laplace.taylor import Taylor, covariance_root, prior_expansion
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import quadratic
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.effects import read_draws, sampled_variables, storage_type
from stanreg._inference.programs.data.factors import eliminated_levels
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._parallel import for_each_block, map_blocks
from stanreg._types import Array, Rng

LEAST_LEVELS, MOST_LEVELS = 100, 3000  # of the smaller factor, whose eigenvectors are needed
_MOST_COEFFICIENTS = 50  # the expansion takes twice their square in evaluations
_CLEAR_OF_ZERO = 3  # standard errors of an SD's free value
_DRAWS_IN_A_BLOCK = 64


def applies(problem: Problem, modes: Modes) -> bool:
    if (fit := modes.laplace_fit) is None or not problem.gaussian or modes.regions:
        return False
    factors = fit.arrangement.factors
    if [f.is_plain and f.shape[1] for f in factors] != [1, 1] or len(
        fit.theta
    ) > _MOST_COEFFICIENTS:
        return False
    places = [factor.covariance.sds[0] for factor in factors]
    clear = np.abs(fit.free[places]) > _CLEAR_OF_ZERO * np.linalg.norm(fit.root[places], axis=1)
    return bool(clear.all()) and LEAST_LEVELS <= factors[1].size <= MOST_LEVELS


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    assert modes.laplace_fit is not None
    crossed = Crossed.of(modes.laplace_fit)
    if (taylor := crossed.taylor()) is None:
        return

    def log_weights(thetas: Array, frees: Array, rng: Rng) -> tuple[Array, Array]:
        z = rng.standard_normal((len(thetas), len(crossed.axes)))
        log_ratios, effects = crossed.drawn(thetas, frees, z)
        return log_ratios - taylor.log_likelihood(thetas, frees), effects

    if not is_promising(taylor, lambda *point: log_weights(*point)[0]):
        return
    fit, factors = without_factors(crossed.fit, taylor), crossed.fit.arrangement.factors
    coordinates = fit.working.coordinates
    places = coordinates.places(taylor.regular.hyperparameters)

    def read(output: StanOutput, rng: Rng) -> Draws:
        variables = sampled_variables(output, rng)
        weights, effects = log_weights(variables["theta"], variables["free"][:, places], rng)
        return {**variables, "log_weight": weights, "effects": effects}

    def complete(draws: Draws, rng: Rng) -> Draws:
        smaller, named = draws["effects"], dict(read_draws(fit, draws))
        larger = crossed.larger_effects(draws["theta"], draws["free"][:, places], smaller, rng)
        for factor, effects in zip(factors, (larger, smaller), strict=True):
            root = factor.covariance.root(coordinates.signed(draws["free"]))
            named |= {factor.block.name: effects[..., None], factor.block.root_name: root}
        return named

    job = quadratic.surrogate_job(Shared.multilevel(fit, eliminated_levels(fit)), taylor)
    yield replace(job, read=read, log_weights=lambda draws: draws["log_weight"], complete=complete)


@dataclass(frozen=True, eq=False)
class Crossed:
    """Free values are those of any sigma, and of the larger and the smaller factor's SD. A `ratio`
    is a factor's variance over sigma**2, and `change` that of the larger one's since the mode."""

    fit: LaplaceFit
    regular: Regular
    free: Array  # at the mode
    statistics: SufficientStatistics
    axes: Array
    # Along the axes. Each is a pair: its value at the mode, and its slope in the change.
    information: Array
    scores: Array  # times [delta; 1]

    @classmethod
    def of(cls, fit: LaplaceFit) -> "Crossed":
        arrangement, coordinates, equations = (
            fit.arrangement,
            fit.working.coordinates,
            fit.working.equations,
        )
        sds = (coordinates.hyperparameters[f.covariance.sds[0]] for f in arrangement.factors)
        regular = Regular.of_auxiliary(arrangement.problem, *sds)
        free = fit.free[coordinates.places(regular.hyperparameters)]
        free[-2:] = np.abs(free[-2:])
        _, ratio, _ = _ratios(regular, free)
        shrinkage = 1 / (1 + ratio * equations.eliminated_information[:, 0, 0])
        # What the larger factor explains, and the slope of that.
        across = [
            sparse.csr_array(equations.crossed.T * c) for c in (ratio * shrinkage, shrinkage**2)
        ]
        lost, slope = ((each @ equations.crossed).toarray() for each in across)
        values, axes = np.linalg.eigh(equations.sampled_gram.toarray() - lost)
        along = np.sum(axes * (slope @ axes), axis=0)
        score, score_slope = (-with_signs(each @ equations.eliminated_cross) for each in across)
        scores = axes.T @ np.array([with_signs(equations.sampled_cross) + score, score_slope])
        # The change also ties the directions together. That is allowed for at the mode's effects.
        mean = fit.solution.reduced.sampled_regression @ np.r_[-fit.solution.delta, 1]
        scores[1, :, -1] += axes.T @ (slope @ mean) - along * (axes.T @ mean)
        information = np.array([np.maximum(values, 0), -along])
        return cls(fit, regular, free, SufficientStatistics.of(fit), axes, information, scores)

    def drawn(self, thetas: Array, frees: Array, z: Array) -> tuple[Array, Array]:
        """The smaller factor's effects at standard scores z, as draws by levels. Before them, the
        log of their density and the outcomes', over the density that they were drawn from."""
        equations, problem = self.fit.working.equations, self.fit.arrangement.problem
        information, at_mode = (
            equations.eliminated_information[:, 0, 0],
            _ratios(self.regular, self.free)[1],
        )
        effects, cross = np.empty_like(z), with_signs(equations.sampled_cross)

        def of_block(some: slice) -> Array:
            (variance, larger, smaller), delta = (
                _ratios(self.regular, frees[some]),
                self._delta(thetas[some]),
            )
            change = (larger - at_mode)[:, None]
            precision = np.maximum(self.information[0] + change * self.information[1], 0)
            precision += 1 / smaller[:, None]
            score = delta @ self.scores[0].T + change * (delta @ self.scores[1].T)
            along = score / precision + z[some] * np.sqrt(variance[:, None] / precision)
            effects[some] = u = along @ self.axes.T
            inflation = 1 + np.outer(larger, information)
            squares = np.sum((delta @ self.statistics.residual.T) ** 2, axis=1)
            squares += np.sum(
                u * (u @ equations.sampled_gram - 2 * delta @ cross.T + u / smaller[:, None]),
                axis=1,
            )
            squares -= larger * np.sum(self._larger_scores(delta, u) ** 2 / inflation, axis=1)
            log_det = np.log(inflation).sum(axis=1) + np.log(precision * smaller[:, None]).sum(
                axis=1
            )
            log_det += problem.n_observations * np.log(variance)
            return 0.5 * (np.sum(z[some] ** 2, axis=1) - squares / variance - log_det)

        return np.concatenate(list(map_blocks(of_block, _blocks(len(z))))), effects

    def larger_effects(self, thetas: Array, frees: Array, smaller: Array, rng: Rng) -> Array:
        """From their exact normal, given all else."""
        information = self.fit.working.equations.eliminated_information[:, 0, 0]
        effects: Array = np.empty(
            (len(thetas), len(information)), storage_type(len(thetas) * len(information))
        )

        def fill(block: tuple[slice, Rng]) -> None:
            some, its_rng = block
            variance, ratio, _ = _ratios(self.regular, frees[some])
            precision = information + 1 / ratio[:, None]
            noise = its_rng.standard_normal(precision.shape) * np.sqrt(
                variance[:, None] * precision
            )
            scores = self._larger_scores(self._delta(thetas[some]), smaller[some])
            effects[some] = (scores + noise) / precision

        blocks = _blocks(len(thetas))
        for_each_block(fill, zip(blocks, rng.spawn(len(blocks)), strict=True))
        return effects

    def taylor(self) -> Taylor | None:
        fit, regular, size = self.fit, self.regular, len(self.fit.theta)
        places = fit.working.coordinates.places(regular.hyperparameters)
        steps = np.diag(np.r_[np.zeros(size), np.linalg.norm(fit.root[places], axis=1) / 4])
        steps[:size, :size] = fit.solution.sigma * np.linalg.inv(fit.solution.root)

        def expansion(point: Array) -> Expansion:
            def at_centres(points: Array) -> Array:
                z = np.zeros((len(points), len(self.axes)))
                return self.drawn(points[:, :size], points[:, size:], z)[0]

            return Expansion.by_differences(at_centres, point, steps)

        likelihood, problem = expansion(np.r_[fit.theta, self.free]), fit.arrangement.problem
        precision = fit.solution.prior_sd**-2
        prior = prior_expansion(problem, regular, fit.solution.delta, precision, self.free)
        if (spread := covariance_root(likelihood + prior, regular, self.free)) is None:
            return None
        taylor = Taylor.of(likelihood, regular, fit.theta, self.free, spread)
        return taylor.with_cubic_terms(
            likelihood, lambda theta, free: expansion(np.r_[theta, free])
        )

    def _delta(self, thetas: Array) -> Array:
        return np.column_stack([thetas - self.fit.arrangement.prior.location, np.ones(len(thetas))])

    def _larger_scores(self, delta: Array, smaller: Array) -> Array:
        crossed = self.fit.working.equations.crossed
        return delta @ self.statistics.levels.score.T - (crossed @ smaller.T).T


def _ratios(regular: Regular, free: Array) -> tuple[Array, Array, Array]:
    """sigma**2, and the ratios of the larger and the smaller factor."""
    *sigma, larger, smaller = (
        e.value(x) ** 2 for e, x in zip(regular.hyperparameters, free.T, strict=True)
    )
    variance = sigma[0] if sigma else np.ones_like(larger)
    return variance, larger / variance, smaller / variance


def _blocks(n_draws: int) -> list[slice]:
    return [
        slice(first, first + _DRAWS_IN_A_BLOCK) for first in range(0, n_draws, _DRAWS_IN_A_BLOCK)
    ]
