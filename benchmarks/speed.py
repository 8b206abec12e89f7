"""Effective draws per second, ours beside the peers'. docs/performance.md has the method."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import workloads
from arviz_stats.base import array_stats

HERE = Path(__file__).parent
MOST_ESS = 4000 * np.log10(4000)  # the estimator's own ceiling
MOST_Z = 5
SCALES = {
    "classical": "classical.py",
    "neighbours": "neighbours.py",
    "scale": "scale.py",
    "many-groups": "many_groups.py",
    "large": "large.py",
    "dask": "on_dask.py",
}


@dataclass(frozen=True)
class Case:
    data: str
    family: str
    prior: str
    target: float
    peers: tuple[str, ...]  # the likely fastest first
    terms: str = "."
    peer_terms: dict[str, str] = field(default_factory=dict)  # where they are written otherwise


_WEAK = ("rstanarm-qr", "rstanarm", "stanli", "literal", "nutpie")
_RIDGE = ("stanli", "literal", "nutpie")
CASES = {
    "diabetes-ridge": Case("diabetes", "gaussian", "ridge", 15, _RIDGE),
    "diabetes-weak": Case("diabetes", "gaussian", "weak", 15, _WEAK),
    "tall": Case("tall", "gaussian", "weak", 12, _WEAK),
    "wide": Case("wide", "gaussian", "ridge", 200, _RIDGE),
    "horseshoe": Case("diabetes64", "gaussian", "horseshoe", 15, ("rstanarm",)),
    "lasso": Case("diabetes64", "gaussian", "lasso", 15, ("rstanarm",)),
    "outliers": Case("outliers", "student_t", "weak", 30, ("nutpie",)),
    "binary": Case("binary", "bernoulli", "weak", 20, ("rstanarm-qr", "rstanarm", "nutpie")),
}
_OUTCOMES = {"ordinal": "ordinal", "gamma": "gamma", "zero_inflated": "zero_inflated_poisson"}
CASES |= {
    name: Case(name, family, "weak", 5, ("nutpie",), " + ".join(f"x{j}" for j in range(10)))
    for name, family in _OUTCOMES.items()
}
_GROUPED = {
    "sleepstudy": ("gaussian", 8, "Days + (1 + Days|Subject)"),
    "Penicillin": ("gaussian", 50, "1 + (1|plate) + (1|sample)"),
    "Exam": ("gaussian", 15, "standLRT + sex + (1 + standLRT|school)"),
    "Chem97": ("gaussian", 15, "gcsescore + gender + (1|school)"),
    "InstEval": ("gaussian", 30, "service + (1|s) + (1|d)"),
    "cbpp": ("binomial", 15, "period + (1|herd)"),
    "Contraception": ("bernoulli", 8, "age + age2 + urban + livch + (1|district)"),
    "VerbAgg": ("bernoulli", 8, "Anger + Gender + btype + situ + (1|id) + (1|item)"),
}
CASES |= {
    name: Case(name, family, "weak", target, ("nutpie", "rstanarm"), terms)
    for name, (family, target, terms) in _GROUPED.items()
}
_DEPENDENT = {
    "panel": ("gaussian", "x + (1|g)", {"brms": "x + (1|g) + ar(t, g)"}),
    "trial": (
        "gaussian",
        "base + arm * visit",
        {"brms": "base + arm * visit + unstr(visit, g); sigma ~ 0 + visit"},
    ),
    "species": ("gaussian", "x + (1|g)", {"brms": "x + (1|gr(g, cov = M))"}),
    "areas": ("poisson", "x + (1|g)", {"brms": "x + offset(log(e)) + car(M, g, 'bym2')"}),
    "surface": ("gaussian", "s(a, b)", {"brms": "t2(a, b)", "nutpie": "hsgp(a, b, m=10, c=1.5)"}),
}
CASES |= {
    name: Case(name, family, "weak", 20, tuple(theirs), terms, theirs)
    for name, (family, terms, theirs) in _DEPENDENT.items()
}


@dataclass(frozen=True)
class Result:
    seconds: float
    ess: float
    divergences: int
    means: pd.DataFrame  # mean and mcse by parameter

    @property
    def rate(self) -> float:
        return self.ess / self.seconds


def measure(tool: str, case: Case, data: Path, cap: float) -> Result | None:
    """The run of median speed, with the divergences of all runs. None if the cap was reached."""
    if tool.startswith("rstanarm"):
        command = [peers.rscript(), HERE / "fit_rstanarm.R"]
    elif tool == "brms":
        command = [peers.brms_rscript(), HERE / "fit_brms.R"]
    else:
        command = [
            sys.executable if tool in ("stanreg", "literal") else peers.python(),
            HERE / "fit_python.py",
        ]
    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), Path(name, "log")
        env = os.environ | {
            "PATH": f"{Path(command[0]).parent}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": name,
        }
        with log.open("w") as output:
            arguments = [
                *command,
                tool,
                case.family,
                case.prior,
                case.peer_terms.get(tool, case.terms),
                data,
                folder,
            ]
            child = subprocess.Popen(
                arguments, stdout=output, stderr=output, env=env, process_group=0
            )
        deadline, started = time.monotonic() + cap + 240, False
        try:
            while child.poll() is None and time.monotonic() < deadline:
                time.sleep(0.5)
                if not started and (started := (folder / "started").exists()):
                    deadline = time.monotonic() + cap
        finally:
            if capped := child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
        if child.wait() and not capped:
            sys.exit(f"{tool} failed:\n{log.read_text()[-2000:]}")
        runs = sorted(map(_read, folder.glob("*.txt")), key=lambda run: run.rate)
    if not runs:
        return None
    median = runs[(len(runs) - 1) // 2 if tool == "stanreg" else len(runs) // 2]
    return Result(median.seconds, median.ess, sum(run.divergences for run in runs), median.means)


def _read(path: Path) -> Result:
    seconds, divergences = path.read_text().split()
    draws = pd.read_csv(path.with_suffix(".csv"))
    chains = draws.to_numpy().T.reshape(draws.shape[1], 4, -1)
    means = pd.DataFrame({"mean": draws.mean(), "mcse": array_stats.mcse(chains)})
    return Result(
        float(seconds), array_stats.ess(chains, method="bulk").min(), int(divergences), means
    )


def run_case(name: str, only: list[str] | None, cap: float, reference: Path) -> bool:
    """Print a row for each tool and a verdict. Returns whether the posteriors agree."""
    case, fastest, agreed = CASES[name], 0.0, True
    with tempfile.TemporaryDirectory() as folder:
        grouped = name in _GROUPED
        table = workloads.grouped(reference, name) if grouped else getattr(workloads, case.data)()
        table.to_csv(data := Path(folder, f"{name}.csv"), index=False)
        if name in workloads.MATRICES:
            pd.DataFrame(workloads.MATRICES[name]()).to_csv(Path(folder, "matrix.csv"), index=False)
        ours = measure("stanreg", case, data, max(cap, 600))
        if ours is None:
            sys.exit("stanreg did not finish")
        _row(name, "stanreg", ours, "")
        for tool in (peer for peer in case.peers if only is None or peer in only):
            # Past this time a peer could not be the fastest, whatever its ESS.
            allowed = min(cap, max(40, MOST_ESS / fastest)) if fastest else cap
            if (peer := measure(tool, case, data, allowed)) is None:
                print(f"| {name} | {tool} | over {allowed:.0f} | | | | |", flush=True)
                continue
            fastest = max(fastest, peer.rate)
            z = (
                ((peer.means - ours.means)["mean"] / np.hypot(peer.means, ours.means)["mcse"])
                .abs()
                .max()
            )
            # rstanarm's lasso has a hyperprior of its own, and given terms the peers use their own.
            same = case.prior != "lasso" and case.terms == "."
            agreed &= z < MOST_Z or not same
            _row(
                name,
                tool,
                peer,
                f"{z:.1f}" + " DISAGREE" * int(z >= MOST_Z) if same else "other model",
            )
    if fastest:
        ratio = ours.rate / fastest
        verdict = "met" if ratio >= case.target and not ours.divergences else "MISSED"
        print(
            f"| {name} | **ratio** | | | **{ratio:,.1f}×** | | target {case.target}×, {verdict} |",
            flush=True,
        )
    return agreed


def _row(name: str, tool: str, result: Result, agreement: str) -> None:
    rate = f"{result.rate:,.{int(result.rate < 100)}f}"
    figures = f"{result.seconds:.2f} | {result.ess:,.0f} | {rate} | {result.divergences}"
    print(f"| {name} | {tool} | {figures} | {agreement} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workload", nargs="*", choices=[*CASES, *SCALES], default=[*CASES, *SCALES]
    )
    parser.add_argument(
        "--peer", nargs="*", choices=[*_WEAK, "brms"], help="none at all runs stanreg alone"
    )
    parser.add_argument("--cap", type=float, default=300, help="seconds for each peer's fit")
    parser.add_argument("--reference", type=Path, help="the folder whose peers/ has R's data sets")
    options = parser.parse_args()
    if options.reference is None and (skipped := [w for w in options.workload if w in _GROUPED]):
        print(f"Without REFERENCE, these are left out: {', '.join(skipped)}", file=sys.stderr)
        options.workload = [name for name in options.workload if name not in skipped]
    print("| Workload | Tool | Seconds | ESS | ESS/s | Divergences | Largest z |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |", flush=True)
    agreed = [
        run_case(name, options.peer, options.cap, options.reference)
        for name in options.workload
        if name in CASES
    ]
    for name in (name for name in options.workload if name in SCALES):
        folder = [options.reference] if options.reference and name == "classical" else []
        subprocess.run([sys.executable, HERE / SCALES[name], *folder], check=True)
    sys.exit(0 if all(agreed) else "Some posteriors disagree.")


if __name__ == "__main__":
    main()
