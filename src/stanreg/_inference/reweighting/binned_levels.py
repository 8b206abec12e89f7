"""A stand-in for the likelihood of many groups, in which similar groups are equally informative.

A level's least-squares effects b have the covariance Sigma + sigma**2 V, where V is the inverse of
its information. Levels are binned by that covariance, and each keeps its b but gets its bin's mean
V. The covariance is linear in V, so this biases nothing, and the levels of a bin then fold.
"""

from collections.abc import Callable

import numpy as np

from stanreg._inference.multilevel.folding import SufficientStatistics, large_sets
from stanreg._inference.multilevel.laplace import LaplaceFit
from stanreg._inference.multilevel.program_data import MainLevels
from stanreg._types import Array

_BIN_WIDTHS = 1.6 / np.sqrt(2) ** np.arange(10)  # in the logarithm of a variance, widest first
_WORST_CONDITION = 1e8  # of a level's information; beyond it the level has no estimates
_PILOT_DRAWS = 64
_MOST_SD = 0.2  # of the log weights, at which the weighted draws are worth 96% of their number
_WORTHWHILE = 0.5  # the most levels that a stand-in may have, as a share of those without it


def fit_binned_levels(fit: LaplaceFit, exact: SufficientStatistics) -> SufficientStatistics | None:
    """With the widest bins that give nearly equal weights. None if those would save too little."""
    values = np.linalg.eigvalsh(exact.levels.information)
    estimable = np.flatnonzero(values[:, 0] * _WORST_CONDITION > values[:, -1])
    if not len(estimable):
        return None
    positions = _log_covariances(fit, np.linalg.inv(exact.levels.information[estimable]))
    folded, pilot = exact.folded(), _pilot_draws(fit)
    true = folded.log_likelihood(*pilot)
    for width in _BIN_WIDTHS:
        bins = large_sets(np.round(positions / width), exact.levels.scores_by_level[0].size)[1]
        stand_in = _with_mean_variances(exact, [estimable[each] for each in bins]).folded()
        if stand_in.n_levels > _WORTHWHILE * folded.n_levels:
            break
        if np.std(true - stand_in.log_likelihood(*pilot)) < _MOST_SD:
            return stand_in
    return None


def arguments_at(fit: LaplaceFit, theta: Array, free: Array) -> tuple[Array, Array, Array]:
    """Those of `SufficientStatistics.log_likelihood`, for draws."""
    arrangement, coordinates = fit.arrangement, fit.working.coordinates
    assert arrangement.main is not None
    signed, sigma = coordinates.signed(free), np.ones(len(free))
    if arrangement.problem.sigma:
        sigma = signed[:, coordinates.place(arrangement.problem.sigma.name)]
    return arrangement.main.covariance.root(signed), sigma, theta - arrangement.prior.location


def _log_covariances(fit: LaplaceFit, V: Array) -> Array:
    """The entries of the matrix logarithm of each level's covariance, relative to a typical one.
    Distances between these are the relative differences between the covariances."""
    (root,), (sigma,), _ = arguments_at(fit, fit.theta[None], fit.free[None])
    covariances = root @ root.T + sigma**2 * V
    typical = _matrix_function(np.exp, _matrix_function(np.log, covariances).mean(axis=0))
    whitening = np.linalg.inv(np.linalg.cholesky(typical))
    logarithms = _matrix_function(np.log, whitening @ covariances @ whitening.T)
    rows, columns = np.tril_indices(len(root))
    return logarithms[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def _matrix_function(function: Callable[[Array], Array], symmetric: Array) -> Array:
    values, axes = np.linalg.eigh(symmetric)
    with np.errstate(all="ignore"):
        return axes * np.nan_to_num(function(values))[..., None, :] @ np.swapaxes(axes, -1, -2)


def _pilot_draws(fit: LaplaceFit) -> tuple[Array, Array, Array]:
    """From the Laplace fit."""
    rng, solution = np.random.default_rng(0), fit.solution
    free = fit.free + rng.standard_normal((_PILOT_DRAWS, len(fit.free))) @ fit.root.T
    z = rng.standard_normal((_PILOT_DRAWS, len(fit.theta)))
    return arguments_at(fit, fit.theta + solution.sigma * z @ np.linalg.inv(solution.root), free)


def _with_mean_variances(exact: SufficientStatistics, bins: list[Array]) -> SufficientStatistics:
    """The sum of squares within the levels stays as it is, and that of their estimates changes."""
    information, scores = exact.levels.information.copy(), exact.levels.scores_by_level.copy()
    gram = exact.residual.T @ exact.residual
    for members in bins:
        V = np.linalg.inv(information[members])
        estimates, shared = V @ scores[members], np.linalg.inv(V.mean(axis=0))
        gram += np.tensordot(estimates, shared @ estimates - scores[members], ([0, 1], [0, 1]))
        information[members], scores[members] = shared, shared @ estimates
    values, axes = np.linalg.eigh((gram + gram.T) / 2)
    residual = np.sqrt(np.maximum(values, 0))[:, None] * axes.T
    return SufficientStatistics(MainLevels.of(information, scores), exact.multiplicity, residual)
