"""A few small fits with group-level terms, smooths and known errors, each made once."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import stanreg as sr

EIGHT_SCHOOLS = pd.DataFrame(
    {
        "school": list("ABCDEFGH"),
        "effect": [28, 8, -3, 7, -1, 1, 18, 12],
        "error": [15, 10, 16, 11, 9, 11, 10, 18],
    }
)
ODD_IDS = ["a/b", "$x$", "_<b>", 'c:"d"', "nul\0l", "é"]


def pupils():
    """Eight schools of three rooms, with x over another range in each school."""
    rng, row = np.random.default_rng(0), np.arange(192)
    school, x = row // 24, rng.uniform(0, 4, 192) + row // 24 / 2
    intercept, slope = rng.normal(0, 2, 8), rng.normal(1, 0.5, 8)
    y = intercept[school] + slope[school] * x + rng.normal(0, 0.7, 24)[row // 8]
    rooms = np.array(list("pqr"))[row // 8 % 3]
    return pd.DataFrame({"y": rng.normal(y, 0.5), "x": x, "school": school + 1, "room": rooms})


def quick_fit(formula, data, **options):
    with warnings.catch_warnings(category=sr.ConvergenceWarning, action="ignore"):
        return sr.fit(formula, data, chains=2, draws=500, seed=1, **options)


@cache
def nested():
    return quick_fit("y ~ x + (1 + x|school) + (1|school:room)", pupils())


@cache
def counts():
    """The year is both a predictor and a group."""
    rng, year = np.random.default_rng(0), np.arange(120) // 10
    x = rng.normal(size=120)
    y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.6, 12)[year]))
    data = {"y": y, "x": x, "year": 2000 + year}
    return quick_fit("y ~ x + year + (1|year)", data, family="poisson")


@cache
def meta_analysis():
    prior = {"sd(Intercept|school)": sr.StudentT(1, 0, 5), "Intercept": sr.Normal(0, 5)}
    return quick_fit("effect ~ 1 + (1|school)", EIGHT_SCHOOLS, se="error", prior=prior)


@cache
def curves():
    """Smooths beside groups, with awkward names throughout."""
    rng, row = np.random.default_rng(0), np.arange(240)
    x, ids = rng.uniform(0, 6, 240) + row % 2, np.array(ODD_IDS, dtype=object)[row // 40]
    y = np.sin(x) * (1 + row % 2) + row // 40 / 3 + rng.normal(0, 0.2, 240)
    data = {"y": y, "km/h": x, "arm": np.where(row % 2, "drug", "control"), "draw": ids}
    prior = {"sd(s(`km/h`):arm[drug])": sr.Normal(1, 2)}
    return quick_fit("y ~ s(`km/h`, by=arm) + (1|draw)", data, prior=prior)


def with_many_levels(n_levels):
    """The meta-analysis, as if level k had the effect k, in single precision."""
    fitted = meta_analysis()._fitted
    model, levels = fitted.model, [f"s{k}" for k in range(n_levels)]
    block = replace(model.groups[0], terms=replace(model.groups[0].terms, levels=levels))
    columns = model.design.columns | {
        "school": replace(model.design.columns["school"], span=levels)
    }
    model = replace(model, design=replace(model.design, columns=columns)).with_block(block)
    effects = np.tile(np.arange(n_levels, dtype=np.float32)[:, None], (1000, 1, 1))
    draws = {**fitted.draws, block.name: effects}
    return sr.Fit._of(replace(fitted, model=model, draws=draws, frame=None))
