"""Coordinates for a Student-t prior that the data contradict.

The posterior can then have two modes: in one the prior holds, and in the other it yields to the
data. The hidden scale of the prior most in doubt is sampled along its own quantiles, which closes
the valley between the modes. The other scales start in the heavier mode.
"""

import numpy as np

from stanreg._model import curve
from stanreg._model.approximation import Approximation, prior_arrays
from stanreg._model.distributions import RootInverseGamma, Scalar, StudentT
from stanreg._model.model import Model
from stanreg._model.quadratic import decompose, single_out
from stanreg._types import Array

_MOST_TRIED = 20


def heaviest_mode(
    model: Model, near: Approximation, total: float
) -> tuple[Array, float, int | None]:
    """The log of each prior's hidden scale, log(sigma), and the coefficient most in doubt."""
    df, location, scale = prior_arrays(model)
    heavy = np.array([isinstance(prior, StudentT) for prior in model.bound.coefficients])

    def weigh(local: Array) -> tuple[float, float]:
        spectrum = decompose(near.quadratic, location, scale * np.exp(local))
        prior = -float(df * heavy @ (local + 0.5 * np.exp(-2 * local)))
        if not model.family.continuous:
            half_log_det, squares = spectrum.evidence(np.array(0.0))
            return float(prior - half_log_det - 0.5 * squares), 0.0
        x, level = curve.bulk_grid(
            lambda x: curve.noise_log_density(spectrum, total, model.own[0], x), 60
        )
        return prior + curve.log_integral(x, level), float(x[np.argmax(level)])

    # Let every heavy-tailed prior give way by far, and see where the coefficients go.
    size = np.linalg.norm(near.quadratic.u) / near.quadratic.column_norms()
    loose = np.where(heavy, scale + 3 * (size + np.abs(location)), scale)
    free = decompose(near.quadratic, location, loose).mean(
        1, np.exp(weigh(np.log(loose / scale))[1])
    )
    yielded = np.log(np.maximum(np.abs(free - location) / scale, 1)) * heavy

    best = max((yielded, 0 * yielded), key=lambda local: weigh(local)[0])
    margins = {}
    for index in np.argsort(-yielded)[: min(_MOST_TRIED, np.sum(yielded > 1))]:
        other = best.copy()
        other[index] = yielded[index] - best[index]
        gain = weigh(other)[0] - weigh(best)[0]
        best, margins[int(index)] = other if gain > 0 else best, abs(gain)
    return best, weigh(best)[1], min(margins, key=margins.__getitem__, default=None)


def guide(
    model: Model, near: Approximation, total: float, local: Array, index: int
) -> tuple[Scalar, curve.Curve]:
    """One coefficient's hidden scale as a scalar, and a curve for it and the family's scalars."""
    df, location, scale = prior_arrays(model)
    hidden = Scalar("scale", RootInverseGamma(df[index] / 2, df[index] * scale[index] ** 2 / 2))
    single = single_out(near.quadratic, location, scale * np.exp(local), index)

    def log_density(log_scale: Array, log_sigma: Array) -> Array:
        level, precision, best = single.given(log_sigma, total)
        spread = 1 + precision * np.exp(2 * log_scale)
        return (
            level
            - 0.5 * (np.log(spread) + precision * best**2 / spread)
            + hidden.log_density(log_scale)
        )

    if not model.family.continuous:
        path = curve.scale_curve(lambda x: log_density(x, np.zeros(1)))
        return hidden, curve.beside(path, near.own, near.own_root)

    _, precision, best = single.given(np.log([near.sigma]), total)
    information = precision * near.sigma**2

    def rough(ratio: Array) -> Array:
        misfit = information * best**2 / (1 + information * np.exp(2 * ratio))
        return 0.5 * np.log((near.quadratic.rss + misfit) / total + (near.sigma / 100) ** 2)

    path = curve.ratio_curve(
        lambda ratio: (
            lambda x: log_density(x + ratio, x) + model.own[0].log_density(x),
            rough(ratio),
        )
    )
    return hidden, curve.beside(path, near.own[1:], near.own_root[1:, 1:])
