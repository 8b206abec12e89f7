"""The coin flip, solved exactly: a beta prior and binomial data give a beta posterior.

SciPy, pandas and Matplotlib are imported by the methods that need them, as they are slow to load.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stanreg._draws.hpd import Interval
from stanreg._errors import ArgumentError, check_integer, check_number, check_prob
from stanreg._probability.statement import Sketch, StatedModel, Statement

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from stanreg._types import Array

_SHAPES = (1e-12, 1e13)
_MOST_TRIALS = 10**12
_MOST_PREDICTED = 10**6


class Bounds(NamedTuple):
    """The ends of an equal-tailed interval."""

    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Beta:
    """What is known of a coin's chance of heads, theta, before or after tossing it.

    Parameters
    ----------
    a, b
        The shapes, from 1e-12 to 1e13. Each head adds one to `a`, and each tail one to `b`.
        `Beta(1, 1)` is flat.

    Examples
    --------
    >>> posterior = Beta(1, 1).update(heads=4, trials=14)
    >>> posterior
    Beta(5, 11)
    >>> posterior.hpd(0.95)
    [Interval(lower=0.1048, upper=0.5329, mode=0.2857, mass=0.95)]
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        for name in ("a", "b"):
            shape = check_number(f"The shape {name}", getattr(self, name), above=0)
            if not _SHAPES[0] <= shape <= _SHAPES[1]:
                raise ArgumentError(
                    f"The shape {name} must be from {_SHAPES[0]:g} to {_SHAPES[1]:g}, not {shape}."
                )
            object.__setattr__(self, name, shape)

    def __repr__(self) -> str:
        return f"Beta({self.a:.15g}, {self.b:.15g})"

    def update(self, heads: int, trials: int) -> Beta:
        """The posterior after seeing `heads` in `trials` tosses."""
        trials = check_integer("trials", trials, 0, _MOST_TRIALS)
        heads = check_integer("heads", heads, 0)
        if heads > trials:
            raise ArgumentError(f"heads ({heads:,}) cannot exceed trials ({trials:,}).")
        return Beta(self.a + heads, self.b + (trials - heads))

    @property
    def mean(self) -> float:
        """The mean of theta, which is the chance that the next toss is a head."""
        return self.a / (self.a + self.b)

    @property
    def mode(self) -> float:
        """The most probable theta. NaN if there is no single one: a flat or U-shaped density."""
        from stanreg._draws import beta

        return beta.mode(self.a, self.b)

    @property
    def sd(self) -> float:
        """The standard deviation of theta."""
        total = self.a + self.b
        return math.sqrt(self.a * self.b / (total + 1)) / total

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`: a float for a number, else an array. It is zero outside [0, 1]."""
        from stanreg._draws import beta

        try:
            points = np.asarray(x).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise ArgumentError(f"x must be a number or numbers, not {x!r:.60}.") from None
        density = beta.pdf(self.a, self.b, points)
        return density if density.ndim else float(density)

    def eti(self, prob: float = 0.95) -> Bounds:
        """The interval (lower, upper) of mass `prob` that leaves equal mass on either side."""
        from stanreg._draws import beta

        return Bounds(*beta.eti(self.a, self.b, check_prob(prob)))

    def hpd(self, prob: float = 0.95) -> list[Interval]:
        """The shortest set of mass `prob`, exactly.

        It has two pieces if the density is U-shaped. If it is flat, all sets of that mass are
        equally short, and the central interval is given.
        """
        from stanreg._draws import beta

        return beta.hpd(self.a, self.b, check_prob(prob))

    def predictive(self, trials: int) -> pd.Series:
        """The probability of each number of heads in `trials` more tosses, up to a million."""
        import pandas as pd

        from stanreg._draws import beta

        trials = check_integer("trials", trials, 0, _MOST_PREDICTED)
        heads = pd.RangeIndex(trials + 1, name="heads")
        return pd.Series(beta.predictive(self.a, self.b, trials), heads, name="probability")

    def bayes_factor(self, prior: Beta, at: float = 0.5) -> float:
        """The evidence for a biased coin against one with theta equal to `at`.

        This is the Savage-Dickey ratio: the prior's density at `at` over this posterior's.

        Parameters
        ----------
        prior
            The distribution that was updated to give this one. It says what "biased" means.
        at
            The value under test, between 0 and 1.

        Returns
        -------
        float
            Above 1 favours bias. Infinity stands for a factor above 1e308.
        """
        from stanreg._draws import beta

        if not isinstance(prior, Beta):
            raise ArgumentError(f"prior must be a Beta, such as Beta(1, 1), not {prior!r}.")
        if self.a < prior.a or self.b < prior.b:
            raise ArgumentError(
                f"No tosses lead from {prior} to {self}. Call posterior.bayes_factor(prior)."
            )
        point = np.array(check_number("at", at))
        if not 0 < point < 1:
            raise ArgumentError(f"at must lie between 0 and 1, as in 0.5, not {at}.")
        log_factor = beta.log_pdf(prior.a, prior.b, point) - beta.log_pdf(self.a, self.b, point)
        with np.errstate(over="ignore"):
            return float(np.exp(log_factor))

    @property
    def model(self) -> StatedModel:
        """The model in ~ notation, with this distribution as its prior."""
        from stanreg._draws import beta

        heads = np.arange(9)
        chances = [math.comb(8, y) * self.mean**y * (1 - self.mean) ** (8 - y) for y in range(9)]
        likelihood = Sketch(heads, np.array(chances), discrete=True)
        x, y = beta.curve(self.a, self.b)
        prior = Sketch(x, np.minimum(y, beta.height(self.a, self.b)))
        return StatedModel(
            (
                Statement("y", "Binomial", ("N", "theta"), likelihood),
                Statement("theta", "Beta", (f"{self.a:.15g}", f"{self.b:.15g}"), prior),
            )
        )

    def plot(self, ax: Axes | None = None, *, prob: float = 0.95) -> Axes:
        """Draw the density, with its HPD set of mass `prob`."""
        from stanreg._plots.coin import plot_beta

        return plot_beta(self.a, self.b, repr(self), check_prob(prob), ax)

    def plot_diagram(self, ax: Axes | None = None) -> Axes:
        """Draw the model as a Kruschke diagram, with this distribution as its prior."""
        from stanreg._plots.diagram import plot_diagram

        return plot_diagram(self.model, ax=ax)


def plot_updating(
    priors: Sequence[Beta] | Mapping[str, Beta],
    heads: Iterable[int] | int,
    trials: Iterable[int] | int,
    *,
    truth: float | None = None,
) -> Array:
    """Compare the posteriors from several priors as the tosses add up.

    Parameters
    ----------
    priors
        Up to 12 priors, in a list or by name.
    heads, trials
        The totals so far, a pair for each panel, up to 36. Zero trials show the priors.
    truth
        The true chance of heads, to be marked.

    Returns
    -------
    array of Axes
        The panels, in a flat array.
    """
    from stanreg._plots.coin import Stage, plot_stages
    from stanreg._plots.style import MOST_PANELS

    starts = _listed(priors.values() if isinstance(priors, Mapping) else priors)
    for prior in starts:
        if not isinstance(prior, Beta):
            raise ArgumentError(f"Each prior must be a Beta, such as Beta(1, 1), not {prior!r}.")
    check_integer("The number of priors", len(starts), 1, 12)
    successes, totals = _listed(heads), _listed(trials)
    if len(successes) != len(totals):
        raise ArgumentError(
            f"heads and trials must be equally long, not {len(successes)} and {len(totals)}."
        )
    check_integer(
        "The number of panels, one for each entry of trials,", len(totals), 1, MOST_PANELS
    )
    if truth is not None and not 0 <= check_number("truth", truth) <= 1:
        raise ArgumentError(f"truth must be a chance, from 0 to 1, not {truth}.")

    stages = []
    for y, n in zip(successes, totals, strict=True):
        posteriors = [prior.update(y, n) for prior in starts]
        stages.append(Stage(y, n, [(each.a, each.b) for each in posteriors]))
    names = [str(name) for name in (priors if isinstance(priors, Mapping) else starts)]
    return plot_stages(names, stages, truth)


def _listed(items: object) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
