"""Regression lines for each level of a category, of a grouping factor, or of the outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from stanreg._plots.lines import Points, draw_points, keep_data_in_view, name_categories
from stanreg._plots.style import BLUE, GREY, PALETTE, RED, caption, draw_band, panel, plain
from stanreg._post.predict.lines import LevelLines
from stanreg._types import Array

MOST_COLOURED = len(PALETTE)
_CATEGORY_WIDTH = 0.8
_LEGEND_ROWS = 14


def plot_level_lines(
    levels: Sequence[LevelLines],
    overall: pd.Series | None,
    points: Points | None,
    categories: pd.Index | None,
    names: tuple[str, str, str],
    notes: Sequence[str],
    ax: Axes | None = None,
    colours: Sequence[str] = PALETTE,
) -> Axes:
    """A few levels get a colour each and their draws. Many get thin lines for their means.

    `overall` is the typical group's mean line, `categories` are the predictor's if it has any,
    and `names` are of the predictor, the outcome and the split.
    """
    ax, few = panel(ax, (7.2, 4.2)), len(levels) <= len(colours)
    slot = _CATEGORY_WIDTH / len(levels) if few else 0.0

    def place(values: Any, level: Any = 0) -> Array:
        """Along the axis. Within a category, a few levels stand side by side."""
        if categories is None:
            return np.asarray(values, float)
        return categories.get_indexer(values) + slot * (level - (len(levels) - 1) / 2)

    if points is not None:
        x = place(points.x, points.level)
        if categories is not None:
            x = x + np.random.default_rng(0).uniform(-1, 1, len(x)) * (0.3 * slot or 0.1)
        of_points = np.array(colours)[points.level] if few else np.full(len(x), GREY)
        notes = [*notes, *draw_points(ax, x, points, of_points)]
    if few:
        handles = [
            _draw_level(
                ax, each, place(each.grid, order), colours[order], 0 if categories is None else slot
            )
            for order, each in enumerate(levels)
        ]
        title = plain(names[2], 24)
        ax.legend(
            handles,
            [plain(each.label, 24) for each in levels],
            title=title,
            frameon=False,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=-(-len(levels) // _LEGEND_ROWS),
        )
    else:
        pieces = [np.column_stack([place(each.grid), each.mean]) for each in levels]
        fade = float(np.clip(30 / len(levels), 0.25, 0.7))
        ax.add_collection(LineCollection(pieces, colors=BLUE, alpha=fade, linewidths=0.8))
        label = f"Posterior mean for each level of {plain(names[2], 20)}"
        handles = [Line2D([], [], color=BLUE, linewidth=0.8, label=label)]
        if overall is not None:
            x = place(overall.index)
            handles += ax.plot(x, overall, color=RED, linewidth=2, label="Typical group", zorder=3)
        ax.legend(
            handles=handles, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2
        )
    if categories is not None:
        name_categories(ax, categories)
    ax.autoscale_view()
    notes = [*notes, *keep_data_in_view(ax, points, [each.draws for each in levels])]
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1], 40))
    if notes:
        caption(ax, ". ".join(notes))
    return ax


def _draw_level(ax: Axes, level: LevelLines, x: Array, colour: str, slot: float) -> Line2D:
    """Nothing lies between two categories, so each gets short lines in a `slot` of its own."""

    def pieces(values: Array) -> list[Array]:
        if not slot:
            return [np.column_stack([x, values])]
        ends = 0.45 * slot * np.array([-1, 1])
        return [np.column_stack([at + ends, [v, v]]) for at, v in zip(x, values, strict=True)]

    drawn = [piece for values in level.draws for piece in pieces(values)]
    fade = float(np.clip(6 / len(level.draws), 0.02, 0.4))
    if level.band is None:
        ax.add_collection(LineCollection(drawn, colors=colour, alpha=fade, linewidths=0.7))
    else:
        draw_band(ax, x, level.band, colour, 0.45 * slot)
        ax.use_sticky_edges = False
    ax.add_collection(LineCollection(pieces(level.mean), colors=colour, linewidths=2.2, zorder=3))
    return Line2D([], [], color=colour, linewidth=2.2)
