"""Survival curves with their bands, over the Kaplan-Meier estimate."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from stanreg._plots import style


def plot_survival(
    curves: Mapping[str, Any], outcome: str, by: str | None, prob: float, ax: Axes | None = None
) -> Axes:
    """Each has `times`, `mean`, `band` and `steps`."""
    ax = style.panel(ax, (7.0, 4.4))
    for (label, curve), colour in zip(curves.items(), style.colours(len(curves)), strict=True):
        style.draw_band(ax, curve.times, curve.band, colour)
        ax.plot(curve.times, curve.mean, color=colour, linewidth=1.9, label=style.plain(label, 32))
        ax.step(*curve.steps, where="post", color=colour, linewidth=0.8)
    if by is not None:
        ax.legend(
            title=style.plain(by, 32), frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
        )
    ax.set(xlabel=style.plain(outcome), ylabel="Probability of lasting longer", ylim=(-0.02, 1.02))
    style.caption(
        ax,
        f"Posterior means and {100 * prob:g}% credible intervals. The steps are the Kaplan–Meier "
        "estimate",
    )
    return ax
