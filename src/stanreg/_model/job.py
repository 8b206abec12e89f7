"""What passes between a model and the engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stanreg._engine.records import Nuts, StanOutput
from stanreg._errors import DataError
from stanreg._types import Array, Rng

MOST_STAN_CELLS = 30_000_000


# In coordinates that are already round, only the step size has to be learned.
QUICK = Nuts(warmup=150, metric="unit_e", start_radius=1)
ADAPTIVE = Nuts(warmup=400, acceptance=0.9, start_radius=1)
CAREFUL = (
    Nuts(acceptance=0.98, max_depth=11, start_radius=1),
    Nuts(acceptance=0.998, max_depth=12, thin=3, start_radius=1),
)


@dataclass(frozen=True)
class Job:
    """A program with its data.

    `read` gives standardised draws by parameters: the coefficients, the family's parameters, then
    the prior's. `attempts` are sampler settings, each safer and slower than the one before.
    """

    program: Path
    data: Mapping[str, Any]
    read: Callable[[StanOutput, Rng], Array]
    attempts: Sequence[Nuts]


def check_cells(cells: float) -> None:
    if cells > MOST_STAN_CELLS:
        raise DataError(
            f"Stan would have to visit {cells:,.0f} numbers at every step, and the limit is "
            f"{MOST_STAN_CELLS:,}. Use fewer rows or columns. The tuned Gaussian programs take any "
            "number of rows, and identical rows can be merged into one with a weight."
        )
