"""The modes and the density of one quantity, from its draws.

The estimate rests on spacings, the distances between order statistics (Pyke 1965, "Spacings").
So no bandwidth has to suit both a narrow mode and a wide one, and no mass leaks over a bound.

`estimate` takes the steps in order:

1. `ties` tells rounding and point masses from a sampler's repeats.
2. `autocorrelation` judges how many draws are worth one independent draw.
3. `antimodes` cuts the line into basins, one for each mode.
4. `spacings` estimates the density within each basin, with the smoother in `whittaker`.

`curve` turns the estimate into a line to plot. SciPy is imported on first use, as it loads slowly.
"""

from stanreg._draws.density.checks import check_draws
from stanreg._draws.density.curve import density
from stanreg._draws.density.estimate import DensityEstimate, estimate_density

__all__ = ["DensityEstimate", "check_draws", "density", "estimate_density"]
