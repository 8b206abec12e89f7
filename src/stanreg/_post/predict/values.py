"""The values of a column at which answers are given."""

from typing import Any

import numpy as np

from stanreg._design.table.columns import level_name
from stanreg._post.fitted import Fitted

GRID_POINTS = 100
_MOST_LISTED = 12  # a number with more values than these is taken at its quartiles


def is_discrete(fitted: Fitted, predictor: str) -> bool:
    """Whether nothing lies between the predictor's values, as for a category or a column of two."""
    column, frame = fitted.model.design.columns[predictor], fitted.frame
    two_valued = frame is not None and frame[predictor].isin(column.span).all()
    return column.discrete or column.true_false or bool(two_valued)


def whole_grid(fitted: Fitted, predictor: str) -> Any:
    column = fitted.model.design.columns[predictor]
    return column.span if is_discrete(fitted, predictor) else column.grid(GRID_POINTS)


def values_of(fitted: Fitted, name: str, reference_first: bool = False) -> list[Any]:
    if is_discrete(fitted, name):
        return fitted.model.design.levels_of(name, reference_first)
    distinct = np.unique(fitted.data[name])
    return distinct.tolist() if len(distinct) <= _MOST_LISTED else quartiles(fitted, name)


def quartiles(fitted: Fitted, name: str) -> list[float]:
    """To three digits of their range. If they coincide, that value and the median of the others."""
    x, weights = fitted.data[name].to_numpy(), fitted.weights
    found = np.quantile(x, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    if not np.ptp(found) and (others := x != found[0]).any():
        found[2] = np.quantile(x[others], 0.5, weights=weights[others], method="inverted_cdf")
    span = fitted.model.design.columns[name].span
    if not np.ptp(found):
        return span
    if name in fitted.model.design.calendars:
        return np.unique(found).tolist()
    decimals = 2 - int(np.floor(np.log10(np.ptp(found))))
    return np.unique(np.clip([round(float(value), decimals) for value in found], *span)).tolist()


def shown(fitted: Fitted, name: str, value: Any) -> str:
    column = fitted.model.design.columns.get(name)
    if column and column.calendar:
        return fitted.model.design.in_dates({name: value})[name]
    if column and column.true_false and not column.text:
        return str(bool(value))
    return f"{value:.10g}" if isinstance(value, float) else level_name(value)
