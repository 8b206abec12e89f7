"""`gaps.py [SIMULATIONS] [DESIGN]...`: how often 95% intervals cover, where gaps depend on y."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import stanreg as sr

ROWS = 300
# The formula, the family, and the coefficient that is watched, whose true value is 1.
DESIGNS = {
    "linear": ("y ~ x + z", "gaussian", "x"),
    "interaction": ("y ~ x * z", "gaussian", "x:z"),
    "binary": ("y ~ x + z", "bernoulli", "z"),
    "groups": ("y ~ x + z + (1|g)", "gaussian", "x"),
}


def simulated(design: str, rng: np.random.Generator) -> pd.DataFrame:
    """About a third of x is missing. Dropping rows by y alone would not bias a log odds ratio."""
    z, g = rng.normal(size=ROWS), np.arange(ROWS) % 30
    of_x, of_y = rng.normal(0, 0.7, (2, 30))[:, g] * (design == "groups")
    x = 0.4 * z + of_x + rng.normal(size=ROWS)
    eta = x + z + x * z * (design == "interaction") + of_y
    y = 1 * (rng.random(ROWS) < expit(eta)) if design == "binary" else rng.normal(eta)
    risk = (
        1.5 * (2 * y - 1) * z - 1.2
        if design == "binary"
        else 2.5 * np.abs(y - y.mean()) / y.std() - 2.8
    )
    return pd.DataFrame(
        {"y": y, "x": np.where(rng.random(ROWS) < expit(risk), np.nan, x), "z": z, "g": g}
    )


def main(simulations: str = "200", *designs: str) -> None:
    warnings.simplefilter("ignore", sr.StanregWarning)
    print("| Design | Simulations | Imputed | Its mean | Dropped | Its mean |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for design in designs or DESIGNS:
        formula, family, watched = DESIGNS[design]
        found = []
        for seed in range(int(simulations)):
            data = simulated(design, np.random.default_rng(seed))
            for missing in ("impute", "drop"):
                fit = sr.fit(
                    formula,
                    data,
                    family=family,
                    missing=missing,
                    chains=2,
                    draws=400,
                    seed=seed,
                    progress=False,
                )
                row = fit.summary().loc[watched]
                found.append([row["lower"] < 1 < row["upper"], row["mean"]])
        cells = (
            f"{covered:.1%} | {mean:.2f}"
            for covered, mean in np.reshape(found, (-1, 2, 2)).mean(axis=0)
        )
        print(f"| {design} | {simulations} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
