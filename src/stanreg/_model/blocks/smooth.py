"""A smooth as a latent block: lines, and wiggles that are independent in a fixed basis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanreg._algebra import spectra
from stanreg._design.terms.smooth import Smooth
from stanreg._model.blocks.block import (
    LatentBlock,
    Spectral,
    of_parameter,
    sds_with_priors,
    stated_sds,
    stated_shapes,
    with_priors,
)
from stanreg._model.draws import Draws
from stanreg._priors.named import WEAK_DF
from stanreg._probability.distributions import Distribution, Normal, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import LogNormal
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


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
        sds, chosen = sds_with_priors(units, given)
        lengths, also_chosen = with_priors(cls.default_shapes(terms, parameter), given)
        return cls(
            terms, unit, sds, chosen | also_chosen, line_prior, parameter=parameter, shapes=lengths
        )

    @staticmethod
    def default_shapes(terms: Smooth, parameter: str) -> list[Hyperparameter]:
        """A length is within its plausible range with a chance of 98%."""
        ends = {label: np.log(basis.lengths or ()) for label, basis in terms.with_lengths.items()}
        return [
            Hyperparameter(
                of_parameter(parameter, f"length({label})"),
                LogNormal(each.mean(), np.ptp(each) / 4.65),
            )
            for label, each in ends.items()
        ]

    @property
    def runs(self) -> list[tuple[Hyperparameter, Array, Spectral | None]]:
        """Each SD with the positions of its wiggles, and any length that those follow."""
        pairs = zip(self.shapes, self.terms.with_lengths.items(), strict=True)
        lengths = {label: (length, basis.spectrum) for length, (label, basis) in pairs}
        parts = zip(self.sds, self.terms.penalised.items(), strict=True)
        return [(sd, positions, lengths.get(label)) for sd, (label, positions) in parts]

    @property
    def coefficient_priors(self) -> list[Distribution]:
        """Before any learned scale."""
        width = len(self.terms.plain.names)
        return [
            self.line_prior if j % width < self.terms.n_lines else Normal(0, 1)
            for j in range(len(self.terms.names))
        ]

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
        sds = {sd.name: self.unit * standard[sd.name] for sd in self.sds}
        return (
            sds
            | {each.name: standard[each.name] for each in self.shapes}
            | {self.name: self.unit * standard[self.standardised_name]}
        )

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        draws = {sd.name: sd.sample(rng, size) for sd in (*self.sds, *self.shapes)}
        theta = self.line_prior.sample(rng, (size, len(self.terms.names)))
        for sd, columns, spectral in self.runs:
            theta[:, columns] = draws[sd.name][:, None] * rng.standard_normal((size, len(columns)))
            if spectral:
                length, spectrum = spectral
                theta[:, columns] *= spectra.multiples(
                    spectrum, length.free(draws[length.name])[:, None]
                )
        return draws | {self.standardised_name: theta}

    def log_prior(self, draws: Draws) -> Any:
        of_lengths = sum(each.prior.log_density(draws[each.name]) for each in self.shapes)
        return of_lengths + sum(sd.prior.log_density(draws[sd.name] / self.unit) for sd in self.sds)

    def restated_priors(self) -> list[str]:
        lines = (replace(each, name="length").statement() for each in self.shapes)
        lengths = [
            f"{line.symbol} ~ {line.right_side()}".removeprefix("length ~ ") for line in lines
        ]
        return [self._restated_sd(sd, self.unit) for sd in self.sds] + lengths

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        f, b, w, sds = (symbol + mark for symbol in ("f", "b", "w", "sds"))
        lines = [block.line_prior for block in blocks if block.terms.has_lines]
        spread = f"{sds} S(length{mark})" if any(block.shapes for block in blocks) else sds
        note = "a smooth's wiggles" + "; S follows a Matérn 5/2 spectrum in a gp" * (spread != sds)
        return f, [
            Statement(f, None, (f"L {b} + W {w}" if lines else f"W {w}",), note="the smooths"),
            *(prior.statement(b, note="a smooth's line") for prior in lines[:1]),
            Normal(0, 1).statement(w, arguments=("0", spread), note=note),
            *stated_sds(blocks, sds),
            *stated_shapes(blocks, mark),
        ]
