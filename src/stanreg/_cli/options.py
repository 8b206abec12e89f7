"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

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
Sep = Annotated[str | None, Option(help="The separator, if the file leaves it in doubt.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, if the file leaves it in doubt.")]
Encoding = Annotated[str | None, Option(help="The text encoding, such as cp1251.")]
Sheet = Annotated[
    str | None,
    Option(help="The sheet of a workbook, the file in a zip, or the table in an R or .xpt file."),
]
HeaderRow = Annotated[int | None, Option(help="The line that holds the names, from 1.")]
Scheduler = Annotated[
    str | None, Option(help="The address of a Dask scheduler, for a folder of Parquet files.")
]
KeepTotals = Annotated[
    bool, Option("--keep-totals", help="Read a row that holds the sums or means of others.")
]
Whose = Annotated[
    Groups,
    Option(help="Whose group-level effects a row gets: its own group's, a new one's, or none."),
]
OnScale = Annotated[
    ScaleName,
    Option(help="The outcome as the formula has it, with a log undone, or the linear predictor."),
]
