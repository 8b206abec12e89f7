"""Stan's sampler and optimiser."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cmdstanpy.cmdstan_args import OptimizeArgs, SamplerArgs

from stanreg._engine.execution import Run, execute
from stanreg._engine.records import Nuts, StanOutput
from stanreg._errors import EngineError

# Stan estimates no metric from a shorter warm-up than the first, and its default stages of 75, 25
# and 50 iterations need the second.
_LEAST_ADAPTING_WARMUP = 20
_DEFAULT_STAGES = 150
# The first stage takes Stan's own share. The last tunes the step size to the new metric, and with
# Stan's 10% of a warm-up of 20, up to half of the draws diverge.
_FIRST_STAGE_SHARE = 0.15
_LAST_STAGE_SHARE = 0.25
_LEAST_LAST_STAGE = 10

MOST_OPTIMISER_STEPS = 10_000
_ITERATION_LIMIT = 40  # the value of Stan's `converged__` for it
# Where the posterior's SD is near 1, as in the tuned programs, a gradient of this length puts the
# mode within a thousandth of an SD.
_NEGLIGIBLE_GRADIENT = 1e-3


def sample(
    source: Path,
    data: Mapping[str, Any],
    nuts: Nuts,
    *,
    chains: int,
    draws: int,
    seed: int,
    progress: bool | None = None,
) -> StanOutput:
    """Draw with NUTS. Either every chain comes back whole, or this raises."""
    method = SamplerArgs(
        iter_warmup=nuts.warmup,
        iter_sampling=draws * nuts.thin,
        thin=nuts.thin,
        max_treedepth=nuts.max_depth,
        metric_type=nuts.metric,
        adapt_delta=nuts.acceptance,
        **_warmup_stages(nuts.warmup),
    )
    run = Run(method, chains, draws, nuts.warmup + draws * nuts.thin, seed, nuts.start_radius)
    return replace(execute(source, data, run, progress), max_depth=nuts.max_depth)


def _warmup_stages(warmup: int) -> dict[str, Any]:
    """Stages that fit a short warm-up.

    Stan announces that it shortens its own, but leaves the end of the metric's window where it was,
    so that the window never closes and the metric is never set.
    """
    if not _LEAST_ADAPTING_WARMUP <= warmup < _DEFAULT_STAGES:
        return {}
    first = int(_FIRST_STAGE_SHARE * warmup)
    last = max(int(_LAST_STAGE_SHARE * warmup), _LEAST_LAST_STAGE)
    return {
        "adapt_init_phase": first,
        "adapt_metric_window": warmup - first - last,
        "adapt_step_size": last,
    }


def optimize(source: Path, data: Mapping[str, Any]) -> StanOutput:
    """Climb from the origin to a mode with L-BFGS, without the Jacobian of any constraint."""
    steps = MOST_OPTIMISER_STEPS
    method = OptimizeArgs(
        algorithm="LBFGS", iter=steps, tol_obj=1e-14, tol_rel_obj=1.0, tol_rel_grad=10.0
    )
    run = Run(method, 1, 1, steps, seed=1, start_radius=0, harmless=_stalled_at_mode)
    output = execute(source, data, run, progress=None)
    if _hit_iteration_limit(output):
        raise EngineError(
            f"Stan's optimiser found no mode in {steps:,} iterations. "
            "Use the posterior mean or median in summary()."
        )
    return output


def _hit_iteration_limit(output: StanOutput) -> bool:
    """Stan counts that as a normal end, and before 2.39 mentions it only in the log."""
    if "converged__" in output.names:
        return output["converged__"].item() == _ITERATION_LIMIT
    return "Maximum number of iterations" in output.last_words


def _stalled_at_mode(log: str) -> bool:
    """Whether the line search failed only because rounding hides any further gain."""
    # The columns of a step: iteration, log density, length of the step, length of the gradient.
    gradients = re.findall(r"(?m)^ +\d+ +\S+ +\S+ +(\d[\d.e+-]*) ", log)
    failed = "Line search failed" in log
    return failed and bool(gradients) and float(gradients[-1]) < _NEGLIGIBLE_GRADIENT
