"""Draws from any Stan program, with their summaries and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanreg._errors import ArgumentError, suggestion
from stanreg._post import diagnostics, intervals
from stanreg._report import display
from stanreg._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Names = str | Sequence[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Draws from a posterior.

    Attributes
    ----------
    parameters
        The names of the columns of `draws`.
    seed
        The seed that reproduces these draws.
    """

    parameters: tuple[str, ...]
    seed: int
    _values: Array  # chains by draws by parameters
    _sampler: Mapping[str, Array]  # the sampler's statistics by ArviZ's names, chains by draws

    @property
    def draws(self) -> pd.DataFrame:
        """A copy of the draws, indexed by (chain, draw)."""
        return pd.DataFrame(self._flat, self._index, list(self.parameters), copy=True)

    @property
    def diagnostics(self) -> diagnostics.Diagnostics:
        """Whether the draws can be trusted, as `.ok`, with the figures and doubts behind that."""
        doubts = diagnostics.undefined_draws(self.parameters, self._values) + self._doubts()
        return diagnostics.diagnose(self._convergence, self._sampler, doubts)

    def summary(self, prob: float = 0.95, kind: str = "eti") -> pd.DataFrame:
        """Each parameter's mean, sd, median, interval, R-hat, ESS and Monte Carlo error.

        An HPD set in several pieces is given here by its outer ends. `intervals` has the pieces.
        """
        table = intervals.describe(self._flat, self.parameters, prob, kind)
        table[["r_hat", "ess_bulk", "ess_tail"]] = self._convergence
        return table.assign(mcse=diagnostics.monte_carlo_error(self._values))

    def intervals(self, prob: float = 0.95, kind: str = "eti") -> pd.DataFrame:
        """Credible intervals: equal-tailed (`"eti"`), or shortest (`"hpd"`) with a row a piece."""
        return intervals.intervals(self._flat, self.parameters, prob, kind)

    def to_arviz(self) -> Any:
        """The draws as the installed ArviZ takes them."""
        from stanreg._api.arviz import for_installed_arviz, posterior_groups

        return for_installed_arviz(posterior_groups(self.parameters, self._values, self._sampler))

    def plot_intervals(
        self, parameters: Names = None, prob: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """Posterior means with equal-tailed intervals."""
        from stanreg._plots.intervals import plot_intervals

        chosen = self._choose(parameters, self._headline(), 60)
        draws = np.column_stack([values.ravel() for values in chosen.values()])
        table = intervals.describe(draws, list(chosen), prob, "eti")
        label = f"Posterior mean and {100 * prob:g}% credible interval"
        return plot_intervals({"": table.rename(columns={"mean": "estimate"})}, label, ax)

    def plot_posterior(
        self,
        parameters: Names = None,
        prob: float = 0.95,
        ref: float | None = None,
        rope: tuple[float, float] | None = None,
        ax: "Axes | None" = None,
    ) -> Any:
        """Densities with their HPD pieces and modes.

        `ref` is a reference value and `rope` a region of practical equivalence. Each is shown
        with its share of the draws.
        """
        from stanreg._plots.posterior import plot_posterior

        chosen = self._choose(parameters, self.parameters, 24)
        return plot_posterior(chosen, prob=prob, ref=ref, rope=rope, ax=ax)

    def plot_trace(self, parameters: Names = None, ax: "Axes | None" = None) -> Any:
        """Each chain's path, with divergences marked."""
        from stanreg._plots.trace import plot_trace

        chosen = self._choose(parameters, self.parameters, 24)
        return plot_trace(chosen, self._sampler.get("diverging"), ax)

    def __repr__(self) -> str:
        return display.as_text(self._page())

    def _repr_html_(self) -> str:
        return display.as_html(self._page())

    def _page(self, prob: float = 0.95) -> display.Page:
        chains, draws, _ = self._values.shape
        summary, run = self.summary(prob), f"{chains} chains of {draws:,} draws, seed {self.seed}."
        closing = [*display.footnotes(summary, prob), run, str(self.diagnostics)]
        return display.Page([], None, [], display.estimates(summary, prob), closing)

    @property
    def _flat(self) -> Array:
        return self._values.reshape(-1, len(self.parameters))

    @property
    def _index(self) -> pd.MultiIndex:
        levels = [range(size) for size in self._values.shape[:2]]
        return pd.MultiIndex.from_product(levels, names=["chain", "draw"])

    @cached_property
    def _convergence(self) -> Array:
        return diagnostics.convergence(self._values)

    def _doubts(self) -> tuple[str, ...]:
        """Whole sentences on why the draws are unreliable, although the chains may look well."""
        return ()

    def _headline(self) -> Sequence[str]:
        return self.parameters

    def _choose(self, wanted: Names, default: Sequence[str], most: int) -> dict[str, Array]:
        """Chains by draws for each name. `beta` stands for `beta[1]`, `beta[2]` and so on."""
        place = {name: index for index, name in enumerate(self.parameters)}
        if wanted is None:
            names = self._clearest(default, most) if len(default) > most else list(default)
        else:
            names = []
            for name in [wanted] if isinstance(wanted, str) else wanted:
                found = [name] if name in place else [n for n in place if n.startswith(f"{name}[")]
                if not found:
                    raise ArgumentError(
                        f"There is no parameter {name!r}. {suggestion(name, place)}"
                    )
                names += found
        if not names:
            raise ArgumentError("Name at least one parameter to plot.")
        return {name: self._values[:, :, place[name]] for name in names}

    def _clearest(self, names: Sequence[str], most: int) -> list[str]:
        """The few of many that lie the most standard deviations from zero, in their own order."""
        draws = self.draws[list(names)]
        best = set((draws.mean() / draws.std()).abs().fillna(0).nlargest(most).index)
        return [name for name in names if name in best]


@dataclass(frozen=True, eq=False, repr=False)
class PartOfFit(Posterior):
    """Further draws of a fit, which are in doubt whenever the fit's own are."""

    _doubts_of_fit: tuple[str, ...]

    def _doubts(self) -> tuple[str, ...]:
        return self._doubts_of_fit
