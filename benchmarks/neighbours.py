"""Every family, with and without groups, and each call after the fit, at three sizes.

A time is marked if it is over ten times the median of its neighbours: the same call on as many
rows, under the other families. `--shell` times the command line in place of Python.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import stanreg as sr
from stanreg._families.categories import Categories
from stanreg._families.families import FAMILIES

ROWS_IN_A_GROUP, SLOW = 20, 10
# A family of each kind of prediction. The others get only the fit timed, unless they are named.
WITH_CALLS = ("gaussian", "bernoulli", "negative_binomial", "gamma", "ordinal")
_ORDINARY = {"sigma": 0.8, "nu": 6, "skew": 2, "phi": 4, "shape": 2, "zero": 0.25}


def simulated(name: str, rows: int, grouped: bool) -> pd.DataFrame:
    """A skewed amount, an age, a binary column and a category with a rare level."""
    rng = np.random.default_rng([rows, *name.encode()])
    data = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.6, rows),
            "age": rng.integers(18, 80, rows),
            "treated": rng.integers(2, size=rows),
            "site": rng.choice(list("abcd"), rows, p=[0.45, 0.3, 0.2, 0.05]),
            "g": rng.integers(rows // ROWS_IN_A_GROUP, size=rows),
            "n": rng.integers(1, 12, rows),
        }
    )
    eta = 0.3 + 0.3 * np.log(data["income"] / 22_000) + 0.01 * (data["age"] - 50)
    eta += 0.4 * data["treated"] + data["site"].map({"a": 0, "b": 0.2, "c": -0.3, "d": 0.5})
    eta = eta.to_numpy() + grouped * rng.normal(0, 0.5, rows)[data["g"]]
    family = FAMILIES[name](
        **({"trials": "n"} if name.endswith("binomial") and "neg" not in name else {})
    )
    if isinstance(family, Categories):
        return data.assign(y=np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.6, 1.8]))
    trials = data["n"].to_numpy() if family.trials_column else 1
    return data.assign(y=family.sample(rng, {"eta": eta, "trials": trials, **_ORDINARY}))


def in_python(name: str, formula: str, data: pd.DataFrame, folder: Path) -> dict[str, Any]:
    fits: list[sr.Fit] = []
    family = {"binomial": sr.Binomial("n"), "beta_binomial": sr.BetaBinomial("n")}.get(name, name)
    return {
        "fit": lambda: fits.append(sr.fit(formula, data, family=family, seed=1, progress=False)),
        "predict": lambda: fits[0].predict(),
        "effects": lambda: fits[0].effects(),
        "means": lambda: fits[0].means("site"),
        "loo": lambda: fits[0].loo(progress=False),
        "report": lambda: fits[0].report(folder / "report.html"),
    }


def in_the_shell(name: str, formula: str, data: pd.DataFrame, folder: Path) -> dict[str, Any]:
    data.to_csv(folder / "data.csv", index=False)
    trials = ["--trials", "n"] * (name in ("binomial", "beta_binomial"))
    commands = {
        "fit": ["data.csv", formula, "--family", name, *trials, "--seed", "1", "--save", "fit.nc"],
        "predict": ["fit.nc", "data.csv"],
        "effects": ["fit.nc"],
        "means": ["fit.nc", "site"],
        "check": ["fit.nc"],
    }

    def run(command: list[str]) -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # the latter says that the results are in doubt
            sys.exit(done.stderr)

    return {
        call: partial(run, [sys.executable, "-m", "stanreg", call, *arguments])
        for call, arguments in commands.items()
    }


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", nargs="+", choices=list(FAMILIES))
    parser.add_argument("--rows", nargs="+", type=int, default=[300, 3000, 30_000])
    parser.add_argument("--shell", action="store_true")
    options, times = parser.parse_args(), {}
    warnings.simplefilter("ignore", sr.StanregWarning)
    sr.fit("y ~ age + (1|g)", simulated("poisson", 300, True), family="poisson", draws=100, seed=1)
    for name in options.family or FAMILIES:
        for rows, grouped in ((rows, each) for rows in options.rows for each in (False, True)):
            formula = "y ~ log(income) + age + treated + site" + " + (1|g)" * grouped
            with tempfile.TemporaryDirectory() as folder:
                way = in_the_shell if options.shell else in_python
                calls = way(name, formula, simulated(name, rows, grouped), Path(folder))
                for call in calls if options.family or name in WITH_CALLS else ["fit"]:
                    times[call, name, f"{rows:,}{', groups' * grouped}"] = seconds(calls[call])
                    print(
                        call, name, rows, grouped, f"{[*times.values()][-1]:.2f}", file=sys.stderr
                    )
    columns = list(dict.fromkeys(size for *_, size in times))
    table = pd.Series(times).unstack()[columns]
    is_slow = table > SLOW * table.groupby(level=0).transform("median")
    print(f"\n| Call | Family | {' | '.join(columns)} |\n| --- | --- |{' ---: |' * len(columns)}")
    for (call, name), row in table.iterrows():
        cells = (
            f"**{t:.2f}**" if slow else f"{t:.2f}"
            for t, slow in zip(row, is_slow.loc[call, name], strict=True)
        )
        print(f"| `{call}` | {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
