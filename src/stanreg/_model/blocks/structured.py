"""A grouping factor whose levels are related, or share their rows. Its terms are independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from stanreg._algebra import spectra
from stanreg._design.dependence.across import Across, Areas, InTime, Related, Walk
from stanreg._design.dependence.clock import gaps_of
from stanreg._design.terms.groups import GroupTerms
from stanreg._model.blocks.block import Spectral, of_parameter, stated_sds, stated_shapes
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.draws import Draws
from stanreg._probability import autoregression
from stanreg._probability.distributions import Distribution, Normal
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

_IN_WORDS = {
    Across: "a row gets the mean of its levels' effects",
    Related: "the levels have a known covariance",
    Areas: "neighbours are alike, as in BYM2",
    InTime: "the levels follow an AR(1) process",
    Walk: "the levels follow a random walk",
}


@dataclass(frozen=True, eq=False)
class Part:
    """One of the independent parts that add up to a term's effects. By default its levels are
    independent too."""

    root: Array | None = None  # of their covariance
    gaps: Array | None = None  # in time before each, if they are AR(1)
    share: Spectral | None = None  # of the term's SD


@dataclass(frozen=True, eq=False)
class StructuredBlock(GroupBlock):
    @staticmethod
    def default_shapes(terms: GroupTerms, parameter: str) -> list[Hyperparameter]:
        if isinstance(across := terms.across, Areas):
            name = of_parameter(parameter, f"spatial({terms.name})")
            return [Hyperparameter(name, Distribution(), is_probability=True)]
        if isinstance(across, InTime) and not isinstance(across, Walk):
            name = of_parameter(parameter, f"ar({terms.name})")
            return [autoregression.parameter(name, across.clock.shows_sign)]
        return []

    @property
    def across(self) -> Across:
        assert self.terms.across is not None
        return self.terms.across

    @property
    def in_words(self) -> str:
        return _IN_WORDS[type(self.across)]

    @property
    def parts(self) -> list[Part]:
        if isinstance(across := self.across, Areas):
            (share,) = self.shapes
            return [
                Part(share=(share, spectra.REST)),
                Part(across.root, share=(share, spectra.SHARE)),
            ]
        if isinstance(across, InTime) and self.shapes:
            return [Part(gaps=gaps_of(np.r_[-np.inf, across.times[:-1]], across.times))]
        return [Part(across.root)]

    def in_user_units(self, standard: Draws) -> Draws:
        draws = {
            **super().in_user_units(standard),
            **{s.name: standard[s.name] for s in self.shapes},
        }
        if isinstance(self.across, InTime) and self.shapes:
            name = self.shapes[0].name
            draws |= {at_a_step(name): draws[name], name: self.across.clock.per_unit(draws[name])}
        return draws

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        draws = {
            **super().sample_prior(rng, size, standard),
            **{s.name: s.sample(rng, size) for s in self.shapes},
        }
        effects = np.zeros((len(self.sds), self.across.size, size))
        for of_term, part in ((each, part) for each in effects for part in self.parts):
            if part.gaps is not None:
                values = autoregression.sample(draws[self.shapes[0].name], part.gaps, rng)
            else:
                values = rng.standard_normal(of_term.shape)
                values = values if part.root is None else part.root @ values
            if part.share:
                share, spectrum = part.share
                values *= spectra.multiples(spectrum, share.free(draws[share.name]))
            of_term += values
        return draws | {self.name: effects.T * np.einsum("saa->sa", draws[self.root_name])[:, None]}

    def new_root(self, draws: Draws) -> Array:
        return self.covariance_root(draws) * np.sqrt(self.across.variance)

    def unseen(
        self, draws: Draws, labels: Array, scores: Callable[[str], Array]
    ) -> Callable[[str], Array]:
        """A new time is drawn given its neighbours, which include the new times before it."""
        if not (isinstance(across := self.across, InTime) and len(labels)):
            spread = np.sqrt(across.variance) if isinstance(across, Related) else 1
            return super().unseen(draws, labels, lambda label: spread * scores(label))
        times = across.clock.read(pd.Series(labels, name=self.terms.name, dtype=object))
        fitted, sds = (
            draws[self.name].transpose(1, 2, 0),
            np.array([draws[sd.name] for sd in self.sds]),
        )
        known, found = np.r_[-np.inf, across.times, np.inf], {}
        last_time, last = -np.inf, 0 * sds
        for time, label in sorted(zip(times, labels, strict=True)):
            place = int(np.searchsorted(across.times, time))
            if known[place] > last_time:
                last_time, last = known[place], fitted[place - 1]
            gaps = gaps_of(np.array([last_time, time]), np.array([time, known[place + 1]]))
            on_last, on_next, sd = self._between(draws, *gaps)
            following = fitted[min(place, across.size - 1)]
            last_time, last = time, on_last * last + on_next * following + sd * sds * scores(label)
            found[label] = last
        return found.__getitem__

    def log_prior(self, draws: Draws) -> Any:
        values = ((each, draws.get(at_a_step(each.name), draws[each.name])) for each in self.shapes)
        return super().log_prior(draws) + sum(each.prior.log_density(x) for each, x in values)

    def restated_priors(self) -> list[str]:
        step = self.across.clock.step if isinstance(self.across, InTime) else 1
        return super().restated_priors() + [restated_at(each, step) for each in self.shapes]

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        v, sd = f"v{mark}", f"sdv{mark}"

        def effects(block: Self) -> Statement:
            shapes = "".join(line.symbol for line in stated_shapes([block], mark))
            line = Normal(0, 1).statement(v, label=block.terms.name, note=block.in_words)
            across = "I" if block.terms.is_multiple else f"K({shapes})" if shapes else "K"
            return replace(line, distribution="Multi-normal", arguments=("0", f"{sd}^2 {across}"))

        return f"G {v}", [
            *map(effects, blocks),
            *stated_sds(blocks, sd),
            *stated_shapes(blocks, mark),
        ]

    def _between(self, draws: Draws, before: float, after: float) -> tuple[Any, Any, Any]:
        if not isinstance(self.across, Walk):
            ar = draws[at_a_step(self.shapes[0].name)]
            return autoregression.between(ar, np.array([before]), np.array([after]))
        left, right = 1 / max(before, 1e-12), 1 / max(after, 1e-12)  # precisions
        return (
            left / (left + right),
            right / (left + right),
            self.across.step_sd / np.sqrt(left + right),
        )


def at_a_step(name: str) -> str:
    """Of the draws of a correlation across the typical gap. That across one unit may underflow."""
    return f"{name} at a step"


def restated_at(parameter: Hyperparameter, step: float) -> str:
    prior = parameter.statement().right_side()
    return prior if step == 1 else f"ar^{step:.4g} ~ {prior}"


def kind_of_block(terms: GroupTerms) -> type[GroupBlock]:
    return StructuredBlock if terms.across else GroupBlock
