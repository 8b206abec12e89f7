"""A result as a page for the terminal or the notebook."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import pandas as pd

from stanreg._probability.statement import StatedModel
from stanreg._text import escaped

MOST_ROWS = 60
WIDTH = 96


@dataclass(frozen=True)
class Page:
    opening: Sequence[str]
    model: StatedModel | None
    notes: Sequence[str]
    table: pd.DataFrame
    closing: Sequence[str]
    further: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # tables by their titles


def estimates(
    summary: pd.DataFrame, prob: float = 0.95, signs: tuple[str, pd.Series] | None = None
) -> pd.DataFrame:
    """A summary as text, each row rounded to three digits of its own spread.

    `signs` is the heading of a further column, and its probabilities for some of the rows.
    """
    labels = ["mean", "sd", f"{50 * (1 - prob):g}%", f"{50 * (1 + prob):g}%", "R-hat", "bulk ESS"]
    rows = []
    for row, wild in zip(summary.itertuples(), _wild(summary, prob), strict=True):
        values = row.mean, row.sd, row.lower, row.upper
        cells = [rounded(value, row.sd) for value in values]
        if wild:
            median, lower, upper = (f"{float(f'{x:.3g}'):g}" for x in (row.median, *values[2:]))
            cells = [f"{median}*", "", lower, upper]
        rows.append([*cells, f"{row.r_hat:.3f}", f"{row.ess_bulk:.0f}"])
    table = pd.DataFrame(rows, list(summary.index), labels)
    if signs is not None:
        heading, chances = signs
        table.insert(
            labels.index("R-hat"), heading, chances.map(_chance).reindex(table.index, fill_value="")
        )
    return table


def _chance(share: float) -> str:
    """Draws cannot show that anything is certain."""
    return ">0.999" if share > 0.999 else "<0.001" if share < 0.001 else f"{share:.3f}"


def footnotes(summary: pd.DataFrame, prob: float = 0.95) -> list[str]:
    note = "* The median. The tail is too heavy for a mean or a standard deviation to be of use."
    return [note] if _wild(summary, prob).any() else []


def _wild(summary: pd.DataFrame, prob: float) -> pd.Series:
    """Where the standard deviation is over three times what the interval suggests."""
    implied = (summary["upper"] - summary["lower"]) / (2 * NormalDist().inv_cdf((1 + prob) / 2))
    return (summary["sd"] > 3 * implied) & (implied > 0) | summary["mean"].abs().eq(math.inf)


def rounded(value: float, error: float) -> str:
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.4g}"
    decimals = 2 - math.floor(math.log10(error))
    if -4 < decimals < 8:
        return f"{value:z.{max(decimals, 0)}f}"
    digits = math.floor(math.log10(max(abs(value), error))) + decimals + 1
    return f"{value:.{min(digits, 15)}g}"


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "\n".join(map(escaped, text.split("\n")))


def as_text(page: Page, most_rows: int | None = MOST_ROWS) -> str:
    def wrapped(lines: Sequence[str], most: int | None = 4) -> str:
        return "\n".join(textwrap.fill(line, WIDTH, max_lines=most) for line in lines)

    def tabulated(table: pd.DataFrame) -> str:
        with pd.option_context("display.max_colwidth", 60):
            return table.to_string(max_rows=most_rows, min_rows=MOST_ROWS // 2)

    tables = [tabulated(page.table)]
    tables += [f"{title}\n{tabulated(table)}" for title, table in page.further.items()]
    model = textwrap.indent(str(page.model), "  ") if page.model else ""
    closing = wrapped(page.closing, most=None)  # the diagnostics are never cut short
    parts = [wrapped(page.opening), model, wrapped(page.notes), *tables, closing]
    return printable("\n\n".join(filter(None, parts)))


def as_html(page: Page) -> str:
    def paragraph(lines: Sequence[str]) -> str:
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>" if lines else ""

    model = f"<pre>{html.escape(str(page.model))}</pre>" if page.model else ""
    table = page.table.to_html(max_rows=MOST_ROWS, border=0)
    for title, further in page.further.items():
        table += paragraph([title]) + further.to_html(max_rows=MOST_ROWS, border=0)
    body = paragraph(page.opening) + model + paragraph(page.notes) + table + paragraph(page.closing)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
