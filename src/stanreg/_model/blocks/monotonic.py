"""A monotonic effect: a total, shared out among the steps (Bürkner and Charpentier 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stanreg._design.terms.smooth import Smooth
from stanreg._model.blocks.block import of_parameter
from stanreg._model.blocks.smooth import SmoothBlock
from stanreg._model.draws import Draws
from stanreg._priors.block_prior import as_given
from stanreg._priors.named import WEAK_DF
from stanreg._probability.distributions import Distribution, Step, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True, eq=False)
class MonotonicBlock(SmoothBlock):
    """Its draws are the steps, and `line_prior` is that of a total."""

    @classmethod
    def of(
        cls,
        terms: Smooth,
        parameter: str,
        unit: float,
        weak_scale: float,
        given: Mapping[str, Distribution],
    ) -> "MonotonicBlock":
        """A column of two values is standardised to -1 and 1, so the weak prior is as for that."""
        chosen = {
            each.name: given[each.name]
            for each in cls.default_shapes(terms, parameter)
            if each.name in given
        }
        return cls(
            terms, unit, (), chosen, StudentT(WEAK_DF, 0, 2 * weak_scale), parameter=parameter
        )

    @staticmethod
    def default_shapes(terms: Smooth, parameter: str) -> list[Hyperparameter]:
        return [
            Hyperparameter(of_parameter(parameter, label), Distribution(), -np.inf)
            for label in terms.lines
        ]

    @property
    def name(self) -> str:
        return of_parameter(self.parameter, f"steps|{self.terms.name}")

    @property
    def parameters(self) -> list[str]:
        return list(self._totals)

    @property
    def coefficient_priors(self) -> list[Distribution]:
        priors: dict[int, Distribution] = {}
        for name, (total, positions) in self._totals.items():
            priors |= dict.fromkeys(
                positions.tolist(), Step(0, total.scale + abs(total.loc), term=name, total=total)
            )
        return [priors[position] for position in sorted(priors)]

    def in_user_units(self, standard: Draws) -> Draws:
        steps = self.unit * standard[self.standardised_name]
        return {self.name: steps} | {
            name: steps[:, own].sum(axis=1) for name, (_, own) in self._totals.items()
        }

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        steps = np.zeros((size, len(self.terms.names)))
        for total, own in self._totals.values():
            steps[:, own] = total.sample(rng, (size, 1)) * rng.dirichlet(np.ones(len(own)), size)
        return {self.standardised_name: steps}

    def log_prior(self, draws: Draws) -> Any:
        return sum(
            total.log_density(draws[name] / self.unit) for name, (total, _) in self._totals.items()
        )

    def restated_priors(self) -> list[str]:
        return [
            total.times(self.unit).statement("b").right_side() for total, _ in self._totals.values()
        ]

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        m, total, steps = (symbol + mark for symbol in ("m", "total", "steps"))
        lines = [
            as_given(prior.statement(total, label=name))
            for block in blocks
            for name, prior in block.chosen.items()
        ]
        rest = [block.line_prior for block in blocks if set(block.parameters) - set(block.chosen)]
        return m, [
            Statement(m, None, (f"{total} cumsum({steps})",), note="the monotonic effects"),
            *lines,
            *(
                prior.statement(total, note="from the lowest level to the highest")
                for prior in rest[:1]
            ),
            Distribution().statement(steps, distribution="Dirichlet", arguments=("1",)),
        ]

    @property
    def _totals(self) -> dict[str, tuple[Any, Array]]:
        """Each one's standardised prior, and the positions of its steps."""
        named = {
            of_parameter(self.parameter, label): own for label, own in self.terms.lines.items()
        }
        return {
            name: (
                self.chosen[name].times(1 / self.unit) if name in self.chosen else self.line_prior,
                own,
            )
            for name, own in named.items()
        }


def kind_of_smooth(terms: Smooth) -> type[SmoothBlock]:
    return MonotonicBlock if terms.bases[0].takes_levels else SmoothBlock
