"""Residuals and structures as they are typed, such as `ar1(time=day, within=mare)`."""

import re
from pathlib import Path
from typing import Any

import stanreg as sr
from stanreg._errors import ArgumentError, check_choice

_CALL = r"\s*(?P<name>[A-Za-z][\w-]*)\s*(?:\((?P<arguments>.*)\))?\s*"
_RESIDUALS: dict[str, Any] = {"ar1": sr.AR1, "unstructured": sr.Unstructured}
_FROM_FILES = {"covariance": sr.Covariance, "neighbours": sr.Neighbours, "neighbors": sr.Neighbours}
_IN_TIME = {"ar1": sr.AR1, "random_walk": sr.RandomWalk, "randomwalk": sr.RandomWalk}


def residuals(text: str | None) -> tuple[Any, list[str]]:
    """With its time, and then the columns of its series."""
    if text is None:
        return None, []
    found = re.fullmatch(_CALL, text)
    columns: dict[str, list[str]] = {"time": [], "within": []}
    for part in filter(str.strip, ((found and found["arguments"]) or "").split(",")):
        key, _, name = part.rpartition("=")
        key = key.strip().lower() or ("within" if columns["time"] else "time")
        columns.setdefault(key, []).append(name.strip(" '\"`"))
    if not found or len(columns) > 2 or len(columns["time"]) != 1:
        raise ArgumentError(
            f"Cannot read --residuals {text!r}. Write ar1(time=day, within=id) or "
            "unstructured(time=visit, within=id)."
        )
    check_choice("kind of residuals", found["name"].lower(), _RESIDUALS)
    stated = _RESIDUALS[found["name"].lower()](columns["time"][0], columns["within"] or None)
    return stated, [*columns["time"], *columns["within"]]


def structure(texts: list[str] | None) -> tuple[dict[str, Any], list[Path]]:
    """With the files that it was read from."""
    structures: dict[str, Any] = {}
    files = []
    for text in texts or []:
        found = re.fullmatch(rf"(?P<factor>[^=]+)={_CALL}", text)
        name = found["name"].lower().replace("-", "_") if found else ""
        file = ((found and found["arguments"]) or "").strip(" '\"")
        if not found or name not in (_FROM_FILES if file else _IN_TIME):
            raise ArgumentError(
                f"Cannot read --structure {text!r}. Write area=neighbours(pairs.csv), "
                "species=covariance(matrix.csv), year=ar1 or year=random_walk."
            )
        if (factor := found["factor"].strip()) in structures:
            raise ArgumentError(f"--structure names {factor!r} twice.")
        if file:
            files.append(Path(file))
        structures[factor] = (
            _FROM_FILES[name](sr.read_table(file, keep_totals=True)) if file else _IN_TIME[name]()
        )
    return structures, files
