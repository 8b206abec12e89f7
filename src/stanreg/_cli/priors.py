"""Priors as they are typed on the command line, such as `x=normal(0, 1, lower=0)`."""

import re
from collections.abc import Callable
from typing import Any

import stanreg as sr
from stanreg._errors import ArgumentError, check_choice
from stanreg._priors.named import PRIORS, REST

_CALL = r"\s*(?P<name>[A-Za-z][\w-]*)\s*(?:\((?P<arguments>[^()]*)\))?\s*"
_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "normal": sr.Normal,
    **dict.fromkeys(["t", "student_t", "studentt"], sr.StudentT),
    "exponential": sr.Exponential,
    "gamma": sr.Gamma,
    "beta": sr.Beta,
    "lkj": sr.LKJ,
}


def prior(named: str, chosen: list[str] | None) -> Any:
    """`named` is the prior of all that `chosen` leaves out."""
    priors: dict[str, Any] = {}
    for text in chosen or []:
        if not (found := re.fullmatch(rf"(?P<key>.+?)={_CALL}", text)):
            raise _unreadable(text)
        if (key := found["key"].strip()) in priors:
            raise ArgumentError(f"--prior-for names {key!r} twice.")
        priors[key] = _called(found, text)
    if named.lower() == "weak":
        return priors
    if REST in priors:
        raise ArgumentError(f"--prior is the prior for {REST!r}, so give only one of the two.")
    if not (found := re.fullmatch(_CALL, named)):
        raise _unreadable(named)
    return priors | {REST: _called(found, named)}


def _called(found: re.Match[str], text: str) -> Any:
    name, makers = found["name"].lower().replace("-", "_"), PRIORS | _DISTRIBUTIONS
    check_choice("prior", name, makers)
    arguments = [part.rpartition("=") for part in (found["arguments"] or "").split(",") if part]
    try:
        positional = [float(value) for key, _, value in arguments if not key]
        named = {key.strip().lower(): float(value) for key, _, value in arguments if key}
        return makers[name](*positional, **named)
    except ArgumentError as error:
        raise ArgumentError(f"Cannot read the prior {text!r}. {error}") from None
    except (TypeError, ValueError):
        raise _unreadable(text) from None


def _unreadable(text: str) -> ArgumentError:
    return ArgumentError(
        f"Cannot read the prior {text!r}. Write x=normal(mean, sd), x=t(df, centre, scale), "
        "x=normal(0, 1, lower=0), sigma=exponential(rate), shape=gamma(shape, rate) or "
        "zero=beta(a, b). A named prior takes its settings as in r2d2(mean=0.3)."
    )
