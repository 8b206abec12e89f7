"""What a fit says of its predictors, in the outcome's own terms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stanreg._api.fit_parts.base import FitBase, Values
from stanreg._api.posterior import Derived, Names, Posterior
from stanreg._post import marginal
from stanreg._post.groups import effect_names, factor_named
from stanreg._report import answers
from stanreg._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Answers(FitBase):
    def means(
        self,
        by: Names = None,
        at: Values = None,
        over: str = "rows",
        *,
        groups: str = "own",
        scale: str = "formula",
    ) -> Posterior:
        """The expected outcome for each value of `by`, averaged over the other predictors.

        The results are named like `wool=A`, or `wool=A, tension=L`.

        Parameters
        ----------
        by
            A column, or a list of them. A number with more than twelve values is taken at its
            quartiles, unless `at` lists others.
        at
            Values that every row is given, as in `{"age": 50}`. A column of `by` may have a list.
        over
            `"rows"` gives every fitted row the value, and averages with the rows' weights.
            `"levels"` weighs the levels of the other categories equally, with numbers at their
            means, as R's emmeans does.
        groups, scale
            As in `predict`.
        """
        question = marginal.Question.of(by, at, over, scale, groups)
        opening = answers.heading_of_means(self._model, question)
        return self._derived(marginal.means(self._fitted, question), opening, None)

    def effects(
        self,
        predictor: Names = None,
        values: Sequence[Any] | None = None,
        by: Names = None,
        at: Values = None,
        over: str = "rows",
        compare: str = "difference",
        pairs: bool = False,
        *,
        groups: str = "own",
        scale: str = "formula",
    ) -> Posterior:
        """How much the expected outcome changes with a predictor, on average over the rows.

        A number gets its average slope, named like `x`. A category gets each level against the
        first, named like `g: b vs a`.

        Parameters
        ----------
        predictor
            A column, or a list of them. Left out, every predictor is taken in turn.
        values
            Values to compare in place of the slope or of all levels. `(a, b)` gives `x: b vs a`.
        by
            Other columns, for each of whose values the effect is given: `x | g=a`.
        compare
            `"difference"`, `"ratio"` or `"odds_ratio"`, of the averages.
        pairs
            Whether to compare every pair of levels.
        at, over, groups, scale
            As in `means`.
        """
        question = marginal.Question.of(by, at, over, scale, groups)
        found = marginal.effects(self._fitted, predictor, values, question, compare, pairs)
        return self._as_effects(found, question, compare)

    def plot_effects(
        self,
        predictor: str | None = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """The results of `effects`, which takes the `options`, with their intervals.

        Without a `predictor`, a number goes from its lower to its upper quartile, so that all the
        effects are in the outcome's units and can share the axis.
        """
        if predictor is not None:
            return self.effects(predictor, **options).plot_intervals(None, prob, ax)
        compare, pairs = options.pop("compare", "difference"), options.pop("pairs", False)
        question = marginal.Question.of(**options)
        found = marginal.effects(self._fitted, None, None, question, compare, pairs, slopes=False)
        return self._as_effects(found, question, compare).plot_intervals(None, prob, ax)

    def group_effects(self, group: str | None = None) -> Posterior:
        """Each level's deviations from the population terms, named like `Intercept[level]`.

        `group` is a grouping factor, such as `"school"` or `"school:class"`. It may be left out if
        there is only one.
        """
        block = factor_named(self._model, group)
        values = self._fitted.draws[block.name].reshape(*self._values.shape[:2], -1)
        return Derived(tuple(effect_names(block)), self.seed, values, self._sampler, self._doubts())

    def _as_effects(
        self, found: dict[str, Array], question: marginal.Question, compare: str
    ) -> Derived:
        opening = answers.heading_of_effects(self._model, question, compare, found)
        return self._derived(found, opening, 0 if compare == "difference" else 1)
