"""A family's own parameters, as inference sees them: one vector of scalars."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanreg._families.categories import Ordinal
from stanreg._model.draws import Draws, count
from stanreg._model.model import Model
from stanreg._probability.scalar import Scalar
from stanreg._types import Array


@dataclass(frozen=True, eq=False)
class OwnParameter:
    """Its free value is `X @ free[places]`. Without a formula, X is a single 1 for all rows."""

    scalar: Scalar
    places: slice
    X: Array
    draws_name: str | None  # of its standardised coefficients, if it has a formula

    def free_value(self, free: Any) -> Any:
        return self.X @ free[self.places] if self.draws_name else free[self.places.start]


@dataclass(frozen=True, eq=False)
class OwnParameters:
    """The `scalars` are the parameters that all rows share, and then the standardised coefficients
    of those that have a formula."""

    model: Model
    parameters: tuple[OwnParameter, ...]
    scalars: tuple[Scalar, ...]

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> "OwnParameters":
        scalars = list(model.family_scalars)
        parameters = [
            OwnParameter(scalar, slice(k, k + 1), np.ones((1, 1)), None)
            for k, scalar in enumerate(scalars)
        ]
        for name, block in model.parameter_blocks.items():
            places = slice(len(scalars), len(scalars) + block.basis.size)
            X = block.terms.matrix(frame) @ block.basis.matrix
            parameters.append(
                OwnParameter(model.family_scalar(name), places, X, block.standardised_name)
            )
            priors = enumerate(block.prior.coefficients)
            scalars += [Scalar(f"{name}~{k}", prior, -np.inf) for k, prior in priors]
        return cls(model, tuple(parameters), tuple(scalars))

    @property
    def names(self) -> list[str]:
        return [scalar.name for scalar in self.scalars]

    def values(self, free: Any, nudge: Any = None) -> dict[str, Any]:
        """By parameter: a number, or one for each row."""
        nudges = np.zeros(len(self.parameters)) if nudge is None else nudge
        return {
            each.scalar.name: each.scalar.value(each.free_value(free) + by)
            for each, by in zip(self.parameters, nudges, strict=True)
        }

    def log_prior(self, free: Any, intercept: Any = 0.0) -> Any:
        """Of the free values, which may be by draws. An ordinal model's needs its intercept."""
        total = sum(scalar.log_density(x) for scalar, x in zip(self.scalars, free, strict=True))
        family = self.model.family
        if isinstance(family, Ordinal):
            total += family.log_prior(intercept, self.values(free))
        return total

    def start(self, **free_values: float) -> Array:
        """Zeros, but for the parameters named. A formula's first coefficient is its constant."""
        free = np.zeros(len(self.scalars))
        for each in self.parameters:
            free[each.places.start] = free_values.get(each.scalar.name, 0)
        return free

    def free_draws(self, standard: Draws) -> Array:
        """Draws by scalars."""
        columns = [
            standard[p.draws_name] if p.draws_name else p.scalar.free(standard[p.scalar.name])
            for p in self.parameters
        ]
        return np.column_stack([np.zeros((count(standard), 0)), *columns])

    def gathered(self, by_scalar: Mapping[str, Array]) -> dict[str, Array]:
        """From draws of scalars, these among them, to draws as the model names them."""
        draws = dict(by_scalar)
        for each in self.parameters:
            if each.draws_name:
                draws[each.draws_name] = np.column_stack(
                    [draws.pop(name) for name in self.names[each.places]]
                )
        return draws
