"""A Gaussian multilevel model, real or working, as a density of its hyperparameters alone."""

from dataclasses import dataclass, field, replace

import numpy as np

from stanreg._inference.laplace.multilevel.arrangement import Arrangement, local_slice
from stanreg._inference.laplace.multilevel.coordinates import Coordinates
from stanreg._inference.laplace.multilevel.correlated import SerialRows
from stanreg._inference.laplace.multilevel.equations import Equations, Reduced
from stanreg._priors.shrinkage import LocalScales
from stanreg._types import Array

_FIRST_SPREAD = 0.2  # a guess at the posterior SD of a free hyperparameter
_WIDEST_SPREAD = 0.9
_SPREAD_ROUNDS = 2
_MOST_REMEMBERED = 6  # sets of equations


@dataclass(frozen=True)
class Solution:
    """The posterior of theta and the effects, given the hyperparameters."""

    sigma: float
    prior_sd: Array
    reduced: Reduced
    root: Array  # lower triangular, of sigma**2 times theta's precision
    delta: Array  # theta's mean, less the priors' locations
    log_det: float  # of the posterior precision of everything, over that of the prior
    squares: float  # the least penalised sum of squares


@dataclass(frozen=True)
class Profile:
    """A point of the hyperparameters' density, at the best sigma if the family is Gaussian."""

    free: Array
    height: float
    squares: float


@dataclass(frozen=True, eq=False)
class WorkingModel:
    equations: Equations
    coordinates: Coordinates
    normal_prior_sd: Array  # of normals for theta's priors, before any learned scale
    _by_correlation: dict[float, Equations] = field(default_factory=dict, init=False)

    @property
    def arrangement(self) -> Arrangement:
        return self.equations.arrangement

    def equations_at(self, free: Array) -> Equations:
        """They change only with the correlation of AR(1) residuals."""
        if not isinstance(residuals := self.arrangement.residuals, SerialRows):
            return self.equations
        known, key = self._by_correlation, float(free[residuals.places[0]])
        if key not in known:
            if len(known) > _MOST_REMEMBERED:
                del known[next(iter(known))]
            rows = residuals.working_rows(self.coordinates.signed(free))
            known[key] = replace(
                Equations.of(self.arrangement, rows),
                sampled_rotations=self.equations.sampled_rotations,
            )
        return known[key]

    def solve(self, free: Array) -> Solution:
        arrangement, problem = self.arrangement, self.arrangement.problem
        signed = self.coordinates.signed(free)
        sigma = signed[self.coordinates.names.index("sigma")] if problem.sigma else 1.0
        prior_sd = self.normal_prior_sd * np.abs(np.append(signed, 1)[arrangement.scale_place])
        if isinstance(scales := problem.prior.shrinkage, LocalScales):  # a ridge stands in for them
            local = prior_sd[local_slice(problem)]
            overall = free[self.coordinates.places(scales.hyperparameters)[0]]
            local *= np.exp(scales.log_typical_scale(overall, len(local)))
            local *= sigma if scales.relative_to_sigma else 1
        prior_sd = np.maximum(prior_sd, 1e-100)
        reduced = self.equations_at(free).reduce(signed, sigma)
        curvature, gradient = reduced.gram[:-1, :-1], reduced.gram[:-1, -1]
        # Rounding must not take a direction that the effects can mimic below zero.
        diagonal = (sigma / prior_sd) ** 2 + 1e-12 * np.diag(self.equations.gram)[:-1]
        root = np.linalg.cholesky(curvature + np.diag(diagonal))
        delta = np.linalg.solve(root.T, np.linalg.solve(root, gradient))
        log_det = reduced.log_det + 2 * np.log(np.diag(root) * prior_sd / sigma).sum()
        squares = max(reduced.gram[-1, -1] - gradient @ delta, 1e-15 * self.equations.gram[-1, -1])
        return Solution(sigma, prior_sd, reduced, root, delta, log_det, squares)

    def log_density(self, free: Array) -> float:
        """Up to a constant. It holds in sigma only for the Gaussian family."""
        problem = self.arrangement.problem
        with np.errstate(all="ignore"):
            try:
                solution = self.solve(free)
            except np.linalg.LinAlgError:
                return -np.inf
            value = -problem.n_observations * np.log(solution.sigma) - 0.5 * solution.log_det
            value -= 0.5 * solution.squares / solution.sigma**2
            value += self.coordinates.log_prior(free)
        return float(value) if np.isfinite(value) else -np.inf

    def profile(self, free: Array) -> Profile:
        """A Gaussian sigma moves to its estimate, and the SDs keep their ratios to it."""
        problem, coordinates, free = self.arrangement.problem, self.coordinates, free.copy()
        with np.errstate(all="ignore"):
            try:
                solution = self.solve(free)
            except np.linalg.LinAlgError:
                return Profile(free, -np.inf, np.nan)
            squares = solution.squares / solution.sigma**2
            height = self.gain(problem.n_observations, squares) - 0.5 * solution.log_det
            if problem.conjugate:
                factor = np.sqrt(squares / problem.n_observations)
                free[coordinates.names.index("sigma")] += np.log(factor)
                free[coordinates.sds] = np.arcsinh(factor * np.sinh(free[coordinates.sds]))
            height += coordinates.log_prior(free)
        return Profile(free, float(np.nan_to_num(height, nan=-np.inf)), squares)

    def gain(self, squares: float, fewer: float) -> float:
        """In the profile's height, as its squares fall."""
        problem = self.arrangement.problem
        if problem.conjugate:
            return 0.5 * problem.n_observations * np.log(squares / fewer)
        return 0.5 * (squares - fewer)

    def mode(self, start: Array, varied: Array, spread: Array) -> Array:
        """Over the `varied` places. The search is in units of a rough `spread` of each."""
        from scipy.optimize import minimize

        def moved(x: Array) -> Array:
            free = start.copy()
            free[varied] += spread * x
            return free

        height = self.log_density(start)
        if not len(varied):
            return start
        found = minimize(
            lambda x: min(height - self.log_density(moved(x)), 1e30),
            np.zeros(len(varied)),
            method="L-BFGS-B",
            bounds=[(-4 / each, 4 / each) for each in spread],
            options={"gtol": 0.05, "eps": 1e-4, "ftol": 1e-7},
        )
        return moved(found.x)

    def spreads(self, free: Array, varied: Array, guess: Array | None = None) -> Array:
        """Each hyperparameter's conditional SD, from how far it must move for the log density to
        fall.

        The curvature at the mode would not do: it vanishes where a standard deviation is near zero.
        """
        spread = np.full(len(varied), _FIRST_SPREAD) if guess is None else guess
        height = self.log_density(free)
        for _ in range(_SPREAD_ROUNDS if guess is None else 1):
            falls = np.array(
                [self._fall(free, height, step) for step in self._steps(varied, spread)]
            )
            # At two SDs a normal falls by 2. A full correction would overshoot on steeper sides.
            spread = np.minimum(spread * np.clip(falls / 2, 0.05, 1e6) ** -0.42, _WIDEST_SPREAD)
        return spread

    def covariance_root(self, free: Array, varied: Array, spread: Array) -> Array:
        """Lower triangular, from second differences over about an SD."""
        height, steps = self.log_density(free), self._steps(varied, spread) / 2
        alone = np.array([self._fall(free, height, step) for step in steps])
        correlation = np.eye(len(varied))
        for a, b in zip(*np.tril_indices(len(varied), -1), strict=True):
            joint = self._fall(free, height, steps[a] + steps[b])
            correlation[a, b] = correlation[b, a] = np.clip(joint - alone[a] - alone[b], -0.9, 0.9)
        curvature, axes = np.linalg.eigh(correlation)
        covariance = axes / np.maximum(curvature, 0.3) @ axes.T * np.outer(spread, spread)
        return np.linalg.cholesky(covariance)

    def _steps(self, varied: Array, spread: Array) -> Array:
        return np.eye(len(self.coordinates.hyperparameters))[varied] * 2 * spread[:, None]

    def _fall(self, free: Array, height: float, step: Array) -> float:
        sides = self.log_density(free + step), self.log_density(free - step)
        return min(height - 0.5 * sum(sides), 1e9)
