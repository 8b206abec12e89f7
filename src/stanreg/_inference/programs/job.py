"""What a strategy hands to the engine: a program, its data, and how to read its draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stanreg._engine.records import Nuts, StanOutput
from stanreg._errors import DataError
from stanreg._inference.modes.regions import Region
from stanreg._model.draws import Draws
from stanreg._resources import STAN
from stanreg._types import Array, Rng

TUNED = STAN / "tuned"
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
    program: Path
    data: Mapping[str, Any]
    read: Callable[[StanOutput, Rng], Draws]  # gives standardised draws by name
    attempts: Sequence[Nuts]  # each safer and slower than the one before
    regions: Sequence[Region] = ()  # regions that this program in particular might miss
    # If Stan samples a surrogate: the log of the true density over that, at standardised draws.
    log_weights: Callable[[Draws], Array] | None = None
    # A last step, after any resampling, for draws that are too large to be copied. With it, `read`
    # and `log_weights` may name the draws as they like.
    complete: Callable[[Draws, Rng], Draws] = lambda draws, rng: draws

    @property
    def n_effects(self) -> int:
        """Of the group-level effects that NUTS moves, beside those in theta."""
        moved = ["n_sampled", *["n_eliminated"] * (self.program.stem == "any_family")]
        return sum(self.data.get(name, 0) for name in moved)


def tuned_job(
    program: str, data: Mapping[str, Any], read: Callable[[StanOutput, Rng], Draws], *attempts: Nuts
) -> Job:
    return Job(TUNED / f"{program}.stan", data, read, (*attempts, *CAREFUL))


def check_cells(cells: float) -> None:
    if cells > MOST_STAN_CELLS:
        raise DataError(
            f"Stan would have to visit {cells:,.0f} numbers at every step, and the limit is "
            f"{MOST_STAN_CELLS:,}. The Gaussian family has no such limit. Nor has another, unless "
            "its likelihood is far from a quadratic, as with very few events, separation, or "
            "slopes that vary over many small groups. Use fewer rows, or a simpler model."
        )
