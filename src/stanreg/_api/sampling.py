"""From a formula and a table to draws: of the posterior, or of the priors alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from stanreg._api.chains import checked_seed, warn_if_poor
from stanreg._api.fit import Fit
from stanreg._errors import ArgumentError, check_choice, check_integer
from stanreg._families.families import as_family
from stanreg._families.family import Family
from stanreg._inference.sampling import Request, sample_posterior
from stanreg._model.build import build_model
from stanreg._model.model import Model
from stanreg._model.problem import Problem
from stanreg._post import prediction
from stanreg._priors.named import Prior, as_prior
from stanreg._probability.distributions import Normal, StudentT
from stanreg._types import Array

# An SD's prior with less of its mass above zero is surely a slip, and is slow to draw from.
_LEAST_POSITIVE_MASS = 0.01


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
    se: str | None = None,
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
        group-level terms.
    data
        A DataFrame, or what converts to one. It is never modified.
    family
        How outcomes scatter around their mean: a name such as `"gaussian"`, `"student_t"`,
        `"bernoulli"` or `"negative_binomial"`, or `Binomial(trials="column")`. docs/choosing.md
        has them all.
    prior
        `"flat"`, `"weak"`, `"ridge"`, `"lasso"` or `"horseshoe"`; a `Ridge`, `Lasso` or
        `Horseshoe` with settings; or a dict from coefficients, or SDs such as
        `"sd(Intercept|g)"`, to a `Normal` or `StudentT` in the data's units, with the rest weak.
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
        se=se,
        standardize=standardize,
        missing=missing,
    )
    _check_priors_on_sds(model)
    request = Request(program, chains, draws, warmup, seed, progress)
    result = Fit._of(sample_posterior(Problem(model, observed, frame), request))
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
    _check_priors_on_sds(model)
    rng = np.random.default_rng(seed if seed is None else check_integer("seed", seed, 0))
    return prediction.prior_predictive(model, frame, draws, rng)


def _check_priors_on_sds(model: Model) -> None:
    for name, prior in (item for block in model.multilevel for item in block.chosen.items()):
        given = prior.arguments()
        z = given["loc"] / given["scale"]
        mass = special.stdtr(given["df"], z) if "df" in given else special.ndtr(z)
        if mass < _LEAST_POSITIVE_MASS:
            raise ArgumentError(
                f"The prior for {name!r}, {prior!r}, has nearly all its mass below zero, where no "
                "standard deviation can be. It is a prior for the SD itself, not for its "
                "logarithm, so centre it at zero or above."
            )
