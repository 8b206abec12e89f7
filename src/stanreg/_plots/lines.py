"""Regression lines, one per draw, over the data."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from stanreg._plots.style import BLUE, GREY, RED, caption, panel, plain
from stanreg._types import Array


def plot_lines(
    curves: pd.DataFrame,
    shown: Array,
    points: tuple[pd.Series, Array] | None,
    discrete: bool,
    outcome: str,
    held: str,
    ax: Axes | None = None,
) -> Axes:
    """`curves` is draws by grid values. The `shown` ones are drawn, and the mean of all."""
    ax, grid, values = panel(ax), curves.columns, curves.to_numpy()
    numeric = not discrete
    x = grid.to_numpy(float) if numeric else np.arange(len(grid), dtype=float)
    handles, notes = [], [held] * bool(held)
    if points is not None:
        absurd = is_absurd(points[1])
        notes += note_on_absurd(absurd)
        at, y = points[0].to_numpy()[~absurd], points[1][~absurd]
        if not numeric:
            at = grid.get_indexer(at) + np.random.default_rng(0).uniform(-0.18, 0.18, len(at))
        alpha = 0.5 if len(at) < 1000 else 0.2
        handles.append(ax.scatter(at, y, 12, GREY, alpha=alpha, linewidths=0, label="Data"))
    if numeric:
        pieces = [np.column_stack([x, values[draw]]) for draw in shown]
        ax.plot(x, values.mean(axis=0), color=RED, linewidth=1.6, zorder=3)
    else:  # nothing lies between two categories, so each gets its own short lines
        ends = np.array([-0.3, 0.3])
        pieces = [
            np.column_stack([i + ends, [v, v]]) for d in shown for i, v in enumerate(values[d])
        ]
        ax.hlines(values.mean(axis=0), x - 0.3, x + 0.3, color=RED, linewidth=1.6, zorder=3)
        name_categories(ax, grid)
    fade = float(np.clip(12 / len(shown), 0.02, 0.6))
    ax.add_collection(LineCollection(pieces, colors=BLUE, alpha=fade, linewidths=0.8))
    ax.autoscale_view()
    handles += [
        Line2D([], [], color=BLUE, linewidth=0.8, label=f"{len(shown)} posterior draws"),  # type: ignore[list-item]
        Line2D([], [], color=RED, linewidth=1.6, label="Posterior mean"),  # type: ignore[list-item]
    ]
    ax.legend(handles=handles, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.set(xlabel=plain(grid.name), ylabel=plain(outcome, 40))
    if notes:
        caption(ax, ". ".join(notes))
    return ax


def is_absurd(y: Array) -> Array:
    """The outcomes that would flatten everything else."""
    low, high = np.nanquantile(y, [0.05, 0.95])
    return (np.abs(y - low) > 20 * (high - low)) & (high > low)


def note_on_absurd(absurd: Array) -> list[str]:
    return [f"Too far out to show: {absurd.sum():,} of the rows"] if absurd.any() else []


def name_categories(ax: Axes, categories: pd.Index) -> None:
    x = np.arange(len(categories))
    names = [plain(f"{v:g}" if isinstance(v, float) else v, 40) for v in categories]
    if len(names) <= 6:
        ax.set_xticks(x, [textwrap.fill(name, 62 // len(names)) for name in names])
    else:
        ax.set_xticks(x, names, rotation=90 * (len(names) * max(map(len, names)) > 60))
