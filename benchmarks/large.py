"""Many rows, many columns and many different weights, each beside its natural yardstick."""

import time
from functools import partial

import numpy as np
import statsmodels.api as sm
import workloads
from scale import peak_megabytes, seconds

import stanreg as sr


def row(name: str, ours: float, yardstick: str, theirs: float, digits: int = 2) -> None:
    figures = f"{ours:,.{digits}f} | {yardstick} | {theirs:,.{digits}f} | {ours / theirs:.2f}"
    print(f"| {name} | {figures} |", flush=True)


def logistic() -> None:
    data = workloads.binary(1_000_000)
    X, fit = data.drop(columns="y").to_numpy(), partial(sr.fit, "y ~ .", data, family="bernoulli")
    classical = sm.GLM(data["y"].to_numpy(), sm.add_constant(X), sm.families.Binomial())
    name = "Logistic, 1,000,000 by 20"
    row(f"{name}, seconds", seconds(fit), "statsmodels' `GLM.fit`", seconds(classical.fit))
    row(f"{name}, extra MB", peak_megabytes(fit), "The matrix", X.nbytes / 1e6, digits=0)


def weights() -> None:
    data = workloads.binary()
    data["w"] = np.random.default_rng(0).uniform(0.5, 1.5, len(data))
    fit = partial(sr.fit, "y ~ . - w", data, family="bernoulli", seed=1)
    weighted = partial(fit, weights="w", weights_are="counts")
    row(
        "Logistic, 10,000 by 20, all weights different",
        seconds(weighted),
        "No weights",
        seconds(fit),
    )


def wide() -> None:
    rng = np.random.default_rng(8)
    x, signal = workloads.correlated(2000, 500, 0.5, rng)
    fit = partial(sr.fit, "y ~ .", x.assign(y=signal + rng.normal(size=len(x))), seed=1)
    row(
        "Gaussian, 2,000 by 500, weak",
        seconds(fit),
        "The ridge",
        seconds(partial(fit, prior="ridge")),
    )


def loo() -> None:
    fit = partial(sr.fit, "y ~ .", workloads.tall(), seed=1)
    result, start = fit(), time.perf_counter()
    result.loo()
    row(
        "`loo` of a Gaussian fit, 100,000 by 20",
        time.perf_counter() - start,
        "The fit",
        seconds(fit),
    )


if __name__ == "__main__":
    print("\n| Job | Ours | Beside | Its figure | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for job in (weights, wide, loo, logistic):
        job()
