"""Pictures of elementary probability: a binomial distribution, and Bayes' rule as areas."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from scipy.optimize import brentq

from stanreg._plots.style import BLUE, ORANGE, panel
from stanreg._types import Array


def plot_counts(chances: Array, title: str, ax: Axes | None = None) -> Axes:
    ax = panel(ax)
    ax.bar(np.arange(len(chances)), chances, width=0.5 if len(chances) < 50 else 1, color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="heads, $y$", ylabel="probability")
    ax.set_title(title, fontsize="medium")
    return ax


def plot_overlap(first: float, second: float, both: float, ax: Axes | None = None) -> Axes:
    """Two circles with the areas P(theta) and P(X), that overlap in the area `both`."""
    a, b = np.sqrt(first / np.pi), np.sqrt(second / np.pi)

    def lens(distance: float) -> float:
        angles = [
            2 * np.arccos(np.clip((distance**2 + r**2 - s**2) / (2 * distance * r), -1, 1))
            for r, s in ((a, b), (b, a))
        ]
        return float(np.dot([a**2, b**2], angles - np.sin(angles)) / 2)

    nearest = abs(a - b) + 1e-12
    distance = brentq(lambda d: lens(d) - both, nearest, a + b) if lens(nearest) > both else nearest
    ax = panel(ax, (6.0, 4.4))
    circles = (
        (0, a, BLUE, "//", rf"\theta) = {first:.3g}"),
        (distance, b, ORANGE, "\\\\", f"X) = {second:.3g}"),
    )
    for centre, radius, colour, hatch, label in circles:
        look = {"facecolor": (colour, 0.25), "edgecolor": colour, "hatch": hatch}
        ax.add_patch(Circle((centre, 0), radius, label=f"$P({label}$", **look))
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
    figures = rf"{both:.3g}\,/\,{second:.3g} = {both / second:.3g}"
    ax.set_title(rf"$P(\theta \mid X) = P(\theta \cap X)\,/\,P(X) = {figures}$")
    return ax
