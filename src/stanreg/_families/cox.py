"""Proportional hazards, with a smooth baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stanreg._families.amounts import Amounts
from stanreg._families.baseline import Baseline, Curve
from stanreg._families.family import JOINT, Family, Parameter, Point
from stanreg._families.times import Weibull
from stanreg._probability.distributions import Distribution, Normal, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import log1m_exp
from stanreg._probability.positive import RootInverseGamma
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

# The wiggles are normal with one learned SD. Over its prior they are a multivariate Student-t.
WIGGLE_DF, WIGGLE_SCALE = 3, 0.25
_SD = RootInverseGamma(WIGGLE_DF / 2, WIGGLE_DF * WIGGLE_SCALE**2 / 2)
_SLOPE = StudentT(3, 0, 1)
_NODES = 4  # in each piece, for a restricted mean


@dataclass(frozen=True)
class Cox(Amounts):
    """The hazard is the baseline's times exp(eta), whose intercept is the baseline's level."""

    learned: Baseline | None = field(default=None, repr=False)
    takes_positions: bool = field(default=False, repr=False)  # in place of times
    name, code, stated = "cox", 17, ("Proportional-hazards", "h0", "mu")
    predicts, support = "hazard", "times of zero or more"
    hides_intercept = True

    def __post_init__(self) -> None:
        count = len(self.learned.knots) - 2 if self.learned else 0
        priors = {"baseline slope": _SLOPE} | {
            f"baseline wiggle {k + 1}": Distribution() for k in range(count)
        }
        vars(self)["parameters"] = tuple(
            Parameter(Hyperparameter(*each, -np.inf), JOINT, 0.0) for each in priors.items()
        )

    @property
    def baseline(self) -> Baseline:
        assert self.learned is not None
        return self.learned

    def log_density(self, y: Any, at: Point, is_event: Any = True) -> Array:
        """Without the event, it is the log chance of lasting beyond y."""
        height, integral = self._curve(at).height_and_integral(self._position(y))
        height = height if self.takes_positions else height - self.baseline.x(y)
        return is_event * (at["eta"] + height) - self.link.inverse(at["eta"]) * integral

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        log_survival = -self.link.inverse(at["eta"]) * self._curve(at).integral(self._position(y))
        return log_survival if side > 0 else log1m_exp(log_survival)

    def sample(self, rng: Rng, at: Point) -> Array:
        return self._time_of(rng.standard_exponential(at["eta"].shape), at)

    def median(self, at: Point) -> Array:
        return self._time_of(np.log(2), at)

    def mean(self, at: Point) -> Array:
        return self.restricted_mean(self.horizon, at)

    def restricted_mean(self, limit: float, at: Point) -> Array:
        baseline, curve, risk = self.baseline, self._curve(at), self.link.inverse(at["eta"])
        end, total = (
            float(baseline.position(limit)),
            min(limit, baseline.start) + np.zeros_like(risk),
        )
        for piece in range(int(np.ceil(end))):
            half, width = (
                min(end - piece, 1) / 2,
                baseline.widths[min(piece, len(baseline.widths) - 1)],
            )
            for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
                position = np.array(piece + half * (node + 1))
                step = weight * half * width * np.exp(baseline.x(baseline.time(position)))
                total += step * np.exp(risk * -curve.integral(position))
        return total

    def impossible(self, y: Array, trials: Array) -> Array:
        return y < 0

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        return 1.0

    @property
    def horizon(self) -> float:
        return self.baseline.last

    @cached_property
    def sampled_as(self) -> Family:
        return replace(self, takes_positions=True)

    def sampled_outcome(self, y: Array) -> Array:
        return self._position(y)

    @cached_property
    def joint_map(self) -> Array:
        return np.array(self.baseline.matrix)

    @property
    def summaries(self) -> dict[str, str]:
        return {"sd(baseline)": "learned"}

    def summarised(self, intercept: Array, at: Point) -> Sequence[Array]:
        """How far the log hazard is from a Weibull's, over the knots."""
        return [np.std(self.joint_map[:, 1:-1] @ [at[name] for name in self.joint[1:]], axis=0)]

    def joint_log_prior(self, intercept: Any, at: Point) -> Any:
        squares = sum(at[name] ** 2 for name in self.joint[1:]) / WIGGLE_SCALE**2
        return -0.5 * (WIGGLE_DF + len(self.joint) - 1) * np.log1p(squares / WIGGLE_DF)

    def sample_joint_prior(self, rng: Rng, intercept: Array) -> tuple[Array, Sequence[Array]]:
        wiggles = _SD.sample(rng, size := len(intercept)) * rng.standard_normal(
            (len(self.joint) - 1, size)
        )
        return intercept, [_SLOPE.sample(rng, size), *wiggles]

    def statements(self, linear: str) -> list[Statement]:
        sketch = Weibull().statements("")[0].sketch
        spline = {"distribution": "Log-spline", "arguments": ("sdh",)}
        return [
            Statement("y", self.stated[0], self.stated[1:], sketch, note="the hazard is h0(y) mu"),
            Statement("mu", None, (self.link.stated.format(linear or "0"),)),
            Normal(0, 1).statement("h0", **spline, note="a Weibull's, with wiggles"),
            _SD.statement("sdh"),
        ]

    def _curve(self, at: Point) -> Curve:
        return Curve(self.mapped(at), self.baseline.widths)

    def _position(self, y: Any) -> Array:
        return y if self.takes_positions else self.baseline.position(y)

    def _time_of(self, cumulative_hazard: Any, at: Point) -> Array:
        """It is inf beyond the last time seen."""
        with np.errstate(over="ignore"):
            time = self.baseline.time(
                self._curve(at).reaching(cumulative_hazard * np.exp(-at["eta"]))
            )
        return np.where(time <= self.horizon, time, np.inf)
