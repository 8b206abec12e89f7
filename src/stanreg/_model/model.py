"""A model: a response, a family, and for each predicted parameter a link and blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.formula.expression import column_of
from stanreg._design.terms.groups import GroupTerms
from stanreg._families.amounts import Amounts
from stanreg._families.categories import Categories, Ordinal
from stanreg._families.cox import Cox
from stanreg._families.family import SIGMA, Family
from stanreg._model.blocks.block import Block, LatentBlock
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.blocks.population import PopulationBlock
from stanreg._model.blocks.smooth import SmoothBlock
from stanreg._model.checks import checked_rows
from stanreg._model.choices import reported_name
from stanreg._model.draws import Draws
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.residuals.residuals import Residuals
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Link
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class LinearPredictor:
    """A parameter that varies by row: the inverse link of the sum of its blocks."""

    link: Link
    population: PopulationBlock
    latent: tuple[LatentBlock, ...]

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.population, *self.latent


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    family: Family
    linear_predictors: Mapping[str, LinearPredictor]
    auxiliary: tuple[Hyperparameter, ...]  # the family's that are the same for all rows
    chosen: Mapping[str, Distribution]  # priors that the user gave for those, in the user's units
    outcome_scale: OutcomeScale
    standardize: bool
    residuals: Residuals | None = None  # if they are correlated

    @property
    def blocks(self) -> list[Block]:
        return [
            block for predictor in self.linear_predictors.values() for block in predictor.blocks
        ]

    @property
    def population(self) -> PopulationBlock:
        """The population terms of the mean."""
        return self.linear_predictors[MEAN].population

    @property
    def population_blocks(self) -> list[PopulationBlock]:
        return [predictor.population for predictor in self.linear_predictors.values()]

    @cached_property
    def predicted(self) -> list[Hyperparameter]:
        """The auxiliary parameters that have a formula, with their bounds and links."""
        return [self.auxiliary_named(name) for name in self.linear_predictors if name != MEAN]

    @property
    def n_targets(self) -> int:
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
    def factors(self) -> dict[str, GroupTerms]:
        """The grouping factors by name. One may have blocks in several linear predictors."""
        return {block.terms.name: block.terms for block in self.groups}

    @property
    def dense_blocks(self) -> list[Block]:
        """Those of the mean whose coefficients all rows share."""
        return [self.population, *(block for block in self.smooths if block.parameter == MEAN)]

    @property
    def latent_blocks(self) -> list[LatentBlock]:
        return [*self.groups, *self.smooths]

    @property
    def is_multilevel(self) -> bool:
        """Whether it has hyperparameters beside the family's and the population terms' prior's."""
        return bool(self.latent_blocks or self.residuals)

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The family's, and the learned scales of the population terms."""
        return (*self.auxiliary, *self.population.prior.hyperparameters)

    @property
    def reported_hyperparameters(self) -> tuple[Hyperparameter, ...]:
        return tuple(each for each in self.hyperparameters if each.name not in self.family.joint)

    @property
    def is_survival(self) -> bool:
        """Whether the outcome is a time to an event."""
        followed = set(self.design.roles.censoring) - {"left_censored"}
        return isinstance(self.family, Cox) or (isinstance(self.family, Amounts) and bool(followed))

    @cached_property
    def coefficients(self) -> list[str]:
        names = [name for block in self.population_blocks for name in block.parameters]
        return names[self.family.hides_intercept :]

    @property
    def slopes(self) -> list[str]:
        return [name for parameter in self.linear_predictors for name in self.slopes_of(parameter)]

    def slopes_of(self, parameter: str) -> list[str]:
        """Of its linear predictor, with the totals of monotonic terms."""
        monotonic = (b for b in self.smooths if b.parameter == parameter and not b.sds)
        slopes = self.linear_predictors[parameter].population.terms.slopes
        return [*slopes, *(name for block in monotonic for name in block.parameters)]

    @cached_property
    def parameters(self) -> list[str]:
        """The names that a user sees."""
        others = (reported_name(name, self.coefficients) for name in self._hyperparameter_names)
        return [*self.coefficients, *others]

    @property
    def _hyperparameter_names(self) -> list[str]:
        names = [name for block in self.latent_blocks for name in block.parameters]
        names += self.residuals.parameters if self.residuals else []
        return (
            list(self.family.summaries)
            + names
            + [hyperparameter.name for hyperparameter in self.reported_hyperparameters]
        )

    @property
    def event(self) -> str | None:
        """The outcome's value whose probability is modelled, if it is binary."""
        if not self.family.takes_labels:
            return None
        outcome = self.design.outcome
        column = self.design.columns.get(column_of(outcome.tree) or "")
        return (outcome.levels or ["True" if column and column.true_false else "1"])[-1]

    def auxiliary_named(self, name: str) -> Hyperparameter:
        """A parameter as the family has it, with its bounds and its link."""
        return next(each.hyperparameter for each in self.family.parameters if each.name == name)

    def in_user_units(self, standard: Draws) -> Draws:
        """From draws of the standardised coefficients and hyperparameters to all that a fit
        holds."""
        unit_of = self.outcome_scale.unit_of
        draws = {s.name: standard[s.name] * unit_of(s.name) for s in self.hyperparameters}
        for block in filter(None, [*self.blocks, self.residuals]):
            draws |= block.in_user_units(standard)
        summaries = self.family.summarised(draws[self.population.name][:, 0], draws)
        return draws | dict(zip(self.family.summaries, summaries, strict=True))

    def standardised(self, draws: Draws) -> Draws:
        """Of the population terms and the hyperparameters."""
        unit_of = self.outcome_scale.unit_of
        names = [block.standardised_name for block in self.population_blocks]
        hyperparameters = {s.name: draws[s.name] / unit_of(s.name) for s in self.hyperparameters}
        return hyperparameters | {name: draws[name] for name in names}

    def table(self, draws: Draws) -> Array:
        """Draws by `parameters`."""
        mean, *others = (block.reported(draws) for block in self.population_blocks)
        hyperparameters = (draws[name] for name in self._hyperparameter_names)
        return np.column_stack([mean[:, self.family.hides_intercept :], *others, *hyperparameters])

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        """Draws from a proper prior, in the user's units."""
        hyperparameters = {
            hyperparameter.name: hyperparameter.sample(rng, size)
            for hyperparameter in self.reported_hyperparameters
        }
        standard = self.with_absolute_scales(hyperparameters)
        for block in self.blocks:
            standard |= block.sample_prior(rng, size, standard)
        standard |= self.residuals.sample_prior(rng, size) if self.residuals else {}
        theta = standard[self.population.standardised_name]
        theta[:, 0], joint = self.family.sample_joint_prior(rng, theta[:, 0])
        standard |= dict(zip(self.family.joint, joint, strict=True))
        return self.in_user_units(standard)

    def with_absolute_scales(self, standard: Draws) -> dict[str, Array]:
        """Multiply by sigma the hyperparameters whose priors, and draws, are relative to it."""
        relative = (
            hyperparameter.name
            for hyperparameter in self.hyperparameters
            if hyperparameter.relative_to_sigma
        )
        return {**standard, **{name: standard[name] * standard[SIGMA.name] for name in relative}}

    def with_block(self, block: LatentBlock) -> "Model":
        """In place of the one that has its name."""
        predictor = self.linear_predictors[block.parameter]
        latent = tuple(block if each.name == block.name else each for each in predictor.latent)
        predictors = {**self.linear_predictors, block.parameter: replace(predictor, latent=latent)}
        terms = {name: tuple(b.terms for b in each.blocks) for name, each in predictors.items()}
        return replace(
            self, design=replace(self.design, blocks=terms), linear_predictors=predictors
        )

    def rows(self, frame: pd.DataFrame) -> Rows:
        """Rows with their outcome, checked against the family."""
        return checked_rows(self.design, self.family, frame)
