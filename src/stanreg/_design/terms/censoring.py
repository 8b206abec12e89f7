"""The conditions that mark censored rows, whose outcome is only a bound."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from stanreg._design.formula import expression
from stanreg._design.table.calendar import Calendars
from stanreg._design.table.columns import row_name
from stanreg._design.table.roles import Roles
from stanreg._design.terms.variable import Variable
from stanreg._errors import ArgumentError, DataError, warn
from stanreg._types import Array

SIDES = {"left_censored": -1, "right_censored": 1}


def condition_sources(roles: Roles, columns: Collection[str]) -> dict[str, str]:
    """By the argument that gave it. A condition is a comparison, or a true-or-false column."""
    sources = {}
    for role, text in ((role, roles.given[role]) for role in SIDES if role in roles.given):
        if text in columns:
            sources[role] = expression.column_expression(text)
        elif re.fullmatch(r"[^=<>!(]+=[^=]+", text):
            raise ArgumentError(f"In {role}, compare with ==, as in {text.replace('=', '==')!r}.")
        else:
            sources[role] = expression.canonical(text, columns)[1]
    return sources


def learn_conditions(
    sources: Mapping[str, str], roles: Roles, frame: pd.DataFrame, calendars: Calendars
) -> dict[str, Variable]:
    conditions = {
        role: Variable.learn(roles.given[role], s, frame, calendars=calendars)
        for role, s in sources.items()
    }
    sides = censored_sides(conditions, frame)
    for role, condition in conditions.items():
        if sides is not None and not (sides == SIDES[role]).any():
            warn(f"{role}={condition.name!r} holds in no row, so it changes nothing.")
    if sides is not None and sides.all():
        raise DataError(
            "Every row is censored, so no outcome is known and there are no events. The "
            "condition must hold in the rows whose outcome is only a bound, and not in those "
            "where the event was seen."
        )
    return conditions


def censored_sides(conditions: Mapping[str, Variable], frame: pd.DataFrame) -> Array | None:
    """For each row, -1 if it is censored on the left, 1 on the right, and otherwise 0."""
    if not conditions:
        return None
    sides = np.zeros(len(frame), dtype=int)
    for role, condition in conditions.items():
        holds = _truth(role, condition, frame)
        if (both := holds & (sides != 0)).any():
            row = row_name(frame.index, int(np.argmax(both)))
            raise DataError(f"left_censored and right_censored both hold in {row}.")
        sides[holds] = SIDES[role]
    return sides


def _truth(role: str, condition: Variable, frame: pd.DataFrame) -> Array:
    values = condition.values(frame)
    if condition.levels or condition.basis or not np.isin(values, (0, 1)).all():
        example = condition.levels[0] if condition.levels else float(np.min(values))
        shown = repr(example) if isinstance(example, str) else f"{example:g}"
        raise DataError(
            f"{role} must be true in the censored rows and false in the others, and "
            f"{condition.name!r} has other values. Write a comparison, such as "
            f'"{condition.name} == {shown}".'
        )
    return values == 1
