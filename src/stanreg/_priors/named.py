"""The priors that a user can ask for: one record each. `resolve` applies one to a block."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stanreg._errors import ArgumentError, check_choice, check_number
from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import RegularisedHorseshoe, SharedScale, VarianceShares
from stanreg._probability.distributions import (
    Distribution,
    Laplace,
    LocallyScaled,
    Normal,
    StudentT,
)
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import BetaPrior, Gamma, RootInverseGamma
from stanreg._types import Array

WEAK_DF = 3
REST = "."  # the key, in a dict of priors, for all the slopes that it does not name


@dataclass(frozen=True)
class Setting:
    """What a prior may know of the model."""

    basis: Basis
    n_slopes: int  # the dimensions that the terms have beside the constant, less those chosen
    weak_scale: float
    variance_inflation: Callable[[], Array]  # of each standardised coefficient
    column_variances: Array  # of the standardised columns, were all levels equally common
    noise_sd: float  # of one row's eta, where the family's own sigma counts as 1
    n_observations: float
    has_sigma: bool

    @property
    def weak(self) -> StudentT:
        return StudentT(WEAK_DF, 0, self.weak_scale)

    def alike(self, intercept: Distribution, slope: Distribution) -> list[Distribution]:
        first = self.basis.n_intercepts
        return [intercept] * first + [slope] * (self.basis.size - first)


@dataclass(frozen=True)
class Prior:
    name: ClassVar[str]
    in_words: ClassVar[str]
    learns: ClassVar[tuple[str, ...]] = ()  # the names of its hyperparameters, if it shrinks
    sigma: ClassVar[Distribution] = StudentT(WEAK_DF, 0, 10)

    def resolve(self, setting: Setting) -> BlockPrior:
        raise NotImplementedError

    @property
    def named(self) -> "Prior":
        """The prior of all that the user has given none for."""
        return self

    def chosen(self) -> Mapping[str, Distribution]:
        """The priors that the user gave, by what they are for."""
        return {}

    def settings(self) -> dict[str, Any]:
        return dict(vars(self))

    def as_code(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.settings().items())
        return f"sr.{type(self).__name__}({arguments})" if arguments else repr(self.name)


@dataclass(frozen=True)
class Flat(Prior):
    name, sigma = "flat", Distribution()
    in_words = "flat priors, which favour no value over another"

    def resolve(self, setting: Setting) -> BlockPrior:
        flat = Distribution()
        return BlockPrior(setting.alike(flat, flat), setting.basis.n_intercepts, flat)


@dataclass(frozen=True)
class Weak(Prior):
    name = "weak"
    in_words = "weakly informative priors, which only rule out absurdly large effects"

    def resolve(self, setting: Setting) -> BlockPrior:
        weak, basis = setting.weak, setting.basis
        coefficients = setting.alike(weak, weak)
        # Least squares can reach sqrt(VIF) on the standardised scale. Once that passes the prior's
        # scale, the prior widens, until it is as weak as it would be without the collinearity.
        vif = setting.variance_inflation()
        widening = np.minimum(vif / weak.scale**2, np.sqrt(vif))
        for place in np.flatnonzero(widening > 1).tolist():
            if place >= basis.n_intercepts:
                coefficients[place] = StudentT(weak.df, 0, weak.scale * widening[place])
        return BlockPrior(coefficients, basis.n_intercepts, weak)


@dataclass(frozen=True)
class _LearnedScale(Prior):
    tau: float = 1.0
    slope: ClassVar[Distribution]
    learns = ("lambda",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", check_number("tau", self.tau, above=1e-6))

    def resolve(self, setting: Setting) -> BlockPrior:
        shrinkage = SharedScale(Hyperparameter("lambda", Gamma(self.tau, 1)))
        coefficients = setting.alike(setting.weak, self.slope)
        return BlockPrior(coefficients, setting.basis.n_intercepts, self.slope, shrinkage)


@dataclass(frozen=True)
class Ridge(_LearnedScale):
    """Slopes ~ Normal(0, lambda), with lambda ~ Gamma(tau, 1) learned from the data.

    Parameters
    ----------
    tau
        The shape of lambda's prior. A small one, such as 1 / (2P) for P predictors, puts most of
        its mass next to zero, and gives intervals that are too short where the signal is weak.
    """

    name, slope = "ridge", Normal(0, 1)
    in_words = "a ridge prior, which shrinks all effects by an amount learned from the data"


@dataclass(frozen=True)
class Lasso(_LearnedScale):
    """Slopes ~ Laplace(0, lambda), with lambda ~ Gamma(tau, 1) learned from the data.

    Parameters
    ----------
    tau
        The shape of lambda's prior.
    """

    name, slope = "lasso", Laplace(0, 1)
    in_words = "a lasso prior, which shrinks small effects more firmly than large ones"


@dataclass(frozen=True)
class Horseshoe(Prior):
    """The regularised horseshoe of Piironen and Vehtari (2017).

    Parameters
    ----------
    expected_nonzero
        A guess at how many slopes are far from zero. The default is min(5, P / 2).
    slab_scale
        The size of the largest plausible standardised slope.
    """

    expected_nonzero: float | None = None
    slab_scale: float = 2.0
    name, learns = "horseshoe", ("tau", "slab")
    in_words = "a horseshoe prior, which pulls most effects to zero and leaves a few large ones"

    def __post_init__(self) -> None:
        for field, value in self.settings().items():
            if value is not None or field == "slab_scale":
                object.__setattr__(self, field, check_number(field, value, above=0))

    def resolve(self, setting: Setting) -> BlockPrior:
        nonzero = self.expected_nonzero or min(5, setting.n_slopes / 2)
        if nonzero >= setting.n_slopes:
            raise ArgumentError(
                f"expected_nonzero must be below the number of slopes, {setting.n_slopes}."
            )
        standard_error = setting.noise_sd / setting.n_observations**0.5
        tau_scale = nonzero / (setting.n_slopes - nonzero) * standard_error
        tau = Hyperparameter("tau", StudentT(1, 0, tau_scale), relative_to_sigma=setting.has_sigma)
        slab = Hyperparameter("slab", RootInverseGamma(2, 2 * self.slab_scale**2))
        slope = LocallyScaled(0, 1)
        coefficients = setting.alike(setting.weak, slope)
        shrinkage = RegularisedHorseshoe(tau, slab)
        return BlockPrior(coefficients, setting.basis.n_intercepts, slope, shrinkage)


@dataclass(frozen=True)
class R2D2(Prior):
    """A prior on the share of variance explained (Zhang, Naughton, Bondell and Reich 2022).

    That share is the parameter `R2`. The slopes are normal, and divide it among themselves.

    Parameters
    ----------
    mean, precision
        R2 is Beta(mean * precision, (1 - mean) * precision). The defaults make it uniform.
    concentration
        Of the Dirichlet prior of the division. Below 1 it expects a few slopes to explain most.
    """

    mean: float = 0.5
    precision: float = 2.0
    concentration: float = 0.5
    name, learns = "r2d2", ("R2",)
    in_words = "an R2D2 prior, which learns how much the predictors explain and divides it up"

    def __post_init__(self) -> None:
        for field, value in self.settings().items():
            object.__setattr__(self, field, check_number(field, value, above=0))
        if self.mean >= 1:
            raise ArgumentError(f"mean is a share between 0 and 1, such as 0.3, not {self.mean:g}.")

    def resolve(self, setting: Setting) -> BlockPrior:
        shapes = self.mean * self.precision, (1 - self.mean) * self.precision
        r2 = Hyperparameter("R2", BetaPrior(*shapes), is_probability=True)
        first = setting.basis.n_intercepts
        scales = setting.noise_sd / np.sqrt(setting.column_variances[first:])
        coefficients = [*[setting.weak] * first, *(LocallyScaled(0, scale) for scale in scales)]
        shrinkage = VarianceShares(r2, self.concentration, setting.has_sigma)
        return BlockPrior(coefficients, first, LocallyScaled(0, 1), shrinkage)


@dataclass(frozen=True)
class Informative(Prior):
    """The user's own priors, and a named one for the `rest`."""

    given: Mapping[str, Distribution]
    rest: Prior = Weak()
    name = "informative"

    def __post_init__(self) -> None:
        for key, prior in self.given.items():
            if not (isinstance(key, str) and isinstance(prior, Distribution)):
                raise ArgumentError(
                    f"The prior for {key!r} must be a distribution, such as sr.Normal(loc, scale) "
                    f"or sr.StudentT(df, loc, scale), not {prior!r}. Only {REST!r}, which stands "
                    "for all the other slopes, takes a named prior."
                )
        others = "weak ones" if self.rest == Weak() else self.rest.in_words.partition(",")[0]
        vars(self)["in_words"] = (
            f"informative priors for some parameters, and {others} for the rest"
        )

    @property
    def named(self) -> Prior:
        return self.rest

    def chosen(self) -> Mapping[str, Distribution]:
        return self.given

    def as_code(self) -> str:
        entries = [f"{name!r}: sr.{prior!r}" for name, prior in self.given.items()]
        if self.rest != Weak():
            entries.append(f"{REST!r}: {self.rest.as_code()}")
        return "{" + ", ".join(entries) + "}"


PRIORS: dict[str, type[Prior]] = {p.name: p for p in (Flat, Weak, Ridge, Lasso, Horseshoe, R2D2)}


def as_prior(prior: str | Prior | Mapping[str, Any]) -> Prior:
    if isinstance(prior, Prior):
        return prior
    if isinstance(prior, Mapping):
        given = dict(prior)
        rest = as_prior(given.pop(REST)) if isinstance(given.get(REST), str | Prior) else Weak()
        return Informative(given, rest) if given else rest
    if isinstance(prior, Distribution):
        raise ArgumentError(
            f"Say which coefficient the prior is for: prior={{'x': sr.{prior!r}}}. The key "
            f"{REST!r} stands for every slope."
        )
    check_choice("prior", prior, PRIORS)
    return PRIORS[prior]()
