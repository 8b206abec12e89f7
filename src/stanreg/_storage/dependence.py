"""Correlated residuals, several outcomes and related levels, as JSON."""

import base64

import numpy as np

from stanreg._design.dependence.across import Across, Areas, InTime, Related, Walk
from stanreg._design.dependence.clock import Clock
from stanreg._design.dependence.series import Series
from stanreg._design.outcomes import Outcomes
from stanreg._model.residuals.free_covariance import FreeCovariance
from stanreg._model.residuals.residuals import Residuals
from stanreg._model.residuals.serial import Serial
from stanreg._storage import priors
from stanreg._storage.variables import (
    read_calendars,
    read_variable,
    write_calendars,
    write_variable,
)
from stanreg._types import Json


def write_residuals(residuals: Residuals) -> Json:
    series = residuals.series
    saved: Json = {
        "time": series.time,
        "within": list(series.within),
        "clock": series.clock and _write_clock(series.clock),
        "visits": list(series.visits),
        "hyperparameters": list(map(priors.write_hyperparameter, residuals.hyperparameters)),
        "chosen": priors.write_distributions(residuals.chosen),
    } | write_calendars(series.calendars)
    if isinstance(residuals, FreeCovariance):
        saved |= {"unit": residuals.unit, "default": priors.write_distribution(residuals.default)}
    return saved


def read_residuals(saved: Json) -> Residuals:
    clock = _read_clock(saved["clock"]) if saved["clock"] else None
    series = Series(
        saved["time"], tuple(saved["within"]), clock, tuple(saved["visits"]), read_calendars(saved)
    )
    hyperparameters = tuple(map(priors.read_hyperparameter, saved["hyperparameters"]))
    shared = series, hyperparameters, priors.read_distributions(saved["chosen"])
    if clock:
        return Serial(*shared)
    return FreeCovariance(*shared, saved["unit"], priors.read_distribution(saved["default"]))


def write_outcomes(outcomes: Outcomes) -> Json:
    return {"variables": list(map(write_variable, outcomes.variables)), "column": outcomes.column}


def read_outcomes(saved: Json) -> Outcomes:
    return Outcomes(tuple(map(read_variable, saved["variables"])), saved["column"])


def write_across(across: Across) -> Json:
    saved: Json = {"kind": across.kind, "variance": across.variance}
    if isinstance(across, Related):
        lower = across.covariance[np.tril_indices(across.size)].astype("<f8")
        saved["lower_triangle"] = base64.b64encode(lower.tobytes()).decode()
    elif isinstance(across, Areas):
        saved["pairs"] = across.pairs.tolist()
    elif isinstance(across, InTime):
        saved |= {"clock": _write_clock(across.clock), "times": across.times.tolist()}
    return saved


def read_across(saved: Json, size: int) -> Across:
    shared = size, saved["variance"]
    if saved["kind"] == Related.kind:
        covariance, lower = np.empty((size, size)), np.tril_indices(size)
        covariance[lower] = covariance.T[lower] = np.frombuffer(
            base64.b64decode(saved["lower_triangle"]), "<f8"
        )
        return Related(*shared, covariance)
    if saved["kind"] == Areas.kind:
        return Areas(*shared, np.array(saved["pairs"], dtype=int))
    if saved["kind"] == Across.kind:
        return Across(*shared)
    kind = {each.kind: each for each in (InTime, Walk)}[saved["kind"]]
    return kind(*shared, _read_clock(saved["clock"]), np.array(saved["times"]))


def _write_clock(clock: Clock) -> Json:
    return {
        "counts": clock.counts,
        "unit": clock.unit,
        "step": clock.step,
        "shows_sign": clock.shows_sign,
    }


def _read_clock(saved: Json) -> Clock:
    return Clock(saved["counts"], saved["unit"], saved["step"], saved["shows_sign"])
