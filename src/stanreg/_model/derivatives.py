"""The derivatives of each row's log density, in its linear predictors and the auxiliary parameters.

They are central differences, but for what a family gives as a formula. Their cost does not depend
on the number of coefficients, to which the chain rule carries them.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from stanreg._errors import ExactFitError, ModelError
from stanreg._families.categories import Categorical
from stanreg._families.family import SIGMA, Point
from stanreg._model.problem import Problem
from stanreg._types import Array

_MEAN_STEP = 1e-3  # in eta, in the family's unit
_AUXILIARY_STEP = 3e-3  # in a free value
_WIDE_STEP = 0.1  # the same for the information, which may itself be a finite difference
_LONGEST_RESIDUAL = 10  # of a row in a step of scoring, in the same units
# This keeps the working outcome finite. It shrinks with a row's score, or a row that is fitted
# perfectly would still seem to tell of a slope, if its predictor is large enough.
_LEAST_INFORMATION = 1e-10
_LEAST_EIGENVALUE = 0.02  # of a row's information about its several etas, as correlations
# A row with more information than this has no noise but rounding error. A density that is written
# with log gammas loses its digits sooner than one with a sigma.
_NOISELESS, _NOISELESS_WITH_SIGMA = 1e9, 1e18


@dataclass(frozen=True)
class WorkingRows:
    """One step of Fisher scoring: regress `outcome` on `mixed(X)`, with noise `problem.noise`.

    A row informs its several etas jointly, and residuals may be correlated. `mixing` takes them to
    independent rows.
    """

    outcome: Array
    weights: Array
    mixing: Any = None  # a sparse matrix
    log_det: float = 0.0  # of the covariance of correlated residuals, over the noise's

    def mixed(self, columns: Array) -> Array:
        return columns if self.mixing is None else self.mixing @ columns


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Of one observation of each row. An `axis` is one of a row's etas, or after those a free
    value."""

    problem: Problem
    eta: Array
    free: Array
    _known: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @cached_property
    def densities(self) -> Array:
        return self.problem.log_densities(self.eta, self.free)

    @cached_property
    def scores(self) -> Array:
        """In eta, in the long format."""
        if isinstance(family := self.problem.family, Categorical):
            return family.scores(self.problem.observed.y, self._at).ravel()
        return self._slopes(range(self.problem.n_etas)).ravel()

    @cached_property
    def auxiliary_scores(self) -> Array:
        """Rows by free values."""
        return np.nan_to_num(self._slopes(self._free_axes), posinf=0, neginf=0)

    @cached_property
    def curvatures(self) -> Array:
        """Minus the Hessian in eta, as rows by etas by etas. It may be below zero."""
        if isinstance(self.problem.family, Categorical):
            return self.problem.family.information(self.problem.observed.y, self._at)
        size = self.problem.n_etas
        curvatures = np.empty((len(self.densities), size, size))
        for a, b in combinations_with_replacement(range(size), 2):
            curvatures[:, a, b] = curvatures[:, b, a] = self._bend(a, b)
        return curvatures

    @cached_property
    def auxiliary_curvature(self) -> Array:
        """The same in the free values, summed over the rows."""
        curvature, axes = np.zeros((len(self.free), len(self.free))), self._free_axes
        for a, b in combinations_with_replacement(range(len(axes)), 2):
            total = self.problem.observed.weights @ self._bend(axes[a], axes[b])
            curvature[a, b] = curvature[b, a] = total
        return curvature

    def cross_curvature(self, X: Array) -> Array:
        """The same in the coefficients of X and the free values."""
        bends = np.zeros((len(self.densities), self.problem.n_etas, len(self.free)))
        for a, b in np.ndindex(bends.shape[1:]):
            bends[:, a, b] = self.problem.observed.weights * self._bend(a, self._free_axes[b])
        return X.T @ np.nan_to_num(bends, posinf=0, neginf=0).reshape(len(X), len(self.free))

    @cached_property
    def mean_information(self) -> Array:
        """The family's formula, or else the curvature made positive."""
        observed = self.problem.observed
        formula = self.problem.family.information(observed.y, self._at)
        if formula is not None and observed.censored is None:
            return formula if np.ndim(formula) else np.full(len(observed.y), formula)
        curvatures = self._positive_bend(0)
        if formula is None or observed.entry is not None:
            return curvatures
        return np.where(self.problem.uncensored, formula, curvatures)

    @cached_property
    def information(self) -> Array:
        """Rows by etas by etas, and positive definite."""
        problem, size = self.problem, self.problem.n_etas
        if isinstance(problem.family, Categorical):
            information = self.mean_information
            sizes = np.abs(self.scores).reshape(-1, size).max(axis=1)
            least = _least_information(np.maximum(sizes, 1e-3 * np.einsum("nii->n", information)))
            return information + least[:, None, None] * np.eye(size)
        diagonal = np.column_stack(
            [self.mean_information, *map(self._positive_bend, range(1, size))]
        )
        units = np.ones_like(diagonal)
        units[:, 0] = self._unit(0)
        diagonal = np.maximum(
            diagonal, _least_information(self.scores.reshape(-1, size) * units) / units**2
        )
        if size == 1 or problem.orthogonal:
            return diagonal[:, :, None] * np.eye(size)
        scales = np.sqrt(diagonal[:, :, None] * diagonal[:, None, :])
        correlations = np.clip(np.nan_to_num(self.curvatures / scales), -1, 1)
        correlations[:, range(size), range(size)] = 1
        values, axes = np.linalg.eigh(correlations)
        values = np.maximum(values, _LEAST_EIGENVALUE)
        return scales * (axes * values[:, None, :] @ axes.transpose(0, 2, 1))

    def working_rows(self, scores: Array | None = None) -> WorkingRows:
        """For other `scores` than the rows' own, if they are given."""
        problem, information = self.problem, self.information
        scores, fitted = self.scores if scores is None else scores, self.eta - problem.offset
        weights = problem.long(problem.observed.weights) * problem.noise(self.free) ** 2
        if not (np.isfinite(information).all() and np.isfinite(scores * weights).all()):
            raise ModelError(
                "The likelihood overflows. Check that the offset is on the scale of the link, and "
                "that no predictor or outcome has an absurd value."
            )
        if problem.n_etas == 1:
            return WorkingRows(
                fitted + scores / information[:, 0, 0], weights * information[:, 0, 0]
            )
        root, blocks = np.linalg.cholesky(information), np.arange(len(information) + 1)
        mixing = sparse.bsr_array((root.transpose(0, 2, 1), blocks[:-1], blocks))
        residuals = np.linalg.solve(root, scores.reshape(len(root), -1, 1)).ravel()
        return WorkingRows(mixing @ fitted + residuals, weights, mixing)

    def tilt(self, leverage: Array) -> tuple[Array, Array]:
        """What adds to `scores`, and to the gradient in the free values.

        Fitted coefficients make the rows look less scattered than they are. Integrating them out
        makes up for that, by half of each observation's `leverage` times its log information.
        """
        size = self.problem.n_etas
        slopes = np.zeros((len(leverage), size + len(self.free)))
        # A count's mean and its phi can trade against each other without end. The slopes are taken
        # at a fixed mean, and along that ridge would outweigh the Student-t priors of a formula.
        has_ridge = self.problem.family.discrete and not self.problem.orthogonal
        first = size if has_ridge else self.problem.model.n_targets
        for axis in range(first, slopes.shape[1]) if leverage.any() else ():
            moved = (
                Derivatives(self.problem, *self._moved({axis: s}))
                for s in (_WIDE_STEP, -_WIDE_STEP)
            )
            up, down = (np.log(np.maximum(each.mean_information, 1e-10)) for each in moved)
            slopes[:, axis] = -0.5 * leverage * np.nan_to_num(up - down) / (2 * _WIDE_STEP)
        return slopes[:, :size].ravel(), self.problem.observed.weights @ slopes[:, size:]

    def refuse_noiseless(self) -> None:
        """The plainer models with a sigma have exact checks of their own, in identification.py."""
        problem = self.problem
        plain = problem.additive and problem.sigma and problem.uncensored.all()
        has_noise = problem.family.has_dispersion and not problem.family.discrete
        if plain or problem.model.design.roles.se or not has_noise:
            return
        has_sigma = SIGMA in problem.family.parameters
        noiseless = self.mean_information > (_NOISELESS_WITH_SIGMA if has_sigma else _NOISELESS)
        if noiseless.any():
            some = problem.model.predicted and noiseless.sum() < problem.uncensored.sum()
            where = f" in {noiseless.sum():,} rows that have a spread of their own" if some else ""
            raise ExactFitError(
                f"The posterior is improper: the terms fit {problem.model.design.outcome.name!r} "
                f"exactly{where}, so its scatter goes to zero. Check for outcomes that are all "
                "equal, and for a predictor that was computed from the outcome."
            )

    @cached_property
    def _at(self) -> Point:
        return self.problem.point(self.eta, self.free)

    @property
    def _free_axes(self) -> range:
        return range(self.problem.n_etas, self.problem.n_etas + len(self.free))

    def _unit(self, axis: int) -> Any:
        return 1.0 if axis else self.problem.family.unit_of_eta(self._at)

    def _step(self, axis: int) -> Any:
        return _AUXILIARY_STEP if axis else _MEAN_STEP * self._unit(axis)

    def _moved(self, moves: dict[int, Any]) -> tuple[Array, Array]:
        eta, free, size = self.eta.copy(), self.free.copy(), self.problem.n_etas
        for axis, move in moves.items():
            if axis < size:
                eta[axis::size] += move
            else:
                free[axis - size] += move
        return eta, free

    def _on_both_sides(self, *axes: int) -> tuple[Array, Array]:
        up, down = (
            self.problem.log_densities(*self._moved({a: sign * self._step(a) for a in axes}))
            for sign in (1, -1)
        )
        return up, down

    def _sides(self, axis: int) -> tuple[Array, Array]:
        if axis not in self._known:
            self._known[axis] = self._on_both_sides(axis)
        return self._known[axis]

    def _slopes(self, axes: range) -> Array:
        slopes = np.empty((len(self.problem.observed.y), len(axes)))
        for column, axis in enumerate(axes):
            slopes[:, column] = np.subtract(*self._sides(axis)) / (2 * self._step(axis))
        return slopes

    def _bend(self, a: int, b: int) -> Array:
        """Minus a second derivative."""
        if a == b:
            return (2 * self.densities - np.add(*self._sides(a))) / self._step(a) ** 2
        apart = np.add(*self._sides(a)) + np.add(*self._sides(b)) - 2 * self.densities
        return (apart - np.add(*self._on_both_sides(a, b))) / (2 * self._step(a) * self._step(b))

    def _positive_bend(self, axis: int) -> Array:
        least = np.abs(self.scores[axis :: self.problem.n_etas]) / self._unit(axis)
        return np.maximum(self._bend(axis, axis), least / _LONGEST_RESIDUAL)


def _least_information(scores: Array) -> Array:
    return _LEAST_INFORMATION * np.clip(np.abs(scores), 1e-90, 1)
