"""A fitted regression: a thin, immutable front for the post-processing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from stanreg._api.fit_parts.answers import Answers
from stanreg._api.fit_parts.assessment import Assessment
from stanreg._api.fit_parts.figures import Figures
from stanreg._api.fit_parts.predictions import Predictions
from stanreg._errors import ArgumentError
from stanreg._post.fitted import Fitted, Provenance
from stanreg._probability.statement import StatedModel
from stanreg._report import display, printout
from stanreg._report.priors import restated_priors
from stanreg._report.stated import stated_model
from stanreg._types import PathLike


class Fit(Predictions, Answers, Assessment, Figures):
    """A fitted regression. Coefficients and sigma are in the data's units."""

    @classmethod
    def _of(cls, fitted: Fitted, partitioned: Any = None) -> "Fit":
        names = tuple(fitted.model.parameters)
        return cls(names, fitted.seed, fitted.values, fitted.sampler, fitted, partitioned)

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
        """A copy of the rows and columns that were used."""
        return self._fitted.data.copy()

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


def load(path: PathLike) -> Fit:
    """Open a fit written by `Fit.save`. This runs no code from the file and needs no CmdStan."""
    from stanreg._storage import netcdf

    return Fit._of(netcdf.load(path))
