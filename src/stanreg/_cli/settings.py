"""Columns and their values as they are typed on the command line, such as `--at age=50`."""

from typing import Any

from stanreg._api.fit import Fit
from stanreg._errors import ArgumentError


def by_and_at(
    fit: Fit, by: list[str] | None, at: list[str] | None
) -> tuple[list[str], dict[str, Any]]:
    """A column that `at` names several times gets a list of values."""
    listed: dict[str, list[Any]] = {}
    for text in at or []:
        name, equals, typed = text.partition("=")
        if not equals:
            raise ArgumentError(f"--at takes a column and its value, as in age=50, not {text!r}.")
        name = column(fit, name.strip())
        listed.setdefault(name, []).append(value(fit, name, typed.strip()))
    values = {name: each if len(each) > 1 else each[0] for name, each in listed.items()}
    return [column(fit, name) for name in by or []], values


def column(fit: Fit, name: str) -> str:
    """As the fit spells it, if only the case differs."""
    known = fit._model.design.columns
    alike = [each for each in known if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def value(fit: Fit, name: str | None, text: str) -> Any:
    known = fit._model.design.columns.get(name or "")
    if known is None or known.text:
        return text
    if known.true_false and text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)
    except ValueError:
        raise ArgumentError(f"{name!r} holds numbers, and {text!r} is none.") from None
