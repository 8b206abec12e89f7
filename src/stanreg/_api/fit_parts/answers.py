"""What a fit says of its predictors, in the outcome's own terms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stanreg._api.fit_parts.base import FitBase, Values
from stanreg._api.posterior import Derived, Names, Posterior
from stanreg._post import marginal
from stanreg._post.groups import effect_names, factor_named
from stanreg._post.question import Question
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
        within: Names = None,
        groups: str = "new",
        scale: str = "formula",
        time: float | None = None,
    ) -> Posterior:
        """The expected outcome for each value of `by`, averaged over the other predictors.

        The results are named like `wool=A`, or `wool=A, tension=L`.

        Parameters
        ----------
        by
            A column, or a list of them. A number with more than twelve values is taken at its
            quartiles, unless `at` lists others. Every row is given each value in turn. A grouping
            factor, unless it is a predictor too, is taken as in `within`.
        at
            Values that every row is given, as in `{"age": 50}`. A column of `by` may have a list.
        over
            `"rows"` gives every fitted row the value, and averages with the rows' weights.
            `"levels"` weighs the levels of the other categories equally, with numbers at their
            means, as R's emmeans does.
        within
            Like `by`, but each answer is for the rows that have the value, as they are.
        groups
            By default the answer is for the whole population of groups. With `"own"` it is for the
            fitted groups alone, and with `"typical"` for effects of zero. A factor that `by`,
            `within` or `at` names always keeps its own effects.
        scale
            As in `predict`.
        time
            For a time, the mean is that of min(y, time). If it is censored on the right, the
            default is the largest outcome that was seen. `inf` extrapolates beyond that.
        """
        question = Question.of(
            self._fitted, by, at, over, within=within, groups=groups, scale=scale, time=time
        )
        return self._derived(marginal.means(question), answers.heading_of_means(question), None)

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
        within: Names = None,
        groups: str = "new",
        scale: str = "formula",
        time: float | None = None,
    ) -> Posterior:
        """How much the expected outcome changes with a predictor, on average over the rows.

        A number gets its average slope, named like `x`. A category gets each level against its
        reference, named like `g: b vs a`.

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
        at, over, within, groups, scale, time
            As in `means`.
        """
        question = Question.of(
            self._fitted, by, at, over, within=within, groups=groups, scale=scale, time=time
        )
        found = marginal.effects(question, predictor, values, compare, pairs)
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
        question = Question.of(self._fitted, **options)
        found = marginal.effects(question, None, None, compare, pairs, slopes=False)
        return self._as_effects(found, question, compare).plot_intervals(None, prob, ax)

    def group_effects(self, group: str | None = None) -> Posterior:
        """Each level's deviations from the population terms, named like `Intercept[level]`.

        `group` is a grouping factor, such as `"school"` or `"school:class"`. It may be left out if
        there is only one.
        """
        block = factor_named(self._model, group)
        values = self._fitted.draws[block.name].reshape(*self._values.shape[:2], -1)
        return Derived(tuple(effect_names(block)), self.seed, values, self._sampler, self._doubts())

    def _as_effects(self, found: dict[str, Array], question: Question, compare: str) -> Derived:
        opening = answers.heading_of_effects(question, compare, found)
        return self._derived(found, opening, 0 if compare == "difference" else 1)
