"""A model: a response, a family, and for each predicted parameter a link and blocks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.columns import row_name
from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.expression import column_of
from stanreg._errors import DataError, listing
from stanreg._families.family import SIGMA, AdditiveNoise, Family
from stanreg._model.blocks import PopulationBlock
from stanreg._model.draws import Draws
from stanreg._probability.links import Link
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import StatedModel
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class OutcomeScale:
    """The linear predictor is offset + centre + unit * (its standardised value).

    Only an outcome with additive noise has a `unit` other than one. `sigma_unit` is the size of a
    standardised sigma of one. It differs from `unit` where the rows have precisions.
    """

    centre: float = 0.0
    unit: float = 1.0
    sigma_unit: float = 1.0


@dataclass(frozen=True)
class Predictor:
    """A parameter that varies by row: the inverse link of the sum of its blocks."""

    link: Link
    blocks: tuple[PopulationBlock, ...]


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    family: Family
    predictors: Mapping[str, Predictor]
    family_scalars: tuple[Scalar, ...]  # its parameters that are the same for all rows
    outcome_scale: OutcomeScale
    standardize: bool

    @property
    def blocks(self) -> list[PopulationBlock]:
        return [block for predictor in self.predictors.values() for block in predictor.blocks]

    @property
    def population(self) -> PopulationBlock:
        """The population terms of the mean."""
        return next(b for b in self.predictors[MEAN].blocks if isinstance(b, PopulationBlock))

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        learned = (scalar for block in self.blocks for scalar in block.prior.scalars)
        return (*self.family_scalars, *learned)

    @cached_property
    def parameters(self) -> list[str]:
        """The names that a user sees. A scalar gives way to a predictor of the same name."""
        names = [name for block in self.blocks for name in block.terms.coefficients]
        taken = set(names)
        for scalar in self.scalars:
            names.append(f"{scalar.name} (parameter)" if scalar.name in taken else scalar.name)
        return names

    @property
    def event(self) -> str | None:
        """The outcome's value whose probability is modelled, if it is binary."""
        if not self.family.takes_labels:
            return None
        outcome = self.design.outcome
        column = self.design.columns.get(column_of(outcome.tree) or "")
        return (outcome.levels or ["True" if column and column.true_false else "1"])[-1]

    @cached_property
    def stated(self) -> StatedModel:
        roles, prior = self.design.roles, self.population.prior
        parts = {
            "alpha": prior.intercept,
            "X beta": len(prior.coefficients) > prior.intercept,
            "offset": roles.offset,
            "log(exposure)": roles.exposure,
        }
        linear = " + ".join(part for part, present in parts.items() if present)
        likelihood, mean = self.family.statements(linear)
        if roles.weights_are == "precisions":
            likelihood = likelihood.with_argument(SIGMA.name, "sigma/sqrt(weight)")
        lines = [likelihood, mean, *(line for b in self.blocks for line in b.prior.statements())]
        return StatedModel(lines + [scalar.statement() for scalar in self.family_scalars])

    def unit_of(self, scalar: Scalar) -> float:
        """The size, as reported, of a standardised value of one. Only sigma has units."""
        in_outcome_units = scalar.name == SIGMA.name and isinstance(self.family, AdditiveNoise)
        return self.outcome_scale.sigma_unit if in_outcome_units else 1.0

    def in_user_units(self, standard: Draws) -> Draws:
        """From draws of the standardised coefficients and scalars to all that a fit holds."""
        draws = {
            scalar.name: standard[scalar.name] * self.unit_of(scalar) for scalar in self.scalars
        }
        for block in self.blocks:
            theta = standard[block.standardised_name]
            draws |= {block.name: block.basis.to_user(theta), block.standardised_name: theta}
        return draws

    def standardised(self, draws: Draws) -> Draws:
        scalars = {
            scalar.name: draws[scalar.name] / self.unit_of(scalar) for scalar in self.scalars
        }
        return scalars | {b.standardised_name: draws[b.standardised_name] for b in self.blocks}

    def table(self, draws: Draws) -> Array:
        """Draws by `parameters`."""
        coefficients = [block.reported(draws) for block in self.blocks]
        return np.column_stack([*coefficients, *(draws[scalar.name] for scalar in self.scalars)])

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """Draws from a proper prior, in the user's units."""
        scalars = {scalar.name: scalar.sample(rng, size) for scalar in self.scalars}
        standard = self.with_absolute_scalars(scalars)
        for block in self.blocks:
            standard[block.standardised_name] = block.prior.sample(rng, standard, size)
        return self.in_user_units(standard)

    def with_absolute_scalars(self, standard: Draws) -> dict[str, Array]:
        """Multiply by sigma the scalars whose priors, and draws, are relative to it."""
        relative = (scalar.name for scalar in self.scalars if scalar.relative_to_sigma)
        return {**standard, **{name: standard[name] * standard[SIGMA.name] for name in relative}}

    def rows(self, frame: pd.DataFrame) -> Rows:
        """Rows with their outcome, checked against the family."""
        return checked_rows(self.design, self.family, frame)


def checked_rows(design: Design, family: Family, frame: pd.DataFrame) -> Rows:
    name, levels, rows = design.outcome.name, design.outcome.levels, design.rows(frame)
    if levels and not (family.takes_labels and len(levels) == 2):
        raise DataError(
            f"The outcome {name!r} holds the labels {listing(levels)}. An outcome must be numbers, "
            "or exactly two labels with family='bernoulli'."
        )
    if (bad := family.impossible(rows.y, rows.trials)).any():
        raise DataError(
            f"With family {family.name!r} the outcome {name!r} must hold {family.support}, but "
            f"{row_name(frame.index, int(np.argmax(bad)))} has {rows.y[bad][0]:.10g}."
        )
    return rows
