"""The errors and warnings that users meet, and the argument checks that all layers share."""

import difflib
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from types import FrameType


class StanregError(Exception):
    """Base of every error that a user can cause."""


class DataError(StanregError, ValueError):
    """The data cannot be used as they are."""


class FormulaError(StanregError, ValueError):
    """The formula is malformed, unsafe or does not match the data."""


class ArgumentError(StanregError, ValueError):
    """An argument has a value that makes no sense."""


class ModelError(StanregError, ValueError):
    """The model has no answer to the question: an improper posterior, a degenerate mode."""


class ExactFitError(ModelError):
    """The outcome has no noise, so the posterior of sigma piles up at zero without bound."""


class EngineError(StanregError, RuntimeError):
    """Stan could not be installed, compiled or run."""


class StanregWarning(UserWarning):
    """Base of the package's warnings."""


class DataWarning(StanregWarning):
    """Rows or columns were left out, or some rows make an estimate unreliable."""


class ConvergenceWarning(StanregWarning):
    """The draws may not represent the posterior."""


def warn(message: str, category: type[StanregWarning] = DataWarning) -> None:
    """Warn at the first caller outside the package."""
    package = str(Path(__file__).parent)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    names = [repr(item) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: object, known: Collection[str], most: int = 12) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    compressed = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(str(name).casefold(), compressed, n=1)
    return (
        f"Did you mean {compressed[close[0]]!r}?"
        if close
        else f"Choose from {listing(known, most)}."
    )


def check_choice(what: str, value: object, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise ArgumentError(f"Unknown {what} {value!r}. {suggestion(value, known, len(known))}")


def check_number(what: str, value: object, above: float | None = None) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ArgumentError(f"{what} must be a number, not {value!r}.")
    if not abs(float(value)) < float("inf"):
        raise ArgumentError(f"{what} must be finite, not {value}.")
    if above is not None and float(value) <= above:
        raise ArgumentError(f"{what} must be above {above:g}, not {value}.")
    return float(value)


def check_integer(what: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentError(f"{what} must be a whole number, not {value!r}.")
    if int(value) < least or (most is not None and int(value) > most):
        bounds = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise ArgumentError(f"{what} must be {bounds}, not {value}.")
    return int(value)


def check_prob(prob: object) -> float:
    value = check_number("prob", prob)
    if not 0 < value < 1:
        raise ArgumentError(f"prob must lie between 0 and 1, as in 0.95, not {prob}.")
    return value
