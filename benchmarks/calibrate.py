"""Simulation-based calibration of the tuned programs. docs/validation.md has the method."""

import argparse
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import stanreg as sr
from stanreg._families.categories import Categories
from stanreg._families.cox import Cox
from stanreg._families.families import as_family
from stanreg._families.shares import OrderedBeta
from stanreg._families.zeros import ExtraZeros
from stanreg._inference.programs import job
from stanreg._model.build import build_problem
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._post.predict import prediction
from stanreg._post.predict.scales import Scale
from stanreg._priors.named import as_prior

KEPT = 99  # draws that each true value is ranked among
LEVEL = 0.01  # the chance that a correct model is flagged


@dataclass(frozen=True)
class Case:
    family: Any
    prior: Any
    rows: int = 20
    columns: int = 3
    intercept: int = 1
    terms: str = ""  # group-level terms and smooths, of the columns g, h and t
    groups: int = 6  # the levels of g
    more: str = ""  # formulas for the family's parameters
    link: str | None = None
    seen_within: tuple[float, float] = (-np.inf, np.inf)  # outcomes beyond these are censored
    between: float = 0  # outcomes are then known only to this width, and every third enters late
    options: dict[str, Any] = field(default_factory=dict)  # `visit` counts the rows of each g


# Under a log link the weak priors predict counts beyond any integer, so these are tighter.
_TIGHT = {"Intercept": sr.Normal(1, 0.7), "x0": sr.Normal(0.3, 0.4)}
_SPREAD = {"sigma~Intercept": sr.Normal(0, 1), "sigma~x0": sr.Normal(0, 0.5)}
_NOISE = {"sigma": sr.Gamma(4, 4)}
_SMALL_SD = _TIGHT | {"sd(Intercept|g)": sr.Normal(0, 1)}
_TWO_SDS = dict.fromkeys(["sigma", "sd(Intercept|g)", "sd(Intercept|h)"], sr.Gamma(4, 4))
_BOUNDS = {"x0": sr.Normal(0, 3, lower=0), "x1": sr.Normal(1, 2, lower=-1, upper=2)}
_GRID = [
    (a, a + step) for a in range(48) for step in (1, 7) if a + step < 48 and (a % 7 < 6 or step > 1)
]
CASES = {
    "gaussian-weak": Case("gaussian", "weak"),
    "gaussian-ridge": Case("gaussian", "ridge"),
    "gaussian-ridge-wide": Case("gaussian", sr.Ridge(tau=0.3), rows=6, columns=8, intercept=0),
    "gaussian-horseshoe": Case("gaussian", "horseshoe"),
    "student_t-lasso": Case("student_t", "lasso"),
    "student_t-horseshoe": Case("student_t", "horseshoe"),
    "skew_normal-ridge": Case("skew_normal", "ridge"),
    "bernoulli-weak": Case("bernoulli", "weak"),
    "binomial-lasso": Case(sr.Binomial("n"), "lasso"),
    "poisson-informative": Case("poisson", _TIGHT | {"x1": sr.StudentT(7, 0, 0.3)}, columns=2),
    "negative_binomial-informative": Case("negative_binomial", _TIGHT, columns=1),
    "gaussian-slopes": Case("gaussian", "weak", rows=30, columns=1, terms="(1 + x0|g)"),
    "bernoulli-crossed": Case("bernoulli", "weak", rows=60, columns=1, terms="(1|g) + (1|h)"),
    "gaussian-smooth": Case("gaussian", "weak", rows=30, columns=1, terms="s(t, k=8)"),
    **{
        family: Case(family, _TIGHT, columns=1)
        for family in (
            *("gamma", "weibull", "zero_inflated_poisson", "zero_inflated_negative_binomial"),
            *("hurdle_poisson", "hurdle_negative_binomial", "hurdle_gamma"),
        )
    },
    **{
        family: Case(family, _TIGHT | {"sigma": sr.Exponential(1)}, columns=1)
        for family in ("lognormal", "hurdle_lognormal")
    },
    # Under its own prior phi can be so small that a share rounds to 1.
    "beta": Case("beta", _TIGHT | {"phi": sr.Gamma(10, 0.5)}, columns=1),
    "beta_binomial": Case(sr.BetaBinomial("n"), "weak", columns=1),
    "ordinal": Case("ordinal", "weak", columns=2),
    "ordinal-probit-groups": Case("ordinal", "weak", 30, 1, terms="(1|g)", link="probit"),
    "categorical-ridge": Case("categorical", "ridge", columns=2),
    "bernoulli-cloglog": Case("bernoulli", "weak", columns=2, link="cloglog"),
    "tobit": Case("gaussian", "weak", columns=1, seen_within=(-5, 20)),
    "weibull-censored": Case("weibull", _TIGHT, columns=1, seen_within=(0.3, 4)),
    **{
        family: Case(family, _TIGHT, columns=1, seen_within=(0, 8))
        for family in ("exponential", "loglogistic")
    },
    "inverse_gaussian": Case("inverse_gaussian", _TIGHT | {"shape": sr.Gamma(4, 1)}, columns=1),
    "ordered_beta": Case("ordered_beta", _TIGHT | {"phi": sr.Gamma(10, 0.5)}, 30, 1),
    "cox": Case("cox", {"x0": sr.Normal(0.3, 0.4)}, 40, 1, seen_within=(0, 3)),
    "cox-groups": Case(
        "cox",
        {"x0": sr.Normal(0.3, 0.4), "sd(Intercept|g)": sr.Normal(0, 1)},
        40,
        1,
        terms="(1|g)",
        seen_within=(0, 3),
    ),
    "intervals-and-entry": Case("weibull", _TIGHT | {"shape": sr.Gamma(6, 5)}, 30, 1, between=1),
    "monotonic": Case("gaussian", _NOISE | {"mo(g)": sr.Normal(0, 2)}, 30, 1, terms="mo(g)"),
    "sigma-formula": Case("gaussian", _SPREAD, rows=30, columns=2, more="; sigma ~ x0"),
    "bounds": Case("gaussian", _BOUNDS),
    "r2d2": Case("gaussian", "r2d2"),
    # These have rows enough for a surrogate, which is then taken wherever the rule allows.
    "bernoulli-many-rows": Case("bernoulli", _TIGHT, rows=500, columns=1),
    "gamma-many-rows": Case("gamma", _TIGHT | {"shape": sr.Gamma(4, 2)}, rows=500, columns=1),
    "bernoulli-many-levels": Case("bernoulli", _SMALL_SD, 600, 1, terms="(1|g)", groups=100),
    "poisson-large-groups": Case("poisson", _SMALL_SD, 600, 1, terms="(1|g)"),
    "gaussian-two-factors": Case("gaussian", _TWO_SDS, 1800, 1, terms="(1|g) + (1|h)", groups=110),
    "gaussian-many-columns": Case("gaussian", "weak", rows=90, columns=60),
    "gaussian-many-groups": Case("gaussian", _NOISE, 3000, 1, terms="(1 + x0|g)", groups=500),
    "ar1-groups": Case(
        "gaussian",
        _NOISE | {"sd(Intercept|g)": sr.Normal(0, 1)},
        48,
        1,
        terms="(1|g)",
        options={"residuals": sr.AR1("visit", "g")},
    ),
    "unstructured": Case(
        "gaussian", "weak", 55, 1, groups=20, options={"residuals": sr.Unstructured("visit", "g")}
    ),
    "surface": Case("gaussian", "weak", 50, 1, terms="s(t, g, k=4)", groups=7),
    "gaussian-process": Case("gaussian", "weak", 40, 1, terms="gp(t, k=12)"),
    "poisson-map": Case(
        "poisson",
        _SMALL_SD,
        49,
        1,
        terms="(1|g)",
        groups=49,
        options={"structure": {"g": sr.Neighbours(_GRID)}},
    ),
}
CONTROL = "wrong-jacobian"


def with_effects(model: Model, prior: Draws, rng: np.random.Generator) -> Draws:
    """Draws of the prior, with each level's effects drawn too."""
    draws = dict(prior)
    for block in (block for block in model.groups if block.name not in prior):
        root = block.covariance_root(prior)
        scores = rng.normal(size=(*root.shape[:2], len(block.terms.levels)))
        draws[block.name] = (root @ scores).transpose(0, 2, 1)
    return draws


def recorded(case: Case, model: Model, y: np.ndarray) -> pd.DataFrame | None:
    """The outcomes as they would be written down, or None if they could not be fitted.

    That depends on the data alone, so leaving such simulations out changes no posterior.
    """
    if case.between:
        lower = y // case.between * case.between
        return pd.DataFrame({"y": lower, "end": lower + case.between})
    if isinstance(model.family, OrderedBeta) and np.sum(y % 1 > 0) < 2:
        return None
    if isinstance(model.family, Cox) and np.median(y) < 1e-3:  # a fit's knots would follow them
        return None
    low, high = case.seen_within
    table = pd.DataFrame({"y": np.clip(y, low, high), "side": (y > high) * 1 - (y <= low)})
    lacks_a_category = len(np.unique(y)) < len(model.categories)
    only_zeros = isinstance(model.family, ExtraZeros) and not y.any()
    return None if lacks_a_category or only_zeros or table["side"].all() else table


def ranks(case: Case, simulations: int, seed: int) -> tuple[np.ndarray, int, int]:
    """Simulations by quantities; how many fits were poor, and how many reweighted. All count."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(case.rows, case.columns)) + 0.5 * rng.normal(size=(case.rows, 1))
    family = as_family(case.family, case.link)
    trials = rng.integers(1, 6, case.rows) if family.trials_column else np.ones(case.rows)
    data, row = pd.DataFrame(X).add_prefix("x"), np.arange(case.rows)
    formula = (
        "y ~ " + " + ".join(filter(None, [str(case.intercept), *data, case.terms])) + case.more
    )
    y = row % 2 if family.discrete else 0.1 + row % 2 / 2  # any that the family can have
    y = row % 3 if isinstance(family, Categories) else y
    y = 3 * (row + 1) / case.rows if isinstance(family, Cox) else y
    data = data.assign(n=trials, y=y, side=0, g=row % case.groups, h=row // 12, t=np.sqrt(row))
    data["visit"] = row // case.groups
    # Standardising would make the priors depend on the outcome.
    options: dict[str, Any] = {"standardize": False, **case.options}
    if np.isfinite(case.seen_within).any():
        options |= {"left_censored": "side < 0", "right_censored": "side > 0"}
    if case.between:
        data = data.assign(y=1, end=2, entry=case.between * (row % 3 == 0))
        options |= {"upper": "end", "entry": "entry"}
    built = build_problem(formula, data, family, as_prior(case.prior), **options)
    model, frame = built.model, built.frame
    options |= {
        "family": model.family if isinstance(family, Cox) else family,
        "prior": case.prior,
        "chains": 2,
        "draws": 500,
    }
    found, poor, reweighted = [], 0, 0
    while len(found) < simulations:
        truth = with_effects(model, model.sample_prior(rng, 1), rng)
        y = prediction.predict_draws(Scale(model, truth), frame, "observation", rng)[0]
        if case.between:  # a Weibull's cumulative hazard starts afresh at the entry
            shape = truth["shape"][0]
            y = (y**shape + data["entry"].to_numpy() ** shape) ** (1 / shape)
        if (outcomes := recorded(case, model, y)) is None:
            continue
        fit = sr.fit(formula, data.assign(**outcomes), seed=len(found), **options)
        poor += bool(fit.diagnostics.divergences or fit.diagnostics.max_r_hat > 1.05)
        reweighted += "importance_weights" in fit.provenance.sampler
        # The log likelihood is ranked too: the prior alone would pass on the parameters.
        draws = np.c_[fit.draws, fit.log_likelihood().sum(axis=1)][9::10][:KEPT]
        log_likelihood = prediction.log_likelihood(model, truth, fit.data).sum()
        found.append((draws < [*model.table(truth)[0], log_likelihood]).sum(axis=0))
    return np.array(found), poor, reweighted


def extremity(found: np.ndarray) -> np.ndarray:
    """For each column of ranks, the least likely point of its ECDF under uniformity."""
    counts = np.array([np.bincount(column, minlength=KEPT + 1) for column in found.T])
    below = counts.cumsum(axis=1)[:, :-1]
    chance = stats.binom(len(found), np.arange(1, KEPT + 1) / (KEPT + 1))
    return np.minimum(chance.cdf(below), chance.sf(below - 1)).min(axis=1)


@cache
def null_extremities(simulations: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    uniform = (rng.integers(0, KEPT + 1, (simulations, 1000)) for _ in range(30))
    return np.concatenate([extremity(found) for found in uniform])


def report(name: str, case: Case, simulations: int) -> bool:
    """Among three dozen models, chance flags one in three runs. So a flagged model is run again
    on three times as many new simulations, where a real fault shows more strongly."""
    for seed, count in ((1, simulations), (2, 3 * simulations)):
        found, poor, reweighted = ranks(case, count, seed)
        null = null_extremities(count)
        p = (1 + np.sum(null <= extremity(found).min())) / (1 + len(null))
        p = min(p * found.shape[1], 1)  # Bonferroni, over the quantities
        verdict = "uniform" if p >= LEVEL else "flagged" if seed == 1 else "NOT uniform"
        print(f"| {name} | {count} | {poor} | {reweighted} | {p:.4f} | {verdict} |", flush=True)
        if p >= LEVEL:
            return True
    return False


def control(simulations: int) -> bool:
    """The weak Gaussian model, with the whitening left out of the Jacobian."""
    with tempfile.TemporaryDirectory() as folder:
        broken = Path(shutil.copytree(job.TUNED, Path(folder, "tuned")))
        whitening = broken / "include" / "whitening.stan"
        before, _, after = whitening.read_text().partition("sum(log(xi_sd)) + ")
        if not after:
            sys.exit("The control no longer matches whitening.stan.")
        whitening.write_text(before + after)
        with mock.patch.object(job, "TUNED", broken):
            return report(f"{CONTROL} (must fail)", CASES["gaussian-weak"], simulations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=[*CASES, CONTROL], default=[*CASES, CONTROL])
    parser.add_argument("--simulations", type=int, default=400)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sr.StanregWarning)
    count = options.simulations
    print("| Model | Simulations | Poor fits | Reweighted | p | Ranks |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    as_expected = [
        not control(count) if name == CONTROL else report(name, CASES[name], count)
        for name in options.model
    ]
    sys.exit(0 if all(as_expected) else "Calibration failed.")


if __name__ == "__main__":
    main()
