"""A fitted regression: a thin, immutable front for the post-processing."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanreg._api import describe, display
from stanreg._api.posterior import Posterior
from stanreg._engine.records import Nuts
from stanreg._errors import ModelError, check_integer, check_prob, warn
from stanreg._model.model import Model
from stanreg._model.statement import StatedModel
from stanreg._post import lines, loo, prediction
from stanreg._types import Array, PathLike, Rng
from stanreg._version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Values = Mapping[str, Any] | None
_PLOTTED_ROWS = 5000


@dataclass(frozen=True)
class Provenance:
    """How a fit was made: the arguments that its model does not hold, the sampler, the versions."""

    program: str
    stan_program: str
    sampler: dict[str, Any]
    warmup: int | None
    versions: dict[str, str]

    @classmethod
    def now(
        cls, program: str, stan_program: str, nuts: Nuts, warmup: int | None, stan: str
    ) -> "Provenance":
        versions = {"stanreg": __version__, "Stan": stan, **_library_versions()}
        return cls(program, stan_program, asdict(nuts), warmup and int(warmup), versions)


@cache
def _library_versions() -> dict[str, str]:
    libraries = ("cmdstanpy", "numpy", "pandas", "formulaic")
    return {"Python": platform.python_version()} | {
        name: metadata.version(name) for name in libraries
    }


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Posterior):
    """A fitted regression. Coefficients and sigma are in the data's units."""

    _model: Model
    _frame: pd.DataFrame | None
    provenance: Provenance

    @property
    def formula(self) -> str:
        return self._model.design.formula

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._model.n_obs

    @property
    def event(self) -> str | None:
        """For a binary outcome, the value whose probability is modelled."""
        return self._model.event

    @property
    def levels(self) -> dict[str, list[str]]:
        """The categories of each text column. `read_table` takes them, for a file of new rows."""
        return {name: list(c.span) for name, c in self._model.design.columns.items() if c.text}

    @property
    def model(self) -> StatedModel:
        """The model in ~ notation: `print` it, or call `.latex()`."""
        return self._model.stated

    @property
    def priors(self) -> pd.Series:
        """Each parameter's prior, restated in the data's units."""
        return describe.effective_priors(self._model)

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the rows and columns that were used."""
        return self._data.copy()

    def lines(
        self, predictor: str, grid: Any = None, n: int | None = None, *, at: Values = None
    ) -> pd.DataFrame:
        """The expected outcome along one predictor: a row per draw, a column per grid value.

        Other predictors stay at their value in `at`, or else their mean or commonest level. `grid`
        defaults to the predictor's range or levels, and `n` keeps that many evenly spaced draws.
        """
        kept = slice(None) if n is None else lines.spread(len(self._flat), check_integer("n", n, 1))
        curves = lines.lines(self._model, self._flat[kept], predictor, grid, dict(at or {}))
        return curves.set_axis(self._index[kept])

    def predict(self, new: Any = None, kind: str = "mean", prob: float = 0.95) -> pd.DataFrame:
        """Each row's expected outcome, with an interval for it or for a new `"observation"`.

        `new` defaults to the rows that were fitted. A row with a gap gives NaN.
        """
        frame = self._rows(new, outcome=False)
        values = prediction.predict(
            self._model, self._flat, frame, kind, check_prob(prob), self.seed
        )
        return pd.DataFrame(values, frame.index, ["mean", "lower", "upper"])

    def predict_draws(self, new: Any = None, kind: str = "mean", seed: int | None = None) -> Array:
        """Draws by rows of the expected outcome, or of a new `"observation"`."""
        frame = self._rows(new, outcome=False)
        return prediction.predict_draws(self._model, self._flat, frame, kind, self._rng(seed))

    def prior_predictive(
        self, new: Any = None, draws: int = 1000, seed: int | None = None
    ) -> Array:
        """Draws by rows of the outcomes that the priors alone expect."""
        frame = self._rows(new, outcome=False)
        return prediction.prior_predictive(self._model, frame, draws, self._rng(seed))

    def log_likelihood(self, new: Any = None) -> Array:
        """Draws by rows of the log density of one observation, whatever the row's weight."""
        return prediction.log_likelihood(self._model, self._flat, self._rows(new, outcome=True))

    def loo(self) -> loo.Loo:
        """Leave-one-out cross-validation, with `.elpd`, `.se` and `.pareto_k`."""
        blocks = prediction.log_likelihood_blocks(self._model, self._flat, self._data)
        result = loo.psis_loo(blocks, self._role("weights"), self._data.index)
        if result.caution():
            warn(result.caution())
        return result

    def bayes_r2(self) -> Array:
        """Draws of the share of the outcome's variance that the model explains."""
        return prediction.bayes_r2(self._model, self._flat, self._data, self._role("weights"))

    def map_estimate(self) -> pd.Series:
        """The joint mode on the natural scale, found by Stan's optimiser."""
        from stanreg._api.mode import joint_mode

        return pd.Series(
            joint_mode(self._model, self._data, self._flat), self.parameters, name="map"
        )

    def bayes_factor(self, coefficient: str, log: bool = False) -> float:
        """The Savage–Dickey Bayes factor for "not zero" against "zero", or its logarithm."""
        from stanreg._post.bayes_factor import log_bayes_factor

        model = self._model
        rows, draws = model.standardised(model.rows(self._data)), model.to_standard(self._flat)
        value = log_bayes_factor(model, rows, draws, coefficient, self._rng(None))
        with np.errstate(over="ignore"):
            return value if log else float(np.exp(value))

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws as the installed ArviZ takes them, with the log likelihood for `az.loo`."""
        from stanreg._api import arviz

        groups = arviz.posterior_groups(self.parameters, self._values, self._sampler)
        if log_likelihood and self._frame is not None:
            values = self.log_likelihood().reshape(*self._values.shape[:2], -1)
            groups |= arviz.row_groups(values, self._outcome(self._frame), self._role("weights"))
        return arviz.for_installed_arviz(groups)

    def plot_lines(
        self, predictor: str, n: int = 100, ax: "Axes | None" = None, *, at: Values = None
    ) -> "Axes":
        """The regression lines of `n` draws, over the data. `at` is as in `lines`."""
        from stanreg._plots.lines import plot_lines

        model, curves, points = self._model, self.lines(predictor, at=at), None
        if self._frame is not None:
            frame = self._plotted_rows()
            trials = model.design.role(frame, "trials")
            points = frame[predictor], self._outcome(frame) / np.where(trials > 0, trials, np.nan)
        shown = lines.spread(len(curves), check_integer("n", n, 1))
        words = describe.expected_outcome(model), describe.held(model, predictor, at or {})
        return plot_lines(
            curves, shown, points, model.design.columns[predictor].discrete, *words, ax
        )

    def plot_ppc(self, n: int = 50, seed: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """The observed outcomes against `n` data sets simulated from the fit."""
        from stanreg._plots.ppc import plot_ppc

        model, frame = self._model, self._plotted_rows()
        draws = self._flat[lines.spread(len(self._flat), check_integer("n", n, 1))]
        simulated = prediction.predict_draws(model, draws, frame, "observation", self._rng(seed))
        outcome, discrete = model.design.outcome, not model.family.continuous
        return plot_ppc(self._outcome(frame), simulated, outcome.name, discrete, outcome.levels, ax)

    def plot_diagram(self, ax: "Axes | None" = None) -> "Axes":
        """The model as a Kruschke diagram."""
        from stanreg._plots.diagram import plot_diagram

        return plot_diagram(self.model, ax=ax)

    def save(self, path: PathLike, data: bool = True) -> None:
        """Write one netCDF file for `sr.load`. With `data=False` the rows are left out."""
        from stanreg._api.storage import save

        save(self if data else replace(self, _frame=None), path)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from stanreg._api.report import write_report

        write_report(self, path)

    def _page(self, prob: float = 0.95) -> display.Page:
        page, model = super()._page(prob), self._model
        table = page.table.assign(prior=self.priors.to_numpy())
        return display.Page(
            describe.heading(model), self.model, describe.notes(model), table, page.closing
        )

    def _headline(self) -> Sequence[str]:
        return self._model.design.names or self.parameters

    @property
    def _data(self) -> pd.DataFrame:
        if self._frame is None:
            raise ModelError("This fit was saved without its data. It can still predict new rows.")
        return self._frame

    def _rows(self, new: Any, outcome: bool) -> pd.DataFrame:
        return self._data if new is None else self._model.design.conform(new, outcome)

    def _role(self, role: str) -> Array:
        return self._model.design.role(self._data, role)

    def _outcome(self, frame: pd.DataFrame) -> Array:
        return self._model.design.outcome.values(frame).astype(float)

    def _plotted_rows(self) -> pd.DataFrame:
        """Each row as often as its weight says, thinned evenly if that makes too many."""
        order = self._rng(None).permutation(self.n_obs)
        ends = np.cumsum(self._role("weights")[order])
        count = min(round(ends[-1]), _PLOTTED_ROWS)
        rows = order[np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)]
        return self._data.iloc[np.sort(rows)]

    def _rng(self, seed: int | None) -> Rng:
        return np.random.default_rng(
            [self.seed, 2] if seed is None else check_integer("seed", seed, 0)
        )
