"""The commands that ask something of a saved fit."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import stanreg as sr
from stanreg._cli.options import (
    Decimal,
    Encoding,
    File,
    Format,
    Groups,
    HeaderRow,
    KeepTotals,
    OnScale,
    Output,
    Prob,
    Report,
    Saved,
    ScaleName,
    Scheduler,
    Sep,
    Sheet,
    Target,
    Whose,
)
from stanreg._cli.status import UNRELIABLE, finish


class Over(StrEnum):
    rows = "rows"
    levels = "levels"


By = Annotated[
    list[str] | None, Option(help="A column, for each of whose values there is an answer.")
]
At = Annotated[
    list[str] | None,
    Option(
        help="A value for every row, as in age=50. For a column of --by, repeat it for several."
    ),
]
Within = Annotated[
    list[str] | None, Option(help="Like --by, but for the rows that have each value, as they are.")
]
Time = Annotated[
    float | None,
    Option(help="Restrict the mean of a time to this. By default, to the end of follow-up."),
]
Population = Annotated[
    Groups,
    Option(help="For the whole population of groups, the fitted ones alone, or a typical one."),
]
AverageOver = Annotated[
    Over, Option(help="Average over the fitted rows, or equally over the categories' levels.")
]


def predict(
    saved: Saved,
    file: File,
    kind: Annotated[
        Target, Option(help="What the interval is for: the mean, or a new observation.")
    ] = Target.mean,
    groups: Whose = Groups.own,
    scale: OnScale = ScaleName.formula,
    prob: Prob = 0.95,
    output: Output = Format.table,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    keep_totals: KeepTotals = False,
    scheduler: Scheduler = None,
) -> None:
    """Predict each row of a file from a saved fit. Rows count from 1, below the header.

    \b
    Example:
      stanreg predict m.nc new.csv --kind observation --format csv > predictions.csv
    """
    from stanreg._cli import inputs, outputs

    result = sr.load(saved)
    with inputs.cluster(file, scheduler):
        data = inputs.table(
            file, sep, decimal, encoding, sheet, header_row, keep_totals, result.levels
        )
        table = result.predict(data, kind.value, prob, groups=groups.value, scale=scale.value)
        outputs.print_predictions(result, table, output)
    finish(result)


def summary(
    saved: Saved,
    group: Annotated[
        str | None, Option(help="Show the effects of this grouping factor's levels instead.")
    ] = None,
    prob: Prob = 0.95,
    output: Output = Format.table,
    report: Report = None,
) -> None:
    """Show a saved fit.

    \b
    Examples:
      stanreg summary m.nc --prob 0.9 --format csv
      stanreg summary m.nc --group school
    """
    from stanreg._cli import inputs, outputs

    inputs.check_outputs(saved, prob, report)
    result = sr.load(saved)
    effects = None if group is None else result.group_effects(group)
    if report:
        result.report(report)
    if effects is None:
        outputs.print_fit(result, output, prob)
    else:
        outputs.print_effects(result, effects, output, prob)
    finish(result)


def effects(
    saved: Saved,
    predictor: Annotated[
        str | None, Argument(metavar="[PREDICTOR]", help="A column. Left out, every predictor.")
    ] = None,
    values: Annotated[
        tuple[str, str] | None,
        Option(
            metavar="FROM TO", help="Two values to compare, in place of the slope or all levels."
        ),
    ] = None,
    by: By = None,
    at: At = None,
    over: AverageOver = Over.rows,
    within: Within = None,
    time: Time = None,
    compare: Annotated[str, Option(help="difference, ratio or odds_ratio.")] = "difference",
    pairs: Annotated[bool, Option("--pairs", help="Compare every pair of levels.")] = False,
    groups: Population = Groups.new,
    scale: OnScale = ScaleName.formula,
    prob: Prob = 0.95,
    output: Output = Format.table,
) -> None:
    """Show how much the expected outcome changes with each predictor, on average.

    \b
    Examples:
      stanreg effects m.nc
      stanreg effects m.nc treatment --by sex --compare ratio
      stanreg effects m.nc age --values 40 60
    """
    from stanreg._cli import outputs, settings

    result = sr.load(saved)
    name = None if predictor is None else settings.column(result, predictor)
    found = result.effects(
        name,
        values and [settings.value(result, name, text) for text in values],
        *settings.by_and_at(result, by, at),
        over.value,
        compare.lower().replace("-", "_"),
        pairs,
        groups=groups.value,
        scale=scale.value,
        time=time,
        within=[settings.column(result, each) for each in within or []],
    )
    outputs.print_answers(found, output, prob)
    finish(result)


def means(
    saved: Saved,
    columns: Annotated[
        list[str] | None, Argument(metavar="[COLUMN]...", help="The same as --by.")
    ] = None,
    by: By = None,
    at: At = None,
    over: AverageOver = Over.rows,
    within: Within = None,
    time: Time = None,
    groups: Population = Groups.new,
    scale: OnScale = ScaleName.formula,
    prob: Prob = 0.95,
    output: Output = Format.table,
) -> None:
    """Show the expected outcome for each value of some columns, averaged over the others.

    \b
    Examples:
      stanreg means m.nc --by wool --by tension
      stanreg means m.nc --by age --at age=40 --at age=60
    """
    from stanreg._cli import outputs, settings

    result = sr.load(saved)
    where = settings.by_and_at(result, [*(columns or []), *(by or [])], at)
    found = result.means(
        *where,
        over.value,
        groups=groups.value,
        scale=scale.value,
        time=time,
        within=[settings.column(result, each) for each in within or []],
    )
    outputs.print_answers(found, output, prob)
    finish(result)


def check(saved: Saved, output: Output = Format.table) -> None:
    """Say in words whether the model suits its data.

    A failed check is a finding, and leaves the exit status at 0. With --format csv or json, the
    column ok has the verdicts.

    \b
    Example:
      stanreg check m.nc
    """
    from stanreg._cli import outputs

    result = sr.load(saved)
    outputs.print_findings(result.check(), output)
    finish(result)


def compare(
    saved: Annotated[list[Path], Argument(metavar="FIT...", help="Files written by `fit --save`.")],
    kfold: Annotated[
        int | None, Option(help="Refit this many times, in place of leaving out single rows.")
    ] = None,
    by: Annotated[str | None, Option(help="Leave out whole levels of this column.")] = None,
    output: Output = Format.table,
) -> None:
    """Rank saved fits of the same rows by cross-validation.

    \b
    Example:
      stanreg compare weak.nc ridge.nc
    """
    from stanreg._cli import outputs

    fits = {str(path): sr.load(path) for path in saved}
    folds = kfold if kfold is not None else 10 if by else None
    table = sr.compare({n: f if folds is None else f.kfold(folds, by) for n, f in fits.items()})
    outputs.print_table(table.round(1) if output == Format.table else table, output)
    raise typer.Exit(0 if all(each.diagnostics.ok for each in fits.values()) else UNRELIABLE)
