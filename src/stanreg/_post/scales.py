"""The scales of a prediction: the outcome as the formula has it, the column itself, or eta."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stanreg._design.inverse import Inverse, inverse_of
from stanreg._errors import ArgumentError, ModelError, check_choice
from stanreg._families.categories import Categorical
from stanreg._families.family import Point
from stanreg._families.measurements import Gaussian, SkewNormal
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._types import Array

_NODES = 21  # of Gauss-Hermite quadrature


@dataclass(frozen=True, eq=False)
class Scale:
    model: Model
    draws: Draws
    name: str = "formula"

    def __post_init__(self) -> None:
        check_choice("scale", self.name, ("formula", "natural", "link"))

    @property
    def categories(self) -> tuple[str, ...]:
        """Those along the first axis of `mean`, if it has such an axis."""
        return () if self.name == "link" and self.model.cut_names else self.model.categories

    @cached_property
    def inverse(self) -> Inverse | None:
        """What is applied to the outcome, if anything is."""
        model, outcome = self.model, self.model.design.outcome
        if self.name != "natural" or model.categories or model.family.takes_labels:
            return None
        if (inverse := inverse_of(outcome)) is None:
            raise ArgumentError(
                f"The outcome {outcome.name} cannot be undone. scale='natural' takes one column "
                "under a logarithm, a logit or a power, and any shifts and factors."
            )
        return None if inverse == Inverse(inverse.column) else inverse

    @property
    def is_linear(self) -> bool:
        """Whether `mean` is eta, times a constant and plus one."""
        straight = not (self.inverse and self.inverse.curve)
        return self.name == "link" or (straight and self.model.family.additive)

    @property
    def needs_sigma(self) -> bool:
        family, curved = self.model.family, bool(self.inverse and self.inverse.curve)
        return self.name != "link" and (curved or family.sampled_as != family)

    @cached_property
    def why_no_mean(self) -> str:
        """Empty if there is one that can be computed."""
        family, inverse = self.model.family, self.inverse
        if not (inverse and inverse.curve):
            return ""
        power = inverse.power if inverse.curve == "power" else None
        where = f"{inverse.column!r} when {self.model.design.outcome.name} has"
        if (family.heavy_tailed and inverse.curve != "logistic") or (power or 0) <= -1:
            return f"There is no mean of {where} {family.stated[0]} noise: its tail is too heavy."
        closed_form = isinstance(family, SkewNormal) and (inverse.curve == "exp" or power == 2)
        if isinstance(family, Gaussian) or closed_form:
            return ""
        return f"The mean of {where} the {family.name} family is not computed."

    def mean(self, at: Point) -> Array:
        """The expected outcome on this scale, the noise included."""
        family, inverse = self.model.family, self.inverse
        if self.name == "link":
            return self._linear_predictor(at["eta"])
        if not (inverse and inverse.curve):
            return inverse(family.mean(at)) if inverse else family.mean(at)
        if self.why_no_mean:
            raise ModelError(
                f"{self.why_no_mean} For a median or an interval, use kind='observation' with "
                "predict or predict_draws. Or fit the column itself, with family='gamma'."
            )
        centre, sd = inverse.inner(family.mean(at)), inverse.inner.factor * at["sigma"]
        if inverse.curve == "exp":
            log_factor = _log_mean_of_exp(sd, at.get("skew"))
            return inverse.outer(inverse.bend(centre + log_factor))
        if inverse.power == 2:
            return inverse.outer(centre**2 + sd**2)
        return inverse.outer(normal_average(inverse.bend, centre, sd))

    def observations(self, outcomes: Array) -> Array:
        if self.name == "link":
            raise ArgumentError("An observation has no link scale. Use kind='mean'.")
        return self.inverse(outcomes) if self.inverse else outcomes

    def _linear_predictor(self, eta: Array) -> Array:
        if self.model.cut_names:  # the cuts that users see have taken up the intercept
            return eta - self.draws[self.model.population.name][:, 0]
        return Categorical.with_first(eta) if self.model.categories else eta


def normal_average(function: Callable[[Array], Array], mean: Array, sd: Array) -> Array:
    """The expectation of a function of a normal variable."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    terms = zip(nodes, weights / weights.sum(), strict=True)
    return np.asarray(sum(weight * function(mean + sd * node) for node, weight in terms))


def _log_mean_of_exp(sd: Array, skew: Array | None) -> Array:
    """log E exp(sd * noise), for noise of mean 0 and variance 1 that is normal or skew-normal."""
    if skew is None:
        return sd**2 / 2
    delta = skew / np.hypot(1, skew)
    standard_mean = np.sqrt(2 / np.pi) * delta
    t = sd / np.sqrt(1 - standard_mean**2)
    return t**2 / 2 - t * standard_mean + np.log(2) + special.log_ndtr(delta * t)
