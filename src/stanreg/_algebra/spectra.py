"""SDs that are a block's SD times a known function of one free value x, as in spectra.stan.

A row of a spectrum is the constant, slope, power, steepness and shift of

    exp(constant + slope * x - power * log(1 + exp(steepness * x + shift))).
"""

import numpy as np
from scipy import special

from stanreg._types import Array

# The roots of a share whose log odds are x, and of what it leaves.
SHARE, REST = np.array([[0, 0.5, 0.5, 1, 0]]), np.array([[0, 0, 0.5, 1, 0]])


def multiples(spectrum: Array, x: Array) -> Array:
    """The last axis of x is for the rows of the spectrum, or has one value for all."""
    constant, slope, power, steepness, shift = spectrum.T
    return np.exp(constant + slope * x - power * np.logaddexp(0, steepness * x + shift))


def matern(frequencies: Array, dimensions: int, nu: float) -> Array:
    """The root of a Matérn kernel's spectral density, for a log length x."""
    power = nu + dimensions / 2
    constant = (
        special.gammaln(power) - special.gammaln(nu) + dimensions / 2 * np.log(2 * np.pi / nu)
    )
    shared = [constant / 2, dimensions / 2, power / 2, 2]
    return np.column_stack(
        [np.tile(shared, (len(frequencies), 1)), np.log(frequencies**2 / (2 * nu))]
    )
