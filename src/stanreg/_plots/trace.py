"""The path of each chain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stanreg._errors import ArgumentError
from stanreg._plots.style import MOST_PANELS, PALETTE, panel, panels, term_label
from stanreg._types import Array


def plot_trace(draws: Mapping[str, Array], diverging: Array | None, ax: Axes | None = None) -> Any:
    """A panel for each array of chains by draws. Returns the axes, or an array of them."""
    if len(draws) > (MOST_PANELS if ax is None else 1):
        raise ArgumentError(f"Name at most {MOST_PANELS} parameters, or one if you pass ax.")
    single = len(draws) == 1
    axes: Any = (
        [panel(ax, (6.4, 3.0))] if single else panels(len(draws), 2 + (len(draws) > 8), (3.8, 2.0))
    )
    for each, (name, chains) in zip(axes, draws.items(), strict=True):
        for number, chain in enumerate(chains):
            colour = PALETTE[number % len(PALETTE)]
            each.plot(chain, color=colour, linewidth=0.5, alpha=0.7, label=f"Chain {number + 1}")
        if diverging is not None and diverging.any():
            at = np.nonzero(diverging)[1]
            each.plot(
                at, 0 * at + 0.03, "k|", transform=each.get_xaxis_transform(), label="Divergence"
            )
        each.set_xlabel("Draw")
        if single:
            each.set_ylabel(term_label(name, 28))
        else:
            each.set_title(term_label(name, 40), loc="left", fontsize="medium")
        each.margins(x=0)
        each.locator_params(axis="y", nbins=4)
    if len(chains) <= len(PALETTE):
        look = {"frameon": False, "ncols": 5, "fontsize": "small", "handlelength": 1.2}
        entries = axes[0].get_legend_handles_labels()
        if single:
            legend = axes[0].legend(*entries, loc="lower center", bbox_to_anchor=(0.5, 1), **look)
        else:
            legend = axes[0].figure.legend(*entries, loc="outside upper center", **look)
        for line in legend.get_lines():
            line.set(linewidth=2, alpha=1)
    return axes[0] if single else axes
