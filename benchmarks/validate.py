"""`validate.py FOLDER`: our fits against NIST's values, posteriordb's draws and R's packages.

FOLDER holds `nist/*.dat`, as NIST publishes them, and `posteriordb/cases.json` and
`peers/*cases.json` with their data.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike
from sweep_modes import slope_by_quadrature

import stanreg as sr

MOST_Z = 4.5  # over about 100 comparisons, chance passes this once in 1,500 runs
DRAWS = 5000
PEER_KINDS = (
    "weights",
    "groups",
    "smooth",
    "outcomes",
    "answers",
    "dependent",
    "structured",
    "survival",
)
MOST_GAP = 0.5  # from a classical estimate, in its standard errors
MOST_GAP_OF_A_SMOOTH = 1
SD_RATIOS = (0.8, 1.6)
SCALE_QUANTILES = (0.02, 0.98)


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


def check_against_peer(case: dict[str, Any], folder: Path) -> bool:
    """A classical fit catches a wrong convention, not a small bias, so the limits are wide."""
    arguments = dict(case["arguments"])
    if "trials" in arguments:
        arguments["family"] = sr.Binomial(arguments.pop("trials"))
    for kind, columns in arguments.pop("residuals", {}).items():
        arguments["residuals"] = getattr(sr, kind)(**columns)
    fit = sr.fit(case["formula"], sr.read_table(folder / case["data"]), seed=1, **arguments)
    if "new" in case:
        draws, most_gap = pd.DataFrame(fit.predict_draws(case["new"])), MOST_GAP_OF_A_SMOOTH
    else:
        asked = getattr(fit, case["method"])(**case["call"]) if "method" in case else fit
        draws, most_gap = asked.draws[list(case["estimate"])], MOST_GAP
    se = pd.Series(case["se"])
    gap, ratios = ((draws.mean() - pd.Series(case["estimate"])) / se).abs().max(), draws.std() / se
    scales = pd.Series(case.get("scales", {}), dtype=float)
    quantiles = (fit.draws[scales.index] < scales).mean()
    passed = fit.diagnostics.ok and gap < most_gap and ratios.between(*SD_RATIOS).all()
    passed = passed and fit.provenance.sampler["attempt"] == 1
    passed = passed and quantiles.between(*SCALE_QUANTILES).all()
    where = f"{quantiles.min():.0%} to {quantiles.max():.0%}" if len(scales) else ""
    figures = f"{gap:.2f} | {ratios.min():.2f} to {ratios.max():.2f} | {where}"
    name = f"{Path(case['data']).stem}, {case['kind']}"
    print(f"| {name} | {case['by']} | {figures} | {'agrees' if passed else 'FAILS'} |", flush=True)
    return bool(passed)


def peers(folder: Path) -> list[str]:
    """The cases that fail."""
    print("\n| Case | Peer | Largest gap, in SEs | SD over SE | Its scales' quantiles | Result |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    cases = [
        case for file in sorted(folder.glob("*cases.json")) for case in json.loads(file.read_text())
    ]
    chosen = (case for case in cases if case["kind"] in PEER_KINDS)
    return [case["data"] for case in chosen if not check_against_peer(case, folder)]


def two_slopes(folder: Path) -> list[str]:
    """A panel whose slope within states is far from that between them, against quadrature."""
    data = sr.read_table(folder / "Guns.csv")
    fit = sr.fit("male ~ log(density) + (1|state)", data, prior="flat", seed=1)
    by_state = data.sort_values("state", kind="stable")
    x, y = (by_state[name].to_numpy().reshape(51, -1) for name in ("density", "male"))
    weights, slopes = slope_by_quadrature(np.log(x), y)
    draws, exact = fit.draws["log(density)"], np.sum(weights * slopes)
    z = abs(draws.mean() - exact) / fit.summary().loc["log(density)", "mcse"]
    print(f"\nGuns: the slope is {draws.mean():.2f}, and by quadrature {exact:.2f} (z {z:.1f}).")
    return [] if z < MOST_Z and fit.diagnostics.ok else ["Guns.csv"]


def main(folder: Path) -> None:
    needed = ("nist/*.dat", "posteriordb/cases.json", "peers/cases.json")
    if not all(any(folder.glob(pattern)) for pattern in needed):
        sys.exit(f"REFERENCE must be a folder with {', '.join(needed)}.")
    print("| Case | Largest z, means | Largest z, SDs | Divergences | Result |")
    print("| --- | ---: | ---: | ---: | --- |")
    cases = [*nist(folder / "nist"), *posteriordb(folder / "posteriordb")]
    failed = [case.name for case in cases if not check(case)]
    failed += peers(folder / "peers") + two_slopes(folder / "peers")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
