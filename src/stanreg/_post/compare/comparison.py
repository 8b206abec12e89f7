"""Ranking fits by their cross-validated scores, once those are for the same rows on one scale."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stanreg._design.terms.inverse import inverse_of
from stanreg._errors import ArgumentError, DataError
from stanreg._post.compare.loo import Loo
from stanreg._post.fitted import Fitted
from stanreg._types import Array


def alignments(fits: Mapping[str, Fitted]) -> tuple[dict[str, Array], dict[str, Array]]:
    """For each fit: the positions of its rows in the first one's order, and what each of its rows'
    scores gains when outcomes that are transformed differently are put on one scale."""
    (first, reference), orders = next(iter(fits.items())), {}
    for name, fitted in fits.items():
        orders[name] = _order(reference, fitted)
        if reason := _why_not(reference, fitted, orders[name]):
            raise DataError(f"{first!r} and {name!r} cannot be compared: {reason}")
    y = _outcome(reference)
    alike = all(_are_alike(reference, fits[n], y, _outcome(fits[n])[orders[n]]) for n in fits)
    gains = {
        name: np.zeros(len(y)) if alike else _log_jacobian(name, f) for name, f in fits.items()
    }
    return orders, gains


def rank(
    results: Mapping[str, Loo], orders: Mapping[str, Array], gains: Mapping[str, Array]
) -> pd.DataFrame:
    """Best first. `elpd_diff` is each model's elpd less the best, so it is never positive."""
    reference = next(iter(results.values()))
    if not all(_validated_alike(reference, each, orders[name]) for name, each in results.items()):
        raise ArgumentError(
            "These scores come from leaving out different shares of the data. Pass only fits, or "
            "only results of kfold with the same k and by."
        )
    scores = {n: (each.pointwise.to_numpy() + gains[n])[orders[n]] for n, each in results.items()}
    ranked = sorted(scores, key=lambda name: -reference.weights @ scores[name])
    table = {
        name: {
            "elpd": reference.weights @ scores[name],
            "se": reference.standard_error(scores[name]),
            "elpd_diff": reference.weights @ (scores[name] - scores[ranked[0]]),
            "se_diff": reference.standard_error(scores[name] - scores[ranked[0]]),
        }
        for name in ranked
    }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("model")


def _validated_alike(a: Loo, b: Loo, order: Array) -> bool:
    if a._folds != b._folds or a._groups is None or b._groups is None:
        return a._folds == b._folds and a._groups is b._groups
    return np.array_equal(pd.factorize(a._groups)[0], pd.factorize(b._groups[order])[0])


def _order(a: Fitted, b: Fitted) -> Array:
    """Empty if the two do not have the same rows."""
    left, right = a.data.index, b.data.index
    numbered = len(left) == len(right) and left.dtype.kind == right.dtype.kind == "i"
    if left.equals(right) or (numbered and np.ptp(left - right) == 0):
        return np.arange(len(left))
    if len(left) == len(right) and left.is_unique and right.is_unique:
        positions = right.get_indexer(left)
        return positions if (positions >= 0).all() else positions[:0]
    return np.zeros(0, dtype=int)


def _why_not(a: Fitted, b: Fitted, order: Array) -> str:
    (y_a, y_b), names = _comparable_outcomes(a, b), [f.model.design.outcome.name for f in (a, b)]
    if not (len(order) and _are_alike(a, b, y_a, y_b[order])):
        if np.array_equal(np.sort(y_a), np.sort(y_b)):
            return (
                "they have their rows in different orders, and the rows' labels do not say how to "
                "match them. Sort both tables alike, and refit."
            )
        if len(order):
            return "their outcomes have different values ({!r} and {!r}).".format(*names)
        return (
            f"they use different rows ({a.n_rows:,} and {b.n_rows:,}). Drop the rows with a gap in "
            "either model's columns, and refit both."
        )
    if not np.array_equal(a.weights, b.weights[order]):
        return "they weight the rows differently."
    if not np.array_equal(_limits(a), _limits(b)[order], equal_nan=True):
        return "they do not give the rows the same upper ends and entries."
    if not np.array_equal(_kinds_of_row(a), _kinds_of_row(b)[order]):
        if a.model.design.roles.censoring or b.model.design.roles.censoring:
            return "they do not take the same rows to be censored."
        return "one gives a density and the other a probability, which are on different scales."
    return ""


def _comparable_outcomes(a: Fitted, b: Fitted) -> tuple[Array, Array]:
    """As the formulas have them, or the columns themselves if the formulas' transforms differ."""
    inverses = [inverse_of(fitted.model.design.outcome) for fitted in (a, b)]
    as_written = _outcome(a), _outcome(b)
    if None in inverses or np.array_equal(np.sort(as_written[0]), np.sort(as_written[1])):
        return as_written
    first, second = (
        np.asarray(fitted.data[fitted.model.design.outcome.columns[0]]) for fitted in (a, b)
    )
    return (first, second) if first.dtype == second.dtype else as_written


def _outcome(fitted: Fitted) -> Array:
    return fitted.model.rows(fitted.data).y


def _are_alike(a: Fitted, b: Fitted, y_a: Array, y_b: Array) -> bool:
    """Labels are alike if they split the rows alike, whichever is the event or comes first."""
    if all(each.model.categories or each.model.event for each in (a, b)):
        y_a, y_b = pd.factorize(y_a)[0], pd.factorize(y_b)[0]
    return np.array_equal(y_a, y_b)


def _limits(fitted: Fitted) -> Array:
    roles, frame = fitted.model.design.roles, fitted.data
    return np.column_stack(
        [
            frame[name] if name else np.full(len(frame), np.nan)
            for name in (roles.upper, roles.entry)
        ]
    )


def _kinds_of_row(fitted: Fitted) -> Array:
    """0 for a density, 1 for a probability, and 2 for that of lying above the outcome.

    A hurdle's zero and an outcome that is censored on the left at zero are the same event.
    """
    rows = fitted.model.rows(fitted.data)
    censored = np.zeros(len(rows.y)) if rows.censored is None else rows.censored
    return (fitted.model.family.is_probability(rows.y) | (censored != 0)) + 1 * (censored > 0)


def _log_jacobian(name: str, fitted: Fitted) -> Array:
    """A density changes with the scale of the outcome, and a probability does not."""
    inverse, has_density = inverse_of(fitted.model.design.outcome), _kinds_of_row(fitted) == 0
    assert inverse is not None
    gains = np.where(has_density, -inverse.log_slope(_outcome(fitted)), 0)
    if not np.isfinite(gains).all():
        raise DataError(
            f"{name!r} cannot be compared on the scale of {inverse.column!r}: its transform is "
            "infinitely steep at some of the outcomes, as a square root is at zero."
        )
    return gains
