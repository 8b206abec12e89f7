"""The prior that a block of coefficients really has, with every default filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stanreg._priors.shrinkage import Shrinkage
from stanreg._probability.distributions import Distribution, LocationScale, Step, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Chosen:
    """A prior that the user gave for one coefficient, in the data's units."""

    prior: Distribution
    place: int  # the standardised coefficient that stands for it


@dataclass(frozen=True)
class BlockPrior:
    """Independent distributions for the standardised coefficients, given any learned scales."""

    coefficients: Sequence[Distribution]
    n_intercepts: int  # they come first, and are not shrunk; a categorical outcome has several
    slope: Distribution  # of a slope that is neither chosen nor widened for collinearity
    shrinkage: Shrinkage | None = None
    chosen: Mapping[str, Chosen] = field(default_factory=dict)

    @property
    def proper(self) -> bool:
        return isinstance(self.slope, LocationScale)

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        return self.shrinkage.hyperparameters if self.shrinkage else ()

    @property
    def unshrunk(self) -> int:
        """How many coefficients come before those that a learned scale multiplies, if any does."""
        places = [chosen.place + 1 for chosen in self.chosen.values()]
        return max([self.n_intercepts, *places]) if self.shrinkage else 0

    @cached_property
    def is_unshrunk(self) -> Array:
        count = len(self.coefficients)
        return np.arange(count) < (self.unshrunk if self.shrinkage else count)

    @cached_property
    def bounds(self) -> Array:
        """Coefficients by their lower and upper bound."""
        given = [prior.bounds() for prior in self.coefficients]
        return np.array([[each.get("lower", -np.inf), each.get("upper", np.inf)] for each in given])

    @cached_property
    def bounded(self) -> Array:
        """The places of the coefficients that have a bound, and then those of `steps`."""
        return np.concatenate(
            [np.flatnonzero(np.isfinite(self.bounds).any(axis=1)), *self.steps.values()]
        )

    @cached_property
    def steps(self) -> dict[Step, Array]:
        """The places of each monotonic term's coefficients, by the prior that they share."""
        priors = dict.fromkeys(each for each in self.coefficients if isinstance(each, Step))
        return {
            step: np.flatnonzero([each == step for each in self.coefficients]) for step in priors
        }

    @cached_property
    def is_flat(self) -> Array:
        return np.array([not isinstance(prior, LocationScale) for prior in self.coefficients])

    @cached_property
    def df(self) -> Array:
        return self._argument("df", 1.0)

    @cached_property
    def location(self) -> Array:
        return self._argument("loc", 0.0)

    @cached_property
    def scale(self) -> Array:
        return self._argument("scale", 1.0)

    @cached_property
    def is_student_t(self) -> Array:
        return np.array([isinstance(prior, StudentT) for prior in self.coefficients])

    def allows(self, theta: Array) -> bool:
        """Whether it lies within the bounds."""
        return bool(np.all(np.clip(theta, *self.bounds.T) == theta))

    def normal_prior_sd(self, theta: Array | None = None) -> Array:
        """Of a normal that is like each prior. A Student-t gets the inverse of its Fisher
        information, and more if `theta` is in its tail."""
        distance = 0 if theta is None else theta - self.location
        student_t_sd = np.sqrt(((self.df + 3) * self.scale**2 + distance**2) / (self.df + 1))
        return np.where(self.is_student_t, student_t_sd, self.scale)

    def sample(self, rng: Rng, hyperparameters: Mapping[str, Array], size: int) -> Array:
        """Draws by standardised coefficients, given draws of the hyperparameters."""
        # An ordinal model's intercept is flat here, since the prior of its cuts covers it.
        pairs = zip(self.coefficients, self.is_flat, strict=True)
        theta = np.column_stack(
            [np.zeros(size) if flat else p.sample(rng, size) for p, flat in pairs]
        )
        if self.shrinkage:
            slopes = theta[:, self.unshrunk :]
            slopes *= self.shrinkage.sample(rng, hyperparameters, slopes.shape[1])
        return theta

    def statements(self, intercept: str | None = "alpha", slope: str = "beta") -> list[Statement]:
        """With these symbols. An `intercept` of None is not stated."""
        places = {chosen.place for chosen in self.chosen.values()}
        others = [k for k in range(len(self.coefficients)) if k not in places]
        lines = []
        if intercept and others and others[0] < self.n_intercepts:
            lines.append(self.coefficients[others[0]].statement(intercept))
        for name, chosen in self.chosen.items():
            symbol = intercept if intercept and chosen.place < self.n_intercepts else slope
            label = "" if (symbol, name) == (intercept, "Intercept") else name
            lines.append(as_given(chosen.prior.statement(symbol, label=label)))
        rest = [self.coefficients[k] for k in others if k >= self.n_intercepts]
        notes = ["the rest"] if self.chosen else []
        if self.shrinkage:
            arguments = ("0", self.shrinkage.symbol)
            lines += [self.slope.statement(slope, arguments=arguments, note="".join(notes))]
            lines += self.shrinkage.statements()
        elif rest:
            if any(prior != self.slope for prior in rest):
                notes.append("wider if collinear")
            lines.append(self.slope.statement(slope, note="; ".join(notes)))
        return lines

    def _argument(self, name: str, default: float) -> Array:
        return np.array([getattr(prior, name, default) for prior in self.coefficients])


def as_given(line: Statement) -> Statement:
    """Mark a prior as the user's own, which unlike the others is not standardised."""
    return replace(line, note="; ".join(filter(None, [line.note, "in the data's units"])))
