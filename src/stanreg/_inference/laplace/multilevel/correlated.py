"""Correlated residuals in a Laplace fit, which mixes the rows until they are independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from stanreg._errors import ExactFitError
from stanreg._inference.laplace.auxiliary import bounded_step, positive_definite
from stanreg._inference.laplace.multilevel.coordinates import Coordinates, Covariance, Places
from stanreg._inference.laplace.newton import Step, climb, last
from stanreg._model.derivatives import WorkingRows
from stanreg._model.problem import Problem
from stanreg._model.residuals.free_covariance import FreeCovariance
from stanreg._model.residuals.residuals import Sets
from stanreg._probability.autoregression import correlations
from stanreg._types import Array

_STEP = 1e-4  # of a finite difference in a free value
_NO_NOISE = 1e-5  # of a visit given those before it, beside its outcomes


@dataclass(frozen=True, eq=False)
class CorrelatedRows:
    problem: Problem
    sets: Sets
    places: Array  # of its hyperparameters

    def working_rows(self, signed: Array) -> WorkingRows:
        """Each row less its regression on the earlier ones of its set, over the SD that is left."""
        inverse_roots, log_dets = self._inverse_roots(signed)
        (sets, later, earlier), y = self._pairs, self.problem.observed.y
        members, values = self.sets.members, inverse_roots[self.sets.kinds[sets], later, earlier]
        mixing = sparse.csr_array(
            (values, (members[sets, later], members[sets, earlier])), (len(y),) * 2
        )
        return WorkingRows(mixing @ y, np.ones(len(y)), mixing, float(log_dets @ self.sets.counts))

    def _inverse_roots(self, signed: Array) -> tuple[Array, Array]:
        """For each kind of set: that matrix, and the log determinant of the covariance."""
        raise NotImplementedError

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        """The set, and the two places in it, of each entry of the mixing matrix."""
        present = self.sets.members >= 0
        return np.nonzero(np.tril(present[:, :, None] & present[:, None, :]))


class SerialRows(CorrelatedRows):
    """Its correlation trades against the SDs, so the working model estimates it with them."""

    def _inverse_roots(self, signed: Array) -> tuple[Array, Array]:
        phi = correlations(signed[self.places[0]], self.sets.keys)
        inverse_roots = np.zeros((len(phi), 2, 2))
        inverse_roots[:, 1] = (
            np.column_stack([-phi, np.ones(len(phi))]) / np.sqrt(1 - phi**2)[:, None]
        )
        return inverse_roots, np.log1p(-(phi**2))

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        sets, earlier = np.nonzero(self.sets.members >= 0)
        return sets, np.ones(len(sets), dtype=int), earlier


@dataclass(frozen=True, eq=False)
class VisitRows(CorrelatedRows):
    """Its hyperparameters are many, and are estimated given the residuals, by Fisher scoring."""

    covariance: Covariance

    def scored(self, coordinates: Coordinates, free: Array, eta: Array) -> tuple[Array, Array]:
        """The free values with its own at their mode, and the curvature in those."""
        members, counts, places = self.sets.members, self.sets.counts, self.places
        y, residuals = (
            np.append(x, np.nan)[members]
            for x in (self.problem.observed.y, self.problem.observed.y - eta)
        )
        squares, filled = np.zeros((len(counts), *[members.shape[1]] * 2)), np.nan_to_num(residuals)
        np.add.at(squares, self.sets.kinds, filled[:, :, None] * filled[:, None, :])
        priors, sizes = (
            [coordinates.hyperparameters[place] for place in places],
            np.sqrt(np.nanmean(y**2, axis=0)),
        )

        def signed(own: Array) -> Array:
            every = np.tile(free, (*own.shape[:-1], 1))
            every[..., places] = own
            return coordinates.signed(every)

        def height(own: Array) -> float:
            try:
                roots, log_dets = self._inverse_roots(signed(own))
            except np.linalg.LinAlgError:
                return -np.inf
            prior = sum(each.log_density(x) for each, x in zip(priors, own, strict=True))
            return float(prior - 0.5 * (log_dets @ counts + np.sum(roots @ squares * roots)))

        def step_at(own: Array, _: object) -> Step[tuple[Array, Array]]:
            self._refuse_singular(np.diag(self.covariance.root(signed(own))), sizes)
            roots, steps = self._inverse_roots(signed(own))[0], _STEP * np.eye(len(own))
            precisions = roots.mT @ roots
            up, down = (self.covariance.root(signed(own + each)) for each in (steps, -steps))
            slopes = (up @ up.mT - down @ down.mT).reshape(len(own), -1) / (2 * _STEP)
            excess = precisions @ squares @ precisions - counts[:, None, None] * precisions
            products = np.einsum("k,kac,kbd->abcd", counts, precisions, precisions, optimize=True)
            near = _STEP * np.array([-1, 0, 1])
            below, at, above = np.transpose(
                [e.log_density(x + near) for e, x in zip(priors, own, strict=True)]
            )
            gradient = 0.5 * slopes @ excess.sum(axis=0).ravel() + (above - below) / (2 * _STEP)
            curvature = 0.5 * slopes @ products.reshape(slopes.shape[1], -1) @ slopes.T
            curvature = positive_definite(curvature + np.diag(2 * at - below - above) / _STEP**2)
            step = bounded_step(curvature, gradient)
            return Step(
                (own, curvature), step, np.sqrt(step @ gradient), height=height, base=height(own)
            )

        self._refuse_singular(sigmas := np.sqrt(np.nanmean(residuals**2, axis=0)), sizes)
        free = free.copy()
        free[places[: len(sigmas)]] = np.log(sigmas)
        free[places], curvature = last(climb(free[places], step_at))
        return free, curvature

    def _inverse_roots(self, signed: Array) -> tuple[Array, Array]:
        root, has = self.covariance.root(signed), self.sets.keys
        both = has[:, :, None] & has[:, None, :]
        roots = np.linalg.cholesky(np.where(both, root @ root.T, np.eye(len(root))))
        return np.linalg.inv(roots) * both, 2 * np.log(np.einsum("kaa->ka", roots)).sum(axis=1)

    def _refuse_singular(self, left: Array, sizes: Array) -> None:
        series = self.problem.model.design.series
        if series and (exact := ~(left > _NO_NOISE * sizes)).any():
            raise ExactFitError(
                "The posterior is improper: nothing is left of the scatter of "
                f"{series.visits[np.argmax(exact)]!r}, given the terms and the outcomes before "
                "it. Leave out a baseline whose change is zero, or an outcome that was computed "
                "from others."
            )


def correlated_rows(problem: Problem, places: Places) -> CorrelatedRows | None:
    if not (residuals := problem.model.residuals):
        return None
    sets = residuals.sets(problem.frame)
    if not isinstance(residuals, FreeCovariance):
        places.add_shapes(residuals.hyperparameters)
        return SerialRows(problem, sets, np.array([places.of(residuals.hyperparameters[0].name)]))
    covariance = places.add_correlations(
        places.add(residuals.hyperparameters), residuals.lkj_powers, "residuals"
    )
    own = np.sort(np.r_[covariance.sds, covariance.partial_correlations.ravel()])
    return VisitRows(problem, sets, own[own >= 0], covariance)
