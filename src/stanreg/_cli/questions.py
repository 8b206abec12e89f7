"""The commands that ask something of a saved fit."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import stanreg as sr
from stanreg._cli.options import (
    About,
    Averaging,
    Comparing,
    File,
    Format,
    Groups,
    Output,
    Prob,
    Reading,
    Report,
    Saved,
    Scheduler,
    Target,
    Whose,
)
from stanreg._cli.status import UNRELIABLE, UNSUITED, finish


def predict(
    saved: Saved,
    file: File,
    kind: Annotated[
        Target, Option(help="What the interval is for: the mean, or a new observation.")
    ] = Target.mean,
    groups: Whose = Groups.own,
    prob: Prob = 0.95,
    output: Output = Format.table,
    scheduler: Scheduler = None,
    *,
    about: About,
    reading: Reading,
) -> None:
    """Predict each row of a file from a saved fit. Rows count from 1, below the header.

    \b
    Example:
      stanreg predict m.nc new.csv --kind observation --format csv > predictions.csv
    """
    from stanreg._cli import inputs, outputs

    result = sr.load(saved)
    with inputs.cluster(file, scheduler):
        data = inputs.table(file, reading, result.levels)
        table = result.predict(data, kind.value, prob, groups=groups.value, **about.given())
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
        str | None,
        Argument(
            metavar="[PREDICTOR]",
            help="A column, or a:b for differences of differences. Left out, every predictor.",
        ),
    ] = None,
    *,
    comparing: Comparing,
    averaging: Averaging,
    about: About,
    reading: Reading,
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
    found = result.effects(
        **settings.compared(result, predictor, comparing),
        **settings.averaged(result, averaging, reading),
        **about.given(),
    )
    outputs.print_answers(found, output, prob)
    finish(result)


def means(
    saved: Saved,
    columns: Annotated[
        list[str] | None, Argument(metavar="[COLUMN]...", help="The same as --by.")
    ] = None,
    *,
    averaging: Averaging,
    about: About,
    reading: Reading,
    prob: Prob = 0.95,
    output: Output = Format.table,
) -> None:
    """Show the expected outcome for each value of some columns, averaged over the others.

    \b
    Examples:
      stanreg means m.nc --by wool --by tension
      stanreg means m.nc --by age --at age=20:80:10
      stanreg means m.nc --within state --over census.csv --weights people
    """
    from stanreg._cli import outputs, settings

    result = sr.load(saved)
    averaging = replace(averaging, by=[*(columns or []), *(averaging.by or [])])
    found = result.means(**settings.averaged(result, averaging, reading), **about.given())
    outputs.print_answers(found, output, prob)
    finish(result)


def derive(
    saved: Saved,
    expressions: Annotated[
        list[str],
        Argument(
            metavar="EXPRESSION...", help="Of the parameters, with a name before it if you like."
        ),
    ],
    prob: Prob = 0.95,
    output: Output = Format.table,
) -> None:
    """Show functions of the parameters. The mean of a condition is its probability.

    \b
    Example:
      stanreg derive m.nc "exp(dose)" "peak = -a / (2 * b)" "a > b"
    """
    from stanreg._cli import outputs, settings

    result = sr.load(saved)
    outputs.print_answers(result.derive(settings.named(expressions)), output, prob)
    finish(result)


def select(
    saved: Saved,
    keep: Annotated[list[str] | None, Option(help="A term that stays in any case.")] = None,
    prob: Prob = 0.95,
    output: Output = Format.table,
) -> None:
    """Find the fewest terms that predict as well as the whole fit.

    \b
    Example:
      stanreg select m.nc --keep age
    """
    from stanreg._cli import outputs

    result = sr.load(saved)
    selection = result.select(keep or ())
    if output == Format.table:
        print(selection, end="\n\n")
        outputs.print_answers(selection.posterior, output, prob)
    else:
        table = selection.table
        outputs.print_table(table.assign(selected=table.index <= len(selection.terms)), output)
    finish(result)


def sensitivity(saved: Saved, output: Output = Format.table) -> None:
    """Show how far each parameter moves as the prior and the likelihood are made stronger."""
    from stanreg._cli import outputs

    result = sr.load(saved)
    table = result.prior_sensitivity()
    outputs.print_table(table.round(3) if output == Format.table else table, output)
    finish(result)


def check(saved: Saved, output: Output = Format.table) -> None:
    """Say in words whether the model suits its data.

    A failed check gives the exit status 4. With --format csv or json, the column ok has the
    verdicts.

    \b
    Example:
      stanreg check m.nc
    """
    from stanreg._cli import outputs

    result = sr.load(saved)
    outputs.print_findings(findings := result.check(), output)
    finish(result)
    if not findings["ok"].all():
        raise typer.Exit(UNSUITED)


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
