"""What a family must say of itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.links import Identity, Link
from stanreg._probability.positive import InverseSquaredExponential
from stanreg._probability.statement import Sketch, Statement
from stanreg._types import Array, Rng

# Where a family is evaluated: "eta", the linear predictor; "trials"; any "upper" and "entry" of
# censoring.py; and each of the family's own parameters by its name. The values broadcast against
# each other and against the outcome.
Point: TypeAlias = Mapping[str, Any]
_HALVINGS = 48


@dataclass(frozen=True)
class Parameter:
    """An auxiliary parameter: one of a family's, beside the mean."""

    hyperparameter: Hyperparameter  # its name, its bounds and its default prior
    code: int  # its column in Stan's `aux`, under its name in stan/tuned/include/families.stan
    typical: float  # the value that the diagram draws
    start: float = 0.0  # the free value at which a search begins

    @property
    def name(self) -> str:
        return self.hyperparameter.name


JOINT = 0  # the code of a parameter that has its meaning, and its prior, only with the others
# It is in the outcome's units, and gets its prior from the model's named prior.
SIGMA = Parameter(Hyperparameter("sigma", Distribution()), code=1, typical=1.0)
PHI = Parameter(Hyperparameter("phi", InverseSquaredExponential(1)), code=4, typical=6.0)


@dataclass(frozen=True)
class Family:
    link: Link = field(default=Identity(), kw_only=True, repr=False)

    name: ClassVar[str]
    code: ClassVar[int]  # under its name in stan/tuned/include/families.stan
    stated: ClassVar[tuple[str, ...]]  # the distribution's name, then its arguments
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    support: ClassVar[str] = "numbers"  # in words, for the message on an impossible outcome
    other_links: ClassVar[tuple[Link, ...]] = ()  # that it takes in place of its default
    predicts: ClassVar[str] = "mean"  # what the inverse link of eta is, in words
    note: ClassVar[str] = ""  # on its arguments, where the stated model needs one

    discrete: ClassVar[bool] = False  # it gives probabilities of whole numbers, not a density
    takes_labels: ClassVar[bool] = False  # the outcome may be two labels
    censorable: ClassVar[bool] = False  # it has a `log_tail`
    heavy_tailed: ClassVar[bool] = False  # it can set rows aside, and so have several modes
    nearly_normal: ClassVar[bool] = True  # the posterior of its parameters suits a short warm-up
    orthogonal: ClassVar[bool] = False  # the estimates of eta and of its parameters are unrelated
    has_fused_form: ClassVar[bool] = False  # in stan/tuned/include/fused.stan
    hides_intercept: ClassVar[bool] = False  # it is part of what the joint parameters describe
    shape_has_units: ClassVar[bool] = False  # those of the outcome
    extra_zeros_code: ClassVar[int] = 0  # of stan/tuned/include/rows.stan

    def log_density(self, y: Any, at: Point) -> Array:
        """With its constants, so that families can be compared."""
        raise NotImplementedError

    def log_tail(self, y: Any, side: int, at: Point) -> Array:
        """log P(Y <= y) for a `side` of -1, and log P(Y > y) for 1."""
        raise NotImplementedError

    def cdf(self, y: Any, at: Point) -> Array:
        """P(Y <= y), for a y in the support."""
        return np.exp(self.log_tail(y, -1, at))

    def sample(self, rng: Rng, at: Point) -> Array:
        """An outcome for each element of eta."""
        raise NotImplementedError

    def mean(self, at: Point) -> Array:
        """The expected outcome."""
        return self.link.inverse(at["eta"])

    def median(self, at: Point) -> Array:
        """By bisection on log(y), for a family that has no value below zero."""
        high = np.log(2 * self.mean(at) + self.discrete)  # by Markov's inequality
        low = np.full_like(high, -1) if self.discrete else high - 200
        as_outcome = (lambda x: np.floor(np.exp(x))) if self.discrete else np.exp
        with np.errstate(all="ignore"):
            for _ in range(_HALVINGS):
                is_above = self.cdf(as_outcome(middle := (low + high) / 2), at) >= 0.5
                low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
                if self.discrete and np.all(as_outcome(high) - as_outcome(low) <= 1):
                    break
            return np.where(self.cdf(0 * low, at) >= 0.5, 0, as_outcome(high))

    def boundaries(self, y: Array, trials: Array) -> dict[str, tuple[int, float]]:
        """For each parameter at whose limit the family becomes a simpler one: the side of that
        limit, and the free value beyond which the two differ little."""
        return {}

    def unit_of_eta(self, at: Point) -> Any:
        """A change in eta over which the log density is still smooth."""
        return at.get(SIGMA.name, 1.0)

    def spread_of_eta(self, at: Point) -> Any:
        """A change in eta over which the chance of lying beyond some value changes much."""
        return self.unit_of_eta(at)

    def information(self, y: Array, at: Point) -> Any:
        """The Fisher information of each row about eta, or a positive estimate of it. Where this
        is None, the curvature of the log density is taken."""
        return None

    def impossible(self, y: Array, trials: Array) -> Array:
        """Whether each outcome lies outside the support."""
        return np.zeros(len(y), dtype=bool)

    def recession(self, y: Array, trials: Array) -> Array:
        """The sign of the infinity that eta can go to at no cost in likelihood, or 0."""
        return np.zeros(len(y))

    def informative(self, y: Array, trials: Array) -> Array:
        """Whether each row keeps eta from at least one of the two infinities."""
        return trials > 0

    def is_probability(self, y: Array) -> Array:
        """Whether each outcome has a probability, and not a density."""
        return np.full(len(y), self.discrete)

    def typical_mean(self, y: Array, trials: Array, weights: Array) -> float:
        """Per trial, and where the link can take it."""
        return float(np.average(y, weights=weights))

    def pseudo_sigma(self, mean: float) -> float:
        """What stands for sigma in the scale of the horseshoe (Piironen and Vehtari 2017), and of
        R2D2. It is about the standard error of one row's eta."""
        return 1.0

    @property
    def joint(self) -> list[str]:
        return [each.name for each in self.parameters if each.code == JOINT]

    @property
    def has_dispersion(self) -> bool:
        return len(self.parameters) > len(self.joint)

    @property
    def joint_map(self) -> Array:
        """Times the joint parameters and a last 1, it gives the cuts or heights that Stan takes."""
        return np.zeros((0, 1))

    @property
    def summaries(self) -> dict[str, str]:
        """What users see in place of the joint parameters, each with its prior in words."""
        return {}

    def summarised(self, intercept: Array, at: Point) -> Sequence[Array]:
        return ()

    def joint_log_prior(self, intercept: Any, at: Point) -> Any:
        """What adds to each parameter's own prior."""
        return 0.0

    def sample_joint_prior(self, rng: Rng, intercept: Array) -> tuple[Array, Sequence[Array]]:
        """Draws of the intercept and of the joint parameters."""
        return intercept, ()

    def mapped(self, at: Point) -> Array:
        """By `joint_map`, along a new first axis."""
        values = np.stack(np.broadcast_arrays(*(at[name] for name in self.joint), 1.0))
        return np.tensordot(self.joint_map, values, 1)

    @property
    def horizon(self) -> float:
        """The outcome beyond which it says nothing."""
        return np.inf

    @property
    def trials_column(self) -> str | None:
        return None

    @property
    def additive(self) -> bool:
        """Whether the outcome is eta plus noise. It is then centred and scaled for sampling."""
        return False

    @property
    def quadratic_likelihood(self) -> bool:
        """Whether the log density is quadratic in eta."""
        return False

    @property
    def sampled_as(self) -> "Family":
        """The family of `sampled_outcome`, which has the same parameters and posterior."""
        return self

    def sampled_outcome(self, y: Array) -> Array:
        return y

    def statements(self, linear: str) -> list[Statement]:
        y, at = self._outline()
        at = {**at, **{parameter.name: parameter.typical for parameter in self.parameters}}
        sketch = Sketch(y, np.exp(self.log_density(y, at)), self.discrete)
        return [
            Statement("y", self.stated[0], self.stated[1:], sketch, note=self.note),
            Statement("mu", None, (self.sampled_as.link.stated.format(linear),)),
        ]

    def _outline(self) -> tuple[Array, Point]:
        """The outcomes that the diagram draws, and where the family is evaluated for it."""
        y = np.arange(9.0) if self.discrete else np.linspace(0.02, 8, 200)
        return y, {"eta": 0.8, "trials": 8}
