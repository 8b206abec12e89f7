"""What a fit says of rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from stanreg._api.fit_parts.base import FitBase, Values
from stanreg._errors import check_prob
from stanreg._model.draws import evenly_spaced
from stanreg._partitions import is_partitioned, map_rows
from stanreg._post import lines, prediction
from stanreg._post.groups import Grouping
from stanreg._post.scales import Scale
from stanreg._types import Array

_COLUMNS = ("mean", "lower", "upper")


class Predictions(FitBase):
    def predict(
        self,
        new: Any = None,
        kind: str = "mean",
        prob: float = 0.95,
        *,
        groups: str = "own",
        scale: str = "formula",
    ) -> Any:
        """Each row's expected outcome, with an interval.

        For an ordinal or categorical outcome the result is each category's probability, indexed by
        (row, category).

        Parameters
        ----------
        new
            A table with the predictors. It defaults to the rows that were fitted. A row with a gap
            gives NaN. A Dask DataFrame gives one too, in which each category has its own columns.
        kind
            What the interval is for: the `"mean"`, or a new `"observation"`.
        groups
            Which group-level effects a row gets. With `"own"` they are its level's, and an unseen
            level's are drawn from the population, once for all its rows. With `"new"` every row is
            from a new group, and with `"typical"` the effects are zero. Only `"own"` needs the
            grouping columns.
        scale
            `"formula"` is the outcome as the formula writes it. `"natural"` undoes a transform, so
            that a fit of `log(y)` gives the mean of `y`, the noise included. `"link"` is the linear
            predictor.
        """
        if is_partitioned(table := self._partitioned if new is None else new):
            return self._predict_partitions(table, kind, prob, groups=groups, scale=scale)
        grouping, on_scale = Grouping(groups, self.seed), self._scale(scale)
        noise = kind == "observation" or on_scale.needs_sigma
        frame = self._rows(new, noise=noise, grouping=grouping)
        values = prediction.predict(on_scale, frame, kind, check_prob(prob), grouping)
        categories = on_scale.categories
        index = _by_category(frame.index, categories) if categories else frame.index
        return pd.DataFrame(values.reshape(-1, 3), index, list(_COLUMNS))

    def predict_draws(
        self,
        new: Any = None,
        kind: str = "mean",
        seed: int | None = None,
        *,
        groups: str = "own",
        scale: str = "formula",
    ) -> Array:
        """Draws by rows of the expected outcome, or of a new `"observation"`.

        `groups` and `scale` are as in `predict`. With `groups="new"`, the rows' groups are
        independent of each other.

        For an ordinal or categorical outcome, the mean has a third axis: each category's
        probability. An observation is a position in `categories`, or the category itself if they
        are numbers.
        """
        rng, on_scale = self._fitted.rng(seed), self._scale(scale)
        grouping = Grouping(groups, self.seed, rng)
        noise = kind == "observation" or on_scale.needs_sigma
        frame = self._rows(new, noise=noise, grouping=grouping)
        values = prediction.predict_draws(on_scale, frame, kind, rng, grouping)
        return values if kind == "mean" else prediction.as_recorded(self._model, values)

    def lines(
        self,
        predictor: str,
        grid: Any = None,
        n: int | None = None,
        *,
        at: Values = None,
        scale: str = "formula",
    ) -> pd.DataFrame:
        """The expected outcome along one predictor: a row per draw, a column per grid value.

        Other predictors stay at their value in `at`, or else their mean or commonest level. `grid`
        defaults to the predictor's range or levels, and `n` keeps that many evenly spaced draws.
        The lines are the typical group's, unless `at` names a level of a grouping column. `scale`
        is as in `predict`.
        """
        kept = slice(None) if n is None else evenly_spaced(len(self._flat), n)
        curves = lines.lines(self._fitted, predictor, grid, at or {}, kept, scale)
        return curves.set_axis(self._index[kept])

    def prior_predictive(
        self, new: Any = None, draws: int = 1000, seed: int | None = None
    ) -> Array:
        """Draws by rows of the outcomes that the priors alone expect."""
        frame = self._rows(new, noise=True)
        return prediction.prior_predictive(self._model, frame, draws, self._fitted.rng(seed))

    def log_likelihood(self, new: Any = None, *, groups: str = "own") -> Array:
        """Draws by rows of the log density of one observation, however many the row counts as.

        `groups` is as in `predict`.
        """
        grouping = Grouping(groups, self.seed)
        frame = self._rows(new, outcome=True, noise=True, grouping=grouping)
        return prediction.log_likelihood(self._model, self._fitted.draws, frame, grouping)

    def _predict_partitions(self, table: Any, kind: str, prob: float, **options: str) -> Any:
        """Dask has no index of two levels, so a row's categories stand side by side."""
        alone = replace(self, _fitted=replace(self._fitted, frame=None), _partitioned=None)
        columns = list(_COLUMNS)
        if categories := self._scale(options["scale"]).categories:
            columns = [f"{name}[{category}]" for category in categories for name in _COLUMNS]

        def of_partition(part: pd.DataFrame) -> pd.DataFrame:
            values = alone.predict(part, kind, prob, **options).to_numpy()
            return pd.DataFrame(values.reshape(len(part), len(columns)), part.index, columns)

        return map_rows(table, of_partition)

    def _scale(self, name: str) -> Scale:
        return Scale(self._model, self._fitted.draws, name)


def _by_category(rows: pd.Index, categories: Sequence[str]) -> pd.MultiIndex:
    repeated = rows.repeat(len(categories))
    levels = [repeated.get_level_values(level) for level in range(rows.nlevels)]
    names = [rows.name or "row"] if rows.nlevels == 1 else list(rows.names)
    category = pd.CategoricalIndex(list(categories) * len(rows), categories)
    return pd.MultiIndex.from_arrays([*levels, category], names=[*names, "category"])
