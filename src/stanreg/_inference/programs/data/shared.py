"""What quadratic.stan and any_family.stan share: all but the likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanreg._engine.records import Nuts, StanOutput
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.laplace.approximation import has_laplace_prior
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data import whitening
from stanreg._inference.programs.data.factors import NO_FACTORS, EliminatedLevels, factors_data
from stanreg._inference.programs.data.priors import Hierarchy, has_local_scales
from stanreg._inference.programs.job import ADAPTIVE, QUICK, Job, tuned_job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Rng

_ROWS_FOR_NORMALITY = 100  # for each coefficient


@dataclass(frozen=True, eq=False)
class Shared:
    problem: Problem
    curve: Curve
    data: dict[str, Any]
    attempts: tuple[Nuts, ...]

    @classmethod
    def single_level(cls, problem: Problem, modes: Modes) -> "Shared":
        is_small = problem.size <= whitening.MOST_MIXED
        if has_local_scales(problem) or (modes.prior_conflict and is_small):
            hierarchy, attempts = Hierarchy.scale_mixture(problem, modes), [ADAPTIVE] * is_small
        else:
            hierarchy = Hierarchy.plain(problem, modes.approximation.curve)
            attempts = [*_quick_attempt(problem), ADAPTIVE]
        data = hierarchy.data | whitening.single_level(hierarchy, modes.approximation) | NO_FACTORS
        return cls(problem, hierarchy.curve, data, tuple(attempts))

    @classmethod
    def multilevel(cls, fit: LaplaceFit, levels: EliminatedLevels) -> "Shared":
        hierarchy, problem = Hierarchy.multilevel(fit), fit.arrangement.problem
        data = (
            factors_data(fit, levels)
            | hierarchy.data
            | whitening.multilevel(hierarchy, fit, levels)
        )
        round_enough = problem.family.nearly_normal and not problem.prior.shrinkage
        return cls(
            problem, hierarchy.curve, data, (QUICK, ADAPTIVE) if round_enough else (ADAPTIVE,)
        )

    def job(
        self, program: str, likelihood: dict[str, Any], surrogate: Surrogate | None = None
    ) -> Job:
        """Its draws are those of a model without latent blocks."""
        data = self.data | likelihood | {"n_surrogate": 0}
        if surrogate:
            theta, free, constant = np.hsplit(surrogate.rows, [self.problem.size, -1])
            rows = np.hstack([theta, free @ self.curve.placing(self.problem.auxiliary), constant])
            data |= {"n_surrogate": len(rows), "surrogate": rows}

        def read(output: StanOutput, rng: Rng) -> Draws:
            return named_draws(self.problem, self.curve, output, output["theta"])

        return tuned_job(program, data, read, *self.attempts)


def named_draws(problem: Problem, curve: Curve, output: StanOutput, thetas: Any) -> Draws:
    draws = dict(zip(curve.names, output["hyperparameters"].T, strict=True))
    return problem.model.with_absolute_scales(draws | problem.named(thetas))


def _quick_attempt(problem: Problem) -> list[Nuts]:
    if not problem.family.nearly_normal:
        return []
    if has_laplace_prior(problem):
        # Crossing its kink costs acceptance but cannot diverge, so longer steps pay.
        return [replace(QUICK, acceptance=0.75)]
    many_rows = problem.n_rows > _ROWS_FOR_NORMALITY * problem.size
    if many_rows and not len(problem.prior.bounded):
        return [replace(QUICK, warmup=60, acceptance=0.77)]
    return [QUICK]
