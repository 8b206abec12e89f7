"""The result of `Fit.select`."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from stanreg._api.posterior import Posterior
from stanreg._report import display

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The fewest terms that predict as well as the whole model.

    Attributes
    ----------
    terms
        In the order in which they entered.
    table
        By size: the `term` that enters, the cross-validated `elpd` and its `se`, its `elpd_diff`
        from the whole model's with `se_diff`, and the `share` of the cross-validation's searches
        that have that term by then.
    posterior
        The small model's parameters, projected from the whole model's draws.
    """

    terms: list[str]
    table: pd.DataFrame
    posterior: Posterior

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The loss in elpd at each size, with one standard error to either side."""
        from stanreg._plots.curves import plot_selection

        return plot_selection(self.table, len(self.terms), ax)

    def __repr__(self) -> str:
        verdict = (
            f"These terms suffice: {', '.join(self.terms)}." if self.terms else "No term is needed."
        )
        shown = self.table[: len(self.terms) + 4].round(
            {"share": 2} | dict.fromkeys(self.table.columns[1:-1], 1)
        )
        return display.printable(
            f"{textwrap.fill(verdict, display.WIDTH)}\n\n{shown.to_string(na_rep='')}"
        )
