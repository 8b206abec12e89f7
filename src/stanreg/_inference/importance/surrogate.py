"""A quadratic in place of the log likelihood of many rows, for a model without grouping factors.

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
from stanreg._inference.importance.pilot import is_promising
from stanreg._inference.importance.totals import total_log_likelihood
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.arrangement import arrange
from stanreg._inference.laplace.taylor import Taylor, covariance_root, prior_expansion
from stanreg._model.derivatives import Derivatives
from stanreg._model.merging import merged
from stanreg._model.problem import Problem
from stanreg._types import Array, Rng

_MOST_KEPT, _MOST_KEPT_SHARE = 5000, 0.2


@dataclass(frozen=True, eq=False)
class Surrogate:
    """It is the log likelihood of the `kept` rows, and `taylor` for the others."""

    problem: Problem
    taylor: Taylor
    kept: Problem | None
    is_kept: Callable[[Problem], Array]  # for each row of a part

    def log_weights(self, thetas: Array, frees: Array, rng: Rng | None = None) -> Array:
        """The true log likelihood of each draw, less the surrogate's."""
        centre, is_kept = self.taylor.theta, self.is_kept if self.kept else None
        was_merged = not self.problem.source

        def of_other_rows(part: Problem) -> Array:
            if is_kept and (kept := is_kept(part)).all():
                return np.zeros(len(thetas))
            others = part.of_rows(np.flatnonzero(~kept)) if is_kept else part
            others = others if was_merged else merged(others)
            return total_log_likelihood(others, thetas, frees, centre)

        with np.errstate(all="ignore"):
            return self.problem.total(of_other_rows) - self.taylor.log_likelihood(thetas, frees)


def fit_surrogate(
    problem: Problem, theta: Array, free: Array, prior_precision: Array, uncertain: float
) -> Surrogate | None:
    """At a mode. None where it is plain beforehand that it would not be accepted.

    The posterior's skewness along a row's linear predictor is about the standard deviation of that
    predictor. Where this is above `uncertain` the row is kept, as far as there is room.
    """
    likelihood, regular = _expansion(problem, np.r_[theta, free]), Regular.of_auxiliary(problem)
    posterior = likelihood + prior_expansion(problem, regular, 0 * theta, prior_precision, free)
    if (root := covariance_root(posterior, regular, free)) is None:
        return None
    uncertainty = partial(_uncertainty, theta=theta, free=free, root=root[: len(theta)])
    most = int(min(_MOST_KEPT, _MOST_KEPT_SHARE * problem.n_rows))

    def largest_of(*parts: Array) -> Array:
        return np.sort(np.concatenate(parts))[-most - 1 :]

    largest = problem.total(lambda part: largest_of(uncertainty(part)), largest_of)
    threshold = max(largest[0], uncertain)

    def is_kept(part: Problem) -> Array:
        return uncertainty(part) > threshold

    kept = problem.gather(is_kept) if largest.max() > threshold else None

    def of_other_rows(theta: Array, free: Array) -> Expansion:
        whole = _expansion(problem, point := np.r_[theta, free])
        return whole - _expansion(kept, point) if kept else whole

    if kept:
        likelihood -= _expansion(kept, np.r_[theta, free])
    taylor = Taylor.of(likelihood, regular, theta, free, root)
    taylor = taylor.with_cubic_terms(likelihood, of_other_rows)
    surrogate = Surrogate(problem, taylor, kept, is_kept)
    return surrogate if is_promising(taylor, surrogate.log_weights) else None


def _expansion(rows: Problem, point: Array) -> Expansion:
    return Expansion.at(rows, point, lambda part: arrange(part).X)


@np.errstate(all="ignore")
def _uncertainty(rows: Problem, theta: Array, free: Array, root: Array) -> Array:
    """For each row, the largest posterior SD of its linear predictors, or its leverage's root."""
    X = arrange(rows).X
    at = Derivatives(rows, rows.offset + X @ theta, free)
    sds = np.linalg.norm(X @ root, axis=1).reshape(rows.n_rows, -1)
    of_mean = sds[:, : rows.model.n_targets].max(axis=1)
    information = at.mean_information.reshape(rows.n_rows, -1).max(axis=1)
    sds[:, 0] /= rows.point(at.eta, free).get(SIGMA.name, 1.0)
    return np.maximum(sds.max(axis=1), of_mean * np.sqrt(information))
