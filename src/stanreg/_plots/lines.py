"""Regression lines, one per draw, over the data."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from stanreg._plots.style import BLUE, GREY, RED, panel, plain
from stanreg._types import Array


def plot_lines(
    curves: pd.DataFrame,
    shown: Array,
    points: tuple[pd.Series, Array] | None,
    outcome: str,
    ax: Axes | None = None,
) -> Axes:
    """`curves` is draws by grid values. The `shown` ones are drawn, and the mean of all."""
    ax, grid, values = panel(ax), curves.columns, curves.to_numpy()
    numeric = grid.dtype.kind in "iuf"
    x = grid.to_numpy(float) if numeric else np.arange(len(grid), dtype=float)
    handles = []
    if points is not None:
        at = points[0].to_numpy()
        if not numeric:
            at = grid.get_indexer(at) + np.random.default_rng(0).uniform(-0.18, 0.18, len(at))
        alpha = 0.5 if len(at) < 1000 else 0.2
        handles.append(ax.scatter(at, points[1], 12, GREY, alpha=alpha, linewidths=0, label="Data"))
    if numeric:
        pieces = [np.column_stack([x, values[draw]]) for draw in shown]
        ax.plot(x, values.mean(axis=0), color=RED, linewidth=1.6, zorder=3)
    else:  # nothing lies between two categories, so each gets its own short lines
        ends = np.array([-0.3, 0.3])
        pieces = [
            np.column_stack([i + ends, [v, v]]) for d in shown for i, v in enumerate(values[d])
        ]
        ax.hlines(values.mean(axis=0), x - 0.3, x + 0.3, color=RED, linewidth=1.6, zorder=3)
        crowded = len(grid) * max(len(str(level)) for level in grid) > 60
        ax.set_xticks(x, [plain(level, 20) for level in grid], rotation=90 * crowded)
    fade = float(np.clip(12 / len(shown), 0.02, 0.6))
    ax.add_collection(LineCollection(pieces, colors=BLUE, alpha=fade, linewidths=0.8))
    ax.autoscale_view()
    handles += [
        Line2D([], [], color=BLUE, linewidth=0.8, label=f"{len(shown)} posterior draws"),  # type: ignore[list-item]
        Line2D([], [], color=RED, linewidth=1.6, label="Posterior mean"),  # type: ignore[list-item]
    ]
    ax.legend(handles=handles, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.set(xlabel=plain(grid.name), ylabel=plain(outcome, 40))
    return ax
