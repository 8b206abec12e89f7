"""Simulation-based calibration of the tuned programs. docs/validation.md has the method."""

import argparse
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference import program_data
from stanreg._model.build import build_model
from stanreg._model.draws import Draws
from stanreg._model.model import Model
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


# Under a log link the weak priors predict counts beyond any integer, so these are tighter.
_TIGHT = {"Intercept": sr.Normal(1, 0.7), "x0": sr.Normal(0.3, 0.4)}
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
}
CONTROL = "wrong-jacobian"


def linear_predictors(
    model: Model, frame: pd.DataFrame, prior: Draws, rng: np.random.Generator
) -> np.ndarray:
    """Draws by rows, with each level's effects drawn too."""
    eta = sum(prior[block.name] @ block.terms.matrix(frame).T for block in model.dense_blocks)
    for block in model.groups:
        root, terms = block.covariance_root(prior), block.terms
        effects = root @ rng.normal(size=(*root.shape[:2], len(terms.levels)))
        eta += np.einsum("sqn,nq->sn", effects[:, :, terms.codes(frame)], terms.terms.matrix(frame))
    return eta


def ranks(case: Case, simulations: int, seed: int) -> tuple[np.ndarray, int]:
    """Simulations by quantities, and how many fits had poor diagnostics. None is left out."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(case.rows, case.columns)) + 0.5 * rng.normal(size=(case.rows, 1))
    family = as_family(case.family)
    trials = rng.integers(1, 6, case.rows) if family.trials_column else np.ones(case.rows)
    data, row = pd.DataFrame(X).add_prefix("x"), np.arange(case.rows)
    formula = "y ~ " + " + ".join(filter(None, [str(case.intercept), *data, case.terms]))
    data = data.assign(n=trials, y=row % 2, g=row % 6, h=row // 12, t=np.sqrt(row))
    # Standardising would make the priors depend on the outcome.
    model, frame, _ = build_model(formula, data, family, as_prior(case.prior), standardize=False)
    options = {"family": case.family, "prior": case.prior, "standardize": False}
    found, poor = [], 0
    prior = model.sample_prior(rng, simulations)
    etas = linear_predictors(model, frame, prior, rng)
    for run, (truth, eta) in enumerate(zip(model.table(prior), etas, strict=True)):
        at = {"eta": eta, "trials": trials, **dict(zip(model.parameters, truth, strict=True))}
        y = family.sample(rng, at)
        fit = sr.fit(formula, data.assign(y=y), chains=2, draws=500, seed=run, **options)
        poor += bool(fit.diagnostics.divergences or fit.diagnostics.max_r_hat > 1.05)
        # The log likelihood is ranked too: the prior alone would pass on the parameters.
        draws = np.c_[fit.draws, fit.log_likelihood().sum(axis=1)][9::10][:KEPT]
        found.append((draws < [*truth, family.log_density(y, at).sum()]).sum(axis=0))
    return np.array(found), poor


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
    """Among a dozen models, chance flags one in every ten runs. So a flagged model is run again
    on three times as many new simulations, where a real fault shows more strongly."""
    for seed, count in ((1, simulations), (2, 3 * simulations)):
        found, poor = ranks(case, count, seed)
        null = null_extremities(count)
        p = (1 + np.sum(null <= extremity(found).min())) / (1 + len(null))
        p = min(p * found.shape[1], 1)  # Bonferroni, over the quantities
        verdict = "uniform" if p >= LEVEL else "flagged" if seed == 1 else "NOT uniform"
        print(f"| {name} | {count} | {poor} | {p:.4f} | {verdict} |", flush=True)
        if p >= LEVEL:
            return True
    return False


def control(simulations: int) -> bool:
    """The weak Gaussian model, with the whitening left out of the Jacobian."""
    with tempfile.TemporaryDirectory() as folder:
        broken = Path(shutil.copytree(program_data.TUNED, Path(folder, "tuned")))
        text = (broken / "whitened.stan").read_text()
        before, _, after = text.partition("sum(log(xi_sd)) + ")
        if not after:
            sys.exit("The control no longer matches whitened.stan.")
        (broken / "whitened.stan").write_text(before + after)
        with mock.patch.object(program_data, "TUNED", broken):
            return report(f"{CONTROL} (must fail)", CASES["gaussian-weak"], simulations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=[*CASES, CONTROL], default=[*CASES, CONTROL])
    parser.add_argument("--simulations", type=int, default=400)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sr.StanregWarning)
    count = options.simulations
    print("| Model | Simulations | Poor fits | p | Ranks |\n| --- | ---: | ---: | ---: | --- |")
    as_expected = [
        not control(count) if name == CONTROL else report(name, CASES[name], count)
        for name in options.model
    ]
    sys.exit(0 if all(as_expected) else "Calibration failed.")


if __name__ == "__main__":
    main()
