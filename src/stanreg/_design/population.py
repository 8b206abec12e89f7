"""A block of population terms: the columns that every row shares coefficients for."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.factor import Factor
from stanreg._errors import listing
from stanreg._types import Array

Product: TypeAlias = tuple[tuple[int, bool], ...]  # of (factor, whether it drops a level)


@dataclass(frozen=True)
class Population:
    """An intercept, if there is one, and then the columns of each product of factors.

    An interaction is `empty` if it has one value in all the fitted rows, as for a cell that no row
    is in. Its column is its distance from that value, so it is zero in the fit, and its
    coefficient is not reported.
    """

    intercept: bool
    factors: tuple[Factor, ...]
    products: tuple[Product, ...]
    empty: dict[str, float] = field(default_factory=dict)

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
        return dict(self._labelled)

    @cached_property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        return ["Intercept"] * self.intercept + [name for name, _ in self._labelled]

    @cached_property
    def reported(self) -> Array:
        """Whether each column's coefficient is reported."""
        return np.array([name not in self.empty for name in self.names])

    @cached_property
    def coefficients(self) -> list[str]:
        """The names of the reported coefficients."""
        return [name for name in self.names if name not in self.empty]

    @property
    def slopes(self) -> list[str]:
        return self.coefficients[self.intercept :]

    @property
    def columns(self) -> list[str]:
        """The table's columns that the terms use."""
        return list(dict.fromkeys(c for factor in self.factors for c in factor.columns))

    @property
    def note_on_empty(self) -> str:
        names = listing(self.empty)
        return f"No rows tell of the interactions {names}. They are constant, and are left out."

    def width(self, product: Product) -> int:
        return math.prod(self.factors[f].width(reduced) for f, reduced in product)

    def matrix(self, frame: pd.DataFrame) -> Array:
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
