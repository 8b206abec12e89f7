"""From a formula and a table to draws: of the posterior, or of the priors alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stanreg._api.chains import checked_seed, warn_if_poor
from stanreg._api.coin import Beta
from stanreg._api.fit import Fit
from stanreg._dask.problem import build_partitioned
from stanreg._design.dependence.stated import AR1, Dependence, Structure, Unstructured
from stanreg._design.table.frames import is_partitioned
from stanreg._design.table.roles import Roles
from stanreg._errors import ArgumentError, check_choice, check_integer
from stanreg._families.families import as_family
from stanreg._families.family import Family
from stanreg._inference.imputation.filling import first_filling
from stanreg._inference.imputation.pooling import are_tables, fit_given, fit_imputing, mixed_table
from stanreg._inference.offsets import refuse_raw_exposure
from stanreg._inference.sampling import SamplingRequest, sample_posterior
from stanreg._model.build import build_problem, kind_of_outcome
from stanreg._post.predict import prediction
from stanreg._priors.named import Prior, as_prior
from stanreg._probability import positive
from stanreg._types import Array


def fit(
    formula: str,
    data: Any,
    *,
    family: str | Family = "gaussian",
    link: str | None = None,
    prior: str | Prior | Mapping[str, Any] = "weak",
    weights: str | None = None,
    weights_are: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    se: str | None = None,
    left_censored: str | None = None,
    right_censored: str | None = None,
    upper: str | None = None,
    entry: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    residuals: AR1 | Unstructured | None = None,
    structure: Mapping[str, Structure] | None = None,
    standardize: bool = True,
    missing: str = "drop",
    program: str = "tuned",
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a Bayesian regression.

    Parameters
    ----------
    formula
        Such as `"y ~ x + log(z) * arm"`, or `"y ~ s(x) + (1 + z|school)"` with a smooth and
        group-level terms. A family's parameter can have a formula too: `"y ~ x; sigma ~ z"`.
        `"y1 + y2 ~ x"` has two Gaussian outcomes, whose residuals are correlated.
    data
        A DataFrame, or what converts to one. It is never modified. It may be a Dask DataFrame,
        whose rows then stay in their partitions, or a list of tables whose gaps another tool has
        filled.
    family
        How outcomes scatter around their mean: a name such as `"gaussian"`, `"gamma"`,
        `"bernoulli"`, `"cox"`, `"negative_binomial"` or `"ordinal"`, or
        `Binomial(trials="column")`. docs/choosing.md leads from the kind of outcome to the family.
    link
        In place of the family's own: `"probit"` or `"cloglog"` for a binary, binomial or ordinal
        outcome, and `"log"` for the Gaussian family.
    prior
        `"flat"`, `"weak"`, `"ridge"`, `"lasso"`, `"horseshoe"` or `"r2d2"`, or one of the last four
        with settings, such as `Ridge(tau=0.5)`. Or a dict of your own priors, in the data's units:
        `{"x": Normal(0, 1, lower=0), "sigma": Exponential(0.5), ".": "horseshoe"}`. A key is a
        coefficient, a whole term or another parameter, and `"."` stands for all the other slopes.
    weights, weights_are
        A column of weights, and what they mean: `"counts"` of identical observations,
        `"precisions"` that divide a row's variance, or `"survey"` weights. Left out, whole
        numbers are counts, and other weights are refused.
    offset
        A column, or a term such as `"log(years)"`, that adds to the linear predictor.
    exposure
        A column of the time or size over which each count was observed. Its logarithm is an offset.
    se
        A column of known standard errors, as in a meta-analysis. There is then no sigma.
    left_censored, right_censored
        A condition, such as `"status == 0"`, that holds in the rows whose true outcome is
        only known to be at most, or more than, the recorded one.
    upper
        A column, between which and its own the outcome is known to lie. A gap there is no upper
        end, a gap in the outcome is no lower end, and equal values are exact.
    entry
        A column that the outcome had to exceed for the row to be seen, as with late entry or a
        predictor that changes over time.
    cluster, strata
        Columns that name a sampling design's clusters and strata. The intervals then allow for
        them, with or without survey weights.
    residuals
        For the Gaussian family, `AR1(time="day", within="id")` or
        `Unstructured(time="visit", within="id")`.
    structure
        How the levels of a grouping factor are related, by its name: `{"area": Neighbours(pairs)}`,
        or `Covariance(matrix)`, `AR1()` or `RandomWalk()`.
    standardize
        Whether named priors apply to standardised data. Results are in the data's units either way.
    missing
        `"drop"` leaves out rows with a gap in a used column, and warns. `"raise"` refuses them.
        `"impute"` fills the gaps of predictors many times over, and pools the fits.
    program
        `"tuned"`, or `"literal"` for a plainly written Stan program that has the same posterior.
        That is far slower, and exists only for Gaussian models under flat, weak and ridge priors.
    chains, draws, warmup
        Draws and warm-up are per chain. By default the warm-up suits the program.
    seed
        From 0 to 2**32 - 1. By default one is drawn, and recorded as `Fit.seed`.
    progress
        By default a bar appears on a terminal or in a notebook once work is slow.
    """
    check_choice("program", program, ("tuned", "literal"))
    seed = checked_seed(chains, draws, warmup, seed)
    check_choice("missing", missing, ("drop", "raise", "impute"))
    request, own = (
        SamplingRequest(program, chains, draws, warmup, seed, progress),
        as_family(family, link),
    )
    roles = {
        "weights": weights,
        "weights_are": weights_are,
        "offset": offset,
        "exposure": exposure,
        "se": se,
        "left_censored": left_censored,
        "right_censored": right_censored,
        "upper": upper,
        "entry": entry,
        "cluster": cluster,
        "strata": strata,
    }
    table, gaps, rng = data, dict[str, Array](), np.random.default_rng([seed, 3])
    if are_tables(data):
        if missing == "impute":
            raise ArgumentError(
                "A list of tables is completed already, so leave missing='impute' out."
            )
        table = mixed_table(data)
    elif missing == "impute":
        if is_partitioned(data):
            raise ArgumentError(
                "missing='impute' needs all the rows in one process, so the data cannot stay on "
                "Dask."
            )
        stated = (
            Roles(**roles, trials=own.trials_column),
            kind_of_outcome(own),
            Dependence(residuals, structure),
        )
        table, gaps = first_filling(formula, data, *stated, rng)
    problem = (build_partitioned if is_partitioned(data) else build_problem)(
        formula,
        table,
        own,
        _as_prior(prior),
        **roles,
        residuals=residuals,
        structure=structure,
        standardize=standardize,
        missing="raise" if missing == "raise" else "drop",
    )
    refuse_raw_exposure(problem)
    if are_tables(data):
        fitted = fit_given(problem, data, request)
    else:
        fitted = (
            fit_imputing(problem, gaps, request, rng)
            if gaps
            else sample_posterior(problem, request)
        )
    result = Fit._of(replace(fitted, frame=None), data) if is_partitioned(data) else Fit._of(fitted)
    warn_if_poor(result)
    return result


def prior_predictive(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    link: str | None = None,
    prior: Any = "weak",
    draws: int = 1000,
    seed: int | None = None,
    **options: Any,
) -> Array:
    """Draws by rows of the outcomes that the priors alone expect, without running Stan.

    `options` are those of `fit` that shape the model, such as `weights` and `standardize`.
    """
    parts = as_family(family, link), _as_prior(prior)
    problem = build_problem(formula, data, *parts, **options)
    rng = np.random.default_rng(seed if seed is None else check_integer("seed", seed, 0))
    return prediction.prior_predictive(problem.model, problem.frame, draws, rng)


def _as_prior(prior: Any) -> Prior:
    """The coin's `Beta` serves as the prior of a probability."""
    if isinstance(prior, Mapping):
        prior = {
            key: positive.BetaPrior(each.a, each.b) if isinstance(each, Beta) else each
            for key, each in prior.items()
        }
    return as_prior(prior)
