"""A Gaussian likelihood under a normal prior, along the axes on which both are diagonal."""

from dataclasses import dataclass

import numpy as np

from stanreg._algebra.quadratic import Quadratic
from stanreg._types import Array


@dataclass(frozen=True)
class Spectrum:
    """The coefficients are alpha, whose prior is flat or already among the rows, and then beta.

        beta = prior_mean + scale * prior_sd * xi,   xi ~ Normal(0, 1),
        u ~ Normal(scale * d * (V'xi), sigma),
        alpha ~ Normal(alpha_estimate - alpha_on_beta @ beta, sigma**2 alpha_root alpha_root').

    `d` and `V` are from the singular value decomposition of the design times `prior_sd`.
    """

    prior_mean: Array
    prior_sd: Array
    V: Array
    d: Array
    u: Array
    rss: float
    alpha_estimate: Array
    alpha_on_beta: Array
    alpha_root: Array
    alpha_prior_sd: Array | float = np.inf  # if its prior is among the rows

    @classmethod
    def of(
        cls, quadratic: Quadratic, prior_mean: Array, prior_sd: Array, n_alpha: int = 0
    ) -> "Spectrum":
        """The prior is that of beta, the coefficients after the first `n_alpha`."""
        R, u = quadratic.R[n_alpha:, n_alpha:], quadratic.u[n_alpha:]
        if not len(R):
            R, u = np.zeros((1, len(prior_mean))), np.zeros(1)
        U, d, Vt = np.linalg.svd(R * prior_sd, full_matrices=False)
        root = np.linalg.inv(quadratic.R[:n_alpha, :n_alpha])
        return cls(
            prior_mean,
            prior_sd,
            V=Vt.T,
            d=d,
            u=U.T @ (u - R @ prior_mean),
            rss=quadratic.rss,
            alpha_estimate=root @ quadratic.u[:n_alpha],
            alpha_on_beta=root @ quadratic.R[:n_alpha, n_alpha:],
            alpha_root=root,
        )

    @property
    def n_alpha(self) -> int:
        return len(self.alpha_estimate)

    def prior_precision(self, scale: float) -> Array:
        """Of all the coefficients."""
        return (
            np.r_[np.broadcast_to(self.alpha_prior_sd, self.n_alpha), scale * self.prior_sd] ** -2.0
        )

    def fitted_df(self, scale: float, sigma: float) -> float:
        """The effective number of coefficients."""
        return self.n_alpha + float(np.sum(1 - 1 / (1 + (self.d * scale / sigma) ** 2)))

    def marginal(self, log_ratio: Array | float) -> tuple[Array, Array]:
        """With beta integrated out, the log likelihood is
        -N log(sigma) - half_log_det - squares / (2 sigma**2).
        Those two terms are returned, at each log(scale / sigma).
        """
        inflation = 1 + (np.exp(log_ratio)[..., None] * self.d) ** 2
        return 0.5 * np.log(inflation).sum(-1), (self.u**2 / inflation).sum(-1) + self.rss

    def log_evidence(self, log_sigma: Array, n_observations: float) -> Array:
        """The log likelihood of sigma at a scale of one, up to a constant free of the prior."""
        half_log_det, squares = self.marginal(-log_sigma)
        with np.errstate(over="ignore"):
            misfit = 0.5 * squares * np.exp(-2 * log_sigma)
        return -n_observations * log_sigma - half_log_det - misfit

    def beta(self, scale: Array | float, sigma: Array | float, z: Array) -> Array:
        """Given the scales: the mean where z is zero, and a draw where it is standard normal."""
        xi_sd = (1 + (self.d * scale / sigma) ** 2) ** -0.5
        xi_mean = self.d * self.u * xi_sd**2 * scale / sigma**2
        xi = z + (xi_mean + (xi_sd - 1) * (z @ self.V)) @ self.V.T
        return self.prior_mean + scale * self.prior_sd * xi

    def beta_sd(self, scale: float, sigma: float) -> Array:
        """The posterior standard deviation of each element, given the scales."""
        explained = self.V**2 @ (1 - 1 / (1 + (self.d * scale / sigma) ** 2))
        return scale * self.prior_sd * np.sqrt(np.maximum(1 - explained, 0))

    def mean(self, scale: float, sigma: float) -> Array:
        """The posterior mean of all the coefficients, given the scales."""
        beta = self.beta(scale, sigma, np.zeros(len(self.prior_mean)))
        return np.r_[self.alpha_estimate - self.alpha_on_beta @ beta, beta]

    def log_volume(self, scale: float, sigma: float) -> float:
        """Half the log determinant of the posterior covariance of all the coefficients."""
        alpha = np.log(sigma * np.abs(np.diag(self.alpha_root))).sum()
        beta = np.log(scale * self.prior_sd).sum() - self.marginal(np.log(scale / sigma))[0]
        return float(alpha + beta)
