"""The rows as the tuned programs take them, in stan/tuned/include/rows_data.stan."""

from typing import Any

import numpy as np

from stanreg._families.categories import Ordinal
from stanreg._families.zeros import ExtraZeros
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.laplace.approximation import Approximation
from stanreg._inference.programs.data.adjustments import bounds_data, following_data
from stanreg._inference.programs.data.parameters import index_of
from stanreg._inference.programs.job import check_cells
from stanreg._model.problem import Problem
from stanreg._types import Array


def single_level_data(
    problem: Problem, approximation: Approximation, curve: Curve, surrogate: Surrogate | None
) -> dict[str, Any]:
    """The rows, their offset and the adjustments, for a model of population terms alone."""
    if problem.gaussian:
        data = _folded_rows(problem, curve)
    elif surrogate:
        data = _surrogate_rows(surrogate, approximation, curve)
    else:
        check_rows(problem)
        data = _true_rows(problem, approximation, curve)
    prior = problem.prior
    return (
        data
        | following_data(approximation.following, problem.own.names, curve.names)
        | bounds_data(
            prior, approximation.theta, lambda: approximation.precision, prior.is_unshrunk
        )
    )


def check_rows(problem: Problem) -> None:
    """Refuse rows that are too many for Stan to visit at every step."""
    problem.require_rows(
        "The likelihood is too far from a quadratic for a surrogate, as with very few events, "
        "separation or a parameter that the data do not bound, so Stan must visit the rows."
    )
    of_parameters = sum(block.basis.size for block in problem.model.parameter_blocks.values())
    of_mean = problem.size + sum(len(block.terms.names) for block in problem.model.smooths)
    check_cells((of_mean * problem.n_etas + of_parameters) * problem.n_rows)


def rows_in_order(problem: Problem, eta: Array, family_free: Array) -> Array:
    """In runs of one kind. Within a run they go by how well they fit, which lets the processor
    foresee the branches of log1p."""
    return np.lexsort([problem.log_densities(eta, family_free), _kinds(problem)])


def long_order(problem: Problem, order: Array) -> Array:
    """The same order for the rows of the long format."""
    return (order[:, None] * problem.n_etas + np.arange(problem.n_etas)).ravel()


def rows_data(problem: Problem, X: Array, order: Array, curve: Curve) -> dict[str, Any]:
    observed = problem.observed
    run_end = np.flatnonzero(np.diff(_kinds(problem)[order], append=np.inf)) + 1
    sides = np.zeros(len(order)) if observed.censored is None else observed.censored[order]
    return _family_data(problem, order, curve) | {
        "fused": _is_fused(problem),
        "N": len(order),
        "X": X[long_order(problem, order)],
        "y": observed.y[order],
        "trials": observed.trials[order],
        "weight": observed.weights[order],
        "folded": 0,
        "n_runs": len(run_end),
        "run_end": run_end,
        "run_side": sides[run_end - 1],
        "n_surrogate": 0,
        "surrogate": [],
    }


def _true_rows(problem: Problem, approximation: Approximation, curve: Curve) -> dict[str, Any]:
    order = rows_in_order(problem, problem.eta(approximation.theta), approximation.family_mode)
    shift = problem.offset[long_order(problem, order)]
    return rows_data(problem, problem.X, order, curve) | {"shift": shift}


def _surrogate_rows(
    surrogate: Surrogate, approximation: Approximation, curve: Curve
) -> dict[str, Any]:
    problem = surrogate.problem
    if surrogate.kept:
        data = _true_rows(surrogate.kept, approximation, curve)
    else:
        data = _no_rows(problem.of_rows(np.arange(1)), curve)
    places = [
        *range(problem.size),
        *(problem.size + curve.names.index(n) for n in problem.own.names),
    ]
    rows = np.zeros((len(surrogate.rows), problem.size + len(curve.names) + 1))
    rows[:, [*places, -1]] = surrogate.rows
    return data | {"n_surrogate": len(rows), "surrogate": rows}


def _no_rows(problem: Problem, curve: Curve) -> dict[str, Any]:
    nothing = rows_data(problem, np.zeros((0, problem.size)), np.zeros(0, int), curve)
    return nothing | {"fused": False, "shift": []}


def _folded_rows(problem: Problem, curve: Curve) -> dict[str, Any]:
    """The few rows that have the sum of squares of all."""
    rows = problem.quadratic.rows
    return _no_rows(problem, curve) | {
        "fused": True,
        "N": len(rows),
        "X": rows[:, :-1],
        "y": rows[:, -1],
        "shift": np.zeros(len(rows)),
        "trials": np.ones(len(rows)),
        "weight": np.ones(len(rows)),
        "folded": problem.n_observations - len(rows),
    }


def _family_data(problem: Problem, order: Array, curve: Curve) -> dict[str, Any]:
    family, own = problem.family, problem.own
    codes = {parameter.name: parameter.code for parameter in family.parameters}
    shared = [each.scalar.name for each in own.parameters if not each.draws_name]
    gaps, constant = (shared, []) if isinstance(family, Ordinal) else ([], shared)
    predicted = [each for each in own.parameters if each.draws_name]
    matrices = np.zeros((len(predicted), len(order), len(curve.names)))
    for matrix, each in zip(matrices, predicted, strict=True):
        matrix[:, [curve.names.index(name) for name in own.names[each.places]]] = each.X[order]
    return {
        "family": family.code,
        "link": family.link.code,
        "extra_zeros": family.extra_zeros_code,
        "n_etas": problem.n_etas,
        "n_constant": len(constant),
        "constant_code": [codes[name] for name in constant],
        "constant_index": [index_of(curve, name) for name in constant],
        "n_predicted": len(predicted),
        "predicted_code": [codes[each.scalar.name] for each in predicted],
        "predicted_X": matrices,
        "n_cuts": len(problem.model.cut_names),
        "gap_index": [index_of(curve, name) for name in gaps],
        "intercept_index": min(problem.prior.n_intercepts, 1),
    }


def _is_fused(problem: Problem) -> bool:
    family, observed = problem.family, problem.observed
    plain = observed.censored is None and not problem.model.parameter_blocks
    default_link = family.link == type(family).link
    return bool(family.has_fused_form and default_link and plain and np.ptp(observed.weights) == 0)


def _kinds(problem: Problem) -> Array:
    """Rows of one kind share a branch of their family's function in Stan."""
    family, observed = problem.family, problem.observed
    if _is_fused(problem):
        return np.zeros(len(observed.y))
    if observed.censored is not None:
        return observed.censored
    if problem.model.categories:
        return observed.y
    if isinstance(family, ExtraZeros):
        return 1.0 * (observed.y == 0)
    return family.recession(observed.y, observed.trials)
