"""Whether some answers make curves or an interaction plot, and their figure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from stanreg._design.table.calendar import Calendar
from stanreg._post.effects.question import Question
from stanreg._post.predict.values import is_discrete, shown

_MOST_LEVELS, _MOST_SERIES = 12, 8
POINTS_OF_A_CURVE = 25


@dataclass(frozen=True, eq=False)
class Curves:
    places: pd.DataFrame  # by answer, its `x` and its `series`
    is_number: bool
    axis: str
    series: str  # what tells those apart
    effect: str  # that all are of, if there is one
    calendar: Calendar | None  # of the axis

    @classmethod
    def of(cls, question: Question, names: Mapping[str, Any]) -> "Curves | None":
        """The axis is a number in `by`, or else the first of its predictors."""
        fitted, layout = (
            question.fitted,
            {name: question.layout.get(name, ("", {})) for name in names},
        )
        design = fitted.model.design
        made_up = design.outcomes and design.outcomes.column
        known = [
            name
            for name in question.by
            if name in design.predictors + design.offset_columns and name != made_up
        ]
        numbers = [name for name in known if not is_discrete(fitted, name)]
        if not (axis := next(iter(numbers + known), None)):
            return None
        effects = {effect for effect, _ in layout.values()}
        others = [column for column in next(iter(layout.values()))[1] if column != axis]

        def place(effect: str, values: Mapping[str, Any]) -> tuple[Any, str]:
            labels = [effect] * (len(effects) > 1) + [
                shown(fitted, name, values[name]) for name in others
            ]
            return values[axis] if numbers else shown(fitted, axis, values[axis]), ", ".join(labels)

        places = pd.DataFrame(
            [place(*each) for each in layout.values()], list(layout), ["x", "series"]
        )
        n_levels, n_series = places.nunique()
        if n_levels < 2 or n_series > _MOST_SERIES or (n_levels > _MOST_LEVELS and not numbers):
            return None
        return cls(
            places,
            bool(numbers),
            axis,
            ", ".join(others),
            effects.pop() if len(effects) == 1 else "",
            design.calendars.get(axis),
        )

    def drawn(
        self,
        summary: pd.DataFrame,
        title: str,
        prob: float,
        no_effect: float | None,
        ax: Any = None,
    ) -> Any:
        from stanreg._plots.curves import plot_curves
        from stanreg._plots.ticks import mark

        is_slope = ": " not in self.effect.partition(" | ")[0]
        title += f", for {'each unit of ' * is_slope}{self.effect}" if self.effect else ""
        note = f"Posterior means and {100 * prob:g}% credible intervals"
        ax = plot_curves(
            self.places.join(summary),
            self.is_number,
            (self.axis, title, self.series),
            note,
            no_effect,
            ax,
        )
        if self.is_number:
            mark(ax.xaxis, self.calendar)
        return ax


def along_a_grid(question: Question) -> Question:
    """The first number in `by` whose values are not given gets enough of them for a curve."""
    fitted, design = question.fitted, question.fitted.model.design
    for name in (name for name in question.by if name not in [*question.at, *question.within]):
        if not is_discrete(fitted, name):
            grid = design.columns[name].grid(POINTS_OF_A_CURVE)
            return replace(question, at={**question.at, name: grid})
    return question
