"""A Gaussian fit from Parquet, on a cluster whose workers together could not hold the data."""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import stanreg as sr

WORKERS, WORKER_BYTES = 2, 700_000_000
FILES, ROWS_IN_A_FILE, COLUMNS = 140, 200_000, 20
SLOPES = np.linspace(-1, 1, COLUMNS)


def write(path: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((ROWS_IN_A_FILE, COLUMNS))
    table = pd.DataFrame(X).add_prefix("x").assign(y=X @ SLOPES + rng.standard_normal(len(X)))
    table.to_parquet(path, compression=None, use_dictionary=False)


def main() -> None:
    options = {"threads_per_worker": 1, "memory_limit": WORKER_BYTES, "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.parquet") for number in range(FILES)]
        for seed, path in enumerate(paths):
            write(path, seed)
        with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster):
            sr.fit("y ~ .", dd.read_parquet(paths[:WORKERS]))  # the workers import stanreg
            print("\n| Rows | GB | Over the workers' memory | Seconds | Largest z of a slope |")
            print("| ---: | ---: | ---: | ---: | ---: |")
            for files in (paths[: FILES // 10], paths):
                start = time.perf_counter()
                fit = sr.fit("y ~ .", dd.read_parquet(files), seed=1)
                elapsed, size = time.perf_counter() - start, 8 * fit.n_obs * (COLUMNS + 1)
                slopes = fit.draws.filter(like="x")
                z = ((slopes.mean() - SLOPES) / slopes.std()).abs().max()
                sizes = f"{fit.n_obs:,} | {size / 1e9:.2f} | {size / WORKERS / WORKER_BYTES:.1f}"
                print(f"| {sizes} | {elapsed:.1f} | {z:.1f} |", flush=True)


if __name__ == "__main__":
    main()
