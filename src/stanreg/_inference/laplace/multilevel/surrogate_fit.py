"""The Laplace fit of a surrogate that has the grouping factors integrated out."""

from dataclasses import replace

import numpy as np

from stanreg._inference.laplace.auxiliary import ConditionalShift
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._inference.laplace.taylor import Taylor


def without_factors(fit: LaplaceFit, taylor: Taylor) -> LaplaceFit:
    """Stan gets its coordinates from this. The last of the hyperparameters is an SD."""
    regular, size, free, root = taylor.regular, len(taylor.theta), fit.free.copy(), fit.root.copy()
    arrangement, u = replace(fit.arrangement, eliminated=None, sampled=()), regular.of(taylor.free)
    places, of_u = fit.working.coordinates.places(regular.hyperparameters), taylor.spread[size:]
    of_free = of_u / regular.slope(taylor.free)[:, None]
    free[places], root[places], root[:, places] = taylor.free, 0, 0
    root[np.ix_(places, places)] = np.linalg.cholesky(of_free @ of_free.T)
    if u[-1] < 2 * (spread := np.linalg.norm(of_u[-1])):  # the SD's free value takes either sign
        free[places[-1]], root[places[-1]] = 0, 0
        root[places[-1], places[-1]] = regular.inverse(u + spread / 2)[-1]
    R, across = np.hsplit(taylor.root, [size])
    outcome = np.linalg.lstsq(taylor.root.T, taylor.gradient)[0]
    outcome += R @ (taylor.theta - arrangement.prior.location)
    columns = arrangement.problem.noise(taylor.free) * np.column_stack([R, outcome])
    equations = replace(fit.working.equations, arrangement=arrangement, gram=columns.T @ columns)
    working = replace(fit.working, equations=equations)
    solution = working.solve(free)
    follows, slopes = arrangement.follows_hyperparameters, np.zeros((size, len(u)))
    precision = R[:, follows].T @ R[:, follows] + np.diag(solution.prior_sd[follows] ** -2)
    slopes[follows] = -np.linalg.solve(precision, R[:, follows].T @ across)
    shift = ConditionalShift(slopes * regular.slope(taylor.free), taylor.free, regular)
    return LaplaceFit(working, free, root, solution, fit.eta, shift)
