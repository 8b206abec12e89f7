"""The priors that a user can ask for: one record each. `resolve` applies one to a block."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stanreg._errors import ArgumentError, check_choice, check_number
from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior, Chosen, LocalScales, SharedScale
from stanreg._probability.distributions import (
    Distribution,
    Gamma,
    Laplace,
    LocallyScaled,
    Normal,
    RootInverseGamma,
    StudentT,
)
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

WEAK_DF = 3


@dataclass(frozen=True)
class Setting:
    """What a prior may know of the model."""

    basis: Basis
    n_slopes: int  # the dimensions that the terms have beside the constant
    weak_scale: float
    variance_inflation: Callable[[], Array]  # of each standardised coefficient
    chosen: Mapping[str, tuple[int, int]]  # by name: the user's column, and its standardised place
    standard_error: float  # sigma / sqrt(N), where the family's own sigma counts as 1
    has_sigma: bool

    @property
    def weak(self) -> StudentT:
        return StudentT(WEAK_DF, 0, self.weak_scale)

    def alike(self, intercept: Distribution, slope: Distribution) -> list[Distribution]:
        first = int(self.basis.intercept)
        return [intercept] * first + [slope] * (self.basis.size - first)


@dataclass(frozen=True)
class Prior:
    name: ClassVar[str]
    in_words: ClassVar[str]
    shrinks: ClassVar[bool] = False
    sigma: ClassVar[Distribution] = StudentT(WEAK_DF, 0, 10)

    def resolve(self, setting: Setting) -> BlockPrior:
        raise NotImplementedError

    def chosen(self) -> Mapping[str, Normal | StudentT]:
        """Priors that the user gave for single coefficients."""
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
        return BlockPrior(setting.alike(flat, flat), setting.basis.intercept, flat)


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
            if place >= basis.intercept:
                coefficients[place] = StudentT(weak.df, 0, weak.scale * widening[place])
        chosen = {}
        for name, (column, place) in setting.chosen.items():
            prior = self.chosen()[name]
            (unit,) = basis.loadings(column)[1]
            coefficients[place] = prior.rescaled(-basis.origin[column] / unit, 1 / unit)
            chosen[name] = Chosen(prior, place)
        return BlockPrior(coefficients, basis.intercept, weak, chosen=chosen)


@dataclass(frozen=True)
class Informative(Weak):
    given: Mapping[str, Any]
    name = "informative"
    in_words = "informative priors for some coefficients, and weak ones for the rest"

    def __post_init__(self) -> None:
        for name, prior in self.given.items():
            if type(prior) not in (Normal, StudentT):
                raise ArgumentError(
                    f"The prior for {name!r} must be sr.Normal(loc, scale) or "
                    f"sr.StudentT(df, loc, scale), not {prior!r}."
                )

    def chosen(self) -> Mapping[str, Normal | StudentT]:
        return self.given

    def as_code(self) -> str:
        return "{" + ", ".join(f"{name!r}: sr.{p!r}" for name, p in self.given.items()) + "}"


@dataclass(frozen=True)
class _LearnedScale(Prior):
    tau: float = 1.0
    slope: ClassVar[Distribution]
    shrinks = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", check_number("tau", self.tau, above=1e-6))

    def resolve(self, setting: Setting) -> BlockPrior:
        shrinkage = SharedScale(Scalar("lambda", Gamma(self.tau, 1)))
        coefficients = setting.alike(setting.weak, self.slope)
        return BlockPrior(coefficients, setting.basis.intercept, self.slope, shrinkage)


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
    name, shrinks = "horseshoe", True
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
        tau_scale = nonzero / (setting.n_slopes - nonzero) * setting.standard_error
        tau = Scalar("tau", StudentT(1, 0, tau_scale), relative_to_sigma=setting.has_sigma)
        slab = Scalar("slab", RootInverseGamma(2, 2 * self.slab_scale**2))
        slope = LocallyScaled(0, 1)
        coefficients = setting.alike(setting.weak, slope)
        return BlockPrior(coefficients, setting.basis.intercept, slope, LocalScales(tau, slab))


PRIORS: dict[str, type[Prior]] = {p.name: p for p in (Flat, Weak, Ridge, Lasso, Horseshoe)}


def as_prior(prior: str | Prior | Mapping[str, Normal | StudentT]) -> Prior:
    if isinstance(prior, Prior):
        return prior
    if isinstance(prior, Mapping):
        return Informative(dict(prior)) if prior else Weak()
    if isinstance(prior, Distribution):
        raise ArgumentError(f"Say which coefficient the prior is for: prior={{'x': sr.{prior!r}}}.")
    check_choice("prior", prior, PRIORS)
    return PRIORS[prior]()
