"""A fitted regression: a thin, immutable front for the post-processing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanreg._api.posterior import PartOfFit, Posterior
from stanreg._errors import check_prob, warn
from stanreg._model.model import Model
from stanreg._post import explained, lines, loo, prediction
from stanreg._post.fitted import Fitted, Provenance
from stanreg._post.groups import OWN, Grouping, effect_names, factor_named
from stanreg._probability.statement import StatedModel
from stanreg._report import describe, display
from stanreg._report.priors import restated_priors
from stanreg._report.stated import stated_model
from stanreg._types import Array, PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Values = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Posterior):
    """A fitted regression. Coefficients and sigma are in the data's units."""

    _fitted: Fitted

    @classmethod
    def _of(cls, fitted: Fitted) -> "Fit":
        names = tuple(fitted.model.parameters)
        return cls(names, fitted.seed, fitted.values, fitted.sampler, fitted)

    @property
    def provenance(self) -> Provenance:
        """The program that ran, the sampler's settings and the versions."""
        return self._fitted.provenance

    @property
    def formula(self) -> str:
        return self._model.design.formula

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._fitted.n_rows

    @property
    def event(self) -> str | None:
        """For a binary outcome, the value whose probability is modelled."""
        return self._model.event

    @property
    def categories(self) -> tuple[str, ...]:
        """Those of an ordinal or categorical outcome, in order."""
        return self._model.categories

    @property
    def levels(self) -> dict[str, list[str]]:
        """The categories of each text column. `read_table` takes them, for a file of new rows."""
        return {name: list(c.span) for name, c in self._model.design.columns.items() if c.text}

    @property
    def model(self) -> StatedModel:
        """The model in ~ notation: `print` it, or call `.latex()`."""
        return stated_model(self._model)

    @property
    def priors(self) -> pd.Series:
        """Each parameter's prior, restated in the data's units."""
        return restated_priors(self._model)

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the rows and columns that were used."""
        return self._fitted.data.copy()

    def group_effects(self, group: str | None = None) -> Posterior:
        """Each level's deviations from the population terms, named like `Intercept[level]`.

        `group` is a grouping factor, such as `"school"` or `"school:class"`. It may be left out if
        there is only one.
        """
        block, fitted = factor_named(self._model, group), self._fitted
        values = fitted.draws[block.name].reshape(*self._values.shape[:2], -1)
        names = tuple(effect_names(block))
        return PartOfFit(names, self.seed, values, self._sampler, fitted.doubts)

    def lines(
        self, predictor: str, grid: Any = None, n: int | None = None, *, at: Values = None
    ) -> pd.DataFrame:
        """The expected outcome along one predictor: a row per draw, a column per grid value.

        Other predictors stay at their value in `at`, or else their mean or commonest level. `grid`
        defaults to the predictor's range or levels, and `n` keeps that many evenly spaced draws.
        The lines are the typical group's, unless `at` names a level of a grouping column.
        """
        kept = slice(None) if n is None else lines.spread(len(self._flat), n)
        curves = lines.lines(self._fitted, predictor, grid, at or {}, kept)
        return curves.set_axis(self._index[kept])

    def predict(
        self, new: Any = None, kind: str = "mean", prob: float = 0.95, *, groups: str = "own"
    ) -> pd.DataFrame:
        """Each row's expected outcome, with an interval for it or for a new `"observation"`.

        `new` defaults to the rows that were fitted. A row with a gap gives NaN. For an ordinal or
        categorical outcome the result is each category's probability, indexed by (row, category).

        `groups` says which group-level effects a row gets. With `"own"` they are its level's, and
        an unseen level's are drawn from the population, once for all its rows. With `"new"` every
        row is from a new group, and with `"typical"` the effects are zero. Only `"own"` needs the
        grouping columns.
        """
        grouping, draws = Grouping(groups, self.seed), self._fitted.draws
        frame = self._rows(new, noise=kind == "observation", grouping=grouping)
        values = prediction.predict(self._model, draws, frame, kind, check_prob(prob), grouping)
        index = _by_category(frame.index, self.categories) if self.categories else frame.index
        return pd.DataFrame(values.reshape(-1, 3), index, ["mean", "lower", "upper"])

    def predict_draws(
        self, new: Any = None, kind: str = "mean", seed: int | None = None, *, groups: str = "own"
    ) -> Array:
        """Draws by rows of the expected outcome, or of a new `"observation"`.

        `groups` is as in `predict`. With `"new"`, the rows' groups are independent of each other.

        For an ordinal or categorical outcome, the mean has a third axis: each category's
        probability. An observation is a position in `categories`, or the category itself if they
        are numbers.
        """
        rng, draws = self._fitted.rng(seed), self._fitted.draws
        grouping = Grouping(groups, self.seed, rng)
        frame = self._rows(new, noise=kind == "observation", grouping=grouping)
        values = prediction.predict_draws(self._model, draws, frame, kind, rng, grouping)
        return values if kind == "mean" else prediction.as_recorded(self._model, values)

    def prior_predictive(
        self, new: Any = None, draws: int = 1000, seed: int | None = None
    ) -> Array:
        """Draws by rows of the outcomes that the priors alone expect."""
        frame = self._rows(new, noise=True)
        return prediction.prior_predictive(self._model, frame, draws, self._fitted.rng(seed))

    def log_likelihood(self, new: Any = None, *, groups: str = "own") -> Array:
        """Draws by rows of the log density of one observation, however many the row counts as.

        `groups` is as in `predict`.
        """
        grouping = Grouping(groups, self.seed)
        frame = self._rows(new, outcome=True, noise=True, grouping=grouping)
        return prediction.log_likelihood(self._model, self._fitted.draws, frame, grouping)

    def loo(self) -> loo.Loo:
        """Leave-one-out cross-validation, with `.elpd`, `.se` and `.pareto_k`."""
        fitted = self._fitted
        fitted.require_likelihood("Leave-one-out cross-validation")
        blocks = prediction.log_likelihood_blocks(fitted.model, fitted.draws, fitted.data)
        result = loo.psis_loo(blocks, fitted.weights, fitted.data.index)
        if result.caution():
            warn(result.caution())
        return result

    def bayes_r2(self) -> Array:
        """Draws of the residual-based Bayesian R-squared of Gelman and others (2019).

        It is var(fitted) / (var(fitted) + var(residuals)). It describes a model that suits the
        data, and is no check of that: as predictions go wildly wrong, it tends to a half.
        """
        return explained.bayes_r2(self._fitted)

    def map_estimate(self) -> pd.Series:
        """The joint mode on the natural scale, found by Stan's optimiser."""
        from stanreg._inference.joint_mode import joint_mode

        return pd.Series(joint_mode(self._fitted), self.parameters, name="map")

    def bayes_factor(self, coefficient: str, log: bool = False) -> float:
        """The Savage–Dickey Bayes factor for "not zero" against "zero", or its logarithm."""
        from stanreg._post.bayes_factor import log_bayes_factor

        value = log_bayes_factor(self._fitted, coefficient, self._fitted.rng())
        with np.errstate(over="ignore"):
            return value if log else float(np.exp(value))

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws as the installed ArviZ takes them, with the log likelihood for `az.loo`."""
        from stanreg._api import arviz

        fitted = self._fitted
        groups = arviz.posterior_groups(self.parameters, self._values, self._sampler)
        groups["posterior"] = arviz.with_effects(groups["posterior"], fitted)
        if log_likelihood and fitted.frame is not None:
            if self._model.design.roles.weights_are == "survey":
                warn("The log likelihood is left out: under survey weights it cannot give a LOO.")
            elif reason := arviz.why_no_log_likelihood(fitted.weights, len(self._flat)):
                warn(f"The log likelihood is left out: {reason}. Use fit.loo() and sr.compare.")
            else:
                values = self.log_likelihood().reshape(*self._values.shape[:2], -1)
                groups |= arviz.row_groups(values, self._model.rows(fitted.data).y, fitted.weights)
        return arviz.for_installed_arviz(groups)

    def plot_lines(
        self,
        predictor: str,
        n: int = 100,
        ax: "Axes | None" = None,
        *,
        at: Values = None,
        by: str | None = None,
    ) -> "Axes":
        """The regression lines of `n` draws, over the data. `at` is as in `lines`.

        `by` is a category or a grouping factor, whose levels each get lines over their own range
        of the predictor. Up to six levels get colours, and more get one thin line each.
        """
        from stanreg._report import figures

        if by is None:
            return figures.regression_lines(self._fitted, predictor, n, at, ax)
        return figures.level_lines(self._fitted, predictor, by, n, at, ax)

    def plot_groups(
        self, group: str | None = None, prob: float = 0.95, ax: "Axes | None" = None
    ) -> Any:
        """A grouping factor's effects in order of size, with a panel for each of its terms."""
        from stanreg._report.figures import sorted_effects

        return sorted_effects(self._fitted, factor_named(self._model, group), check_prob(prob), ax)

    def plot_ppc(self, n: int = 50, seed: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """The observed outcomes against `n` data sets simulated from the fit."""
        from stanreg._report.figures import predictive_check

        return predictive_check(self._fitted, self._fitted.rng(seed), n, ax)

    def plot_diagram(self, ax: "Axes | None" = None) -> "Axes":
        """The model as a Kruschke diagram."""
        from stanreg._plots.diagram import plot_diagram

        return plot_diagram(self.model, ax=ax)

    def save(self, path: PathLike, data: bool = True) -> None:
        """Write one netCDF file for `sr.load`. With `data=False` the rows are left out."""
        from stanreg._storage.netcdf import save

        save(self._fitted if data else replace(self._fitted, frame=None), path)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from stanreg._report.page import write_report

        write_report(self._fitted, self.summary(), path)

    @property
    def _model(self) -> Model:
        return self._fitted.model

    @property
    def _convergence(self) -> Array:
        return self._fitted.convergence

    def _doubts(self) -> tuple[str, ...]:
        return self._fitted.doubts

    def _page(self, prob: float = 0.95) -> display.Page:
        page, fitted = super()._page(prob), self._fitted
        table = page.table.assign(prior=self.priors.to_numpy())
        heading, notes = describe.heading(fitted), describe.notes(fitted.model)
        return display.Page(heading, self.model, notes, table, [*fitted.cautions, *page.closing])

    def _headline(self) -> Sequence[str]:
        return self._model.population.terms.slopes or self.parameters

    def _rows(
        self, new: Any, outcome: bool = False, noise: bool = False, grouping: Grouping = OWN
    ) -> pd.DataFrame:
        if new is None:
            return self._fitted.data
        family = self._model.family
        noise = noise or family.sampled_as != family  # a lognormal's mean depends on its variance
        return self._model.design.conform(new, outcome, noise, grouping.needs_ids)


def _by_category(rows: pd.Index, categories: Sequence[str]) -> pd.MultiIndex:
    repeated = rows.repeat(len(categories))
    levels = [repeated.get_level_values(level) for level in range(rows.nlevels)]
    names = [rows.name or "row"] if rows.nlevels == 1 else list(rows.names)
    category = pd.CategoricalIndex(list(categories) * len(rows), categories)
    return pd.MultiIndex.from_arrays([*levels, category], names=[*names, "category"])


def load(path: PathLike) -> Fit:
    """Open a fit written by `Fit.save`. This runs no code from the file and needs no CmdStan."""
    from stanreg._storage import netcdf

    return Fit._of(netcdf.load(path))
