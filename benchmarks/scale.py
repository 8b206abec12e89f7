"""Time and memory at a million rows by 50 columns, beside `numpy.linalg.lstsq`."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import stanreg as sr


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_megabytes(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def main() -> None:
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1_000_000, 50))
    y = X @ rng.normal(size=50) + rng.normal(size=len(X))
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    fit = sr.fit("y ~ .", data, seed=1)
    jobs = {
        "`numpy.linalg.lstsq`": lambda: np.linalg.lstsq(X, y),
        "`fit`": lambda: sr.fit("y ~ .", data, seed=1),
        "`fit`, a tenth of the rows": lambda: sr.fit("y ~ .", data[:100_000], seed=1),
        "`summary`": fit.summary,
        "`lines`": lambda: fit.lines("x0"),
    }
    print(f"\n| On a matrix of {X.nbytes / 1e6:.0f} MB | Seconds | Extra memory, MB |")
    print("| --- | ---: | ---: |")
    for name, work in jobs.items():
        # LAPACK's own workspace is invisible to tracemalloc.
        memory = "" if "lstsq" in name else f"{peak_megabytes(work):,.0f}"
        print(f"| {name} | {seconds(work):.2f} | {memory} |", flush=True)
    start = time.perf_counter()
    memory = peak_megabytes(fit.predict)
    print(f"| `predict`, all rows | {time.perf_counter() - start:.0f} | {memory:,.0f} |")


if __name__ == "__main__":
    main()
