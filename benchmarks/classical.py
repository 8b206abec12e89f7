"""`classical.py [REFERENCE]`: a whole posterior, beside the point estimate of a classical tool."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
import workloads
from scipy.special import expit

import stanreg as sr

FIVE = " + ".join(f"x{j}" for j in range(5))
_R_FAMILIES = {"bernoulli": "binomial"}


def logistic(rows: int, groups: int) -> pd.DataFrame:
    rng, g = np.random.default_rng(1), np.arange(rows) % groups
    X = rng.normal(size=(rows, 5))
    eta = -0.5 + X @ rng.normal(0, 0.4, 5) + rng.normal(size=groups)[g]
    return pd.DataFrame(X).add_prefix("x").assign(y=1 * (rng.random(rows) < expit(eta)), g=g)


def curves() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    a, b, c = rng.random((3, 20_000))
    eta = np.sin(6 * a) + 2 * (b - 0.5) ** 2 + np.exp(-30 * (c - 0.3) ** 2) - 0.5
    return pd.DataFrame({"y": 1 * (rng.random(len(a)) < expit(eta)), "a": a, "b": b, "c": c})


def counts(rows: int, levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=rows), rng.integers(levels, size=rows)
    y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.5, levels)[g]))
    return pd.DataFrame({"y": y, "x": x, "g": [f"level {k}" for k in g]})


def survival_and_gaps() -> None:
    rng, data = np.random.default_rng(2), logistic(10_000, 1).drop(columns="g")
    X = data.filter(like="x")
    life, end = (
        rng.weibull(1.4, len(X)) * np.exp(X @ rng.normal(0, 0.3, 5)),
        rng.exponential(2, len(X)),
    )
    times = data.assign(y=np.minimum(life, end), died=1 * (life < end))
    seconds = ours(FIVE, times, "cox", right_censored="died == 0")[0]
    its_seconds = theirs("survival", FIVE, times, "cox")
    row("Cox, 10,000 rows", seconds, "coxph", its_seconds, round(max(20, 2 / its_seconds)))
    X = X[:1000] + rng.normal(size=(1000, 1))
    y = X.sum(axis=1) / 5 + rng.normal(size=1000)
    gaps = X.mask(rng.random(X.shape) < expit(-2 + 0.5 * y.to_numpy()[:, None])).assign(y=y)
    seconds, fit = ours(FIVE, gaps, "gaussian", missing="impute")
    count = len(fit.imputations)
    its_seconds = (
        theirs("mice", FIVE, gaps, str(count))
        + count * ours(FIVE, fit.imputations[0], "gaussian")[0]
    )
    row(
        "Imputing 1,000 rows, five columns with gaps",
        seconds,
        f"mice and {count} fits",
        its_seconds,
        1,
    )


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least of up to three runs, as classical.R takes it."""
    seconds: list[float] = []
    while len(seconds) < 3 and sum(seconds) < 4:
        start, result = time.perf_counter(), run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def ours(terms: str, data: pd.DataFrame, family: str, **options: Any) -> tuple[float, sr.Fit]:
    return timed(
        partial(sr.fit, f"y ~ {terms}", data, family=family, seed=1, progress=False, **options)
    )


def theirs(tool: str, terms: str, data: pd.DataFrame, family: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        script, family = Path(__file__).with_suffix(".R"), _R_FAMILIES.get(family, family)
        command = [peers.classical_rscript(), script, tool, f"y ~ {terms}", family, path]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def row(name: str, seconds: float, beside: str, its_seconds: float, target: float) -> None:
    ratio = seconds / its_seconds
    figures = f"{seconds:.2f} | {beside} | {its_seconds:.2f} | {ratio:.2f}"
    print(
        f"| {name} | {figures} | {target:g}, {'met' if ratio <= target else 'missed'} |", flush=True
    )


def compare(
    name: str, terms: str, data: pd.DataFrame, family: str, tool: str, target: float
) -> tuple[float, sr.Fit]:
    seconds, fit = ours(terms, data, family)
    row(name, seconds, tool, theirs(tool, terms, data, family), target)
    return seconds, fit


def main(reference: str = "") -> None:
    from speed import CASES

    sr.fit("y ~ x0 + (1|g)", logistic(500, 30), family="bernoulli", seed=1)
    print("\n| Workload | Our seconds | Beside | Its seconds | Ratio | Target |")
    print("| --- | ---: | --- | ---: | ---: | --- |", flush=True)
    real = [("Contraception", "glmmTMB", 3), ("VerbAgg", "glmmTMB", 1.5), ("InstEval", "lme4", 3)]
    for name, tool, target in real if reference else ():
        case, data = CASES[name], workloads.grouped(Path(reference), name)
        seconds, fit = compare(name, case.terms, data, case.family, tool, target)
        if name == "VerbAgg":
            row("Its `effects()`", timed(fit.effects)[0], "The fit", seconds, 1)
    grouped, many = f"{FIVE} + (1|g)", logistic(100_000, 1000)
    compare("Logistic, 2,000 pairs", grouped, logistic(4000, 2000), "bernoulli", "glmmTMB", 1.5)
    compare("Logistic, 100,000 rows in 1,000 groups", grouped, many, "bernoulli", "glmmTMB", 0.25)
    compare(
        "Logistic, 20,000 rows, three smooths",
        "s(a) + s(b) + s(c)",
        curves(),
        "bernoulli",
        "mgcv",
        1,
    )
    name = "Poisson, 4,000 rows, a category of 200 levels"
    seconds, fit = compare(name, "x + g", counts(4000, 200), "poisson", "glm", 15)
    row("Its `effects()`", timed(fit.effects)[0], "The fit", seconds, 1)
    negative, poisson = (
        ours("x", counts(5000, 1), each)[0] for each in ("negative_binomial", "poisson")
    )
    row("Negative binomial of 5,000 Poisson counts", negative, "Our Poisson", poisson, 3)
    seconds = timed(ours(FIVE, many, "bernoulli")[1].effects)[0]
    tool = "marginaleffects"
    row(
        "`effects()` of a logistic fit, 100,000 by 5",
        seconds,
        tool,
        theirs(tool, FIVE, many, "bernoulli"),
        0.2,
    )
    survival_and_gaps()


if __name__ == "__main__":
    main(*sys.argv[1:])
