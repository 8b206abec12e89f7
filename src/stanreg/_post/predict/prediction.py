"""Predictions and log densities by row."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import triangular
from stanreg._draws.intervals import equal_tailed
from stanreg._errors import ArgumentError, ModelError, check_choice, check_integer, listing, warn
from stanreg._families import censoring
from stanreg._families.family import SIGMA, Family, Point
from stanreg._families.measurements import AdditiveNoise
from stanreg._model.blocks.block import OWN, Grouping
from stanreg._model.draws import Draws, count
from stanreg._model.model import Model
from stanreg._parallel import for_each_block, map_blocks
from stanreg._post.predict.residuals import Given, has_series, joint_noise
from stanreg._post.predict.rows import RowBlock, row_blocks, width
from stanreg._post.predict.scales import Scale
from stanreg._probability.links import CumulativeLink
from stanreg._types import Array, Rng

MOST_CELLS = 500_000_000


def predict(
    scale: Scale,
    frame: pd.DataFrame,
    kind: str,
    prob: float,
    grouping: Grouping,
    given: Given | None = None,
    as_seen: pd.DataFrame | None = None,
) -> Array:
    """The mean and the ends of an interval, for each row or for each row and category."""
    _check_kind(scale, kind)
    model, family, seed, noise = scale.model, scale.model.family, grouping.seed, None
    if kind == "observation" and model.categories:
        raise ArgumentError(
            "A new observation is one of the categories, which has no interval. predict gives each "
            "category's probability, and predict_draws(kind='observation') draws categories."
        )
    if kind == "observation" and isinstance(family, AdditiveNoise) and not model.predicted:
        noise = _stratified_noise(family, scale.draws, seed)
    if lacks_mean := kind == "observation" and scale.why_no_mean:
        warn(f"{lacks_mean} Only the intervals are given.")
    result = np.full((len(frame), *category_axis(scale), 3), np.nan)
    wild = np.zeros(len(frame), dtype=bool)
    is_unbounded = not (
        scale.is_linear or isinstance(family.link, CumulativeLink) or scale.quantity != "mean"
    )

    def fill(block: RowBlock) -> None:
        if not lacks_mean:
            values = np.moveaxis(scale.mean(block.at), -2, 0)
            with np.errstate(over="ignore"):
                result[block.positions, ..., 0] = mean = values.mean(axis=-1)
            if is_unbounded:
                wild[block.positions] = _few_are_above(values, mean)
        if noise is not None:
            values = scale.observations(family.mean(block.at) + noise * block.at[SIGMA.name])
        elif kind == "observation":
            values = scale.observations(_replicates(family, block.at, seed))
        ends = equal_tailed(values.reshape(-1, values.shape[-1]), prob).T
        # An interval for a count ends on counts.
        ends = ends.round() if family.discrete and kind != "mean" and not scale.inverse else ends
        result[block.positions, ..., 1:] = ends.reshape(*values.shape[:-1], 2)

    for_each_block(fill, row_blocks(model, scale.draws, frame, False, grouping, as_seen, given))
    if wild.any():
        warn(
            f"In {wild.sum():,} of {len(frame):,} rows ({listing(frame.index[wild], 5)}) a few "
            "extreme draws decide the mean, as happens far from the fitted data. Go by the "
            "interval, or by the median of predict_draws."
        )
    return result


def predict_draws(
    scale: Scale,
    frame: pd.DataFrame,
    kind: str,
    rng: Rng,
    grouping: Grouping = OWN,
    as_seen: pd.DataFrame | None = None,
    given: Given | None = None,
) -> Array:
    """Draws by rows, and for the probabilities of categories by those too."""
    _check_kind(scale, kind)
    model, axis = scale.model, category_axis(scale) if kind == "mean" else ()
    result = _draws_by_rows(count(scale.draws), len(frame), *axis)
    is_joint = False
    if kind == "observation" and model.residuals and has_series(model.residuals.series, frame):
        complete, is_joint = frame.notna().all(axis=1).to_numpy(), True
        if complete.any():
            result[:, complete] = joint_noise(
                model.residuals, scale.draws, frame[complete], given, rng
            ).T
    for block in row_blocks(model, scale.draws, frame, False, grouping, as_seen, given):
        if kind == "mean":
            result[:, block.positions] = scale.mean(block.at).T
        elif is_joint:
            result[:, block.positions] = scale.observations(
                block.at["eta"].T + result[:, block.positions]
            )
        else:
            result[:, block.positions] = scale.observations(model.family.sample(rng, block.at)).T
    return result


def as_recorded(model: Model, outcomes: Array) -> Array:
    """Categories that are numbers, such as ratings, as those numbers and not as their positions."""
    values = pd.to_numeric(pd.Series(model.categories, dtype=object), errors="coerce")
    if not model.categories or values.isna().any():
        return outcomes
    return np.append(values, np.nan)[np.nan_to_num(outcomes, nan=-1).astype(int)]


def by_outcome(model: Model, frame: pd.DataFrame, values: Array) -> Array:
    """Draws by long rows as draws by rows by outcomes, if the model has several. A gap is NaN."""
    if not (outcomes := model.design.outcomes):
        return values
    rows, distinct = pd.factorize(frame[outcomes.series.within[0]])
    wide = np.full((len(values), len(distinct), len(outcomes.names)), np.nan)
    wide[:, rows, outcomes.series.times(frame).astype(int)] = values
    return wide


def observation_sd(model: Model, draws: Draws, X: Array) -> Array:
    """For a family with additive noise, and rows of the design: the SD of a new observation."""
    assert isinstance(model.family, AdditiveNoise)
    coefficients = draws[model.population.name]
    root = triangular(coefficients - coefficients.mean(axis=0)) / np.sqrt(len(coefficients))
    noise = _stratified_noise(model.family, draws, seed=0) * draws.get(SIGMA.name, 1)
    return np.sqrt(np.sum((X @ root.T) ** 2, axis=1) + noise.var())


def prior_predictive(model: Model, frame: pd.DataFrame, size: int, rng: Rng) -> Array:
    if not model.population.prior.proper:
        raise ModelError("Flat priors predict nothing, since they cannot be drawn from.")
    size = check_integer("draws", size, 1, MOST_CELLS // (4 * width(model)))
    draws = model.sample_prior(rng, size)
    grouping = Grouping("own", int(rng.integers(2**63))) if model.groups else OWN
    outcomes = predict_draws(Scale(model, draws), frame, "observation", rng, grouping)
    return by_outcome(model, frame, as_recorded(model, outcomes))


def log_likelihood_blocks(
    model: Model,
    draws: Draws,
    frame: pd.DataFrame,
    grouping: Grouping = OWN,
    given: Given | None = None,
) -> Iterator[tuple[Array, Array]]:
    """Positions, and the log density of one observation of each of those rows, by draws.

    Correlated residuals are by default given the other rows of `frame`.
    """
    if model.residuals and not given:
        given = Given(frame.dropna())

    def of_block(block: RowBlock) -> tuple[Array, Array]:
        values = censoring.log_likelihood(model.family, block.y, block.censored, block.at)
        return block.positions, values

    return map_blocks(of_block, row_blocks(model, draws, frame, True, grouping, given=given))


def log_likelihood(
    model: Model,
    draws: Draws,
    frame: pd.DataFrame,
    grouping: Grouping = OWN,
    given: Given | None = None,
) -> Array:
    result = _draws_by_rows(count(draws), len(frame))
    for positions, values in log_likelihood_blocks(model, draws, frame, grouping, given):
        result[:, positions] = values.T
    return result


def category_axis(scale: Scale) -> tuple[int, ...]:
    return (len(scale.categories),) if scale.categories else ()


def _check_kind(scale: Scale, kind: str) -> None:
    check_choice("kind of prediction", kind, ("mean", "observation"))
    if kind == "observation" and (
        scale.quantity not in ("mean", "median") or np.isfinite(scale.time)
    ):
        raise ArgumentError(
            "An observation is of the outcome itself, so leave quantity and time out."
        )


def _few_are_above(values: Array, mean: Array) -> Array:
    """Whether each row's mean lies beyond its 95% interval."""
    share = np.mean(values > mean[:, None], axis=1)
    return (share < 0.025) & (values[:, 0] != values[:, -1])


def _stratified_noise(family: AdditiveNoise, draws: Draws, seed: int) -> Array:
    """Noise of sigma one for each draw, spread evenly over its quantiles to cut the Monte Carlo
    error."""
    ranks = np.random.default_rng(seed).permutation(count(draws))
    return family.noise_quantile((ranks + 0.5) / len(ranks), {**draws, SIGMA.name: 1.0})


def _replicates(family: Family, at: Point, seed: int) -> Array:
    """An observation for each row and draw. Every row uses the same random numbers, so that its
    interval does not depend on the rows around it."""
    rows = (censoring.of_rows(at, row) for row in range(len(at["eta"])))
    return np.array([family.sample(np.random.default_rng(seed), row) for row in rows])


def _draws_by_rows(draws: int, rows: int, *categories: int) -> Array:
    if draws * rows * math.prod(categories) > MOST_CELLS:
        raise ArgumentError(
            f"{draws:,} draws by {rows:,} rows is over the limit of {MOST_CELLS:,} numbers. "
            "Pass part of the rows, or use predict() and loo(), which work in blocks. "
            "to_arviz() takes log_likelihood=False."
        )
    return np.full((draws, rows, *categories), np.nan)
