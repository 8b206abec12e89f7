"""A cheap trial of a surrogate, before Stan samples it."""

from collections.abc import Callable

import numpy as np

from stanreg._inference.laplace.taylor import Taylor
from stanreg._types import Array, Rng

_PILOT_DRAWS, _HOPELESS = 128, 0.8  # the latter is a standard deviation of log weights
# At this many standard deviations, a skewness of 0.2 gives this log weight.
_PROBE, _HEAVY_TAIL = 4, 2.1


def is_promising(taylor: Taylor, log_weights: Callable[[Array, Array, Rng], Array]) -> bool:
    """From the weights at a few normal draws, and far out along each parameter's own axis.

    The draws that are reweighted later may by chance miss a tail that is too heavy. These do not.
    `log_weights` takes thetas and free values, and draws any effects with the generator.
    """
    root, rng = taylor.spread, np.random.default_rng(0)
    axes = _PROBE * root / np.linalg.norm(root, axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        pilot = log_weights(*taylor.points(rng.standard_normal((_PILOT_DRAWS, len(root)))), rng)
        if not np.std(pilot) < _HOPELESS:
            return False
        probes = log_weights(*taylor.points(np.vstack([0 * axes[0], axes, -axes])), rng)
    return bool(probes.max() - probes[0] < _HEAVY_TAIL)
