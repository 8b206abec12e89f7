"""How often 95% intervals cover with 15 clusters. docs/validation.md has the method."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import special

import stanreg as sr

CLUSTERS, SIMULATIONS = 15, 400
# The treated clusters, the SD of the clusters' log sizes, the family, and the strata.
DESIGNS = {
    "equal sizes, 7 treated": (7, 0, "gaussian", None),
    "unequal sizes, 4 treated": (4, 0.8, "gaussian", None),
    "logistic, 7 treated": (7, 0.4, "bernoulli", None),
    "five strata, 7 treated": (7, 0.4, "gaussian", "stratum"),
}


def covered(treated: int, spread: float, family: str, strata: str | None, seed: int) -> list[bool]:
    """The treatment and x, with clusters and without. Neither has an effect."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(CLUSTERS), np.ceil(30 * rng.lognormal(0, spread, CLUSTERS)).astype(int))
    x = rng.normal(size=len(g))
    eta = 0.6 * rng.normal(size=CLUSTERS)[g] + 0.3 * rng.normal(size=CLUSTERS)[g] * x
    y = rng.normal(eta) if family == "gaussian" else rng.random(len(g)) < special.expit(eta)
    data = pd.DataFrame({"y": y, "x": x, "treated": g < treated, "g": g, "stratum": g % 5})
    found = []
    for design in ({"cluster": "g", "strata": strata}, {}):
        fit = sr.fit("y ~ treated + x", data, family=family, chains=1, seed=seed, **design)
        found += list(fit.intervals().loc[["treated", "x"]].prod(axis=1) < 0)
    return found


def main() -> None:
    warnings.simplefilter("ignore", sr.StanregWarning)
    print("| Design | Treatment | Slope | Treatment, without `cluster` | Slope, without |")
    print("| --- | ---: | ---: | ---: | ---: |")
    least = 1.0
    for name, design in DESIGNS.items():
        shares = np.mean([covered(*design, seed) for seed in range(SIMULATIONS)], axis=0)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
        least = min(least, *shares[:2])
    sys.exit(0 if least > 0.95 - 3 * (0.95 * 0.05 / SIMULATIONS) ** 0.5 else "Too few cover.")


if __name__ == "__main__":
    main()
