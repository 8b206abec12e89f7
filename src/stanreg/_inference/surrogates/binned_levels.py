"""A surrogate for the likelihood of many groups, in which similar groups are equally informative.

A level's least-squares effects b have the covariance Sigma + sigma**2 V, where V is the inverse of
its information. Levels are binned by that covariance, and each keeps its b but gets its bin's mean
V. The covariance is linear in V, so this biases nothing, and the levels of a bin compress. What
remains is mostly a chance difference in the slope of the log likelihood, and that is taken out.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from stanreg._algebra.quadratic import column_norms, large_sets, rows_with_gram
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.programs.data.factors import EliminatedLevels
from stanreg._types import Array

Points: TypeAlias = tuple[Array, Array, Array]  # for `SufficientStatistics.log_likelihood`

_BIN_WIDTHS = 1.6 / np.sqrt(2) ** np.arange(10)  # in the logarithm of a variance, widest first
_WORST_CONDITION = 1e8  # of a level's information; beyond it the level has no estimates
_PILOT_DRAWS = 64
_MOST_SD = 0.2  # of the log weights, at which the weighted draws are worth 96% of their number
_FREELY = 1000  # a unit so large that, in a solution of least norm, it costs nothing
_WORTHWHILE = 0.5  # the most levels that a surrogate may have, as a share of those without it


def fit_binned_levels(
    fit: LaplaceFit, exact: SufficientStatistics, compressed: SufficientStatistics
) -> SufficientStatistics | None:
    """With the widest bins that give nearly equal weights. None if those would save too little.

    `compressed` is `exact` with its equal levels compressed.
    """
    values = np.linalg.eigvalsh(exact.levels.information)
    estimable = np.flatnonzero(values[:, 0] * _WORST_CONDITION > values[:, -1])
    if not len(estimable):
        return None
    positions = _log_covariances(fit, np.linalg.inv(exact.levels.information[estimable]))
    size = len(fit.theta) + len(fit.free)
    pilot = _points(fit, np.random.default_rng(0).standard_normal((_PILOT_DRAWS, size)))
    on_axes = _points(fit, np.vstack([np.eye(size), -np.eye(size)]))
    true, true_on_axes = compressed.log_likelihood(*pilot), compressed.log_likelihood(*on_axes)
    for width in _BIN_WIDTHS:
        bins = large_sets(np.round(positions / width), exact.levels.scores_by_level[0].size)[1]
        surrogate = _with_mean_variances(exact, [estimable[each] for each in bins]).compressed()
        if surrogate.n_levels > _WORTHWHILE * compressed.n_levels:
            break
        surrogate = _with_true_slopes(surrogate, on_axes, true_on_axes)
        if np.std(true - surrogate.log_likelihood(*pilot)) < _MOST_SD:
            return surrogate
    return None


def points_at(fit: LaplaceFit, theta: Array, free: Array) -> Points:
    arrangement, coordinates = fit.arrangement, fit.working.coordinates
    assert arrangement.eliminated is not None
    signed, sigma = coordinates.signed(free), np.ones(len(free))
    if arrangement.problem.sigma:
        sigma = signed[:, coordinates.names.index(arrangement.problem.sigma.name)]
    return arrangement.eliminated.covariance.root(signed), sigma, theta - arrangement.prior.location


def _log_covariances(fit: LaplaceFit, V: Array) -> Array:
    """The entries of the matrix logarithm of each level's covariance, relative to a typical one.
    Distances between these are the relative differences between the covariances."""
    (root,), (sigma,), _ = points_at(fit, fit.theta[None], fit.free[None])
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


def _points(fit: LaplaceFit, z: Array) -> Points:
    """At standard scores of the Laplace fit: theta's, and then the hyperparameters'."""
    of_theta, of_free = np.hsplit(z, [len(fit.theta)])
    theta = fit.theta + fit.solution.sigma * of_theta @ np.linalg.inv(fit.solution.root)
    return points_at(fit, theta, fit.free + of_free @ fit.root.T)


def _with_mean_variances(exact: SufficientStatistics, bins: list[Array]) -> SufficientStatistics:
    """The sum of squares within the levels stays as it is, and that of their estimates changes."""
    information, scores = exact.levels.information.copy(), exact.levels.scores_by_level.copy()
    gram = exact.residual.T @ exact.residual
    for members in bins:
        V = np.linalg.inv(information[members])
        estimates, shared = V @ scores[members], np.linalg.inv(V.mean(axis=0))
        gram += np.tensordot(estimates, shared @ estimates - scores[members], ([0, 1], [0, 1]))
        information[members], scores[members] = shared, shared @ estimates
    return SufficientStatistics(
        EliminatedLevels.of(information, scores), exact.multiplicity, _root(gram)
    )


def _with_true_slopes(
    surrogate: SufficientStatistics, on_axes: Points, true: Array
) -> SufficientStatistics:
    """`on_axes` are points on one side of the mode, and then their mirror images.

    The log likelihood is linear in the multiplicities and in the last row of the residuals' cross
    products. That row is changed freely, and the multiplicities as little as they can be.
    """

    def slopes(values: Array) -> Array:
        return np.subtract(*np.split(values, 2))

    root, sigma, delta = on_axes
    of_row = slopes(-np.column_stack([delta, np.ones(len(delta))]) / sigma[:, None] ** 2)
    of_levels = slopes(-surrogate.log_determinants(root, sigma))
    level_units = np.sqrt(surrogate.multiplicity)
    row_units = _FREELY * np.linalg.norm(of_levels * level_units) / column_norms(of_row)
    units, missing = (
        np.r_[row_units, level_units],
        slopes(true - surrogate.log_likelihood(*on_axes)),
    )
    changes = units * np.linalg.lstsq(np.hstack([of_row, of_levels]) * units, missing, 1e-6)[0]
    row, multiplicity = np.split(changes, [len(row_units)])
    gram = surrogate.residual.T @ surrogate.residual
    gram[-1] += row
    gram[:, -1] += row
    return SufficientStatistics(
        surrogate.levels, surrogate.multiplicity + multiplicity, _root(gram)
    )


def _root(gram: Array) -> Array:
    return rows_with_gram((gram + gram.T) / 2)
