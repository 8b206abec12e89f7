"""From a formula and a table to draws: of the posterior, or of the priors alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stanreg._api.chains import checked_seed, warn_if_poor
from stanreg._api.fit import Fit
from stanreg._errors import check_choice, check_integer
from stanreg._families.families import as_family
from stanreg._families.family import Family
from stanreg._inference.sampling import Request, sample_posterior
from stanreg._model.build import build_model
from stanreg._model.problem import Problem
from stanreg._post import prediction
from stanreg._priors.named import Prior, as_prior
from stanreg._probability.distributions import Normal, StudentT
from stanreg._types import Array


def fit(
    formula: str,
    data: Any,
    *,
    family: str | Family = "gaussian",
    prior: str | Prior | Mapping[str, Normal | StudentT] = "weak",
    weights: str | None = None,
    weights_are: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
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
        How outcomes scatter around their mean: a name such as `"gaussian"`, `"student_t"`,
        `"bernoulli"` or `"negative_binomial"`, or `Binomial(trials="column")`. docs/choosing.md
        has them all.
    prior
        `"flat"`, `"weak"`, `"ridge"`, `"lasso"` or `"horseshoe"`; a `Ridge`, `Lasso` or
        `Horseshoe` with settings; or a dict from coefficients to a `Normal` or `StudentT` in the
        data's units, with the rest weak.
    weights, weights_are
        A column of weights, and what they mean: `"counts"` of identical observations,
        `"precisions"` that divide a row's variance, or `"survey"` weights. Left out, whole
        numbers are counts, and other weights are refused.
    offset
        A column, or a term such as `"log(years)"`, that adds to the linear predictor.
    exposure
        A column of the time or size over which each count was observed. Its logarithm is an offset.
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
    model, frame, observed = build_model(
        formula,
        data,
        as_family(family),
        as_prior(prior),
        weights=weights,
        weights_are=weights_are,
        offset=offset,
        exposure=exposure,
        standardize=standardize,
        missing=missing,
    )
    request = Request(program, chains, draws, warmup, seed, progress)
    result = Fit._of(sample_posterior(Problem(model, observed), frame, request))
    warn_if_poor(result)
    return result


def prior_predictive(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    prior: Any = "weak",
    draws: int = 1000,
    seed: int | None = None,
    **options: Any,
) -> Array:
    """Draws by rows of the outcomes that the priors alone expect, without running Stan.

    `options` are those of `fit` that shape the model, such as `weights` and `standardize`.
    """
    model, frame, _ = build_model(formula, data, as_family(family), as_prior(prior), **options)
    rng = np.random.default_rng(seed if seed is None else check_integer("seed", seed, 0))
    return prediction.prior_predictive(model, frame, draws, rng)
