"""How well a model predicts, and whether it suits its data."""

from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._api.fit_parts.base import FitBase
from stanreg._errors import check_integer, warn
from stanreg._post import explained, folds
from stanreg._post.loo import Loo, psis_loo
from stanreg._report.findings import FindingsTable
from stanreg._types import Array

REFITS = 10
_MOST_FOLDS = 1000


class Assessment(FitBase):
    def check(self) -> pd.DataFrame:
        """Whether the model suits the data: a table by check, with `ok` and a `finding` in words.

        The checks are of the `zeros`, the `spread` and the `tails` of the outcomes, of a `trend` in
        the residuals and of their `dependence`, of a censored outcome's `survival` curve, of the
        `influence` of single rows, and of sensitivity to the `prior`.
        """
        return FindingsTable(self._findings, copy=True)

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
        """
        from stanreg._inference.refitting import kfold

        rng = np.random.default_rng(0 if seed is None else check_integer("seed", seed, 0))
        groups = None if by is None else folds.groups_of(self._fitted, by)
        return kfold(self._fitted, check_integer("k", k, 2, _MOST_FOLDS), groups, rng, progress)

    def bayes_r2(self) -> Array:
        """Draws of the residual-based Bayesian R-squared of Gelman and others (2019).

        It is var(fitted) / (var(fitted) + var(residuals)). It describes a model that suits the
        data, and is no check of that: as predictions go wildly wrong, it tends to a half.
        """
        return explained.bayes_r2(self._fitted)

    def bayes_factor(self, coefficient: str, log: bool = False) -> float:
        """The Savage–Dickey Bayes factor for "not zero" against "zero", or its logarithm."""
        from stanreg._post.bayes_factor import log_bayes_factor

        value = log_bayes_factor(self._fitted, coefficient, self._fitted.rng())
        with np.errstate(over="ignore"):
            return value if log else float(np.exp(value))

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
    def _findings(self) -> pd.DataFrame:
        from stanreg._inference.refitting import Refitter
        from stanreg._post.checks import run_checks

        findings = run_checks(self._fitted, Refitter(self._fitted).draws_without_row)
        rows = [(each.ok, each.text) for each in findings.values()]
        return pd.DataFrame(rows, pd.Index(findings, name="check"), ["ok", "finding"])
