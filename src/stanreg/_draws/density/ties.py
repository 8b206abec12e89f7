"""Tied draws, which come from rounding, from a point mass or from a rejected proposal."""

from dataclasses import dataclass

import numpy as np

from stanreg._types import Array

TINY = 1e-300  # keeps a width above zero, so that its logarithm and its inverse are finite

# No working sampler stays at one value for so many draws, so such a value is a point mass.
_ATOM_SHARE = 0.1
_LEAST_ATOM_COUNT = 5
# With this many draws to a grid point, their counts need no smoothing.
_AMPLE_MEAN_COUNT = 30
# Continuous draws almost never have successive gaps that agree so closely. On a grid many do,
# though not those in the tails, where points are skipped.
_EQUAL_GAP_TOLERANCE = 1e-3
_GRID_SHARE_OF_EQUAL_GAPS = 0.25
_NEIGHBOURS = 3  # a cell is as wide as the least of this many gaps on either side
_ISOLATED_CELLS_PER_GAP = 1000  # so many that the space between two lone values is plainly empty


@dataclass(frozen=True)
class DistinctDraws:
    """The distinct draws in order, with how often each occurs and the cell that it stands for."""

    values: Array
    counts: Array
    cell_widths: Array
    on_grid: bool  # as integers and rounded numbers are

    def __getitem__(self, part: slice) -> "DistinctDraws":
        return DistinctDraws(
            self.values[part], self.counts[part], self.cell_widths[part], self.on_grid
        )

    def atoms(self) -> Array:
        """Which values have a probability of their own, that their count estimates well."""
        draws = self.counts.sum()
        well_filled = self.on_grid and draws >= _AMPLE_MEAN_COUNT * self.values.size
        return (self.counts >= max(_ATOM_SHARE * draws, _LEAST_ATOM_COUNT)) | well_filled

    def mid_ranks(self) -> Array:
        """Each value's mean position among the sorted draws, counting from 0."""
        return np.cumsum(self.counts) - (self.counts + 1) / 2

    def order_statistics(self) -> Array:
        """The draws in order, with ties spaced evenly over their cell."""
        counts = self.counts
        if counts.max() == 1:
            return self.values
        from_middle = np.arange(counts.sum()) - np.repeat(self.mid_ranks(), counts)
        steps = np.repeat(self.cell_widths / counts, counts)
        return np.repeat(self.values, counts) + from_middle * steps


def tally(values: Array, counts: Array, integer_step: float) -> DistinctDraws:
    """Give cells to two or more distinct values, on whose scale integers are that step apart."""
    gaps = np.maximum(np.diff(values), TINY)
    if values.size == 2:
        # Two values show no step of their own: only successive integers count as neighbours.
        width = gaps[0] if gaps[0] == integer_step else gaps[0] / _ISOLATED_CELLS_PER_GAP
        return DistinctDraws(values, counts, np.full(2, width), on_grid=True)

    equal_gaps = np.mean(np.abs(np.diff(gaps)) < _EQUAL_GAP_TOLERANCE * gaps[1:])
    all_frequent = counts.min() >= _ATOM_SHARE * counts.sum()
    on_grid = bool(counts.max() > 1 and (equal_gaps > _GRID_SHARE_OF_EQUAL_GAPS or all_frequent))

    padded = np.pad(gaps, _NEIGHBOURS, mode="edge")
    nearby_gaps = [padded[shift : shift + values.size] for shift in range(2 * _NEIGHBOURS)]
    widths = np.min(nearby_gaps, axis=0)
    return DistinctDraws(
        values, counts, widths if on_grid else np.minimum(widths, np.median(gaps)), on_grid
    )


def positive_widths(lower: Array, upper: Array) -> Array:
    """`upper - lower`, but at least the step between floats there."""
    return np.maximum(upper - lower, np.spacing(np.abs(upper)) + TINY)
