"""A multilevel model's blocks, arranged for sampling.

The grouping factor with the most effects is the main one. Population terms, smooths and small
factors make one dense block, theta. The factors that remain are the outer ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from stanreg._inference.laplace.multilevel.coordinates import Coordinates, Covariance
from stanreg._inference.laplace.working_rows import WorkingRows
from stanreg._model.group_block import GroupBlock
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import LocalScales, SharedScale
from stanreg._probability.distributions import Distribution, Normal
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
    scale_place: Array  # of the scalar that multiplies each coefficient's prior scale, or -1
    slices: dict[str, slice]  # of theta, by block
    main: GroupFactor | None
    outer: tuple[GroupFactor, ...]
    small: tuple[GroupFactor, ...]

    @property
    def factors(self) -> list[GroupFactor]:
        return [self.main, *self.outer] if self.main else []

    @cached_property
    def Z_outer(self) -> sparse.csr_array:
        empty = sparse.csr_array((len(self.X), 0))
        return sparse.hstack([empty, *(factor.Z for factor in self.outer)], format="csr")

    @cached_property
    def is_unshrunk(self) -> Array:
        """Whether each coefficient's prior is free of any learned scale."""
        unshrunk = self.scale_place < 0
        unshrunk[local_slice(self.problem)] = False
        return unshrunk

    def mixed(self, rows: WorkingRows) -> "Arrangement":
        """With every column as the working rows take it."""
        if rows.mixing is None:
            return self
        factors = [replace(factor, columns=rows.mixed(factor.columns)) for factor in self.factors]
        main = factors[0] if factors else None
        return replace(self, X=rows.mixed(self.X), main=main, outer=tuple(factors[1:]))


def arrange(problem: Problem) -> Arrangement:
    model, population = problem.model, problem.prior
    coordinates = Coordinates().with_scalars(problem.scalars)
    dense = _DenseBlock()
    places = np.full(problem.size, -1)
    if isinstance(population.shrinkage, SharedScale):
        places[population.unshrunk :] = coordinates.place(population.shrinkage.scale.name)
    dense.add(model.population.name, problem.X, list(population.coefficients), places)

    for smooth in model.smooths:
        columns = problem.scaled(smooth.terms.matrix(problem.frame))
        priors: list[Distribution] = [smooth.line_prior] * columns.shape[1]
        places = np.full(columns.shape[1], -1)
        for sd, positions in zip(smooth.scalars, smooth.terms.penalised.values(), strict=True):
            coordinates = coordinates.with_sd(sd)
            places[positions] = coordinates.place(sd.name)
        priors = [Normal(0, 1) if k >= 0 else p for p, k in zip(priors, places, strict=True)]
        dense.add(smooth.name, columns, priors, places)

    factors = []
    for block in model.groups:
        coordinates, covariance = _with_covariance(coordinates, block)
        columns = problem.scaled(block.terms.terms.matrix(problem.frame) @ block.basis)
        codes = problem.long(block.terms.codes(problem.frame))
        factors.append(GroupFactor(block, codes, columns, covariance))
    factors.sort(key=lambda factor: -factor.size)
    small = _dense_factors(factors[1:], len(dense.priors))
    for factor in small:
        places = np.repeat(factor.covariance.sds, factor.shape[0])
        dense.add(factor.block.name, factor.Z.toarray(), [Normal(0, 1)] * factor.size, places)
    return Arrangement(
        problem,
        coordinates,
        X=np.hstack(dense.columns) if len(dense.columns) > 1 else dense.columns[0],
        prior=replace(population, coefficients=dense.priors),
        scale_place=np.concatenate(dense.places),
        slices=dense.slices,
        main=factors[0] if factors else None,
        outer=tuple(factor for factor in factors[1:] if factor not in small),
        small=tuple(small),
    )


def _dense_factors(factors: list[GroupFactor], columns: int) -> list[GroupFactor]:
    """Of factors that are in order of size. Outer factors are whitened as if each were the only
    one, which fails if they nest, so a larger dense block is worth it to leave just one."""
    chosen: list[GroupFactor] = []
    for factor in reversed(factors):
        several_outer = len(factors) - len(chosen) > 1 and columns + factor.size <= _MOST_DENSE
        if not factor.block.correlations and (factor.size <= MOST_DENSE_EFFECTS or several_outer):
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
        self.slices: dict[str, slice] = {}

    def add(self, name: str, columns: Array, priors: list[Distribution], places: Array) -> None:
        self.slices[name] = slice(len(self.priors), len(self.priors) + len(priors))
        self.columns.append(columns)
        self.priors += priors
        self.places.append(places)


def _with_covariance(coordinates: Coordinates, block: GroupBlock) -> tuple[Coordinates, Covariance]:
    q = len(block.scalars)
    sds, correlations = len(coordinates.scalars) + np.arange(q), np.full((q, q), -1)
    for sd in block.scalars:
        coordinates = coordinates.with_sd(sd)
    for (b, a), lkj_power in block.lkj_powers.items():
        correlations[a, b] = len(coordinates.scalars)
        coordinates = coordinates.with_correlation(f"partial {a},{b} of {block.name}", lkj_power)
    return coordinates, Covariance(sds, correlations)
