"""`read_table` beside `pandas.read_csv`, on text files of a million rows by 20 columns."""

import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import stanreg as sr


def main() -> None:
    rng = np.random.default_rng(0)
    full = pd.DataFrame(rng.normal(50, 10, (1_000_000, 20))).add_prefix("x")
    short = full.round(2)
    words = {
        f"x{j}": rng.choice(["control", "treated", "Oslo, Norway"], len(full)) for j in range(5)
    }
    cases: dict[str, tuple[pd.DataFrame, dict[str, Any]]] = {
        "Two decimals": (short, {}),
        "Full precision": (full, {}),
        "Whole numbers": (full.astype(int), {}),
        "A quarter of words": (short.assign(**words), {}),
        "Decimal commas and gaps": (short.mask(full > 70), {"sep": ";", "decimal": ","}),
    }
    print("| Cells | MB | `read_table` | `read_csv` |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (table, options) in cases.items():
            table.to_csv(path, index=False, **options)
            readers = partial(sr.read_table, path), partial(pd.read_csv, path, **options)
            ours, theirs = (min(timeit.repeat(each, repeat=3, number=1)) for each in readers)
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} | {ours:.1f} | {theirs:.1f} |")


if __name__ == "__main__":
    main()
