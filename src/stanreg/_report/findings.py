"""The findings of the checks, as a table that prints whole."""

import textwrap

import pandas as pd

from stanreg._report.display import WIDTH, printable


class FindingsTable(pd.DataFrame):
    """A DataFrame by check, with `ok` and `finding`. pandas would cut the sentences short."""

    def __repr__(self) -> str:
        if list(self.columns) != ["ok", "finding"]:
            return super().__repr__()
        lines = []
        for name, ok, finding in self.itertuples():
            start = f"{name:<11} {'ok' if ok else 'FAILS':<6} "
            indents = {"initial_indent": start, "subsequent_indent": " " * len(start)}
            lines.append(textwrap.fill(finding, WIDTH, break_on_hyphens=False, **indents))  # type: ignore[arg-type]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html(border=0)}</div>'
