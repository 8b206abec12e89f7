"""The diabetes study in words and tables. Every figure in it comes from the run."""

import textwrap

import numpy as np
import pandas as pd

from stanreg._api.fit import Fit
from stanreg._post.classical import HIGH_VIF, RidgePath


def account(
    ours: pd.DataFrame,
    published: pd.DataFrame,
    simple: pd.DataFrame,
    narrowing: pd.DataFrame,
    fits: dict[str, Fit],
    path: RidgePath,
) -> str:
    ours, published, simple = (t.set_index(["model", "term"]) for t in (ours, published, simple))
    gap = (ours - published).abs()
    ends = gap[["lower", "upper"]].max(axis=1)
    narrower = (published - ours).eval("upper < lower")
    high = narrowing["vif"] > HIGH_VIF
    last = path.best == len(path.penalties) - 1
    checks = [result.diagnostics for result in fits.values()]

    def column(table: pd.DataFrame, model: str) -> pd.Series:
        return table.loc[model].apply(_interval, axis=1)

    def share(rows: pd.Series) -> str:
        values = narrowing.loc[rows, "narrowing"]
        return f"{values.min():z.0%} to {values.max():z.0%}"

    terms = ours.loc["ridge"].index
    sections = [
        "# The Bayesian ridge on the diabetes data",
        f"{fits['ridge'].n_obs} patients and {len(narrowing)} predictors, all standardised. "
        "Estimates are posterior means, with 95% equal-tailed intervals. The published values are "
        "read from the article's figure, and are good to about 0.004.",
        "## One predictor",
        f"Under flat priors the slope of Y on BMI is {column(simple, 'flat')['BMI']}. Least "
        f"squares gives {column(simple, 'least_squares')['BMI']}.",
        "## Ours and the published values",
        *(
            _markdown(pd.DataFrame(columns).reindex(terms).dropna(how="all").fillna(""))
            for columns in (
                {"weak": column(ours, "weak"), "weak, published": column(published, "weak")},
                {
                    "ridge": column(ours, "ridge"),
                    "ridge, published": column(published, "ridge"),
                    "glmnet": column(ours, "glmnet"),
                    "published": column(published, "glmnet"),
                },
            )
        ),
        f"The weak fit is within {gap.loc['weak'].max(axis=None):.3f} of the published one. For "
        f"the ridge the centres are within {gap.loc['ridge', 'estimate'].max():.3f}, and the "
        f"published interval is the narrower for {narrower['ridge'].sum()} of {len(terms)} "
        "parameters. Its ends differ most for "
        + " and ".join(f"{term} ({size:.3f})" for term, size in ends["ridge"].nlargest(2).items())
        + ". Ours are those of the model as the article states it, with tau = 1/(2P).",
        f"Ten-fold cross-validation gives glmnet the penalty {path.penalties[path.best]:.4g}"
        + (
            ". That is the last value of its default path, so the path's floor set the penalty, "
            "and a smaller one might predict better."
            if last
            else f", value {path.best + 1} of the {len(path.penalties)} on its default path."
        ),
        "## The ridge narrows the intervals that collinearity inflates",
        _markdown(
            pd.DataFrame(
                {
                    "VIF": narrowing["vif"].map("{:.1f}".format),
                    "weak width": narrowing["weak_width"].map("{:.3f}".format),
                    "ridge width": narrowing["ridge_width"].map("{:.3f}".format),
                    "narrower by": narrowing["narrowing"].map("{:z.0%}".format),
                }
            )
        ),
        f"Intervals narrow by {share(high)} where the VIF is above {HIGH_VIF}, and by "
        f"{share(~high)} elsewhere.",
        "## Sampling",
        f"Over the three fits: {sum(check.divergences for check in checks)} divergences, largest "
        f"R-hat {max(check.max_r_hat for check in checks):.3f}, smallest effective sample size "
        f"{min(check.min_ess for check in checks):,.0f}. The seed is {fits['ridge'].seed}.",
    ]
    return "\n\n".join(s if s.startswith("|") else textwrap.fill(s, 96) for s in sections) + "\n"


def _interval(row: pd.Series) -> str:
    ends = "" if np.isnan(row["lower"]) else f" [{row['lower']:z.3f}, {row['upper']:z.3f}]"
    return f"{row['estimate']:z.3f}{ends}"


def _markdown(table: pd.DataFrame) -> str:
    cells = [["term", *table.columns], *map(list, table.itertuples())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width - 1) + ":" for width in widths])
    return "\n".join("| " + " | ".join(map(str.rjust, row, widths)) + " |" for row in cells)
