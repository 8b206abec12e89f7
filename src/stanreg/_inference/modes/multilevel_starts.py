"""Where a multilevel model may have another mode than that of a Laplace fit.

A small SD and a large one can each be a mode. If a slope within groups differs from that between
them, the first has the latter slope, and the second the former. A smooth can be a line in one mode
and a fast wiggle in the other.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.starts import Start, displaced_values, start_with
from stanreg._types import Array

# Steps of a factor e, from zero to 200,000 standard errors of one effect.
_SD_GRID = np.arange(14.0)
_SCALE_GRID = np.arange(-7.0, 8.0)  # around the estimate of a prior's learned scale
_FAR_SHAPE = 1.5  # from its prior's median, in its free value
_HOPELESS = 15  # a log density this far below the mode's
_LARGE_SD = 8  # on the scale of the link, or in units of the outcome's spread


def other_starts(fit: LaplaceFit) -> Iterator[Start]:
    """The profile of the working model is exact for the Gaussian family. For any other it holds
    only near the fit, so the searches from afar are made in earnest too."""
    problem, coordinates = fit.arrangement.problem, fit.working.coordinates
    for places, grid in _directions(fit):
        for free in _other_peaks(fit, places, grid):
            yield fit.start_at(free, displaced=not problem.gaussian)
    for place in coordinates.shapes if len(coordinates.sds) else ():
        # A slow drift in one term can stand in for another term, and a fast one for the noise.
        for side, sds in ((-_FAR_SHAPE, 4), (_FAR_SHAPE, 0.3)):
            free = _moved(fit, coordinates.sds, sds)
            free[place] = coordinates.first_guess()[place] + side
            yield fit.start_at(free, displaced=not problem.gaussian)
    if problem.gaussian:
        return
    here = fit.start_at(fit.free, displaced=True)
    for theta, free in displaced_values(problem, here.theta, here.auxiliary_free):
        eta = fit.eta + problem.X @ (theta - here.theta)
        yield replace(here, theta=theta, auxiliary_free=free, eta=eta)
    yield fit.start_at(with_large_sds(fit), displaced=True)
    if (np.abs(fit.free[coordinates.sds]) > 1).any():
        yield fit.start_at(_moved(fit, coordinates.sds, 0.3), displaced=True)


def _directions(fit: LaplaceFit) -> Iterator[tuple[Array, Array]]:
    """Places among the hyperparameters, and the values that they take together."""
    coordinates, learned = fit.working.coordinates, fit.arrangement.problem.prior.hyperparameters
    yield from ((np.array([place]), _SD_GRID) for place in coordinates.sds)
    if len(coordinates.sds) > 1:
        yield coordinates.sds, _SD_GRID
    for place in coordinates.places(learned[:1]):
        yield np.array([place]), fit.free[place] + _SCALE_GRID


def _other_peaks(fit: LaplaceFit, places: Array, grid: Array) -> list[Array]:
    """The free values at each peak of the profile, but for that of the fit itself."""
    working, here = fit.working, fit.free[places]
    here = np.abs(here) if places[0] in working.coordinates.sds else here
    best = working.profile(fit.free).height
    # The squares only fall as a scale grows, and the rest of the density falls too.
    least_squares, points = working.profile(_moved(fit, places, grid[-1])).squares, []
    for value in grid:
        points.append(point := working.profile(_moved(fit, places, value)))
        ceiling = point.height + working.gain(point.squares, least_squares)
        if value > here.max() + 1 and ceiling < best - _HOPELESS:
            break
    heights = np.array([-np.inf, *(point.height for point in points), np.inf])
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    if len(places) > 1 and len(peaks):  # this path passes the fit by, and one peak is its shadow
        peaks = peaks[(heights[peaks + 1] > best) | (peaks != peaks[_nearest(grid[peaks], here)])]
    else:
        peaks = peaks[np.abs(grid[peaks] - here[0]) > 1]
    return [points[peak].free for peak in peaks]


def _nearest(values: Array, here: Array) -> int:
    return int(np.argmin(np.abs(values - here.mean())))


def _moved(fit: LaplaceFit, places: Array, values: Array | float) -> Array:
    """The correlations that suit the fit's SDs would not suit others, so they become zero."""
    free = fit.free.copy()
    free[places], free[fit.arrangement.correlations] = values, 0
    return free


def with_large_sds(fit: LaplaceFit) -> Array:
    """With a sigma that calls no row an outlier, so that the effects can reach an odd group."""
    problem, coordinates = fit.arrangement.problem, fit.working.coordinates
    spread, auxiliary_free = 1.0, fit.free[: len(problem.auxiliary)]
    if problem.additive and not problem.model.design.roles.se:
        spread = float(np.sqrt(np.mean(problem.observed.y**2)))
        auxiliary_free = start_with(
            problem, np.zeros(1), sigma=np.log(spread), nu=3, skew=0.5
        ).auxiliary_free
    sds = np.maximum(_LARGE_SD * spread, 2 * np.abs(coordinates.signed(fit.free)[coordinates.sds]))
    free = _moved(fit, coordinates.sds, np.arcsinh(sds / coordinates.units))
    free[: len(auxiliary_free)] = auxiliary_free
    return free
