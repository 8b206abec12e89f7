"""The data that both multilevel programs share, as in stan/tuned/include/multilevel_data.stan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from stanreg._engine.records import StanOutput
from stanreg._inference.laplace.multilevel.arrangement import local_slice
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.programs.data.adjustments import bounds_data, following_data
from stanreg._inference.programs.data.effects import SAMPLED, outer_score, read_draws
from stanreg._inference.programs.data.parameters import LOG_SCALE_SD, TUNED, parameters_data
from stanreg._inference.programs.job import ADAPTIVE, CAREFUL, QUICK, Job, check_cells
from stanreg._model.draws import Draws
from stanreg._priors.shrinkage import LocalScales
from stanreg._types import Array, Rng

MOST_FACTORISED = 200  # coefficients whose Cholesky factor is taken at every gradient
_CHEAPLY_FACTORISED, _WELL_KNOWN = 50, 0.35  # the latter is the posterior SD of a log SD
_FEW_LEVELS = 12  # with more, the SDs are known well enough for theta's curvature to be frozen
_MOST_GRAM_CHANGE = 1_000_000  # numbers


@dataclass(frozen=True)
class MainLevels:
    """The main factor as Stan gets it: levels by q by q, and effects by [delta; 1]."""

    information: Array
    score: Array

    @classmethod
    def of(cls, information: Array, scores_by_level: Array) -> "MainLevels":
        width = scores_by_level.shape[2]
        return cls(information, scores_by_level.transpose(1, 0, 2).reshape(-1, width))

    @property
    def scores_by_level(self) -> Array:
        """Levels by q by [delta; 1]."""
        n_levels, q, _ = self.information.shape
        return self.score.reshape(q, n_levels, -1).transpose(1, 0, 2)


def main_levels(fit: LaplaceFit) -> MainLevels:
    equations = fit.working.equations
    return MainLevels(equations.main_information, with_signs(equations.main_cross))


def multilevel_data(fit: LaplaceFit, levels: MainLevels) -> dict[str, Any]:
    arrangement, coordinates = fit.arrangement, fit.working.coordinates
    centred, local_start = _with_local_start(fit)
    prior, root = arrangement.prior, fit.solution.root / fit.solution.sigma
    return (
        parameters_data(prior, coordinates.scalars, centred.curve)
        | following_data(fit.following, arrangement.problem.own.names, coordinates.names)
        | bounds_data(prior, fit.theta, lambda: root @ root.T, arrangement.is_unshrunk)
        | _factors_data(fit, levels)
        | _dense_data(fit, levels)
        | {
            "scale_index": arrangement.scale_place + 1,
            "normal_prior_sd": fit.working.normal_prior_sd,
            "n_local": len(local_start),
            "local_start": local_start,
            "n_sds": len(coordinates.sds),
            "sds": coordinates.sds + 1,
            "sd_unit": coordinates.units,
            "n_cors": len(coordinates.cors),
            "cors": coordinates.cors + 1,
            "lkj_power": [power for _, power in coordinates.lkj_powers],
        }
    )


def multilevel_job(program: str, fit: LaplaceFit, data: dict[str, Any]) -> Job:
    def read(output: StanOutput, rng: Rng) -> Draws:
        sampled, z_main = {name: output[name] for name in SAMPLED}, output["z_main"]
        return read_draws(fit, sampled, lambda some: z_main[some])

    check_cells(np.size(data["main_score"]) + np.size(data["outer_score"]))
    problem = fit.arrangement.problem
    round_enough = problem.family.nearly_normal and not problem.prior.shrinkage
    attempts = [QUICK] if round_enough else []
    return Job(TUNED / f"{program}.stan", data, read, (*attempts, ADAPTIVE, *CAREFUL))


def compressed_rows(name: str, matrix: sparse.csr_array) -> dict[str, Any]:
    """Stan counts from 1."""
    return {
        f"{name}_value": matrix.data,
        f"{name}_column": matrix.indices + 1,
        f"{name}_start": matrix.indptr + 1 if matrix.nnz else [],
    }


def _with_local_start(fit: LaplaceFit) -> tuple[LaplaceFit, Array]:
    """Each local scale starts where it would let its coefficient be as the ridge estimates it."""
    problem = fit.arrangement.problem
    if not isinstance(scales := problem.prior.shrinkage, LocalScales):
        return fit, np.zeros(0)
    local = local_slice(problem)
    unit = problem.prior.scale[local] * (fit.solution.sigma if scales.relative_to_sigma else 1)
    places = [fit.working.coordinates.place(scalar.name) for scalar in scales.scalars]
    free, root = fit.free.copy(), fit.root.copy()
    free[places], local_start = scales.start(np.abs(fit.theta[local]) / unit)
    root[places, places] = np.maximum(root[places, places], LOG_SCALE_SD)
    return replace(fit, free=free, root=root), local_start


def _factors_data(fit: LaplaceFit, levels: MainLevels) -> dict[str, Any]:
    arrangement, crossed = fit.arrangement, fit.working.equations.crossed
    factors = arrangement.factors
    most_q = max((factor.shape[1] for factor in factors), default=0)
    sd_index, cor_index = np.zeros((len(factors), most_q)), np.zeros((len(factors), most_q, most_q))
    for f, factor in enumerate(factors):
        q = factor.shape[1]
        sd_index[f, :q] = factor.covariance.sds + 1
        cor_index[f, :q, :q] = factor.covariance.partial_correlations + 1
    flattened = [each.reshape(len(each), -1) for each in fit.solution.reduced.outer_information]
    padded = [np.pad(each, [(0, 0), (0, most_q**2 - each.shape[1])]) for each in flattened]
    outer_information = np.vstack([np.zeros((0, most_q**2)), *padded])
    n_levels, main_q, _ = levels.information.shape
    return compressed_rows("crossed", crossed) | {
        "n_factors": len(factors),
        "most_q": most_q,
        "J": [factor.shape[0] for factor in factors],
        "q": [factor.shape[1] for factor in factors],
        "sd_index": sd_index,
        "cor_index": cor_index,
        "n_main": n_levels * main_q,
        "n_outer": arrangement.Z_outer.shape[1],
        "n_main_levels": n_levels,
        "n_outer_levels": len(outer_information),
        "main_q": main_q,
        "main_information": levels.information.reshape(n_levels, main_q**2),
        "outer_information": outer_information,
        "main_score": levels.score,
        "outer_score": outer_score(fit),
        "n_crossed": crossed.nnz,
    }


def _dense_data(fit: LaplaceFit, levels: MainLevels) -> dict[str, Any]:
    """theta is whitened afresh at every gradient, if the scalars matter to it and it is small."""
    arrangement, solution = fit.arrangement, fit.solution
    size, (n_levels, q, _) = len(solution.delta), levels.information.shape
    learned = bool(arrangement.problem.prior.shrinkage) or (arrangement.scale_place >= 0).any()
    few = arrangement.main and not arrangement.outer and arrangement.main.shape[0] <= _FEW_LEVELS
    follows_main = few and n_levels * q * (q + 1) / 2 * size**2 <= _MOST_GRAM_CHANGE
    factorise = bool(learned or follows_main) and size <= MOST_FACTORISED
    factorise &= size <= _CHEAPLY_FACTORISED or not _only_clear_smooths(fit)
    gram, change, fixed = np.zeros((0, 0)), np.zeros((0, 0)), slice(0 if factorise else size)
    if factorise and follows_main:
        gram, change = fit.working.equations.gram[:-1], _gram_change(levels)
    elif factorise:
        gram = solution.reduced.gram[:-1]
    own_information = np.maximum(np.diag(solution.reduced.gram)[:-1], 0)
    return {
        "factorise": factorise,
        "n_covariances": change.shape[1],
        "gram": gram,
        "gram_change": change,
        "n_fixed": fixed.stop,
        "fixed_mean": solution.delta[fixed],
        "fixed_root": np.linalg.inv(solution.root[fixed, fixed]).T,
        "own_information": own_information[fixed],
        "fixed_precision": (own_information + (solution.sigma / solution.prior_sd) ** 2)[fixed],
        "follows_scales": learned,
    }


def _only_clear_smooths(fit: LaplaceFit) -> bool:
    """Whether the learned scales of theta are the SDs of smooths, of which some are well known.
    The wiggles are orthogonal, so each can then follow its SD as if it were alone."""
    arrangement, coordinates = fit.arrangement, fit.working.coordinates
    smooths = arrangement.problem.model.smooths
    places = [coordinates.place(name) for block in smooths for name in block.parameters]
    others = arrangement.small or arrangement.problem.prior.shrinkage
    spreads = np.linalg.norm(fit.root[places], axis=1)
    return bool(places and not others and (spreads < _WELL_KNOWN).any())


def _gram_change(levels: MainLevels) -> Array:
    """What one unit of each entry of each level's posterior covariance takes from [A b]."""
    n_levels, q, _ = levels.information.shape
    cross = with_signs(levels.score).reshape(q, n_levels, -1)
    columns = []
    for a, b in zip(*np.tril_indices(q), strict=True):
        products = cross[a][:, :, None] * cross[b][:, None, :]
        products = products if a == b else products + products.transpose(0, 2, 1)
        columns.append(products[:, :, :-1].reshape(n_levels, -1))  # Stan fills a matrix by columns
    return np.vstack(columns).T
