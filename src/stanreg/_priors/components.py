"""The terms of a model, taken apart so that nothing depends on how the categories are coded.

As in an analysis of variance, the columns of `g * x` split into four components: the constant, g,
x and g:x. So do those of `g + g:x` and of `0 + g + g:x`, with any contrasts. A prior that is stated
for the components is therefore the same for all of these formulas.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.terms.population import Population
from stanreg._design.terms.variable import Variable
from stanreg._priors.spread import Spread, SpreadRule
from stanreg._types import Array

Degrees: TypeAlias = frozenset[tuple[str, int]]  # of (variable, power)
Order: TypeAlias = tuple[frozenset[int], Degrees]
CONSTANT: Order = (frozenset(), frozenset())


@dataclass(frozen=True)
class Number:
    """One column of a numeric variable."""

    name: str
    degrees: Degrees
    spread: Spread


@dataclass(frozen=True)
class Component:
    """A product of categories, each with all its levels alike, and of numbers.

    Up to components of lower order, its columns are `X[:, start : start + len(recipe)] @ recipe`.
    """

    categories: frozenset[int]
    numbers: frozenset[Number]
    start: int
    recipe: Array
    variance: float = 1.0  # of each column once standardised, if the levels are equally common

    @property
    def order(self) -> Order:
        return self.categories, total_degrees(self.numbers)

    @property
    def measured(self) -> frozenset[Number]:
        """Its numbers but for the two-valued, which are categories in all but name."""
        return frozenset(number for number in self.numbers if not number.spread.two_valued)

    def lower_orders(self) -> Iterator[Order]:
        """Every order whose categories and powers are among this one's."""
        own = self.order
        categories, degrees = own
        subsets = itertools.product(*([(), (category,)] for category in categories))
        powers = [[(), *(((x, k),) for k in range(1, power + 1))] for x, power in degrees]
        for subset, lower in itertools.product(subsets, itertools.product(*powers)):
            if (order := (frozenset(sum(subset, ())), frozenset(sum(lower, ())))) != own:
                yield order


def total_degrees(numbers: frozenset[Number]) -> Degrees:
    if len(numbers) == 1:
        return next(iter(numbers)).degrees
    return frozenset(sum((Counter(dict(n.degrees)) for n in numbers), Counter()).items())


def split_terms(
    population: Population,
    frame: pd.DataFrame,
    X: Array,
    rule: SpreadRule,
    levels_alike: bool = True,
) -> list[Component]:
    """The components of the terms. The constant comes first, if the terms span it."""
    found = [_constant(0, 1.0)] if population.intercept else []
    start = int(population.intercept)
    for product in population.products:
        width, choices = population.width(product), []
        for index, reduced in product:
            variable = population.variables[index]
            if variable.levels:
                parts_of = _category_parts if levels_alike else _contrast_parts
                choices.append(parts_of(index, variable, reduced))
            else:
                alone = len(product) == 1
                values = X[:, start : start + width] if alone else variable.encode(frame, reduced)
                choices.append(_number_parts(variable, values, rule))
        found += [
            replace(reduce(_multiply, parts), start=start) for parts in itertools.product(*choices)
        ]
        start += width
    if not any(component.order == CONSTANT for component in found):
        found = _with_constant_column(found, X)
    return sorted(found, key=lambda component: bool(component.categories or component.numbers))


def separate_columns(population: Population) -> list[Component]:
    """Each reported column as a component of its own, for a prior that is flat anyway."""
    found = [_constant(0, 1.0)] if population.intercept else []
    for j in np.flatnonzero(population.reported)[population.intercept :]:
        number = Number(population.names[j], frozenset([(population.names[j], 1)]), Spread())
        found.append(Component(frozenset(), frozenset([number]), int(j), np.ones((1, 1))))
    return found


def level_effects(count: int) -> Array:
    """Levels by standardised coefficients. Two levels are -1 and 1. More have an effect each, of
    the size that gives a difference between any two of them the same variance."""
    return np.array([[-1.0], [1.0]]) if count == 2 else np.sqrt(2) * (np.eye(count) - 1 / count)


def _constant(column: int, value: float) -> Component:
    return Component(frozenset(), frozenset(), column, np.array([[1 / value]]))


def _with_constant_column(components: list[Component], X: Array) -> list[Component]:
    """A column of the user's own that has a single value stands in for the intercept."""
    for position, component in enumerate(components):
        column = X[:, component.start]
        if len(component.recipe) == 1 and column[0] != 0 and (column == column[0]).all():
            constant = _constant(component.start, column[0])
            return [constant, *components[:position], *components[position + 1 :]]
    return components


def _category_parts(index: int, variable: Variable, reduced: bool) -> list[Component]:
    """The effects of the levels, and the constant too if the category has a column for each."""
    coding = variable.coding(reduced)
    count, effects = len(coding), level_effects(len(coding))
    variance = float(np.mean(effects**2))
    if reduced:
        contrasts = np.linalg.solve(np.column_stack([np.ones(count), coding]), effects)[1:]
        contrasts[np.abs(contrasts) < 1e-12] = 0  # rounding error
        return [Component(frozenset([index]), frozenset(), 0, contrasts, variance)]
    return [
        Component(frozenset(), frozenset(), 0, np.ones((count, 1))),
        Component(frozenset([index]), frozenset(), 0, effects, variance),
    ]


def _contrast_parts(index: int, variable: Variable, reduced: bool) -> list[Component]:
    """Each column of the coding as it is, divided by half its range."""
    recipes = np.diag(2 / np.ptp(variable.coding(reduced), axis=0))
    return [Component(frozenset([index]), frozenset(), 0, recipe[:, None]) for recipe in recipes]


def _number_parts(variable: Variable, values: Array, rule: SpreadRule) -> list[Component]:
    columns = zip(variable.labels(False), variable.powers(), values.T, strict=True)
    numbers = [
        Number(name, frozenset(powers.items()), rule.of(name, x)) for name, powers, x in columns
    ]
    picks = np.eye(len(numbers))
    return [
        Component(frozenset(), frozenset([number]), 0, picks[:, j : j + 1])
        for j, number in enumerate(numbers)
    ]


def _multiply(first: Component, second: Component) -> Component:
    """In the design's columns, the first variable runs fastest."""
    recipe = np.kron(second.recipe, first.recipe)
    categories, numbers = first.categories | second.categories, first.numbers | second.numbers
    return Component(categories, numbers, 0, recipe, first.variance * second.variance)
