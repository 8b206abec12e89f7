"""What `fit` and `run` share: checks before the chains run, and statistics after."""

import secrets

from stanreg._api.posterior import Posterior
from stanreg._engine.records import StanOutput
from stanreg._errors import (
    ConvergenceWarning,
    check_integer,
    warn,
)
from stanreg._types import Array

_SAMPLER_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


def checked_seed(chains: int, draws: int, warmup: int | None, seed: int | None) -> int:
    """Check the sampler's arguments, and draw a seed if there is none."""
    check_integer("chains", chains, 1, 128)
    check_integer("draws", draws, 4, 10_000_000 // chains)
    if warmup is not None:
        check_integer("warmup", warmup, 1, 10_000_000)
    return secrets.randbits(32) if seed is None else check_integer("seed", seed, 0, 2**32 - 1)


def sampler_statistics(output: StanOutput) -> dict[str, Array]:
    """Chains by draws for each statistic, under ArviZ's name for it."""
    kinds = {"diverging": bool, "tree_depth": int, "n_steps": int}
    statistics: dict[str, Array] = {
        name: output.values[:, :, output.names.index(column)].astype(kinds.get(name, float))
        for column, name in _SAMPLER_NAMES.items()
        if column in output.names
    }
    if "tree_depth" in statistics and output.max_depth is not None:
        statistics["reached_max_treedepth"] = statistics["tree_depth"] >= output.max_depth
    return statistics


def warn_if_poor(result: Posterior, exception: str | None = None) -> None:
    """Warn once, with Stan's own message if it met an exception in generated quantities."""
    if not (diagnostics := result.diagnostics).ok:
        cause = f" Stan reported: {exception}" if exception else ""
        warn(f"{diagnostics}{cause}", ConvergenceWarning)
