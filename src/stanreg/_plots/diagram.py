"""Kruschke diagrams: the data at the bottom, and above each line the lines that it uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from matplotlib.axes import Axes

from stanreg._plots.style import BLUE, GREY, SKY, panel, plain
from stanreg._probability.statement import StatedModel, Statement, math

_MOST_LABELLED = 4
# In inches, as are the axes' own units.
_WIDTH, _GAP = 1.95, 0.62


@dataclass
class _Node:
    line: Statement
    parents: list["_Node"] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def height(self) -> float:
        if self.line.sketch is None:
            return 0.3
        return 1.21 if self.line.note else 1.05


def plot_diagram(model: StatedModel, ax: Axes | None = None) -> Axes:
    """Each distribution is a small density. A ~ arrow draws from it, and a = arrow defines."""
    lines = _shortened(model.statements)
    nodes = [_Node(lines[0])]
    waiting = lines[1:]
    for node in nodes:
        node.parents = sorted(
            (_Node(line) for line in waiting if node.line.uses(line)),
            key=lambda parent: node.line.place_of(parent.line),
        )
        waiting = [line for line in waiting if not node.line.uses(line)]
        nodes += node.parents
    width = _place(nodes[0], 0, 0.75)
    height = max(node.y + node.height for node in nodes)
    ax = panel(ax, (width + 0.5, height + 0.3))
    for node in nodes:
        _draw(ax, node)
        for order, parent in enumerate(node.parents):
            shift = (order - (len(node.parents) - 1) / 2) * min(0.35, 1.2 / len(node.parents))
            _arrow(ax, parent, (node.x + shift, node.y + node.height))
    _arrow(ax, nodes[0], (nodes[0].x, 0.25), named=False)
    ax.text(nodes[0].x, 0.1, f"${math(lines[0].symbol)}$", ha="center", va="center", size=14)
    ax.set(xlim=(-0.15, width + 0.15), ylim=(-0.05, height + 0.05), aspect="equal")
    ax.set_axis_off()
    return ax


def _shortened(lines: Sequence[Statement]) -> list[Statement]:
    """Many priors on single coefficients would not fit side by side."""
    labelled = [line for line in lines if line.label]
    if len(labelled) <= _MOST_LABELLED:
        return list(lines)
    last, hidden = labelled[_MOST_LABELLED - 1], labelled[_MOST_LABELLED:]
    noted = replace(last, note=f"and {len(hidden)} more, as printed")
    return [noted if line is last else line for line in lines if line not in hidden]


def _place(node: _Node, left: float, bottom: float) -> float:
    """Centre each node under its parents, and return the right edge of them all."""
    node.y, right = bottom, left
    for parent in node.parents:
        right = _place(parent, right, bottom + node.height + _GAP)
    if not node.parents:
        node.x = left + _WIDTH / 2
        return left + _WIDTH
    node.x = (node.parents[0].x + node.parents[-1].x) / 2
    return right


def _draw(ax: Axes, node: _Node) -> None:
    line, top = node.line, node.y + node.height
    arguments = r",\ ".join(math(argument) for argument in line.arguments)
    if line.sketch is None:
        ax.text(node.x, top - 0.15, f"${arguments}$", ha="center", va="center", size=12)
        return
    sketch, base = line.sketch, top - 0.58
    x = node.x + 1.15 * ((sketch.x - sketch.x[0]) / np.ptp(sketch.x) - 0.5)
    y = base + (0.5 if np.ptp(sketch.density) else 0.25) * sketch.density / sketch.density.max()
    if sketch.discrete:
        x = node.x + (x - node.x) * (0.9 if len(x) > 2 else 0.4)
        ax.vlines(x, base, y, color=BLUE, linewidth=4 if len(x) > 2 else 10)
    else:
        ax.fill_between(x, base, y, color=SKY, alpha=0.35, linewidth=0)
        ax.plot(x, y, color=BLUE, linewidth=1.6)
    ax.hlines(base, node.x - 0.62, node.x + 0.62, color=GREY, linewidth=0.8)
    ax.text(node.x, base - 0.14, str(line.distribution), ha="center", va="center", size=10)
    if arguments:
        ax.text(node.x, base - 0.33, f"$({arguments})$", ha="center", va="center", size=10)
    if line.note:
        ax.text(node.x, node.y + 0.1, line.note, ha="center", va="center", size=8, color=GREY)


def _arrow(ax: Axes, node: _Node, end: tuple[float, float], named: bool = True) -> None:
    line, start = node.line, np.array([node.x, node.y])
    # The label sits on the arrow's own stem, clear of its neighbours as they converge.
    bend = start - [0, 0.3 if named else 0.25]
    ax.plot(*np.transpose([start, bend]), color=GREY, linewidth=1)
    style = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1, "shrinkA": 0, "shrinkB": 2}
    ax.annotate("", end, tuple(bend), arrowprops=style)
    relation = r"$\sim$" if line.relation == "~" else "$=$"
    ax.text(node.x + 0.06, node.y - 0.15, relation, ha="left", va="center", size=12)
    if named:
        label = f"[{plain(line.label, 10)}]" if line.label else ""
        name = f"${math(line.symbol)}${label}"
        ax.text(
            node.x - 0.06, node.y - 0.15, name, ha="right", va="center", size=9 if label else 12
        )
