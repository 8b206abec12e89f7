"""A multilevel model's blocks, arranged for sampling.

Of the factors whose levels are independent, that with the most effects is the eliminated one. So
may be a sole factor of related levels. Population terms, smooths and small factors make one dense
block, theta. The factors that remain are the sampled ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from stanreg._design.design import MEAN
from stanreg._inference.laplace.multilevel.coordinates import Coordinates, Covariance, Places
from stanreg._inference.laplace.multilevel.correlated import CorrelatedRows, correlated_rows
from stanreg._inference.laplace.multilevel.factor import GroupFactor, factors_of, side_by_side
from stanreg._model.blocks.block import Block
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.derivatives import WorkingRows
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import LocalScales, SharedScale
from stanreg._probability.distributions import Distribution, Normal
from stanreg._types import Array

MOST_DENSE_EFFECTS = 40  # of a factor whose columns are cheaper dense than level by level
_MOST_DENSE = 120


@dataclass(frozen=True, eq=False)
class Arrangement:
    problem: Problem
    coordinates: Coordinates
    X: Array  # the dense block's columns
    prior: BlockPrior  # of theta, but for the learned scales
    scale_place: Array  # of what multiplies each coefficient's prior scale, or -1
    slices: dict[Block, slice]  # of theta, for the population terms and the smooths
    eliminated: GroupFactor | None
    sampled: tuple[GroupFactor, ...]
    small: dict[GroupFactor, slice]
    covariances: dict[GroupBlock, Covariance]
    residuals: CorrelatedRows | None

    @property
    def factors(self) -> list[GroupFactor]:
        return [self.eliminated, *self.sampled] if self.eliminated else list(self.sampled)

    @cached_property
    def Z_sampled(self) -> sparse.csr_array:
        return side_by_side(self.sampled, len(self.X))

    @property
    def of_mean(self) -> Array:
        """Whether each coefficient is the mean's."""
        marked = np.ones(self.X.shape[1], dtype=bool)
        for block, span in [*self.slices.items(), *((f.block, s) for f, s in self.small.items())]:
            marked[span] = block.parameter == MEAN
        return marked

    @cached_property
    def is_unshrunk(self) -> Array:
        """Whether each coefficient's prior is free of any learned scale."""
        unshrunk = self.scale_place < 0
        unshrunk[local_slice(self.problem)] = False
        return unshrunk

    @property
    def follows_hyperparameters(self) -> Array:
        """Whether each coefficient may be shifted as they move."""
        follows = self.is_unshrunk.copy()
        follows[self.prior.bounded] = False
        return follows

    @property
    def correlations(self) -> Array:
        """Their places among the hyperparameters."""
        places = [factor.covariance.partial_correlations.ravel() for factor in self.factors]
        return (every := np.concatenate([np.zeros(0, int), *places]))[every >= 0]

    def theta_of(self, standard: Draws) -> Array:
        """Of a model that has no small factor."""
        blocks = sorted(self.slices, key=lambda block: self.slices[block].start)
        return np.hstack([standard[block.standardised_name] for block in blocks])

    def with_larger_part_eliminated(self, signed: Array) -> "Arrangement":
        """Of independent levels and as many related ones. The sampled factor is whitened at the
        eliminated one's estimated SD, so that had better be the one which is well known."""
        if not (self.eliminated and len(self.sampled) == 1 and not self.residuals):
            return self
        (related,), plain = self.sampled, self.eliminated
        if related.root is None or plain.shape[1] > 1 or plain.size > related.size:
            return self
        sds = np.abs(signed[np.r_[related.covariance.sds, plain.covariance.sds]])
        is_larger = sds[0] * np.mean(related.root**2) ** 0.5 * related.size**0.5 > sds[1]
        return replace(self, eliminated=related, sampled=(plain,)) if is_larger else self

    def mixed(self, rows: WorkingRows) -> "Arrangement":
        """With every column as the working rows take it."""
        if rows.mixing is None:
            return self
        eliminated = self.eliminated.mixed(rows) if self.eliminated else None
        sampled = tuple(factor.mixed(rows) for factor in self.sampled)
        return replace(self, X=rows.mixed(self.X), eliminated=eliminated, sampled=sampled)


def arrange(problem: Problem) -> Arrangement:
    model, population = problem.model, problem.prior
    places, covariances = Places([*problem.auxiliary, *population.hyperparameters]), {}
    for block in [*model.smooths, *model.groups]:
        sds = places.add_sds(block.sds)
        if isinstance(block, GroupBlock):
            covariances[block] = places.add_correlations(sds, block.lkj_powers, block.name)
        places.add_shapes(block.shapes)
    residuals = correlated_rows(problem, places)

    dense, scales = _DenseBlock(), np.full(problem.size, -1)
    if isinstance(population.shrinkage, SharedScale):
        scales[population.unshrunk :] = places.of(population.shrinkage.scale.name)
    dense.add(problem.X, list(population.coefficients), scales)
    slices: dict[Block, slice] = dict(problem.slices.items())
    for smooth in model.smooths:
        columns = problem.placed(smooth, smooth.matrix(problem.frame) * problem.unit_of(smooth))
        scales = np.full(columns.shape[1], -1)
        for sd, positions, spectral in smooth.runs:
            scales[positions] = places.following(sd, spectral)
        slices[smooth] = dense.add(columns, smooth.coefficient_priors, scales)

    factors = [f for pair in covariances.items() for f in factors_of(problem, *pair, places)]
    factors.sort(key=lambda factor: -factor.size)
    first, small = int(bool(factors) and factors[0].has_independent_levels), {}
    for factor in _dense_factors(factors[first:], len(dense.priors)):
        columns = factor.Z.toarray() if factor.root is None else factor.Z @ factor.root
        scales = np.repeat(factor.covariance.sds, factor.shape[0])
        small[factor] = dense.add(columns, [Normal(0, 1)] * factor.size, scales)
    factors = [factor for factor in factors if factor not in small]
    eliminated = next((factor for factor in factors if factor.has_independent_levels), None)
    if len(factors) == 1 and factors[0].root is not None and not residuals:
        eliminated = factors[0]
    return Arrangement(
        problem,
        places.coordinates(),
        X=np.hstack(dense.columns) if len(dense.columns) > 1 else dense.columns[0],
        prior=replace(population, coefficients=dense.priors),
        scale_place=np.concatenate(dense.places),
        slices=slices,
        eliminated=eliminated,
        sampled=tuple(factor for factor in factors if factor is not eliminated),
        small=small,
        covariances=covariances,
        residuals=residuals,
    )


def _dense_factors(factors: list[GroupFactor], columns: int) -> list[GroupFactor]:
    """Of factors that are in order of size. Sampled factors are whitened as if each were the only
    one, which fails if they nest, so a larger dense block is worth it to leave just one."""
    chosen: list[GroupFactor] = []
    for factor in reversed(factors):
        several_sampled = len(factors) - len(chosen) > 1 and columns + factor.size <= _MOST_DENSE
        has_fixed_axes = not factor.block.correlations and factor.gaps is None
        if has_fixed_axes and (factor.size <= MOST_DENSE_EFFECTS or several_sampled):
            chosen.append(factor)
            columns += factor.size
    return chosen


def local_slice(problem: Problem) -> slice:
    """The coefficients of theta that have local scales."""
    local = isinstance(problem.prior.shrinkage, LocalScales)
    return slice(problem.prior.unshrunk, problem.size) if local else slice(0, 0)


class _DenseBlock:
    def __init__(self) -> None:
        self.columns: list[Array] = []
        self.priors: list[Distribution] = []
        self.places: list[Array] = []

    def add(self, columns: Array, priors: list[Distribution], places: Array) -> slice:
        self.columns.append(columns)
        self.priors += priors
        self.places.append(places)
        return slice(len(self.priors) - len(priors), len(self.priors))
