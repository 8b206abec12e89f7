"""Many rows of any family: Stan samples a quadratic stand-in under the true prior, at a cost free
of the rows, and one pass of importance weights makes the draws the true posterior's."""

from collections.abc import Iterator
from dataclasses import replace

from stanreg._inference.job import Job
from stanreg._inference.modes import Landscape
from stanreg._inference.reweighting.stand_in import StandIn, fit_stand_in
from stanreg._inference.strategies import mixture, whitened
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._types import Array

# With fewer rows NUTS is quick anyway, or the likelihood is seldom close enough to a quadratic.
LEAST_ROWS, LEAST_ROWS_PER_PARAMETER = 400, 10
_UNCERTAIN = (0.2, 0.05)  # posterior SDs of a linear predictor, above which its row is kept
_WORTH_A_SECOND = 2000  # rows
_NEGLIGIBLE_SHARE = 1e-4  # of the posterior, in another mode


def applies(problem: Problem, landscape: Landscape) -> bool:
    if problem.gaussian or problem.model.multilevel:
        return False
    size = problem.size + len(problem.own.scalars)
    many_rows = problem.n_rows >= max(LEAST_ROWS, LEAST_ROWS_PER_PARAMETER * size)
    # The expansion holds at one mode, and no weight can tell of another that no draw reaches.
    conflict = landscape.prior_conflict
    one_mode = sum(rival.share > _NEGLIGIBLE_SHARE for rival in landscape.rivals) <= 1
    return many_rows and one_mode and (conflict is None or conflict.contradicted_index is None)


def jobs(problem: Problem, landscape: Landscape) -> Iterator[Job]:
    """Where visiting every row would be slow, a second stand-in keeps more of them."""
    thresholds = _UNCERTAIN if problem.n_rows >= _WORTH_A_SECOND else _UNCERTAIN[:1]
    for uncertain in thresholds:
        if stand_in := fit_stand_in(problem, landscape.approximation, uncertain):
            yield _job(problem, landscape, stand_in)


def _job(problem: Problem, landscape: Landscape, stand_in: StandIn) -> Job:
    def log_weights(standard: Draws) -> Array:
        thetas = standard[problem.model.population.standardised_name]
        return stand_in.log_weights(thetas, problem.own.free_draws(standard))

    inner = mixture if mixture.applies(problem, landscape) else whitened
    return replace(inner.job(problem, landscape, stand_in), log_weights=log_weights)
