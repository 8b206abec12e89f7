"""The commands that fit a model."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import stanreg as sr
from stanreg._cli.options import File, Format, Output, Prob, Reading, Report, Save, Saved, Scheduler
from stanreg._cli.status import UNRELIABLE

Seed = Annotated[int | None, Option(help="Makes the draws repeatable.")]
SaveData = Annotated[bool, Option(help="Whether the saved fit holds the rows it used.")]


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
    upper: Annotated[
        str | None,
        Option(help="A column, between which and its own the outcome lies. A gap is no end."),
    ] = None,
    entry: Annotated[
        str | None, Option(help="A column of the times at which rows come under observation.")
    ] = None,
    cluster: Annotated[
        str | None, Option(help="A column of the clusters that the intervals allow for.")
    ] = None,
    strata: Annotated[str | None, Option(help="A column of the design's strata.")] = None,
    residuals: Annotated[
        str | None,
        Option(help='"ar1(time=day, within=id)" or "unstructured(time=visit, within=id)".'),
    ] = None,
    structure: Annotated[
        list[str] | None,
        Option(
            help='How the levels of a factor are related: "area=neighbours(pairs.csv)", '
            '"species=covariance(matrix.csv)", "year=ar1" or "year=random_walk".'
        ),
    ] = None,
    missing: Annotated[str, Option(help="drop, raise or impute, for rows with a gap.")] = "drop",
    imputations: Annotated[
        str | None,
        Option(
            help="A column that numbers completed tables, which lie one below the other. 0 is "
            "left out."
        ),
    ] = None,
    seed: Seed = None,
    chains: Annotated[int, Option(help="The number of chains.")] = 4,
    draws: Annotated[int, Option(help="Draws from each chain.")] = 1000,
    save: Save = None,
    save_data: SaveData = True,
    report: Report = None,
    output: Output = Format.table,
    prob: Prob = 0.95,
    *,
    reading: Reading,
    scheduler: Scheduler = None,
) -> None:
    """Fit a regression to a file.

    \b
    Examples:
      stanreg fit diabetes.csv "Y ~ . - SEX" --prior ridge --save m.nc --report m.html
      stanreg fit trial.xlsx "cured ~ dose * clinic" --family bernoulli --format json
      stanreg fit lung.csv "days ~ age + sex" --family cox --right-censored "died == 0"
    """
    from stanreg._cli import dependence, inputs, priors

    (correlated, series), (structures, files) = (
        dependence.residuals(residuals),
        dependence.structure(structure),
    )
    for source in (file, *files):
        inputs.check_outputs(source, prob, save, report)
    model: dict[str, Any] = {
        "family": inputs.family(family, trials),
        "link": link and link.lower(),
        "prior": priors.prior(prior, prior_for),
        "cluster": cluster,
        "strata": strata,
        "residuals": correlated,
        "structure": structures,
    }
    expressions: dict[str, Any] = {
        "offset": offset,
        "exposure": exposure,
        "left_censored": left_censored,
        "right_censored": right_censored,
    }
    ids: dict[str, list[str]] = {name: [] for name in (cluster, strata, *series[1:]) if name}
    with inputs.cluster(file, scheduler):
        data = inputs.table(file, reading, ids, formula)
        terms = " ".join([formula, *filter(None, expressions.values())])
        data = inputs.matched(
            data,
            terms,
            weights,
            trials,
            se,
            upper,
            entry,
            imputations,
            *ids,
            *series,
            *expressions.values(),
        )
        result = sr.fit(
            formula,
            data if imputations is None else inputs.tables(data, imputations),
            **model,
            **expressions,
            weights=weights,
            weights_are=weights_are and weights_are.lower(),
            se=se,
            upper=upper,
            entry=entry,
            missing=missing.lower(),
            chains=chains,
            draws=draws,
            seed=seed,
        )
    _deliver(result, save, save_data, report, output, prob)


def update(
    saved: Saved,
    file: File,
    seed: Seed = None,
    save: Save = None,
    save_data: SaveData = True,
    report: Report = None,
    output: Output = Format.table,
    prob: Prob = 0.95,
    *,
    reading: Reading,
) -> None:
    """Fit a saved fit's rows and a file's together, under the first fit's priors.

    \b
    Example:
      stanreg update march.nc april.csv --save april.nc
    """
    from stanreg._cli import inputs

    for source in (saved, file):
        inputs.check_outputs(source, prob, save, report)
    first = sr.load(saved)
    result = first.update(inputs.table(file, reading, first.levels), seed)
    _deliver(result, save, save_data, report, output, prob)


def _deliver(
    result: "sr.Fit",
    save: Path | None,
    data: bool,
    report: Path | None,
    output: Format,
    prob: float,
) -> None:
    from stanreg._cli import outputs

    if save:
        result.save(save, data=data)
    if report:
        result.report(report)
    outputs.print_fit(result, output, prob)
    raise typer.Exit(0 if result.diagnostics.ok else UNRELIABLE)
