"""The coin's figures: one beta distribution, and several priors as the data grow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stanreg._draws import beta
from stanreg._plots.posterior import legend_of_numbers, mark_set
from stanreg._plots.style import BLUE, PALETTE, figure_of, panel, panels, plain
from stanreg._types import Array

_THETA = r"$\theta$"
_LINES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Stage:
    """The data so far, and the shapes (a, b) to which they have brought each prior."""

    heads: int
    trials: int
    shapes: Sequence[tuple[float, float]]


def plot_beta(a: float, b: float, name: str, prob: float, ax: Axes | None = None) -> Axes:
    """The density and its exact HPD set."""
    pieces = beta.hpd(a, b, prob)
    x, y = beta.curve(a, b)
    ax = panel(ax)
    ax.plot(x, y, color=BLUE, linewidth=1.5, label=name)
    for piece in pieces:
        under = np.linspace(piece.lower, piece.upper, 400).clip(x[0], x[-1])
        ax.fill_between(under, beta.pdf(a, b, under), color=BLUE, alpha=0.2, linewidth=0)
    mark_set(ax, pieces, prob, [y.max()] if min(a, b) >= 1 and max(a, b) > 1 else [])

    low, high = beta.eti(a, b, 0.9999)
    if not 0 < high - low < 0.1:  # otherwise the whole range would show a mere spike
        low, high = 0, 1
    top = beta.height(a, b)
    margin = 0.03 * (high - low)
    ax.set(xlim=(low - margin, high + margin), ylim=(-0.05 * top, 1.05 * top))
    ax.set(xlabel=_THETA, ylabel="density")
    ax.xaxis.set_major_locator(MaxNLocator(6 if high - low == 1 else 4, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.yaxis.set_major_formatter("{x:g}")
    legend_of_numbers(ax)
    return ax


def plot_stages(names: Sequence[str], stages: Sequence[Stage], truth: float | None) -> Array:
    """A panel for each stage, with a curve for each prior."""
    count = len(stages)
    columns = 5 if count == 10 else max(math.ceil(math.sqrt(count)), 2 if count == 4 else 3)
    axes = panels(count, columns, (6.4, 4.0) if count == 1 else (2.5, 2.3))
    for place, (ax, stage) in enumerate(zip(axes, stages, strict=True)):
        for index, (a, b) in enumerate(stage.shapes):
            x, y = beta.curve(a, b)
            colour = PALETTE[index % len(PALETTE)]
            ax.plot(x, y, color=colour, linestyle=_LINES[index % len(_LINES)], linewidth=1.5)
            ax.fill_between(x, y, color=colour, alpha=0.15, linewidth=0)
        if truth is not None:
            ax.axvline(truth, color="black", linewidth=0.9, clip_on=False)
        ax.set(xlim=(0, 1), ylim=(0, 1.08 * max(beta.height(a, b) for a, b in stage.shapes)))
        ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.set_title(_title(stage), fontsize="medium")
        ax.set_xlabel(_THETA if place + columns >= count else "")
        ax.set_ylabel("" if place % columns else "density")

    labels = [plain(name, 24) for name in names]
    labels += [] if truth is None else [f"true {_THETA} = {truth:g}"]
    figure = figure_of(axes)
    across = int(figure.get_figwidth() / (0.8 + 0.08 * max(map(len, labels))))
    figure.legend(axes[0].lines, labels, loc="outside upper center", ncols=across, frameon=False)
    return axes


def _title(stage: Stage) -> str:
    if stage.trials == 0:
        return "before any toss"
    heads = "1 head" if stage.heads == 1 else f"{stage.heads:,} heads"
    trials = "in 1 toss" if stage.trials == 1 else f"in {stage.trials:,} tosses"
    return heads + (" " if stage.trials < 1000 else "\n") + trials
