"""The coefficients that the rows cannot determine, through collinearity or separation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanreg._algebra.quadratic import reduce_rows
from stanreg._algebra.rank import ColumnSpace
from stanreg._design.terms.targets import for_targets
from stanreg._families.categories import Ordinal
from stanreg._inference.identifiability.separation import separated_rows
from stanreg._model.problem import Problem
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class Columns:
    """Those of X that are `kept`, with their names."""

    X: Array
    kept: Array
    names: list[str]
    has_ones: bool  # the first column of X is all ones
    R: Array | None = None  # the triangular factor of the kept columns, if it is at hand

    @cached_property
    def space(self) -> ColumnSpace:
        if self.R is not None:
            return ColumnSpace.of(self.R)
        ones = np.ones(len(self.X))
        return ColumnSpace.of(reduce_rows(self.X, ones, ones, self.has_ones).keeping(self.kept).R)

    @cached_property
    def collinear(self) -> list[str]:
        pairs = zip(self.names, self.space.collinear(), strict=True)
        return [name for name, involved in pairs if involved]

    def separated(self, recession: Array, informative: Array) -> list[str]:
        """What is left undetermined by the `informative` rows that are not separated."""
        rest = np.flatnonzero(informative)
        if recession[rest].any():
            space, to_orthogonal = self.space, np.zeros((self.X.shape[1], self.space.rank))
            to_orthogonal[self.kept] = space.V / space.d / space.norms[:, None]
            rest = rest[~separated_rows((self.X @ to_orthogonal)[rest], recession[rest])]
        if len(rest) == len(self.X):
            return []
        if not len(rest):
            return self.names
        undetermined = Columns(self.X[rest], self.kept, self.names, self.has_ones)
        if undetermined.space.rank == self.space.rank:
            return []
        return [
            n for n in undetermined.collinear if n not in self.collinear
        ] or undetermined.collinear


def columns_of_mean(problem: Problem, kept: Array) -> Columns:
    observed, names = problem.observed, np.array(problem.model.population.terms.plain.names)
    R = observed.quadratic.keeping(kept).R
    return Columns(observed.X, kept, names[kept].tolist(), observed.has_ones, R)


def separated_in_mean(problem: Problem, columns: Columns) -> list[str]:
    """A table in partitions is judged by its sample, which has each term's extreme rows."""
    if problem.gaussian:
        return []
    if problem.has_many_rows and not problem.source:
        # A direction that separates all the rows separates any of them that can see it.
        sample = problem.sample()
        of_sample = columns_of_mean(sample, columns.kept)
        if of_sample.space.rank == columns.space.rank and not _separated(sample, of_sample):
            return []
    return _separated(problem, columns)


def _separated(problem: Problem, columns: Columns) -> list[str]:
    observed, family = problem.observed, problem.family
    if isinstance(family, Ordinal):
        return _separated_in_order(problem, columns)
    if problem.model.categories:
        return _separated_in_choice(problem, columns)
    recession = family.recession(observed.y, observed.trials)
    if observed.censored is not None:
        recession = 1.0 * observed.censored * ~problem.two_sided
    return columns.separated(recession, family.informative(observed.y, observed.trials))


def _separated_in_order(problem: Problem, columns: Columns) -> list[str]:
    """A row gains as the cut above it moves up from its eta, and as the one below moves down."""
    category, cuts = problem.observed.y.astype(int), problem.model.cut_names
    has_above, has_below = np.flatnonzero(category < len(cuts)), np.flatnonzero(category > 0)
    indicators = np.eye(len(cuts))[np.r_[category[has_above], category[has_below] - 1]]
    X = np.hstack([indicators, -columns.X[np.r_[has_above, has_below], 1:]])
    kept = np.r_[np.ones(len(cuts), dtype=bool), columns.kept[1:]]
    recession = np.r_[np.ones(len(has_above)), -np.ones(len(has_below))]
    found = Columns(X, kept, cuts + columns.names[1:], False).separated(recession, recession != 0)
    return [name for name in found if name not in cuts]


def _separated_in_choice(problem: Problem, columns: Columns) -> list[str]:
    """A row gains as the log odds of its own category against each other one go up."""
    category, targets = problem.observed.y.astype(int), problem.model.population.terms.targets
    n_categories = len(targets) + 1
    others = (category[:, None] + np.arange(1, n_categories)) % n_categories
    contrasts = (np.eye(n_categories)[category, None] - np.eye(n_categories)[others])[:, :, 1:]
    X = (contrasts[..., None] * columns.X[:, None, None]).reshape(others.size, -1)
    kept, names = np.tile(columns.kept, len(targets)), for_targets(columns.names, targets)
    return Columns(X, kept, names, False).separated(np.ones(len(X)), np.ones(len(X), dtype=bool))
