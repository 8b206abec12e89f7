"""The data that the tuned programs share, as in stan/tuned/include/*_data.stan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stanreg._engine.records import Nuts, StanOutput
from stanreg._inference.approximation import Approximation
from stanreg._inference.curve import Curve
from stanreg._inference.job import CAREFUL, Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.scalar import Scalar
from stanreg._resources import STAN
from stanreg._types import Array, Rng

TUNED = STAN / "tuned"


def tuned_job(
    program: str, problem: Problem, data: dict[str, Any], curve: Curve, *attempts: Nuts
) -> Job:
    """For a program whose draws are `theta`, and `scalars` in the order of the curve's names."""

    def read(output: StanOutput, rng: Rng) -> Draws:
        theta = {problem.model.population.standardised_name: output["theta"]}
        return problem.model.with_absolute_scalars(read_scalars(output, curve) | theta)

    return Job(TUNED / f"{program}.stan", data, read, (*attempts, *CAREFUL))


def read_scalars(output: StanOutput, curve: Curve) -> dict[str, Array]:
    return dict(zip(curve.names, output["scalars"].T, strict=True))


def parameters_data(
    prior: BlockPrior, in_any_order: Sequence[Scalar], curve: Curve
) -> dict[str, Any]:
    known = {scalar.name: scalar for scalar in in_any_order}
    scalars = [known[name] for name in curve.names]

    def argument(name: str) -> list[float]:
        return [scalar.prior.arguments().get(name, 0.0) for scalar in scalars]

    return {
        "K": len(prior.coefficients),
        "kind": [distribution.code for distribution in prior.coefficients],
        "df": prior.df,
        "location": prior.location,
        "scale": prior.scale,
        "H": len(scalars),
        "lower_bound": [scalar.lower_bound for scalar in scalars],
        "scalar_kind": [scalar.prior.code for scalar in scalars],
        "scalar_df": argument("df"),
        "scalar_location": argument("loc"),
        "scalar_scale": argument("scale"),
        "scalar_shape": argument("shape"),
        "scalar_rate": argument("rate"),
        "sigma_index": _index(curve, "sigma"),
        "lambda_index": _index(curve, "lambda"),
        "tau_index": _index(curve, "tau"),
        "slab_index": _index(curve, "slab"),
        "guided_scale_index": _index(curve, "guided_scale"),
        "n_knots": len(curve.knots),
        "knots": curve.knots,
        "knot_values": curve.values,
        "knot_slopes": curve.slopes,
        "linear_map": curve.linear_map,
        "increasing": curve.increasing,
    }


def single_level_rows(problem: Problem, approximation: Approximation) -> dict[str, Any]:
    if problem.conjugate:
        return _folded_rows(problem)
    order = rows_in_order(problem, problem.eta(approximation.theta), approximation.family_mode)
    return all_rows(problem, problem.X, order)


def rows_data(problem: Problem, rows: dict[str, Any], curve: Curve) -> dict[str, Any]:
    family = problem.family
    weights = rows.pop("weights")
    run_end = np.r_[np.flatnonzero(np.diff(weights)) + 1, len(weights)]
    own_index = [0] * max((parameter.code for parameter in family.parameters), default=0)
    for parameter in family.parameters:
        own_index[parameter.code - 1] = _index(curve, parameter.name)
    return rows | {
        "family": family.code,
        "N": len(weights),
        "count": rows["y"] if family.discrete else np.zeros(len(weights)),
        "n_runs": len(run_end),
        "run_end": run_end,
        "run_weight": weights[run_end - 1],
        "n_codes": len(own_index),
        "own_index": own_index,
    }


def _folded_rows(problem: Problem) -> dict[str, Any]:
    """The few rows that have the sum of squares of all."""
    rows = problem.quadratic.rows
    return {
        "X": rows[:, :-1],
        "y": rows[:, -1],
        "shift": np.zeros(len(rows)),
        "trials": np.ones(len(rows)),
        "weights": np.ones(len(rows)),
        "folded": problem.n_observations - len(rows),
    }


def rows_in_order(problem: Problem, eta: Array, family_free: Array) -> Array:
    """In runs of equal weight. Within a run they go by how well they fit, which lets the
    processor foresee the branches of log1p."""
    return np.lexsort([problem.log_densities(eta, family_free), problem.observed.weights])


def all_rows(problem: Problem, X: Array, order: Array) -> dict[str, Any]:
    observed = problem.observed
    return {
        "X": X[order],
        "y": observed.y[order],
        "shift": observed.offset[order],
        "trials": observed.trials[order],
        "weights": observed.weights[order],
        "folded": 0,
    }


def _index(curve: Curve, name: str) -> int:
    """A scalar's place, counted from 1 as Stan does, or 0 if there is none of that name."""
    return curve.names.index(name) + 1 if name in curve.names else 0
