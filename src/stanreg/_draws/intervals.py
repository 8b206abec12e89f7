"""Credible intervals and summaries of draws by parameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stanreg._draws.diagnostics import sorted_quantiles
from stanreg._errors import check_choice, check_prob
from stanreg._types import Array

_CELLS = 2_000_000  # draws that are copied at a time, since group-level effects can fill memory


def equal_tailed(rows: Array, prob: float) -> Array:
    """The lower and upper ends for each row of draws."""
    return sorted_quantiles(np.sort(rows, axis=1), [(1 - prob) / 2, (1 + prob) / 2])


def intervals(draws: Array, names: Sequence[str], prob: float, kind: str) -> pd.DataFrame:
    check_choice("kind of interval", kind, ("eti", "hpd"))
    prob = check_prob(prob)
    if kind == "eti":
        parts = np.array_split(draws, draws.size // _CELLS + 1, axis=1)
        ends = np.hstack([equal_tailed(np.ascontiguousarray(p.T, float), prob) for p in parts]).T
    else:
        from stanreg._draws.hpd import hpd

        sets = [
            [(piece.lower, piece.upper) for piece in hpd(column.astype(float), prob)]
            if np.isfinite(column).all()
            else [(np.nan, np.nan)]
            for column in draws.T
        ]
        names = [name for name, pieces in zip(names, sets, strict=True) for _ in pieces]
        ends = np.concatenate(sets)
    return pd.DataFrame(ends, pd.Index(names, name="parameter"), ["lower", "upper"])


def describe(draws: Array, names: Sequence[str], prob: float, kind: str) -> pd.DataFrame:
    """One row per parameter, so an HPD set in several pieces is given by its outer ends."""
    step = max(_CELLS // len(draws), 1)
    parts = (slice(start, start + step) for start in range(0, max(len(names), 1), step))
    return pd.concat(
        _describe(np.asarray(draws[:, some], float), names[some], prob, kind) for some in parts
    )


def _describe(draws: Array, names: Sequence[str], prob: float, kind: str) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):
        pieces = intervals(draws, names, prob, kind).groupby(level=0, sort=False)
        centre = {"mean": draws.mean(0), "sd": draws.std(0, ddof=1), "median": np.median(draws, 0)}
    return pd.DataFrame(centre | {"lower": pieces["lower"].min(), "upper": pieces["upper"].max()})
