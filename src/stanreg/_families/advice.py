"""Which family would suit an outcome that the chosen one cannot have."""

import numpy as np

from stanreg._families.amounts import Amounts
from stanreg._families.events import Events
from stanreg._families.family import Family
from stanreg._families.shares import BetaFamily, OrderedBeta
from stanreg._families.times import Accelerated
from stanreg._types import Array

_FEW_VALUES = 11  # as on a scale from 0 to 10


def suitable_family(family: Family, y: Array, trials: Array) -> str:
    """A sentence or two, from all the outcome's values."""
    whole, values = not (y % 1).any(), np.unique(y)
    if family.takes_labels and len(values) == 2:
        return "For two other numbers, write C(y)."
    if y.min() < 0:
        return (
            "If that is no code for a missing value, use family='gaussian' or 'student_t', which "
            "take any number."
        )
    if isinstance(family, BetaFamily | OrderedBeta):
        return _instead_of_beta(y, values)
    if isinstance(family, Amounts):
        return _for_zeros(family, whole)
    if not whole:
        return _for_fractions(family, y)
    if family.trials_column and (y > trials).any():
        return "Check that the column of trials holds the totals, and not the failures."
    if family.takes_labels:
        ratings = "family='ordinal' for ratings, 'categorical' for choices, or "
        ratings = ratings if len(values) <= _FEW_VALUES else ""
        return f"Use {ratings}'negative_binomial' for counts."
    return "For counts so large, use family='gamma'."


def _instead_of_beta(y: Array, values: Array) -> str:
    if y.max() > 1:
        percentages = "For percentages, write I(y / 100). " if y.max() <= 100 else ""
        return f"{percentages}For an amount, use family='gamma'."
    if set(values) <= {0, 1}:
        return "For yes or no, use family='bernoulli'."
    return (
        "If each share is a count out of a total, fit the count with "
        "family=sr.BetaBinomial(trials='total'). Otherwise use family='ordered_beta'."
    )


def _for_zeros(family: Family, whole: bool) -> str:
    hurdle = "hurdle_lognormal" if family.name == "lognormal" else "hurdle_gamma"
    advice = f"For an amount that is sometimes zero, use family={hurdle!r}."
    if whole:
        advice += " For counts, use 'negative_binomial'."
    if isinstance(family, Accelerated):
        advice += " For a time too short to record, give the limit, and mark it as left_censored."
    return advice


def _for_fractions(family: Family, y: Array) -> str:
    if isinstance(family, Events) and y.max() <= 1:
        return (
            "For a share, use family='beta', or fit the count behind it with "
            "family=sr.Binomial(trials='total')."
        )
    amounts = "gamma" if y.min() > 0 else "hurdle_gamma"
    return f"For an amount, use family={amounts!r}. For a rate, fit its count, with an exposure."
