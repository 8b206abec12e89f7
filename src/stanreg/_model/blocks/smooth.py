"""A smooth as a latent block: lines, and wiggles that are independent in a fixed basis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from stanreg._design.terms.smooth import Smooth
from stanreg._model.blocks.block import LatentBlock, of_parameter, sds_with_priors, stated_sds
from stanreg._model.draws import Draws
from stanreg._priors.named import WEAK_DF
from stanreg._probability.distributions import Distribution, Normal, StudentT
from stanreg._probability.statement import Statement
from stanreg._types import Rng


@dataclass(frozen=True, eq=False)
class SmoothBlock(LatentBlock):
    """Its draws are its coefficients. It has an SD for each of `terms.penalised`."""

    terms: Smooth
    line_prior: Distribution  # on the standardised scale

    @classmethod
    def of(
        cls,
        terms: Smooth,
        parameter: str,
        unit: float,
        weak_scale: float,
        given: Mapping[str, Distribution],
    ) -> "SmoothBlock":
        units = dict.fromkeys(cls.sd_names(terms, parameter), unit)
        line_prior = StudentT(WEAK_DF, 0, weak_scale)
        return cls(terms, unit, *sds_with_priors(units, given), line_prior, parameter=parameter)

    @staticmethod
    def sd_names(terms: Smooth, parameter: str) -> list[str]:
        return [of_parameter(parameter, f"sd({label})") for label in terms.penalised]

    @property
    def name(self) -> str:
        return of_parameter(self.parameter, self.terms.name)

    @property
    def axes(self) -> dict[str, list[str]]:
        return {"term": self.terms.names}

    def in_user_units(self, standard: Draws) -> Draws:
        sds = {name: self.unit * standard[name] for name in self.parameters}
        return sds | {self.name: self.unit * standard[self.standardised_name]}

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        draws = {sd.name: sd.sample(rng, size) for sd in self.sds}
        theta = self.line_prior.sample(rng, (size, len(self.terms.names)))
        for sd, columns in zip(draws.values(), self.terms.penalised.values(), strict=True):
            theta[:, columns] = sd[:, None] * rng.standard_normal((size, len(columns)))
        return draws | {self.standardised_name: theta}

    def log_prior(self, draws: Draws) -> Any:
        return sum(sd.prior.log_density(draws[sd.name] / self.unit) for sd in self.sds)

    def restated_priors(self) -> list[str]:
        return [self._restated_sd(sd, self.unit) for sd in self.sds]

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        f, b, w, sds = (symbol + mark for symbol in ("f", "b", "w", "sds"))
        lines = [block.line_prior for block in blocks if block.terms.has_lines]
        return f, [
            Statement(f, None, (f"L {b} + W {w}" if lines else f"W {w}",), note="the smooths"),
            *(prior.statement(b, note="a smooth's line") for prior in lines[:1]),
            Normal(0, 1).statement(w, arguments=("0", sds), note="a smooth's wiggles"),
            *stated_sds(blocks, sds),
        ]
