"""`validate.py FOLDER`: our fits against NIST's certified values and posteriordb's draws.

FOLDER holds `nist/*.dat`, as NIST publishes them, and `posteriordb/cases.json` with its data.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

import stanreg as sr

MOST_Z = 4.5  # over about 100 comparisons, chance passes this once in 1,500 runs
DRAWS = 5000


@dataclass(frozen=True)
class Case:
    """`mean` and `sd` come from `draws` independent draws, or are exact if that is infinite."""

    name: str
    formula: str
    data: pd.DataFrame
    mean: ArrayLike
    sd: ArrayLike
    draws: float = np.inf


def nist(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.dat")):
        lines = path.read_text().splitlines()
        header = "\n".join(lines[:59])
        data = pd.DataFrame(np.loadtxt(lines[60:]), columns=lines[59].split()[1:])
        certified = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+) *$", header, re.M), dtype=float)
        stated = re.findall(r"y = (.*)", header)[0]
        terms = [f"I({x})" for x in re.findall(r"x\d*(?:\*\*\d+)?", stated)]
        formula = "y ~ " + " + ".join([str(int("B0" in stated)), *terms])
        # Under flat priors the posterior is Student-t on N - k - 1 degrees of freedom.
        spare = len(data) - len(certified)
        sd = certified[:, 1] * np.sqrt(spare / (spare - 3))
        yield Case(f"NIST {path.stem}", formula, data, certified[:, 0], sd)


def posteriordb(folder: Path) -> Iterator[Case]:
    for case in json.loads((folder / "cases.json").read_text()):
        data = sr.read_table(folder / case["data"])
        yield Case(
            case["posterior"], case["formula"], data, case["mean"], case["sd"], case["draws"]
        )


def check(case: Case) -> bool:
    fit = sr.fit(case.formula, case.data, prior="flat", draws=DRAWS, seed=1)
    sd = np.asarray(case.sd)
    z = ((fit.draws.iloc[:, : len(sd)] - case.mean) / sd).to_numpy().T.reshape(len(sd), 4, DRAWS)
    errors = (
        np.abs(z.mean(axis=(1, 2))) / np.hypot(array_stats.mcse(z), case.draws**-0.5),
        np.abs(z.std(axis=(1, 2), ddof=1) - 1)
        / np.hypot(array_stats.mcse(z, method="sd"), (2 * case.draws) ** -0.5),
    )
    passed = fit.diagnostics.ok and np.max(errors) < MOST_Z
    figures = f"{errors[0].max():.1f} | {errors[1].max():.1f} | {fit.diagnostics.divergences}"
    print(f"| {case.name} | {figures} | {'agrees' if passed else 'FAILS'} |", flush=True)
    return bool(passed)


def main(folder: Path) -> None:
    if not (any(folder.glob("nist/*.dat")) and (folder / "posteriordb" / "cases.json").is_file()):
        sys.exit("REFERENCE must be a folder with nist/*.dat and posteriordb/cases.json.")
    print("| Case | Largest z, means | Largest z, SDs | Divergences | Result |")
    print("| --- | ---: | ---: | ---: | --- |")
    cases = [*nist(folder / "nist"), *posteriordb(folder / "posteriordb")]
    failed = [case.name for case in cases if not check(case)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
