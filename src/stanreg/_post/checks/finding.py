"""What a check says."""

from dataclasses import dataclass

# A model that is right fails one of the checks less than once in thirty times. A departure
# must also be large enough to matter, so that many rows do not fail every model.
SURPRISING = 0.004
MOST_PREDICTORS = 40  # that are looked along


@dataclass(frozen=True)
class Finding:
    ok: bool
    text: str


def does_not_apply(reason: str) -> Finding:
    return Finding(True, f"This does not apply to {reason}.")
