"""Command-line words as the API's arguments."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

import stanreg as sr
from stanreg._errors import ArgumentError, check_prob


def table(
    file: Path,
    sep: str | None,
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
    header_row: int | None,
) -> pd.DataFrame:
    """The file's table, with rows counted from 1 as people count them."""
    data = sr.read_table(
        file, sep=sep, decimal=decimal, encoding=encoding, sheet=sheet, header_row=header_row
    )
    return data.set_axis(pd.RangeIndex(1, len(data) + 1, name="row"))


def family(name: str, trials: str | None) -> Any:
    name = name.lower().replace("-", "_")
    if trials is not None and name != sr.Binomial.name:
        raise ArgumentError("--trials goes with --family binomial.")
    return name if trials is None else sr.Binomial(trials)


def prior(name: str, chosen: list[str] | None) -> Any:
    if not chosen:
        return name.lower()
    if name.lower() != "weak":
        raise ArgumentError("--prior-for leaves the other coefficients weak, so omit --prior.")
    priors = {}
    for text in chosen:
        found = re.fullmatch(r"(.+)=\s*(normal|t|student_?t)\s*\((.*)\)\s*", text, re.IGNORECASE)
        try:
            if not found:
                raise ValueError
            kind = sr.Normal if found[2].lower() == "normal" else sr.StudentT
            priors[found[1].strip()] = kind(*map(float, found[3].split(",")))
        except (TypeError, ValueError):
            raise ArgumentError(
                f"Cannot read the prior {text!r}. Write x=normal(mean, sd) or "
                "x=t(df, centre, scale), with a spread above zero."
            ) from None
    return priors


def check_outputs(source: Path, prob: float, *outputs: Path | None) -> None:
    """Find what would fail or overwrite the input now, before the time is spent."""
    check_prob(prob)
    taken = [source.expanduser().resolve()]
    for output in filter(None, outputs):
        path = output.expanduser().resolve()
        if path in taken or (path.exists() and taken[0].exists() and path.samefile(taken[0])):
            raise ArgumentError(f"{output} is named twice, and would be overwritten.")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise ArgumentError(
                f"Cannot write {output}. Name a file in a folder that you can write to."
            )
        taken.append(path)
