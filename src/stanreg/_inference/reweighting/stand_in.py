"""A quadratic that stands in for the log likelihood of many rows.

It is their Taylor expansion at the mode, in the coefficients and the family's own parameters
together. Rows whose linear predictor is too uncertain for that, such as those of a rare level, are
kept as they are. Every pass over the rows is a sum, so it can be made a part at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from stanreg._families.categories import Categorical
from stanreg._families.family import SIGMA
from stanreg._inference import own_mode
from stanreg._inference.approximation import Approximation
from stanreg._inference.reweighting.totals import total_log_likelihood
from stanreg._inference.working_rows import working_rows
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_NEWTON_STEPS = 6
_NEAR_THE_MODE = 0.5  # standard errors, in all directions together
# The posterior's skewness along a row's linear predictor is about the standard deviation of that
# predictor. Above this a row is kept, as far as there is room.
_UNCERTAIN = 0.2
_MOST_KEPT, _MOST_KEPT_SHARE = 5000, 0.2
_PILOT_DRAWS, _HOPELESS = 128, 0.8  # the latter is a standard deviation of log weights
# At this many standard deviations, a skewness of 0.2 gives this log weight.
_PROBE, _HEAVY_TAIL = 4, 2.1


@dataclass(frozen=True, eq=False)
class StandIn:
    """It is the log likelihood of the `kept` rows, less |rows @ [theta; free; 1]|**2 / 2."""

    problem: Problem
    centre: Array  # theta and then the free values
    rows: Array
    kept: Problem | None
    is_kept: Callable[[Problem], Array]  # for each row of a part

    def log_weights(self, thetas: Array, frees: Array) -> Array:
        """The true log likelihood of each draw, less the stand-in's."""
        centre, is_kept = self.centre[: thetas.shape[1]], self.is_kept if self.kept else None

        def of_folded_rows(part: Problem) -> Array:
            folded = part.of_rows(np.flatnonzero(~is_kept(part))) if is_kept else part
            return total_log_likelihood(folded, thetas, frees, centre)

        residuals = np.column_stack([thetas, frees, np.ones(len(thetas))]) @ self.rows.T
        with np.errstate(all="ignore"):
            true = reduce(np.add, self.problem.map_parts(of_folded_rows))
        return true + 0.5 * np.sum(residuals**2, axis=1)


def fit_stand_in(problem: Problem, approximation: Approximation) -> StandIn | None:
    """None where it is plain beforehand that no stand-in would be accepted."""
    centre = np.r_[approximation.theta, approximation.family_mode]
    with np.errstate(all="ignore"):
        for _ in range(_MOST_NEWTON_STEPS):
            expansion = reduce(np.add, problem.map_parts(partial(_expansion, centre=centre)))
            posterior = expansion + _expansion_of_prior(problem, approximation, centre)
            gradient, precision = posterior[:, -1], posterior[:, :-1]
            if not (np.isfinite(posterior).all() and np.linalg.eigvalsh(precision)[0] > 0):
                return None
            step = np.linalg.solve(precision, gradient)
            if step @ gradient < _NEAR_THE_MODE**2:
                return _at_mode(problem, centre, expansion, precision)
            centre = centre + step
    return None


def _at_mode(problem: Problem, centre: Array, expansion: Array, precision: Array) -> StandIn | None:
    root = np.linalg.inv(np.linalg.cholesky(precision)).T
    uncertainty = partial(_uncertainty, centre=centre, root=root)
    most = int(min(_MOST_KEPT, _MOST_KEPT_SHARE * problem.n_rows))
    largest = np.concatenate(
        [*problem.map_parts(lambda part: np.sort(uncertainty(part))[-most - 1 :])]
    )
    threshold = max(np.sort(largest)[-most - 1], _UNCERTAIN)

    def is_kept(part: Problem) -> Array:
        return uncertainty(part) > threshold

    kept = problem.gather(is_kept) if largest.max() > threshold else None
    if kept:
        expansion = expansion - _expansion(kept, centre)
    stand_in = StandIn(problem, centre, _as_rows(expansion, centre), kept, is_kept)
    return stand_in if _is_promising(stand_in, root) else None


def _is_promising(stand_in: StandIn, root: Array) -> bool:
    """From the weights at a few normal draws, and far out along each parameter's own axis.

    The draws that are reweighted later may by chance miss a tail that is too heavy. These do not.
    """
    size = len(root)
    pilot = np.random.default_rng(0).standard_normal((_PILOT_DRAWS, size))
    axes = _PROBE * root / np.linalg.norm(root, axis=1, keepdims=True)
    points = stand_in.centre + np.vstack([np.zeros(size), axes, -axes, pilot]) @ root.T
    log_weights = stand_in.log_weights(*np.hsplit(points, [stand_in.problem.size]))
    in_tails = log_weights[1 : 2 * size + 1] - log_weights[0]
    return bool(in_tails.max() < _HEAVY_TAIL and np.std(log_weights[-_PILOT_DRAWS:]) < _HOPELESS)


def _expansion(rows: Problem, centre: Array) -> Array:
    """Minus the Hessian of the log likelihood, with its gradient as a last column."""
    (theta, free), weights = np.split(centre, [rows.size]), rows.observed.weights
    X, eta = rows.X, rows.eta(theta)
    gradient = X.T @ (rows.long(weights) * rows.scores(eta, free))
    if isinstance(rows.family, Categorical):
        working = working_rows(rows, eta, free)  # its curvature is its information
        mixed = working.mixed(X)
        return np.column_stack([mixed.T * working.weights @ mixed, gradient])
    curvature = X.T * (weights * rows.curvatures(eta, free)) @ X
    if not len(free):
        return np.column_stack([curvature, gradient])
    cross = -(X.T * weights) @ own_mode.score_slopes(rows, eta, free)
    own_gradient, own_curvature = own_mode.likelihood_derivatives(rows, eta, free)
    return np.block(
        [[curvature, cross, gradient[:, None]], [cross.T, own_curvature, own_gradient[:, None]]]
    )


def _expansion_of_prior(problem: Problem, approximation: Approximation, centre: Array) -> Array:
    """The same for the normals that stand in for theta's priors, and for the own parameters'."""
    (theta, free), size = np.split(centre, [problem.size]), problem.size
    precision = approximation.prior_precision
    expansion = np.zeros((len(centre), len(centre) + 1))
    expansion[range(size), range(size)] = precision
    expansion[:size, -1] = precision * (problem.prior.location - theta)
    if len(free):
        expansion[size:, -1], expansion[size:, size:-1] = own_mode.prior_derivatives(problem, free)
    return expansion


def _uncertainty(rows: Problem, centre: Array, root: Array) -> Array:
    """For each row, the largest posterior SD of its linear predictors, or its leverage's root."""
    theta, free = np.split(centre, [rows.size])
    eta, n_rows = rows.eta(theta), len(rows.observed.y)
    of_eta = np.linalg.norm(rows.X @ root[: rows.size], axis=1).reshape(n_rows, -1).max(axis=1)
    sds = [of_eta / rows.point(eta, free).get(SIGMA.name, 1.0)]
    sds += [
        np.linalg.norm(each.X @ root[rows.size :][each.places], axis=1)
        for each in rows.own.parameters
        if each.draws_name
    ]
    information = rows.information(eta, free).reshape(n_rows, -1).max(axis=1)
    return np.max([*sds, of_eta * np.sqrt(information)], axis=0)


def _as_rows(expansion: Array, centre: Array) -> Array:
    """A direction without curvature, such as a category's sum of effects, is left flat."""
    curvatures, axes = np.linalg.eigh(expansion[:, :-1])
    curved = curvatures > 1e-13 * curvatures[-1]
    roots, axes = np.sqrt(curvatures[curved]), axes[:, curved]
    R = roots[:, None] * axes.T
    return np.column_stack([R, -R @ centre - axes.T @ expansion[:, -1] / roots])
