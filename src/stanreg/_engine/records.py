"""What the engine is told and what it returns. Importing this does not load CmdStanPy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class Nuts:
    """Settings of Stan's sampler. The defaults are Stan's."""

    warmup: int = 1000
    metric: str = "diag_e"
    acceptance: float = 0.8
    max_depth: int = 10
    thin: int = 1
    start_radius: float = 2.0


@dataclass(frozen=True)
class StanOutput:
    """Stan's columns, the sampler's own included: `values` is chains by draws by `names`.

    `max_depth` is the sampler's limit on tree depth. `exception` is Stan's message for the first
    draw whose generated quantities failed, and are NaN for that reason. `last_words` is the end of
    the first chain's log.
    """

    names: Sequence[str]
    values: Array
    stan_version: str
    max_depth: int | None = None
    exception: str | None = None
    last_words: str = ""

    def __getitem__(self, variable: str) -> Array:
        """A variable's columns, as all draws by its elements."""
        columns = [i for i, name in enumerate(self.names) if name.split("[")[0] == variable]
        return np.concatenate(self.values[:, :, columns])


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
