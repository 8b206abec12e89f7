"""What a prediction is about, and on which scale: the formula's, the column's own, or eta's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stanreg._design.design import MEAN
from stanreg._design.terms.inverse import Inverse, inverse_of
from stanreg._errors import ArgumentError, ModelError, check_choice, check_number
from stanreg._families.amounts import Amounts, Lognormal
from stanreg._families.categories import Categorical
from stanreg._families.events import Events
from stanreg._families.family import JOINT, Point
from stanreg._families.measurements import Gaussian, SkewNormal
from stanreg._families.zeros import ZERO, ExtraZeros, Hurdle
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array

# The trapezoid rule converges geometrically under a normal weight, once its step resolves both that
# and the function. For the logistic this step leaves an error of 1e-7.
_STEP_IN_WIDTHS, _REACH_IN_SDS, _FINEST_STEP = 1.2, 6.5, 0.004


@dataclass(frozen=True, eq=False)
class Scale:
    model: Model
    draws: Draws
    name: str = "formula"
    per_trial: bool = False
    time: float = np.inf  # the mean is that of the outcome or this, whichever is less
    quantity: str = (
        "mean"  # or "median", "survival" beyond `time`, or one of the family's parameters
    )

    def __post_init__(self) -> None:
        check_choice("scale", self.name, ("formula", "natural", "link"))
        if self.quantity != "mean":
            self._check_quantity()
        elif np.isfinite(self.time) and not self.is_a_time:
            raise ArgumentError(
                "time restricts the mean of a time. That needs a family such as cox or weibull, "
                "or a Gaussian fit of its logarithm with scale='natural', and it does not "
                "go with scale='link'."
            )

    @classmethod
    def of(
        cls,
        model: Model,
        draws: Draws,
        name: str,
        quantity: str,
        time: float | None,
        per_trial: bool = False,
    ) -> "Scale":
        """From arguments as users give them."""
        limit = (
            np.inf
            if time is None or time == np.inf
            else check_number("time", time, above=-np.inf if quantity == "survival" else 0)
        )
        scale = cls(model, draws, name, per_trial, limit, quantity)
        if time is not None and limit > (last := scale.horizon):
            raise ArgumentError(
                f"A Cox model says nothing beyond the last time seen, which is {last:.10g}. Give "
                "a time up to that, or extrapolate with family='weibull'."
            )
        return scale

    @property
    def horizon(self) -> float:
        """The family's, on this scale."""
        last = self.model.family.horizon
        return (
            float(self.observations(np.array(last))) if last < np.inf and self.is_a_time else np.inf
        )

    @property
    def limit(self) -> float:
        """The time that a mean or a chance of survival is about, or else inf."""
        return min(self.time, self.horizon) if self.quantity == "mean" else self.time

    @property
    def is_median_time(self) -> bool:
        """Averaged over rows, it is then the median of their averaged survival curve."""
        return self.quantity == "median" and self.model.is_survival and self.name != "link"

    @property
    def is_parameter(self) -> bool:
        return self.quantity not in ("mean", "median", "survival")

    @property
    def is_a_time(self) -> bool:
        """Whether the outcome is positive on this scale, and has a restricted mean."""
        family, inverse = self.model.family, self.inverse or Inverse("")
        if self.name == "link" or min(inverse.inner.factor, inverse.outer.factor) < 0:
            return False
        if inverse.curve:
            return inverse.curve == "exp" and family == Gaussian()
        return isinstance(family, Amounts)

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
        if (several := model.design.outcomes) and not several.are_columns:
            raise ArgumentError(
                "scale='natural' takes one outcome. Transform the results of predict_draws."
            )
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
        return self.quantity == "mean" and (
            self.name == "link" or (straight and self.model.family.additive)
        )

    @property
    def needs_sigma(self) -> bool:
        family, curved = self.model.family, bool(self.inverse and self.inverse.curve)
        if self.quantity != "mean":
            return self.quantity in ("sigma", "survival") or isinstance(family, SkewNormal)
        return self.name != "link" and (curved or family.sampled_as != family)

    @cached_property
    def why_no_mean(self) -> str:
        """Empty if there is one that can be computed."""
        family, inverse = self.model.family, self.inverse
        if not (inverse and inverse.curve) or self.quantity != "mean":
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
        """The quantity on this scale. The expected outcome has the noise included."""
        family, inverse = self.model.family, self.inverse
        if self.is_parameter:
            return at[self.quantity] + np.zeros_like(at["eta"])
        if self.quantity == "median":
            return self.observations(family.median({"sigma": 1.0, **at}))
        if self.name == "link":
            return self._linear_predictor(at["eta"])
        if np.isfinite(self.time):
            return self._at_the_time(at)
        at = {**at, "trials": 1.0} if self.per_trial else at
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
        width = 1 if inverse.curve == "logistic" else np.inf
        return inverse.outer(
            normal_average(lambda at: inverse.bend(at["eta"]), {"eta": centre}, sd, width)
        )

    def mean_over_groups(self, at: Point, variances: Mapping[str, Array]) -> Array:
        """Where linear predictors are normal, with these variances around their values in `at`."""
        family, curved = self.model.family, bool(self.inverse and self.inverse.curve)
        if self.is_parameter:
            variances = {name: each for name, each in variances.items() if name == self.quantity}
        if name := next((name for name in variances if name != MEAN), None):
            return self._over_auxiliary(name, at, variances)
        if self.is_linear or not variances:
            return self.mean(at)
        variance = variances[MEAN]
        base = family.base if isinstance(family, ExtraZeros) else family
        if self.quantity == "median":
            width = 1 / abs(self.inverse.inner.factor) if self.inverse else 1
            is_line = family.additive and not curved
            return (
                self.mean(at)
                if is_line
                else normal_average(self.mean, at, np.sqrt(variance), width, grows=True)
            )
        if base.sampled_as == Gaussian():  # the effects are then so much more noise
            return self.mean({**at, "sigma": np.sqrt(at.get("sigma", 0) ** 2 + variance)})
        bounded = isinstance(family.link, CumulativeLink) or np.isfinite(self.limit)
        if not (bounded or curved or (isinstance(family, Hurdle) and family.discrete)):
            return self.mean({**at, "eta": at["eta"] + variance / 2})  # a multiple of exp(eta)
        steepness = abs(self.inverse.inner.factor) if self.inverse and curved else 1
        width = (
            float(np.median(family.spread_of_eta(at))) / 2
            if np.isfinite(self.limit)
            else 1 / steepness
        )
        return normal_average(self.mean, at, np.sqrt(variance), width, grows=not bounded)

    def observations(self, outcomes: Array) -> Array:
        if self.name == "link":
            raise ArgumentError("An observation has no link scale. Use kind='mean'.")
        return self.inverse(outcomes) if self.inverse else outcomes

    def _over_auxiliary(self, name: str, at: Point, variances: Mapping[str, Array]) -> Array:
        parameter, others = self.model.auxiliary_named(name), {**variances}
        sd, free = np.sqrt(others.pop(name)), parameter.free(at[name])
        if name == ZERO.name and self.quantity != "median":  # all else is a line in it
            zero = normal_average(lambda point: parameter.value(point["eta"]), {"eta": free}, sd, 1)
            return self.mean_over_groups({**at, name: zero}, others)

        def given(point: Point) -> Array:
            rest = {n: point[f"variance of {n}"] for n in others}
            moved = {"eta": point["mean's eta"], name: parameter.value(point["eta"])}
            return self.mean_over_groups({**point, **moved}, rest)

        point = {
            **at,
            "mean's eta": at["eta"],
            **{f"variance of {n}": v for n, v in others.items()},
        }
        if np.array_equal(here := given({**point, "eta": free}), given({**point, "eta": free + 1})):
            return here
        is_bounded = np.isfinite(self.time) or (self.inverse and self.inverse.curve == "logistic")
        if name in ("sigma", "shape") and self.quantity == "mean" and not is_bounded:
            raise ModelError(
                f"Over the whole population of groups there is no mean: it grows without bound in "
                f"the few groups that have an extreme {name}. Pass groups='own' for the fitted "
                "groups, or groups='typical'."
            )
        return normal_average(given, {**point, "eta": free}, sd, 1, grows=self.is_parameter)

    def _check_quantity(self) -> None:
        model, family = self.model, self.model.family
        known = ["mean", *(each.name for each in family.parameters if each.code != JOINT)]
        known += ["median"] * (not (model.categories or isinstance(family, Events))) + [
            "survival"
        ] * family.censorable
        check_choice(f"quantity of the {family.name} family", self.quantity, known)
        if self.name == "link" or (self.is_parameter and self.inverse):
            raise ArgumentError(f"quantity={self.quantity!r} does not go with scale={self.name!r}.")
        if np.isfinite(self.time) != (self.quantity == "survival"):
            raise ArgumentError(
                "quantity='survival' needs a time, as in time=5. Only the mean takes one too."
            )
        if self.quantity == "survival" and self.inverse and not self.is_a_time:
            raise ArgumentError(
                "Give the time as the formula has the outcome, and leave scale out."
            )

    def _at_the_time(self, at: Point) -> Array:
        """The chance of lasting beyond it, or the mean up to it."""
        family, inverse = self.model.family, self.inverse or Inverse("")
        last = inverse.outer if inverse.curve else inverse.inner
        if inverse.curve:
            at = {"eta": inverse.inner(at["eta"]), "sigma": inverse.inner.factor * at["sigma"]}
        times, time = (
            Lognormal() if inverse.curve else family,
            (self.time - last.shift) / last.factor,
        )
        time = time if times.additive else max(time, 1e-300)
        if self.quantity == "survival":
            return np.exp(times.log_tail(time, 1, at))
        assert isinstance(times, Amounts)
        return last(times.restricted_mean(time, at))

    def _linear_predictor(self, eta: Array) -> Array:
        if self.model.cut_names:  # the cuts that users see have taken up the intercept
            return eta - self.draws[self.model.population.name][:, 0]
        return Categorical.with_first(eta) if self.model.categories else eta


def normal_average(
    function: Callable[[Point], Array], at: Point, sd: Array, width: float, grows: bool = False
) -> Array:
    """Its expectation where eta is normal. The draws are along the last axis.

    `width` is the stretch of eta over which the function bends. It `grows` if it is not bounded,
    and then does so as exp(eta / width) at most. Draws with a larger SD get more nodes.
    """
    sd = np.broadcast_to(sd, at["eta"].shape)
    in_widths = sd.reshape(-1, sd.shape[-1]).max(axis=0) / width
    classes = np.ceil(2 * np.log2(np.maximum(in_widths, _STEP_IN_WIDTHS) / _STEP_IN_WIDTHS))
    result = np.empty_like(function(at))
    for each in np.unique(classes):
        some = np.flatnonzero(classes == each)
        part = {n: v[..., some] if np.shape(v)[-1:] == classes.shape else v for n, v in at.items()}
        step = max(2 ** (-each / 2), _FINEST_STEP)
        reach = min(_REACH_IN_SDS + grows * _STEP_IN_WIDTHS / step, 36)
        nodes, spread = step * np.arange(-(last := int(reach / step)), last + 1), sd[..., some]
        result[..., some] = sum(
            weight * function({**part, "eta": part["eta"] + spread * node})
            for node, weight in zip(nodes, special.softmax(-(nodes**2) / 2), strict=True)
        )
    return result


def _log_mean_of_exp(sd: Array, skew: Array | None) -> Array:
    """log E exp(sd * noise), for noise of mean 0 and variance 1 that is normal or skew-normal."""
    if skew is None:
        return sd**2 / 2
    delta = skew / np.hypot(1, skew)
    standard_mean = np.sqrt(2 / np.pi) * delta
    t = sd / np.sqrt(1 - standard_mean**2)
    return t**2 / 2 - t * standard_mean + np.log(2) + special.log_ndtr(delta * t)
