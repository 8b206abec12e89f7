"""A model: a response, a family, and for each predicted parameter a link and blocks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.formula.expression import column_of
from stanreg._families.categories import Categories, Ordinal
from stanreg._families.family import SIGMA, Family
from stanreg._model.checks import checked_rows
from stanreg._model.choices import reported_name
from stanreg._model.draws import Draws
from stanreg._model.group_block import GroupBlock
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.population_block import PopulationBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._probability.distributions import Distribution
from stanreg._probability.links import Link
from stanreg._probability.scalar import Scalar
from stanreg._types import Array, Rng

Block: TypeAlias = PopulationBlock | SmoothBlock | GroupBlock


@dataclass(frozen=True)
class LinearPredictor:
    """A parameter that varies by row: the inverse link of the sum of its blocks."""

    link: Link
    blocks: tuple[Block, ...]


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    family: Family
    linear_predictors: Mapping[str, LinearPredictor]
    family_scalars: tuple[Scalar, ...]  # its parameters that are the same for all rows
    chosen: Mapping[str, Distribution]  # priors that the user gave for those, in the user's units
    outcome_scale: OutcomeScale
    standardize: bool

    @property
    def blocks(self) -> list[Block]:
        return [
            block for predictor in self.linear_predictors.values() for block in predictor.blocks
        ]

    @property
    def population(self) -> PopulationBlock:
        """The population terms of the mean."""
        return next(
            b for b in self.linear_predictors[MEAN].blocks if isinstance(b, PopulationBlock)
        )

    @property
    def parameter_blocks(self) -> dict[str, PopulationBlock]:
        """For each of the family's parameters that has a formula."""
        firsts = {
            name: each.blocks[0] for name, each in self.linear_predictors.items() if name != MEAN
        }
        return {name: block for name, block in firsts.items() if isinstance(block, PopulationBlock)}

    @property
    def population_blocks(self) -> list[PopulationBlock]:
        return [self.population, *self.parameter_blocks.values()]

    @property
    def n_etas(self) -> int:
        """The linear predictors of the mean that a row has: one, but for a categorical outcome."""
        return max(len(self.population.terms.targets), 1)

    @property
    def categories(self) -> tuple[str, ...]:
        """Of an ordinal or categorical outcome."""
        return self.family.levels if isinstance(self.family, Categories) else ()

    @property
    def cut_names(self) -> list[str]:
        return self.family.cut_names if isinstance(self.family, Ordinal) else []

    @property
    def smooths(self) -> list[SmoothBlock]:
        return [block for block in self.blocks if isinstance(block, SmoothBlock)]

    @property
    def groups(self) -> list[GroupBlock]:
        return [block for block in self.blocks if isinstance(block, GroupBlock)]

    @property
    def dense_blocks(self) -> list[PopulationBlock | SmoothBlock]:
        """Those of the mean whose coefficients all rows share."""
        return [self.population, *self.smooths]

    @property
    def blocks_with_columns(self) -> list[PopulationBlock | SmoothBlock]:
        """Those whose draws have a column for each of their terms' names."""
        return [*self.population_blocks, *self.smooths]

    @property
    def multilevel(self) -> list[SmoothBlock | GroupBlock]:
        """The blocks whose coefficients have standard deviations of their own to learn."""
        return [*self.groups, *self.smooths]

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        """The family's, and the learned scales of the population terms."""
        return (*self.family_scalars, *self.population.prior.scalars)

    @property
    def reported_scalars(self) -> tuple[Scalar, ...]:
        """An ordinal model reports its cuts, in place of its intercept and the gaps."""
        return self.population.prior.scalars if self.cut_names else self.scalars

    @cached_property
    def coefficients(self) -> list[str]:
        names = [name for block in self.population_blocks for name in block.terms.coefficients]
        return names[1:] if self.cut_names else names

    @cached_property
    def parameters(self) -> list[str]:
        """The names that a user sees."""
        others = (reported_name(name, self.coefficients) for name in self._scalar_names)
        return [*self.coefficients, *others]

    @property
    def _scalar_names(self) -> list[str]:
        names = [name for block in self.multilevel for name in block.parameters]
        return self.cut_names + names + [scalar.name for scalar in self.reported_scalars]

    @property
    def event(self) -> str | None:
        """The outcome's value whose probability is modelled, if it is binary."""
        if not self.family.takes_labels:
            return None
        outcome = self.design.outcome
        column = self.design.columns.get(column_of(outcome.tree) or "")
        return (outcome.levels or ["True" if column and column.true_false else "1"])[-1]

    def family_scalar(self, name: str) -> Scalar:
        """A parameter as the family has it, with its bounds and its link."""
        return next(each.scalar for each in self.family.parameters if each.name == name)

    def in_user_units(self, standard: Draws) -> Draws:
        """From draws of the standardised coefficients and scalars to all that a fit holds."""
        unit_of = self.outcome_scale.unit_of
        draws = {s.name: standard[s.name] * unit_of(s.name) for s in self.scalars}
        for block in self.blocks:
            draws |= block.in_user_units(standard)
        if isinstance(self.family, Ordinal):
            intercept = draws[self.population.name][:, 0]
            cuts = (cut - intercept for cut in self.family.centred_cuts(draws))
            draws |= dict(zip(self.cut_names, cuts, strict=True))
        return draws

    def standardised(self, draws: Draws) -> Draws:
        """Of the population terms and the scalars."""
        unit_of = self.outcome_scale.unit_of
        names = [block.standardised_name for block in self.population_blocks]
        scalars = {s.name: draws[s.name] / unit_of(s.name) for s in self.scalars}
        return scalars | {name: draws[name] for name in names}

    def table(self, draws: Draws) -> Array:
        """Draws by `parameters`."""
        mean, *others = (block.reported(draws) for block in self.population_blocks)
        scalars = (draws[name] for name in self._scalar_names)
        return np.column_stack([mean[:, 1:] if self.cut_names else mean, *others, *scalars])

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """Draws from a proper prior, in the user's units."""
        scalars = {scalar.name: scalar.sample(rng, size) for scalar in self.reported_scalars}
        standard = self.with_absolute_scalars(scalars)
        for population in self.population_blocks:
            standard[population.standardised_name] = population.prior.sample(rng, standard, size)
        if isinstance(self.family, Ordinal):
            theta = standard[self.population.standardised_name]
            theta[:, 0], gaps = self.family.sample_prior(rng, size)
            standard |= gaps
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
