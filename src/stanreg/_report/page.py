"""A fit as one self-contained HTML page."""

import base64
import warnings
from typing import Any

import jinja2
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._draws import intervals
from stanreg._errors import DataWarning
from stanreg._files import write_atomically
from stanreg._plots import style
from stanreg._plots.diagram import plot_diagram
from stanreg._plots.intervals import plot_intervals
from stanreg._post.classical import HIGH_VIF, variance_inflation
from stanreg._post.compare.explained import error_r2, has_residuals
from stanreg._post.fitted import Fitted
from stanreg._post.predict.groups import factor_named
from stanreg._post.predict.scales import Scale
from stanreg._post.predict.values import is_discrete
from stanreg._report import check_figures, describe, display, figures, printout
from stanreg._report.effects import effects_section
from stanreg._report.stated import stated_model
from stanreg._text import brief
from stanreg._types import PathLike

_MOST_LINES, _MOST_BARS, _MOST_FACTORS = 6, 30, 6


def write_report(
    fitted: Fitted, summary: pd.DataFrame, findings: pd.DataFrame | None, path: PathLike
) -> None:
    """There are no `findings` without the data."""
    model, printed = fitted.model, printout.page_of_fit(fitted, summary, 0.95, ())
    page = {
        "formula": model.design.formula,
        "heading": describe.heading(fitted)[1:],
        "words": describe.in_words(model),
        "stated": str(stated_model(model)),
        "notes": describe.notes(model),
        "cautions": fitted.cautions,
        "diagram": _picture(plot_diagram(stated_model(model))),
        "estimates": printed.table,
        "ratios": printed.further,
        "findings": findings,
        "footnotes": display.footnotes(summary),
        "diagnostics": fitted.diagnostics,
        "sampler": fitted.provenance,
        "shape": fitted.values.shape,
        "code": describe.as_code(fitted),
        "high_vif": HIGH_VIF,
        "has_smooths": bool(model.smooths),
        "has_predictors": bool(model.design.predictors),
        "n_factors": len(model.factors),
        "has_precisions": model.design.roles.weights_are == "precisions" or model.design.roles.se,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the fit has already given them
        slopes, clearest = _slopes(fitted)
        page |= slopes | _lines(fitted, clearest)
        page["clear"] = _clear_slopes(fitted)
        page["groups"] = {
            name: _picture(figures.sorted_effects(fitted, factor_named(model, name)))
            for name in list(model.factors)[:_MOST_FACTORS]
        }
        if fitted.frame is not None:
            page |= _checks(fitted)
            if effects := effects_section(fitted, clearest):
                page |= {
                    "effects": effects,
                    "effects_figures": {n: _picture(draw()) for n, draw in effects.figures.items()},
                }
    loader = jinja2.PackageLoader("stanreg._report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["brief"] = brief
    template = environment.get_template("report.html")
    write_atomically(path, template.render(page).encode(errors="replace"))


def _slopes(fitted: Fitted) -> tuple[dict[str, Any], list[str]]:
    """Standardised slopes, which can share an axis, and the predictors of the clearest."""
    model, block = fitted.model, fitted.model.population
    terms = block.terms
    if not terms.slopes:
        return {}, []
    slopes = fitted.draws[block.name][:, terms.reported & ~terms.is_intercept]
    slopes = slopes / list(block.slope_units.values())
    table = intervals.describe(slopes, terms.slopes, 0.95, "eti").rename(
        columns={"mean": "estimate"}
    )
    clearest = (table["estimate"] / table["sd"]).abs().nlargest(_MOST_BARS).index
    kind = "Standardised coefficient" if model.standardize else "Coefficient"
    bars = plot_intervals({"": table[table.index.isin(clearest)]}, f"{kind}, with its 95% interval")
    page = {
        "intervals": _picture(bars),
        "hidden": len(table) - len(clearest),
    }
    return page, [column for name in clearest for column in terms.sources[name]]


def _clear_slopes(fitted: Fitted) -> list[str]:
    """Those whose interval excludes zero."""
    model = fitted.model
    if not (names := model.slopes_of(MEAN)):
        return []
    place = {name: k for k, name in enumerate(model.parameters)}
    slopes = fitted.values[..., [place[name] for name in names]].reshape(-1, len(names))
    table = intervals.describe(slopes, names, 0.95, "eti")
    return list(table.index[table["lower"] * table["upper"] > 0])


def _lines(fitted: Fitted, clearest: list[str]) -> dict[str, Any]:
    """The smooths' curves, the lines that vary by group, and those of the clearest slopes."""
    model, columns = fitted.model, fitted.model.design.columns
    scale = Scale(model, fitted.draws, per_trial=True)
    wanted: list[tuple[str, str | None]] = []
    for smooth in (block.terms for block in model.smooths if block.parameter == MEAN):
        splits = [c for c in (smooth.by.columns if smooth.by else []) if columns[c].discrete]
        for name in (name for argument in smooth.arguments for name in argument.columns):
            wanted.append((name, next((split for split in splits if split != name), None)))
    for group in (block.terms for block in model.groups if block.parameter == MEAN):
        wanted += [
            (name, group.name)
            for name in group.columns
            if name not in group.by and not group.is_multiple
        ]
    made_up = model.design.outcomes and model.design.outcomes.column
    wanted += [(name, None) for name in clearest]
    wanted, pictures = (
        [pair for pair in dict.fromkeys(wanted) if pair[0] != made_up][:_MOST_LINES],
        {},
    )
    for smooth in (block.terms for block in model.smooths if block.parameter == MEAN):
        numbers = [name for each in smooth.arguments for name in each.columns]
        if (
            len(smooth.arguments) == len(set(numbers)) == 2
            and (title := " and ".join(numbers)) not in pictures
        ):
            pictures[title] = _picture(figures.surface(fitted, scale, (numbers[0], numbers[1]), {}))
    for name, by in wanted:
        drawn = figures.LinesFigure(fitted, scale, name, by=by).drawn()
        pictures[name if by is None else f"{name}, by {by}"] = _picture(drawn)
    shown = {made_up, *(name for pair in wanted for name in pair)}
    return {"lines": pictures, "more_lines": not shown.issuperset(model.design.predictors)}


def _checks(fitted: Fitted) -> dict[str, Any]:
    vif = pd.Series([], dtype=float)
    if not fitted.model.design.outcomes:
        vif = variance_inflation(
            fitted.model.population.terms.plain, fitted.problem().observed.quadratic
        )
    page: dict[str, Any] = {"vif": vif.sort_values(ascending=False)}
    if fitted.model.is_survival:
        spans = {
            name: fitted.model.design.columns[name].span for name in fitted.model.design.predictors
        }
        few = (
            name
            for name, span in spans.items()
            if is_discrete(fitted, name) and len(span) <= _MOST_LINES
        )
        page["survival"] = _picture(check_figures.survival(fitted, next(few, None)))
    elif fitted.model.event is None:  # for a binary outcome it would show only the overall share
        page["ppc"] = _picture(check_figures.predictive_check(fitted, fitted.rng()))
    if check_figures.has_probabilities(fitted):
        page["calibration"] = _picture(check_figures.calibration(fitted))
    elif fitted.model.design.predictors:
        page["residuals"] = _picture(check_figures.residuals(fitted, None, fitted.rng()))
    return page | ({"r2": error_r2(fitted)} if has_residuals(fitted) else {})


def _picture(axes: Any) -> str:
    return "data:image/png;base64," + base64.b64encode(style.rendered(axes)).decode()
