"""The centre and the unit by which the outcome is standardised."""

from dataclasses import dataclass

import numpy as np

from stanreg._design.bases.bulk import MAD_TO_SD, median
from stanreg._design.design import Rows
from stanreg._families.family import SIGMA, Family
from stanreg._priors.spread import mean_and_sd
from stanreg._types import Array

ABSURD = 100  # robust standard deviations from the median


@dataclass(frozen=True)
class OutcomeScale:
    """The linear predictor is offset + centre + unit * (its standardised value).

    Only an outcome with additive noise has a `unit` other than one. `sigma_unit` is the size of a
    standardised sigma of one. It differs from `unit` under a link, and where rows have precisions.
    """

    centre: float = 0.0
    unit: float = 1.0
    sigma_unit: float = 1.0
    shape_unit: float = 1.0  # the same, where the shape has units

    def unit_of(self, parameter: str) -> float:
        """The size, as reported, of a standardised value of one."""
        return {SIGMA.name: self.sigma_unit, "shape": self.shape_unit}.get(parameter, 1.0)


def learn_outcome_scale(
    rows: Rows, counts: Array, family: Family, centred: bool, known_errors: bool
) -> OutcomeScale:
    """`counts` are the rows' observations, and `centred` says that the terms span a constant."""
    sampled, y = family.sampled_as, family.sampled_outcome(rows.y)
    root_precision = float(np.sqrt(rows.precision.mean()))
    if not sampled.additive:
        centre = _centre_under_link(rows, counts, family) if centred else 0.0
        if family.shape_has_units:
            return OutcomeScale(
                centre, shape_unit=family.typical_mean(rows.y, rows.trials, rows.weights)
            )
        if known_errors or SIGMA not in family.parameters:
            return OutcomeScale(centre)
        return OutcomeScale(centre, 1.0, mean_and_sd(y, counts, centred)[1] * root_precision)
    y, used = y - rows.offset, family.informative(rows.y, rows.trials)
    low, high = ordinary_range(rows, counts, family)
    centre, unit = mean_and_sd(y, counts * (used & (low <= y) & (y <= high)), centred)
    if not known_errors:
        return OutcomeScale(centre, unit, unit * root_precision)
    # One precise row, or rows that agree by chance, must not make the priors narrow.
    spread = mean_and_sd(y, rows.weights * used, centred)[1]
    return OutcomeScale(centre, max(spread, float(np.median(rows.precision**-0.5))), 1.0)


def ordinary_range(rows: Rows, counts: Array, family: Family) -> tuple[float, float]:
    """Of the outcome less its offset. Under heavy tails, absurd ones would swamp the SD."""
    if not family.heavy_tailed:
        return -np.inf, np.inf
    y = rows.y - rows.offset
    middle = median(y, counts)
    farthest = ABSURD * MAD_TO_SD * median(np.abs(y - middle), counts) or np.inf
    return middle - farthest, middle + farthest


def _centre_under_link(rows: Rows, counts: Array, family: Family) -> float:
    """Neither the unit of the exposure nor that of the outcome may matter."""
    centre = -np.average(rows.offset, weights=counts)
    if family.link.multiplicative:
        centre += family.link.apply(family.typical_mean(rows.y, rows.trials, rows.weights))
    return float(centre)
