"""The posterior predictive check: observed outcomes against simulated ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stanreg._plots.lines import name_categories
from stanreg._plots.style import BLUE, ORANGE, SKY, caption, legend_above, panel, plain
from stanreg._types import Array

_MOST_BARS = 30


def plot_ppc(
    observed: Array,
    simulated: Array,
    outcome: str,
    discrete: bool,
    zeros_apart: bool,
    levels: Sequence[str] | None,
    ax: Axes | None = None,
) -> Axes:
    """`simulated` is data sets by rows. Every data set is binned alike."""
    ax, notes = panel(ax), []
    edges = np.arange(len(levels) + 1) - 0.5 if levels else _edges(observed, simulated, discrete)
    width = edges[1] - edges[0]
    zeros_apart = zeros_apart and edges[0] < width and not (discrete and width == 1)
    if zeros_apart:  # their bar stands to the left of those of the positive values
        start = 0.5 * discrete
        edges = start + width * np.arange(-1, np.ceil((edges[-1] - start) / width) + 1)
        observed, simulated = (
            np.where(y == 0, start - width / 2, y) for y in (observed, simulated)
        )
    middles = (edges[1:] + edges[:-1]) / 2

    def shares(values: Array) -> Array:
        return np.histogram(values, edges)[0] / len(values)

    bars = ax.bar(middles, shares(observed), 0.9 * width, color=SKY, alpha=0.45, label="Observed")
    lower, middle, upper = np.quantile([shares(y) for y in simulated], [0.05, 0.5, 0.95], axis=0)
    label = f"{len(simulated)} data sets simulated from the fit: median, 90%"
    spread = [middle - lower, upper - middle]
    ax.errorbar(middles, middle, spread, fmt="o", markersize=3.5, color=BLUE, label=label)
    if levels:
        name_categories(ax, pd.Index(levels))
    elif discrete:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=plain(outcome), ylabel="Share of rows")
    legend_above(ax)
    if zeros_apart:
        bars[0].set(facecolor=ORANGE, hatch="//", edgecolor="white")
        notes.append("The hatched bar is the exact zeros")
    if len(outside := observed[(observed < edges[0]) | (observed > edges[-1])]):
        farthest = outside[np.argmax(np.abs(outside - middles.mean()))]
        notes.append(
            f"Not shown: {len(outside):,} of {len(observed):,} rows, out to {farthest:.4g}"
        )
    if notes:
        caption(ax, ". ".join(notes))
    return ax


def _edges(observed: Array, simulated: Array, discrete: bool) -> Array:
    """Of equally wide bins. Wild values in the far tails would squeeze all else into one."""
    seen, expected = np.quantile(observed, [0.005, 0.995]), np.quantile(simulated, [0.005, 0.995])
    span = np.ptp(np.quantile(observed, [0.1, 0.9])) or np.ptp(seen) or 1
    low = max(min(seen[0], expected[0]), np.median(observed) - 4 * span)
    high = min(max(seen[1], expected[1]), np.median(observed) + 4 * span)
    if not discrete:
        n_bins = int(np.clip(len(observed) ** 0.5, 8, _MOST_BARS))
        return np.linspace(low, high if high > low else low + span, n_bins + 1)
    low, high = np.floor(low), max(np.ceil(high), 1)
    width = np.ceil((high - low + 1) / _MOST_BARS)
    return np.arange(low, high + width + 1, width) - 0.5


def plot_censored_ppc(
    values: Array, observed: Array, simulated: Array, outcome: str, ax: Axes | None = None
) -> Axes:
    """The `observed` distribution function at `values`, beside that of each simulated data set."""
    ax = panel(ax)
    for each in np.sort(simulated, axis=1):
        shares = np.searchsorted(each, values, side="right") / len(each)
        (line,) = ax.step(values, shares, where="post", color=SKY, alpha=0.35, linewidth=0.8)
    line.set_label(f"{len(simulated)} data sets simulated from the fit")
    label = "Observed, allowing for censoring"
    ax.step(values, observed, where="post", color=BLUE, linewidth=1.8, label=label)
    ax.set(xlabel=plain(outcome), ylabel="Share at or below", ylim=(-0.02, 1.02))
    legend_above(ax)
    return ax
