"""Any family with group-level terms or smooths, whitened by a Gaussian model that stands in."""

from scipy import sparse

from stanreg._inference.modes.search import Modes
from stanreg._inference.programs.data import multilevel as program_data
from stanreg._inference.programs.data.rows import check_rows, long_order, rows_data, rows_in_order
from stanreg._inference.programs.job import Job
from stanreg._model.problem import Problem


def applies(problem: Problem, modes: Modes) -> bool:
    return modes.laplace_fit is not None


def job(problem: Problem, modes: Modes) -> Job:
    fit = modes.laplace_fit
    assert fit is not None
    check_rows(problem)  # its smooths may have grown
    arrangement = fit.arrangement
    order = rows_in_order(problem, fit.eta, modes.approximation.family_mode)
    data = program_data.multilevel_data(fit, program_data.main_levels(fit))
    data |= rows_data(problem, arrangement.X, order, fit.curve)
    order = long_order(problem, order)
    data["row_offset"] = problem.offset[order]
    Z = arrangement.Z_outer
    if arrangement.main:
        Z = sparse.hstack([arrangement.main.Z, Z], format="csr")[order]
    intercepts_only = Z.nnz == len(order) and bool((Z.data == 1).all())
    data |= program_data.compressed_rows("entry", Z)
    data |= {"n_entries": Z.nnz, "intercepts_only": intercepts_only}
    if intercepts_only:
        data |= {"entry_value": [], "entry_start": []}
    return program_data.multilevel_job("multilevel", fit, data)
