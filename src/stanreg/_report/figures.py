"""The figures of a fit that show its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._model.draws import count, select
from stanreg._plots.lines import plot_lines
from stanreg._plots.ppc import plot_ppc
from stanreg._post import lines, prediction
from stanreg._post.fitted import Fitted
from stanreg._report import describe
from stanreg._types import Rng

_PLOTTED_ROWS = 5000


def regression_lines(
    fitted: Fitted,
    predictor: str,
    n: int = 100,
    at: Mapping[str, Any] | None = None,
    ax: Any = None,
) -> Any:
    model, points = fitted.model, None
    curves = lines.lines(model, fitted.draws, predictor, None, dict(at or {}))
    if fitted.frame is not None:
        frame = _plotted_rows(fitted)
        rows = model.design.rows(frame)
        points = frame[predictor], rows.y / np.where(rows.trials > 0, rows.trials, np.nan)
    shown, discrete = lines.spread(len(curves), n), model.design.columns[predictor].discrete
    outcome, held = describe.expected_outcome(model), describe.held(model, predictor, at or {})
    return plot_lines(curves, shown, points, discrete, outcome, held, ax)


def predictive_check(fitted: Fitted, rng: Rng, n: int = 50, ax: Any = None) -> Any:
    model, frame = fitted.model, _plotted_rows(fitted)
    draws = select(fitted.draws, lines.spread(count(fitted.draws), n))
    simulated = prediction.predict_draws(model, draws, frame, "observation", rng)
    outcome, observed = model.design.outcome, model.design.rows(frame).y
    return plot_ppc(observed, simulated, outcome.name, model.family.discrete, outcome.levels, ax)


def _plotted_rows(fitted: Fitted) -> pd.DataFrame:
    """Each row as often as its weight says, thinned evenly if that makes too many."""
    order = fitted.rng().permutation(fitted.n_rows)
    ends = np.cumsum(fitted.weights[order])
    size = min(round(ends[-1]), _PLOTTED_ROWS)
    rows = order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)]
    return fitted.data.iloc[np.sort(rows)]
