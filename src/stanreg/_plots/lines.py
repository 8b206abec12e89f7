"""Regression lines, one per draw, over the data."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from stanreg._plots.style import BLUE, GREY, RED, caption, draw_band, panel, plain
from stanreg._types import Array


@dataclass(frozen=True)
class Points:
    """Rows of the data. A censored one's y is its bound."""

    x: Array
    y: Array
    censored: Array  # -1 on the left, 1 on the right, or 0
    level: Array  # the position of the lines that it belongs to


def plot_lines(
    curves: pd.DataFrame,
    shown: Array,
    points: Points | None,
    discrete: bool,
    outcome: str,
    held: str,
    ax: Axes | None = None,
    band: tuple[str, Array] | None = None,
) -> Axes:
    """`curves` is draws by grid values. The `shown` ones are drawn, and the mean of all.

    A `band`, as its label and its ends, takes the place of the draws.
    """
    ax, grid, values = panel(ax), curves.columns, curves.to_numpy()
    x = np.arange(len(grid), dtype=float) if discrete else grid.to_numpy(float)
    handles: list[Any] = []
    notes = [held] if held else []
    if points is not None:
        at = points.x
        if discrete:
            at = grid.get_indexer(at) + np.random.default_rng(0).uniform(-0.18, 0.18, len(at))
        notes += draw_points(ax, at, points, np.full(len(at), GREY))
        handles.append(Line2D([], [], color=GREY, marker=".", linestyle="none", label="Data"))
    if discrete:  # nothing lies between two categories, so each gets its own short lines
        ends = np.array([-0.3, 0.3])
        pieces = [
            np.column_stack([i + ends, [v, v]]) for d in shown for i, v in enumerate(values[d])
        ]
        ax.hlines(values.mean(axis=0), x - 0.3, x + 0.3, color=RED, linewidth=1.6, zorder=3)
        name_categories(ax, grid)
    else:
        pieces = [np.column_stack([x, values[draw]]) for draw in shown]
        ax.plot(x, values.mean(axis=0), color=RED, linewidth=1.6, zorder=3)
    fade = float(np.clip(12 / len(shown), 0.02, 0.6))
    if band:
        handles.append(draw_band(ax, x, band[1], BLUE, 0.3 * discrete, band[0]))
        ax.use_sticky_edges = False
    else:
        ax.add_collection(LineCollection(pieces, colors=BLUE, alpha=fade, linewidths=0.8))
        handles.append(
            Line2D([], [], color=BLUE, linewidth=0.8, label=f"{len(shown)} posterior draws")
        )
    ax.autoscale_view()
    notes += keep_data_in_view(ax, points, [values])
    handles.append(Line2D([], [], color=RED, linewidth=1.6, label="Posterior mean"))
    ax.legend(handles=handles, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.set(xlabel=plain(grid.name), ylabel=plain(outcome, 40))
    if notes:
        caption(ax, ". ".join(notes))
    return ax


def draw_points(ax: Axes, x: Array, points: Points, colours: Array) -> list[str]:
    """At the places `x`. Returns notes for the caption."""
    absurd, notes = _is_absurd(points.y), []
    alpha = 0.5 if len(x) < 1000 else 0.2
    for side, marker in ((0, "o"), (-1, "v"), (1, "^")):
        if (rows := (points.censored == side) & ~absurd).any():
            size = 18 if side else 12
            ax.scatter(
                x[rows],
                points.y[rows],
                size,
                colours[rows],
                marker=marker,
                alpha=alpha,
                linewidths=0,
            )
    if points.censored.any():
        notes.append("A triangle is a censored row's bound")
    if absurd.any():
        notes.append(f"Too far out to show: {absurd.sum():,} of the rows")
    return notes


def keep_data_in_view(ax: Axes, points: Points | None, draws: Sequence[Array]) -> list[str]:
    """Cut the axis where a few wild lines would flatten the rest. `draws` are by grid values."""
    seen = np.concatenate([np.nanmedian(values, axis=0) for values in draws])
    if points is None:  # the bulk of the draws takes the place of the data
        seen = np.concatenate([np.nanquantile(d, [0.1, 0.9], axis=0).ravel() for d in draws])
    else:
        seen = np.r_[seen, points.y[~_is_absurd(points.y)]]
    low, high = np.nanmin(seen), np.nanmax(seen)
    (bottom, top), span = ax.get_ylim(), high - low
    if not (0 < span < np.inf and top - bottom > 2.5 * span):
        return []
    ax.set_ylim(max(bottom, low - 0.3 * span), min(top, high + 0.3 * span))
    return ["Some lines run out of view"]


def name_categories(ax: Axes, categories: pd.Index) -> None:
    x = np.arange(len(categories))
    names = [plain(f"{v:g}" if isinstance(v, float) else v, 40) for v in categories]
    if len(names) <= 6:
        ax.set_xticks(x, [textwrap.fill(name, 62 // len(names)) for name in names])
    else:
        ax.set_xticks(x, names, rotation=90 * (len(names) * max(map(len, names)) > 60))


def _is_absurd(y: Array) -> Array:
    """The outcomes that would flatten everything else."""
    low, high = np.nanquantile(y, [0.05, 0.95])
    return (np.abs(y - low) > 20 * (high - low)) & (high > low)
