"""`fit`: draws from the regression that a formula states."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stanreg._api.chains import checked_seed, sampler_statistics, warn_if_poor
from stanreg._api.fit import Fit, Provenance
from stanreg._engine.records import StanOutput
from stanreg._engine.sampler import sample
from stanreg._errors import (
    ArgumentError,
    check_choice,
)
from stanreg._model.distributions import Normal, StudentT
from stanreg._model.families import as_family
from stanreg._model.family import Family
from stanreg._model.job import Job
from stanreg._model.literal import literal_job
from stanreg._model.model import Model, build_model
from stanreg._model.priors import Prior, as_prior
from stanreg._model.propriety import check_proper
from stanreg._model.quadratic import summarise
from stanreg._model.tuned import tuned_job
from stanreg._post.diagnostics import Diagnostics
from stanreg._types import Array

MOST_NUMBERS = 200_000_000  # chains times draws times parameters


def fit(
    formula: str,
    data: Any,
    *,
    family: str | Family = "gaussian",
    prior: str | Prior | Mapping[str, Normal | StudentT] = "weak",
    weights: str | None = None,
    offset: str | None = None,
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
        Such as `"y ~ x + log(z) * group"`.
    data
        A DataFrame, or what converts to one. It is never modified.
    family
        `"gaussian"`, `"student_t"`, `"skew_normal"`, `"bernoulli"`, `"poisson"`,
        `"negative_binomial"` or `Binomial(trials="column")`.
    prior
        `"flat"`, `"weak"`, `"ridge"`, `"lasso"` or `"horseshoe"`; a `Ridge`, `Lasso` or
        `Horseshoe` with settings; or a dict from coefficients to a `Normal` or `StudentT` in the
        data's units, with the rest weak.
    weights, offset
        Column names. A weight of 2 means the row twice. An offset adds to the linear predictor,
        and may be a term such as `"log(years)"`.
    standardize
        Whether named priors apply to standardised data. Results are in the data's units either way.
    missing
        `"drop"` leaves out rows with a gap in a used column, and warns. `"raise"` refuses them.
    program
        `"tuned"`, or `"literal"` for the article's own program, which has the same posterior.
    chains, draws, warmup
        Draws and warm-up are per chain. By default the warm-up suits the program.
    seed
        From 0 to 2**32 - 1. By default one is drawn, and recorded as `Fit.seed`.
    progress
        By default a bar appears on a terminal or in a notebook once work is slow.
    """
    check_choice("program", program, ("tuned", "literal"))
    seed = checked_seed(chains, draws, warmup, seed)
    model, frame, rows = build_model(
        formula,
        data,
        as_family(family),
        as_prior(prior),
        weights=weights,
        offset=offset,
        standardize=standardize,
        missing=missing,
    )
    if chains * draws * len(model.parameters) > MOST_NUMBERS:
        raise ArgumentError(f"chains * draws * parameters must be at most {MOST_NUMBERS:,}.")
    quadratic = summarise(rows, model.design.intercept)
    check_proper(model, rows, quadratic)
    job = literal_job(model, rows) if program == "literal" else tuned_job(model, rows, quadratic)
    del rows
    for nuts in job.attempts:
        nuts = nuts if warmup is None else replace(nuts, warmup=warmup)
        output = sample(
            job.program, job.data, nuts, chains=chains, draws=draws, seed=seed, progress=progress
        )
        provenance = Provenance.now(program, job.program.stem, nuts, warmup, output.stan_version)
        values = _in_user_units(model, job, output, seed)
        result = Fit(
            tuple(model.parameters),
            seed,
            values,
            sampler_statistics(output),
            model,
            frame,
            provenance,
        )
        if not _worth_retrying(result.diagnostics, chains * draws):
            break
    warn_if_poor(result)
    return result


def _in_user_units(model: Model, job: Job, output: StanOutput, seed: int) -> Array:
    draws = model.to_user(job.read(output, np.random.default_rng([seed, 1])))
    return draws.reshape(*output.values.shape[:2], -1)


def _worth_retrying(found: Diagnostics, draws: int) -> bool:
    if draws >= 2000:
        return not found.ok
    # So few draws can miss the marks by chance, and safer settings would not help with that.
    return bool(
        found.divergences or found.max_r_hat > 1.01 + 20 / draws or found.min_ess < draws / 10
    )
