"""Population terms, whose coefficients every row shares. No category's column is redundant."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.formula.parsing import Formula
from stanreg._design.terms.targets import for_targets, long_format
from stanreg._design.terms.variable import Variable
from stanreg._errors import FormulaError, listing
from stanreg._types import Array

Product: TypeAlias = tuple[tuple[int, bool], ...]  # of (variable, whether it drops a level)


@dataclass(frozen=True)
class Population:
    """An intercept, if there is one, and then the columns of each product of variables.

    An interaction is `empty` if it has one value in all the fitted rows, as for a cell that no row
    is in. Its column is its distance from that value, so it is zero in the fit, and its
    coefficient is not reported. With `targets`, each of those has all the columns to itself.

    With several outcomes, the first variables mark their rows, and every product begins with one.
    """

    intercept: bool
    variables: tuple[Variable, ...]
    products: tuple[Product, ...]
    empty: dict[str, float] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    n_outcomes: int = 0

    @cached_property
    def plain(self) -> "Population":
        """The same terms, without targets."""
        return replace(self, targets=()) if self.targets else self

    @cached_property
    def _labelled(self) -> list[tuple[str, list[str]]]:
        """Each slope's name and the table's columns behind it. The first variable runs fastest."""

        def name(parts: tuple[str, ...]) -> str:
            if self.n_outcomes:
                return f"{parts[0]}~{':'.join(parts[1:]) or 'Intercept'}"
            return ":".join(parts)

        return [
            (name(parts[::-1]), [c for f, _ in product for c in self.variables[f].columns])
            for product in self.products
            for parts in itertools.product(*(self.variables[f].labels(r) for f, r in product[::-1]))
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
        if self.n_outcomes:
            return np.repeat(
                [len(p) == 1 for p in self.products], list(map(self.width, self.products))
            )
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
    def by_term(self) -> list[tuple[list[Variable], list[str]]]:
        """For each product, its variables and its reported columns' names, without targets."""
        names, terms = iter(name for name, _ in self._labelled), []
        for product in self.products:
            own = [n for n in itertools.islice(names, self.width(product)) if n not in self.empty]
            terms.append(([self.variables[f] for f, _ in product], own))
        return terms

    @property
    def columns(self) -> list[str]:
        """The table's columns that the terms use."""
        return list(dict.fromkeys(c for variable in self.variables for c in variable.columns))

    @property
    def note_on_empty(self) -> str:
        names = listing(for_targets(list(self.empty), self.targets))
        return f"No rows tell of the interactions {names}. They are constant, and are left out."

    def for_targets(self, targets: tuple[str, ...]) -> "Population":
        return replace(self, targets=targets)

    def width(self, product: Product) -> int:
        return math.prod(self.variables[f].width(reduced) for f, reduced in product)

    def matrix(self, frame: pd.DataFrame) -> Array:
        if self.targets:
            return long_format(self.plain.matrix(frame), len(self.targets))
        X = np.empty((len(frame), len(self.names)), order="F")
        start = int(self.intercept)
        X[:, :start] = 1
        for product in self.products:
            block, *others = (self.variables[f].encode(frame, reduced) for f, reduced in product)
            for other in others:
                block = (other[:, :, None] * block[:, None, :]).reshape(len(frame), -1)
            X[:, start : (start := start + block.shape[1])] = block
        if self.empty:
            fitted_values = [self.empty[name] for name in self.names if name in self.empty]
            values = X[:, ~self.reported]
            same = np.isclose(values, fitted_values, rtol=1e-12, atol=0)
            X[:, ~self.reported] = np.where(same, 0, values - fitted_values)
        return X


def population_of(
    terms: Sequence[tuple[str, ...]], intercept: bool, variables: Sequence[Variable]
) -> Population:
    """The columns that `terms` stand for. `variables` has each of their expressions."""
    position = {variable.source: index for index, variable in enumerate(variables)}
    products = full_rank_products(
        [tuple(position[source] for source in term) for term in terms],
        {index for index, variable in enumerate(variables) if variable.levels},
        intercept,
    )
    return Population(intercept, tuple(variables), tuple(products))


def full_rank_products(
    terms: Sequence[tuple[int, ...]], categorical: Collection[int], intercept: bool
) -> list[tuple[tuple[int, bool], ...]]:
    """Each term as products of (variable, whether it drops a level), so that none is redundant."""
    from formulaic import model_matrix

    # Only terms with a category, and their numeric margins, can overlap.
    mixed = [term for term in terms if any(variable in categorical for variable in term)]
    margins = {frozenset(term).difference(categorical) for term in mixed}
    asked = [term for term in terms if frozenset(term).difference(categorical) in margins]
    coded = {}
    if asked:
        two = pd.Categorical(["a", "b"])
        placeholders = {f"f{f}": two if f in categorical else [0.0, 1.0] for t in asked for f in t}
        spelt = {":".join(f"f{variable}" for variable in term): term for term in asked}
        matrix = model_matrix(
            ["1"] * intercept + list(spelt), pd.DataFrame(placeholders), context={}
        )
        for term, scoped_terms, _ in matrix.model_spec.structure[intercept:]:
            coded[spelt[":".join(factor.expr for factor in term.factors)]] = [
                tuple((int(part.factor.expr[1:]), part.reduced) for part in scoped.factors)
                for scoped in scoped_terms
            ]
    return [p for term in terms for p in coded.get(term, [tuple((f, False) for f in term)])]


def check_nestings(formula: Formula, variables: Sequence[Variable], frame: pd.DataFrame) -> None:
    """Refuse `weight / height`, which nests and does not divide. Only the data can tell."""
    numeric = {variable.source: variable for variable in variables if not variable.levels}
    for outer, inner in formula.nestings:
        # A yes/no column can hold a nested term, as a category can.
        if (
            outer in numeric
            and inner in numeric
            and len(np.unique(numeric[outer].values(frame))) > 2
        ):
            a, b = formula.names[outer], formula.names[inner]
            raise FormulaError(
                f"In a formula {a}/{b} means {a} + {a}:{b}. For a ratio, write I({a} / {b}). "
                f"If {a} numbers groups, write C({a})."
            )
