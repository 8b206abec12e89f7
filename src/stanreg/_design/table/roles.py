"""Columns that are not predictors: weights, trials, offsets, censoring, clusters and so on."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from stanreg._design.table.columns import LARGEST, row_name
from stanreg._errors import ArgumentError, DataError, check_choice

WEIGHTS_ARE = ("counts", "precisions", "survey")
_LARGEST_TRIALS = 2**31 - 2  # Stan's integers have 32 bits


@dataclass(frozen=True)
class Roles:
    """What the user gave for each role. The offset and the exposure may be terms."""

    weights: str | None = None
    weights_are: str | None = None
    offset: str | None = None
    exposure: str | None = None
    trials: str | None = None
    se: str | None = None  # known standard errors
    left_censored: str | None = None  # a condition
    right_censored: str | None = None
    upper: str | None = None  # the other end of an interval that holds the outcome
    entry: str | None = None  # a row is seen only because its outcome is above this
    cluster: str | None = None
    strata: str | None = None

    def __post_init__(self) -> None:
        if self.weights_are is not None:
            check_choice("weights_are", self.weights_are, WEIGHTS_ARE)
            if self.weights is None:
                raise ArgumentError("weights_are needs weights, the name of their column.")
        for role in fields(self):
            if not isinstance(getattr(self, role.name), str | None):
                wanted = "the name of a column of the data"
                if "censored" in role.name:
                    wanted = f"a condition in quotes, such as 'status == 0', or {wanted}"
                raise ArgumentError(f"{role.name} must be {wanted}.")
        if self.upper and (self.left_censored or self.right_censored):
            raise ArgumentError(
                "upper cannot go with left_censored or right_censored. Leave upper empty in a "
                "row that has no upper end, and the outcome in one that has no lower end."
            )
        if self.se is not None and self.weights is not None:
            raise ArgumentError(
                "se and weights cannot be combined: the standard errors already say how much each "
                "row counts. Leave one out."
            )

    @property
    def given(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}

    @property
    def censoring(self) -> list[str]:
        """Those given of the roles that make the likelihood a tail's."""
        return [
            role
            for role in ("left_censored", "right_censored", "upper", "entry")
            if role in self.given
        ]

    @property
    def sampling_design(self) -> str:
        """In words, what makes the draws be rescaled to a sandwich covariance. Empty if nothing
        does."""
        parts = {
            "survey weights": self.weights_are == "survey",
            "clusters": self.cluster,
            "strata": self.strata,
        }
        return " and ".join(words for words, is_given in parts.items() if is_given)

    def check(self, frame: pd.DataFrame) -> None:
        """Refuse a value that its role cannot have, in those of the columns that `frame` has."""
        if self.weights in frame.columns:
            _refuse(frame, "weights", self.weights, frame[self.weights] < 0, "zero or more")
        if self.trials in frame.columns:
            trials = frame[self.trials]
            bad = (trials < 0) | (trials % 1 > 0) | (trials > _LARGEST_TRIALS)
            _refuse(frame, "trials", self.trials, bad, "whole numbers from 0 to 2**31 - 2")
        if self.exposure in frame.columns:
            _refuse(frame, "exposure", self.exposure, frame[self.exposure] <= 0, "above zero")
        if self.se in frame.columns:
            too_small = frame[self.se] < 1 / LARGEST  # the precision must not overflow
            _refuse(frame, "standard errors", self.se, too_small, "above zero")


def meaning_of_weights(roles: Roles, weights: pd.Series) -> str:
    """Whole numbers are counts unless the user says otherwise. Others could be any of three."""
    if roles.weights_are:
        return roles.weights_are
    if (fractional := (weights % 1 > 0).to_numpy()).any():
        first = int(np.argmax(fractional))
        raise DataError(
            f"The weights in {roles.weights!r} are not whole numbers "
            f"({row_name(weights.index, first)} has {weights.iloc[first]:.10g}), so say what they "
            "mean, with weights_are (--weights-are): 'counts' if a row stands for that many "
            "observations, 'precisions' if they are inverse variances, or 'survey' if they are "
            "sampling weights."
        )
    return "counts"


def _refuse(frame: pd.DataFrame, role: str, name: str | None, bad: pd.Series, rule: str) -> None:
    if bad.any():
        first = int(np.argmax(bad.to_numpy()))
        others = f" There are {bad.sum():,} such rows." if bad.sum() > 1 else ""
        others += " To leave a row out, empty that cell."
        raise DataError(
            f"The {role} in {name!r} must be {rule}, but "
            f"{row_name(frame.index, first)} has {frame[name].iloc[first]:g}.{others}"
        )
