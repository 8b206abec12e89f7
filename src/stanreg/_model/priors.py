"""The priors: one record each. `bind` applies a prior to one model, on the standardised scale."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from stanreg._design.scaling import Scaling
from stanreg._errors import ArgumentError, check_choice, check_number, suggestion
from stanreg._model.distributions import (
    Distribution,
    Gamma,
    Laplace,
    LocallyScaled,
    Normal,
    RootInverseGamma,
    Scalar,
    StudentT,
)
from stanreg._model.statement import Statement, number
from stanreg._types import Array, Rng


@dataclass(frozen=True)
class Setting:
    """What a prior may know of the model."""

    names: Sequence[str]  # of the coefficients, the intercept included
    intercept: bool
    scaling: Scaling
    weak: StudentT
    unit_error: float  # sigma / sqrt(N), where the family's own sigma counts as 1
    has_sigma: bool

    @property
    def slopes(self) -> int:
        return len(self.names) - self.intercept


@dataclass(frozen=True)
class Bound:
    """A distribution for each coefficient, the scalars above them, and how to state both."""

    coefficients: Sequence[Distribution]
    statements: Sequence[Statement]
    scalars: tuple[Scalar, ...] = ()


@dataclass(frozen=True)
class Prior:
    name: ClassVar[str]
    in_words: ClassVar[str]
    literal: ClassVar[str | None] = None  # the article's program
    proper: ClassVar[bool] = True
    global_scale: ClassVar[bool] = False  # its one scalar multiplies the scale of every slope
    local_scales: ClassVar[bool] = False
    multiplier: ClassVar[str] = ""  # the symbol for what multiplies a slope's scale

    def bind(self, setting: Setting) -> Bound:
        raise NotImplementedError

    def sigma(self) -> Distribution:
        return StudentT(3, 0, 10)

    def draw_scales(self, rng: Rng, scalars: Array, slopes: int) -> Array:
        """What multiplies each slope's draw, given draws by scalars from the prior."""
        return scalars if self.global_scale else np.ones((len(scalars), 1))

    def has_mode(self, slopes: int) -> bool:
        """Whether the joint density stays finite as learned scales go to zero."""
        return True

    def chosen(self) -> Mapping[str, Distribution]:
        """Priors that the user gave for single coefficients."""
        return {}

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def as_code(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.settings().items())
        return f"sr.{type(self).__name__}({arguments})" if arguments else repr(self.name)


def _alike(
    setting: Setting, intercept: Distribution, slope: Distribution, *lines: Statement
) -> tuple[list[Distribution], list[Statement]]:
    stated = [intercept.statement("alpha")] * setting.intercept
    stated += (lines or [slope.statement("beta")]) if setting.slopes else []
    return [intercept] * setting.intercept + [slope] * setting.slopes, stated


@dataclass(frozen=True)
class Flat(Prior):
    name, literal, proper = "flat", "multiple_regression", False
    in_words = "flat priors, which favour no value over another"

    def bind(self, setting: Setting) -> Bound:
        return Bound(*_alike(setting, Distribution(), Distribution()))

    def sigma(self) -> Distribution:
        return Distribution()


@dataclass(frozen=True)
class Weak(Prior):
    name, literal = "weak", "weak_regression"
    in_words = "weakly informative priors, which only rule out absurdly large effects"

    def bind(self, setting: Setting) -> Bound:
        return Bound(*_alike(setting, setting.weak, setting.weak))


@dataclass(frozen=True)
class Informative(Prior):
    given: Mapping[str, Normal | StudentT]
    name = "informative"
    in_words = "informative priors for some coefficients, and weak ones for the rest"

    def __post_init__(self) -> None:
        for name, prior in self.given.items():
            if type(prior) not in (Normal, StudentT):
                raise ArgumentError(
                    f"The prior for {name!r} must be sr.Normal(loc, scale) or "
                    f"sr.StudentT(df, loc, scale), not {prior!r}."
                )

    def bind(self, setting: Setting) -> Bound:
        coefficients: list[Distribution] = [setting.weak] * len(setting.names)
        stated = []
        for name, prior in self.given.items():
            if name not in setting.names:
                hint = suggestion(name, setting.names)
                raise ArgumentError(f"The prior names {name!r}, which is no coefficient. {hint}")
            index = setting.names.index(name)
            origin, unit = setting.scaling.origin[index], setting.scaling.unit[index]
            coefficients[index] = prior.rescaled(-origin / unit, 1 / unit)
            symbol, label = ("alpha", "") if setting.intercept and not index else ("beta", name)
            stated.append(prior.statement(symbol, label=label, note="in the data's units"))
        rest = set(setting.names).difference(self.given)
        if setting.intercept and "Intercept" in rest:
            stated.insert(0, setting.weak.statement("alpha"))
        if rest.difference(setting.names[: setting.intercept]):
            stated.append(setting.weak.statement("beta", note="the rest"))
        return Bound(coefficients, stated)

    def chosen(self) -> Mapping[str, Distribution]:
        return self.given

    def settings(self) -> dict[str, Any]:
        return {name: asdict(prior) for name, prior in self.given.items()}

    def as_code(self) -> str:
        return "{" + ", ".join(f"{name!r}: sr.{p!r}" for name, p in self.given.items()) + "}"


@dataclass(frozen=True)
class _SharedScale(Prior):
    tau: float = 1.0
    slope: ClassVar[Distribution]
    global_scale, multiplier = True, "lambda"

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", check_number("tau", self.tau, above=1e-6))

    def bind(self, setting: Setting) -> Bound:
        scale = Scalar("lambda", Gamma(self.tau, 1))
        lines = self.slope.statement("beta", arguments=("0", "lambda")), scale.statement()
        return Bound(*_alike(setting, setting.weak, self.slope, *lines), (scale,))

    def has_mode(self, slopes: int) -> bool:
        return self.tau > slopes + 1  # at beta = 0 the density goes as lambda**(tau - 1 - P)


@dataclass(frozen=True)
class Ridge(_SharedScale):
    """Slopes ~ Normal(0, lambda), with lambda ~ Gamma(tau, 1) learned from the data.

    Parameters
    ----------
    tau
        The shape of lambda's prior. The article's 1 / (2P) puts most of its mass next to zero,
        and gives intervals that are too short where the signal is weak.
    """

    name, literal, slope = "ridge", "ridge_regression", Normal(0, 1)
    in_words = "a ridge prior, which shrinks all effects by an amount learned from the data"


@dataclass(frozen=True)
class Lasso(_SharedScale):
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
    name, local_scales, multiplier = "horseshoe", True, "s"
    in_words = "a horseshoe prior, which pulls most effects to zero and leaves a few large ones"

    def __post_init__(self) -> None:
        for field, value in self.settings().items():
            if value is not None or field == "slab_scale":
                object.__setattr__(self, field, check_number(field, value, above=0))

    def bind(self, setting: Setting) -> Bound:
        nonzero = self.expected_nonzero or min(5, setting.slopes / 2)
        if nonzero >= setting.slopes:
            raise ArgumentError(
                f"expected_nonzero must be below the number of slopes, {setting.slopes}."
            )
        width = nonzero / (setting.slopes - nonzero) * setting.unit_error
        tau = Scalar("tau", StudentT(1, 0, width), start=np.log(width), per_sigma=True)
        slab_prior = RootInverseGamma(2, 2 * self.slab_scale**2)
        slab = Scalar("slab", slab_prior, start=np.log(self.slab_scale))

        def half_cauchy(symbol: str, scale: str) -> Statement:
            named = {"distribution": "Half-Cauchy", "arguments": ("0", scale)}
            return tau.prior.statement(symbol, 0, **named)

        slope = LocallyScaled(0, 1)
        lines = (
            slope.statement("beta", arguments=("0", "s")),
            Statement("s", None, ("1/sqrt(1/slab^2 + 1/[tau lambda]^2)",)),
            replace(half_cauchy("lambda", "1"), note="one for each slope"),
            half_cauchy("tau", number(width) + " sigma" * setting.has_sigma),
            slab.statement(),
        )
        return Bound(*_alike(setting, setting.weak, slope, *lines), (tau, slab))

    def draw_scales(self, rng: Rng, scalars: Array, slopes: int) -> Array:
        tau, slab = scalars[:, :1], scalars[:, 1:]
        return ((tau * rng.standard_cauchy((len(tau), slopes))) ** -2 + slab**-2) ** -0.5

    def has_mode(self, slopes: int) -> bool:
        return False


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


def restore_prior(name: str, settings: dict[str, Any]) -> Prior:
    """The inverse of `Prior.settings`."""
    if name in PRIORS:
        return PRIORS[name](**settings)
    return Informative({k: (StudentT if "df" in v else Normal)(**v) for k, v in settings.items()})
