"""Fits that ignore up to half of the rows, as starting points for a heavy-tailed family.

They are least trimmed squares, by the concentration steps of Rousseeuw and Van Driessen (2006).
Many starts are carried along at once, on a sample of the rows.
"""

from dataclasses import dataclass

import numpy as np

from stanreg._model.problem import Problem
from stanreg._types import Array

_SAMPLED_ROWS = 600
_MOST_STARTS = 100
_WORK = 3e7  # multiplications in one step of all the starts
_CONCENTRATION_STEPS = 4
_EM_STEPS = 12
_MOST_FITS = 4
_DISTINCT = 2  # between two modes, some row's fitted value moves by more than this many scales


@dataclass(frozen=True)
class RobustFit:
    theta: Array
    scale: float


@dataclass(frozen=True)
class _Sample:
    """Every method takes and returns one row of coefficients or of weights for each start."""

    X: Array
    y: Array
    weights: Array
    coverage: float  # the weight of the rows that a trimmed fit keeps

    def residuals(self, thetas: Array) -> Array:
        return self.y - thetas @ self.X.T

    def least_squares(self, weights: Array) -> Array:
        weighted = weights[:, None, :] * self.X.T
        gram = weighted @ self.X
        # A faint ridge, for the levels and cells that a subset of the rows leaves out.
        diagonal = np.einsum("sii->si", gram)
        diagonal += 1e-11 * (diagonal + diagonal.mean(axis=1, keepdims=True)) + 1e-300
        return np.linalg.solve(gram, (weighted @ self.y)[..., None])[..., 0]

    def closest(self, distances: Array) -> Array:
        """The weights of the rows with the least distances, and zero for the others."""
        order = np.argsort(distances, axis=1)
        ordered = self.weights[order]
        kept = np.clip(self.coverage - (np.cumsum(ordered, axis=1) - ordered), 0, ordered)
        return np.take_along_axis(kept, np.argsort(order, axis=1), axis=1)


def trimmed_fits(problem: Problem) -> list[Array]:
    """The result of each start, best first."""
    rng = np.random.default_rng(0)
    sample = _sample(problem, rng)
    thetas = sample.least_squares(_first_subsets(sample, _dimensions(problem), rng))
    for _ in range(_CONCENTRATION_STEPS):
        thetas = sample.least_squares(sample.closest(np.abs(sample.residuals(thetas))))
    residuals = sample.residuals(thetas)
    trimmed_squares = np.sum(sample.closest(np.abs(residuals)) * residuals**2, axis=1)
    return list(thetas[np.argsort(trimmed_squares)])


def cauchy_modes(problem: Problem, starts: list[Array]) -> list[RobustFit]:
    """The best distinct peaks of the likelihood with the heaviest tails, climbed by EM."""
    sample, thetas = _sample(problem, np.random.default_rng(0)), np.array(starts)
    n, residuals = sample.weights.sum(), sample.residuals(thetas)
    floor = (1e-12 * np.median(np.abs(sample.y)) + 1e-150) ** 2
    kept = sample.closest(np.abs(residuals)) > 0
    variance = np.maximum(np.max(kept * residuals**2, axis=1, keepdims=True), floor)
    residual_df = max(n - _dimensions(problem), 1)
    for _ in range(_EM_STEPS):
        weights = sample.weights * 2 / (1 + residuals**2 / variance)
        thetas = sample.least_squares(weights)
        residuals = sample.residuals(thetas)
        variance = np.sum(weights * residuals**2, axis=1, keepdims=True) / residual_df + floor
    log_likelihood = -(np.log1p(residuals**2 / variance) + 0.5 * np.log(variance)) @ sample.weights
    scales = np.sqrt(variance[:, 0])
    distinct: list[int] = []
    for start in np.argsort(-log_likelihood):
        moves = np.abs(residuals[distinct] - residuals[start]).max(axis=1)
        if len(distinct) < _MOST_FITS and np.all(moves > _DISTINCT * scales[distinct]):
            distinct.append(start)
    return [RobustFit(thetas[start], scales[start]) for start in distinct]


def exactly_fitted(problem: Problem, theta: Array) -> Array:
    """Whether each row lies on the trimmed fit of all the rows that is reached from `theta`."""
    observed = problem.observed
    rows = _Sample(
        problem.mean_X, observed.y, observed.weights, _coverage(problem, observed.weights)
    )
    for _ in range(_CONCENTRATION_STEPS):
        kept = rows.closest(np.abs(rows.residuals(theta[None])))[0] > 0
        theta = np.linalg.lstsq(rows.X[kept], rows.y[kept])[0]
    size = np.abs(rows.X) @ np.abs(theta) + np.quantile(np.abs(rows.y), 0.75)
    return np.abs(rows.residuals(theta)) <= 1e-12 * size


def _sample(problem: Problem, rng: np.random.Generator) -> _Sample:
    observed = problem.observed
    rows = rng.permutation(len(observed.y))[: max(_SAMPLED_ROWS, 5 * problem.size)]
    weights = observed.weights[rows]
    return _Sample(problem.mean_X[rows], observed.y[rows], weights, _coverage(problem, weights))


def _dimensions(problem: Problem) -> int:
    return len(problem.model.population.terms.coefficients)


def _coverage(problem: Problem, weights: Array) -> float:
    """The coverage that has the highest breakdown point."""
    return float(weights.sum() + _dimensions(problem) + 1) // 2


def _first_subsets(sample: _Sample, dimensions: int, rng: np.random.Generator) -> Array:
    """The rows with the most ordinary outcomes, those with the most ordinary predictors, and then
    random sets just large enough to fit. With many columns, few of these are free of outliers."""
    X, y = sample.X, sample.y
    deviations = np.abs(X - np.median(X, axis=0))
    spread = np.quantile(deviations, 0.75, axis=0)
    remoteness = np.sum((deviations / np.where(spread > 0, spread, np.inf)) ** 2, axis=1)
    median = np.quantile(y, 0.5, weights=sample.weights, method="inverted_cdf")
    ordinary = sample.closest(np.stack([np.abs(y - median), remoteness]))
    count = int(min(_WORK / X.size / X.shape[1], _MOST_STARTS))
    ranks = np.argsort(rng.random((count, len(y))), axis=1)
    return np.vstack([ordinary, ranks < dimensions])
