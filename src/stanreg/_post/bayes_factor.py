"""Savage–Dickey Bayes factors, from the model's conditional densities.

The posterior density at zero is the mean over draws of a conditional density there. Each
conditional is normalised by quadrature, so it is exact however far in the tail zero lies.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from stanreg._design.design import Rows
from stanreg._errors import ArgumentError, ModelError, suggestion
from stanreg._model.approximation import prior_arrays
from stanreg._model.curve import bulk_grid, log_integral
from stanreg._model.distributions import Gamma, StudentT
from stanreg._model.model import Model
from stanreg._model.quadratic import single_out, summarise
from stanreg._types import Array, Rng

MOST_COEFFICIENTS = 500
MOST_ERROR = 0.04  # Monte Carlo standard error of the log Bayes factor


def log_bayes_factor(model: Model, rows: Rows, draws: Array, name: str, rng: Rng) -> float:
    """For "not zero" against "zero". `rows` and `draws` are standardised."""
    index = _tested_coefficient(model, name)
    null = -model.scaling.origin[index] / model.scaling.unit[index]
    conditional = _gaussian if model.family.conjugate else _along_a_line
    log_ratio = conditional(model, rows, draws, index, null, rng)
    order, terms = rng.permutation(len(draws)), np.empty(0)
    for count in (200, 2000):
        terms = np.r_[terms, [log_ratio(draw) for draw in order[len(terms) : count]]]
        shares = special.softmax(terms)
        error = np.sqrt(max(shares @ shares - 1 / len(terms), 0))
        if error < MOST_ERROR and shares @ shares < 0.02:
            return float(np.log(len(terms)) - special.logsumexp(terms))
    raise ModelError(
        f"The Bayes factor for {name!r} cannot be estimated reliably: a few draws decide the "
        "posterior density at zero. That happens when zero is far in the tail, or the draws are "
        "few. Report the credible interval, or compare fits with and without the term by LOO."
    )


def _tested_coefficient(model: Model, name: str) -> int:
    names = model.design.coefficients
    if name not in names:
        raise ArgumentError(f"There is no coefficient {name!r}. {suggestion(name, names)}")
    if not model.prior.proper:
        raise ModelError(
            "A Bayes factor needs a proper prior: a flat one has no density at zero to compare "
            "with. Refit with prior='weak', or better with an informative prior for the term."
        )
    if model.bound.scalars:
        raise ModelError(
            f"The {model.prior.name} prior gives no Bayes factor: its scale is learned, which ties "
            "the coefficients together and by default makes the prior density at zero infinite. "
            "Refit with weak or informative priors."
        )
    if model.design.intercept and name == names[0] and model.scaling.x_centre.any():
        raise ModelError("To test the intercept, refit with a prior of your own for 'Intercept'.")
    if len(names) > MOST_COEFFICIENTS:
        raise ModelError(f"Bayes factors are limited to {MOST_COEFFICIENTS} coefficients.")
    return names.index(name)


def _gaussian(
    model: Model, rows: Rows, draws: Array, index: int, null: float, rng: Rng
) -> Callable[[int], float]:
    """Condition only on the hidden normal scales of the other Student-t priors. The other
    coefficients then integrate out exactly, and sigma and this one by quadrature."""
    quadratic, total = summarise(rows, model.design.intercept), rows.weights.sum()
    df, location, scale = prior_arrays(model)
    heavy = np.array([isinstance(prior, StudentT) for prior in model.bound.coefficients])
    variances, log_shares = np.array([scale[index] ** 2]), np.zeros(1)
    if heavy[index]:
        reach = max(np.abs(draws[:, index] - location[index]).max() / scale[index], 10)
        width = min(np.sqrt(2 / df[index]), 1)
        log_precision = np.arange(-2 * np.log(reach) - 8, 5 * width, 0.5 * width)
        variances = scale[index] ** 2 * np.exp(-log_precision)
        log_shares = Gamma(df[index] / 2, df[index] / 2).log_density_of_log(log_precision)
        log_shares += np.log(0.5 * width)

    def log_ratio(draw: int) -> float:
        t = (draws[draw, : model.width] - location) / scale
        scales = scale * np.where(heavy, np.sqrt((df + t**2) / rng.chisquare(df + 1)), 1)
        single = single_out(quadratic, location, scales, index)

        def evidence(log_sigma: Array, at_null: bool) -> Array:
            level, precision, best = single.given(log_sigma, total)
            level += model.own[0].log_density(log_sigma)
            if at_null:
                return level - 0.5 * precision * (null - location[index] - best) ** 2
            spread = 1 + precision[:, None] * variances
            mixed = log_shares - 0.5 * (np.log(spread) + (precision * best**2)[:, None] / spread)
            return level + special.logsumexp(mixed, axis=1)

        return log_integral(*bulk_grid(lambda s: evidence(s, True), 60)) - log_integral(
            *bulk_grid(lambda s: evidence(s, False), 60)
        )

    return log_ratio


def _along_a_line(
    model: Model, rows: Rows, draws: Array, index: int, null: float, rng: Rng
) -> Callable[[int], float]:
    """Condition on a line through each draw, along which the other parameters follow their
    regression on this one. Were the posterior normal, every line would give the same density."""
    first, width, own = int(model.design.intercept), model.width, model.own
    free = np.column_stack(
        [draws[:, :width], *(s.free(draws[:, width + k]) for k, s in enumerate(own))]
    )
    centred = free - free.mean(axis=0)
    direction = centred.T @ centred[:, index] / (centred[:, index] @ centred[:, index])
    low, middle, high = np.quantile(free[:, index], [0.16, 0.5, 0.84])
    even = np.linspace(-4.5, 4.5, 46)
    grid = np.r_[middle + (high - low) * np.sinh(even), null]
    log_stretch = np.log((high - low) * np.cosh(even))
    priors = model.bound.coefficients
    densities = [prior.log_density for prior in priors] + [scalar.log_density for scalar in own]

    def linear(point: Array) -> Array:
        return point[:first].sum() + rows.X @ point[first:width]

    slope = linear(direction)

    def log_ratio(draw: int) -> float:
        steps, eta = grid - free[draw, index], rows.offset + linear(free[draw])
        points = free[draw] + steps[:, None] * direction
        with np.errstate(all="ignore"):
            level = np.sum([density(points[:, k]) for k, density in enumerate(densities)], axis=0)
            for i, step in enumerate(steps):
                values = model.own_values(points[i, width:])
                density = model.family.log_density(rows.y, eta + step * slope, rows.trials, *values)
                level[i] += rows.weights @ density
        level = np.nan_to_num(level, nan=-np.inf)
        at_null = level[-1] - log_integral(even, level[:-1] + log_stretch)
        return float(at_null - priors[index].log_density(null))

    return log_ratio
