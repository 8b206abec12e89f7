"""What `fit` and `run` share: checks before the chains run, and the warning after."""

import secrets

from stanreg._api.posterior import Posterior
from stanreg._errors import ConvergenceWarning, check_integer, warn


def checked_seed(chains: int, draws: int, warmup: int | None, seed: int | None) -> int:
    """Check the sampler's arguments, and draw a seed if there is none."""
    check_integer("chains", chains, 1, 128)
    check_integer("draws", draws, 4, 10_000_000 // chains)
    if warmup is not None:
        check_integer("warmup", warmup, 1, 10_000_000)
    return secrets.randbits(32) if seed is None else check_integer("seed", seed, 0, 2**32 - 1)


def warn_if_poor(result: Posterior, exception: str | None = None) -> None:
    """Warn once, with Stan's own message if it met an exception in generated quantities."""
    if not (diagnostics := result.diagnostics).ok:
        cause = f" Stan reported: {exception}" if exception else ""
        warn(f"{diagnostics}{cause}", ConvergenceWarning)
