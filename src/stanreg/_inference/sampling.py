"""From a problem to its draws: the checks, the choice of a strategy, and the retries."""

import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from itertools import chain
from typing import Any

import numpy as np

from stanreg._draws.diagnostics import Diagnostics
from stanreg._engine.records import Nuts, sampler_statistics
from stanreg._engine.sampler import sample
from stanreg._errors import ArgumentError, DataError, warn
from stanreg._inference.identifiability.identification import identify
from stanreg._inference.importance.resampling import (
    WeightDiagnostics,
    resampled_statistics,
    systematic_resample,
)
from stanreg._inference.modes import regions
from stanreg._inference.modes.refinement import refined
from stanreg._inference.modes.search import Modes, find_modes
from stanreg._inference.programs import literal
from stanreg._inference.programs.job import CAREFUL, Job
from stanreg._inference.strategies import tuned_jobs
from stanreg._inference.survey import rescale_to_sandwich
from stanreg._model.draws import select
from stanreg._model.merging import merged
from stanreg._model.problem import Problem
from stanreg._post.fitted import Fitted, Provenance
from stanreg._version import __version__

MOST_NUMBERS = 200_000_000  # chains times draws times parameters
MOST_EFFECTS = 1_000_000_000  # times draws
MOST_SAMPLED_EFFECTS = 80_000_000  # times draws, of those that Stan moves and writes
_SAMPLED = " that cannot be integrated out,"
_ENOUGH_TO_JUDGE = 2000  # draws


@dataclass(frozen=True)
class SamplingRequest:
    """What the user asked of the sampler."""

    program: str
    chains: int
    draws: int
    warmup: int | None
    seed: int
    progress: bool | None
    refines_smooths: bool = True  # a refit must keep the model as it is
    retries: bool = True


def sample_posterior(problem: Problem, request: SamplingRequest) -> Fitted:
    _check_request(problem, request)
    cautions = identify(problem)
    if request.refines_smooths:
        problem, distinct, modes = refined(problem)
    else:
        modes = find_modes(distinct := merged(problem))
    if request.program == "literal":
        jobs = iter([("literal", literal.job(distinct, modes))])
    else:
        jobs = tuned_jobs(distinct, modes)
    first = next(jobs)  # which may yet refuse the model
    if unexpected := [caution.text for caution in cautions if not caution.expected]:
        warn(" ".join(unexpected))
    texts = tuple(caution.text for caution in cautions)
    results = (_run(problem, modes, *each, request, texts) for each in chain([first], jobs))
    return next(filter(None, results))


def _run(
    problem: Problem,
    modes: Modes,
    strategy: str,
    job: Job,
    request: SamplingRequest,
    cautions: tuple[str, ...],
) -> Fitted | None:
    """The draws of the first attempt that needs no retry. None if their weights are rejected."""
    model, roles = problem.model, problem.model.design.roles
    _check_effects(job.n_effects, request.chains * request.draws, MOST_SAMPLED_EFFECTS, _SAMPLED)
    previous: tuple[Nuts, Diagnostics] | None = None
    for attempt, nuts in enumerate(job.attempts, 1):
        if previous and nuts in CAREFUL and not previous[1].divergences:
            nuts = _longer(previous[0])
        nuts = nuts if request.warmup is None else replace(nuts, warmup=request.warmup)
        output = sample(
            job.program,
            job.data,
            nuts,
            chains=request.chains,
            draws=request.draws,
            seed=request.seed,
            progress=request.progress,
        )
        rng = np.random.default_rng([request.seed, 1])
        standard, statistics = job.read(output, rng), sampler_statistics(output)
        how = {"strategy": strategy, "attempt": attempt} | vars(nuts) | {"warmup": int(nuts.warmup)}
        if job.log_weights:
            log_weights = job.log_weights(standard)
            if not (weights := WeightDiagnostics.on(log_weights, request.chains)).accepted:
                return None
            chosen = systematic_resample(log_weights, request.chains, rng)
            standard = select(standard, chosen)
            statistics = resampled_statistics(statistics, log_weights, chosen)
            how["importance_weights"] = vars(weights)
        standard = job.complete(standard, rng)
        doubts = regions.doubts([*modes.regions, *job.regions], standard)
        if roles.sampling_design:
            standard = rescale_to_sandwich(problem, modes, standard, rng)
        fitted = Fitted(
            model,
            model.in_user_units(standard),
            request.chains,
            statistics,
            request.seed,
            _provenance(request, job, how, output.stan_version),
            problem.frame,
            n_rows=problem.n_rows,
            n_observations=problem.n_observations if roles.weights_are == "counts" else None,
            cautions=cautions,
            doubts=doubts,
        )
        if not (
            request.retries and _worth_retrying(fitted.diagnostics, request.chains * request.draws)
        ):
            break
        previous = nuts, fitted.diagnostics
    return fitted


def _check_request(problem: Problem, request: SamplingRequest) -> None:
    if request.chains * request.draws * len(problem.model.parameters) > MOST_NUMBERS:
        raise ArgumentError(f"chains * draws * parameters must be at most {MOST_NUMBERS:,}.")
    n_effects = sum(len(block.terms.levels) * len(block.sds) for block in problem.model.groups)
    _check_effects(n_effects, request.chains * request.draws, MOST_EFFECTS)
    if request.program == "literal":
        problem.require_rows("A literal program visits the rows.")
        literal.check_applies(problem)


def _check_effects(n_effects: int, draws: int, most: int, which: str = "") -> None:
    if n_effects * draws > most:
        raise DataError(
            f"{n_effects:,} group-level effects{which} times {draws:,} draws is over the limit of "
            f"{most:,}. Use fewer groups, fewer terms that vary by group, or fewer draws."
        )


def _longer(nuts: Nuts) -> Nuts:
    """Chains that mix slowly but do not diverge need more iterations, not smaller steps."""
    return replace(nuts, warmup=max(nuts.warmup, Nuts.warmup), thin=3 * nuts.thin)


def _worth_retrying(found: Diagnostics, draws: int) -> bool:
    """Safer settings do not carry chains across a valley, so a doubt alone is no reason."""
    if draws >= _ENOUGH_TO_JUDGE:
        return not replace(found, doubts=()).ok
    # So few draws can miss the marks by chance, and safer settings would not help with that.
    return bool(
        found.divergences or found.max_r_hat > 1.01 + 20 / draws or found.min_ess < draws / 10
    )


def _provenance(
    request: SamplingRequest, job: Job, how: dict[str, Any], stan_version: str
) -> Provenance:
    versions = {"stanreg": __version__, "Stan": stan_version, **_library_versions()}
    warmup = request.warmup and int(request.warmup)
    return Provenance(request.program, job.program.stem, how, warmup, versions)


@cache
def _library_versions() -> dict[str, str]:
    libraries = ("cmdstanpy", "numpy", "pandas", "formulaic")
    versions = {name: metadata.version(name) for name in libraries}
    return {"Python": platform.python_version(), **versions}
