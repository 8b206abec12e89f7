"""What a block knows of itself. A linear predictor is the sum of its blocks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._errors import check_choice
from stanreg._model.draws import Draws
from stanreg._priors.block_prior import as_given
from stanreg._priors.named import WEAK_DF
from stanreg._probability.distributions import Distribution, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

SD_PRIOR = StudentT(WEAK_DF, 0, 2.5)  # on the standardised scale, and cut off at zero
# From a slice or the positions of some rows, in the long format, to a block's part of eta as rows
# by draws.
Contribution: TypeAlias = Callable[[Any], Array]
# One of a block's `shapes`, and the spectrum by which some SDs follow it.
Spectral: TypeAlias = tuple[Hyperparameter, Array]


@dataclass(frozen=True)
class Grouping:
    """Which effects rows get: their `"own"` level's, a `"new"` level's, or the `"typical"` zero.

    An unseen level's effects follow from `seed` and its label. Under `"new"`, `rng` gives each row
    an independent level. Without it all rows use the same random numbers, so that a row's result
    does not depend on the rows around it.
    """

    kind: str = "own"
    seed: int = 0
    rng: Rng | None = None
    own: frozenset[str] = frozenset()  # factors that keep their own effects under any kind

    def __post_init__(self) -> None:
        check_choice("choice of groups", self.kind, ("own", "new", "typical"))

    @property
    def needs_ids(self) -> bool:
        return self.kind == "own"

    def keeps_own(self, block: "Block") -> bool:
        return self.kind == "own" or block.terms.name in self.own


OWN = Grouping()


@dataclass(frozen=True, eq=False)
class Block:
    """Its draws are under `name`, in the user's units."""

    terms: Any
    parameter: str = field(default=MEAN, kw_only=True)  # of the family, whose predictor it is in

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def standardised_name(self) -> str:
        return f"standardised_{self.name}"

    @property
    def parameters(self) -> list[str]:
        """What a user sees of it in the summary."""
        raise NotImplementedError

    @property
    def given_priors(self) -> Collection[str]:
        """Those of `parameters` whose priors are the user's."""
        raise NotImplementedError

    def in_user_units(self, standard: Draws) -> Draws:
        raise NotImplementedError

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        """On the standardised scale, given `standard` draws of the model's hyperparameters."""
        raise NotImplementedError

    def log_prior(self, draws: Draws) -> Any:
        """Of its priors at the top of the model, without those that have a learned scale."""
        raise NotImplementedError

    def restated_priors(self) -> list[str]:
        """For each of `parameters`, in the data's units."""
        raise NotImplementedError

    def matrix(self, frame: pd.DataFrame) -> Array:
        """For predictions."""
        return self.terms.matrix(frame)

    def contributions(
        self, draws: Draws, grouping: Grouping = OWN
    ) -> Callable[[pd.DataFrame, pd.DataFrame], Contribution] | None:
        """For any rows, from their predictors and their groups. None if it adds nothing."""
        coefficients = np.ascontiguousarray(draws[self.name].T)

        def of_rows(frame: pd.DataFrame, ids: pd.DataFrame) -> Contribution:
            X = self.matrix(frame)
            return lambda rows: X[rows] @ coefficients

        return of_rows


@dataclass(frozen=True, eq=False)
class LatentBlock(Block):
    """Effects that are normal around zero, with standard deviations that are learned."""

    unit: float  # the size, in the user's units, of a standardised value of one
    sds: tuple[Hyperparameter, ...]  # with priors on the standardised scale
    chosen: Mapping[str, Distribution]  # priors that the user gave, in the user's units
    # Beside the SDs: a length, a spatial share or a correlation in time. None has the outcome's
    # unit.
    shapes: tuple[Hyperparameter, ...] = field(default=(), kw_only=True)

    @property
    def parameters(self) -> list[str]:
        return [each.name for each in (*self.sds, *self.shapes)]

    @property
    def given_priors(self) -> Collection[str]:
        return self.chosen

    @property
    def axes(self) -> dict[str, list[str]]:
        """The labels along each axis of its draws after the first: `level`, and `term`."""
        raise NotImplementedError

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        """Their part of a linear predictor, and their priors. `mark` follows every symbol."""
        raise NotImplementedError

    def _restated_sd(self, sd: Hyperparameter, unit: float) -> str:
        prior = self.chosen.get(sd.name) or sd.prior.times(unit)
        return prior.statement(sd.name, 0).right_side()


def of_parameter(parameter: str, name: str) -> str:
    """A name within a linear predictor, such as `sigma~s(x)`. The mean's need no such mark."""
    return name if parameter == MEAN else f"{parameter}~{name}"


def sds_with_priors(
    units: Mapping[str, float], given: Mapping[str, Distribution]
) -> tuple[tuple[Hyperparameter, ...], dict[str, Distribution]]:
    """A latent block's `sds` and `chosen`, from the size of a standardised one for each name."""
    chosen = {name: given[name] for name in units if name in given}
    sds = (Hyperparameter(name, SD_PRIOR) for name in units)
    return tuple(
        replace(sd, prior=chosen[sd.name].times(1 / abs(units[sd.name])))
        if sd.name in chosen
        else sd
        for sd in sds
    ), chosen


def with_priors(
    defaults: Iterable[Hyperparameter], given: Mapping[str, Distribution]
) -> tuple[tuple[Hyperparameter, ...], dict[str, Distribution]]:
    """The same for hyperparameters that are not standardised."""
    every = tuple(replace(each, prior=given.get(each.name, each.prior)) for each in defaults)
    return every, {each.name: given[each.name] for each in every if each.name in given}


def stated_shapes(blocks: Sequence[LatentBlock], mark: str) -> list[Statement]:
    """A name such as `ar(year)` is stated as ar[year]."""
    names = (
        (each, each.name.removeprefix(f"{b.parameter}~").partition("("))
        for b in blocks
        for each in b.shapes
    )
    return [
        replace(replace(each, name=name + mark).statement(), label=rest[:-1])
        for each, (name, _, rest) in names
    ]


def stated_sds(blocks: Sequence[LatentBlock], symbol: str) -> list[Statement]:
    lines = [
        as_given(prior.statement(symbol, 0, label=name.partition("sd(")[2][:-1]))
        for block in blocks
        for name, prior in block.chosen.items()
        if name in (sd.name for sd in block.sds)
    ]
    rest = [sd.prior for block in blocks for sd in block.sds if sd.name not in block.chosen]
    return lines + [
        each.statement(symbol, 0, note="the rest" if lines else "") for each in rest[:1]
    ]
