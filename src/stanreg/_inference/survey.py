"""Draws under a sampling design, rescaled to the sandwich covariance (Williams and Savitsky 2021).

Weights of mean one make the estimates consistent, but the spread of that pseudo-posterior is the
inverse information H^-1. In repeated surveys the estimates vary as H^-1 J H^-1, where J is the
variance of the weighted score. The coefficients and the auxiliary parameters move together.
"""

import numpy as np

from stanreg._algebra.quadratic import rows_with_gram, triangular
from stanreg._families.family import SIGMA
from stanreg._inference.clusters import Clusters, centred_by_stratum, codes_of
from stanreg._inference.laplace.auxiliary import positive_definite, prior_derivatives
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.arrangement import arrange
from stanreg._inference.modes.search import Modes
from stanreg._model.derivatives import Derivatives
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_LEAST_RATIO = 0.1  # of observed to expected curvature; heavy tails can make it negative


def rescale_to_sandwich(problem: Problem, modes: Modes, standard: Draws, rng: Rng) -> Draws:
    arrangement, prior_precision = arrange(problem), modes.approximation.prior_precision
    if fit := modes.laplace_fit:  # with smooths
        prior_precision = fit.solution.prior_sd**-2
    X, theta, free = arrangement.X, arrangement.theta_of(standard), problem.free_of(standard)
    mean, median = theta.mean(axis=0), np.median(free, axis=0)
    centre = np.r_[mean, median]
    point = problem.offset + X @ mean, median
    deviations = _stretched(
        problem, X, prior_precision, *point, np.hstack([theta, free]) - centre, rng
    )
    theta, free = np.hsplit(centre + deviations, [len(mean)])
    return {
        **standard,
        **{block.standardised_name: theta[:, span] for block, span in arrangement.slices.items()},
        **{each.name: each.value(x) for each, x in zip(problem.auxiliary, free.T, strict=True)},
    }


def _stretched(
    problem: Problem,
    X: Array,
    prior_precision: Array,
    eta: Array,
    free: Array,
    deviations: Array,
    rng: Rng,
) -> Array:
    """From deviations of covariance H^-1 to those of H^-1 J H^-1.

    The prior's precision is part of both H and J, so what only the prior determines is left alone.
    """
    weights, derivatives = problem.observed.weights, Derivatives(problem, eta, free)
    rows, curvature = derivatives.working_rows(), Expansion.of(derivatives, X).curvature
    informing = rows.mixed(X) * np.sqrt(rows.weights)[:, None] / problem.noise(free)
    prior_rows = np.diag(np.sqrt(prior_precision))
    theta_root = triangular(np.vstack([informing, prior_rows]))
    root, auxiliary_rows = _joint_root(problem, curvature, theta_root, prior_rows, free)
    roles, inverse_root, inverse = (
        problem.model.design.roles,
        np.linalg.inv(root),
        np.linalg.inv(theta_root),
    )
    sampling = weights if roles.weights_are == "survey" else np.ones(len(weights))
    of_theta = (X * derivatives.scores[:, None]).reshape(len(weights), -1, X.shape[1])
    scores = np.hstack([of_theta.sum(axis=1), derivatives.auxiliary_scores]) @ inverse_root
    of_priors = np.vstack(
        [
            np.pad(prior_rows, [(0, 0), (0, len(free))]),
            np.pad(auxiliary_rows, [(0, 0), (X.shape[1], 0)]),
        ]
    )
    whitened = deviations @ root.T
    if roles.cluster:
        clusters = Clusters.of(problem, informing @ inverse, len(free))
        meat = clusters.meat(scores * weights[:, None], np.average(sampling, weights=weights))
        whitened = clusters.with_heavy_tails(whitened, rng)
    else:
        # The fit follows a row that few others resemble, and its score is then too small: for a
        # level without events it is all but zero. The model's variance makes up for it, as in HC2.
        at = problem.point(eta, free)
        by_trials = problem.long(sampling * np.maximum(at["trials"], 1))
        by_trials[:: problem.n_etas] /= at.get(SIGMA.name, 1.0) ** 2
        hat_values = np.sum((informing @ inverse) ** 2, axis=1) * problem.long(sampling / weights)
        leverage = np.clip(
            np.sum((X @ inverse) ** 2, axis=1) * by_trials, np.minimum(hat_values, 1), 1
        )
        unseen = informing * np.sqrt(leverage * problem.long(sampling))[:, None]
        scores, counts = scores * sampling[:, None], weights / sampling
        if roles.strata:
            scores = centred_by_stratum(scores, codes_of(problem, roles.strata), counts)
        meat = np.vstack([scores * np.sqrt(counts)[:, None], unseen @ inverse_root[: X.shape[1]]])
    meat = np.vstack([meat, of_priors @ inverse_root])
    design_effects, axes = np.linalg.eigh(meat.T @ meat)
    return whitened @ (axes * np.sqrt(np.maximum(design_effects, 0)) @ axes.T) @ inverse_root.T


def _joint_root(
    problem: Problem, curvature: Array, expected_root: Array, prior_rows: Array, free: Array
) -> tuple[Array, Array]:
    """An upper triangular root of H, and rows for the part of it that the likelihood does not give
    the auxiliary parameters. The draws have the observed `curvature`, which differs from the
    expected where the family is wrong."""
    inverse, size = np.linalg.inv(expected_root), len(expected_root)
    ratios, axes = np.linalg.eigh(inverse.T @ (curvature[:size, :size] + prior_rows**2) @ inverse)
    root = triangular((axes * np.sqrt(np.maximum(ratios, _LEAST_RATIO))).T) @ expected_root
    likelihood = curvature[size:, size:]
    posterior = positive_definite(
        likelihood + prior_derivatives(problem.auxiliary_log_prior, free)[1]
    )
    cross = np.linalg.solve(root.T, curvature[:size, size:])
    corner = np.linalg.cholesky(positive_definite(posterior - cross.T @ cross)).T
    return np.block([[root, cross], [0 * cross.T, corner]]), rows_with_gram(posterior - likelihood)
