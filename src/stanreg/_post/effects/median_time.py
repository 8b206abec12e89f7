"""The time at which an averaged survival curve falls to a half, in each draw."""

from collections.abc import Callable

import numpy as np

from stanreg._types import Array

_STRIDE, _MOST_TIMES = 8.0, 60
# Between two times the curve is taken for a Weibull's.
_WIDEST_FALL, _WIDEST_RATIO = 0.06, 1.35


@np.errstate(all="ignore")
def median_time(survival: Callable[[float], Array], start: float, last: float) -> Array:
    """It is inf where the curve has not fallen so far by `last`. All draws share the times."""
    curves = {(start := min(start, last)): survival(start)}
    while True:
        times = np.array(sorted(curves))
        heights = np.array([curves[time] for time in times])
        passed = (heights > 0.5).sum(axis=0)
        piece, draws = np.clip(passed, 1, max(len(times) - 1, 1)) - 1, np.arange(len(passed))
        before, after = heights[piece, draws], heights[(piece + 1) % len(times), draws]
        inside = (passed > 0) & (passed < len(times))
        is_long = times[(piece + 1) % len(times)] > _WIDEST_RATIO * times[piece]
        wide = np.unique(piece[inside & (is_long | (before - after > _WIDEST_FALL))])
        wanted = [times[0] / _STRIDE] * bool((passed == 0).any())
        wanted += [min(times[-1] * _STRIDE, last)] * bool((passed == len(times)).any())
        wanted = [
            time
            for time in [*wanted, *np.sqrt(times[wide] * times[wide + 1])]
            if time not in curves
        ]
        if not wanted or len(curves) >= _MOST_TIMES:
            break
        curves |= {time: survival(float(time)) for time in wanted}
    low, half, high = (np.log(-np.log(np.clip(p, 1e-12, 1 - 1e-12))) for p in (before, 0.5, after))
    found = times[piece] * (times[(piece + 1) % len(times)] / times[piece]) ** (
        (half - low) / (high - low)
    )
    return np.select([inside, passed == 0], [found, 0.0], np.inf)
