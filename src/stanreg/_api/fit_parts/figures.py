"""The figures of a fit. Matplotlib is loaded with the first."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stanreg._api.fit_parts.base import FitBase, Values
from stanreg._errors import check_prob
from stanreg._post.groups import factor_named
from stanreg._report.stated import stated_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Figures(FitBase):
    def plot_lines(
        self,
        predictor: str,
        n: int = 100,
        ax: "Axes | None" = None,
        *,
        at: Values = None,
        by: str | None = None,
        scale: str = "formula",
    ) -> "Axes":
        """The regression lines of `n` draws, over the data. `at` and `scale` are as in `lines`.

        `by` is a category or a grouping factor, whose levels each get lines over their own range
        of the predictor. Up to six levels get colours, and more get one thin line each.
        """
        from stanreg._report import figures

        if by is None:
            return figures.regression_lines(self._fitted, predictor, n, at, ax, scale)
        return figures.level_lines(self._fitted, predictor, by, n, at, ax, scale)

    def plot_groups(
        self, group: str | None = None, prob: float = 0.95, ax: "Axes | None" = None
    ) -> Any:
        """A grouping factor's effects in order of size, with a panel for each of its terms."""
        from stanreg._report.figures import sorted_effects

        return sorted_effects(self._fitted, factor_named(self._model, group), check_prob(prob), ax)

    def plot_ppc(
        self,
        n: int | None = None,
        seed: int | None = None,
        ax: "Axes | None" = None,
        *,
        stat: str | Callable[[Any], float] | None = None,
        by: str | None = None,
    ) -> Any:
        """The observed outcomes against `n` data sets simulated from the fit.

        `stat` compares one statistic in place of the whole distribution: `"mean"`, `"median"`,
        `"sd"`, `"min"`, `"max"`, `"zeros"` or a function. `by` makes the comparison within each
        level of a predictor or a grouping column. `n` is 50 by default, or 500 with `stat`.
        """
        from stanreg._report.check_figures import predictive_check

        return predictive_check(self._fitted, self._fitted.rng(seed), n, stat, by, ax)

    def plot_residuals(
        self, predictor: str | None = None, seed: int | None = None, ax: "Axes | None" = None
    ) -> Any:
        """Quantile residuals, which are standard normal under any family that suits the data.

        They are drawn along a predictor, or else along the expected outcome and beside their normal
        quantiles.
        """
        from stanreg._report.check_figures import residuals

        return residuals(self._fitted, predictor, self._fitted.rng(seed), ax)

    def plot_calibration(self, bins: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Predicted probabilities against observed shares, in bins of equally many rows."""
        from stanreg._report.check_figures import calibration

        return calibration(self._fitted, bins, ax)

    def plot_diagram(self, ax: "Axes | None" = None) -> "Axes":
        """The model as a Kruschke diagram."""
        from stanreg._plots.diagram import plot_diagram

        return plot_diagram(stated_model(self._model), ax=ax)
