"""Answers along a number, as curves with bands, or across a factor's levels, as joined points."""

import textwrap

import pandas as pd
from matplotlib.axes import Axes

from stanreg._plots import style
from stanreg._plots.lines import name_categories


def plot_curves(
    table: pd.DataFrame,
    is_number: bool,
    names: tuple[str, str, str],
    note: str,
    no_effect: float | None,
    ax: Axes | None = None,
) -> Axes:
    """`table` has `x`, `series`, `mean`, `lower` and `upper`. `names` are of the two axes and of
    the series."""
    ax, series = style.panel(ax, (7.0, 4.2)), dict(list(table.groupby("series", sort=False)))
    levels, colours = pd.Index(table["x"].unique()), style.colours(len(series))
    if no_effect is not None:
        ax.axhline(no_effect, color=style.GREY, linewidth=0.8, linestyle=":")
    for order, (label, rows) in enumerate(series.items()):
        colour, rows = colours[order], rows.sort_values("x") if is_number else rows
        ends, x = rows[["lower", "upper"]].to_numpy().T, rows["x"].to_numpy()
        if is_number:
            style.draw_band(ax, x := x.astype(float), ends, colour)
        else:
            x = levels.get_indexer(x) + (order - (len(series) - 1) / 2) * min(
                0.08, 0.6 / len(series)
            )
            ax.vlines(x, *ends, color=colour, linewidth=1.6)
        marker = "osD^vP"[order % 6] if not is_number or len(x) < 8 else ""
        ax.plot(
            x,
            rows["mean"],
            color=colour,
            marker=marker,
            markersize=5,
            linewidth=1.8 if is_number else 1.1,
            label=style.plain(label, 32),
        )
    if not is_number:
        name_categories(ax, levels)
        ax.set_xlim(-0.4, len(levels) - 0.6)
    if len(series) > 1:
        ax.legend(
            title=style.plain(names[2], 32) or None,
            frameon=False,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
        )
    ax.set(xlabel=style.plain(names[0]), ylabel=textwrap.fill(style.plain(names[1], 120), 42))
    style.caption(ax, note)
    return ax


def plot_selection(table: pd.DataFrame, size: int, ax: Axes | None = None) -> Axes:
    ax = style.panel(ax, (7.0, 4.6))
    ax.axhline(0, color=style.GREY, linewidth=0.8, linestyle=":")
    ax.errorbar(
        table.index,
        table["elpd_diff"],
        table["se_diff"],
        color=style.BLUE,
        marker="o",
        markersize=4,
        linewidth=1.2,
    )
    ax.plot(size, table["elpd_diff"][size], "o", color=style.RED, markersize=9, zorder=3)
    ax.set_xticks(
        table.index,
        [style.plain(term or "none", 24) for term in table["term"]],
        rotation=90 * (len(table) > 7),
    )
    ax.set(xlabel="The term that enters", ylabel="elpd, less the whole model's")
    style.caption(ax, "Bars are one standard error. The large point is the size that suffices")
    return ax
