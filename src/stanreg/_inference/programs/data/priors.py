"""The data of stan/tuned/include/priors_data.stan: theta's prior, and where its scales start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stanreg._families.cox import WIGGLE_DF, WIGGLE_SCALE, Cox
from stanreg._inference.coordinates.curve import Curve, straight
from stanreg._inference.coordinates.regular import Regular, auxiliary_curve
from stanreg._inference.laplace.multilevel.arrangement import local_slice
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes import conflict
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.hyperparameters import hyperparameters_data, index_of
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import LocalScales, SharedScale
from stanreg._probability.distributions import Laplace, Normal
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Array

_AS_NORMAL = 1e12  # degrees of freedom
_LOG_SCALE_SD = 0.5  # a rough posterior SD of log(tau) and its like, until the metric adapts


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """theta's prior, with all that stands above it."""

    problem: Problem
    prior: BlockPrior
    hyperparameters: Sequence[Hyperparameter]
    curve: Curve  # their coordinates
    scale_index: Array  # in the curve, of what multiplies each prior's scale; from 1, or 0 for none
    local_start: Array = field(default_factory=lambda: np.zeros(0))
    mixes_student_t: bool = False  # each is taken as a normal with a local scale

    @classmethod
    def plain(cls, problem: Problem, curve: Curve) -> "Hierarchy":
        """With at most one learned scale."""
        prior = problem.prior
        shared = isinstance(prior.shrinkage, SharedScale)
        scale_index = ~prior.is_unshrunk * shared * index_of(curve, "lambda")
        return cls(problem, prior, (*problem.auxiliary, *prior.hyperparameters), curve, scale_index)

    @classmethod
    def scale_mixture(cls, problem: Problem, modes: Modes, mixes_all: bool = False) -> "Hierarchy":
        """With a scale for each coefficient, which starts where it would let that coefficient be as
        the approximation has it. `mixes_all` gives one to those that are not shrunk too."""
        approximation, prior, found = modes.approximation, problem.prior, modes.prior_conflict
        curve = auxiliary_curve(problem, approximation.auxiliary_mode, approximation.auxiliary_root)
        if isinstance(scales := prior.shrinkage, LocalScales):
            size = np.abs(approximation.theta - prior.location) / prior.scale
            unit = approximation.sigma if scales.relative_to_sigma else 1
            free, local = scales.start(size[prior.unshrunk :] / unit)
            added = (
                [each.name for each in scales.hyperparameters],
                free,
                _LOG_SCALE_SD * np.eye(len(free)),
            )
            curve = curve.with_normal(*added) if curve.names else straight(*added)
            start = np.r_[np.log(np.maximum(size, 1))[prior.is_student_t & mixes_all], local]
            return replace(cls.plain(problem, curve), local_start=start, mixes_student_t=mixes_all)
        assert found is not None
        hyperparameters, scale_index = problem.auxiliary, np.zeros(problem.size, int)
        if (index := found.contradicted_index) is not None:
            # Given its hidden scale, which becomes a hyperparameter, that prior is a normal.
            hidden, curve = conflict.guided_scale(problem, approximation, found.local, index)
            hyperparameters, scale_index[index] = (
                (*hyperparameters, hidden),
                index_of(curve, hidden.name),
            )
            coefficients = list(prior.coefficients)
            coefficients[index] = Normal(prior.location[index], 1)
            prior = replace(prior, coefficients=coefficients)
        local = found.local[prior.is_student_t]
        return cls(problem, prior, hyperparameters, curve, scale_index, local, mixes_student_t=True)

    @classmethod
    def multilevel(cls, fit: LaplaceFit) -> "Hierarchy":
        arrangement, coordinates, start = fit.arrangement, fit.working.coordinates, np.zeros(0)
        problem, free, root = arrangement.problem, fit.free.copy(), fit.root.copy()
        if isinstance(scales := problem.prior.shrinkage, LocalScales):
            local, places = local_slice(problem), coordinates.places(scales.hyperparameters)
            unit = problem.prior.scale[local] * (
                fit.solution.sigma if scales.relative_to_sigma else 1
            )
            free[places], start = scales.start(np.abs(fit.theta[local]) / unit)
            root[places, places] = np.maximum(root[places, places], _LOG_SCALE_SD)
        curve, scale_index = straight(coordinates.names, free, root), arrangement.scale_place + 1
        if Regular.of_auxiliary(problem).sides.any():
            first, rest = slice(count := len(problem.auxiliary)), slice(count, None)
            curve = auxiliary_curve(problem, free[first], root[first, first]).with_normal(
                coordinates.names[rest], free[rest], root[rest, rest]
            )
        return cls(
            problem, arrangement.prior, coordinates.hyperparameters, curve, scale_index, start
        )

    @property
    def data(self) -> dict[str, Any]:
        problem, prior, curve, shrinkage = (
            self.problem,
            self.prior,
            self.curve,
            self.prior.shrinkage,
        )
        mixed = prior.is_student_t & self.mixes_student_t
        student, is_local = prior.is_student_t & ~mixed, np.zeros(len(mixed), bool)
        is_local[local_slice(problem)] = True
        relative = isinstance(shrinkage, LocalScales) and shrinkage.relative_to_sigma
        family, totals = problem.family, [step.total for step in prior.steps]
        return hyperparameters_data(self.hyperparameters, curve) | {
            "K": len(prior.coefficients),
            "location": prior.location,
            "scale": prior.scale,
            **places("student", student),
            "student_df": prior.df[student],
            **places("gauss", mixed | [isinstance(each, Normal) for each in prior.coefficients]),
            **places("laplace", [isinstance(each, Laplace) for each in prior.coefficients]),
            "scale_index": self.scale_index,
            **places("mixed", mixed),
            "mixed_df": prior.df[mixed],
            **places("locally_scaled", is_local),
            "local_start": self.local_start,
            "tau_index": index_of(curve, "tau"),
            "slab_index": index_of(curve, "slab"),
            "r2_index": index_of(curve, "R2"),
            "unit_index": index_of(curve, "sigma") if relative else 0,
            "concentration": getattr(shrinkage, "concentration", 0),
            "link": problem.family.link.code,
            "n_joint": len(family.joint),
            "joint_index": [index_of(curve, name) for name in family.joint],
            "n_cuts": len(family.joint_map),
            "joint_map": family.joint_map,
            "wiggle_df": WIGGLE_DF if isinstance(family, Cox) else 0,
            "wiggle_scale": WIGGLE_SCALE,
            "n_totals": len(totals),
            "total_of_theta": [
                [each == step for each in prior.coefficients] for step in prior.steps
            ],
            "total_df": [getattr(each, "df", _AS_NORMAL) for each in totals],
            "total_location": [each.arguments()["loc"] for each in totals],
            "total_scale": [each.arguments()["scale"] for each in totals],
            "intercept_index": min(prior.n_intercepts, 1),
        }


def has_local_scales(problem: Problem) -> bool:
    return isinstance(problem.prior.shrinkage, LocalScales)


def places(name: str, marked: Any) -> dict[str, Any]:
    """Those that are marked, counted from 1, and their number."""
    return {f"n_{name}": np.count_nonzero(marked), name: np.flatnonzero(marked) + 1}
