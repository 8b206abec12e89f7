"""Whether each residual follows the one before it, in the rows' order or within a group."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from stanreg._design.table.ids import combinations
from stanreg._families.measurements import Gaussian
from stanreg._model.model import Model
from stanreg._post.checks.finding import MOST_PREDICTORS, SURPRISING, Finding, does_not_apply
from stanreg._post.checks.residuals import Sample, quantile_residuals
from stanreg._post.fitted import Fitted
from stanreg._types import Array

_CORRELATION = 0.1  # the least that matters: it makes a mean's interval a tenth too short
_LEAST_PAIRS = 15


def dependence(fitted: Fitted, sample: Sample, most: int) -> Finding:
    """It takes the `most` first rows, since a random sample would have no neighbours."""
    model, frame = fitted.model, fitted.data
    if model.design.roles.cluster:
        return does_not_apply("a fit whose intervals allow for clusters")
    if (times := model.design.series) and times.clock:
        frame = frame.iloc[np.lexsort([times.times(frame), times.codes(frame)])]
    sample = replace(sample, frame=frame.iloc[:most])
    if model.categories and not model.cut_names:
        return does_not_apply("categories without an order")
    if model.design.roles.weights_are == "counts" and (fitted.weights > 1).any():
        return does_not_apply("rows that stand for several observations")
    series = _series(sample)
    pairs = {name: _neighbours(codes) for name, codes in series.items()}
    pairs = {name: each for name, each in pairs.items() if len(each[0]) >= _LEAST_PAIRS}
    if not pairs:
        return does_not_apply("so few rows")
    if any(_is_sorted_by_outcome(sample, *each) for each in pairs.values()):
        return does_not_apply("rows that are sorted by their outcome")
    residuals = quantile_residuals(sample, fitted.rng())
    found = {name: _correlation(residuals, *each) for name, each in pairs.items()}
    surprising = [
        name
        for name, (correlation, z) in found.items()
        if 2 * special.ndtr(-abs(z)) * len(found) < SURPRISING and abs(correlation) > _CORRELATION
    ]
    if not surprising:
        return Finding(True, "The residuals do not follow each other from row to row.")
    name = max(surprising, key=lambda name: abs(found[name][1]))
    correlation, where = found[name][0], "" if name is None else f" of the same {name!r}"
    return Finding(
        False,
        f"Each residual has a correlation of {correlation:.2f} with that of the row before "
        f"it{where}, so the rows are not independent, and the intervals are too "
        f"{'short' if correlation > 0 else 'long'}. {_remedy(model, name)}",
    )


def _remedy(model: Model, within: str | None) -> str:
    if model.residuals:
        return (
            "That is what the correlated residuals leave. Try a smooth of the time, a season, or "
            "a slope for each series."
        )
    clusters = "a group-level term" + ("" if model.groups else ", or name their column as cluster")
    series = "" if within is None else f", within={within!r}"
    in_time = "a group-level term for the time, with structure={'time': sr.AR1()}"
    if model.family == Gaussian():
        in_time = f"residuals=sr.AR1(time='time'{series})"
    return (
        f"If the rows are in order of time, try {in_time}. If neighbours belong together, give "
        f"them {clusters}."
    )


def _series(sample: Sample) -> dict[str | None, Array]:
    """Ways to split the rows into series: not at all, by a grouping factor, or by a category."""
    design, frame = sample.model.design, sample.frame
    columns = {block.terms.name: block.terms.by for block in sample.model.groups}
    columns |= {name: (name,) for name in design.predictors if design.columns[name].discrete}
    split: dict[str | None, Array] = {
        name: combinations(frame, by)[0] for name, by in list(columns.items())[:MOST_PREDICTORS]
    }
    return {None: np.zeros(len(frame), dtype=int), **split}


def _neighbours(codes: Array) -> tuple[Array, Array]:
    """The positions of each row that has a later one in its series, and of the next such row."""
    order = np.argsort(codes, kind="stable")
    same = codes[order[1:]] == codes[order[:-1]]
    return order[:-1][same], order[1:][same]


def _is_sorted_by_outcome(sample: Sample, earlier: Array, later: Array) -> bool:
    """An outcome that only grows while a predictor does so too is a series in time.

    Censored rows are often sorted apart from the others."""
    rows = sample.model.rows(sample.frame)
    if rows.censored is not None:
        earlier, later = np.array([earlier, later])[
            :, rows.censored[earlier] == rows.censored[later]
        ]

    def steps(values: Array) -> tuple[int, int]:
        change = values[later] - values[earlier]
        fewer, more = sorted([int((change > 0).sum()), int((change < 0).sum())])
        return fewer, more

    against, along = steps(rows.y)
    numbers = (sample.frame[name] for name in sample.model.design.predictors)
    clocks = (steps(x.to_numpy()) for x in numbers if pd.api.types.is_numeric_dtype(x))
    return against == 0 and along > 0 and (0, len(earlier)) not in clocks


def _correlation(residuals: Array, earlier: Array, later: Array) -> tuple[float, float]:
    """Its median over the draws, and its z-score if the rows are independent."""
    centred = residuals - residuals.mean(axis=0)
    products = centred[earlier] * centred[later]
    correlation = products.mean(axis=0) / centred.var(axis=0)
    z = products.sum(axis=0) / np.linalg.norm(products, axis=0)
    return float(np.median(correlation)), float(np.median(z))
