"""Columns and their values as they are typed on the command line, such as `--at age=50`."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from stanreg._api.fit import Fit
from stanreg._cli import inputs
from stanreg._cli.options import Averaging, Comparing, Reading
from stanreg._dates import is_date
from stanreg._errors import ArgumentError
from stanreg._post.effects.question import check_count
from stanreg._report.curves import POINTS_OF_A_CURVE


def averaged(fit: Fit, averaging: Averaging, reading: Reading) -> dict[str, Any]:
    """Those arguments of `means` that were given."""
    given: dict[str, Any] = {
        "by": [column(fit, name) for name in averaging.by or []],
        "within": [column(fit, name) for name in averaging.within or []],
        "at": _at(fit, averaging.at or []),
        "over": averaging.over and averaging.over.lower(),
        "weights": averaging.weights,
        "groups": averaging.groups and averaging.groups.value,
    }
    given = {name: each for name, each in given.items() if each}
    if averaging.over and given["over"] not in ("rows", "levels"):
        given["over"] = inputs.table(Path(averaging.over), reading, fit.levels)
    return given


def compared(fit: Fit, predictor: str | None, comparing: Comparing) -> dict[str, Any]:
    """Those arguments of `effects` that were given."""
    names = [column(fit, name) for name in (predictor or "").split(":")]
    given = {
        "predictor": ":".join(names),
        "values": [value(fit, names[0], text) for text in comparing.values or ()],
        "compare": (comparing.compare or "").lower().replace("-", "_"),
        "pairs": comparing.pairs,
    }
    return {name: each for name, each in given.items() if each}


def named(expressions: list[str]) -> dict[str, str]:
    parts = [
        re.fullmatch(r"\s*(?:([\w ]+?)\s*=(?!=))?\s*(.*)", text, re.DOTALL) for text in expressions
    ]
    return {found[1] or found[2]: found[2] for found in parts if found}


def _at(fit: Fit, texts: list[str]) -> dict[str, Any]:
    """A column that is named several times, or given a range, gets a list of values."""
    listed: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, typed = text.partition("=")
        if not equals:
            raise ArgumentError(f"--at takes a column and its value, as in age=50, not {text!r}.")
        name = column(fit, name.strip())
        listed.setdefault(name, []).extend(_values(fit, name, typed.strip()))
    return {name: each if len(each) > 1 else each[0] for name, each in listed.items()}


def _values(fit: Fit, name: str, text: str) -> list[Any]:
    known = fit._model.design.columns.get(name)
    if known is None or known.text or ":" not in text or is_date(text):
        return [value(fit, name, text)]
    if known.calendar:
        ends = [value(fit, name, part) for part in text.split(":")]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise ArgumentError(
                f"A range of dates is FROM:TO, as in 2023-01:2024-06, not {text!r}."
            )
        return known.calendar.grid(ends[0], ends[1], POINTS_OF_A_CURVE).tolist()
    first, last, *step = (value(fit, name, part) for part in text.split(":", 2))
    size = step[0] if step else (last - first) / (POINTS_OF_A_CURVE - 1)
    if not (first < last and 0 < size <= last - first < np.inf):
        raise ArgumentError(f"A range is FROM:TO or FROM:TO:STEP, as in 20:80:10, not {text!r}.")
    check_count(count := int((last - first) / size + 1e-9) + 1)
    return [first + size * k for k in range(count)]


def column(fit: Fit, name: str) -> str:
    """As the fit spells it, if only the case differs."""
    known = fit._model.design.columns
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def value(fit: Fit, name: str | None, text: str) -> Any:
    known = fit._model.design.columns.get(name or "")
    if known is None or known.text:
        return text
    if known.calendar:
        return known.calendar.read(str(name), text)
    if known.true_false and text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)
    except ValueError:
        raise ArgumentError(f"{name!r} holds numbers, and {text!r} is none.") from None
