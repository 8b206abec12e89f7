"""One mode of the posterior: its mass, and how far other points lie from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stanreg._errors import listing
from stanreg._inference.laplace.approximation import Approximation, shared_scale_of
from stanreg._inference.laplace.expansion import log_likelihood_at
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.multilevel.integrated import Integrated
from stanreg._inference.modes.regions import coefficient_in_words
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

_CLEARLY = 3  # standard errors


@dataclass(frozen=True)
class Position:
    """One point, or draws of it along the first axis. All is on the standardised scale."""

    theta: Array
    auxiliary_free: Array
    sds: Array  # of the group-level terms and the smooths


@dataclass(frozen=True, eq=False)
class Mode:
    problem: Problem
    approximation: Approximation  # of the population terms and the auxiliary parameters
    laplace_fit: LaplaceFit | None = None
    correction: float = 0.0  # what Laplace's method misses of its log mass

    @classmethod
    def of_laplace(cls, fit: LaplaceFit) -> "Mode":
        return cls(fit.arrangement.problem, fit.of_population(), fit)

    def integrated(self) -> "Mode":
        """The nearest mode once the largest factor is truly integrated out."""
        assert self.laplace_fit is not None
        theta, free = Integrated.of(self.laplace_fit).peak()
        fit = self.laplace_fit.held_at(free)
        return replace(Mode.of_laplace(fit), correction=Integrated.of(fit).correction(theta))

    def differs_in_direction(self, other: "Mode") -> bool:
        """Whether no multiple of the other's coefficients is near these. A larger SD under a link
        scales them all up, and that alone is no second mode."""
        R = self.approximation.quadratic.R / self.approximation.sigma
        own, others = R @ self.position.theta, R @ other.position.theta
        rest = own - others * np.clip(own @ others / (others @ others + 1e-300), 0.5, 3)
        return bool(rest @ rest > _CLEARLY**2 + 2 * len(rest))

    @cached_property
    def position(self) -> Position:
        sds = np.zeros(0)
        if fit := self.laplace_fit:
            coordinates = fit.working.coordinates
            sds = np.abs(coordinates.signed(fit.free)[coordinates.sds])
        return Position(self.approximation.theta, self.approximation.auxiliary_mode, sds)

    def position_of(self, standard: Draws) -> Position:
        theta, sds = self.problem.theta_of(standard), dict(standard)
        for block in self.problem.model.groups:
            sizes = np.linalg.norm(standard[block.root_name], axis=2).T
            sds |= {sd.name: size for sd, size in zip(block.sds, sizes, strict=True)}
        in_order = np.column_stack([theta[:, :0], *(sds[name] for name in self._sd_names)])
        return Position(theta, self.problem.free_of(standard), in_order)

    @cached_property
    def log_mass(self) -> float:
        """Approximately, and up to a constant that all modes share."""
        value = self.laplace_fit.log_mass() if self.laplace_fit else self._single_level_log_mass()
        return float(np.nan_to_num(value + self.correction, nan=-1e300, neginf=-1e300))

    def squared_distance(self, point: Position) -> Array:
        """Mahalanobis's."""
        scores = self.standard_scores(point.auxiliary_free, point.sds)
        return self._squared_distance_of(point.theta) + np.sum(scores**2, axis=-1)

    def standard_scores(self, auxiliary_free: Array, sds: Array) -> Array:
        """Of the hyperparameters, which are those two."""
        mode = self.approximation
        scores = (auxiliary_free - mode.auxiliary_mode) @ np.linalg.inv(mode.auxiliary_root).T
        if not (fit := self.laplace_fit):
            return scores
        coordinates = fit.working.coordinates
        gaps = np.arcsinh(sds / coordinates.units) - np.abs(fit.free[coordinates.sds])
        spreads = np.linalg.norm(fit.root[coordinates.sds], axis=1)
        return np.concatenate([scores, gaps / spreads], axis=-1)

    def is_near(self, point: Position, radius: float) -> bool:
        """In all but the mean's coefficients."""
        gap = (point.theta - self.position.theta)[: len(self._precision_of_formulas)]
        z = self.standard_scores(point.auxiliary_free, point.sds)
        distance = z @ z + gap @ self._precision_of_formulas @ gap
        return bool(distance < radius**2 + len(z) + len(gap) - 1)

    def beside(self, main: "Mode") -> str:
        """In words, how this differs from the `main` mode."""
        here, there, problem = self.position, main.position, self.problem
        of_mean = np.where(np.arange(problem.size) < problem.of_mean.start, there.theta, here.theta)
        if main._squared_distance_of(of_mean) > _CLEARLY**2:
            return coefficient_in_words(problem, here.theta, there.theta)
        scores = main.standard_scores(here.auxiliary_free, here.sds)
        if problem.model.predicted and np.abs(scores).max(initial=0) < _CLEARLY:
            name = listing(each.name for each in problem.model.predicted)
            return f"{name} follows its predictors in another way"
        if not len(scores):
            return "the coefficients differ a little"
        place = int(np.argmax(np.abs(scores)))
        name = [*(each.name for each in problem.auxiliary), *self._sd_names][place]
        return f"{name} is far {'larger' if scores[place] > 0 else 'smaller'}"

    @cached_property
    def _precision_of_formulas(self) -> Array:
        """Of the auxiliary parameters' coefficients."""
        if not (count := self.problem.of_mean.start):
            return np.zeros((0, 0))
        return np.linalg.inv(np.linalg.inv(self.approximation.precision)[:count, :count])

    @property
    def _sd_names(self) -> list[str]:
        if not self.laplace_fit:
            return []
        coordinates = self.laplace_fit.working.coordinates
        return [coordinates.names[place] for place in coordinates.sds]

    def _squared_distance_of(self, theta: Array) -> Array:
        mode, gap = self.approximation, theta - self.approximation.theta
        data = np.sum((gap @ mode.quadratic.R.T) ** 2, axis=-1) / mode.sigma**2
        return data + gap**2 @ mode.prior_precision

    def _single_level_log_mass(self) -> float:
        problem, mode = self.problem, self.approximation
        prior, theta, free = problem.prior, mode.theta, mode.auxiliary_mode
        height: Any = log_likelihood_at(problem, theta, free)
        height += problem.auxiliary_log_prior(free, theta[0])
        scales = np.ones(problem.size)
        if shared := shared_scale_of(problem):
            scales[prior.unshrunk :] = mode.shared_scale
            height += shared.log_density(np.log(mode.shared_scale)) - np.log(scales).sum()
        pairs = zip(prior.coefficients, theta / scales, strict=True)
        height += sum(each.log_density(x) for each, x in pairs)
        log_volume = mode.spectrum.log_volume(mode.shared_scale, mode.sigma)
        return float(height + log_volume + np.log(np.diag(mode.auxiliary_root)).sum())
