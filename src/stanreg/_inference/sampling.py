"""From a problem to its draws: the checks, the choice of a strategy, and the retries."""

import platform
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata

import numpy as np
import pandas as pd

from stanreg._engine.records import Nuts, sampler_statistics
from stanreg._engine.sampler import sample
from stanreg._errors import ArgumentError, warn
from stanreg._inference import rivals
from stanreg._inference.identification import identify
from stanreg._inference.job import Job, check_cells
from stanreg._inference.modes import explore
from stanreg._inference.offsets import refuse_raw_exposure
from stanreg._inference.strategies import choose_job, literal
from stanreg._inference.survey import rescale_to_sandwich
from stanreg._model.problem import Problem
from stanreg._post.diagnostics import Diagnostics
from stanreg._post.fitted import Fitted, Provenance
from stanreg._version import __version__

MOST_NUMBERS = 200_000_000  # chains times draws times parameters
_ENOUGH_TO_JUDGE = 2000  # draws


@dataclass(frozen=True)
class Request:
    """What the user asked of the sampler."""

    program: str
    chains: int
    draws: int
    warmup: int | None
    seed: int
    progress: bool | None


def sample_posterior(problem: Problem, frame: pd.DataFrame, request: Request) -> Fitted:
    model, roles = problem.model, problem.model.design.roles
    _check_request(problem, request)
    refuse_raw_exposure(problem, frame)
    cautions = identify(problem)
    landscape = explore(problem)
    job = (literal.job if request.program == "literal" else choose_job)(problem, landscape)
    if unexpected := [caution.text for caution in cautions if not caution.expected]:
        warn(" ".join(unexpected))
    for nuts in job.attempts:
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
        standard = job.read(output, np.random.default_rng([request.seed, 1]))
        doubts = rivals.doubts([*landscape.rivals, *job.rivals], standard)
        if roles.weights_are == "survey":
            standard = rescale_to_sandwich(problem, landscape.approximation, standard)
        fitted = Fitted(
            model,
            model.in_user_units(standard),
            request.chains,
            sampler_statistics(output),
            request.seed,
            _provenance(request, job, nuts, output.stan_version),
            frame,
            n_rows=len(frame),
            n_observations=problem.n_observations if roles.weights_are == "counts" else None,
            cautions=tuple(caution.text for caution in cautions),
            doubts=doubts,
        )
        if not _worth_retrying(fitted.diagnostics, request.chains * request.draws):
            break
    return fitted


def _check_request(problem: Problem, request: Request) -> None:
    if request.chains * request.draws * len(problem.model.parameters) > MOST_NUMBERS:
        raise ArgumentError(f"chains * draws * parameters must be at most {MOST_NUMBERS:,}.")
    if request.program == "literal":
        literal.check_applies(problem)
    elif not problem.family.quadratic_likelihood:
        check_cells(problem.size * len(problem.observed.y))


def _worth_retrying(found: Diagnostics, draws: int) -> bool:
    """Safer settings do not carry chains across a valley, so a doubt alone is no reason."""
    if draws >= _ENOUGH_TO_JUDGE:
        return not replace(found, doubts=()).ok
    # So few draws can miss the marks by chance, and safer settings would not help with that.
    return bool(
        found.divergences or found.max_r_hat > 1.01 + 20 / draws or found.min_ess < draws / 10
    )


def _provenance(request: Request, job: Job, nuts: Nuts, stan_version: str) -> Provenance:
    versions = {"stanreg": __version__, "Stan": stan_version, **_library_versions()}
    warmup = request.warmup and int(request.warmup)
    settings = vars(nuts) | {"warmup": int(nuts.warmup)}
    return Provenance(request.program, job.program.stem, settings, warmup, versions)


@cache
def _library_versions() -> dict[str, str]:
    libraries = ("cmdstanpy", "numpy", "pandas", "formulaic")
    versions = {name: metadata.version(name) for name in libraries}
    return {"Python": platform.python_version(), **versions}
