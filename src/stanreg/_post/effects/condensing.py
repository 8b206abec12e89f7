"""Many rows as a few, over which any smooth function of eta has the same average.

The rows are binned by their eta at the posterior mean. Within a bin, each draw leaves them close to
its centre, so a polynomial through a few points there is the function to seven digits. The points'
weights follow from the moments of the rows. One pass then serves every slope and contrast that only
shifts eta, and every node of an integral over new groups.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanreg._model.model import Model
from stanreg._parallel import map_blocks
from stanreg._post.effects.averaging import Average
from stanreg._post.predict.groups import variances_of_effects
from stanreg._types import Array

LEAST_ROWS = 200
# These are in units of the stretch of eta over which the expected outcome bends.
_BIN, _WIDEST_REACH = 0.25, 0.7
_REACH_IN_SDS, _TOLERANCE = 4.5, 1e-7
_MOST_CELLS, _CELLS_IN_CACHE = 20_000_000, 48_000


@dataclass(frozen=True, eq=False)
class Condensed:
    average: Average
    eta: Array  # points by draws
    weights: Array

    def draws(self, shift: Array | float = 0.0) -> Array:
        """As those of the average, if every row's eta were shifted, by draws."""
        average = self.average
        fitted, is_new = average.fitted, average.grouping.kind == "new"
        variances_of = variances_of_effects(fitted.model.groups * is_new, fitted.draws)
        at = {each.name: fitted.draws[each.name] for each in fitted.model.auxiliary}
        variances, step = (
            variances_of(average.frame.iloc[:1]),
            max(4 * _CELLS_IN_CACHE // self.eta.shape[1], 1),
        )

        def of_points(start: int) -> Array:
            some = slice(start, start + step)
            means = average.scale.mean_over_groups({**at, "eta": self.eta[some] + shift}, variances)
            return np.einsum("...ps,ps->...s", means, self.weights[some])

        return np.asarray(sum(map_blocks(of_points, range(0, len(self.eta), step)))).T


def may_condense(average: Average) -> bool:
    """Whether the rows are many, and differ in nothing but the dense blocks' part of one eta."""
    model, scale, roles = average.fitted.model, average.scale, average.fitted.model.design.roles
    has_precisions = roles.se or roles.weights_are == "precisions"
    if scale.quantity not in ("mean", "survival") or model.residuals:
        return False
    if len(average.frame) < LEAST_ROWS or model.predicted or model.n_targets > 1 or has_precisions:
        return False
    alike = (not (average.grouping.keeps_own(b) or b.terms.columns) for b in model.groups)
    return all(alike) and not (scale.is_linear or (scale.inverse and scale.inverse.curve))


def enters_alone(model: Model, predictor: str) -> bool:
    """Whether setting it to one value and then another shifts all the rows alike."""
    terms = (
        {name for variable in variables for name in variable.columns}
        for variables, _ in model.population.terms.by_term
    )
    others = [
        *(block.terms.columns for block in model.smooths),
        *(n.columns for n in model.design.nestings),
    ]
    alone = all(
        set(columns) == {predictor} for columns in [*terms, *others] if predictor in columns
    )
    return alone and predictor in model.design.predictors


def dense_matrix(model: Model, frame: pd.DataFrame) -> Array:
    return np.hstack([block.matrix(frame) for block in model.dense_blocks])


def dense_draws(average: Average) -> Array:
    return np.hstack(
        [average.fitted.draws[block.name] for block in average.fitted.model.dense_blocks]
    )


def condensed(
    average: Average, factors: Callable[[pd.DataFrame], Array] | None = None
) -> Condensed | None:
    """`factors` gives rows of a design, whose predictions multiply the rows' weights. None if too
    many rows are too uncertain to be binned."""
    average, model, draws = average.merged(), average.fitted.model, dense_draws(average)
    if len(average.frame) * draws.shape[1] > 5 * _MOST_CELLS:
        return None
    X, mean, weights = dense_matrix(model, average.frame), draws.mean(axis=0), average.weights
    eta = X @ mean + model.design.rows(average.as_seen, outcome=False).offset
    deviations, centre = np.ascontiguousarray((draws - mean).T), weights @ X / weights.sum()
    X -= centre
    common, width = centre @ deviations, _width(average)
    sds = np.sqrt(np.abs(np.sum(X @ (deviations @ deviations.T / len(draws)) * X, axis=1)))
    reach = _BIN / 2 + _REACH_IN_SDS * sds / width
    _, bins, sizes = np.unique(
        np.round(eta / (_BIN * width)), return_inverse=True, return_counts=True
    )
    widest = reach[reach <= _WIDEST_REACH].max(initial=_BIN / 2)
    order = int(np.ceil(np.log(_TOLERANCE / 2) / np.log(widest / np.pi)))
    kept = (reach > _WIDEST_REACH) | (sizes[bins] <= order)
    if (kept.sum() + order * len(np.unique(bins[~kept]))) * len(draws) > _MOST_CELLS:
        return None
    of_factors = factors(average.frame) if factors else None
    points, half = np.cos(np.pi * (np.arange(order) + 0.5) / order), widest * width
    to_weights = np.linalg.inv(np.vander(points, increasing=True)).T
    step, with_ones = (
        max(_CELLS_IN_CACHE // len(draws), 4),
        np.vstack([deviations, np.ones(len(draws))]),
    )

    def of_bin(rows: Array) -> tuple[Array, Array]:
        middle = _BIN * width * np.round(eta[rows[0]] / (_BIN * width))
        moments, design = (
            np.zeros((order, len(draws))),
            np.column_stack([X[rows], eta[rows] - middle]) / half,
        )
        for some in (slice(start, start + step) for start in range(0, len(rows), step)):
            t, its_weights = design[some] @ with_ones, weights[rows[some]]
            power = np.ones_like(t) if of_factors is None else of_factors[rows[some]] @ draws.T
            moments[0] += its_weights @ power
            for moment in moments[1:]:
                power *= t
                moment += its_weights @ power
        return middle + half * points[:, None] + common, to_weights @ moments

    binned = np.flatnonzero(~kept)
    parts = map_blocks(
        of_bin, (binned[rows] for rows in pd.Series(binned).groupby(bins[binned]).indices.values())
    )
    of_kept = weights[kept, None] * (
        np.ones(len(draws)) if of_factors is None else of_factors[kept] @ draws.T
    )
    every = [(eta[kept, None] + X[kept] @ deviations + common, of_kept), *parts]
    return Condensed(average, *map(np.vstack, zip(*every, strict=True)))


def _width(average: Average) -> float:
    """A survival curve, and the mean up to a time, bend over the outcome's spread."""
    draws = average.fitted.draws
    if not np.isfinite(average.scale.limit):
        return 1.0
    eta = np.array(average.fitted.model.outcome_scale.centre)
    return float(np.min(average.fitted.model.family.spread_of_eta({**draws, "eta": eta})))
