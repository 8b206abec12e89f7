"""A fit as one self-contained HTML page."""

import base64
import warnings
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from stanreg._api import describe, display
from stanreg._api.fit import Fit
from stanreg._api.tools import variance_inflation
from stanreg._errors import DataWarning
from stanreg._files import write_atomically
from stanreg._model.quadratic import summarise
from stanreg._plots import style
from stanreg._plots.intervals import plot_intervals
from stanreg._post.classical import HIGH_VIF
from stanreg._post.intervals import describe as summarise_draws
from stanreg._types import PathLike

_MOST_LINES, _MOST_BARS = 6, 30


def write_report(fit: Fit, path: PathLike) -> None:
    model, summary = fit._model, fit.summary()
    page = {
        "formula": fit.formula,
        "heading": describe.heading(model)[1:],
        "words": describe.in_words(model),
        "stated": str(fit.model),
        "notes": describe.notes(model),
        "diagram": _picture(fit.plot_diagram()),
        "estimates": display.estimates(summary).assign(prior=fit.priors.to_numpy()),
        "footnotes": display.footnotes(summary),
        "diagnostics": fit.diagnostics,
        "sampler": fit.provenance,
        "shape": fit._values.shape,
        "seed": fit.seed,
        "code": describe.as_code(
            model, fit._values.shape, fit.seed, fit.provenance.program, fit.provenance.warmup
        ),
        "high_vif": HIGH_VIF,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the fit has already given them
        page |= _effects(fit)
        if fit._frame is not None:
            page |= _checks(fit)
    loader = jinja2.PackageLoader("stanreg._api", "templates")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    write_atomically(path, template.render(page).encode(errors="replace"))


def _effects(fit: Fit) -> dict[str, Any]:
    """Standardised effects, which can share an axis, and lines for the strongest predictors."""
    model = fit._model
    design, first = model.design, int(model.design.intercept)
    if not design.names:
        return {}
    slopes = model.to_standard(fit._flat)[:, first : model.width]
    table = summarise_draws(slopes, design.names, 0.95, "eti").rename(columns={"mean": "estimate"})
    clearest = (table["estimate"] / table["sd"]).abs().nlargest(_MOST_BARS).index
    label = (
        "Standardised coefficient" if model.standardize else "Coefficient"
    ) + ", with its 95% interval"
    shown = list(dict.fromkeys(c for name in clearest for c in design.sources[name]))[:_MOST_LINES]
    return {
        "intervals": _picture(plot_intervals({"": table[table.index.isin(clearest)]}, label)),
        "hidden": len(table) - len(clearest),
        "clear": list(table.index[table["lower"] * table["upper"] > 0]),
        "lines": {name: _picture(fit.plot_lines(name)) for name in shown},
        "more_lines": len(design.predictors) > len(shown),
    }


def _checks(fit: Fit) -> dict[str, Any]:
    model = fit._model
    quadratic = summarise(model.standardised(model.rows(fit._data)), model.design.intercept)
    vif: pd.Series = variance_inflation(model.design, quadratic)
    return {
        "vif": vif.sort_values(ascending=False),
        "ppc": _picture(fit.plot_ppc()),
        "r2": np.quantile(fit.bayes_r2(), [0.5, 0.025, 0.975]),
    }


def _picture(axes: Any) -> str:
    return "data:image/png;base64," + base64.b64encode(style.as_png(axes)).decode()
