"""Whether the outcomes have the family's shape: its zeros, its spread and its tails.

Each statistic is taken under each of a few posterior draws, and the median counts.
"""

import numpy as np
import pandas as pd
from scipy import special

from stanreg._errors import listing
from stanreg._families.events import Events
from stanreg._post.checks import advice
from stanreg._post.checks.finding import MOST_PREDICTORS, SURPRISING, Finding, does_not_apply
from stanreg._post.checks.residuals import Sample, bins, population_part
from stanreg._types import Array

# The least departures that matter.
_SHARE_OF_ZEROS, _ZEROS_IN_A_BIN = 0.02, 0.05
_OVERALL_SPREAD, _CHANGE_OF_SPREAD = 1.1, 1.3  # ratios of standard deviations
_SKEWNESS, _EXCESS_KURTOSIS = 0.3, 0.7
_LEAST_IN_A_BIN, _LEAST_FOR_MOMENTS = 8, 20
_LEAST_VARIANCE = 3  # of a count in a bin, for it to be about normal


def zeros(sample: Sample) -> Finding:
    family, rows = sample.model.family, sample.model.rows(sample.frame)
    if reason := _has_few_values(sample):
        return does_not_apply(reason)
    if not family.is_probability(np.zeros(1))[0]:
        return _zeros_of_a_measurement(
            rows.y if rows.censored is None else rows.y[rows.censored == 0]
        )
    chances = np.vstack([np.exp(family.log_density(0 * b.y, b.at)) for b in sample.blocks()])
    observed, expected, n = np.sum(rows.y == 0), chances.sum(axis=0), len(rows.y)
    z = np.median((observed - expected) / np.sqrt(np.sum(chances * (1 - chances), axis=0) + 0.25))
    share, typical = observed / n, np.median(expected) / n
    text = f"{share:.1%} of the outcomes are zero, and the model expects {typical:.1%}."
    if 2 * special.ndtr(-abs(z)) < SURPRISING and abs(share - typical) >= _SHARE_OF_ZEROS:
        return Finding(False, f"{text} {advice.on_zeros(family, too_many=z > 0)}")
    predictors = sample.model.design.predictors[:MOST_PREDICTORS]
    along = {
        name: _zeros_along(rows.y == 0, chances, bins(sample.frame[name], 4)) for name in predictors
    }
    for name, (chance, seen, foreseen) in sorted(along.items(), key=lambda item: item[1]):
        if chance * len(along) < SURPRISING and abs(seen - foreseen) >= _ZEROS_IN_A_BIN:
            return Finding(
                False,
                f"{text} But at some values of {name!r} {seen:.0%} are zero, where it expects "
                f"{foreseen:.0%}. {advice.on_changing_zeros(family, name)}",
            )
    return Finding(True, text)


def spread(sample: Sample, residuals: Array | None) -> Finding:
    if residuals is None or _is_binary(sample):
        return does_not_apply(_has_few_values(sample))
    squares, n = np.median(np.sum(residuals**2, axis=0)), len(residuals)
    ratio = np.sqrt(squares / n)
    chance = 2 * min(special.chdtr(n, squares), special.chdtrc(n, squares))
    if chance < SURPRISING and max(ratio, 1 / ratio) > _OVERALL_SPREAD:
        remedy = advice.on_spread(sample, too_wide=ratio > 1)
        how, length = ("overdispersed", "short") if ratio > 1 else ("underdispersed", "long")
        return Finding(
            False,
            f"The outcomes are {how}: their residuals spread {ratio:.2g} times as widely as the "
            f"family allows, so the intervals are too {length}. {remedy}".strip(),
        )
    predictors = sample.model.design.predictors[:MOST_PREDICTORS]
    axes = {name: sample.frame[name] for name in predictors} | {None: population_part(sample)}
    changes = {name: _change_of_spread(residuals, bins(axis, 4)) for name, axis in axes.items()}
    name, (chance, factor) = min(changes.items(), key=lambda item: item[1])
    grows, factor = factor > 1, max(factor, 1 / factor)
    if chance * len(axes) > SURPRISING or factor < _CHANGE_OF_SPREAD:
        return Finding(True, "The outcomes scatter as widely as the family expects, throughout.")
    along = "the expected outcome" if name is None else repr(name)
    return Finding(
        False,
        f"The spread of the residuals changes {factor:.2g}-fold with {along}, which the model does "
        f"not allow for. {advice.on_changing_spread(sample, name, grows)}",
    )


def tails(sample: Sample, residuals: Array | None) -> Finding:
    from scipy import stats

    if residuals is None or _has_few_values(sample):
        return does_not_apply(_has_few_values(sample))
    family, typical, n = sample.model.family, np.median(residuals, axis=1), len(residuals)
    outlying = 2 * n * special.ndtr(-np.abs(typical)) < SURPRISING
    skewness = kurtosis = 0.0
    if n >= _LEAST_FOR_MOMENTS and np.median(stats.normaltest(residuals).pvalue) < SURPRISING:
        skewness, kurtosis = np.median([stats.skew(residuals), stats.kurtosis(residuals)], axis=1)
    sentences = []
    if abs(skewness) > _SKEWNESS:
        longer = "upper" if skewness > 0 else "lower"
        sentences.append(f"The outcomes have a longer {longer} tail than the family allows.")
    elif kurtosis > _EXCESS_KURTOSIS or (kurtosis < -_EXCESS_KURTOSIS and not outlying.any()):
        sentences.append(
            f"The tails are {'heavier' if kurtosis > 0 else 'lighter'} than the family's."
        )
    if outlying.any():
        order = np.argsort(-np.abs(typical), kind="stable")[: outlying.sum()]
        rows = listing(sample.frame.index[order].unique(), 5)
        sentences.append(f"The model finds the outcomes of these rows all but impossible: {rows}.")
    if not sentences:
        return Finding(True, "Large and small outcomes are about as common as the family expects.")
    is_positive = sample.model.rows(sample.frame).y.min() > 0
    light = kurtosis < 0 and not outlying.any()
    remedy = advice.on_tails(family, skewness > _SKEWNESS, light, is_positive)
    if sample.model.residuals:  # they need the Gaussian family
        remedy = "Check those values, or try a transform of the outcome."
    return Finding(False, " ".join(filter(None, [*sentences, remedy])))


def _is_binary(sample: Sample) -> bool:
    model = sample.model
    one_trial = isinstance(model.family, Events) and model.rows(sample.frame).trials.max() <= 1
    return bool(one_trial) or len(model.categories) == 2


def _has_few_values(sample: Sample) -> str:
    """What the outcome then is."""
    if _is_binary(sample):
        return "a binary outcome"
    return "categories" if sample.model.categories else ""


def _zeros_along(is_zero: Array, chances: Array, codes: Array) -> tuple[float, float, float]:
    """The p-value of Pearson's test over the bins, and the observed and the expected share of zeros
    in the bin that fits worst. `chances` are observations by draws."""
    sizes, observed = np.bincount(codes), np.bincount(codes, is_zero)
    expected, variance = (
        pd.DataFrame(each).groupby(codes).sum().to_numpy()
        for each in (chances, chances * (1 - chances))
    )
    if (used := np.median(variance, axis=1) >= _LEAST_VARIANCE).sum() < 2:
        return 1.0, 0.0, 0.0
    squares = (observed[:, None] - expected) ** 2 / (variance + 0.25) * used[:, None]
    worst = np.argmax(np.median(squares, axis=1))
    chance = special.chdtrc(used.sum(), np.median(squares.sum(axis=0)))
    return chance, observed[worst] / sizes[worst], np.median(expected[worst]) / sizes[worst]


def _zeros_of_a_measurement(y: Array) -> Finding:
    """Rounding makes ties too, so zero must be an end of the range, and far the commonest value."""
    count, others = np.sum(y == 0), np.unique(y[y != 0], return_counts=True)[1]
    at_an_end = count and (y.min() == 0 or y.max() == 0)
    if at_an_end and count >= max(5, 0.05 * len(y), 3 * others.max(initial=0)):
        return Finding(
            False,
            f"{count / len(y):.1%} of the outcomes are exactly zero, which this family cannot "
            "give. Try family='hurdle_gamma' or 'hurdle_lognormal', or left_censored if a zero "
            "means too small to measure.",
        )
    return Finding(True, "The outcomes do not pile up at zero.")


def _change_of_spread(residuals: Array, codes: Array) -> tuple[float, float]:
    """The p-value of an analysis of variance of the residuals' sizes, as ranks under the normal,
    and the ratio of the root mean squares in the widest and the narrowest bin, the later first."""
    counts = np.bincount(codes)
    used = np.flatnonzero(counts >= _LEAST_IN_A_BIN)
    if not 2 <= len(used) <= MOST_PREDICTORS:
        return 1.0, 1.0
    members = [residuals[codes == code] for code in used]
    sizes = [special.ndtr(np.abs(each)) for each in members]
    pooled = np.vstack(sizes)
    within = sum(len(each) * each.var(axis=0) for each in sizes)
    df = len(used) - 1, len(pooled) - len(used)
    F = (len(pooled) * pooled.var(axis=0) - within) / df[0] / np.maximum(within / df[1], 1e-300)
    widths = [np.sqrt(np.mean(each**2)) for each in members]
    earlier, later = sorted([np.argmin(widths), np.argmax(widths)])
    return float(special.fdtrc(*df, np.median(F))), widths[later] / widths[earlier]
