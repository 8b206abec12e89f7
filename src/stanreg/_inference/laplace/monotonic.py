"""Coordinates for a monotonic term: its total, and the log ratios of its steps to the last.

The steps' estimates are taken to be normal. Given the shares the total then is too, so only the
ratios are searched, from the best steps of either sign.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanreg._inference.laplace.auxiliary import positive_definite
from stanreg._inference.laplace.expansion import Expansion
from stanreg._probability.distributions import Step
from stanreg._types import Array

_CLEAR = 3  # posterior SDs of a total from zero, beyond which chains seldom cross it


@dataclass(frozen=True, eq=False)
class StepMode:
    mean: Array
    root: Array  # of the covariance
    log_mass: float

    @property
    def is_clear(self) -> bool:
        return bool(abs(self.mean[0]) > _CLEAR * np.linalg.norm(self.root[0]))


def step_modes(estimate: Array, covariance: Array, step: Step) -> list[StepMode]:
    """The heavier first. `estimate` and `covariance` have the normal that stands for `step` in
    them."""
    from scipy.optimize import minimize, nnls

    precision, size = np.linalg.inv(covariance), len(estimate)
    score, (loc, scale) = (
        precision @ estimate,
        (step.total.arguments()[key] for key in ("loc", "scale")),
    )
    of_data = positive_definite(precision - np.eye(size) / step.scale**2, 0)

    def given(ratios: Array) -> tuple[Array, Array, Array]:
        """For each row of them, the log density, and the total's mean and precision."""
        log_shares = special.log_softmax(np.pad(np.atleast_2d(ratios), [(0, 0), (0, 1)]), axis=1)
        shares = np.exp(log_shares)
        pull, weight = (
            shares @ score + loc / scale**2,
            np.sum(shares @ of_data * shares, axis=1) + scale**-2,
        )
        return (
            log_shares.sum(axis=1) + 0.5 * (pull**2 / weight - np.log(weight)),
            pull / weight,
            weight,
        )

    modes, upper = [], np.linalg.cholesky(precision).T
    for sign in (1, -1):
        start = np.log(nnls(upper, sign * upper @ estimate)[0] + np.diag(precision) ** -0.5 / 2)
        ratios, root = start[:-1] - start[-1], np.zeros((size, size))
        if size > 1:
            ratios = minimize(lambda x: -given(x)[0][0], ratios, method="BFGS").x
            steps = 1e-3 * np.eye(size - 1)
            curvature = Expansion.by_differences(lambda x: given(x)[0], ratios, steps).curvature
            root[1:, 1:] = np.linalg.cholesky(np.linalg.inv(positive_definite(curvature, 0.3)))
            root[0, 1:] = (
                Expansion.by_differences(lambda x: given(x)[1], ratios, steps).gradient
                @ root[1:, 1:]
            )
        height, total, weight = (each[0] for each in given(ratios))
        root[0, 0] = weight**-0.5
        modes.append(StepMode(np.r_[total, ratios], root, height + np.log(np.diag(root)[1:]).sum()))
    return sorted(modes, key=lambda mode: -mode.log_mass)
