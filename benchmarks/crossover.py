"""`crossover.py FAMILY ROWSxCOLUMNS...`: the horseshoe's Cholesky and non-centred forms."""

import sys
import time
import warnings
from unittest import mock

import numpy as np
import workloads
from scipy import special

import stanreg as sr
from stanreg._inference import sampling
from stanreg._inference.programs import marginal_mixture
from stanreg._inference.programs.data import whitening


def measure(family: str, rows: int, columns: int, limit: int) -> str:
    rng = np.random.default_rng(columns)
    data, _ = workloads.correlated(rows, columns, 0.5, rng)
    signal = data.iloc[:, :: columns // 5].sum(axis=1) / 2
    data["y"] = (
        rng.normal(signal) if family == "gaussian" else rng.binomial(1, special.expit(signal))
    )
    with (
        mock.patch.object(marginal_mixture, "MOST_ROWS", limit),
        mock.patch.object(whitening, "MOST_MIXED", limit),
        mock.patch.object(sampling, "_worth_retrying", return_value=False),
    ):
        start = time.perf_counter()
        fit = sr.fit("y ~ .", data, family=family, prior="horseshoe", chains=2, seed=1)
        seconds = time.perf_counter() - start
    return f"{fit.summary()['ess_bulk'].min() / seconds:.1f} | {fit.diagnostics.divergences}"


def main(family: str, *sizes: str) -> None:
    warnings.simplefilter("ignore", sr.ConvergenceWarning)
    print("| Family | Size | Cholesky, ESS/s | Divergences | Non-centred, ESS/s | Divergences |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for size in sizes:
        rows, columns = map(int, size.split("x"))
        figures = " | ".join(measure(family, rows, columns, limit) for limit in (10**6, 0))
        print(f"| {family} | {rows} by {columns} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
