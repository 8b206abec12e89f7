"""The time and memory of a fit as its groups, and then its rows, grow tenfold."""

import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np

import stanreg as sr


def measure(family: str, terms: str, groups: int, rows_each: int) -> None:
    rng, g = np.random.default_rng(1), np.repeat(np.arange(groups), rows_each)
    x, effects = rng.normal(size=len(g)), rng.normal(0, [0.7, 0.3], (groups, 2))
    y = effects[g, 0] + (1 + effects[g, 1] * ("x|" in terms)) * x + rng.normal(size=len(g))
    y, run = 1 * (y > 0) if family == "bernoulli" else y, partial(sr.fit, family=family, seed=1)
    run(f"y ~ x + {terms}", {"y": y[:2000], "x": x[:2000], "g": g[:2000]})
    start = time.perf_counter()
    fit = run(f"y ~ x + {terms}", {"y": y, "x": x, "g": g})
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    shown = terms.replace("|", "\\|")
    figures = f"{seconds:.1f} | {peak / 1000:,.0f} | {fit.diagnostics.min_ess:,.0f}"
    print(f"| {family} | `{shown}` | {groups:,} | {rows_each} | {figures} |", flush=True)


def main() -> None:
    print("\n| Family | Terms | Groups | Rows in each | Seconds | Peak memory, MB | Least ESS |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |", flush=True)
    for terms in ("(1|g)", "(1 + x|g)"):
        for size in (("3000", "10"), ("30000", "10"), ("3000", "100")):
            subprocess.run([sys.executable, __file__, "gaussian", terms, *size], check=True)
    for groups in ("3000", "30000"):
        subprocess.run([sys.executable, __file__, "bernoulli", "(1|g)", groups, "17"], check=True)


if __name__ == "__main__":
    measure(*sys.argv[1:3], *map(int, sys.argv[3:])) if sys.argv[1:] else main()
