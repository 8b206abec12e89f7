"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from stanreg._errors import ModelError, listing
from stanreg._types import Array

LEAST_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """The expected log predictive density, `elpd`, and its standard error, `se`.

    `pointwise` and `pareto_k` are Series by row, for one observation of that row. `unreliable`
    holds the values of `pareto_k` above `k_limit`. `p_loo` is the effective number of parameters.
    """

    pointwise: pd.Series
    pareto_k: pd.Series
    weights: Array
    p_loo: float
    k_limit: float

    @property
    def elpd(self) -> float:
        return float(self.weights @ self.pointwise.to_numpy())

    @property
    def se(self) -> float:
        return _standard_error(self.pointwise.to_numpy(), self.weights)

    @property
    def unreliable(self) -> pd.Series:
        return self.pareto_k[self.pareto_k.to_numpy() > self.k_limit]

    def caution(self) -> str:
        if self.unreliable.empty:
            return ""
        worst = self.unreliable.sort_values(ascending=False).index
        return (
            f"Pareto k is above {self.k_limit:.2f} in {len(worst):,} of {len(self.weights):,} rows "
            f"({listing(worst)}). They sway the fit too much for LOO to be accurate: check them, "
            "or try a family with heavier tails."
        )

    def __repr__(self) -> str:
        figures = f"elpd {self.elpd:.1f} (SE {self.se:.1f}), effective parameters {self.p_loo:.1f}."
        return f"{figures} {self.caution()}".strip()


def psis_loo(blocks: Iterable[tuple[Array, Array]], weights: Array, index: pd.Index) -> Loo:
    """`blocks` yields positions and their log likelihood, as rows by draws."""
    from arviz_stats.base import array_stats

    pointwise, fitted, k = np.zeros((3, len(index)))
    for positions, values in blocks:
        draws = values.shape[1]
        if draws < LEAST_DRAWS:
            raise ModelError(f"LOO needs at least {LEAST_DRAWS} draws. Refit with more.")
        # One observation is left out, or what there is of it. psislw negates its argument.
        removed = values * np.minimum(weights[positions], 1)[:, None]
        log_weights = -removed - special.logsumexp(-removed, axis=1, keepdims=True)
        # Where the largest ratios are all but equal there is no tail to smooth.
        tail = np.partition(removed, draws // 50, axis=1)[:, : draws // 50 + 1]
        if (varying := np.ptp(tail, axis=1) > 1e-9).any():
            with np.errstate(all="ignore"):
                smoothed, shape = array_stats.psislw(removed[varying])
            failed = ~(np.isfinite(shape) & np.isfinite(smoothed).all(axis=1))
            log_weights[varying] = np.where(failed[:, None], log_weights[varying], smoothed)
            k[positions[varying]] = np.where(failed, np.inf, shape)
        pointwise[positions] = special.logsumexp(values + log_weights, axis=1)
        fitted[positions] = special.logsumexp(values, axis=1) - np.log(draws)
    return Loo(
        pd.Series(pointwise, index, name="elpd"),
        pd.Series(k, index, name="pareto_k"),
        weights,
        float(weights @ (fitted - pointwise)),
        min(0.7, 1 - 1 / np.log10(draws)),
    )


def rank(results: Mapping[str, Loo]) -> pd.DataFrame:
    """Best first. `elpd_diff` is each model's elpd less the best, so it is never positive."""
    ranked = sorted(results.items(), key=lambda item: -item[1].elpd)
    best = ranked[0][1]
    table = {
        name: {
            "elpd": loo.elpd,
            "se": loo.se,
            "elpd_diff": loo.elpd - best.elpd,
            "se_diff": _standard_error(
                loo.pointwise.to_numpy() - best.pointwise.to_numpy(), loo.weights
            ),
        }
        for name, loo in ranked
    }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("model")


def _standard_error(values: Array, weights: Array) -> float:
    total = weights.sum()
    squares = weights @ (values - weights @ values / total) ** 2
    return float(np.sqrt(squares * total / max(total - 1, 1)))
