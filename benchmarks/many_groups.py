"""The time and memory of a Gaussian fit as its groups, and then its rows, grow tenfold."""

import resource
import subprocess
import sys
import time

import numpy as np

import stanreg as sr


def measure(terms: str, groups: int, rows_each: int) -> None:
    rng, g = np.random.default_rng(1), np.repeat(np.arange(groups), rows_each)
    x, effects = rng.normal(size=len(g)), rng.normal(0, [0.7, 0.3], (groups, 2))
    y = effects[g, 0] + (1 + effects[g, 1] * ("x|" in terms)) * x + rng.normal(size=len(g))
    sr.fit(f"y ~ x + {terms}", {"y": y[:2000], "x": x[:2000], "g": g[:2000]}, seed=1)
    start = time.perf_counter()
    fit = sr.fit(f"y ~ x + {terms}", {"y": y, "x": x, "g": g}, seed=1)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    shown = terms.replace("|", "\\|")
    figures = f"{seconds:.1f} | {peak / 1000:,.0f} | {fit.diagnostics.min_ess:,.0f}"
    print(f"| `{shown}` | {groups:,} | {rows_each} | {figures} |", flush=True)


def main() -> None:
    print("\n| Terms | Groups | Rows in each | Seconds | Peak memory, MB | Least ESS |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |", flush=True)
    for terms in ("(1|g)", "(1 + x|g)"):
        for size in (("3000", "10"), ("30000", "10"), ("3000", "100")):
            subprocess.run([sys.executable, __file__, terms, *size], check=True)


if __name__ == "__main__":
    measure(sys.argv[1], *map(int, sys.argv[2:])) if sys.argv[1:] else main()
