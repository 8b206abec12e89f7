"""Estimates with their intervals, a row per term."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stanreg._plots.style import BLUE, GREY, PALETTE, RED, panel, plain, term_label

_MARKERS = "osD^vP"


def plot_intervals(
    tables: Mapping[str, pd.DataFrame],
    label: str,
    ax: Axes | None = None,
    no_effect: float | None = 0,
) -> Axes:
    """Each table has `estimate`, `lower` and `upper` by term, and its own colour and marker."""
    terms = list(dict.fromkeys(term for table in tables.values() for term in table.index))
    ax = _panel_for(ax, terms, 0.16 + 0.1 * len(tables))
    if no_effect is not None:
        ax.axvline(no_effect, color=GREY, linewidth=0.8, linestyle=":")
    for order, (name, table) in enumerate(tables.items()):
        y = np.array([terms.index(term) for term in table.index])
        y = y + (order - (len(tables) - 1) / 2) * min(0.22, 0.8 / len(tables))
        ax.hlines(y, table["lower"], table["upper"], color=PALETTE[order], linewidth=1.8)
        style = {"marker": _MARKERS[order], "markersize": 5, "linestyle": "none"}
        ax.plot(table["estimate"], y, color=PALETTE[order], label=plain(name, 28), **style)  # type: ignore[arg-type]
    _name_rows(ax, terms)
    ax.set_xlabel(textwrap.fill(plain(label, 120), 52))
    if len(tables) > 1:
        ax.legend(
            frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(len(tables), 3)
        )
    return ax


def plot_vif(vif: pd.Series, high: float, ax: Axes | None = None) -> Axes:
    """Bars of variance inflation. Those above `high` are hatched as well as coloured."""
    ax = _panel_for(ax, list(vif.index), 0.3)
    longest = 1.1 * max([high, *vif[np.isfinite(vif)]])
    bars = ax.barh(range(len(vif)), vif.clip(upper=longest), color=BLUE, height=0.65)
    for bar, value in zip(bars, vif, strict=True):
        if value > high:
            bar.set(facecolor=RED, hatch="//", edgecolor="white")
    ax.bar_label(
        bars,
        [f"{value:.1f}" for value in vif],
        padding=3,
        bbox={"facecolor": "white", "pad": 0.5, "linewidth": 0},
    )
    ax.axvline(high, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    _name_rows(ax, list(vif.index))
    ax.margins(x=0.08)
    ax.set_xlabel(f"Variance inflation factor (hatched: above {high:g})")
    return ax


def _panel_for(ax: Axes | None, terms: list[str], height: float) -> Axes:
    lines = max((term_label(str(term), 36).count("\n") + 1 for term in terms), default=1)
    return panel(ax, (6.4, 1.2 + len(terms) * max(height, 0.2 * lines)))


def _name_rows(ax: Axes, terms: list[str]) -> None:
    ax.set_yticks(range(len(terms)), [term_label(str(term), 36) for term in terms])
    ax.set_ylim(len(terms) - 0.4, -0.6)
    ax.set_ylabel("Term")
