"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class Target(StrEnum):
    mean = "mean"
    observation = "observation"


class Groups(StrEnum):
    own = "own"
    new = "new"
    typical = "typical"


class ScaleName(StrEnum):
    formula = "formula"
    natural = "natural"
    link = "link"


File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A CSV, Excel, Parquet, Stata, SPSS, SAS or R file, which may be compressed. Or a "
        "folder of Parquet files, which Dask reads.",
    ),
]
Saved = Annotated[Path, Argument(metavar="FIT", help="A file written by `fit --save`.")]
Output = Annotated[
    Format, Option("--format", help="A table for people, or csv or json for programs.")
]
Prob = Annotated[float, Option(help="The probability inside each interval.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML report.")]
Out = Annotated[Path, Option(help="The folder to write to.")]
Save = Annotated[Path | None, Option(help="Write the fit, for predict, summary and compare.")]
Scheduler = Annotated[
    str | None, Option(help="The address of a Dask scheduler, for a folder of Parquet files.")
]
Whose = Annotated[
    Groups,
    Option(help="Whose group-level effects a row gets: its own group's, a new one's, or none."),
]


@dataclass(frozen=True)
class Reading:
    """The options of `read_table`."""

    sep: Annotated[str | None, Option(help="The separator, if the file leaves it in doubt.")] = None
    decimal: Annotated[
        str | None, Option(help="The decimal mark, if the file leaves it in doubt.")
    ] = None
    encoding: Annotated[str | None, Option(help="The text encoding, such as cp1251.")] = None
    sheet: Annotated[
        str | None,
        Option(
            help="The sheet of a workbook, the file in a zip, or the table in an R or .xpt file."
        ),
    ] = None
    header_row: Annotated[int | None, Option(help="The line that holds the names, from 1.")] = None
    data_row: Annotated[
        int | None, Option(help="The line of the first observation, if units come before it.")
    ] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
    ] = None
    keep_totals: Annotated[
        bool, Option("--keep-totals", help="Read a row that holds the sums or means of others.")
    ] = False


@dataclass(frozen=True)
class About:
    """What a prediction is of."""

    scale: Annotated[
        ScaleName | None,
        Option(
            help="The outcome as the formula has it (the default), with a log undone, or the "
            "linear predictor."
        ),
    ] = None
    quantity: Annotated[
        str | None,
        Option(help="mean (the default), median, survival, or a parameter such as sigma."),
    ] = None
    time: Annotated[
        float | None,
        Option(help="The time to survive beyond, or to restrict the mean of a time to."),
    ] = None

    def given(self) -> dict[str, Any]:
        words = {
            name: str(word).lower() for name, word in vars(self).items() if isinstance(word, str)
        }
        return words | ({} if self.time is None else {"time": self.time})


@dataclass(frozen=True)
class Averaging:
    """Whom an answer is for."""

    by: Annotated[
        list[str] | None, Option(help="A column, for each of whose values there is an answer.")
    ] = None
    at: Annotated[
        list[str] | None,
        Option(
            help="A value for every row, as in age=50. For a column of --by, repeat it, or give "
            "a range and its step: age=20:80:10."
        ),
    ] = None
    within: Annotated[
        list[str] | None,
        Option(help="Like --by, but for the rows that have each value, as they are."),
    ] = None
    over: Annotated[
        str | None,
        Option(
            metavar="[rows|levels|FILE]",
            help="Average over the fitted rows (the default), equally over the categories' "
            "levels, or over a file's rows.",
        ),
    ] = None
    weights: Annotated[str | None, Option(help="That file's column of weights.")] = None
    groups: Annotated[
        Groups | None,
        Option(
            help="For the whole population of groups (new, the default), the fitted ones alone, "
            "or a typical one."
        ),
    ] = None


@dataclass(frozen=True)
class Comparing:
    """What an effect compares."""

    values: Annotated[
        tuple[str, str] | None,
        Option(
            metavar="FROM TO", help="Two values to compare, in place of the slope or all levels."
        ),
    ] = None
    compare: Annotated[
        str | None, Option(help="difference (the default), ratio or odds_ratio.")
    ] = None
    pairs: Annotated[bool, Option("--pairs", help="Compare every pair of levels.")] = False


def with_records(command: Callable[..., None]) -> Callable[..., None]:
    """For Typer, which is given the fields of each argument that is one of the records above."""
    own = inspect.signature(command).parameters
    records: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(record).parameters for name, record in records.items()}

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        made = {name: records[name](*map(given.pop, each)) for name, each in fields.items()}
        command(**given, **made)

    listed = [
        p.replace(kind=p.KEYWORD_ONLY)
        for name in own
        for p in fields.get(name, {name: own[name]}).values()
    ]
    vars(flat)["__signature__"] = inspect.Signature(listed)
    flat.__annotations__ = {each.name: each.annotation for each in listed}
    return flat
