"""`run`: draws from any Stan program."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stanreg._api.chains import checked_seed, warn_if_poor
from stanreg._api.posterior import Posterior
from stanreg._engine.records import Nuts, sampler_statistics
from stanreg._engine.sampler import sample
from stanreg._errors import (
    ArgumentError,
    check_integer,
    check_number,
    suggestion,
)
from stanreg._resources import programs
from stanreg._types import PathLike

_MOST_DEPTH = 30  # Stan counts the steps of a draw in a 32-bit integer


class ProgramDraws(Posterior):
    """The draws of a Stan program, whose vectors and matrices have a column for each element."""

    def to_arviz(self) -> Any:
        """The draws as the installed ArviZ takes them. A `log_lik` is the log likelihood."""
        from stanreg._api.arviz import for_installed_arviz, groups_of_program

        return for_installed_arviz(groups_of_program(self.parameters, self._values, self._sampler))


def run(
    program: PathLike,
    data: Mapping[str, Any] | None = None,
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    adapt_delta: float = 0.8,
    max_depth: int = 10,
    seed: int | None = None,
    progress: bool | None = None,
) -> Posterior:
    """Run a Stan program on a data dictionary.

    Parameters
    ----------
    program
        A program that ships, such as `"ridge_regression"`, or the path of a `.stan` file.
    data
        A number, an array or a tuple for each entry of the program's data block. Other entries
        are ignored.
    adapt_delta
        The sampler's target acceptance rate. Raise it towards 1 to remove divergences.
    max_depth
        The greatest tree depth. A draw takes up to 2**max_depth steps.
    chains, draws, warmup, seed, progress
        As in `fit`. The warm-up is 1,000 iterations by default.
    """
    seed = checked_seed(chains, draws, warmup, seed)
    if not 0.1 <= check_number("adapt_delta", adapt_delta) < 1:
        raise ArgumentError(f"adapt_delta must lie between 0.1 and 1, not {adapt_delta}.")
    max_depth = check_integer("max_depth", max_depth, 1, _MOST_DEPTH)
    if not isinstance(data, Mapping | None):
        raise ArgumentError("data must be a dictionary of the program's data entries.")
    nuts = Nuts(warmup=warmup or Nuts.warmup, acceptance=adapt_delta, max_depth=max_depth)
    output = sample(
        _source(program), data or {}, nuts, chains=chains, draws=draws, seed=seed, progress=progress
    )
    kept = [index for index, name in enumerate(output.names) if not name.endswith("__")]
    if not kept:
        raise ArgumentError(f"{program} has neither parameters nor generated quantities.")
    names = tuple(output.names[index] for index in kept)
    result = ProgramDraws(
        names, seed, np.ascontiguousarray(output.values[:, :, kept]), sampler_statistics(output)
    )
    warn_if_poor(result, output.exception)
    return result


def _source(program: PathLike) -> Path:
    path, shipped = Path(program).expanduser(), programs()
    if path.suffix == ".stan" and path.is_file():
        return path.resolve()
    if (name := str(program).removesuffix(".stan")) in shipped:
        return shipped[name]
    hint = suggestion(name, shipped)
    raise ArgumentError(f"'{program}' is neither a .stan file nor a program that ships. {hint}")
