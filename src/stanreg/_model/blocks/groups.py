"""A grouping factor as a latent block: its levels are independent, and each has a few effects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import reduce_rows
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.variable import in_bulk
from stanreg._model.blocks.block import (
    OWN,
    Contribution,
    Grouping,
    LatentBlock,
    of_parameter,
    sds_with_priors,
    stated_sds,
    with_priors,
)
from stanreg._model.blocks.row_effects import RowEffects
from stanreg._model.draws import Draws
from stanreg._priors.basis import Standardiser
from stanreg._priors.components import split_terms
from stanreg._priors.spread import SpreadRule
from stanreg._probability import correlations
from stanreg._probability.distributions import LKJ, Distribution, Normal
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True, eq=False)
class GroupBlock(LatentBlock):
    """Its draws are the effects, as draws by levels by terms.

    One level's effects are unit * (basis @ its standardised effects). Those have the standard
    deviations `sds`, and within each part a correlation matrix with an LKJ prior.
    """

    terms: GroupTerms
    basis: Array

    @classmethod
    def of(
        cls,
        terms: GroupTerms,
        parameter: str,
        frame: pd.DataFrame,
        counts: Array | None,
        unit: float,
        given: Mapping[str, Distribution],
        target_units: Array | float = 1.0,
    ) -> Self:
        """`counts` are the rows' observations, or None if the terms are not to be standardised.
        `target_units` are the sizes of several outcomes."""
        names = cls.sd_names(terms, parameter)
        basis = np.eye(len(names)) if counts is None else _standardising(terms, frame, counts)
        basis = basis * np.repeat(target_units, len(names) // np.size(target_units))[:, None]
        # Terms that are independent are so at the user's origin, and so is a prior of the user's.
        mixed = np.eye(len(names), dtype=bool)
        for part in terms.parts:
            if not any(names[a] in given and np.count_nonzero(basis[a, part]) > 1 for a in part):
                mixed[np.ix_(part, part)] = True
        units = dict(zip(names, unit * np.diag(basis), strict=True))
        sds, chosen = sds_with_priors(units, given)
        shapes, also_chosen = with_priors(cls.default_shapes(terms, parameter), given)
        chosen |= also_chosen | {
            k: v for k, v in given.items() if k == cls.correlation_key(terms, parameter)
        }
        return cls(terms, unit, sds, chosen, basis * mixed, parameter=parameter, shapes=shapes)

    @staticmethod
    def default_shapes(terms: GroupTerms, parameter: str) -> list[Hyperparameter]:
        return []

    @staticmethod
    def correlation_key(terms: GroupTerms, parameter: str) -> str:
        """In a dictionary of priors."""
        return of_parameter(parameter, f"cor({terms.name})")

    @staticmethod
    def sd_names(terms: GroupTerms, parameter: str) -> list[str]:
        return [of_parameter(parameter, f"sd({name}|{terms.name})") for name in terms.terms.names]

    @property
    def label(self) -> str:
        return of_parameter(self.parameter, self.terms.name)

    @property
    def name(self) -> str:
        return of_parameter(self.parameter, f"effects|{self.terms.name}")

    @property
    def root_name(self) -> str:
        """Of the standardised draws of a root of the effects' covariance."""
        return f"root|{self.label}"

    @property
    def effect_names(self) -> list[str]:
        return [of_parameter(self.parameter, name) for name in self.terms.terms.names]

    @property
    def axes(self) -> dict[str, list[str]]:
        return {"level": self.terms.levels, "term": self.terms.terms.names}

    @property
    def is_centred(self) -> Array:
        """For each term, whether its prior is stated where the others' predictors are centred."""
        size = np.abs(self.basis)
        return (size > 1e-12 * size.max(axis=1, keepdims=True)).sum(axis=1) > 1

    @property
    def lkj(self) -> LKJ:
        prior = self.chosen.get(self.correlation_key(self.terms, self.parameter))
        return prior if isinstance(prior, LKJ) else correlations.UNIFORM

    @cached_property
    def lkj_powers(self) -> correlations.Powers:
        return correlations.lkj_powers(self.terms.parts, self.lkj)

    @cached_property
    def correlations(self) -> dict[str, tuple[int, int]]:
        names = self.terms.terms.names
        return {
            of_parameter(self.parameter, f"cor({names[a]},{names[b]}|{self.terms.name})"): (a, b)
            for a, b in self.lkj_powers
        }

    @property
    def parameters(self) -> list[str]:
        return [*super().parameters, *self.correlations]

    def in_user_units(self, standard: Draws) -> Draws:
        """The standardised effects are overwritten, since they can be most of the memory in use."""
        root = self.unit * self.basis @ standard[self.root_name]
        sds, draws = correlations.sds_and_correlations(root, self.correlations)
        draws = {sd.name: values for sd, values in zip(self.sds, sds, strict=True)} | draws
        if (effects := standard.get(self.name)) is not None:
            if len(self.basis) == 1:
                effects *= self.unit * self.basis[0, 0]
            else:
                for some in np.array_split(effects, max(effects.size // 1_000_000, 1)):
                    some[...] = some @ (self.unit * self.basis.T)
            draws[self.name] = effects
        return draws

    def sample_prior(self, rng: Rng, size: int, standard: Draws) -> Draws:
        """There are no effects: a priori every level is a new one."""
        root = correlations.sample_roots(self.lkj_powers, len(self.sds), rng, size)
        sds = np.column_stack([sd.sample(rng, size) for sd in self.sds])
        return {self.root_name: sds[:, :, None] * root}

    def covariance_root(self, draws: Draws) -> Array:
        """Draws by terms by terms, in the user's units. Times standard normals, it is a level."""
        sds = np.column_stack([draws[sd.name] for sd in self.sds])
        return sds[:, :, None] * correlations.any_root(
            correlations.matrices(draws, self.correlations, sds.shape)
        )

    def new_root(self, draws: Draws) -> Array:
        """The same for a row whose group is a new one."""
        return self.covariance_root(draws)

    def unseen(
        self, draws: Draws, labels: Array, scores: Callable[[str], Array]
    ) -> Callable[[str], Array]:
        """From one of the `labels` to its effects, as terms by draws. Each has its own `scores`."""
        root = self.covariance_root(draws) if len(labels) else np.zeros(0)
        return lambda label: np.einsum("sab,bs->as", root, scores(label))

    def log_prior(self, draws: Draws) -> Any:
        root = np.linalg.solve(self.unit * self.basis, self.covariance_root(draws))
        pairs = zip(self.sds, np.linalg.norm(root, axis=2).T, strict=True)
        unit_root = root / np.linalg.norm(root, axis=2, keepdims=True)
        of_correlations = correlations.log_prior(self.lkj, unit_root @ unit_root.transpose(0, 2, 1))
        return of_correlations + sum(sd.prior.log_density(values) for sd, values in pairs)

    def restated_priors(self) -> list[str]:
        centred, units = self.is_centred, self.unit * np.abs(np.diag(self.basis))
        priors = [(self._restated_sd(sd, units[a]), centred[a]) for a, sd in enumerate(self.sds)]
        priors += [
            (self.lkj.statement("cor").right_side(), centred[a] or centred[b])
            for a, b in self.lkj_powers
        ]
        return [f"{text}, centred" if marked else text for text, marked in priors]

    def matrix(self, frame: pd.DataFrame) -> Array:
        """The columns that each level's effects multiply."""
        return self.terms.terms.matrix(frame)

    def contributions(
        self, draws: Draws, grouping: Grouping = OWN
    ) -> Callable[[pd.DataFrame, pd.DataFrame], Contribution] | None:
        if grouping.kind == "new" or grouping.keeps_own(self):
            return RowEffects(self, draws, grouping).contribution
        return None

    @classmethod
    def stated(cls, blocks: Sequence[Self], mark: str) -> tuple[str, list[Statement]]:
        u, sd, cor = f"u{mark}", f"sd{mark}", f"cor{mark}"
        effects = Normal(0, 1).statement(u, arguments=("0", sd), note="each group's effects")
        if not any(block.correlations for block in blocks):
            return f"Z {u}", [effects, *stated_sds(blocks, sd)]
        effects = replace(effects, distribution="Multi-normal", arguments=("0", sd, cor))
        priors = {block.terms.name: block.lkj for block in blocks if block.correlations}
        priors = {"": next(iter(priors.values()))} if len(set(priors.values())) == 1 else priors
        lines = [prior.statement(cor, label=name) for name, prior in priors.items()]
        return f"Z {u}", [effects, *stated_sds(blocks, sd), *lines]


def _standardising(terms: GroupTerms, frame: pd.DataFrame, counts: Array) -> Array:
    """As for population terms, but with the contrasts that were asked for."""
    plain, each_target = terms.terms.plain, np.eye(max(len(terms.terms.targets), 1))
    Z, intercept = plain.matrix(frame), plain.intercept
    if Z.shape[1] == intercept:
        return each_target
    counts = in_bulk(plain.variables, frame, counts)
    rule = SpreadRule(counts, intercept, mostly_one_value_too=False)
    components = split_terms(plain, frame, Z, rule, levels_alike=False)
    components.sort(key=lambda component: component.start + np.argmax(component.recipe))
    R = reduce_rows(Z, np.zeros(len(Z)), counts, intercept).R
    return np.kron(each_target, Standardiser(components, R, counts.sum()).matrix)
