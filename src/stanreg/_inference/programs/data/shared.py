"""What quadratic.stan and any_family.stan share: all but the likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanreg._engine.records import Nuts, StanOutput
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.laplace.approximation import has_laplace_prior
from stanreg._inference.laplace.multilevel.coordinates import SpectralSds
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.taylor import Taylor
from stanreg._inference.modes.regions import Region
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data import whitening
from stanreg._inference.programs.data.effects import read_draws, sampled_variables
from stanreg._inference.programs.data.factors import (
    NO_FACTORS,
    EliminatedLevels,
    eliminated_levels,
    factors_data,
)
from stanreg._inference.programs.data.priors import Hierarchy, has_local_scales
from stanreg._inference.programs.job import ADAPTIVE, QUICK, Job, tuned_job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_ROWS_FOR_NORMALITY = 100  # for each coefficient
_HIGH_DIMENSION = 100  # from here on, an acceptance of 0.8 takes twice the steps that 0.7 does


@dataclass(frozen=True, eq=False)
class Shared:
    problem: Problem
    curve: Curve
    data: dict[str, Any]
    attempts: tuple[Nuts, ...]
    fit: LaplaceFit | None = None
    regions: Sequence[Region] = ()

    @classmethod
    def of(cls, problem: Problem, modes: Modes) -> "Shared":
        if (fit := modes.laplace_fit) is None:
            return cls.single_level(problem, modes)
        return cls.multilevel(fit, eliminated_levels(fit), integrated_out=False)

    @classmethod
    def single_level(cls, problem: Problem, modes: Modes) -> "Shared":
        is_small = problem.size <= whitening.MOST_MIXED
        if has_local_scales(problem) or (modes.prior_conflict and is_small):
            hierarchy, attempts = Hierarchy.scale_mixture(problem, modes), [ADAPTIVE] * is_small
        else:
            hierarchy = Hierarchy.plain(problem, modes.approximation.curve)
            attempts = [*_quick_attempt(problem), ADAPTIVE]
        data = hierarchy.data | whitening.single_level(hierarchy, modes.approximation) | NO_FACTORS
        data["n_spectral"] = 0
        return cls(problem, hierarchy.curve, data, tuple(attempts))

    @classmethod
    def multilevel(
        cls, fit: LaplaceFit, levels: EliminatedLevels, integrated_out: bool = True
    ) -> "Shared":
        hierarchy, problem = Hierarchy.multilevel(fit), fit.arrangement.problem
        whitened, regions = whitening.multilevel(hierarchy, fit, levels)
        data = (
            factors_data(fit, levels, integrated_out)
            | _spectra_data(fit.working.coordinates.spectral)
            | hierarchy.data
            | whitened
        )
        round_enough = problem.family.nearly_normal and not (
            problem.prior.shrinkage or fit.arrangement.prior.steps
        )
        attempts = (QUICK, ADAPTIVE) if round_enough else (ADAPTIVE,)
        return cls(problem, hierarchy.curve, data, attempts, fit, regions)

    def job(self, program: str, likelihood: dict[str, Any], taylor: Taylor | None = None) -> Job:
        data = self.data | likelihood | surrogate_data(taylor, self.curve)
        return replace(tuned_job(program, data, self._read, *self.attempts), regions=self.regions)

    def _read(self, output: StanOutput, rng: Rng) -> Draws:
        if self.fit is None:
            return named_draws(self.problem, self.curve, output, output["theta"])
        z = output["z_eliminated"] if self.fit.arrangement.eliminated else np.zeros(0)
        return read_draws(self.fit, sampled_variables(output, rng), z.__getitem__)


def named_draws(problem: Problem, curve: Curve, output: StanOutput, thetas: Any) -> Draws:
    draws = dict(zip(curve.names, output["hyperparameters"].T, strict=True))
    return problem.model.with_absolute_scales(draws | problem.named(thetas))


def _spectra_data(spectral: SpectralSds) -> dict[str, Any]:
    return {
        "n_spectral": len(spectral.sds),
        "spectral_sd_index": spectral.sds + 1,
        "spectral_x_index": spectral.shapes + 1,
        "spectrum": spectral.spectrum,
    }


def _quick_attempt(problem: Problem) -> list[Nuts]:
    if not problem.family.nearly_normal:
        return []
    if has_laplace_prior(problem):
        # Crossing its kink costs acceptance but cannot diverge, so longer steps pay.
        return [replace(QUICK, acceptance=0.75)]
    if problem.size >= _HIGH_DIMENSION:
        return [replace(QUICK, acceptance=0.7)]
    many_rows = problem.n_rows > _ROWS_FOR_NORMALITY * problem.size
    if many_rows and not len(problem.prior.bounded):
        return [replace(QUICK, warmup=60, acceptance=0.77)]
    return [QUICK]


def surrogate_data(taylor: Taylor | None, curve: Curve) -> dict[str, Any]:
    if taylor is None:
        return dict.fromkeys(["has_surrogate", "n_curved", "n_widening"], 0)

    def placed(values: Array) -> Array:
        theta, free = np.split(values, [len(taylor.theta)], axis=-1)
        return np.hstack([theta, free @ curve.placing(taylor.regular.hyperparameters)])

    return {
        "has_surrogate": 1,
        "n_curved": len(taylor.root),
        "n_widening": len(taylor.widening),
        "surrogate_centre": placed(taylor.centre),
        "surrogate_gradient": placed(taylor.gradient),
        "surrogate_root": placed(taylor.root),
        "surrogate_widening": placed(taylor.widening),
    }
