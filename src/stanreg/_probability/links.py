"""Links: the maps between a parameter and the whole real line."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Link:
    """`apply` maps a parameter to the linear predictor, and `inverse` maps back."""

    name: ClassVar[str]  # saved fits find the link by it
    stated: ClassVar[str]  # the inverse in a model's notation, with {} for the linear predictor
    coefficients_are: ClassVar[str] = ""  # their scale, in words
    weak_scale: ClassVar[float] = 2.5  # of the weak prior, on the standardised scale
    multiplicative: ClassVar[bool] = False  # a change of the outcome's unit shifts the intercept

    def apply(self, value: Any) -> Any:
        raise NotImplementedError

    def inverse(self, eta: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Identity(Link):
    name, stated, weak_scale = "identity", "{}", 10.0

    def apply(self, value: Any) -> Any:
        return value

    def inverse(self, eta: Any) -> Any:
        return eta


@dataclass(frozen=True)
class Log(Link):
    name, stated, coefficients_are = "log", "exp({})", "on the log scale"
    multiplicative = True

    def apply(self, value: Any) -> Any:
        return np.log(value)

    def inverse(self, eta: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(eta)


@dataclass(frozen=True)
class Logit(Link):
    name, stated, coefficients_are = "logit", "logistic({})", "in log odds"

    def apply(self, value: Any) -> Any:
        return special.logit(value)

    def inverse(self, eta: Any) -> Any:
        return special.expit(eta)


def link_named(name: str) -> Link:
    links = Link.__subclasses__()
    for link in links:
        links += link.__subclasses__()
    return {link.name: link for link in links}[name]()
