"""The posterior predictive check: observed outcomes against simulated ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stanreg._plots.lines import name_categories
from stanreg._plots.style import BLUE, SKY, caption, panel, plain
from stanreg._types import Array

_MOST_BARS = 30


def plot_ppc(
    observed: Array,
    simulated: Array,
    outcome: str,
    discrete: bool,
    levels: Sequence[str] | None,
    ax: Axes | None = None,
) -> Axes:
    """`simulated` is data sets by rows. Every data set is binned alike."""
    ax = panel(ax)
    # Wild values in the far tails would squeeze everything else into one bin.
    seen, expected = np.quantile(observed, [0.005, 0.995]), np.quantile(simulated, [0.005, 0.995])
    span = np.ptp(np.quantile(observed, [0.1, 0.9])) or np.ptp(seen) or 1
    low = max(min(seen[0], expected[0]), np.median(observed) - 4 * span)
    high = min(max(seen[1], expected[1]), np.median(observed) + 4 * span)
    if levels:
        edges = np.arange(len(levels) + 1) - 0.5
    elif discrete:
        low, high = np.floor(low), max(np.ceil(high), 1)
        width = np.ceil((high - low + 1) / _MOST_BARS)
        edges = np.arange(low, high + width + 1, width) - 0.5
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        edges = np.linspace(low, high, int(np.clip(len(observed) ** 0.5, 8, _MOST_BARS)) + 1)
    middles = (edges[1:] + edges[:-1]) / 2

    def shares(values: Array) -> Array:
        return np.histogram(values, edges)[0] / len(values)

    replicated = np.array([shares(values) for values in simulated])
    label = f"{len(simulated)} data sets simulated from the fit"
    bars = {"color": SKY, "alpha": 0.45, "width": 0.9 * np.diff(edges), "label": "Observed"}
    ax.bar(middles, shares(observed), **bars)  # type: ignore[arg-type]
    lower, middle, upper = np.quantile(replicated, [0.05, 0.5, 0.95], axis=0)
    spread = [middle - lower, upper - middle]
    ax.errorbar(
        middles, middle, spread, fmt="o", markersize=3.5, color=BLUE, label=f"{label}: median, 90%"
    )
    if levels:
        name_categories(ax, pd.Index(levels))
    ax.set(xlabel=plain(outcome), ylabel="Share of rows")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
    if len(outside := observed[(observed < edges[0]) | (observed > edges[-1])]):
        farthest = outside[np.argmax(np.abs(outside - middles.mean()))]
        caption(ax, f"Not shown: {len(outside):,} of {len(observed):,} rows, out to {farthest:.4g}")
    return ax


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
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
    return ax
