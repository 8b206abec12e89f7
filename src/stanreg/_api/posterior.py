"""Draws from any Stan program, with their summaries and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanreg._design.table.columns import as_numbers
from stanreg._design.table.frames import as_frame
from stanreg._draws import diagnostics, intervals
from stanreg._errors import ArgumentError, DataError, listing, suggestion
from stanreg._post import derived
from stanreg._post.fitted import IMPUTATION
from stanreg._report import display
from stanreg._report.curves import Curves
from stanreg._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Names = str | Sequence[str] | None
_NUMBERING, _LEAST_DRAWS = ("chain", "draw", "iteration"), 4
_MOST_INTERVALS, _MOST_PANELS = 60, 24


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

    @staticmethod
    def from_draws(table: Any) -> "Posterior":
        """Your own draws, as a table or a dict with a column for each parameter.

        A column or an index level `chain` or `.chain` tells the chains apart. Without one, the rows
        are one chain, in order.
        """
        frame = as_frame(table)
        if "chain" in frame.index.names and "chain" not in frame:
            frame = frame.reset_index("chain")
        numbering = [name for name in frame.columns if str(name).lstrip(".").lower() in _NUMBERING]
        chain = next(
            (frame[name] for name in numbering if "chain" in name.lower()),
            pd.Series(0, frame.index),
        )
        frame, (codes, _) = (
            frame.drop(columns=numbering),
            pd.factorize(chain, use_na_sentinel=False),
        )
        if not frame.shape[1] or frame.columns.has_duplicates:
            raise DataError("The draws need a column for each parameter, with a name of its own.")
        sizes = np.bincount(codes, minlength=1)
        if np.ptp(sizes) or sizes[0] < _LEAST_DRAWS:
            raise DataError(
                f"Every chain needs the same number of draws, and at least {_LEAST_DRAWS}. These "
                f"have {listing(sizes.tolist())}."
            )
        values = np.column_stack([as_numbers(column) for _, column in frame.items()])[
            np.argsort(codes, kind="stable")
        ]
        return Posterior(
            tuple(map(str, frame.columns)), 0, values.reshape(len(sizes), sizes[0], -1), {}
        )

    @property
    def draws(self) -> pd.DataFrame:
        """A copy of the draws, indexed by (chain, draw)."""
        return pd.DataFrame(self._flat, self._index, list(self.parameters), copy=True)

    @property
    def diagnostics(self) -> diagnostics.Diagnostics:
        """Whether the draws can be trusted, as `.ok`, with the figures and doubts behind that."""
        doubts = diagnostics.undefined_draws(self.parameters, self._values) + self._doubts()
        return diagnostics.diagnose(self._convergence, self._sampler, doubts, self._of_effects())

    def summary(self, prob: float = 0.95, kind: str = "eti") -> pd.DataFrame:
        """Each parameter's mean, sd, median, interval, R-hat, ESS and Monte Carlo error.

        An HPD set in several pieces is given here by its outer ends. `intervals` has the pieces.
        """
        table = intervals.describe(self._flat, self.parameters, prob, kind)
        table[["r_hat", "ess_bulk", "ess_tail"]] = self._convergence
        errors = diagnostics.monte_carlo_error(self._values)
        if IMPUTATION in self._sampler:  # the tables are a sample too
            means = pd.DataFrame(self._flat).groupby(self._sampler[IMPUTATION].ravel()).mean()
            errors = np.fmax(errors, means.sem().to_numpy())
        return table.assign(mcse=errors)

    def intervals(self, prob: float = 0.95, kind: str = "eti") -> pd.DataFrame:
        """Credible intervals: equal-tailed (`"eti"`), or shortest (`"hpd"`) with a row a piece."""
        return intervals.intervals(self._flat, self.parameters, prob, kind)

    def derive(self, expressions: str | Mapping[str, str]) -> "Posterior":
        """Draws of functions of the parameters: `"exp(x)"`, or `{"name": "a / b", ...}`.

        An expression is written as a term of a formula is, and runs no code. Backticks quote a
        parameter's name.
        """
        named = expressions if isinstance(expressions, Mapping) else {str(expressions): expressions}
        if not named:
            raise ArgumentError("derive needs at least one expression.")
        return self._derived(
            {
                str(n): derived.evaluate(text, self.parameters, self._flat)
                for n, text in named.items()
            }
        )

    def probability(self, condition: str) -> float:
        """The posterior probability of a condition on the parameters, such as `"a > b"`."""
        return derived.probability(condition, self.parameters, self._flat)

    def to_arviz(self) -> Any:
        """The draws as the installed ArviZ takes them."""
        from stanreg._api.arviz import for_installed_arviz, posterior_groups

        return for_installed_arviz(posterior_groups(self.parameters, self._values, self._sampler))

    def plot_intervals(
        self,
        parameters: Names = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
        *,
        standardize: bool = False,
        sort: bool = False,
    ) -> "Axes":
        """Posterior means with equal-tailed intervals, of a fit's slopes unless others are named.

        `standardize` gives a fit's slopes per standard deviation, so that their sizes can be
        compared. `sort` puts the largest mean at the top.
        """
        from stanreg._plots import style
        from stanreg._plots.intervals import plot_intervals

        chosen = self._choose(parameters, self._headline(), _MOST_INTERVALS)
        units = self._standard_units() if standardize else dict.fromkeys(chosen, 1.0)
        if others := [name for name in chosen if name not in units]:
            raise ArgumentError(f"Only slopes can be standardised, and {others[0]!r} is none.")
        draws = np.column_stack([values.ravel() / units[name] for name, values in chosen.items()])
        table = intervals.describe(draws, list(chosen), prob, "eti")
        table = table.sort_values("mean", ascending=False, kind="stable") if sort else table
        label = f"Posterior mean and {100 * prob:g}% credible interval"
        title = "Standardised coefficient" if standardize else self._title
        tables = {"": table.rename(columns={"mean": "estimate"})}
        ax = plot_intervals(tables, title or label, ax, self._null_value)
        notes = [label] if title else []
        if self._title:  # the rows are answers, and no terms
            ax.set_ylabel("")
        if parameters is None and (hidden := len(self._headline()) - len(chosen)):
            notes.append(f"Not shown: the {hidden:,} that are least clearly away from zero")
        if notes:
            style.caption(ax, ". ".join(notes))
        return ax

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

        chosen = self._choose(parameters, self.parameters, _MOST_PANELS)
        return plot_posterior(chosen, prob=prob, ref=ref, rope=rope, ax=ax)

    def plot_trace(self, parameters: Names = None, ax: "Axes | None" = None) -> Any:
        """Each chain's path, with divergences marked."""
        from stanreg._plots.trace import plot_trace

        chosen = self._choose(parameters, self.parameters, _MOST_PANELS)
        return plot_trace(chosen, self._sampler.get("diverging"), ax)

    def __repr__(self) -> str:
        return display.as_text(self._page())

    def _repr_html_(self) -> str:
        return display.as_html(self._page())

    def _page(self, prob: float = 0.95) -> display.Page:
        summary = self.summary(prob)
        table = display.estimates(summary, prob)
        return display.Page([], None, [], table, self._closing(summary, prob))

    def _closing(self, summary: pd.DataFrame, prob: float) -> list[str]:
        chains, draws, _ = self._values.shape
        seed = f", seed {self.seed}" if self._sampler else ""
        run = f"{chains} chain{'s' * (chains > 1)} of {draws:,} draws{seed}."
        return [*display.footnotes(summary, prob), run, str(self.diagnostics)]

    def _derived(
        self,
        named: Mapping[str, Array],
        heading: Sequence[str] = (),
        null_value: float | None = 0,
        curves: Curves | None = None,
    ) -> "Derived":
        """From a value of each name for every draw, in order."""
        values = np.column_stack(list(named.values())).reshape(*self._values.shape[:2], -1)
        shared = self.seed, values.astype(float), self._sampler, self._doubts()
        return Derived(tuple(named), *shared, tuple(heading), null_value, curves)

    @property
    def _title(self) -> str:
        """What the parameters are, if one phrase can say it."""
        return ""

    @property
    def _null_value(self) -> float | None:
        """The value that means no effect, if there is one."""
        return 0

    def _standard_units(self) -> dict[str, float]:
        raise ArgumentError("Only the slopes of a fit can be standardised.")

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

    def _of_effects(self) -> Array | None:
        """The convergence of what was drawn beside the parameters."""
        return None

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
class Derived(Posterior):
    """Draws that follow from another posterior's, and are in doubt whenever those are."""

    _inherited_doubts: tuple[str, ...]
    _heading: tuple[str, ...] = ()  # a title, and then sentences
    _no_effect: float | None = 0
    _curves: Curves | None = None

    def plot_intervals(
        self,
        parameters: Names = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
        *,
        standardize: bool = False,
        sort: bool = False,
    ) -> "Axes":
        """Answers by a number are curves with bands, and those by a few levels are joined points.

        With `parameters` or `sort`, each answer has a row.
        """
        if not self._curves or parameters is not None or standardize or sort:
            return super().plot_intervals(parameters, prob, ax, standardize=standardize, sort=sort)
        summary = intervals.describe(self._flat, self.parameters, prob, "eti")
        return self._curves.drawn(summary, self._title, prob, self._no_effect, ax)

    def _doubts(self) -> tuple[str, ...]:
        return self._inherited_doubts

    @property
    def _title(self) -> str:
        return self._heading[0] if self._heading else ""

    @property
    def _null_value(self) -> float | None:
        return self._no_effect

    def _page(self, prob: float = 0.95) -> display.Page:
        summary, signs = self.summary(prob), None
        if self._heading and self._no_effect is not None:
            above = pd.Series((self._flat > self._no_effect).mean(axis=0), summary.index)
            signs = f"P(>{self._no_effect:g})", above
        table = display.estimates(summary, prob, signs)
        return display.Page(self._heading, None, [], table, self._closing(summary, prob))
