"""A multilevel model's blocks, arranged for sampling.

The grouping factor with the most effects is the eliminated one. Population terms, smooths and small
factors make one dense block, theta. The factors that remain are the sampled ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.coordinates import Coordinates, Covariance
from stanreg._model.blocks.block import Block, LatentBlock
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.derivatives import WorkingRows
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import LocalScales, SharedScale
from stanreg._probability.distributions import Distribution, Normal, PartialCorrelation
from stanreg._probability.hyperparameter import Hyperparameter, StandardDeviation
from stanreg._types import Array

MOST_DENSE_EFFECTS = 40  # of a factor whose columns are cheaper dense than level by level
_MOST_DENSE = 120


@dataclass(frozen=True, eq=False)
class GroupFactor:
    """Its effects are laid out as a levels by q matrix, column after column."""

    block: GroupBlock
    codes: Array
    columns: Array  # rows by q, standardised
    covariance: Covariance

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block.terms.levels), self.columns.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def Z(self) -> sparse.csr_array:
        (n_levels, q), n_rows = self.shape, len(self.codes)
        places = self.codes[:, None] + n_levels * np.arange(q)
        entries = self.columns.ravel(), places.ravel(), q * np.arange(n_rows + 1)
        return sparse.csr_array(entries, (n_rows, self.size))

    def information(self, weights: Array) -> Array:
        """Levels by q by q: each level's Z'WZ."""
        n_levels, q = self.shape
        information = np.empty((n_levels, q, q))
        for a, b in zip(*np.tril_indices(q), strict=True):
            products = weights * self.columns[:, a] * self.columns[:, b]
            information[:, a, b] = information[:, b, a] = np.bincount(
                self.codes, products, n_levels
            )
        return information


@dataclass(frozen=True, eq=False)
class Arrangement:
    problem: Problem
    coordinates: Coordinates
    X: Array  # the dense block's columns
    prior: BlockPrior  # of theta, but for the learned scales
    scale_place: (
        Array  # of the hyperparameter that multiplies each coefficient's prior scale, or -1
    )
    slices: dict[Block, slice]  # of theta
    eliminated: GroupFactor | None
    sampled: tuple[GroupFactor, ...]
    small: tuple[GroupFactor, ...]

    @property
    def factors(self) -> list[GroupFactor]:
        return [self.eliminated, *self.sampled] if self.eliminated else []

    @cached_property
    def Z_sampled(self) -> sparse.csr_array:
        empty = sparse.csr_array((len(self.X), 0))
        return sparse.hstack([empty, *(factor.Z for factor in self.sampled)], format="csr")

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

    def mixed(self, rows: WorkingRows) -> "Arrangement":
        """With every column as the working rows take it."""
        if rows.mixing is None:
            return self
        factors = [replace(factor, columns=rows.mixed(factor.columns)) for factor in self.factors]
        eliminated = factors[0] if factors else None
        return replace(
            self, X=rows.mixed(self.X), eliminated=eliminated, sampled=tuple(factors[1:])
        )


def arrange(problem: Problem) -> Arrangement:
    model, population = problem.model, problem.prior
    hyperparameters = [*problem.auxiliary, *population.hyperparameters]
    dense, places = _DenseBlock(), np.full(problem.size, -1)
    if isinstance(population.shrinkage, SharedScale):
        places[population.unshrunk :] = hyperparameters.index(population.shrinkage.scale)
    dense.add(model.population, problem.X, list(population.coefficients), places)

    dense.slices.update(problem.slices.items())

    def added(block: LatentBlock) -> Array:
        hyperparameters.extend(StandardDeviation(sd.name, sd.prior) for sd in block.sds)
        return np.arange(len(hyperparameters))[-len(block.sds) :]

    for smooth in model.smooths:
        columns = problem.placed(smooth, smooth.matrix(problem.frame))
        places = np.full(columns.shape[1], -1)
        for place, positions in zip(added(smooth), smooth.terms.penalised.values(), strict=True):
            places[positions] = place
        priors = [Normal(0, 1) if place >= 0 else smooth.line_prior for place in places]
        dense.add(smooth, columns, priors, places)
    factors = []
    for block in model.groups:
        sds, correlations = added(block), np.full((len(block.sds),) * 2, -1)
        for (b, a), power in block.lkj_powers.items():
            correlations[a, b], name = len(hyperparameters), f"partial {a},{b} of {block.name}"
            hyperparameters.append(Hyperparameter(name, PartialCorrelation(power + 1), -np.inf))
        columns = problem.placed(block, block.matrix(problem.frame) @ block.basis)
        codes = problem.long(block.terms.codes(problem.frame))
        factors.append(GroupFactor(block, codes, columns, Covariance(sds, correlations)))
    factors.sort(key=lambda factor: -factor.size)
    small = _dense_factors(factors[1:], len(dense.priors))
    for factor in small:
        places = np.repeat(factor.covariance.sds, factor.shape[0])
        dense.add(factor.block, factor.Z.toarray(), [Normal(0, 1)] * factor.size, places)
    return Arrangement(
        problem,
        Coordinates(tuple(hyperparameters)),
        X=np.hstack(dense.columns) if len(dense.columns) > 1 else dense.columns[0],
        prior=replace(population, coefficients=dense.priors),
        scale_place=np.concatenate(dense.places),
        slices=dense.slices,
        eliminated=factors[0] if factors else None,
        sampled=tuple(factor for factor in factors[1:] if factor not in small),
        small=tuple(small),
    )


def _dense_factors(factors: list[GroupFactor], columns: int) -> list[GroupFactor]:
    """Of factors that are in order of size. Sampled factors are whitened as if each were the only
    one, which fails if they nest, so a larger dense block is worth it to leave just one."""
    chosen: list[GroupFactor] = []
    for factor in reversed(factors):
        several_sampled = len(factors) - len(chosen) > 1 and columns + factor.size <= _MOST_DENSE
        if not factor.block.correlations and (factor.size <= MOST_DENSE_EFFECTS or several_sampled):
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
        self.slices: dict[Block, slice] = {}

    def add(self, block: Block, columns: Array, priors: list[Distribution], places: Array) -> None:
        self.slices[block] = slice(len(self.priors), len(self.priors) + len(priors))
        self.columns.append(columns)
        self.priors += priors
        self.places.append(places)
