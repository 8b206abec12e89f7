"""Cross-validation's result, and leave-one-out by Pareto-smoothed importance sampling."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from stanreg._draws.diagnostics import relative_efficiency
from stanreg._draws.psis import smoothed_tails
from stanreg._errors import ModelError, listing
from stanreg._families import censoring
from stanreg._model.draws import count
from stanreg._parallel import for_each_block
from stanreg._post.fitted import Fitted
from stanreg._post.predict.residuals import Given
from stanreg._post.predict.rows import RowBlock, row_blocks
from stanreg._types import Array

LEAST_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """The result of cross-validation: the expected log predictive density `elpd`, and its `se`.

    Attributes
    ----------
    pointwise
        The log predictive density of one observation of each row.
    pareto_k
        By row, how hard that was to get by importance sampling. Above `k_limit` it failed. It is
        NaN after `kfold`, which refits throughout.
    refitted, unreliable
        The values of `pareto_k` above the limit: of the rows that were refitted instead, and of
        those that were not.
    p_loo
        The effective number of parameters.
    """

    pointwise: pd.Series
    pareto_k: pd.Series
    weights: Array
    k_limit: float
    _fitted: Fitted
    _in_sample: Array  # the log predictive density of each row with no row left out
    _refitted: Array = field(default_factory=lambda: np.zeros(0, dtype=int))  # positions
    _tried: int = 0  # so many of the worst rows, with those whose refit failed
    _groups: Array | None = None  # each row's, if whole groups were left out
    _folds: int | None = None  # None if single rows were left out

    @property
    def elpd(self) -> float:
        return float(self.weights @ self.pointwise.to_numpy())

    @property
    def se(self) -> float:
        return self.standard_error(self.pointwise.to_numpy())

    @property
    def p_loo(self) -> float:
        return float(self.weights @ self._in_sample) - self.elpd

    @property
    def refitted(self) -> pd.Series:
        return self.pareto_k.iloc[self._refitted]

    @property
    def unreliable(self) -> pd.Series:
        return self.pareto_k.iloc[np.sort(self.worst_rows())]

    def worst_rows(self) -> Array:
        """The positions of the unreliable rows, the worst first."""
        k = self.pareto_k.to_numpy()
        high = np.setdiff1d(np.flatnonzero(k > self.k_limit), self._refitted)
        return high[np.argsort(-k[high], kind="stable")]

    def standard_error(self, pointwise: Array) -> float:
        """Of the weighted sum of such values. A group that was left out counts as one row."""
        weights, centred = self.weights, pointwise - np.average(pointwise, weights=self.weights)
        if self._groups is not None:
            centred = np.bincount(self._groups, weights * centred)
            weights = np.ones(len(centred))
        return float(np.sqrt(weights @ centred**2 * weights.sum() / max(weights.sum() - 1, 1)))

    def caution(self) -> str:
        if not len(worst := self.pareto_k.index[self.worst_rows()]):
            return ""
        advice = "Use kfold (--kfold), or let loo refit more rows."
        if (failed := self._tried - len(self._refitted)) == len(worst):
            advice = "Refits without them gave no score to trust. Check those rows for errors."
        elif failed:
            advice += f" {failed} of the refits gave no score to trust."
        return (
            f"Pareto k is above {self.k_limit:.2f} in {len(worst):,} of {len(self.weights):,} rows "
            f"({listing(worst)}), so their scores may be too high. {advice}"
        )

    def __repr__(self) -> str:
        figures = f"elpd {self.elpd:.1f} (SE {self.se:.1f}), effective parameters {self.p_loo:.1f}."
        refitted = (
            f"Refitted without {listing(self.refitted.index)}." if len(self._refitted) else ""
        )
        return " ".join(filter(None, [figures, refitted, self.caution()]))


def psis_loo(fitted: Fitted) -> Loo:
    """One observation of each row is left out, or what there is of it."""
    fitted.require_likelihood("Cross-validation")
    model, frame, weights, draws = fitted.model, fitted.data, fitted.weights, count(fitted.draws)
    if draws < LEAST_DRAWS:
        raise ModelError(f"LOO needs at least {LEAST_DRAWS} draws. Refit with more.")
    results, r_eff = np.zeros((3, len(frame))), relative_efficiency(fitted.values)

    def fill(block: RowBlock) -> None:
        values = censoring.log_likelihood(model.family, block.y, block.censored, block.at)
        share = np.minimum(weights[block.positions], 1)
        results[:, block.positions] = _of_rows(values, share, r_eff)

    for_each_block(fill, row_blocks(model, fitted.draws, frame, True, given=Given(frame)))
    pointwise, k, in_sample = results
    return Loo(
        pd.Series(pointwise, frame.index, name="elpd"),
        pd.Series(k, frame.index, name="pareto_k"),
        weights,
        min(0.7, 1 - 1 / np.log10(draws)),
        fitted,
        in_sample,
    )


def _of_rows(values: Array, share: Array, r_eff: float) -> tuple[Array, Array, Array]:
    """From log likelihoods by draws, of which `share` is taken out: the log predictive density
    without the row, Pareto k, and the log predictive density with it."""
    draws, whole = values.shape[1], bool((share == 1).all())
    np.maximum(values, -1e300, out=values)
    removed = values if whole else values * share[:, None]
    least = removed.min(axis=1, keepdims=True)
    ratios = np.exp(least - removed)
    tail, smoothed, k = smoothed_tails(ratios, r_eff)
    np.put_along_axis(ratios, tail, smoothed, 1)
    # Outside the tail, a ratio times the likelihood is the likelihood that was not taken out.
    if whole:
        in_bulk = least + np.log(draws - tail.shape[1])
    else:
        in_bulk = least + values - removed
        np.put_along_axis(in_bulk, tail, -np.inf, 1)
    with np.errstate(divide="ignore"):
        in_tail = np.log(smoothed) + np.take_along_axis(values, tail, 1)
    left_out = special.logsumexp(np.hstack([in_bulk, in_tail]), axis=1) - np.log(ratios.sum(axis=1))
    return left_out, k, log_mean_exp(values)


def log_mean_exp(values: Array) -> Array:
    """Along the last axis."""
    largest = np.maximum(values.max(axis=-1), -1e300)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(values - largest[..., None]).mean(axis=-1))
