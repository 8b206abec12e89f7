"""Contours of the expected outcome over two numbers."""

import numpy as np
from matplotlib.axes import Axes

from stanreg._plots.style import caption, panel, plain
from stanreg._types import Array

_REACH = 0.1  # from the nearest row, as a share of the axes
_MOST_POINTS = 3000


def plot_surface(
    x: Array,
    z: Array,
    means: Array,
    points: Array | None,
    names: tuple[str, str, str],
    held: str,
    ax: Axes | None = None,
) -> Axes:
    """`means` is z by x, and `names` are of those two and of the outcome."""
    from scipy.spatial import KDTree

    ax, notes = panel(ax, (6.4, 4.8)), [held] if held else []
    if points is not None:
        spans, grid = np.array([np.ptp(x), np.ptp(z)]), np.dstack(np.meshgrid(x, z))
        if (far := KDTree(points / spans).query(grid / spans)[0] > _REACH).any():
            means = np.ma.masked_array(means, far)
            notes.append("Blank where no row is near")
        shown = points[:: -(-len(points) // _MOST_POINTS)]
        ax.scatter(
            shown[:, 0],
            shown[:, 1],
            s=3,
            color="black",
            alpha=0.35,
            linewidths=0,
            zorder=3,
        )
    filled = ax.contourf(x, z, means, 12, cmap="viridis")
    ax.contour(filled, colors="white", linewidths=0.4)
    ax.figure.colorbar(filled, ax=ax, label=plain(f"{names[2]}, posterior mean", 56))
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    if notes:
        caption(ax, ". ".join(notes))
    return ax
