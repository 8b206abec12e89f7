"""The commands and their help. Nothing heavy is imported until a command runs."""

import os
import sys
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import stanreg as sr

BROKEN, MISTAKE, UNRELIABLE = 1, 2, 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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


File = Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, Excel or Parquet file.")]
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
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
HeaderRow = Annotated[int | None, Option(help="The line that holds the names, from 1.")]
KeepTotals = Annotated[
    bool, Option("--keep-totals", help="Read a row that holds the sums or means of others.")
]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"stanreg {sr.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian regression on Stan.

    \b
    Examples:
      stanreg fit trial.csv "pain ~ dose + age" --save trial.nc --report trial.html
      stanreg predict trial.nc new-patients.csv --format csv

    Exit status: 0 success, 1 Stan could not run, 2 a mistake in the command or the data, 3 results
    were written but the sampling is unreliable.
    """


@app.command()
def fit(
    file: File,
    formula: Annotated[
        str,
        Argument(
            metavar="FORMULA", help='Such as "y ~ x + s(z) + (1|g)". A . is every other column.'
        ),
    ],
    family: Annotated[
        str, Option(help="Such as gaussian, gamma, bernoulli, negative_binomial or ordinal.")
    ] = "gaussian",
    link: Annotated[
        str | None,
        Option(help="probit or cloglog for a binary or ordinal outcome; log for the gaussian."),
    ] = None,
    prior: Annotated[
        str,
        Option(help='flat, weak, ridge, lasso, horseshoe or r2d2, or one like "r2d2(mean=0.3)".'),
    ] = "weak",
    prior_for: Annotated[
        list[str] | None,
        Option(
            help="A prior in the units of the data, for a coefficient, a term or another "
            'parameter: "x=normal(5, 1, lower=0)", "sigma=exponential(0.5)" or '
            '"sd(Intercept|g)=t(3, 0, 5)". --prior is then for the rest.'
        ),
    ] = None,
    trials: Annotated[
        str | None, Option(help="The column of trials, for binomial and beta_binomial.")
    ] = None,
    weights: Annotated[str | None, Option(help="A column of weights.")] = None,
    weights_are: Annotated[
        str | None,
        Option(help="counts, precisions or survey. Whole numbers are counts by default."),
    ] = None,
    offset: Annotated[
        str | None, Option(help="Added to the linear predictor: a column, or log(column).")
    ] = None,
    exposure: Annotated[
        str | None, Option(help="A column of the time or size over which each count was observed.")
    ] = None,
    se: Annotated[
        str | None, Option(help="A column of known standard errors, as in a meta-analysis.")
    ] = None,
    left_censored: Annotated[
        str | None, Option(help='Where the true outcome is at most the recorded one: "y <= 0".')
    ] = None,
    right_censored: Annotated[
        str | None, Option(help='Where the true outcome is above the recorded one: "status == 0".')
    ] = None,
    missing: Annotated[str, Option(help="drop or raise, for rows with a gap.")] = "drop",
    seed: Annotated[int | None, Option(help="Makes the draws repeatable.")] = None,
    chains: Annotated[int, Option(help="The number of chains.")] = 4,
    draws: Annotated[int, Option(help="Draws from each chain.")] = 1000,
    save: Annotated[
        Path | None, Option(help="Write the fit, for predict, summary and compare.")
    ] = None,
    save_data: Annotated[bool, Option(help="Whether the saved fit holds the rows it used.")] = True,
    report: Report = None,
    output: Output = Format.table,
    prob: Prob = 0.95,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    keep_totals: KeepTotals = False,
) -> None:
    """Fit a regression to a file.

    \b
    Examples:
      stanreg fit diabetes.csv "Y ~ . - SEX" --prior ridge --save m.nc --report m.html
      stanreg fit trial.xlsx "cured ~ dose * clinic" --family bernoulli --format json
      stanreg fit lung.csv "days ~ age + sex" --family weibull --right-censored "died == 0"
    """
    from stanreg._cli import inputs, outputs, priors

    inputs.check_outputs(file, prob, save, report)
    model: dict[str, Any] = {
        "family": inputs.family(family, trials),
        "link": link and link.lower(),
        "prior": priors.prior(prior, prior_for),
    }
    expressions: dict[str, Any] = {
        "offset": offset,
        "exposure": exposure,
        "left_censored": left_censored,
        "right_censored": right_censored,
    }
    data = inputs.table(
        file, sep, decimal, encoding, sheet, header_row, keep_totals, formula=formula
    )
    terms = " ".join([formula, *filter(None, expressions.values())])
    result = sr.fit(
        formula,
        inputs.matched(data, terms, weights, trials, se, *expressions.values()),
        **model,
        **expressions,
        weights=weights,
        weights_are=weights_are and weights_are.lower(),
        se=se,
        missing=missing,
        chains=chains,
        draws=draws,
        seed=seed,
    )
    if save:
        result.save(save, data=save_data)
    if report:
        result.report(report)
    outputs.print_fit(result, output, prob)
    raise typer.Exit(0 if result.diagnostics.ok else UNRELIABLE)


@app.command()
def predict(
    saved: Saved,
    file: File,
    kind: Annotated[
        Target, Option(help="What the interval is for: the mean, or a new observation.")
    ] = Target.mean,
    groups: Annotated[
        Groups,
        Option(help="Whose group-level effects a row gets: its own group's, a new one's, or none."),
    ] = Groups.own,
    prob: Prob = 0.95,
    output: Output = Format.table,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    keep_totals: KeepTotals = False,
) -> None:
    """Predict each row of a file from a saved fit. Rows count from 1, below the header.

    \b
    Example:
      stanreg predict m.nc new.csv --kind observation --format csv > predictions.csv
    """
    from stanreg._cli import inputs, outputs

    result = sr.load(saved)
    data = inputs.table(file, sep, decimal, encoding, sheet, header_row, keep_totals, result.levels)
    outputs.print_predictions(result, data, kind.value, groups.value, prob, output)
    _finish(result)


@app.command()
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
    _finish(result)


@app.command()
def compare(
    saved: Annotated[list[Path], Argument(metavar="FIT...", help="Files written by `fit --save`.")],
    output: Output = Format.table,
) -> None:
    """Rank saved fits of the same rows by leave-one-out cross-validation.

    \b
    Example:
      stanreg compare weak.nc ridge.nc
    """
    from stanreg._cli import outputs

    fits = {str(path): sr.load(path) for path in saved}
    outputs.print_table(sr.compare(fits), output)
    _finish(*fits.values())


@app.command()
def diabetes(out: Out = Path("results/diabetes")) -> None:
    """Compare weak priors, the Bayesian ridge and glmnet on the diabetes data."""
    print(sr.studies.diabetes(out, progress=True), end="")
    print(f"Figures and tables are in {out}", file=sys.stderr)


@app.command()
def tutorial(out: Out = Path("results/tutorial")) -> None:
    """Draw the tutorial's figures, from a coin flip to the ridge."""
    print(*sr.studies.tutorial(out, progress=True), sep="\n")


@app.command()
def setup() -> None:
    """Install CmdStan if it is needed, and compile every program ahead of time."""
    from stanreg._cli import maintenance

    maintenance.setup()


@app.command()
def doctor() -> None:
    """Show what is in use, run a tiny fit, and say how to mend what is broken."""
    from stanreg._cli import maintenance

    raise typer.Exit(0 if maintenance.doctor() else BROKEN)


def _finish(*fits: "sr.Fit") -> None:
    for result in fits:
        if not result.diagnostics.ok:
            _tell("warning", result.diagnostics)
            raise typer.Exit(UNRELIABLE)


def _tell(kind: str, message: object) -> None:
    print(f"{kind}: {message}", file=sys.stderr)


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"
    warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="stanreg")
    except sr.StanregError as error:
        _tell("error", error)
        sys.exit(BROKEN if isinstance(error, sr.EngineError) else MISTAKE)
