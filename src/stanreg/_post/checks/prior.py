"""Whether the estimates lean on the priors, by power scaling (Kallioinen and others 2024).

Raising the prior to a power near one is a reweighting of the draws. An estimate's sensitivity is
how far its distribution then moves, in the cumulative Jensen-Shannon distance.
"""

from collections.abc import Collection

import numpy as np

from stanreg._errors import listing
from stanreg._families.family import SIGMA
from stanreg._model.draws import count
from stanreg._model.model import Block
from stanreg._model.population_block import PopulationBlock
from stanreg._post.checks.finding import Finding
from stanreg._post.fitted import Fitted
from stanreg._types import Array

# At this sensitivity, doubling the prior's weight moves a mean by about a third of its SD.
_SENSITIVE = 0.12
_POWERS = (0.99, 1.01)
_MOST_TESTED = 12


def prior_sensitivity(fitted: Fitted) -> Finding:
    from arviz_stats.base import array_stats

    model, log_prior = fitted.model, log_prior_of_draws(fitted)
    if np.ptp(log_prior) == 0:
        return Finding(True, "The priors are flat, so the estimates rest on the data alone.")
    names = _estimates_of_interest(fitted)
    draws = fitted.values.reshape(len(log_prior), -1)[:, [model.parameters.index(n) for n in names]]
    centred = np.clip(log_prior - np.median(log_prior), -1e3, 1e3)
    lower, upper = (np.exp((power - 1) * centred)[None] for power in _POWERS)
    sensitivities = {
        names[j]: float(array_stats.power_scale_sense(draws[None, :, j], lower, upper, *_POWERS))
        for j in _likeliest_to_move(draws, centred)
    }
    sensitive = [
        n
        for n in sorted(sensitivities, key=lambda n: -sensitivities[n])
        if sensitivities[n] > _SENSITIVE
    ]
    if not sensitive:
        return Finding(
            True, "The estimates hardly change if the priors are made stronger or weaker."
        )
    return Finding(
        False,
        f"The estimates of {listing(sensitive, 5)} are sensitive to the priors: the data say "
        "little of them, or disagree with a prior. Make sure that you believe those priors.",
    )


def log_prior_of_draws(fitted: Fitted) -> Array:
    """Of the priors at the top of the model. Those that have a learned scale are part of its
    structure, as the distribution of the groups is."""
    model, draws = fitted.model, fitted.draws
    standard, total = dict(model.standardised(draws)), np.zeros(count(draws))
    for block in model.population_blocks:
        for k in np.flatnonzero(block.prior.is_unshrunk).tolist():
            total += block.prior.coefficients[k].log_density(
                standard[block.standardised_name][:, k]
            )
    with np.errstate(all="ignore"):
        for scalar in model.reported_scalars:
            unit = standard[SIGMA.name] if scalar.relative_to_sigma else 1
            total += scalar.prior.log_density(standard[scalar.name] / unit)
        for smooth in model.smooths:
            total += sum(s.prior.log_density(draws[s.name] / smooth.unit) for s in smooth.scalars)
        for group in model.groups:
            root = np.linalg.solve(group.unit * group.basis, group.covariance_root(draws))
            sds = np.linalg.norm(root, axis=2).T
            total += sum(s.prior.log_density(sd) for s, sd in zip(group.scalars, sds, strict=True))
    return np.nan_to_num(total)


def _estimates_of_interest(fitted: Fitted) -> list[str]:
    """The slopes, and whatever has a prior of the user's. Others, such as nu, are expected to lean
    on their priors, and that matters only if it moves these."""
    model = fitted.model
    chosen = {*model.chosen, *(name for block in model.blocks for name in _chosen(block))}
    slopes = {name for block in model.population_blocks for name in block.terms.slopes}
    return [name for name in model.parameters if name in slopes | chosen] or model.parameters[:1]


def _chosen(block: Block) -> Collection[str]:
    return block.prior.chosen if isinstance(block, PopulationBlock) else block.chosen


def _likeliest_to_move(draws: Array, log_prior: Array) -> list[int]:
    """Those whose place or whose distance from the middle goes most with the log prior."""
    ranks = np.argsort(np.argsort(draws, axis=0), axis=0) / len(draws) - 0.5
    centred = log_prior - log_prior.mean()
    size = np.abs(centred @ ranks) + np.abs(centred @ np.abs(ranks))
    return np.argsort(-size)[:_MOST_TESTED].tolist()
