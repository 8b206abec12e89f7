"""From Stan's output to named draws. The effects are rebuilt here from their standard scores, which
spares Stan from writing them too."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from stanreg._engine.records import StanOutput
from stanreg._inference.laplace.multilevel.alone import InSeries, by_level
from stanreg._inference.laplace.multilevel.correlated import VisitRows
from stanreg._inference.laplace.multilevel.equations import factor_slices, with_signs
from stanreg._inference.laplace.multilevel.factor import GroupFactor
from stanreg._inference.laplace.multilevel.fit import LaplaceFit
from stanreg._model.draws import Draws
from stanreg._model.residuals.free_covariance import ROOT
from stanreg._parallel import for_each_block
from stanreg._types import Array, Rng

_CELLS_IN_CACHE = 60_000
# Above this many numbers a factor's effects are kept in single precision, which halves the memory.
_MOST_IN_DOUBLE = 20_000_000


def sampled_variables(output: StanOutput, rng: Rng) -> Draws:
    """Those that both programs write."""
    return {name: output[name] for name in ("theta", "free", "hyperparameters", "z_sampled")}


def storage_type(n_numbers: int) -> type:
    return np.float64 if n_numbers <= _MOST_IN_DOUBLE else np.float32


def read_draws(
    fit: LaplaceFit, variables: Draws, eliminated_scores: Callable[[slice], Array] | None = None
) -> Draws:
    """`eliminated_scores` gives that factor's z for some of the draws, as draws by effects."""
    arrangement, equations = fit.arrangement, fit.working.equations
    model, coordinates = arrangement.problem.model, fit.working.coordinates
    theta, signed = variables["theta"], coordinates.signed(variables["free"])
    draws = dict(zip(coordinates.names, variables["hyperparameters"].T, strict=False))
    draws |= {block.standardised_name: theta[:, span] for block, span in arrangement.slices.items()}
    draws |= {b.root_name: c.root(signed) for b, c in arrangement.covariances.items()}
    draws["theta"] = theta
    if isinstance(arrangement.residuals, VisitRows):
        draws[ROOT] = arrangement.residuals.covariance.root(signed)
    for block in {factor.block for factor in (*arrangement.factors, *arrangement.small)}:
        shape = len(theta), len(block.terms.levels), len(block.sds)
        draws[block.name] = np.zeros(shape, storage_type(math.prod(shape)))

    def add(factor: GroupFactor, some: slice, effects: Array, rotation: Array | None) -> Array:
        """`effects` are draws by levels or directions, for one term after another."""
        effects = effects if rotation is None else effects @ rotation.T
        by_term = effects.reshape(len(effects), *factor.shape[::-1])
        draws[factor.block.name][some, :, factor.terms] += by_term.mT
        return effects

    for factor, span in arrangement.small.items():
        add(factor, slice(None), theta[:, span], factor.root)
    if not arrangement.factors:
        return model.with_absolute_scales(draws)

    assert eliminated_scores is not None
    sigma = draws.get("sigma", np.ones(len(theta)))
    roots = {factor: factor.covariance.root(signed) for factor in arrangement.factors}
    delta = np.column_stack([theta - arrangement.prior.location, np.ones(len(theta))])
    if shift := fit.shift:  # the effects do not answer that move
        delta[:, :-1] -= shift.move(variables["free"][:, : len(shift.centre)])
    z_sampled, sampled_scores = variables["z_sampled"], sampled_score(fit).T
    eliminated_score = np.ascontiguousarray(with_signs(equations.eliminated_cross).T)
    sampled = list(
        zip(factor_slices(arrangement.sampled).items(), fit.solution.reduced.sampled, strict=True)
    )

    def drawn(
        factor: GroupFactor, some: slice, information: Array, score: Array, z: Array
    ) -> Array:
        if factor.gaps is None:
            return np.hstack(
                conditional_effects(roots[factor][some], sigma[some], information, score, z)
            )
        root, ar = roots[factor][some, 0, 0] / sigma[some], signed[some, factor.ar]
        return InSeries(root, information, ar=ar, gaps=factor.gaps).drawn(sigma[some], score, z)

    def fill(block: tuple[slice, Array]) -> None:
        some, z_eliminated = block
        score, scores, effects = delta[some] @ eliminated_score, delta[some] @ sampled_scores, []
        for (factor, span), alone in sampled:
            own = drawn(factor, some, alone.information, scores[:, span], z_sampled[some, span])
            effects.append(add(factor, some, own, alone.rotation))
        if eliminated := arrangement.eliminated:
            if effects:
                score -= (equations.crossed @ np.hstack(effects).T).T
            own = drawn(eliminated, some, equations.eliminated_information, score, z_eliminated)
            add(eliminated, some, own, equations.eliminated_rotation)

    # The scores are taken in order, so the draws do not depend on the number of cores.
    blocks = blocks_of_draws(len(theta), max(factor.size for factor in arrangement.factors))
    for_each_block(fill, ((some, eliminated_scores(some)) for some in blocks))
    return model.with_absolute_scales(draws)


def sampled_score(fit: LaplaceFit) -> Array:
    """The scores that give each sampled level or direction, on its own, the mean that it has among
    the rest."""
    arrangement, reduced = fit.arrangement, fit.solution.reduced
    equations, regression = fit.working.equations, reduced.sampled_regression
    if not arrangement.sampled:
        return regression
    eliminated = by_level(
        reduced.eliminated_covariance, equations.eliminated_cross - equations.crossed @ regression
    )
    residual = (
        equations.sampled_cross
        - equations.sampled_gram @ regression
        - equations.crossed.T @ eliminated
    )
    scores = (
        alone.along(residual[span]) + by_level(alone.information, reduced.sampled_directions[span])
        for alone, span in zip(
            reduced.sampled, factor_slices(arrangement.sampled).values(), strict=True
        )
    )
    return with_signs(np.vstack(list(scores)))


def blocks_of_draws(n_draws: int, n_effects: int) -> list[slice]:
    step = max(_CELLS_IN_CACHE // n_effects, 1)
    return [slice(start, min(start + step, n_draws)) for start in range(0, n_draws, step)]


def whitened_scores(
    root: Array, sigma: Array, information: Array, score: Array
) -> tuple[dict[tuple[int, int], Array], list[Array]]:
    """The entries of L and of t / sigma in factors.stan, each as draws by levels.

    `root` is draws by q by q, `information` levels by q by q, and `score` draws by effects.
    """
    n_levels, q, _ = information.shape
    relative, flat = root / sigma[:, None, None], information.reshape(n_levels, -1).T
    scores = score.reshape(-1, q, n_levels)
    L: dict[tuple[int, int], Array] = {}
    for b in range(q):
        for a in range(b, q):
            weights = (relative[:, :, a, None] * relative[:, None, :, b]).reshape(-1, q * q)
            entry = weights * flat if q == 1 else weights @ flat
            entry -= sum(L[a, c] * L[b, c] for c in range(b))
            L[a, b] = np.sqrt(entry + 1) if a == b else entry / L[b, b]
    solved: list[Array] = []
    for a in range(q):
        t = sum(scores[:, c] * (relative[:, c, a] / sigma)[:, None] for c in range(a, q))
        solved.append((t - sum(L[a, b] * solved[b] for b in range(a))) / L[a, a])
    return L, solved


def conditional_effects(
    root: Array, sigma: Array, information: Array, score: Array, z: Array
) -> list[Array]:
    """Draws by levels for each of the q effects, as `effects_lp` in factors.stan has them."""
    n_levels, q, _ = information.shape
    L, solved = whitened_scores(root, sigma, information, score)
    noise = z.reshape(-1, q, n_levels)
    for a in reversed(range(q)):
        rest = solved[a] + noise[:, a] - sum(L[b, a] * solved[b] for b in range(a + 1, q))
        solved[a] = rest / L[a, a]
    return [
        reduce(np.add, (root[:, a, b, None] * solved[b] for b in range(a + 1))) for a in range(q)
    ]
