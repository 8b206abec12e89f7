"""Whether the estimates lean on the priors, by power scaling (Kallioinen and others 2024).

Raising the prior to a power near one is a reweighting of the draws. An estimate's sensitivity is
how far its distribution then moves, in the cumulative Jensen-Shannon distance.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stanreg._errors import listing
from stanreg._families.family import SIGMA
from stanreg._model.draws import count
from stanreg._post.checks.finding import Finding
from stanreg._post.fitted import Fitted
from stanreg._post.predict.prediction import log_likelihood_blocks
from stanreg._post.predict.residuals import Given
from stanreg._types import Array

# The paper's threshold. At it, doubling the prior's weight moves a mean by a seventh of its SD.
_SENSITIVE = 0.05
_POWERS = (0.99, 1.01)
_MOST_TESTED = 12


def sensitivity_table(fitted: Fitted, names: Sequence[str]) -> pd.DataFrame:
    values = fitted.values.reshape(count(fitted.draws), -1)
    draws = pd.DataFrame(values, columns=fitted.model.parameters)[list(names)]
    given, weights = Given(fitted.data, "earlier"), fitted.weights
    blocks = log_likelihood_blocks(fitted.model, fitted.draws, fitted.data, given=given)
    log_likelihood = np.asarray(sum(weights[rows] @ by_draw for rows, by_draw in blocks))
    table = pd.DataFrame(
        {
            "prior": _sensitivities(draws, log_prior_of_draws(fitted)),
            "likelihood": _sensitivities(draws, log_likelihood),
        }
    )
    to_prior, to_data = (table > _SENSITIVE).to_numpy().T
    diagnosis = np.select([to_prior & to_data, to_prior], ["conflict", "strong prior"], "")
    return table.assign(diagnosis=diagnosis).rename_axis("parameter")


def prior_sensitivity(fitted: Fitted) -> Finding:
    """An estimate that both the prior and the likelihood move is being pulled two ways."""
    log_prior = log_prior_of_draws(fitted)
    if np.ptp(log_prior) == 0:
        return Finding(True, "The priors are flat, so the estimates rest on the data alone.")
    values = fitted.values.reshape(len(log_prior), -1)
    draws = pd.DataFrame(values, columns=fitted.model.parameters)[_estimates_of_interest(fitted)]
    draws = draws.iloc[:, _likeliest_to_move(draws.to_numpy(), log_prior)]
    to_prior = _sensitivities(draws, log_prior).sort_values(ascending=False)
    if not len(sensitive := to_prior.index[to_prior > _SENSITIVE]):
        return Finding(
            True, "The estimates hardly change if the priors are made stronger or weaker."
        )
    both = sensitivity_table(fitted, sensitive)["diagnosis"] == "conflict"
    sentences = []
    if both.any():
        sentences.append(
            f"The estimates of {listing(sensitive[both], 5)} move with the weight of the priors "
            "and with that of the data, so the two may be in conflict."
        )
    if not both.all():
        sentences.append(
            f"The estimates of {listing(sensitive[~both], 5)} rest on the priors, which are too "
            "strong for the data to move them."
        )
    advice = "Make sure that you believe those priors, and compare a fit with others."
    return Finding(False, " ".join([*sentences, advice]))


def _sensitivities(draws: pd.DataFrame, log_density: Array) -> pd.Series:
    from arviz_stats.base import array_stats

    if np.ptp(log_density) == 0:
        return pd.Series(0.0, draws.columns)
    centred = np.clip(log_density - np.median(log_density), -1e3, 1e3)
    lower, upper = (np.exp((power - 1) * centred)[None] for power in _POWERS)
    return draws.apply(
        lambda x: float(array_stats.power_scale_sense(x.to_numpy()[None], lower, upper, *_POWERS))
    )


def log_prior_of_draws(fitted: Fitted) -> Array:
    """Of the priors at the top of the model. Those that have a learned scale are part of its
    structure, as the distribution of the groups is."""
    model, draws = fitted.model, fitted.draws
    standard, total = dict(model.standardised(draws)), np.zeros(count(draws))
    with np.errstate(all="ignore"):
        total += sum(block.log_prior(draws) for block in model.blocks)
        total += model.residuals.log_prior(draws) if model.residuals else 0
        for hyperparameter in model.reported_hyperparameters:
            unit = standard[SIGMA.name] if hyperparameter.relative_to_sigma else 1
            total += hyperparameter.prior.log_density(standard[hyperparameter.name] / unit)
    return np.nan_to_num(total)


def _estimates_of_interest(fitted: Fitted) -> list[str]:
    """The slopes, and whatever has a prior of the user's. Others, such as nu, are expected to lean
    on their priors, and that matters only if it moves these."""
    model = fitted.model
    chosen = {*model.chosen, *(name for block in model.blocks for name in block.given_priors)}
    chosen |= set(model.residuals.chosen if model.residuals else ())
    slopes = set(model.slopes)
    return [name for name in model.parameters if name in slopes | chosen] or model.parameters[:1]


def _likeliest_to_move(draws: Array, log_prior: Array) -> list[int]:
    """Those whose place or whose distance from the middle goes most with the log prior."""
    ranks = np.argsort(np.argsort(draws, axis=0), axis=0) / len(draws) - 0.5
    centred = np.clip(log_prior - np.median(log_prior), -1e3, 1e3)
    centred -= centred.mean()
    size = np.abs(centred @ ranks) + np.abs(centred @ np.abs(ranks))
    return np.argsort(-size)[:_MOST_TESTED].tolist()
