"""Figures that need no fit, or that take several."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stanreg._api.posterior import Posterior
from stanreg._errors import ArgumentError, check_integer, check_number
from stanreg._families.events import Binomial
from stanreg._post.classical import HIGH_VIF
from stanreg._probability.distributions import LocationScale
from stanreg._probability.statement import StatedModel


def plot_posterior(
    draws: Any,
    prob: float = 0.95,
    ref: float | None = None,
    rope: tuple[float, float] | None = None,
    *,
    kind: str = "hpd",
    ax: Any = None,
) -> Any:
    """The density of bare draws, with HPD pieces and modes. A dict or DataFrame gives panels.

    `ref` is a reference value and `rope` a region of practical equivalence. Each is shown with
    its share of the draws. `kind="eti"` marks the equal-tailed interval instead.
    """
    from stanreg._plots import posterior

    if not isinstance(draws, Mapping | pd.DataFrame):
        draws = {getattr(draws, "name", None) or "value": draws}
    return posterior.plot_posterior(
        dict(draws.items()), prob=prob, ref=ref, rope=rope, kind=kind, ax=ax
    )


def plot_estimates(
    results: Mapping[str, Any],
    prob: float = 0.95,
    label: str = "Estimate",
    ax: Any = None,
    *,
    terms: Sequence[str] | None = None,
) -> Any:
    """Up to six sets of estimates side by side, term by term.

    Each is a fit, a result of `effects` or `means`, or a DataFrame by term with `estimate` and
    optionally `lower` and `upper`, such as `least_squares` returns. `prob` is the mass of the
    intervals. `terms` defaults to the fits' slopes, since their other parameters are on other
    scales.
    """
    from stanreg._plots.intervals import plot_intervals

    check_integer("The number of results", len(results), 1, 6)
    tables = {}
    if terms is None and (fits := [r for r in results.values() if isinstance(r, Posterior)]):
        terms = [name for fit in fits for name in fit._headline()]
    no_effect = {each._null_value for each in results.values() if isinstance(each, Posterior)}
    for name, result in results.items():
        if isinstance(result, Posterior):
            result = result.summary(prob).rename(columns={"mean": "estimate"})
        if not (isinstance(result, pd.DataFrame) and "estimate" in result.columns):
            raise ArgumentError(f"{name!r} must be a fit, or a DataFrame with a column 'estimate'.")
        kept = [term for term in result.index if terms is None or term in terms]
        tables[name] = result.loc[kept].reindex(columns=["estimate", "lower", "upper"])
    return plot_intervals(
        tables,
        f"{label}, with its {100 * prob:g}% interval",
        ax,
        no_effect.pop() if len(no_effect) == 1 else 0,
    )


def plot_vif(vif: pd.Series, ax: Any = None) -> Any:
    """The result of `vif` as bars, with those above 5 set apart."""
    from stanreg._plots import intervals

    return intervals.plot_vif(vif, HIGH_VIF, ax)


def plot_diagram(model: Any, ax: Any = None) -> Any:
    """The Kruschke diagram of a fit, of a `Beta`, or of draws from a `Normal` or `StudentT`."""
    from stanreg._plots import diagram

    if isinstance(model, LocationScale):
        model = StatedModel([model.statement("y")])
    stated = getattr(model, "model", model)
    if not isinstance(stated, StatedModel):
        raise ArgumentError("plot_diagram takes a fit, a Beta, a Normal or a StudentT.")
    return diagram.plot_diagram(stated, ax)


def plot_binomial(trials: int, theta: float, ax: Any = None) -> Any:
    """The chance of each number of heads in up to 1,000 tosses of a coin with bias `theta`."""
    from stanreg._plots.probability import plot_counts

    heads, family = np.arange(check_integer("trials", trials, 1, 1000) + 1), Binomial("trials")
    at = {"eta": family.link.apply(_chance("theta", theta)), "trials": trials}
    chances = np.exp(family.log_density(heads, at))
    return plot_counts(chances, rf"$n$ = {trials}, $\theta$ = {theta:g}", ax)


def plot_bayes_rule(prior: float, if_true: float, if_false: float, ax: Any = None) -> Any:
    """Bayes' rule as a Venn diagram whose areas are the probabilities.

    `prior` is P(theta). `if_true` and `if_false` are the chances of the evidence X with and
    without theta.
    """
    from stanreg._plots.probability import plot_overlap

    both = _chance("prior", prior) * _chance("if_true", if_true)
    return plot_overlap(prior, both + (1 - prior) * _chance("if_false", if_false), both, ax)


def _chance(what: str, value: float) -> float:
    if not 0 < check_number(what, value) < 1:
        raise ArgumentError(f"{what} must lie between 0 and 1, not {value}.")
    return value
