"""Many rows of any family: Stan samples a quadratic surrogate under the true prior, at a cost free
of the rows, and one pass of importance weights makes the draws the true posterior's."""

from collections.abc import Iterator
from dataclasses import replace

from stanreg._inference.importance.surrogate import Surrogate, fit_surrogate
from stanreg._inference.modes.search import Modes
from stanreg._inference.programs import any_family, quadratic
from stanreg._inference.programs.data.shared import Shared
from stanreg._inference.programs.job import Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

# With fewer rows NUTS is quick anyway, or the likelihood is seldom close enough to a quadratic.
LEAST_ROWS, LEAST_ROWS_PER_PARAMETER = 400, 10
_UNCERTAIN = (0.2, 0.05)  # posterior SDs of a linear predictor, above which its row is kept
_WORTH_A_SECOND = 2000  # rows
_NEGLIGIBLE_SHARE = 1e-4  # of the posterior, in another mode


def applies(problem: Problem, modes: Modes) -> bool:
    fit = modes.laplace_fit
    return may_expand(problem, modes) and not (fit and fit.arrangement.factors)


def may_expand(problem: Problem, modes: Modes) -> bool:
    """Whether any surrogate for the rows is worth trying."""
    size = problem.size + len(problem.auxiliary)
    many_rows = problem.n_rows >= max(LEAST_ROWS, LEAST_ROWS_PER_PARAMETER * size)
    # An expansion holds at one mode, and no weight can tell of another that no draw reaches.
    conflict = modes.prior_conflict
    one_mode = sum(region.share > _NEGLIGIBLE_SHARE for region in modes.regions) <= 1
    uncontradicted = conflict is None or conflict.contradicted_index is None
    return many_rows and one_mode and uncontradicted and not problem.gaussian


def jobs(problem: Problem, modes: Modes) -> Iterator[Job]:
    """Where visiting every row would be slow, a second surrogate keeps more of them."""
    thresholds = _UNCERTAIN if problem.n_rows >= _WORTH_A_SECOND else _UNCERTAIN[:1]
    fit, mode = modes.laplace_fit, modes.approximation
    theta, precision = (
        (fit or mode).theta,
        fit.solution.prior_sd**-2 if fit else mode.prior_precision,
    )
    for uncertain in thresholds:
        if surrogate := fit_surrogate(problem, theta, mode.auxiliary_mode, precision, uncertain):
            yield _job(problem, modes, surrogate)


def _job(problem: Problem, modes: Modes, surrogate: Surrogate) -> Job:
    def log_weights(standard: Draws) -> Array:
        thetas = standard["theta"] if modes.laplace_fit else problem.theta_of(standard)
        return surrogate.log_weights(thetas, problem.free_of(standard))

    if surrogate.kept:
        job = any_family.job(problem, modes, surrogate)
    else:
        job = quadratic.surrogate_job(Shared.of(problem, modes), surrogate.taylor)
    return replace(job, log_weights=log_weights)
