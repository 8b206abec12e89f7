"""The data of stan/tuned/include/whitening_data.stan: the way from what NUTS moves to theta.

They decide how round the posterior looks to NUTS, and never what it is.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import special

from stanreg._algebra.spectrum import Spectrum
from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.coordinates.truncated import truncated_moments
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.auxiliary import ConditionalShift
from stanreg._inference.laplace.monotonic import StepMode, step_modes
from stanreg._inference.laplace.multilevel.equations import with_signs
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes.regions import Region, second_mode
from stanreg._inference.programs.data.factors import EliminatedLevels
from stanreg._inference.programs.data.priors import Hierarchy
from stanreg._inference.programs.data.residuals import follows_correlation
from stanreg._priors.block_prior import BlockPrior
from stanreg._types import Array

# Coefficients whose Cholesky factor is taken at every gradient: docs/performance.md.
MOST_MIXED, MOST_FACTORISED = 120, 200
_CHEAPLY_FACTORISED, _WELL_KNOWN = 50, 0.35  # the latter is the posterior SD of a log SD
_FEW_LEVELS = 12  # with more, the SDs are known well enough for theta's curvature to be frozen
_MOST_GRAM_CHANGE = 1_000_000  # numbers
_BEND = 0.5  # the width of the bend at a bound, in posterior standard deviations


class Whitening(IntEnum):
    ALONG_AXES = 1
    FACTORISED = 2
    FROZEN = 3


def single_level(hierarchy: Hierarchy, approximation: Approximation) -> dict[str, Any]:
    spectrum, prior = approximation.spectrum, hierarchy.prior
    if not (hierarchy.mixes_student_t or len(hierarchy.local_start)):
        data = _along_axes(spectrum)
    elif len(prior.coefficients) <= MOST_MIXED:
        R, u = approximation.quadratic.R, approximation.quadratic.u
        is_normal = (hierarchy.mixes_student_t | ~prior.is_student_t) & ~prior.is_flat
        prior_sd = np.where(is_normal, prior.scale, approximation.prior_precision**-0.5)
        data = _factorised(prior_sd, R.T @ np.column_stack([R, u - R @ prior.location]))
    else:  # the non-centred form, in which the data dominate the coefficients that are not shrunk
        first = spectrum.n_alpha
        data = _along_axes(
            replace(
                spectrum,
                prior_sd=prior.scale[first:],
                V=spectrum.V[:, :0],
                d=spectrum.d[:0],
                u=spectrum.u[:0],
                alpha_estimate=approximation.theta[:first],
                alpha_on_beta=0 * spectrum.alpha_on_beta,
            )
        )
    bounds = hierarchy.problem.prior, approximation.theta, lambda: approximation.precision
    return data | _shift(hierarchy, approximation.shift) | _bounds(*bounds, prior.is_unshrunk)[0]


def multilevel(
    hierarchy: Hierarchy, fit: LaplaceFit, levels: EliminatedLevels
) -> tuple[dict[str, Any], list[Region]]:
    """theta is whitened afresh at every gradient, if the hyperparameters matter and it is small.

    The regions are those that these coordinates may hide."""
    arrangement, solution, prior_sd = fit.arrangement, fit.solution, fit.working.normal_prior_sd
    size, (n_levels, q, _) = len(solution.delta), levels.information.shape
    learned = bool(arrangement.problem.prior.shrinkage) or (arrangement.scale_place >= 0).any()
    alone = arrangement.eliminated if not arrangement.sampled else None
    few = alone is not None and alone.shape[0] <= _FEW_LEVELS
    follows_levels = few and n_levels * q * (q + 1) / 2 * size**2 <= _MOST_GRAM_CHANGE
    most = _CHEAPLY_FACTORISED if _only_clear_smooths(fit) else MOST_FACTORISED
    if follows_correlation(arrangement):
        X, y = arrangement.X, arrangement.problem.observed.y
        data = _factorised(prior_sd, X.T @ np.column_stack([X, y - X @ arrangement.prior.location]))
    elif follows_levels and size <= most:
        change = _gram_change(levels)
        data = _factorised(prior_sd, fit.working.equations.gram[:-1])
        data |= {"n_covariances": change.shape[1], "gram_change": change}
    elif learned and size <= most:
        data = _factorised(prior_sd, solution.reduced.gram[:-1])
    else:
        information = np.maximum(np.diag(solution.reduced.gram)[:-1], 0)
        data = _form(Whitening.FROZEN) | {
            "normal_prior_sd": prior_sd,
            "n_frozen": size,
            "frozen_centre": solution.delta,
            "frozen_root": np.linalg.inv(solution.root).T,
            "frozen_information": information,
            "frozen_precision": information + (solution.sigma / solution.prior_sd) ** 2,
        }
    root = solution.root / solution.sigma
    bounds, regions = _bounds(
        arrangement.prior, fit.theta, lambda: root @ root.T, arrangement.is_unshrunk
    )
    return data | _shift(hierarchy, fit.shift) | bounds, regions


def _form(whitening: Whitening) -> dict[str, Any]:
    """Stan asks for no array that is empty."""
    sizes = dict.fromkeys(["A", "P", "n_axes", "n_covariances", "n_frozen"], 0)
    return sizes | {"whitening": int(whitening)}


def _along_axes(spectrum: Spectrum) -> dict[str, Any]:
    return _form(Whitening.ALONG_AXES) | {
        "A": spectrum.n_alpha,
        "P": len(spectrum.prior_sd),
        "n_axes": len(spectrum.d),
        "alpha_estimate": spectrum.alpha_estimate,
        "alpha_on_beta": spectrum.alpha_on_beta,
        "alpha_root": spectrum.alpha_root,
        "prior_mean": spectrum.prior_mean,
        "prior_sd": spectrum.prior_sd,
        "axes": spectrum.prior_sd[:, None] * spectrum.V,
        "d_squared": spectrum.d**2,
        "d_times_u": spectrum.d * spectrum.u,
    }


def _factorised(prior_sd: Array, gram: Array) -> dict[str, Any]:
    return _form(Whitening.FACTORISED) | {"normal_prior_sd": prior_sd, "gram": gram}


def _shift(hierarchy: Hierarchy, shift: ConditionalShift | None) -> dict[str, Any]:
    regular = shift.regular if shift else Regular.of_auxiliary(hierarchy.problem)
    to_curve = hierarchy.curve.placing(regular.hyperparameters)
    data = {"boundary_side": regular.sides @ to_curve, "boundary_pivot": regular.pivots @ to_curve}
    if shift is None:
        return data | {"is_shifted": 0}
    slope, centre = shift.regular_slopes @ to_curve, regular.of(shift.centre) @ to_curve
    return data | {"is_shifted": 1, "shift_slope": slope, "shift_centre": centre}


def _bounds(
    prior: BlockPrior, theta: Array, precision: Callable[[], Array], unshrunk: Array
) -> tuple[dict[str, Any], list[Region]]:
    """`theta` and `precision` describe the posterior as it would be without the bounds.

    Only `unshrunk` coefficients follow the bounded ones: a move that ignored a learned scale would
    make a funnel where that is small.
    """
    if not len(bounded := prior.bounded):
        return {"n_bounded": 0, "n_cut": 0}, []
    from scipy.linalg import block_diag

    cut = slice(len(bounded) - sum(map(len, prior.steps.values())))
    mean, (lower, upper) = theta[bounded], prior.bounds[bounded[cut]].T
    columns = np.linalg.solve(precision(), np.eye(len(theta))[:, bounded])
    covariance, regions = columns[bounded], []
    inside_mean, inside_covariance = truncated_moments(
        mean[cut], covariance[cut, cut], lower, upper
    )
    means, roots = [inside_mean], [np.linalg.cholesky(inside_covariance)]
    for step, places in prior.steps.items():
        own = np.isin(bounded, places)
        main, other = step_modes(mean[own], covariance[np.ix_(own, own)], step)
        means, roots = [*means, main.mean], [*roots, main.root]
        if main.is_clear and other.is_clear and main.mean[0] * other.mean[0] < 0:
            regions.append(_other_sign(step.term, places, main, other))
    affine = block_diag(*roots) @ np.linalg.inv(np.linalg.cholesky(covariance))
    return {
        "n_bounded": len(bounded),
        "n_cut": len(lower),
        "steps_end": np.cumsum(list(map(len, means)))[1:],
        "bounded": bounded + 1,
        "bounded_lower": lower,
        "bounded_upper": upper,
        "bend_width": _BEND * np.sqrt(np.diag(inside_covariance)),
        "bounded_shift": np.concatenate(means) - affine @ mean,
        "bounded_map": affine,
        "theta_on_bounded": np.linalg.solve(covariance.T, columns.T).T * unshrunk[:, None],
    }, regions


def _other_sign(term: str, places: Array, main: StepMode, other: StepMode) -> Region:
    return Region(
        special.expit(other.log_mass - main.log_mass),
        lambda standard: standard["theta"][:, places].sum(axis=1) * other.mean[0] > 0,
        second_mode(
            f"{term} has the other sign", "The effect rises and falls, so use C() in place of mo()."
        ),
    )


def _only_clear_smooths(fit: LaplaceFit) -> bool:
    """Whether the learned scales of theta are the SDs of smooths, of which some are well known.
    The wiggles are orthogonal, so each can then follow its SD as if it were alone."""
    arrangement, coordinates = fit.arrangement, fit.working.coordinates
    smooths = arrangement.problem.model.smooths
    places = coordinates.places([sd for block in smooths for sd in block.sds])
    others = arrangement.small or arrangement.problem.prior.shrinkage
    orthogonal = all(basis.are_orthogonal for block in smooths for basis in block.terms.bases)
    spreads = np.linalg.norm(fit.root[places], axis=1)
    return bool(orthogonal and not others and (spreads < _WELL_KNOWN).any())


def _gram_change(levels: EliminatedLevels) -> Array:
    """What one unit of each entry of each level's posterior covariance takes from [A b]."""
    n_levels, q, _ = levels.information.shape
    cross = with_signs(levels.score).reshape(q, n_levels, -1)
    columns = []
    for a, b in zip(*np.tril_indices(q), strict=True):
        products = cross[a][:, :, None] * cross[b][:, None, :]
        products = products if a == b else products + products.transpose(0, 2, 1)
        columns.append(products[:, :, :-1].reshape(n_levels, -1))  # Stan fills a matrix by columns
    return np.vstack(columns).T
