"""The command line. Nothing heavy is imported until a command runs."""

import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import stanreg as sr
from stanreg._cli import fitting, plotting, questions
from stanreg._cli.options import Out, with_records
from stanreg._cli.status import BROKEN, MISTAKE, tell

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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
      stanreg effects trial.nc dose
      stanreg predict trial.nc new-patients.csv --format csv

    Exit status: 0 success, 1 Stan could not run, 2 a mistake in the command or the data, 3 results
    were written but the sampling is unreliable, 4 a check of the model failed.
    """


for command in (
    fitting.fit,
    fitting.update,
    questions.summary,
    questions.effects,
    questions.means,
    questions.predict,
    questions.derive,
    plotting.plot,
    questions.check,
    questions.sensitivity,
    questions.compare,
    questions.select,
):
    app.command()(with_records(command))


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


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"
    warnings.showwarning = lambda message, *_, **__: tell("warning", message)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="stanreg")
    except sr.StanregError as error:
        tell("error", error)
        sys.exit(BROKEN if isinstance(error, sr.EngineError) else MISTAKE)
