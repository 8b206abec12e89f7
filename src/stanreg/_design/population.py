"""A block of population terms: the columns that every row shares coefficients for."""

import itertools
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.factor import Factor
from stanreg._design.targets import for_targets, long_format
from stanreg._errors import listing
from stanreg._types import Array

Product: TypeAlias = tuple[tuple[int, bool], ...]  # of (factor, whether it drops a level)


@dataclass(frozen=True)
class Population:
    """An intercept, if there is one, and then the columns of each product of factors.

    An interaction is `empty` if it has one value in all the fitted rows, as for a cell that no row
    is in. Its column is its distance from that value, so it is zero in the fit, and its
    coefficient is not reported. With `targets`, each of those has all the columns to itself.
    """

    intercept: bool
    factors: tuple[Factor, ...]
    products: tuple[Product, ...]
    empty: dict[str, float] = field(default_factory=dict)
    targets: tuple[str, ...] = ()

    @cached_property
    def plain(self) -> "Population":
        """The same terms, without targets."""
        return replace(self, targets=()) if self.targets else self

    @cached_property
    def _labelled(self) -> list[tuple[str, list[str]]]:
        """Each slope's name and the table's columns behind it. The first factor runs fastest."""
        return [
            (":".join(parts[::-1]), [c for f, _ in product for c in self.factors[f].columns])
            for product in self.products
            for parts in itertools.product(*(self.factors[f].labels(r) for f, r in product[::-1]))
        ]

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        return {
            name: columns
            for label, columns in self._labelled
            for name in for_targets([label], self.targets)
        }

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        plain = ["Intercept"] * self.intercept + [name for name, _ in self._labelled]
        return for_targets(plain, self.targets)

    @cached_property
    def is_intercept(self) -> Array:
        """Whether each column is."""
        return np.arange(len(self.names)) % len(self.plain.names) < self.intercept

    @cached_property
    def reported(self) -> Array:
        """Whether each column's coefficient is reported."""
        return np.resize([name not in self.empty for name in self.plain.names], len(self.names))

    @cached_property
    def coefficients(self) -> list[str]:
        """The names of the reported coefficients."""
        return list(itertools.compress(self.names, self.reported))

    @property
    def slopes(self) -> list[str]:
        return list(itertools.compress(self.names, self.reported & ~self.is_intercept))

    @cached_property
    def by_term(self) -> list[tuple[list[Factor], list[str]]]:
        """For each product, its factors and the names of its reported columns, without targets."""
        names, terms = iter(name for name, _ in self._labelled), []
        for product in self.products:
            own = [n for n in itertools.islice(names, self.width(product)) if n not in self.empty]
            terms.append(([self.factors[f] for f, _ in product], own))
        return terms

    @property
    def columns(self) -> list[str]:
        """The table's columns that the terms use."""
        return list(dict.fromkeys(c for factor in self.factors for c in factor.columns))

    @property
    def note_on_empty(self) -> str:
        names = listing(for_targets(list(self.empty), self.targets))
        return f"No rows tell of the interactions {names}. They are constant, and are left out."

    def width(self, product: Product) -> int:
        return math.prod(self.factors[f].width(reduced) for f, reduced in product)

    def matrix(self, frame: pd.DataFrame) -> Array:
        if self.targets:
            return long_format(self.plain.matrix(frame), len(self.targets))
        X = np.empty((len(frame), len(self.names)), order="F")
        start = int(self.intercept)
        X[:, :start] = 1
        for product in self.products:
            block, *others = (self.factors[f].encode(frame, reduced) for f, reduced in product)
            for other in others:
                block = (other[:, :, None] * block[:, None, :]).reshape(len(frame), -1)
            X[:, start : (start := start + block.shape[1])] = block
        if self.empty:
            fitted_values = [self.empty[name] for name in self.names if name in self.empty]
            values = X[:, ~self.reported]
            same = np.isclose(values, fitted_values, rtol=1e-12, atol=0)
            X[:, ~self.reported] = np.where(same, 0, values - fitted_values)
        return X
