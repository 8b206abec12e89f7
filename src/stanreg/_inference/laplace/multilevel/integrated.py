"""A mode of the posterior with the eliminated factor's effects truly integrated out.

The errors of a Laplace fit add up over the levels. With few rows in each, it puts a mode in the
wrong place, misjudges its mass by many factors of e, or lacks it altogether. Given all else the
levels are independent, so each one's integral is taken at points around its own mode.
That costs too much for every fit, and is done where there may be several modes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._inference.laplace.multilevel.factor import GroupFactor
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.newton import Step, climb, last
from stanreg._model.derivatives import Derivatives
from stanreg._types import Array

_NODES, _POINTS = 16, 48
_WIDER = 2.0  # the points' volume, over that of a level's normal approximation
_MOST_EVALUATIONS = 40
_STEP = 1e-4


@dataclass(eq=False)
class Integrated:
    """The other factors' effects, and all SDs but the eliminated factor's, stay as the fit has
    them.

    A level's effects are root @ w, for a w that is standard normal a priori.
    """

    fit: LaplaceFit
    eliminated: GroupFactor
    rest: Array  # of eta, beside theta's part and the eliminated factor's
    effects: Array  # levels by terms: their last modes, from which the next are sought

    @classmethod
    def of(cls, fit: LaplaceFit) -> "Integrated":
        eliminated, solution = fit.arrangement.eliminated, fit.solution
        assert eliminated is not None
        combination = np.r_[-solution.delta, 1][:, None]
        effects, sampled = fit.working.equations.effects(solution.reduced, combination)
        rest = fit.arrangement.problem.offset + fit.arrangement.Z_sampled @ sampled[:, 0]
        return cls(fit, eliminated, rest, effects.reshape(eliminated.shape[::-1]).T)

    def peak(self) -> tuple[Array, Array]:
        """theta and the free values at the nearest mode."""
        from scipy.optimize import minimize

        fit, size, covariance = self.fit, len(self.fit.theta), self.eliminated.covariance
        places = np.r_[
            np.arange(self._n_auxiliary), covariance.sds, covariance.partial_correlations.ravel()
        ]
        places = places[places >= 0]
        start = np.r_[fit.theta, fit.free]
        start[size + covariance.sds] = np.maximum(
            np.abs(fit.free[covariance.sds]), 0.3
        )  # 0 is a saddle
        axes = np.zeros((len(start), size + len(places)))
        axes[:size, :size] = fit.solution.sigma * np.linalg.inv(fit.solution.root).T
        axes[size + places, size:] = np.diag(np.linalg.norm(fit.root[places], axis=1))

        def depth(z: Array) -> tuple[float, Array]:
            height, gradient = self.log_density(*np.split(start + axes @ z, [size]))
            return (-height, -gradient @ axes) if np.isfinite(height) else (1e30, 0 * z)

        options = {"gtol": 0.1, "ftol": 0, "maxfun": _MOST_EVALUATIONS, "maxls": 6}
        found = minimize(
            depth, np.zeros(axes.shape[1]), jac=True, method="L-BFGS-B", options=options
        )
        theta, free = np.split(start + axes @ found.x, [size])
        return theta, free

    def correction(self, theta: Array) -> float:
        """To the fit's log mass, if the peak has the fit's hyperparameters and this theta."""
        fit, root = self.fit, self._root(self.fit.free)
        w, information = (
            self.effects @ np.linalg.pinv(root).T,
            fit.working.equations.eliminated_information,
        )
        precision = np.eye(len(root)) + root.T @ information @ root / fit.solution.sigma**2
        laplace = fit.arrangement.problem.log_likelihood(fit.eta, fit.free[: self._n_auxiliary])
        laplace -= 0.5 * (np.sum(w**2) + np.linalg.slogdet(precision)[1].sum())
        return self.log_density(theta, fit.free)[0] - laplace - self._log_prior(fit.theta, fit.free)

    def log_density(self, theta: Array, free: Array) -> tuple[float, Array]:
        """And its gradient, which is the mean gradient under the effects' posterior."""
        arrangement, eliminated = self.fit.arrangement, self.eliminated
        problem, auxiliary_free, root = (
            arrangement.problem,
            free[: self._n_auxiliary],
            self._root(free),
        )
        fixed, weights = self.rest + arrangement.X @ theta, problem.observed.weights
        codes, n_levels = eliminated.codes[:: problem.n_etas], eliminated.shape[0]
        with np.errstate(all="ignore"):
            points, log_shares = self._points(fixed, auxiliary_free, root)
            for w, log_share in zip(points, log_shares, strict=True):
                rows = problem.log_densities(self._eta(fixed, w @ root.T), auxiliary_free)
                log_share += np.bincount(
                    codes, weights * np.nan_to_num(rows, nan=-np.inf), n_levels
                )
            by_level = special.logsumexp(log_shares, axis=0)
            of_eta, of_root, of_free = np.zeros(len(fixed)), 0 * root, np.zeros(len(free))
            for w, shares in zip(points, np.exp(log_shares - by_level), strict=True):
                eta, counted = self._eta(fixed, w @ root.T), weights * shares[codes]
                at = Derivatives(problem, eta, auxiliary_free)
                scores = np.nan_to_num(problem.long(counted) * at.scores)
                of_eta += scores
                of_root += (eliminated.Z.T @ scores).reshape(len(root), -1) @ w
                of_free[: self._n_auxiliary] += counted @ at.auxiliary_scores
        for k, step in enumerate(_STEP * np.eye(len(free))):
            change = np.sum(of_root * (self._root(free + step) - self._root(free - step)))
            change += self._log_prior(theta, free + step) - self._log_prior(theta, free - step)
            of_free[k] += change / (2 * _STEP)
        pull = (theta - arrangement.prior.location) / self.fit.solution.prior_sd**2
        gradient = np.r_[arrangement.X.T @ of_eta - pull, of_free]
        return float(by_level.sum() + self._log_prior(theta, free)), gradient

    def _points(self, fixed: Array, auxiliary_free: Array, root: Array) -> tuple[Array, Array]:
        """Points by levels by terms, of w; and the logarithms of their weights under its prior."""
        problem, (n_levels, q) = self.fit.arrangement.problem, self.eliminated.shape

        def step_at(w: Array, _: object) -> Step[tuple[Array, Array]]:
            at = Derivatives(problem, self._eta(fixed, w @ root.T), auxiliary_free)
            rows = at.working_rows()
            information = self.fit.arrangement.mixed(rows).factors[0].information(rows.weights)
            precision = np.eye(q) + root.T @ information @ root / problem.noise(auxiliary_free) ** 2
            scores = problem.long(problem.observed.weights) * at.scores
            gradient = (self.eliminated.Z.T @ scores).reshape(q, -1).T @ root - w
            step = np.linalg.solve(precision, gradient[..., None])[..., 0]
            length = np.sqrt(np.abs(np.sum(step * gradient, axis=1))).max()
            moves = np.abs(step @ root.T).max(axis=1, keepdims=True)
            step = 0.7 * step if problem.additive else step / np.maximum(moves / 1.5, 1)
            return Step((w + step, precision), step, length)

        w, precision = last(climb(self.effects @ np.linalg.pinv(root).T, step_at, most_steps=30))
        self.effects = w @ root.T
        lower = np.linalg.cholesky(precision)
        z, log_weights = _rule(n_levels, q)
        points = w + np.einsum("pja,jab->pjb", z, np.linalg.inv(lower))
        log_volume = -np.log(np.einsum("jaa->ja", lower)).sum(axis=1)
        return points, log_weights + log_volume - 0.5 * np.sum(points**2, axis=2)

    def _eta(self, fixed: Array, effects: Array) -> Array:
        return fixed + self.eliminated.Z @ effects.T.ravel()

    def _root(self, free: Array) -> Array:
        return self.eliminated.covariance.root(self.fit.working.coordinates.signed(free))

    def _log_prior(self, theta: Array, free: Array) -> float:
        coordinates, solution = self.fit.working.coordinates, self.fit.solution
        scores = (theta - self.fit.arrangement.prior.location) / solution.prior_sd
        return coordinates.log_prior(free) - 0.5 * scores @ scores

    @property
    def _n_auxiliary(self) -> int:
        return len(self.fit.arrangement.problem.auxiliary)


def _rule(n_levels: int, q: int) -> tuple[Array, Array]:
    """Points by levels by terms, and their log weights, for an integral over standard scores.

    One term gets Gauss-Hermite nodes. More get a Latin hypercube, whose errors differ by level.
    """
    if q == 1:
        z, weights = special.roots_hermitenorm(_NODES)
        log_weights = np.log(weights / weights.sum()) + z**2 / 2
        return np.broadcast_to(z[:, None, None], (_NODES, n_levels, 1)), log_weights[:, None]
    quantiles = special.ndtri((np.arange(_POINTS) + 0.5) / _POINTS)
    z = np.broadcast_to(quantiles[:, None, None], (_POINTS, n_levels, q))
    z = np.random.default_rng(0).permuted(z, axis=0)
    return _WIDER ** (1 / q) * z, np.log(_WIDER / _POINTS) + 0.5 * np.sum(z**2, axis=2)
