"""Many levels of one effect each, under any family.

Stan samples a quadratic in place of the likelihood with those effects integrated out. Each effect
is then drawn from nearly its conditional posterior. The importance weight of a whole draw is the
true density over the one that it came from, so neither approximation is left in the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanreg._engine.records import StanOutput
from stanreg._inference.importance.level_shapes import LevelShapes
from stanreg._inference.importance.pilot import is_promising
from stanreg._inference.importance.totals import CELLS_IN_CACHE, Effects, MovedRows
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.multilevel.quadrature import Marginal, marginal_mode
from stanreg._inference.laplace.multilevel.surrogate_fit import without_factors
from stanreg._inference.laplace.taylor import Taylor
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import quadratic
from stanreg._inference.programs.data.effects import read_draws, sampled_variables, storage_type
from stanreg._inference.programs.data.factors import eliminated_levels
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.job import Job
from stanreg._inference.surrogates.reweighted import may_expand
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._parallel import map_blocks
from stanreg._types import Array, Rng

LEAST_LEVELS = 25  # with fewer, the likelihood of their SD is far from a quadratic
_LEAST_BLOCKS = 8
_MOST_SKEWING = 0.025  # so that x + skewing * x**2 increases for 20 SDs


def applies(problem: Problem, modes: Modes) -> bool:
    arrangement = modes.laplace_fit and modes.laplace_fit.arrangement
    if not (arrangement and arrangement.eliminated) or arrangement.sampled:
        return False
    n_levels, q = arrangement.eliminated.shape
    return (
        arrangement.eliminated.is_plain
        and q == 1
        and n_levels >= LEAST_LEVELS
        and may_expand(problem, modes)
    )


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    assert modes.laplace_fit is not None
    marginal = marginal_mode(modes.laplace_fit)
    if (taylor := marginal.taylor) and is_promising(
        taylor, (drawn := DrawnLevels(marginal, taylor)).log_weights
    ):
        yield _job(modes.laplace_fit, taylor, drawn)


@dataclass(frozen=True, eq=False)
class DrawnLevels:
    marginal: Marginal
    taylor: Taylor

    @np.errstate(all="ignore")
    def log_weights(
        self, thetas: Array, frees: Array, rng: Rng, effects: Array | None = None
    ) -> Array:
        """The effects that are drawn for them go into `effects`, as draws by levels."""
        marginal, levels, rows, shapes = self.marginal, self.marginal.levels, *self._prepared
        deviations, variance = rows.by_draws(thetas - marginal.theta), levels.variance(frees)
        points = marginal.points(thetas, frees).astype(rows.dtype)
        step = max(min(CELLS_IN_CACHE // len(thetas), levels.count // _LEAST_BLOCKS), 1)
        seed = int(rng.integers(2**63))

        def of_levels(first: int) -> Array:
            some = slice(first, min(first + step, levels.count))
            # Each block has its own generator, so that the number of cores does not matter.
            shape = some.stop - first, len(thetas)
            z = np.random.default_rng([seed, first]).standard_normal(shape, rows.dtype)
            x, slopes = shapes.at(z, some)
            skewing = marginal.sites.skewing[some].astype(rows.dtype) @ points
            np.clip(skewing, -_MOST_SKEWING, _MOST_SKEWING, out=skewing)
            x, slopes = x + skewing * (x * x - 1), slopes * (1 + 2 * skewing * x)
            means, sds = marginal.sites.moments(points, variance.astype(rows.dtype), some)
            drawn = means + sds * x
            if effects is not None:
                effects[:, some] = drawn.T
            # The prior's log density, less that of the draw.
            total = 0.5 * (_squares(z) - _squares(drawn) / variance - len(z) * np.log(variance))
            total += np.log(slopes * sds).sum(axis=0)
            drawn -= marginal.means[some, None].astype(rows.dtype)
            its_rows = range(levels.starts[first], levels.starts[some.stop])
            moved = [Effects(levels.column, levels.codes, drawn, first)]
            return total + rows.total(its_rows, deviations, frees[:, :-1], moved)

        true = sum(map_blocks(of_levels, range(0, levels.count, step)))
        return true - self.taylor.log_likelihood(thetas, frees)

    @cached_property
    def _prepared(self) -> tuple[MovedRows, LevelShapes]:
        marginal, levels = self.marginal, self.marginal.levels
        eta = levels.eta(levels.problem.offset + levels.X @ marginal.theta, marginal.means)
        return MovedRows(levels.problem, levels.X, eta), LevelShapes.of(marginal)


def _job(laplace_fit: LaplaceFit, taylor: Taylor, drawn: DrawnLevels) -> Job:
    fit, factor = without_factors(laplace_fit, taylor), laplace_fit.arrangement.eliminated
    assert factor is not None
    coordinates = fit.working.coordinates
    places = coordinates.places(taylor.regular.hyperparameters)
    effects: list[Array] = []  # they are too large to be copied in resampling

    def read(output: StanOutput, rng: Rng) -> Draws:
        variables = sampled_variables(output, rng)
        thetas, frees = variables["theta"], variables["free"][:, places]
        effects[:] = [np.empty((len(thetas), factor.size), storage_type(len(thetas) * factor.size))]
        log_weights = drawn.log_weights(thetas, frees, rng, effects[0])
        return {**variables, "log_weight": log_weights, "position": np.arange(len(thetas))}

    def complete(variables: Draws, rng: Rng) -> Draws:
        chosen = effects.pop()
        for some in np.array_split(chosen, -(-chosen.size // 2_000_000), axis=1):
            some[...] = some[variables["position"]]
        root = factor.covariance.root(coordinates.signed(variables["free"]))
        of_factor = {factor.block.name: chosen[..., None], factor.block.root_name: root}
        return {**read_draws(fit, variables), **of_factor}

    job = quadratic.surrogate_job(Shared.multilevel(fit, eliminated_levels(fit)), taylor)
    return replace(job, read=read, log_weights=lambda draws: draws["log_weight"], complete=complete)


def _squares(by_draws: Array) -> Array:
    return np.einsum("js,js->s", by_draws, by_draws)
