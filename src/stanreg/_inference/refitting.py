"""Cross-validation by fitting the same model, with the same priors, to fewer rows."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._engine.progress import progress_bar
from stanreg._errors import (
    ConvergenceWarning,
    EngineError,
    ModelError,
    StanregError,
    StanregWarning,
    warn,
)
from stanreg._inference.importance.bridge import log_evidence_ratio, longest_step
from stanreg._inference.sampling import SamplingRequest, sample_posterior
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._model.updating import with_more_rows
from stanreg._post.compare.folds import held_out_weights
from stanreg._post.compare.loo import Loo, log_mean_exp
from stanreg._post.fitted import Fitted
from stanreg._post.predict import prediction
from stanreg._post.predict.residuals import Given
from stanreg._types import Array, Rng

_MOST_BRIDGES = 15


@dataclass(frozen=True, eq=False)
class Refitter:
    fitted: Fitted

    @cached_property
    def _problem(self) -> Problem:
        return self.fitted.problem()

    def with_weights(self, weights: Array, seed: int) -> Fitted:
        """A row of weight zero is left out. A group left without rows has the prior's effects."""
        rows = self._problem.of_rows(np.flatnonzero(weights > 0))
        rows = replace(rows, observed=replace(rows.observed, weights=weights[weights > 0]))
        chains, draws, _ = self.fitted.values.shape
        seed = (self.fitted.seed + 1 + seed) % 2**32
        request = SamplingRequest("tuned", chains, draws, None, seed, False, refines_smooths=False)
        with warnings.catch_warnings(category=StanregWarning, action="ignore"):
            return sample_posterior(rows, request)

    def without_row(self, position: int, kept_share: float = 0, seed: int = 0) -> Fitted:
        """Without one observation of the row, but for `kept_share` of it."""
        weights = self._problem.observed.weights.copy()
        weights[position] -= min(weights[position], 1) * (1 - kept_share)
        return self.with_weights(weights, seed)

    def draws_without_row(self, position: int) -> Draws | None:
        """None if the other rows cannot be fitted."""
        try:
            return self.without_row(position).draws
        except StanregError:
            return None

    def log_likelihood(self, refit: Fitted, positions: Array) -> Array:
        """Draws by those of the original rows."""
        frame = self.fitted.data
        return prediction.log_likelihood(
            refit.model, refit.draws, frame.iloc[positions], given=Given(frame)
        )


def of_one_table(fitted: Fitted) -> Fitted:
    """A pooled fit's draws belong to other rows than its first table's, so that is fitted again."""
    return Refitter(fitted).with_weights(fitted.weights, 0) if fitted.imputation else fitted


def updated(fitted: Fitted, rows: Any, seed: int, progress: bool | None) -> Fitted:
    fitted.require_one_table("An update")
    chains, draws, _ = fitted.values.shape
    request = SamplingRequest(
        "tuned", chains, draws, fitted.provenance.warmup, seed, progress, refines_smooths=False
    )
    result = sample_posterior(with_more_rows(fitted.model, fitted.data, rows), request)
    first = fitted.provenance.sampler.get("priors_from_rows", fitted.n_rows)
    return replace(
        result,
        provenance=replace(
            result.provenance, sampler=result.provenance.sampler | {"priors_from_rows": first}
        ),
    )


def with_refits(loo: Loo, most: int, progress: bool | None) -> Loo:
    """Replace the scores of the `most` worst rows. One that cannot be refitted stays unreliable."""
    refitter, wanted, scores = Refitter(loo._fitted), loo.worst_rows()[:most].tolist(), {}
    tried: list[int] = []
    with progress_bar("Refitting rows", len(wanted), lambda: len(tried), progress) as tick:
        for position in wanted:
            try:
                scores[position] = _score_by_refitting(refitter, position)
            except EngineError:  # as for a saved fit on a machine without Stan
                break
            except StanregError:
                pass
            tried.append(position)
            tick()
    pointwise = loo.pointwise.copy()
    pointwise.iloc[list(scores)] = list(scores.values())
    return replace(
        loo, pointwise=pointwise, _refitted=np.array(sorted(scores), dtype=int), _tried=len(tried)
    )


def kfold(fitted: Fitted, k: int, groups: Array | None, rng: Rng, progress: bool | None) -> Loo:
    """`groups` numbers each row's group, if whole groups are to be left out."""
    fitted.require_likelihood("Cross-validation")
    refitter, weights, index = Refitter(fitted), fitted.weights, fitted.data.index
    held_out = held_out_weights(weights, k, groups, rng)
    scores, done, poor = np.zeros(len(weights)), 0, 0
    with progress_bar("Refitting folds", len(held_out), lambda: done, progress) as tick:
        for done, held in enumerate(held_out, 1):
            try:
                refit = refitter.with_weights(weights - held, done)
            except ModelError as error:
                raise ModelError(
                    f"The rows outside fold {done} cannot be fitted. {error}"
                ) from None
            poor += not refit.diagnostics.ok
            rows = np.flatnonzero(held)
            scores[rows] += (
                held[rows] / weights[rows] * _log_predictive(refit, fitted.data.iloc[rows])
            )
            tick()
    if poor and fitted.diagnostics.ok:
        warn(f"Sampling was unreliable in {poor} of {len(held_out)} folds.", ConvergenceWarning)
    pointwise = pd.Series(scores, index, name="elpd")
    no_k = pd.Series(np.nan, index, name="pareto_k")
    in_sample = _log_predictive(fitted, fitted.data)
    return Loo(
        pointwise, no_k, weights, np.inf, fitted, in_sample, _groups=groups, _folds=len(held_out)
    )


def _log_predictive(fitted: Fitted, frame: pd.DataFrame) -> Array:
    blocks = prediction.log_likelihood_blocks(
        fitted.model, fitted.draws, frame, given=Given(frame, "earlier")
    )
    return np.concatenate([log_mean_exp(values) for _, values in blocks])


def _score_by_refitting(refitter: Refitter, position: int) -> float:
    """The row's predictive density is the ratio of the evidence with it to that without.

    An extreme row lies beyond every draw of the fit without it, so averaging its likelihood over
    those fails too. It is therefore let back in by shares, each a fit that overlaps its neighbours
    (Gelman and Meng 1998). Most rows need only the two ends.
    """
    row, whole = np.array([position]), min(refitter.fitted.weights[position], 1)

    def log_likelihood(share: float, seed: int) -> Array:
        refit = refitter.without_row(position, share, seed) if share < 1 else refitter.fitted
        if refitter.fitted.diagnostics.ok and not refit.diagnostics.ok:
            raise ModelError("the refit is unreliable")
        return refitter.log_likelihood(refit, row)[:, 0]

    share, values = 0.0, log_likelihood(0, 0)
    # Less than one observation gives no such ratio, and a correlated row has no shares.
    if whole < 1 or refitter.fitted.model.residuals:
        return float(log_mean_exp(values))
    score = 0.0
    for step in range(1, _MOST_BRIDGES + 1):
        following = min(share + longest_step(values), 1)
        following_values = log_likelihood(following, step)
        score += log_evidence_ratio(
            (following - share) * values, (following - share) * following_values
        )
        if (share := following) == 1:
            return score
        values = following_values
    raise ModelError("the row is too far from the rest")
