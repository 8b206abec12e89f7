"""The survival curve of some fitted rows, as the model has it and as Kaplan and Meier would."""

from dataclasses import dataclass, replace

import numpy as np

from stanreg._draws.distribution import turnbull
from stanreg._draws.intervals import equal_tailed
from stanreg._post.checks.residuals import Sample, population_part
from stanreg._types import Array

_ROWS, _POINTS = 400, 30


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    times: Array
    mean: Array
    band: Array
    steps: tuple[Array, Array]  # the times and the heights of the Kaplan-Meier estimate

    @classmethod
    def of(cls, sample: Sample, origin: float, prob: float) -> "SurvivalCurve":
        rows = sample.model.rows(sample.frame)
        sides = np.zeros(len(rows.y)) if rows.censored is None else rows.censored
        values, below = turnbull(rows.y, sides, rows.upper, rows.entry)
        times = np.unique(
            [
                np.linspace(origin, rows.last, _POINTS),
                np.quantile(values, np.linspace(0, 1, _POINTS)),
            ]
        )
        chosen = np.argsort(population_part(sample))[
            ((np.arange(_ROWS) + 0.5) * len(rows.y) / _ROWS).astype(int)
        ]
        some = replace(sample, frame=sample.frame.iloc[chosen]) if len(rows.y) > _ROWS else sample
        draws = (_among_those_at_risk if sample.model.design.roles.entry else _averaged)(
            some, times
        )
        return cls(
            times,
            draws.mean(axis=1),
            equal_tailed(draws, prob),
            (np.r_[origin, values], 1 - np.r_[0, below]),
        )


@np.errstate(divide="ignore")
def _averaged(sample: Sample, times: Array) -> Array:
    family, blocks = sample.model.family, sample.blocks()
    totals = [
        sum(np.exp(family.log_tail(time, 1, block.at)).sum(axis=0) for block in blocks)
        for time in times
    ]
    return np.array(totals) / len(sample.frame)


@np.errstate(divide="ignore")
def _among_those_at_risk(sample: Sample, times: Array) -> Array:
    """With late entry the rows are no one cohort, so it is their hazards that are averaged."""
    family, hazards, exposure = sample.model.family, np.zeros(1), np.zeros(1)
    for block in sample.blocks():
        ends = [np.clip(time, np.fmax(block.at["entry"], times[0]), block.y) for time in times]
        hazards = hazards - np.diff(
            [family.log_tail(end, 1, block.at).sum(axis=0) for end in ends], axis=0
        )
        exposure = exposure + np.diff([end.sum() for end in ends])
    steps = hazards * (np.diff(times) / np.maximum(exposure, 1e-300))[:, None]
    return np.exp(-np.cumsum(np.vstack([0 * steps[0], steps]), axis=0))
