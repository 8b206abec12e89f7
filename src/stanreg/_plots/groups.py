"""Group-level effects in order of size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stanreg._errors import ArgumentError
from stanreg._plots.style import BLUE, GREY, SKY, panels, plain

_MOST_NAMED = 40  # levels on an axis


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
