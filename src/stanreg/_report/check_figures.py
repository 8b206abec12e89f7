"""The figures that set a fit against its data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from stanreg._draws.distribution import turnbull
from stanreg._errors import ArgumentError, ModelError, check_choice, check_integer, suggestion
from stanreg._families.amounts import Amounts
from stanreg._families.events import Events
from stanreg._plots import checks, style, ticks
from stanreg._plots.ppc import plot_censored_ppc, plot_ppc
from stanreg._plots.survival import plot_survival
from stanreg._post.checks.residuals import Sample, bins, expected_outcomes, quantile_residuals
from stanreg._post.checks.survival_curves import SurvivalCurve
from stanreg._post.fitted import Fitted
from stanreg._post.predict import prediction
from stanreg._post.predict.scales import Scale
from stanreg._report import describe
from stanreg._report.figures import PLOTTED_ROWS
from stanreg._types import Array, Rng

Statistic: TypeAlias = Callable[[Array], Any]

_STATISTICS: dict[str, tuple[str, Statistic]] = {
    "mean": ("Mean", np.mean),
    "median": ("Median", np.median),
    "sd": ("Standard deviation", lambda y: np.std(y, ddof=1) if len(y) > 1 else np.nan),
    "min": ("Least value", np.min),
    "max": ("Greatest value", np.max),
    "zeros": ("Share of zeros", lambda y: np.mean(y == 0)),
}
_MOST_PANELS, _MOST_LEVELS, _QUANTILE_BINS = 12, 60, 4
_CALIBRATED_ROWS, _DRAWS_FOR_A_MEDIAN, _DRAWS_FOR_A_BAND = 100_000, 101, 1000


def predictive_check(
    fitted: Fitted,
    rng: Rng,
    n: int | None = None,
    stat: str | Statistic | None = None,
    by: str | None = None,
    ax: Any = None,
) -> Any:
    model, outcome = fitted.model, fitted.model.design.outcome
    if stat is None and (model.design.roles.entry or model.family.horizon < np.inf):
        return survival(fitted, by, 0.95, ax)  # no whole outcomes can be simulated for those rows
    sample = Sample.of(fitted, PLOTTED_ROWS, (50 if stat is None else 500) if n is None else n)
    simulated = prediction.predict_draws(
        Scale(model, sample.draws), sample.frame, "observation", rng
    )
    rows = model.rows(sample.frame)
    if outcomes := model.design.outcomes:
        if by not in (None, outcomes.column):
            raise ArgumentError("Several outcomes are compared each on its own, so leave by out.")
        by = outcomes.column
    levels = (
        None
        if by is None
        else _levels(sample, by, _MOST_PANELS if stat is None and not outcomes else _MOST_LEVELS)
    )
    if stat is not None:
        if rows.censored is not None or model.is_survival:
            raise ModelError(
                "A statistic of censored outcomes cannot be compared with that of simulated ones, "
                "which are all known. Leave stat out, or use plot_residuals."
            )
        observed, simulated = (prediction.as_recorded(model, y) for y in (rows.y, simulated))
        return _of_statistic(observed, simulated, stat, outcome.name, levels, by, ax)

    def draw(some: Any, panel: Any) -> Any:
        if rows.censored is None:
            zeros = bool(model.family.is_probability(np.zeros(1))[0])
            kind = model.family.discrete, zeros, outcome.levels
            return plot_ppc(rows.y[some], simulated[:, some], outcome.name, *kind, panel)
        estimate = turnbull(
            rows.y[some], rows.censored[some], None if rows.upper is None else rows.upper[some]
        )
        return plot_censored_ppc(*estimate, simulated[:, some], outcome.name, panel)

    if levels is None:
        return draw(slice(None), ax)
    if ax is not None:
        raise ArgumentError(f"ax holds one panel, and {by!r} needs {len(levels)}.")
    axes = style.panels(len(levels), 2 if len(levels) in (2, 4) else 3, (4.6, 3.2))
    for panel, (label, some) in zip(axes, levels.items(), strict=True):
        draw(some, panel).set_title(style.plain(f"{by}: {label}"), size="medium")
        if outcomes:
            panel.set(title="", xlabel=style.plain(label))
    style.share_legend(axes)
    return axes


def survival(fitted: Fitted, by: str | None, prob: float = 0.95, ax: Any = None) -> Any:
    model = fitted.model
    if not model.family.censorable or model.residuals:
        raise ModelError(
            "Survival curves are for a continuous outcome, with independent residuals."
        )
    sample = Sample.of(fitted, _CALIBRATED_ROWS, _DRAWS_FOR_A_BAND)
    rows, levels = (
        model.rows(sample.frame),
        {"": np.arange(len(sample.frame))} if by is None else _levels(sample, by, _MOST_PANELS),
    )
    origin = 0.0 if isinstance(model.family, Amounts) else rows.y.min()
    if rows.entry is not None:
        origin = origin if np.isnan(rows.entry).any() else rows.entry.min()
    curves = {
        label: SurvivalCurve.of(replace(sample, frame=sample.frame.iloc[some]), origin, prob)
        for label, some in levels.items()
    }
    return plot_survival(curves, model.design.outcome.name, by, prob, ax)


def residuals(fitted: Fitted, predictor: str | None, rng: Rng, ax: Any = None) -> Any:
    """Along a predictor, or else along the expected outcome and beside their normal quantiles."""
    sample = Sample.of(fitted, PLOTTED_ROWS, _DRAWS_FOR_A_MEDIAN)
    scores = quantile_residuals(sample, rng)
    # A discrete outcome's residual has a random part, which an average over draws would shrink.
    is_random = fitted.model.family.is_probability(fitted.model.rows(sample.frame).y).any()
    scores = (
        scores[:, 0]
        if is_random or fitted.model.design.roles.censoring
        else np.median(scores, axis=1)
    )
    x = _expected(sample) if predictor is None else _column(sample, predictor)
    x = x.reset_index(drop=True)
    codes = bins(x, int(np.clip(len(x) ** 0.5 / 2, 3, 15)))
    if predictor is not None or ax is not None:
        ax = checks.plot_residuals(x, scores, codes, ax)
        if x.dtype.kind == "f":
            ticks.mark(ax.xaxis, fitted.model.design.calendars.get(predictor or ""))
        return ax
    axes = style.panels(2, 2, (5.6, 4.0))
    checks.plot_residuals(x, scores, codes, axes[0])
    checks.plot_normal_quantiles(scores, axes[1])
    return axes


def _expected(sample: Sample) -> pd.Series:
    model, expected = sample.model, expected_outcomes(sample)
    if model.categories:
        ranks = np.arange(1, len(expected) + 1)
        return pd.Series(ranks @ expected, name="Expected category, counted from 1")
    name = describe.expected_outcome(Scale(model, sample.draws))
    return pd.Series(expected, name=name if model.event else f"Expected {name}")


def has_probabilities(fitted: Fitted) -> bool:
    return isinstance(fitted.model.family, Events) or bool(fitted.model.categories)


def calibration(fitted: Fitted, n_bins: int | None = None, ax: Any = None) -> Any:
    model, name = fitted.model, fitted.model.design.outcome.name
    if not has_probabilities(fitted):
        raise ModelError(
            f"Calibration is for predicted probabilities, which family {model.family.name!r} does "
            "not give. Use plot_ppc or plot_residuals."
        )
    sample = Sample.of(fitted, _CALIBRATED_ROWS, _DRAWS_FOR_A_MEDIAN)
    rows, predicted = model.rows(sample.frame), expected_outcomes(sample)
    if n_bins is None:
        n_bins = int(np.clip(rows.trials.sum() ** 0.5 / 3, 3, 10))
    n_bins = check_integer("bins", n_bins, 2, 100)
    if not model.categories:
        table = _binned_shares(predicted, rows.y, rows.trials, n_bins)
        return checks.plot_calibration(
            {name: table}, f"{name} = {model.event}" if model.event else name, ax
        )
    tables = {
        category: _binned_shares(predicted[k], rows.y == k, rows.trials, n_bins)
        for k, category in enumerate(model.categories)
    }
    return checks.plot_calibration(tables, "the category", ax)


def _binned_shares(predicted: Array, events: Array, trials: Array, n_bins: int) -> pd.DataFrame:
    """With Jeffreys's intervals."""
    codes = bins(predicted, n_bins)
    expected, seen, total = (
        np.bincount(codes, each) for each in (predicted * trials, events, trials)
    )
    expected, seen, total = (each[total > 0] for each in (expected, seen, total))
    lower, upper = (special.betaincinv(seen + 0.5, total - seen + 0.5, p) for p in (0.025, 0.975))
    share = seen / total
    ends = {"lower": np.minimum(lower, share), "upper": np.maximum(upper, share)}
    return pd.DataFrame({"predicted": expected / total, "observed": share, **ends})


def _of_statistic(
    observed: Array,
    simulated: Array,
    stat: str | Statistic,
    outcome: str,
    levels: dict[str, Array] | None,
    by: str | None,
    ax: Any,
) -> Any:
    if callable(stat):
        name = getattr(stat, "__name__", "Statistic").replace("<lambda>", "Statistic")
        statistic = stat
    else:
        check_choice("statistic", stat, _STATISTICS)
        name, statistic = _STATISTICS[stat]
    parts = [slice(None)] if levels is None else levels.values()
    values = np.array(
        [[float(statistic(y[some])) for some in parts] for y in [observed, *simulated]]
    )
    label = f"{name} of {outcome}".replace("zeros of", "zeros in")
    if levels is None:
        return checks.plot_statistic(values[0, 0], values[1:, 0], label, ax)
    return checks.plot_statistic_by(
        pd.Series(values[0], pd.Index(list(levels), name=by)), values[1:], label, ax
    )


def _levels(sample: Sample, by: str, most: int) -> dict[str, Array]:
    """Each level's observations. A number with many values is cut at its quartiles."""
    column = _column(sample, by)
    is_id = by in sample.model.design.grouping_columns
    many = column.nunique() > _MOST_PANELS and not is_id
    codes = bins(column, _QUANTILE_BINS if many else len(column))
    if codes.max() >= most:
        other = f" With stat, the limit is {_MOST_LEVELS}." if most < _MOST_LEVELS else ""
        raise ArgumentError(
            f"{by!r} has {codes.max() + 1:,} levels, and the figure takes {most}.{other}"
        )
    levels = {}
    for rows in (np.flatnonzero(codes == code) for code in range(codes.max() + 1)):
        values = column.iloc[rows]
        if isinstance(values.iloc[0], str):
            levels[values.iloc[0]] = rows
        else:
            ends = dict.fromkeys(f"{end:.6g}" for end in (values.min(), values.max()))
            levels[" to ".join(ends)] = rows
    return levels


def _column(sample: Sample, name: str) -> pd.Series:
    design = sample.model.design
    known = [*design.predictors, *design.grouping_columns, *design.offset_columns]
    if name not in known:
        raise ArgumentError(f"The model has no predictor {name!r}. {suggestion(name, known)}")
    return sample.frame[name]
