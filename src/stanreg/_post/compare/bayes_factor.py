"""Savage–Dickey Bayes factors: a coefficient's prior density at zero over its posterior density.

The posterior density is the mean over draws of a conditional density. Each conditional is
normalised by quadrature, so it is exact however far in the tail zero lies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import special

from stanreg._algebra.one_coefficient import OneCoefficient
from stanreg._algebra.quadrature import bulk_grid, log_integral
from stanreg._errors import ArgumentError, ModelError, suggestion
from stanreg._model.draws import Draws, count
from stanreg._model.problem import Problem
from stanreg._post.fitted import Fitted
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.positive import Gamma
from stanreg._types import Array, Rng

MOST_COEFFICIENTS = 500
MOST_ERROR = 0.04  # Monte Carlo standard error of the log Bayes factor
_DRAWS_TRIED = (200, 2000)
_LEAST_EFFECTIVE_DRAWS = 50
_PRIOR_DRAWS = 50_000

Conditional: TypeAlias = Callable[[int], float]  # from a draw's number to a log density at zero


@dataclass(frozen=True)
class Hypothesis:
    """The coefficient is zero where theta[index] + others @ theta = null."""

    index: int
    others: Array
    null: float

    def value(self, theta: Array) -> Array:
        return theta[..., self.index] + theta @ self.others


def log_bayes_factor(fitted: Fitted, name: str, rng: Rng) -> float:
    """For "not zero" against "zero"."""
    fitted.require_likelihood("A Bayes factor")
    if fitted.model.is_multilevel:
        raise ModelError(
            "There is no Bayes factor for a model with group-level terms, smooths or correlated "
            "residuals: it needs the posterior density at zero, which cannot be estimated "
            "reliably while those can stand in for the coefficient. Report the credible "
            "interval, or rank fits with and without the term by sr.compare."
        )
    if len(fitted.model.population.prior.bounded):
        raise ModelError(
            "There is no Bayes factor for a model with bounds on a coefficient. Refit without "
            "them, or report the credible interval."
        )
    if name in fitted.model.parameters and name not in fitted.model.population.terms.coefficients:
        raise ModelError(
            f"Bayes factors are for the coefficients of the mean, and {name!r} is not one. Rank "
            "fits with and without it by sr.compare."
        )
    problem, standard = fitted.problem(), fitted.model.standardised(fitted.draws)
    hypothesis = _hypothesis(problem, name)
    make = _given_hidden_scales if problem.conjugate else _along_a_line
    conditional = make(problem, standard, hypothesis, rng)
    order, terms = rng.permutation(count(standard)), np.empty(0)
    for tried in _DRAWS_TRIED:
        terms = np.r_[terms, [conditional(draw) for draw in order[len(terms) : tried]]]
        shares = special.softmax(terms)
        error = np.sqrt(max(shares @ shares - 1 / len(terms), 0))
        if error < MOST_ERROR and 1 / (shares @ shares) > _LEAST_EFFECTIVE_DRAWS:
            posterior = special.logsumexp(terms) - np.log(len(terms))
            return float(_log_prior_density(problem.prior, hypothesis, rng) - posterior)
    raise ModelError(
        f"The Bayes factor for {name!r} cannot be estimated reliably: a few draws decide the "
        "posterior density at zero. That happens when zero is far in the tail, or the draws are "
        "few. Report the credible interval, or compare fits with and without the term by LOO."
    )


def _hypothesis(problem: Problem, name: str) -> Hypothesis:
    block = problem.model.population
    names, prior = problem.model.coefficients, problem.prior
    if name not in names:
        raise ArgumentError(f"There is no coefficient {name!r}. {suggestion(name, names)}")
    if not prior.proper:
        raise ModelError(
            "A Bayes factor needs a proper prior: a flat one has no density at zero to compare "
            "with. Refit with prior='weak', or better with an informative prior for the term."
        )
    if prior.shrinkage:
        raise ModelError(
            f"The {block.requested.named.name} prior gives no Bayes factor: its scale is learned, "
            "which ties the coefficients together and by default makes the prior density at zero "
            "infinite. Refit with weak or informative priors."
        )
    column = block.terms.names.index(name)
    indices, loadings = block.basis.loadings(column)
    indices = indices + problem.of_mean.start
    if block.terms.is_intercept[column] and len(indices) > 1:
        raise ModelError(f"To test the intercept, refit with a prior of your own for {name!r}.")
    if len(names) > MOST_COEFFICIENTS:
        raise ModelError(f"Bayes factors are limited to {MOST_COEFFICIENTS} coefficients.")
    widest = np.argmax(np.abs(loadings) * prior.scale[indices])
    others = np.zeros(problem.size)
    others[indices] = loadings / loadings[widest]
    others[indices[widest]] = 0
    return Hypothesis(indices[widest], others, -block.basis.origin[column] / loadings[widest])


def _log_prior_density(prior: BlockPrior, hypothesis: Hypothesis, rng: Rng) -> float:
    """Exact in the part that has the widest prior, and averaged over draws of any others."""
    rest = np.zeros(1)
    for k in np.flatnonzero(hypothesis.others).tolist():
        rest = rest + hypothesis.others[k] * prior.coefficients[k].sample(rng, _PRIOR_DRAWS)
    densities = prior.coefficients[hypothesis.index].log_density(hypothesis.null - rest)
    return float(special.logsumexp(densities) - np.log(len(rest)))


def _given_hidden_scales(
    problem: Problem, standard: Draws, hypothesis: Hypothesis, rng: Rng
) -> Conditional:
    """For the Gaussian family. Each Student-t prior is a normal with a hidden scale. Given those
    of the others, all coefficients integrate out exactly, and sigma and this scale on a grid."""
    prior, index, sigma = problem.prior, hypothesis.index, problem.sigma
    assert sigma is not None
    thetas = problem.theta_of(standard)
    variances, log_shares = _variance_grid(prior, index, thetas[:, index])
    null = hypothesis.null - hypothesis.value(prior.location)

    def conditional(draw: int) -> float:
        t = (thetas[draw] - prior.location) / prior.scale
        hidden = np.sqrt((prior.df + t**2) / rng.chisquare(prior.df + 1))
        prior_sd = prior.scale * np.where(prior.is_student_t, hidden, 1)
        one = OneCoefficient.of(problem.quadratic, prior.location, prior_sd, index)

        def log_joint(log_sigma: Array, at_null: bool) -> Array:
            """Of the data and log(sigma), and if `at_null` of the coefficient at zero too."""
            likelihood = one.likelihood(log_sigma, problem.n_observations)
            peak, precision, estimate = (values[:, None] for values in likelihood)
            inflation = 1 + precision * variances
            terms = (
                log_shares + peak - 0.5 * (np.log(inflation) + precision * estimate**2 / inflation)
            )
            if at_null:
                rest = one.combination(hypothesis.others * prior_sd, log_sigma)
                intercept, slope, variance = (values[:, None] for values in rest)
                mean = intercept + (1 + slope) * estimate * precision * variances / inflation
                variance = variance + (1 + slope) ** 2 * variances / inflation
                terms -= 0.5 * (np.log(2 * np.pi * variance) + (null - mean) ** 2 / variance)
            return special.logsumexp(terms, axis=1) + sigma.log_density(log_sigma)

        at_zero = log_integral(*bulk_grid(lambda x: log_joint(x, at_null=True), 60))
        return at_zero - log_integral(*bulk_grid(lambda x: log_joint(x, at_null=False), 60))

    return conditional


def _variance_grid(prior: BlockPrior, index: int, draws: Array) -> tuple[Array, Array]:
    """One prior as a mixture of normals: their variances, and the logarithms of their shares."""
    df, scale = prior.df[index], prior.scale[index]
    if not prior.is_student_t[index]:
        return np.array([scale**2]), np.zeros(1)
    farthest = max(np.abs(draws - prior.location[index]).max() / scale, 10)
    step = 0.5 * min(np.sqrt(2 / df), 1)
    log_precision = np.arange(-2 * np.log(farthest) - 8, 10 * step, step)
    log_shares = Gamma(df / 2, df / 2).log_density_of_log(log_precision) + np.log(step)
    return scale**2 * np.exp(-log_precision), log_shares


def _along_a_line(
    problem: Problem, standard: Draws, hypothesis: Hypothesis, rng: Rng
) -> Conditional:
    """Condition on a line through each draw, along which the other parameters follow their
    regression on this one. Were the posterior normal, every line would give the same density."""
    priors = problem.prior.coefficients
    thetas = problem.theta_of(standard)
    frees = problem.free_of(standard)
    tested = hypothesis.value(thetas)
    regression = (tested - tested.mean()) / np.sum((tested - tested.mean()) ** 2)
    theta_direction, free_direction = regression @ thetas, regression @ frees
    eta_direction = problem.X @ theta_direction
    # The grid is even in an inverse hyperbolic sine, so that it reaches far into the tails.
    low, median, high = np.quantile(tested, [0.16, 0.5, 0.84])
    even = np.linspace(-4.5, 4.5, 46)
    grid = np.r_[median + (high - low) * np.sinh(even), hypothesis.null]
    log_stretch = np.log((high - low) * np.cosh(even))

    def conditional(draw: int) -> float:
        steps, eta = grid - tested[draw], problem.eta(thetas[draw])
        theta = thetas[draw] + steps[:, None] * theta_direction
        free = frees[draw] + steps[:, None] * free_direction
        with np.errstate(all="ignore"):
            points = zip(steps, free, strict=True)
            joint = np.array(
                [problem.log_likelihood(eta + s * eta_direction, f) for s, f in points]
            )
            joint += sum(prior.log_density(theta[:, k]) for k, prior in enumerate(priors))
            joint += problem.auxiliary_log_prior(free.T, theta[:, 0])
        joint = np.nan_to_num(joint, nan=-np.inf)
        return float(joint[-1] - log_integral(even, joint[:-1] + log_stretch))

    return conditional
