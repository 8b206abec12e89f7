"""The outcome: numbers, or labels in the order that gives them their meaning."""

from dataclasses import replace
from enum import Enum, auto

import pandas as pd

from stanreg import _numerals as numerals
from stanreg._design.formula import expression
from stanreg._design.table.calendar import Calendars
from stanreg._design.table.columns import as_categories
from stanreg._design.terms.variable import (
    Variable,
    bare_column,
    is_declared_category,
    names_its_levels,
)
from stanreg._errors import DataError, listing
from stanreg._text import in_formula
from stanreg._types import Array


class Outcome(Enum):
    """What a family takes. Under NUMBERS, two labels stand for 0 and 1."""

    NUMBERS = auto()
    CATEGORIES = auto()
    ORDERED_CATEGORIES = auto()


def learn_outcome(
    name: str,
    source: str,
    kind: Outcome,
    table: pd.DataFrame,
    frame: pd.DataFrame,
    counts: Array | None,
    calendars: Calendars,
) -> Variable:
    """`table` has the columns as the user gave them."""
    # The points of a declared scale stay, whether or not any row has them.
    tree = expression.parse(source)
    bare = bare_column(tree)
    if bare in calendars:
        raise DataError(
            f"The outcome {name!r} holds dates. Model a length of time, such as "
            f"I({in_formula(bare)} - start), which is in years."
        )
    ordered = bare is not None and getattr(table[bare].dtype, "ordered", False)
    ordinal = kind is Outcome.ORDERED_CATEGORIES and (ordered or names_its_levels(tree))
    if ordinal and not names_its_levels(tree):
        scale = as_categories(table[bare]).categories
        frame = pd.DataFrame({bare: as_categories(frame[bare]).set_categories(scale)})
    outcome = Variable.learn(
        name, source, frame, counts, kind is not Outcome.NUMBERS, ordinal, calendars
    )
    if bare and is_declared_category(tree):
        outcome = replace(outcome, name=bare)  # the list of levels would crowd every label
    if outcome.basis:
        raise DataError(f"The outcome {outcome.name} must be a single column.")
    if not outcome.levels or kind is Outcome.CATEGORIES:
        return outcome
    if kind is Outcome.ORDERED_CATEGORIES:
        return in_order(outcome, table, "ordinal outcome")
    return _with_event_last(outcome, table)


def _with_event_last(outcome: Variable, table: pd.DataFrame) -> Variable:
    # An order that the user chose stays, unless it would turn 0 and 1 round.
    bare, levels = expression.column_of(outcome.tree), outcome.levels or []
    chosen = bare is None or isinstance(table[bare].dtype, pd.CategoricalDtype)
    if chosen and set(levels) not in ({"0", "1"}, {"False", "True"}):
        return outcome
    return replace(outcome, levels=sorted(levels, key=str.casefold))


def in_order(variable: Variable, table: pd.DataFrame, what: str) -> Variable:
    levels, column = variable.levels or [], variable.columns[0]
    if names_its_levels(variable.tree) or getattr(table[column].dtype, "ordered", False):
        return variable
    if set(levels) <= {"False", "True"} or all(map(numerals.is_number, levels)):
        return replace(variable, levels=numerals.sort_levels(levels))
    quoted = in_formula(column)
    raise DataError(
        f"The {what} {variable.name!r} holds the labels {listing(levels)}, and nothing "
        f"says in which order they go. List them from lowest to highest, as in C({quoted}, "
        "levels=['lowest', ..., 'highest']), or make the column an ordered category."
    )
