"""A quadratic in place of the log likelihood of many rows.

It is their Taylor expansion at the mode, in the coefficients and the auxiliary parameters
together. Rows whose linear predictor is too uncertain for that, such as those of a rare level, are
kept as they are. Every pass over the rows is a sum, so it can be made a part at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stanreg._families.family import SIGMA
from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.importance.totals import total_log_likelihood
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.auxiliary import prior_derivatives
from stanreg._inference.laplace.expansion import Expansion
from stanreg._model.derivatives import Derivatives
from stanreg._model.merging import merged
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_KEPT, _MOST_KEPT_SHARE = 5000, 0.2
_PILOT_DRAWS, _HOPELESS = 128, 0.8  # the latter is a standard deviation of log weights
# At this many standard deviations, a skewness of 0.2 gives this log weight.
_PROBE, _HEAVY_TAIL = 4, 2.1


@dataclass(frozen=True, eq=False)
class Surrogate:
    """It is the log likelihood of the `kept` rows, less |rows @ [theta; u; 1]|**2 / 2, where u are
    the regular coordinates of the free values."""

    problem: Problem
    centre: Array  # theta and then the free values
    rows: Array
    kept: Problem | None
    is_kept: Callable[[Problem], Array]  # for each row of a part

    def log_weights(self, thetas: Array, frees: Array) -> Array:
        """The true log likelihood of each draw, less the surrogate's."""
        centre, is_kept = self.centre[: thetas.shape[1]], self.is_kept if self.kept else None
        was_merged = not self.problem.source

        def of_other_rows(part: Problem) -> Array:
            if is_kept and (kept := is_kept(part)).all():
                return np.zeros(len(thetas))
            others = part.of_rows(np.flatnonzero(~kept)) if is_kept else part
            others = others if was_merged else merged(others)
            return total_log_likelihood(others, thetas, frees, centre)

        residuals = (
            np.column_stack(
                [thetas, Regular.of_auxiliary(self.problem).of(frees), np.ones(len(thetas))]
            )
            @ self.rows.T
        )
        with np.errstate(all="ignore"):
            true = self.problem.total(of_other_rows)
        return true + 0.5 * np.sum(residuals**2, axis=1)


def fit_surrogate(
    problem: Problem, approximation: Approximation, uncertain: float
) -> Surrogate | None:
    """None where it is plain beforehand that it would not be accepted.

    The posterior's skewness along a row's linear predictor is about the standard deviation of that
    predictor. Where this is above `uncertain` the row is kept, as far as there is room.
    """
    centre, size = np.r_[approximation.theta, approximation.auxiliary_mode], problem.size
    likelihood = Expansion.at(problem, centre)
    precision = likelihood.curvature + np.diag(
        np.r_[approximation.prior_precision, 0 * centre[size:]]
    )
    precision[size:, size:] += prior_derivatives(problem, centre[size:])[1]
    if not (np.isfinite(precision).all() and np.linalg.eigvalsh(precision)[0] > 0):
        return None
    with np.errstate(all="ignore"):
        return _at_mode(problem, centre, likelihood, precision, uncertain)


def _at_mode(
    problem: Problem, centre: Array, likelihood: Expansion, precision: Array, uncertain: float
) -> Surrogate | None:
    root = np.linalg.inv(np.linalg.cholesky(precision)).T
    uncertainty = partial(_uncertainty, centre=centre, root=root)
    most = int(min(_MOST_KEPT, _MOST_KEPT_SHARE * problem.n_rows))

    def largest_of(*parts: Array) -> Array:
        return np.sort(np.concatenate(parts))[-most - 1 :]

    largest = problem.total(lambda part: largest_of(uncertainty(part)), largest_of)
    threshold = max(largest[0], uncertain)

    def is_kept(part: Problem) -> Array:
        return uncertainty(part) > threshold

    kept = problem.gather(is_kept) if largest.max() > threshold else None
    if kept:
        likelihood -= Expansion.at(kept, centre)
    rows = _in_regular_coordinates(problem, likelihood, centre)
    rows[:, -1] *= -1
    surrogate = Surrogate(problem, centre, rows, kept, is_kept)
    return surrogate if _is_promising(surrogate, root) else None


def _is_promising(surrogate: Surrogate, root: Array) -> bool:
    """From the weights at a few normal draws, and far out along each parameter's own axis.

    The draws that are reweighted later may by chance miss a tail that is too heavy. These do not.
    """
    size = len(root)
    pilot = np.random.default_rng(0).standard_normal((_PILOT_DRAWS, size))
    axes = _PROBE * root / np.linalg.norm(root, axis=1, keepdims=True)
    points = surrogate.centre + np.vstack([np.zeros(size), axes, -axes, pilot]) @ root.T
    log_weights = surrogate.log_weights(*np.hsplit(points, [surrogate.problem.size]))
    in_tails = log_weights[1 : 2 * size + 1] - log_weights[0]
    return bool(in_tails.max() < _HEAVY_TAIL and np.std(log_weights[-_PILOT_DRAWS:]) < _HOPELESS)


def _uncertainty(rows: Problem, centre: Array, root: Array) -> Array:
    """For each row, the largest posterior SD of its linear predictors, or its leverage's root."""
    theta, free = np.split(centre, [rows.size])
    at = Derivatives(rows, rows.eta(theta), free)
    sds = np.linalg.norm(rows.X @ root[: rows.size], axis=1).reshape(rows.n_rows, -1)
    of_mean = sds[:, : rows.model.n_targets].max(axis=1)
    information = at.mean_information.reshape(rows.n_rows, -1).max(axis=1)
    sds[:, 0] /= rows.point(at.eta, free).get(SIGMA.name, 1.0)
    return np.maximum(sds.max(axis=1), of_mean * np.sqrt(information))


def _in_regular_coordinates(problem: Problem, expansion: Expansion, centre: Array) -> Array:
    """The expansion's rows, by the chain rule."""
    (theta, free), regular = np.split(centre, [problem.size]), Regular.of_auxiliary(problem)
    slopes, bends = (
        np.r_[np.ones(len(theta)), regular.slope(free)],
        np.r_[0 * theta, regular.bend(free)],
    )
    curvature = (expansion.curvature + np.diag(expansion.gradient * bends)) / np.outer(
        slopes, slopes
    )
    return Expansion(0, expansion.gradient / slopes, curvature).as_rows(
        np.r_[theta, regular.of(free)]
    )
