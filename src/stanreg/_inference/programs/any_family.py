"""any_family.stan: any model, by visiting its rows at every gradient."""

from typing import Any

import numpy as np
from scipy import sparse

from stanreg._design.terms.targets import long_format
from stanreg._families.censoring import RIGHT
from stanreg._families.cox import Cox
from stanreg._families.zeros import ExtraZeros
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.importance.surrogate import Surrogate
from stanreg._inference.laplace.multilevel.arrangement import Arrangement, arrange
from stanreg._inference.laplace.multilevel.factor import side_by_side
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data.factors import sparse_rows
from stanreg._inference.programs.data.hyperparameters import index_of
from stanreg._inference.programs.data.residuals import INDEPENDENT_ROWS, StandIns
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.data.whitening import Whitening
from stanreg._inference.programs.job import Job, check_cells
from stanreg._model.problem import Problem
from stanreg._types import Array

_MOST_GRAM_BY_ROW, _UNCERTAIN_LOG_SIGMA = 400_000, 0.2  # numbers; a posterior SD
_MOSTLY_ZERO, _LEAST_SPARSE = 0.1, 30  # the share of a column that is not zero; such columns


def applies(problem: Problem, modes: Modes) -> bool:
    return True


def job(problem: Problem, modes: Modes, surrogate: Surrogate | None = None) -> Job:
    """With a `surrogate`, only the rows that it has kept are visited."""
    rows, fit = surrogate.kept if surrogate and surrogate.kept else problem, modes.laplace_fit
    if fit and problem.model.residuals:
        return Shared.of(problem, modes).job(
            "any_family", _correlated_data(StandIns.of(fit.arrangement))
        )
    check_rows(rows)
    if fit and rows is problem:
        arrangement, eta = fit.arrangement, fit.eta
    else:
        arrangement = arrange(rows)
        eta = rows.offset + arrangement.X @ (fit or modes.approximation).theta
    shared = Shared.of(problem, modes)
    follows = (
        not surrogate
        and shared.data["whitening"] == Whitening.FACTORISED
        and _has_uncertain_sigma(fit)
    )
    data = _rows_data(arrangement, eta, modes.approximation.auxiliary_mode, shared.curve, follows)
    return shared.job("any_family", data, surrogate.taylor if surrogate else None)


def check_rows(problem: Problem) -> None:
    """Refuse rows that are too many for Stan to visit at every step."""
    problem.require_rows(
        "The likelihood is too far from a quadratic for a surrogate, as with very few events, "
        "separation or a parameter that the data do not bound, so Stan must visit the rows."
    )
    model = problem.model
    width = problem.size + sum(len(block.terms.names) for block in model.smooths)
    check_cells(width * model.n_targets * problem.n_rows)


def _rows_data(
    arrangement: Arrangement, eta: Array, free: Array, curve: Curve, follows_sigma: bool
) -> dict[str, Any]:
    """In runs of one kind. Within a run the rows go by how well they fit, which lets the processor
    foresee the branches of log1p."""
    problem, model = arrangement.problem, arrangement.problem.model
    observed, kinds = problem.observed, _kinds(problem)
    order = np.lexsort([problem.log_densities(eta, free), kinds])
    sides = np.zeros(len(order)) if observed.censored is None else observed.censored[order]
    kinds, y, weights = kinds[order], observed.y[order], observed.weights[order]
    if observed.entry is not None:  # to divide by a tail is to take off a censored row
        late = np.flatnonzero(~np.isnan(observed.entry))
        order, y, weights = (
            np.r_[order, late],
            np.r_[y, observed.entry[late]],
            np.r_[weights, -observed.weights[late]],
        )
        kinds = sides = np.r_[sides, np.full(len(late), RIGHT)]
    run_end = np.flatnonzero(np.diff(kinds, append=np.inf)) + 1
    etas = order[:, None] * problem.n_etas + np.arange(problem.n_etas)
    mean_rows, *others = (
        etas[:, problem.etas_of(name)].ravel() for name in model.linear_predictors
    )
    of_mean = arrangement.of_mean
    codes = {parameter.name: parameter.code for parameter in problem.family.parameters}
    constant = [each.name for each in problem.auxiliary if each.name not in problem.family.joint]
    widths = problem.family.baseline.widths if isinstance(problem.family, Cox) else np.zeros(0)
    long = np.concatenate([mean_rows, *others])
    return {
        **INDEPENDENT_ROWS,
        **_in_sparse_rows("entry", side_by_side(arrangement.factors, len(long))[long]),
        **_design_of_mean(arrangement, mean_rows, of_mean),
        "row_offset": problem.offset[long],
        "family": problem.family.code,
        "extra_zeros": problem.family.extra_zeros_code,
        "fused": _is_fused(problem),
        "N": len(order),
        "y": y,
        "has_upper": observed.upper is not None,
        "y_upper": [] if observed.upper is None else np.nan_to_num(observed.upper[order]),
        "n_pieces": len(widths),
        "piece_width": widths,
        "trials": observed.trials[order],
        "weight": weights,
        "n_runs": len(run_end),
        "run_end": run_end,
        "run_side": sides[run_end - 1],
        "n_targets": model.n_targets,
        "K_mean": of_mean.sum(),
        "of_mean": np.flatnonzero(of_mean) + 1,
        "n_constant": len(constant),
        "constant_code": [codes[name] for name in constant],
        "constant_index": [index_of(curve, name) for name in constant],
        "n_predicted": len(others),
        "predicted_code": [codes[each.name] for each in model.predicted],
        "of_predicted": np.flatnonzero(~of_mean) + 1,
        "follows_sigma": follows_sigma,
        "gram_by_row": _gram_by_row(arrangement, order) if follows_sigma else [],
        "predicted_X": [arrangement.X[np.ix_(some, ~of_mean)] for some in others],
    }


def _has_uncertain_sigma(fit: LaplaceFit | None) -> bool:
    """The spread of a Gaussian mean then changes with sigma's, which would make a funnel."""
    if fit is None or fit.arrangement.factors or not fit.arrangement.problem.model.predicted:
        return False
    arrangement, problem = fit.arrangement, fit.arrangement.problem
    cheap = problem.n_rows * arrangement.of_mean.sum() ** 2 <= _MOST_GRAM_BY_ROW
    if not (cheap and problem.family.quadratic_likelihood and problem.orthogonal):
        return False
    spreads = np.linalg.norm(np.linalg.solve(fit.solution.root, arrangement.X[1::2].T), axis=0)
    return bool(spreads.max() > _UNCERTAIN_LOG_SIGMA)


def _gram_by_row(arrangement: Arrangement, order: Array) -> Array:
    X, observed = arrangement.X[2 * order], arrangement.problem.observed
    y, X = observed.y[order] - X @ arrangement.prior.location, X[:, arrangement.of_mean]
    products = np.einsum("n,na,nb->ban", observed.weights[order], X, np.column_stack([X, y]))
    return products.reshape(-1, len(y))  # Stan fills a matrix by columns


def _correlated_data(rows: StandIns) -> dict[str, Any]:
    """Of the family's own keys, the likelihood reads none."""
    N, K = rows.X.shape
    check_cells(N * K)
    unused = [
        "family",
        "extra_zeros",
        "fused",
        "n_sparse",
        "n_design",
        "design_has_ones",
        "n_constant",
        "n_predicted",
        "follows_sigma",
        "has_upper",
        "n_pieces",
    ]
    return {
        **rows.data,
        **_in_sparse_rows("entry", side_by_side(rows.factors, N)),
        **dict.fromkeys(unused, 0),
        **dict.fromkeys(["trials", "weight", "row_offset"], np.zeros(N, dtype=int)),
        **{"N": N, "y": rows.y, "n_runs": 1, "run_end": [N], "run_side": [0], "n_targets": 1},
        **{"X": rows.X, "n_dense": K, "K_mean": K, "of_mean": np.arange(K) + 1},
    }


def _design_of_mean(arrangement: Arrangement, rows: Array, of_mean: Array) -> dict[str, Any]:
    """Standardising fills a category's columns, so their zeros are sought in the user's."""
    problem, others = arrangement.problem, np.flatnonzero(of_mean)
    others, population = others[others >= problem.size], problem.model.population
    in_population = rows // problem.n_etas * problem.model.n_targets + rows % problem.n_etas
    X = long_format(problem.observed.X, problem.model.n_targets)[in_population]
    X = np.hstack([X, arrangement.X[np.ix_(rows, others)]])
    is_sparse = np.count_nonzero(X, axis=0) < _MOSTLY_ZERO * len(X)
    if is_sparse.sum() < _LEAST_SPARSE:
        sizes = {"n_sparse": 0, "n_design": 0, "design_has_ones": 0, "n_dense": of_mean.sum()}
        return sizes | {"X": arrangement.X[np.ix_(rows, of_mean)]}
    identity = np.eye(len(of_mean))
    to_columns = np.vstack([population.basis.matrix @ identity[problem.of_mean], identity[others]])
    S = sparse.csr_array(X[:, is_sparse])
    S.resize(len(rows) // problem.model.n_targets * problem.n_etas, S.shape[1])
    # The rows of a reference level get a column whose coefficient is zero.
    S = sparse.hstack([S, sparse.csr_array(1.0 * (np.diff(S.indptr) == 0)[:, None])], format="csr")
    return _in_sparse_rows("design", S) | {
        "n_sparse": S.shape[1],
        "n_dense": np.sum(~is_sparse),
        "X": X[:, ~is_sparse],
        "to_columns": np.vstack([to_columns[~is_sparse], to_columns[is_sparse], 0 * identity[0]]),
    }


def _in_sparse_rows(name: str, matrix: sparse.csr_array) -> dict[str, Any]:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    has_ones = bool((np.diff(matrix.indptr) == 1).all() and (matrix.data == 1).all())
    data = sparse_rows(name, matrix) | {f"{name}_has_ones": has_ones}
    return data | ({f"{name}_value": [], f"{name}_start": []} if has_ones else {})


def _is_fused(problem: Problem) -> bool:
    family, observed = problem.family, problem.observed
    plain = observed.censored is None and not problem.model.predicted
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
