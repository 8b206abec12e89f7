"""Results on standard output, for people or for programs."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from stanreg._api.fit import Fit
from stanreg._api.posterior import Posterior
from stanreg._dask.partitions import in_turn
from stanreg._design.table.frames import is_partitioned
from stanreg._errors import listing, warn
from stanreg._report import describe, display


def print_fit(fit: Fit, layout: str, prob: float) -> None:
    if layout == "table":
        print(display.as_text(fit._page(prob), most_rows=None))
    elif layout == "csv":
        _name_event(fit)
        print_table(fit.summary(prob), layout)
    else:
        model, diagnostics = fit._model, fit.diagnostics
        described: dict[str, Any] = {
            "formula": fit.formula,
            "family": model.family.name,
            "link": model.family.link.name,
            "prior": model.population.requested.name,
        }
        described |= {"event": fit.event, "n_obs": fit.n_obs, "seed": fit.seed, "prob": prob}
        described["groups"] = {block.terms.name: len(block.terms.levels) for block in model.groups}
        described["cautions"] = list(fit._fitted.cautions)
        checks = _finite({"ok": diagnostics.ok, **asdict(diagnostics)})
        _print_json(described | {"summary": _records(fit.summary(prob)), "diagnostics": checks})


def print_effects(fit: Fit, effects: Posterior, layout: str, prob: float) -> None:
    _name_event(fit)
    if layout == "table":
        print(display.as_text(effects._page(prob), most_rows=None))
    else:
        print_table(effects.summary(prob), layout)


def print_answers(answers: Posterior, layout: str, prob: float) -> None:
    page = answers._page(prob)
    if layout == "table":
        print(display.as_text(page, most_rows=None))
    else:
        for line in page.opening:
            print(display.printable(line), file=sys.stderr)
        print_table(answers.summary(prob), layout)


def print_findings(findings: pd.DataFrame, layout: str) -> None:
    if layout == "table":
        print(findings)
    else:
        print_table(findings, layout)


def print_predictions(fit: Fit, table: Any, layout: str) -> None:
    _name_event(fit)
    parts = _numbered(in_turn(table)) if is_partitioned(table) else iter([table])
    if layout != "csv":
        parts = iter([pd.concat(parts)])
    n_rows, blank = 0, []
    for position, part in enumerate(parts):
        print_table(part, layout, header=position == 0)
        n_rows += len(part.index.unique(0))
        blank += part.index[part.iloc[:, -1].isna()].unique(0).tolist()
    if blank:
        warn(f"{len(blank):,} of {n_rows:,} rows have a gap, and no prediction: {listing(blank)}.")


def _numbered(parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    start = 1
    for part in parts:
        yield part.set_axis(pd.RangeIndex(start, start + len(part), name="row"))
        start += len(part)


def _name_event(fit: Fit) -> None:
    if sentence := describe.event(fit._model):
        print(display.printable(sentence), file=sys.stderr)


def print_table(table: pd.DataFrame, layout: str, header: bool = True) -> None:
    if layout == "table":
        print(
            display.printable(
                table.reset_index().to_string(index=False, float_format="{:.6g}".format)
            )
        )
    elif layout == "csv":
        texts = {name: table[name].map(_inert) for name in table.select_dtypes(exclude="number")}
        table.assign(**texts).rename(index=_inert).to_csv(
            sys.stdout, header=header, lineterminator="\n"
        )
    else:
        _print_json(_records(table))


def _inert(label: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    risky = isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{label}" if risky else label


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [_finite(record) for record in table.reset_index().to_dict("records")]


def _finite(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()
    }


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
