"""A quadratic that stands in for the log likelihood of many rows.

It is their Taylor expansion at the mode, in the coefficients and the family's own parameters
together. Rows whose linear predictor is too uncertain for that, such as those of a rare level, are
kept as they are. Every pass over the rows is a sum, so it can be made a part at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stanreg._families.family import SIGMA
from stanreg._inference.importance.totals import total_log_likelihood
from stanreg._inference.laplace import expansion
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.laplace.expansion import Expansion
from stanreg._model.merging import merged
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_NEWTON_STEPS = 6
_NEAR_THE_MODE = 0.5  # standard errors, in all directions together
_MOST_KEPT, _MOST_KEPT_SHARE = 5000, 0.2
_PILOT_DRAWS, _HOPELESS = 128, 0.8  # the latter is a standard deviation of log weights
# At this many standard deviations, a skewness of 0.2 gives this log weight.
_PROBE, _HEAVY_TAIL = 4, 2.1


@dataclass(frozen=True, eq=False)
class Surrogate:
    """It is the log likelihood of the `kept` rows, less |rows @ [theta; free; 1]|**2 / 2."""

    problem: Problem
    centre: Array  # theta and then the free values
    rows: Array
    kept: Problem | None
    is_kept: Callable[[Problem], Array]  # for each row of a part

    def log_weights(self, thetas: Array, frees: Array) -> Array:
        """The true log likelihood of each draw, less the surrogate's."""
        centre, is_kept = self.centre[: thetas.shape[1]], self.is_kept if self.kept else None
        was_merged = self.problem.in_memory

        def of_folded_rows(part: Problem) -> Array:
            if is_kept and (kept := is_kept(part)).all():
                return np.zeros(len(thetas))
            folded = part.of_rows(np.flatnonzero(~kept)) if is_kept else part
            folded = folded if was_merged else merged(folded)
            return total_log_likelihood(folded, thetas, frees, centre)

        residuals = np.column_stack([thetas, frees, np.ones(len(thetas))]) @ self.rows.T
        with np.errstate(all="ignore"):
            true = self.problem.total(of_folded_rows)
        return true + 0.5 * np.sum(residuals**2, axis=1)


def fit_surrogate(
    problem: Problem, approximation: Approximation, uncertain: float
) -> Surrogate | None:
    """None where it is plain beforehand that it would not be accepted.

    The posterior's skewness along a row's linear predictor is about the standard deviation of that
    predictor. Where this is above `uncertain` the row is kept, as far as there is room.
    """
    centre = np.r_[approximation.theta, approximation.family_mode]
    for _ in range(_MOST_NEWTON_STEPS):
        likelihood = expansion.of_likelihood(problem, centre)
        posterior = likelihood + expansion.of_prior(problem, approximation, centre)
        if not (posterior.is_finite and np.linalg.eigvalsh(posterior.curvature)[0] > 0):
            return None
        step = np.linalg.solve(posterior.curvature, posterior.gradient)
        if step @ posterior.gradient < _NEAR_THE_MODE**2:
            with np.errstate(all="ignore"):
                return _at_mode(problem, centre, likelihood, posterior.curvature, uncertain)
        centre = centre + step
    return None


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
        likelihood -= expansion.of_likelihood(kept, centre)
    rows = likelihood.as_rows(centre)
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
