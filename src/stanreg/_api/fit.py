"""A fitted regression: a thin, immutable front for the post-processing.

Matplotlib, the engine and the storage are imported by the methods that need them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from stanreg._api.chains import warn_if_poor
from stanreg._api.posterior import Derived, Names, Posterior
from stanreg._api.selection import Selection
from stanreg._dask.partitions import map_rows
from stanreg._design.table.calendar import in_dates
from stanreg._design.table.frames import is_partitioned
from stanreg._draws.intervals import equal_tailed
from stanreg._errors import ArgumentError, ModelError, check_integer, check_prob, warn
from stanreg._model.blocks.block import OWN, Grouping
from stanreg._model.draws import evenly_spaced
from stanreg._model.model import Model
from stanreg._post.compare import explained, folds
from stanreg._post.compare.loo import Loo, psis_loo
from stanreg._post.effects import marginal
from stanreg._post.effects.question import Question
from stanreg._post.fitted import Fitted, Provenance
from stanreg._post.predict import lines, prediction
from stanreg._post.predict.groups import effects_by_level, factor_named
from stanreg._post.predict.residuals import Given, has_series
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import whole_grid
from stanreg._probability.statement import StatedModel
from stanreg._report import answers, display, printout
from stanreg._report.curves import Curves, along_a_grid
from stanreg._report.findings import FindingsTable
from stanreg._report.stated import restated_priors, stated_model
from stanreg._types import Array, PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Values: TypeAlias = Mapping[str, Any] | None

REFITS = 10
_MOST_FOLDS, _FILLED_AT_A_TIME = 1000, 2000
_MOST_UNRELIABLE = 0.05  # of the rows, in a selection
_COLUMNS = ("mean", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Posterior):
    """A fitted regression. Coefficients and sigma are in the data's units."""

    _fitted: Fitted
    _partitioned: Any = None  # the Dask table that it was fitted on, which is not saved

    @property
    def provenance(self) -> Provenance:
        """The program that ran, the sampler's settings and the versions."""
        return self._fitted.provenance

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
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
        """A copy of the rows and columns that were used, with any gaps that were filled."""
        return in_dates(self._fitted.completed(None), self._model.design.calendars)

    @property
    def imputations(self) -> list[pd.DataFrame]:
        """The completed tables, if gaps were filled."""
        numbers = range((self._fitted.imputation or {}).get("tables", 0))
        return [in_dates(self._fitted.completed(k), self._model.design.calendars) for k in numbers]

    def predict(
        self,
        new: Any = None,
        kind: str = "mean",
        prob: float = 0.95,
        *,
        groups: str = "own",
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> Any:
        """Each row's expected outcome, with an interval.

        For an ordinal or categorical outcome the result is each category's probability, indexed by
        (row, category). Several outcomes are indexed by (row, outcome). With correlated residuals,
        a new time in a fitted series is predicted given that series.

        Parameters
        ----------
        new
            A table with the predictors. It defaults to the rows that were fitted. A row with a gap
            gives NaN. A Dask DataFrame gives one too, in which each category has its own columns.
        kind
            What the interval is for: the `"mean"`, or a new `"observation"`.
        groups
            Which group-level effects a row gets. With `"own"` they are its level's, and an unseen
            level's are drawn from the population, once for all its rows. With `"new"` every row is
            from a new group, and with `"typical"` the effects are zero. Only `"own"` needs the
            grouping columns.
        scale
            `"formula"` is the outcome as the formula writes it. `"natural"` undoes a transform, so
            that a fit of `log(y)` gives the mean of `y`, the noise included. `"link"` is the linear
            predictor.
        quantity
            What is predicted: the `"mean"`, the `"median"`, `"survival"` beyond `time`, or one of
            the family's parameters, such as `"sigma"` or `"zero"`.
        time
            With the mean of a time, it is that of min(y, time).
        """
        if is_partitioned(table := self._partitioned if new is None else new):
            return self._predict_partitions(
                table, kind, prob, groups=groups, scale=scale, quantity=quantity, time=time
            )
        grouping, on_scale = Grouping(groups, self.seed), self._scale(scale, quantity, time)
        noise = kind == "observation" or on_scale.needs_sigma
        frame = self._rows(new, noise=noise, grouping=grouping)
        values = prediction.predict(
            on_scale, frame, kind, check_prob(prob), grouping, self._given(new, frame, grouping)
        )
        if new is None and self._fitted.filled is not None:
            self._predict_filled(
                values, kind, prob, groups=groups, scale=scale, quantity=quantity, time=time
            )
        categories = on_scale.categories
        index = _by_category(frame.index, categories) if categories else frame.index
        return pd.DataFrame(values.reshape(-1, 3), index, list(_COLUMNS))

    def predict_draws(
        self,
        new: Any = None,
        kind: str = "mean",
        seed: int | None = None,
        *,
        groups: str = "own",
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> Array:
        """Draws by rows of the expected outcome, or of a new `"observation"`.

        The options are as in `predict`. With `groups="new"`, the rows' groups are
        independent of each other.

        For an ordinal or categorical outcome, the mean has a third axis: each category's
        probability. An observation is a position in `categories`, or the category itself if they
        are numbers. Several outcomes are along a third axis too.
        """
        rng, on_scale = self._fitted.rng(seed), self._scale(scale, quantity, time)
        if new is None and self._fitted.filled is not None:
            options: dict[str, Any] = {
                "groups": groups,
                "scale": scale,
                "quantity": quantity,
                "time": time,
            }
            return self._by_table(
                lambda part: part.predict_draws(None, kind, int(rng.integers(2**32)), **options)
            )
        grouping = Grouping(groups, self.seed, rng)
        noise = kind == "observation" or on_scale.needs_sigma
        frame = self._rows(new, noise=noise, grouping=grouping)
        values = prediction.predict_draws(
            on_scale, frame, kind, rng, grouping, given=self._given(new, frame, grouping)
        )
        values = prediction.by_outcome(self._model, frame, values)
        return values if kind == "mean" else prediction.as_recorded(self._model, values)

    def lines(
        self,
        predictor: str,
        grid: Any = None,
        n: int | None = None,
        *,
        at: Values = None,
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> pd.DataFrame:
        """The expected outcome along one predictor: a row per draw, a column per grid value.

        Other predictors stay at their value in `at`, or else their mean or commonest level. `grid`
        defaults to the predictor's range or levels, and `n` keeps that many evenly spaced draws.
        The lines are the typical group's, unless `at` names a level of a grouping column. `scale`,
        `quantity` and `time` are as in `predict`.
        """
        kept = slice(None) if n is None else evenly_spaced(len(self._flat), n)
        if grid is None and (calendar := self._model.design.calendars.get(predictor)):
            grid = calendar.dates(whole_grid(self._fitted, predictor))
        curves = lines.lines(
            self._fitted, predictor, grid, at or {}, self._scale(scale, quantity, time, True), kept
        )
        return curves.set_axis(self._index[kept])

    def prior_predictive(
        self, new: Any = None, draws: int = 1000, seed: int | None = None
    ) -> Array:
        """Draws by rows of the outcomes that the priors alone expect."""
        frame = self._rows(new, noise=True)
        return prediction.prior_predictive(self._model, frame, draws, self._fitted.rng(seed))

    def log_likelihood(self, new: Any = None, *, groups: str = "own") -> Array:
        """Draws by rows of the log density of one observation, however many the row counts as.

        `groups` is as in `predict`. With correlated residuals, each row is given the other rows of
        its series in the same table.
        """
        if new is None and self._fitted.filled is not None:
            return self._by_table(lambda part: part.log_likelihood(groups=groups))
        grouping = Grouping(groups, self.seed)
        frame = self._rows(new, outcome=True, noise=True, grouping=grouping)
        return prediction.log_likelihood(self._model, self._fitted.draws, frame, grouping)

    def means(
        self,
        by: Names = None,
        at: Values = None,
        over: Any = "rows",
        *,
        within: Names = None,
        groups: str = "new",
        weights: str | None = None,
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> Posterior:
        """The expected outcome for each value of `by`, averaged over the other predictors.

        The results are named like `wool=A`, or `wool=A, tension=L`.

        Parameters
        ----------
        by
            A column, or a list of them. A number with more than twelve values is taken at its
            quartiles, unless `at` lists others. Every row is given each value in turn. A grouping
            factor, unless it is a predictor too, is taken as in `within`.
        at
            Values that every row is given, as in `{"age": 50}`. A column of `by` may have a list.
        over
            `"rows"` gives every fitted row the value, and averages with the rows' weights.
            `"levels"` weighs the levels of the other categories equally, with numbers at their
            means, as R's emmeans does. A table takes the place of the fitted rows, as a census does
            in poststratification. A factor that it has keeps its own effects.
        weights
            The table's column of weights.
        within
            Like `by`, but each answer is for the rows that have the value, as they are. With a
            table, it may be any of that one's columns.
        groups
            By default the answer is for the whole population of groups. With `"own"` it is for the
            fitted groups alone, and with `"typical"` for effects of zero. A factor that `by`,
            `within` or `at` names always keeps its own effects.
        scale, quantity
            As in `predict`.
        time
            With survival, it is the time to last beyond. For a time, the mean is that of min(y,
            time). If it is censored on the right, the default is the largest outcome that was seen.
            `inf` extrapolates beyond that.
        """
        question = Question.of(
            self._fitted,
            by,
            at,
            over,
            within=within,
            groups=groups,
            weights=weights,
            scale=scale,
            quantity=quantity,
            time=time,
        )
        found = marginal.means(question)
        return self._derived(
            found, answers.heading_of_means(question), None, Curves.of(question, found)
        )

    def effects(
        self,
        predictor: Names = None,
        values: Sequence[Any] | None = None,
        by: Names = None,
        at: Values = None,
        over: Any = "rows",
        compare: str = "difference",
        pairs: bool = False,
        *,
        within: Names = None,
        groups: str = "new",
        weights: str | None = None,
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> Posterior:
        """How much the expected outcome changes with a predictor, on average over the rows.

        A number gets its average slope, named like `x`. A category gets each level against its
        reference, named like `g: b vs a`.

        Parameters
        ----------
        predictor
            A column, or a list of them. Left out, every predictor is taken in turn. `"a:b"` gives
            differences of differences, named like `a: a2 vs a1 | b: b2 vs b1`. A second number goes
            from its lower to its upper quartile.
        values
            Values to compare in place of the slope or of all levels. `(a, b)` gives `x: b vs a`.
        by
            Other columns, for each of whose values the effect is given: `x | g=a`.
        compare
            `"difference"`, `"ratio"` or `"odds_ratio"`, of the averages.
        pairs
            Whether to compare every pair of levels.
        at, over, within, groups, weights, scale, quantity, time
            As in `means`.
        """
        question = Question.of(
            self._fitted,
            by,
            at,
            over,
            within=within,
            groups=groups,
            weights=weights,
            scale=scale,
            quantity=quantity,
            time=time,
            compared=marginal.compared_columns(self._fitted, predictor, values),
        )
        found = marginal.effects(question, predictor, values, compare, pairs)
        return self._as_effects(found, question, compare)

    def plot_effects(
        self,
        predictor: str | None = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """The results of `effects`, which takes the `options`, with their intervals.

        Without a `predictor`, a number goes from its lower to its upper quartile, so that all the
        effects are in the outcome's units and can share the axis. By a number, an effect is a curve
        with its band.
        """
        compare, pairs = options.pop("compare", "difference"), options.pop("pairs", False)
        values = options.pop("values", None)
        compared = marginal.compared_columns(self._fitted, predictor, values)
        question = along_a_grid(Question.of(self._fitted, **options, compared=compared))
        found = marginal.effects(
            question, predictor, values, compare, pairs, slopes=predictor is not None
        )
        return self._as_effects(found, question, compare).plot_intervals(None, prob, ax)

    def group_effects(self, group: str | None = None) -> Posterior:
        """Each level's deviations from the population terms, named like `Intercept[level]`.

        `group` is a grouping factor, such as `"school"` or `"school:class"`. It may be left out if
        there is only one.
        """
        names, values = effects_by_level(factor_named(self._model, group), self._fitted.draws)
        values = values.reshape(*self._values.shape[:2], -1)
        return Derived(tuple(names), self.seed, values, self._sampler, self._doubts())

    def check(self) -> pd.DataFrame:
        """Whether the model suits the data: a table by check, with `ok` and a `finding` in words.

        The checks are of the `zeros`, the `spread` and the `tails` of the outcomes, of a `trend` in
        the residuals and of their `dependence`, of a censored outcome's `survival` curve, of
        proportional `hazards`, of the `influence` of single rows, and of sensitivity to the
        `prior`.
        """
        return FindingsTable(self._findings, copy=True)

    def prior_sensitivity(self) -> pd.DataFrame:
        """By parameter, how far it moves as the `prior` and the `likelihood` are made stronger or
        weaker.

        Above 0.05 it is sensitive. The `diagnosis` is a `"conflict"` if it is so to both, and a
        `"strong prior"` if to the prior alone.
        """
        from stanreg._post.checks.prior import sensitivity_table

        return sensitivity_table(self._of_one_table, self.parameters)

    def select(self, keep: Names = ()) -> Selection:
        """The fewest terms that predict as well as this fit, by projecting its draws on to them.

        The search goes forward over whole terms and smooths, and is itself cross-validated. A
        product or a power enters only after its parts. The terms in `keep` come first, and stay. So
        do group-level terms.
        """
        from stanreg._post.compare.projection import Projection

        projection = Projection.of(
            self._fitted, [keep] if isinstance(keep, str) else list(keep or ())
        )
        table, size, unreliable = projection.table()
        if unreliable > _MOST_UNRELIABLE:
            warn(
                f"Pareto k is high in {unreliable:.0%} of the rows, so the scores may be too "
                "high. Select from a fit with a shrinkage prior."
            )
        names, draws = projection.draws(size)
        posterior = self._derived(dict(zip(names, draws.T, strict=True)))
        return Selection(table["term"][1 : size + 1].tolist(), table, posterior)

    def update(self, rows: Any, seed: int | None = None, progress: bool | None = None) -> "Fit":
        """The fit of the old rows and these, under this fit's priors, scales and knots.

        One batch at a time gives what all at once gives. Levels of groups may be new, and those of
        categories not.
        """
        from stanreg._inference.refitting import updated

        seed = self.seed if seed is None else check_integer("seed", seed, 0, 2**32 - 1)
        warn_if_poor(result := Fit._of(updated(self._fitted, rows, seed, progress)))
        return result

    def loo(self, refit: int = REFITS, progress: bool | None = None) -> Loo:
        """Leave-one-out cross-validation, with `.elpd`, `.se` and `.pareto_k`.

        It needs no new fit for most rows. Of those whose Pareto k is too high for that, up to
        `refit` are left out in earnest, the worst first. The result is kept for later calls.
        """
        result = self._loo(check_integer("refit", refit, 0), progress)
        if result.caution():
            warn(result.caution())
        return result

    def kfold(
        self,
        k: int = 10,
        by: str | None = None,
        seed: int | None = None,
        progress: bool | None = None,
    ) -> Loo:
        """Cross-validation by `k` new fits, each without a share of the rows. It is like `loo`.

        `by` is a category or a grouping factor, whose levels are left out whole: that scores
        prediction for new groups. Fits of the same rows get the same folds, unless `seed` differs.
        With correlated residuals, whole series are left out.
        """
        from stanreg._inference.refitting import kfold

        rng = np.random.default_rng(0 if seed is None else check_integer("seed", seed, 0))
        groups = folds.groups_of(self._fitted, by)
        return kfold(self._fitted, check_integer("k", k, 2, _MOST_FOLDS), groups, rng, progress)

    def bayes_r2(self) -> Array:
        """Draws of the residual-based Bayesian R-squared of Gelman and others (2019).

        It is var(fitted) / (var(fitted) + var(residuals)). It describes a model that suits the
        data, and is no check of that: as predictions go wildly wrong, it tends to a half.
        """
        return self._by_table(lambda part: explained.bayes_r2(part._fitted))

    def bayes_factor(self, coefficient: str, log: bool = False) -> float:
        """The Savage–Dickey Bayes factor for "not zero" against "zero", or its logarithm."""
        from stanreg._post.compare.bayes_factor import log_bayes_factor

        value = log_bayes_factor(self._fitted, coefficient, self._fitted.rng())
        with np.errstate(over="ignore"):
            return value if log else float(np.exp(value))

    def plot_lines(
        self,
        predictor: str,
        n: int = 100,
        ax: "Axes | None" = None,
        *,
        at: Values = None,
        by: str | None = None,
        panels: str | None = None,
        band: str | None = None,
        prob: float = 0.95,
        scale: str = "formula",
        quantity: str = "mean",
        time: float | None = None,
    ) -> Any:
        """The regression lines of `n` draws, over the data. The other options are as in `lines`.

        `band` draws a ribbon in their place: the interval of the `"mean"`, or of a new
        `"observation"`.

        `by` is a category or a grouping factor, whose levels each get lines over their own range
        of the predictor. Up to six levels get colours, and more get one thin line each. `panels` is
        another such column, with a panel for each level. A number is taken at its quartiles.
        """
        from stanreg._report.figures import LinesFigure

        ribbon = None if band is None else lines.Ribbon(band, check_prob(prob))
        on_scale = self._scale(scale, quantity, time, per_trial=True)
        return LinesFigure(self._fitted, on_scale, predictor, at or {}, n, by, ribbon).drawn(
            panels, ax
        )

    def plot_surface(
        self, x: str, z: str, ax: "Axes | None" = None, *, at: Values = None, scale: str = "formula"
    ) -> Any:
        """Contours of the expected outcome over two numbers, as far as the data reach.

        `at` and `scale` are as in `lines`.
        """
        from stanreg._report.figures import surface

        return surface(self._fitted, self._scale(scale, "mean", None, True), (x, z), at or {}, ax)

    def plot_survival(
        self, by: str | None = None, prob: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """The fitted rows' chance of lasting beyond each time, over the Kaplan–Meier estimate.

        `by` gives a curve for the rows of each level, as they are. A number is cut at its
        quartiles.
        """
        from stanreg._report.check_figures import survival

        return survival(self._fitted, by, check_prob(prob), ax)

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

    def map_estimate(self) -> pd.Series:
        """The joint mode on the natural scale, found by Stan's optimiser."""
        from stanreg._inference.joint_mode import joint_mode

        return pd.Series(joint_mode(self._fitted), self.parameters, name="map")

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws as the installed ArviZ takes them.

        The log likelihood and the posterior predictive have a value for each draw and row.
        `log_likelihood=False` leaves both out.
        """
        from stanreg._api import arviz

        return arviz.for_installed_arviz(arviz.groups_of_fit(self._fitted, log_likelihood))

    def save(self, path: PathLike, data: bool = True) -> None:
        """Write one netCDF file for `sr.load`. With `data=False` the rows are left out."""
        from stanreg._storage.netcdf import save

        save(self._fitted if data else replace(self._fitted, frame=None), path)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, with the effects, the checks and the figures."""
        from stanreg._report.page import write_report

        findings = None if self._fitted.frame is None else self._findings
        write_report(self._fitted, self.summary(), findings, path)

    @classmethod
    def _of(cls, fitted: Fitted, partitioned: Any = None) -> "Fit":
        names = tuple(fitted.model.parameters)
        return cls(names, fitted.seed, fitted.values, fitted.sampler, fitted, partitioned)

    def _page(self, prob: float = 0.95) -> display.Page:
        summary = self.summary(prob)
        return printout.page_of_fit(self._fitted, summary, prob, self._closing(summary, prob))

    def _headline(self) -> Sequence[str]:
        return self._model.population.terms.slopes or self.parameters

    def _standard_units(self) -> dict[str, float]:
        if not self._model.standardize:
            raise ArgumentError(
                "This fit was made with standardize=False, so it has no such units."
            )
        return self._model.population.slope_units

    def _predict_partitions(self, table: Any, kind: str, prob: float, **options: Any) -> Any:
        """Dask has no index of two levels, so a row's categories stand side by side."""
        if self._model.residuals:
            raise ModelError("With correlated residuals, the rows to predict cannot be on Dask.")
        alone = replace(self, _fitted=replace(self._fitted, frame=None), _partitioned=None)
        columns = list(_COLUMNS)
        if categories := self._scale(
            options["scale"], options["quantity"], options["time"]
        ).categories:
            columns = [f"{name}[{category}]" for category in categories for name in _COLUMNS]

        def of_partition(part: pd.DataFrame) -> pd.DataFrame:
            values = alone.predict(part, kind, prob, **options).to_numpy()
            return pd.DataFrame(values.reshape(len(part), len(columns)), part.index, columns)

        return map_rows(table, of_partition)

    def _by_table(self, compute: Callable[["Fit"], Array]) -> Array:
        if self._fitted.filled is None:
            return compute(self)
        return self._fitted.by_table(lambda part: {"": compute(Fit._of(part))})[""]

    def _predict_filled(self, values: Array, kind: str, prob: float, **options: Any) -> None:
        """A row that had a gap is predicted over all its fillings, in place of the first."""
        assert self._fitted.filled is not None
        rows, seeds = self._fitted.filled.index.unique(1), count(self.seed)
        for some in np.array_split(rows, len(rows) // _FILLED_AT_A_TIME + 1):

            def draws(kind: str, some: Array = some) -> Array:
                def of_table(part: Fit) -> Array:
                    own = replace(
                        part, _fitted=replace(part._fitted, frame=part._fitted.data.iloc[some])
                    )
                    return own.predict_draws(None, kind, next(seeds), **options)

                return np.moveaxis(self._by_table(of_table), 0, -1)

            has_mean = ~np.isnan(values[some, ..., 0]).all()
            found = draws("mean") if has_mean else np.full(1, np.nan)
            values[some, ..., 0], found = (
                found.mean(axis=-1),
                found if kind == "mean" else draws(kind),
            )
            ends = equal_tailed(found.reshape(-1, found.shape[-1]), prob).T.reshape(
                *found.shape[:-1], 2
            )
            values[some, ..., 1:] = (
                ends.round() if kind != "mean" and self._model.family.discrete else ends
            )

    def _given(self, new: Any, frame: pd.DataFrame, grouping: Grouping) -> Given | None:
        series, design = self._model.design.series, self._model.design
        if new is None or not grouping.needs_ids or design.outcomes:
            return None
        if not (series and has_series(series, frame)):
            return None
        if self._fitted.frame is None:
            raise ModelError(
                "A forecast needs the fitted rows, and the fit was saved without its data. For "
                "the line alone, pass groups='new' or 'typical'."
            )
        return Given(self._fitted.frame, "forecast")

    def _scale(
        self, name: str, quantity: str, time: float | None, per_trial: bool = False
    ) -> Scale:
        return Scale.of(self._model, self._fitted.draws, name, quantity, time, per_trial)

    def _as_effects(self, found: dict[str, Array], question: Question, compare: str) -> Derived:
        opening = answers.heading_of_effects(question, compare, found)
        return self._derived(
            found, opening, 0 if compare == "difference" else 1, Curves.of(question, found)
        )

    def _loo(self, refit: int = REFITS, progress: bool | None = None) -> Loo:
        from stanreg._inference.refitting import with_refits

        done = self._loo_by_refits
        if (refit := min(refit, len(done[0].unreliable))) not in done:
            done[refit] = with_refits(done[0], refit, progress)
        return done[refit]

    @cached_property
    def _loo_by_refits(self) -> dict[int, Loo]:
        return {0: psis_loo(self._fitted)}

    @cached_property
    def _of_one_table(self) -> Fitted:
        from stanreg._inference.refitting import of_one_table

        return of_one_table(self._fitted)

    @cached_property
    def _findings(self) -> pd.DataFrame:
        from stanreg._inference.refitting import Refitter
        from stanreg._post.checks import run_checks

        findings = run_checks(self._of_one_table, Refitter(self._of_one_table).draws_without_row)
        rows = [(each.ok, each.text) for each in findings.values()]
        return pd.DataFrame(rows, pd.Index(findings, name="check"), ["ok", "finding"])

    def __getstate__(self) -> dict[str, Any]:
        """A Dask table can hold all its rows, and neither a pickle nor a worker has need of it."""
        return vars(self) | {"_partitioned": None}

    @property
    def _model(self) -> Model:
        return self._fitted.model

    @property
    def _convergence(self) -> Array:
        return self._fitted.convergence

    def _of_effects(self) -> Array:
        return self._fitted.convergence_of_effects

    def _doubts(self) -> tuple[str, ...]:
        return self._fitted.doubts

    def _rows(
        self, new: Any, outcome: bool = False, noise: bool = False, grouping: Grouping = OWN
    ) -> pd.DataFrame:
        if new is None:
            return self._fitted.data
        return self._model.design.conform(new, outcome, noise, grouping.needs_ids)


def load(path: PathLike) -> Fit:
    """Open a fit written by `Fit.save`. This runs no code from the file and needs no CmdStan."""
    from stanreg._storage import netcdf

    return Fit._of(netcdf.load(path))


def _by_category(rows: pd.Index, categories: Sequence[str]) -> pd.MultiIndex:
    repeated = rows.repeat(len(categories))
    levels = [repeated.get_level_values(level) for level in range(rows.nlevels)]
    names = [rows.name or "row"] if rows.nlevels == 1 else list(rows.names)
    category = pd.CategoricalIndex(list(categories) * len(rows), categories)
    return pd.MultiIndex.from_arrays([*levels, category], names=[*names, "category"])
