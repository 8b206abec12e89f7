"""Jobs for the tuned programs: which one suits a model, and its data."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from stanreg._design.design import Rows
from stanreg._engine.records import Nuts, StanOutput
from stanreg._model import conflict, curve
from stanreg._model.approximation import (
    Approximation,
    approximate,
    has_kinks,
    marginalises,
    prior_arrays,
)
from stanreg._model.distributions import Normal, Scalar, StudentT
from stanreg._model.job import ADAPTIVE, CAREFUL, QUICK, Job, check_cells
from stanreg._model.model import Model
from stanreg._model.quadratic import Quadratic, decompose
from stanreg._resources import STAN
from stanreg._types import Array, Rng

TUNED = STAN / "tuned"
# The largest Cholesky factor that is worth taking at every gradient: see docs/performance.md.
MOST_MARGINAL = 200
MOST_WHITENED = 120


def tuned_job(model: Model, rows: Rows, quadratic: Quadratic) -> Job:
    check_cells(model.width * (len(quadratic.u) if model.family.conjugate else len(rows.y)))
    near = approximate(model, rows, quadratic)
    if marginalises(model):
        return _marginal_ridge(model, rows, near)
    marginal = model.family.conjugate and len(quadratic.u) <= MOST_MARGINAL
    affordable = marginal or model.width <= MOST_WHITENED
    if model.prior.local_scales or (affordable and _tails_matter(model, rows, near)):
        return (_marginal_mixture if marginal else _mixture)(model, rows, near)
    return whitened_job(model, rows, near)


def mode_job(model: Model, rows: Rows, quadratic: Quadratic, draws: Array) -> Job:
    """whitened.stan with its origin amid the standardised `draws`, for the optimiser."""
    near = approximate(model, rows, quadratic)
    if not model.prior.global_scale:
        low, centre, high = np.quantile(draws[:, : model.width], [0.16, 0.5, 0.84], axis=0)
        near = replace(near, spectrum=decompose(near.quadratic, centre, 2 * (high - low)))
    return whitened_job(model, rows, near)


def whitened_job(model: Model, rows: Rows, near: Approximation) -> Job:
    spectrum = near.spectrum
    data = _priors_data(model, near.curve) | _rows_data(model, rows, near)
    data |= vars(spectrum) | {"I": len(spectrum.level), "R": len(spectrum.d)}
    data["learned"] = model.prior.global_scale
    quick = QUICK
    if has_kinks(model):  # crossing one costs acceptance but cannot diverge, so longer steps pay
        quick = replace(QUICK, acceptance=0.75)
    elif len(rows.y) > 100 * model.width:  # the posterior is all but normal
        quick = replace(QUICK, warmup=60, acceptance=0.77)
    first = (quick,) if model.family.nearly_normal else ()
    return _job("whitened", model, data, *first, ADAPTIVE)


def _tails_matter(model: Model, rows: Rows, near: Approximation) -> bool:
    """Whether a Student-t prior may be too unlike a normal to be whitened as one."""
    if model.prior.global_scale or not model.prior.proper:
        return False
    if any(isinstance(prior, StudentT) for prior in model.prior.chosen().values()):
        return True
    # The data lie far outside what the prior predicts, even if sigma could grow to hide it.
    spare = rows.weights.sum() - len(near.quadratic.u)
    exact = model.family.conjugate and spare >= 1
    sigma = np.sqrt(near.quadratic.rss / spare) if exact else near.sigma
    _, location, scale = prior_arrays(model)
    spectrum = decompose(near.quadratic, location, np.maximum(scale, np.abs(location) + 2.5))
    return bool((np.abs(spectrum.u) > 4 * np.hypot(spectrum.d, sigma)).any())


def _marginal_ridge(model: Model, rows: Rows, near: Approximation) -> Job:
    spectrum = near.spectrum
    data = _priors_data(model, near.curve) | {
        "I": len(spectrum.level),
        "level": spectrum.level.sum(),
        "R": len(spectrum.d),
        "d": spectrum.d,
        "u": spectrum.u,
        "rss": spectrum.rss,
        "total": rows.weights.sum(),
    }

    def read(output: StanOutput, rng: Rng) -> Array:
        sigma, scale = np.hsplit(output["scalars"], 2)
        z = rng.standard_normal((len(sigma), len(spectrum.centre)))
        return np.hstack([output["alpha"], spectrum.conditional(scale, sigma, z), sigma, scale])

    return replace(_job("marginal_ridge", model, data, QUICK, ADAPTIVE), read=read)


def _marginal_mixture(model: Model, rows: Rows, near: Approximation) -> Job:
    R, rss = near.quadratic.R, near.quadratic.rss
    u = near.quadratic.u - R @ prior_arrays(model)[1]
    solved = len(R) == model.width and np.linalg.cond(R / near.quadratic.column_norms()) < 1e5
    if solved:
        R, u = np.linalg.inv(R), np.linalg.solve(R, u)
    data = {"solved": solved, "R": len(R), "F": R, "u": u, "rss": rss, "total": rows.weights.sum()}
    first = replace(ADAPTIVE, warmup=250, acceptance=0.8)
    return _job("marginal_mixture", model, data | _mixture_data(model, rows, near), first)


def _mixture(model: Model, rows: Rows, near: Approximation) -> Job:
    R, u = near.quadratic.R, near.quadratic.u
    size = model.width if model.width <= MOST_WHITENED else 0
    apart = 0 if size else len(near.spectrum.level)
    data = _mixture_data(model, rows, near) | _rows_data(model, rows, near)
    gram = R[:, :size].T @ R[:, :size]
    data |= {
        "W": size,
        "G": (gram + gram.T) / 2,  # Stan's check of symmetry allows no rounding
        "g": R[:, :size].T @ (u - R @ prior_arrays(model)[1]),
        "I": apart,
        "level": near.theta[:apart],
        "spread": near.spectrum.spread[:apart],
    }
    return _job("mixture", model, data, *([ADAPTIVE] if size else []))


def _job(name: str, model: Model, data: dict[str, Any], *attempts: Nuts) -> Job:
    def read(output: StanOutput, rng: Rng) -> Array:
        scalars = output["scalars"][:, : len(model.scalars)]
        return np.hstack([output["theta"], model.absolute_scalars(scalars)])

    return Job(TUNED / f"{name}.stan", data, read, (*attempts, *CAREFUL))


def _mixture_data(model: Model, rows: Rows, near: Approximation) -> dict[str, Any]:
    """The priors, with each scale starting where it would let its coefficient be as estimated."""
    own, upper = near.own.copy(), np.array([scalar.start for scalar in model.bound.scalars])
    if model.prior.local_scales:
        size = np.abs(near.theta) / prior_arrays(model)[2]
        slopes = size[int(model.design.intercept) :]
        upper[0] = max(upper[0], np.log(np.median(slopes) / near.sigma + 1e-300) - 1)
        slopes /= np.exp(upper[0]) * near.sigma
        local = np.log(np.maximum(size, 1))
    else:
        total = rows.weights.sum()
        local, own[: model.family.continuous], doubt = conflict.heaviest_mode(model, near, total)
        if doubt is not None:
            hidden, path = conflict.guide(model, near, total, local, doubt)
            data = _priors_data(model, path, hidden)
            data["kind"][doubt], local[doubt] = Normal.code, 0
            return data | {"local_start": local, "guided": doubt + 1}
    root = 0.5 * np.eye(len(model.scalars))
    root[: len(own), : len(own)] = near.own_root
    path = curve.straight(np.r_[own, upper], root)
    return _priors_data(model, path) | {"local_start": local, "guided": 0}


def _priors_data(model: Model, path: curve.Curve, *hidden: Scalar) -> dict[str, Any]:
    df, location, scale = prior_arrays(model)
    scalars = model.scalars + hidden
    return vars(path) | {
        "K": model.width,
        "kind": [prior.code for prior in model.bound.coefficients],
        "df": df,
        "location": location,
        "scale": scale,
        "H": len(scalars),
        "noise": model.family.continuous,
        "least": [scalar.least for scalar in scalars],
        "scalar_kind": [scalar.prior.code for scalar in scalars],
        "scalar_args": [(*astuple(scalar.prior), 0, 0, 0)[:3] for scalar in scalars],
        "M": len(path.knots),
    }


def _rows_data(model: Model, rows: Rows, near: Approximation) -> dict[str, Any]:
    folded = 0.0
    if model.family.conjugate:
        X, y = near.quadratic.factor[:, :-1], near.quadratic.factor[:, -1]
        shift, trials, weights = np.zeros(len(y)), np.ones(len(y)), np.ones(len(y))
        folded = rows.weights.sum() - len(y)
    else:
        X = np.column_stack([np.ones((len(rows.y), int(model.design.intercept))), rows.X])
        # Within a run, rows go by how well they fit, so the processor foresees log1p's branches.
        own = model.own_values(near.own)
        fit = model.family.log_density(rows.y, rows.offset + X @ near.theta, rows.trials, *own)
        order = np.lexsort([fit, rows.y * model.family.takes_labels, rows.weights])
        X, y, shift, trials, weights = (
            v[order] for v in (X, rows.y, rows.offset, rows.trials, rows.weights)
        )
    changes = (np.diff(weights) != 0) | (np.diff(y) != 0) & model.family.takes_labels
    run_end = np.r_[np.flatnonzero(changes) + 1, len(y)]
    return {
        "family": model.family.code,
        "N": len(y),
        "X": X,
        "y": y,
        "count": np.zeros(len(y)) if model.family.continuous else y,
        "trials": trials,
        "shift": shift,
        "runs": len(run_end),
        "run_end": run_end,
        "run_weight": weights[run_end - 1],
        "folded": folded,
    }
