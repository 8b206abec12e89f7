"""What a kind of smooth must say of itself. docs/extending.md has the recipe for a new one."""

import pkgutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from stanreg._types import Array, Json


@dataclass(frozen=True, eq=False)
class BasisRequest:
    """The rows of one curve, and what the formula asks for."""

    name: str  # of the curve, for messages
    x: Array  # rows by variables
    counts: Array  # of the observations in each row, all above zero
    settings: Mapping[str, Any]
    by_level: bool  # it is one of several curves, which each have a share of the rows


@dataclass(frozen=True, eq=False)
class PartialFit:
    """One curve's working residuals and fitted values, as rows by the predictor's targets."""

    x: Array
    counts: Array
    residuals: Array
    fitted: Array
    weights: Array
    n_observations: float | None  # None if the family fixes the residuals' variance


@dataclass(frozen=True)
class PenalisedBasis:
    """The columns of one curve: lines, which have the weak prior, and wiggles, whose coefficients
    are independent normals with a learned SD. Every x is rows by variables.

    The fields that are compared are saved, so they hold numbers, texts and tuples of those.
    """

    function: ClassVar[str]  # its name in a formula
    kind: ClassVar[str] = ""  # its name in a saved fit, if another has the same function
    n_variables: ClassVar[int] = 1
    settings: ClassVar[tuple[str, ...]] = ()  # that a formula may give, beside `by`
    naming: ClassVar[tuple[str, ...]] = ()  # of those, what tells two smooths of one x apart
    are_orthogonal: ClassVar[bool] = False  # its wiggles, over the fitted rows
    takes_levels: ClassVar[bool] = False  # x is the position of an ordered category's level
    usage: ClassVar[str] = ""  # how to write it, for the message on a wrong call

    @classmethod
    def takes(cls, n_variables: int, settings: Collection[str]) -> bool:
        """Whether a call of its function is meant for this kind."""
        return n_variables == cls.n_variables

    @classmethod
    def learn(cls, request: BasisRequest) -> "PenalisedBasis":
        raise NotImplementedError

    def wiggles(self, x: Array) -> Array:
        """Over the fitted rows each has mean zero, and their mean squares add up to about one."""
        raise NotImplementedError

    def lines(self, x: Array) -> Array:
        """Over the fitted rows each has mean zero, and a mean square of one."""
        return np.zeros((len(x), 0))

    @property
    def widths(self) -> tuple[int, int]:
        """The numbers of lines and of wiggles."""
        no_rows = np.zeros((0, self.n_variables))
        return self.lines(no_rows).shape[1], self.wiggles(no_rows).shape[1]

    @property
    def parts(self) -> dict[str, int]:
        """The wiggles in runs that each have an SD: the suffix of its name, and how many they are.
        {0} and {1} stand for the variables."""
        return {"": self.widths[1]}

    @property
    def lengths(self) -> tuple[float, float] | None:
        """If it has a length that is learned, the least and the greatest that are plausible."""
        return None

    @property
    def spectrum(self) -> Array:
        """With a length, the terms by which each wiggle's SD follows it: see
        _algebra/spectra.py."""
        raise NotImplementedError

    def centred_over(self, x: Array, counts: Array) -> Self:
        """The same curves but for a constant, with mean zero over the rows of all the levels."""
        return self

    def refined(self, fit: PartialFit, most_columns: int) -> "PenalisedBasis":
        """As fine as its data need. It returns itself if it is so already."""
        return self

    def why_too_coarse(self, fit: PartialFit, log_evidence: float) -> str:
        """Empty unless a finer basis gains that much in log marginal likelihood."""
        return ""

    def saved(self) -> Json:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    @classmethod
    def restored(cls, saved: Json) -> Self:
        return cls(**{name: _as_tuples(value) for name, value in saved.items()})


@cache
def kinds() -> dict[str, type[PenalisedBasis]]:
    """By their names in a saved fit."""
    modules = (
        import_module(f"{__package__}.{module.name}")
        for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    )
    classes = (each for module in modules for each in vars(module).values() if type(each) is type)
    return {
        each.kind or each.function: each
        for each in classes
        if issubclass(each, PenalisedBasis) and "function" in vars(each)
    }


def functions() -> dict[str, list[type[PenalisedBasis]]]:
    """By their names in a formula."""
    found: dict[str, list[type[PenalisedBasis]]] = {}
    for kind in kinds().values():
        found.setdefault(kind.function, []).append(kind)
    return found


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
