"""What all figures share. Each setting is made on the figure itself, never globally."""

import io
import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from stanreg._files import write_atomically
from stanreg._text import brief, escaped
from stanreg._types import Array

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#555555"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
MOST_PANELS = 36


def colours(count: int, ordered: bool = False) -> list[str]:
    """One for each of `count` levels: from dark to light if they have an order, or are many."""
    if count <= len(PALETTE) and not ordered:
        return list(PALETTE[:count])
    return [to_hex(colour) for colour in plt.get_cmap("viridis")(np.linspace(0, 0.88, count))]


def plain(text: object, most: int = 48) -> str:
    """Users' text as a label: shortened, and never read as mathematics."""
    label = escaped(" ".join(brief(str(text)).split()))
    if len(label) > most:
        label = label[: most // 2] + "…" + label[1 - most // 2 :]
    return label.replace("$", r"\$")


def term_label(name: str, most: int) -> str:
    """A coefficient's name without its contrasts, on a line for each factor if it is long."""
    name = brief(name)
    if ": " in name or " | " in name:  # an effect, such as "g: b vs a | h=c"
        return "\n| ".join(plain(part, most) for part in name.split(" | ", len(name) > most))
    parts = name.split(":", 2) if len(name) > most else [name]
    return ":\n".join(plain(part, most) for part in parts)


def caption(ax: Axes, text: str, width: int = 85) -> None:
    """A note under the horizontal axis's label."""
    look: dict[str, Any] = {"ha": "center", "va": "top", "size": "small", "color": GREY}
    lines = textwrap.fill(plain(text, 240), width)
    ax.annotate(
        lines, (0.5, 0), (0, -4), xycoords=ax.xaxis.label, textcoords="offset points", **look
    )


def legend_above(ax: Axes, columns: int = 2) -> None:
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
    ax.legend(frameon=False, ncols=columns, fontsize="small", **place)


def share_legend(axes: Array) -> None:
    """One legend above panels that all have the same."""
    if (legend := axes[0].get_legend()) is None:
        return
    labels, title = [text.get_text() for text in legend.texts], legend.get_title().get_text()
    for each in filter(None, (ax.get_legend() for ax in axes)):
        each.remove()
    figure_of(axes).legend(
        legend.legend_handles,
        labels,
        title=title or None,
        frameon=False,
        loc="outside upper center",
        ncols=6,
    )


def share_caption(axes: Array) -> None:
    """One note under panels that all have the same."""
    notes = {" ".join(text.get_text().split()) for ax in axes for text in ax.texts}
    if len(notes) == 1:
        for text in [text for ax in axes for text in ax.texts]:
            text.remove()
        figure_of(axes).supxlabel(textwrap.fill(notes.pop(), 130), size="small", color=GREY)


def draw_band(
    ax: Axes, x: Array, ends: Array, colour: str, half_width: float = 0, label: str | None = None
) -> Any:
    """Between two lines, or with a `half_width` as a bar at each x."""
    look: dict[str, Any] = {"color": colour, "alpha": 0.22, "linewidth": 0, "label": label}
    if half_width:
        return ax.bar(x, ends[1] - ends[0], 2 * half_width, ends[0], **look)
    return ax.fill_between(x, *ends, **look)


def panel(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The caller's axes, or new ones."""
    return panels(1, 1, size)[0] if ax is None else ax


def panels(count: int, columns: int, size: tuple[float, float], **shared: bool) -> Array:
    """A flat array of `count` axes on a new figure, each of about `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    _, grid = plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
        sharex=shared.get("sharex", False),
        sharey=shared.get("sharey", False),
    )
    axes = grid.ravel()
    for ax in axes[count:]:
        ax.remove()
    for ax in axes[:count]:
        ax.spines[["top", "right"]].set_visible(False)
    return axes[:count]


def figure_of(axes: Axes | Array) -> Figure:
    return np.ravel(np.asarray(axes, dtype=object))[0].figure


def rendered(axes: Axes | Array, kind: str = "png", dpi: int = 160) -> bytes:
    """The figure that holds `axes`, which is then released."""
    figure, buffer = figure_of(axes), io.BytesIO()
    try:
        figure.savefig(buffer, format=kind, dpi=dpi)
    finally:
        plt.close(figure)
    return buffer.getvalue()


def save(axes: Axes | Array, path: Path, dpi: int = 160) -> None:
    write_atomically(path, rendered(axes, path.suffix[1:].lower(), dpi))
