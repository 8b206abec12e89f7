"""What a Gaussian likelihood says of one coefficient, with the others integrated out."""

from dataclasses import dataclass

import numpy as np

from stanreg._algebra.quadratic import Quadratic
from stanreg._types import Array


@dataclass(frozen=True)
class OneCoefficient:
    """With b its distance from its prior's location, u ~ Normal(x * b, sqrt(sigma**2 + d**2)).

    The others are location + prior_sd * xi for standard normal xi, and U diag(d) V' is the singular
    value decomposition of their columns times `prior_sd`. x and u are along the columns of U.
    """

    x: Array
    u: Array
    d: Array
    V: Array
    rss: float

    @classmethod
    def of(
        cls, quadratic: Quadratic, location: Array, prior_sd: Array, index: int
    ) -> "OneCoefficient":
        R = quadratic.R
        others = R * np.where(np.arange(len(prior_sd)) == index, 0, prior_sd)
        U, d, Vt = np.linalg.svd(others, full_matrices=False)
        return cls(U.T @ R[:, index], U.T @ (quadratic.u - R @ location), d, Vt.T, quadratic.rss)

    def likelihood(self, log_sigma: Array, n_observations: float) -> tuple[Array, Array, Array]:
        """The log likelihood is peak - precision * (b - estimate)**2 / 2. These, for each sigma."""
        variance = np.exp(2 * log_sigma)[..., None] + self.d**2
        precision = (self.x**2 / variance).sum(-1)
        estimate = (self.x * self.u / variance).sum(-1) / np.maximum(precision, 1e-300)
        residual = self.u - estimate[..., None] * self.x
        peak = -0.5 * (np.log(variance) + residual**2 / variance).sum(-1)
        peak -= (n_observations - len(self.u)) * log_sigma + 0.5 * self.rss * np.exp(-2 * log_sigma)
        return peak, precision, estimate

    def combination(self, loadings: Array, log_sigma: Array) -> tuple[Array, Array, Array]:
        """Given b, loadings @ xi is Normal(intercept + slope * b, variance), for each sigma."""
        along = self.V.T @ loadings
        unseen = max(loadings @ loadings - along @ along, 0)  # where the prior is all there is
        noise = np.exp(2 * log_sigma)[..., None]
        gain = along * self.d / (noise + self.d**2)
        variance = (along**2 * noise / (noise + self.d**2)).sum(-1) + unseen
        return gain @ self.u, -gain @ self.x, variance
