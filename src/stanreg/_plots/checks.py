"""Figures that check a fit: its residuals, its calibration, and a statistic of its outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from stanreg._plots.lines import name_categories
from stanreg._plots.style import BLUE, GREY, RED, SKY, caption, colours, legend_above, panel, plain
from stanreg._types import Array


def plot_residuals(x: pd.Series, residuals: Array, bins: Array, ax: Axes | None = None) -> Axes:
    """With each bin's mean, and the 95% interval of that mean."""
    ax, is_category = panel(ax), not pd.api.types.is_numeric_dtype(x)
    at = bins.astype(float) if is_category else x.to_numpy(float)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(at)) * is_category
    ax.axhline(0, color=GREY, linewidth=0.8)
    for level in (-1.96, 1.96):
        ax.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
    alpha = 0.5 if len(at) < 1000 else 0.2
    ax.scatter(at + jitter, residuals, 12, BLUE, alpha=alpha, linewidths=0, label="Observations")
    table = pd.DataFrame({"x": at, "r": residuals}).groupby(bins).agg(["mean", "sem"])
    look: dict[str, Any] = {
        "color": RED,
        "marker": "o",
        "markersize": 4,
        "linestyle": "none" if is_category else "-",
    }
    label = "Mean of a bin, with its 95% interval"
    ax.errorbar(
        table["x", "mean"], table["r", "mean"], 1.96 * table["r", "sem"], label=label, **look
    )
    if is_category:
        name_categories(ax, pd.Index(x.groupby(bins).first()))
    ax.set(xlabel=plain(x.name), ylabel="Quantile residual")
    legend_above(ax)
    caption(
        ax, "If the model suits, the means are near zero and 95% of points are between the dots"
    )
    return ax


def plot_normal_quantiles(residuals: Array, ax: Axes) -> Axes:
    """With the band that holds each point 95 times in 100 if the model suits."""
    rank, n = np.arange(1, len(residuals) + 1), len(residuals)
    lower, middle, upper = (
        special.ndtri(special.betaincinv(rank, n + 1 - rank, p)) for p in (0.025, 0.5, 0.975)
    )
    ax.fill_between(middle, lower, upper, color=SKY, alpha=0.35, linewidth=0, label="95% band")
    ax.scatter(middle, np.sort(residuals), 12, BLUE, linewidths=0, label="Observations")
    ax.set(xlabel="Normal quantile", ylabel="Quantile residual, in order")
    legend_above(ax)
    return ax


def plot_calibration(
    tables: Mapping[str, pd.DataFrame], outcome: str, ax: Axes | None = None
) -> Axes:
    """Each table has, by bin, the mean `predicted` and the `observed` share with its `lower` and
    `upper` ends."""
    ax, single = panel(ax, (5.6, 4.8)), len(tables) == 1
    for (name, table), colour in zip(tables.items(), colours(len(tables)), strict=True):
        errors = [table["observed"] - table["lower"], table["upper"] - table["observed"]]
        look: dict[str, Any] = {
            "color": colour,
            "marker": "o",
            "markersize": 4,
            "linestyle": "none",
            "elinewidth": 1,
        }
        ax.errorbar(table["predicted"], table["observed"], errors, label=plain(name, 24), **look)
    ends = pd.concat(tables.values())
    low, high = ends.min(axis=None), ends.max(axis=None)
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.set(xlabel="Predicted probability", ylabel=plain(f"Observed share of {outcome}"))
    if not single:
        legend_above(ax, min(len(tables), 5))
    caption(ax, "Rows are binned by their prediction. Most 95% intervals should cross the diagonal")
    return ax


def plot_statistic(observed: float, simulated: Array, label: str, ax: Axes | None = None) -> Axes:
    """A statistic of the data, against its values in simulated data sets."""
    ax, simulated = panel(ax), simulated[np.isfinite(simulated)]
    low, high = np.quantile(simulated, [0.005, 0.995])
    distinct = np.unique(np.clip(simulated, low, high))
    step = (
        np.diff(distinct).min() if len(distinct) > 1 else max(abs(low - observed), abs(low), 1) / 50
    )
    width = step * np.ceil(
        (high - low) / step / 30 + 1e-9
    )  # so that every bar spans as many values
    edges = np.arange(low - step / 2, high + width, width)
    name = f"{len(simulated):,} data sets simulated from the fit"
    ax.hist(
        np.clip(simulated, low, high), edges.tolist(), color=SKY, alpha=0.6, rwidth=0.92, label=name
    )
    ax.axvline(observed, color=RED, linewidth=2, label="Observed")
    ax.set(xlabel=plain(label), ylabel="Data sets")
    legend_above(ax)
    caption(
        ax,
        f"{np.mean(simulated >= observed):.0%} of the simulated values reach the observed one",
    )
    return ax


def plot_statistic_by(
    observed: pd.Series, simulated: Array, label: str, ax: Axes | None = None
) -> Axes:
    """The same within each level. `simulated` is data sets by levels."""
    ax, x = panel(ax), np.arange(len(observed))
    lower, middle, upper = np.nanquantile(simulated, [0.05, 0.5, 0.95], axis=0)
    name = "Simulated from the fit: median, 90%"
    ax.errorbar(
        x, middle, [middle - lower, upper - middle], fmt="o", markersize=3.5, color=BLUE, label=name
    )
    ax.plot(x, observed, "D", color=RED, markersize=5, label="Observed", zorder=3)
    name_categories(ax, observed.index)
    ax.set(xlabel=plain(observed.index.name), ylabel=plain(label), xlim=(-0.6, len(x) - 0.4))
    legend_above(ax)
    return ax
