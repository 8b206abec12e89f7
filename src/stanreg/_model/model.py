"""A model: a response, a family, and for each predicted parameter a link and blocks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.columns import row_name
from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.expression import column_of
from stanreg._errors import DataError, listing
from stanreg._families.family import SIGMA, AdditiveNoise, Family
from stanreg._model.draws import Draws
from stanreg._model.group_block import GroupBlock
from stanreg._model.population_block import PopulationBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._model.stated import statements
from stanreg._probability.links import Link
from stanreg._probability.scalar import Scalar
from stanreg._probability.statement import StatedModel
from stanreg._types import Array, Rng

Block: TypeAlias = PopulationBlock | SmoothBlock | GroupBlock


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
    blocks: tuple[Block, ...]


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    family: Family
    predictors: Mapping[str, Predictor]
    family_scalars: tuple[Scalar, ...]  # its parameters that are the same for all rows
    outcome_scale: OutcomeScale
    standardize: bool

    @property
    def blocks(self) -> list[Block]:
        return [block for predictor in self.predictors.values() for block in predictor.blocks]

    @property
    def population(self) -> PopulationBlock:
        """The population terms of the mean."""
        return next(b for b in self.predictors[MEAN].blocks if isinstance(b, PopulationBlock))

    @property
    def smooths(self) -> list[SmoothBlock]:
        return [block for block in self.blocks if isinstance(block, SmoothBlock)]

    @property
    def groups(self) -> list[GroupBlock]:
        return [block for block in self.blocks if isinstance(block, GroupBlock)]

    @property
    def dense_blocks(self) -> list[PopulationBlock | SmoothBlock]:
        """Those whose coefficients all rows share."""
        return [self.population, *self.smooths]

    @property
    def multilevel(self) -> list[SmoothBlock | GroupBlock]:
        """The blocks whose coefficients have standard deviations of their own to learn."""
        return [*self.groups, *self.smooths]

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        """The family's, and the learned scales of the population terms."""
        return (*self.family_scalars, *self.population.prior.scalars)

    @cached_property
    def parameters(self) -> list[str]:
        """The names that a user sees. A scalar gives way to a predictor of the same name."""
        taken = self.population.terms.coefficients
        others = (f"{name} (parameter)" if name in taken else name for name in self._scalar_names)
        return [*taken, *others]

    @property
    def _scalar_names(self) -> list[str]:
        names = [name for block in self.multilevel for name in block.parameters]
        return names + [scalar.name for scalar in self.scalars]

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
        lines = statements(self.family, roles, prior, self.smooths, self.groups)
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
            draws |= block.in_user_units(standard)
        return draws

    def standardised(self, draws: Draws) -> Draws:
        """Of the population terms and the scalars."""
        name = self.population.standardised_name
        return {s.name: draws[s.name] / self.unit_of(s) for s in self.scalars} | {name: draws[name]}

    def table(self, draws: Draws) -> Array:
        """Draws by `parameters`."""
        scalars = (draws[name] for name in self._scalar_names)
        return np.column_stack([self.population.reported(draws), *scalars])

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """Draws from a proper prior, in the user's units."""
        scalars = {scalar.name: scalar.sample(rng, size) for scalar in self.scalars}
        standard, population = self.with_absolute_scalars(scalars), self.population
        standard[population.standardised_name] = population.prior.sample(rng, standard, size)
        for block in self.multilevel:
            standard |= block.sample_prior(rng, size)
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
