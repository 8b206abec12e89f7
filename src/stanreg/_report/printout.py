"""What a printed fit shows."""

from collections.abc import Sequence

import pandas as pd

from stanreg._design.design import MEAN
from stanreg._post.fitted import Fitted
from stanreg._report import answers, describe, display
from stanreg._report.stated import restated_priors, stated_model


def page_of_fit(
    fitted: Fitted, summary: pd.DataFrame, prob: float, closing: Sequence[str]
) -> display.Page:
    model, draws = fitted.model, fitted.values.reshape(-1, len(summary))
    slopes = model.slopes
    signs = pd.Series((draws > 0).mean(axis=0), summary.index)[slopes]
    table = display.estimates(summary, prob, ("P(>0)", signs) if slopes else None)
    of_the_mean = pd.DataFrame(draws, columns=summary.index)[model.slopes_of(MEAN)]
    return display.Page(
        describe.heading(fitted),
        stated_model(model),
        describe.notes(model),
        table.assign(prior=restated_priors(model).to_numpy()),
        [*fitted.cautions, *closing],
        answers.ratios(model, of_the_mean, prob),
    )
