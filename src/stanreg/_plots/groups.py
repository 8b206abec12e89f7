"""Group-level effects in order of size, and each level's regression lines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from stanreg._errors import ArgumentError
from stanreg._plots.lines import is_absurd, name_categories, note_on_absurd
from stanreg._plots.style import BLUE, GREY, PALETTE, RED, SKY, caption, panel, panels, plain
from stanreg._post.lines import LevelLines
from stanreg._types import Array

MOST_COLOURED = len(PALETTE)
_MOST_NAMED = 40  # levels on an axis
_CATEGORY_WIDTH = 0.8


def plot_groups(
    tables: Mapping[str, pd.DataFrame], factor: str, prob: float, ax: Axes | None = None
) -> Any:
    """A panel for each term, whose table has `mean`, `lower` and `upper` by level."""
    if ax is not None and len(tables) > 1:
        raise ArgumentError(f"ax holds one panel, and {factor!r} needs {len(tables)}.")
    n_levels = len(next(iter(tables.values())))
    named = n_levels <= _MOST_NAMED
    size = 6.4 if len(tables) == 1 else 3.8, max(1.3 + 0.19 * n_levels, 2.6) if named else 4.0
    axes = panels(len(tables), 2 if len(tables) == 4 else 3, size) if ax is None else [ax]
    for each, (term, table) in zip(axes, tables.items(), strict=True):
        table, rank = table.sort_values("mean"), np.arange(1, n_levels + 1)
        each.axvline(0, color=GREY, linewidth=0.8, linestyle=":", zorder=3)
        if named:
            each.hlines(rank, table["lower"], table["upper"], color=BLUE, linewidth=1.6)
            each.plot(table["mean"], rank, "o", color=BLUE, markersize=4)
            each.set_yticks(rank, [plain(level, 20) for level in table.index])
            each.set(ylim=(0.4, n_levels + 0.6), ylabel=plain(factor, 28))
        else:  # the intervals thin out, so that they show as a band
            width = float(np.clip(150 / n_levels, 0.1, 1.6))
            each.hlines(rank, table["lower"], table["upper"], color=SKY, linewidth=width)
            each.plot(table["mean"], rank, ".", color=BLUE, markersize=2 + width)
            each.set_ylabel(f"Rank among {n_levels:,} levels of {plain(factor, 20)}")
        each.set_title(plain(term, 32), size="medium")
        each.set_xlabel(f"Deviation, with its {100 * prob:g}% interval")
    return axes[0] if len(axes) == 1 else axes


def plot_level_lines(
    levels: Sequence[LevelLines],
    overall: pd.Series | None,
    points: tuple[pd.Series, Array, Array] | None,
    categories: pd.Index | None,
    names: tuple[str, str, str],
    notes: Sequence[str],
    ax: Axes | None = None,
) -> Axes:
    """A few levels get a colour each and their draws. Many get thin lines for their means.

    `overall` is the typical group's mean line, `points` are the rows' x, y and level, `categories`
    are the predictor's if it has any, and `names` are of the predictor, the outcome and the split.
    """
    ax, few = panel(ax, (7.2, 4.2)), len(levels) <= MOST_COLOURED
    slot = _CATEGORY_WIDTH / len(levels) if few else 0.0

    def place(values: Any, level: Any = 0) -> Array:
        """Along the axis. Within a category, a few levels stand side by side."""
        if categories is None:
            return np.asarray(values, float)
        return categories.get_indexer(values) + slot * (level - (len(levels) - 1) / 2)

    if points is not None:
        kept = ~is_absurd(points[1])
        notes = [*notes, *note_on_absurd(~kept)]
        x, y, level = (np.asarray(part)[kept] for part in points)
        x = place(x, level)
        if categories is not None:
            x = x + np.random.default_rng(0).uniform(-1, 1, len(x)) * (0.3 * slot or 0.1)
        colours = np.array(PALETTE)[level] if few else GREY
        ax.scatter(x, y, 12, colours, alpha=0.5 if len(x) < 1000 else 0.2, linewidths=0)
    if few:
        handles = [
            _draw_level(
                ax, each, place(each.grid, order), PALETTE[order], 0 if categories is None else slot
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
    ax.add_collection(LineCollection(drawn, colors=colour, alpha=fade, linewidths=0.7))
    ax.add_collection(LineCollection(pieces(level.mean), colors=colour, linewidths=2.2, zorder=3))
    return Line2D([], [], color=colour, linewidth=2.2)
