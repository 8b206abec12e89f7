"""How often `check()` fails a right model: data sets are simulated from a fit, and fitted again."""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import stanreg as sr

DATA_SETS = 25
LEAST_SHARE = 0.9  # of all of them, that must pass
# The family, the formula, the number of rows, and the time at which follow-up ends.
MODELS = [
    ("gaussian", "y ~ a + b + k", 40, None),
    ("gaussian", "y ~ s(a) + b", 200, None),
    ("gaussian", "y ~ a + k + (1 + a|g)", 300, None),
    ("student_t", "y ~ a + b", 150, None),
    ("bernoulli", "y ~ a + b + k", 150, None),
    ("bernoulli", "y ~ a + (1|g)", 300, None),
    ("poisson", "y ~ a + k + (1|g)", 200, None),
    ("zero_inflated_poisson", "y ~ a + b + k", 300, None),
    ("ordinal", "y ~ a + k", 200, None),
    ("weibull", "y ~ a + k", 400, 3.0),
    ("lognormal", "y ~ a + k", 150, 3.0),
]


def first_table(family: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    data = data.assign(k=rng.choice(list("pqr"), rows), g=np.arange(rows) // 10)
    y = 0.7 + 0.6 * data["a"] + rng.normal(0, 0.4, rows)[data["g"]] + rng.normal(0, 0.7, rows)
    if "poisson" in family:
        y = rng.poisson(np.exp(y)) * (rng.random(rows) > 0.25 * (family != "poisson"))
    cuts = {"bernoulli": [0.7], "ordinal": [0, 0.7, 1.5]}.get(family)
    y = np.digitize(y + rng.logistic(0, 0.4, rows), cuts) if cuts else y
    return data.assign(y=np.exp(y) if family in ("weibull", "lognormal") else y)


def failed_checks(family: str, formula: str, rows: int, end: float | None) -> list[list[str]]:
    data = first_table(family, rows, np.random.default_rng(rows))
    outcomes = sr.fit(formula, data, family=family, seed=1).predict_draws(kind="observation")
    options, found = {"right_censored": f"y >= {end}"} if end else {}, []
    for seed, y in enumerate(outcomes[:: len(outcomes) // DATA_SETS]):
        table = data.assign(y=np.minimum(y, end or np.inf))
        ok = sr.fit(formula, table, family=family, draws=500, seed=seed, **options).check()["ok"]
        found.append(list(ok.index[~ok]))
    return found


def main() -> None:
    warnings.simplefilter("ignore", sr.StanregWarning)
    print("| Family | Formula | Rows | Passed | Checks that failed |")
    print("| --- | --- | ---: | ---: | --- |")
    passed = []
    for family, formula, rows, end in MODELS:
        found = failed_checks(family, formula, rows, end)
        passed += [not each for each in found]
        counts = Counter(name for each in found for name in each)
        names = ", ".join(f"{name} {count}" for name, count in counts.items())
        cell = formula.replace("|", "\\|")
        print(f"| {family} | `{cell}` | {rows} | {found.count([])} | {names} |", flush=True)
    print(f"\n{sum(passed)} of {len(passed)} passed.")
    sys.exit(int(np.mean(passed) < LEAST_SHARE))


if __name__ == "__main__":
    main()
