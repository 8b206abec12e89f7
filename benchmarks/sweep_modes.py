"""Seeded models that may have several modes, each against the best of many starts.

The reference shares no code with stanreg's inference. It integrates the effects out by quadrature,
climbs the marginal posterior from many starts with SciPy, and weighs the modes by Laplace's method.
A silent miss is a fit that is called reliable, although its draws are not where that mass is.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

import stanreg as sr

Rng = np.random.Generator
GRID = np.linspace(-4.2, 4.2, 29)  # in the inverse hyperbolic sine of a standard score
LEAST_SHARE = 0.1  # a mode that holds this much must have a third as much of the draws
MOST_GAP = 2  # from the draws' median to the nearest mode, in posterior SDs


@dataclass(frozen=True)
class Case:
    """`log_posterior` takes the parameters in `names`, with logarithms for those in `logged`."""

    formula: str
    data: dict[str, np.ndarray]
    names: list[str]
    logged: list[str]
    log_posterior: Callable[[np.ndarray], float] | None
    starts: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)


def log_t(x: Any, scale: Any, df: Any = 3) -> Any:
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df * scale**2) / 2
    return constant - (df + 1) / 2 * np.log1p((x / scale) ** 2 / df)


def log_half_t(log_x: float, scale: float) -> float:
    return log_t(np.exp(log_x), scale) + log_x


def log_normal(x: Any, sd: Any) -> Any:
    return -0.5 * (x / sd) ** 2 - np.log(sd)


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean()) / x.std()


def integrated(log_rows: Callable, sd: float, centre: np.ndarray, width: np.ndarray) -> float:
    """Over each group's effect, with nodes around zero and around the group's own `centre`.

    `log_rows` takes effects as groups by nodes, and gives each group's log likelihood.
    """
    grids = [(0 * centre, sd + 0 * width), (centre, width)]
    u = np.hstack([middle + size * np.sinh(GRID) for middle, size in grids])
    log_gaps = np.array([np.log(np.hypot(size, u - middle)) for middle, size in grids])
    # The trapezoid rule on each grid, for the smooth share of the integrand where it is the finer.
    log_weights = log_gaps + special.log_softmax(-4 * log_gaps, axis=0)
    own = np.hstack([log_weights[0, :, : len(GRID)], log_weights[1, :, len(GRID) :]])
    return special.logsumexp(log_rows(u) + log_normal(u, sd) + own, axis=1).sum()


def panel(rng: Rng, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Groups by rows: a predictor, and a linear predictor whose slope within groups is another."""
    groups, size = rng.choice([12, 25, 50]), rng.choice(sizes)
    between = (
        rng.lognormal(0, 1, (groups, 1)) if rng.random() < 0.4 else rng.normal(size=(groups, 1))
    )
    between, spread = standardised(between), np.exp(rng.uniform(-3, -0.7))
    within = spread * rng.normal(size=(groups, size))
    slope = rng.choice([-1, 1]) * rng.uniform(2, 22) / spread / np.sqrt(within.size)
    eta = rng.normal(0, 0.4) * between + slope * within + rng.normal(0, 0.25, (groups, 1))
    return between + within, eta


def long_table(x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    return {"x": x.ravel(), "y": y.ravel(), "g": np.repeat(np.arange(len(x)), x.shape[1])}


def within_and_between(x: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Starts for the intercept, the slope and the log SD, from the one slope to the other."""
    apart = x - x.mean(axis=1, keepdims=True)
    slopes = np.sum(apart * eta) / np.sum(apart**2) * np.array([0, 0, 0.1, 0.4, 1])
    return np.column_stack(
        [0 * slopes, slopes, np.log(np.add(np.abs(slopes), [0.1, 1, 0.3, 0.3, 0.3]))]
    )


def slope_by_quadrature(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups by rows, under flat priors: a grid's weights, and the slope's mean at each."""
    sd, sigma = np.meshgrid(np.geomspace(0.02, 60, 500), np.linspace(0.8, 2.2, 140))
    (groups, size), x_bar, y_bar = x.shape, x.mean(axis=1), y.mean(axis=1)
    parts = [(x - x_bar[:, None], y - y_bar[:, None]), (x_bar - x.mean(), y_bar - y.mean())]
    variances = sigma**2, sd**2 + sigma**2 / size
    xx, xy, yy = (
        sum(np.sum(part[a] * part[b]) / v for part, v in zip(parts, variances, strict=True))
        for a, b in ((0, 0), (0, 1), (1, 1))
    )
    log_mass = -groups * (size - 1) * np.log(sigma) - (groups - 1) / 2 * np.log(variances[1])
    log_mass += log_t(sd, 2.5 * y.std(ddof=1)) + np.log(sd)
    return special.softmax(log_mass - 0.5 * (yy - xy**2 / xx + np.log(xx))), xy / xx


def gaussian_conflict(rng: Rng) -> Case:
    x, eta = panel(rng, [3, 8, 25])
    y, size = eta + rng.normal(size=x.shape), x.shape[1]

    def log_posterior(p: np.ndarray) -> float:
        residuals, (sd, sigma) = y - p[0] - p[1] * x, np.exp(p[2:])
        means = residuals.mean(axis=1, keepdims=True)
        value = log_normal(residuals - means, sigma).sum() + len(x) * p[3]
        value += log_normal(means, np.sqrt(sd**2 + sigma**2 / size)).sum()
        return value + log_t(p[:2], 10).sum() + log_half_t(p[2], 2.5) + log_half_t(p[3], 10)

    names = ["Intercept", "x", "sd(Intercept|g)", "sigma"]
    starts = np.pad(within_and_between(x, eta), [(0, 0), (0, 1)])
    return Case("y ~ x + (1|g)", long_table(x, y), names, names[2:], log_posterior, starts)


def conflict_under_a_link(rng: Rng, family: str) -> Case:
    x, eta = panel(rng, [4, 10, 25])
    eta = np.clip(eta * (2 if family == "bernoulli" else 1), -6, 5)
    if family == "bernoulli":
        y, mean, cumulant = rng.random(x.shape) < special.expit(eta), special.expit, softplus
    else:
        y, mean, cumulant = rng.poisson(np.exp(eta)), np.exp, np.exp

    def log_posterior(p: np.ndarray) -> float:
        fixed, sd = p[0] + p[1] * x, np.exp(p[2])
        if family == "bernoulli":
            u = -fixed.mean(axis=1, keepdims=True) * sd**2 / (sd**2 + 4 / x.shape[1])
        else:
            own = np.log(y.sum(1, keepdims=True) + 0.5) - special.logsumexp(fixed, 1, keepdims=True)
            u = own * sd**2 / (sd**2 + 1 / (y.sum(1, keepdims=True) + 0.5))
        for _ in range(20):  # Newton's method, for each group's mode
            m = mean(fixed + u)
            curvature = np.sum(m * (1 - m * (family == "bernoulli")), 1, keepdims=True) + sd**-2
            u = u + np.clip((np.sum(y - m, 1, keepdims=True) - u / sd**2) / curvature, -1.5, 1.5)

        def log_rows(u: np.ndarray) -> np.ndarray:
            eta = fixed[:, :, None] + u[:, None]
            return np.sum(y[:, :, None] * eta - cumulant(eta), axis=1)

        value = integrated(log_rows, sd, u, 1.3 * curvature**-0.5)
        return value + log_t(p[:2], 2.5).sum() + log_half_t(p[2], 2.5)

    names, starts = ["Intercept", "x", "sd(Intercept|g)"], within_and_between(x, eta)
    table, options = long_table(x, 1.0 * y), {"family": family}
    return Case("y ~ x + (1|g)", table, names, names[2:], log_posterior, starts, options)


def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, x)


def odd_groups(rng: Rng) -> Case:
    groups, size = rng.choice([15, 30, 60]), rng.choice([3, 5, 8])
    effects = rng.normal(0, rng.uniform(0.3, 1), (groups, 1))
    odd = rng.integers(1, 4)
    effects[:odd, 0] = rng.choice([-1, 1], odd) * np.exp(rng.uniform(1.5, 5))
    y = effects + rng.standard_t(rng.choice([3, 50]), (groups, size))

    def log_posterior(p: np.ndarray) -> float:
        sd, sigma, excess = np.exp(p[1:])
        residuals, error = y - p[0], sigma / np.sqrt(size)

        def log_rows(u: np.ndarray) -> np.ndarray:
            return log_t(residuals[:, :, None] - u[:, None], sigma, 1 + excess).sum(axis=1)

        centre = np.median(residuals, axis=1, keepdims=True)
        value = integrated(log_rows, sd, centre, np.full_like(centre, 1.5 * error))
        value += np.log1p(excess) - 0.1 * excess + p[3]
        return value + log_t(p[0], 10) + log_half_t(p[1], 2.5) + log_half_t(p[2], 10)

    names = ["Intercept", "sd(Intercept|g)", "sigma", "nu"]
    starts = np.array([[0, sd, 0, nu] for sd in (-0.5, np.log(effects.std())) for nu in (0, 3)])
    table, options = long_table(y, y), {"family": "student_t"}
    return Case("y ~ 1 + (1|g)", table, names, names[1:], log_posterior, starts, options)


def bent_mean(rng: Rng) -> Case:
    """A line through a bend, and a spread that can excuse either side of it."""
    x, z = rng.uniform(-1, 1, (2, rng.choice([60, 200, 600])))
    y = rng.uniform(0.5, 4) * np.abs(x - rng.normal(0, 0.15)) ** rng.choice([1, 2]) + 0.2 * z
    y, X = y + rng.normal(0, rng.uniform(0.05, 0.4), len(x)), np.column_stack([x**0, x, z])

    def log_posterior(p: np.ndarray) -> float:
        value = log_normal(y - X @ p[:3], np.exp(X @ p[3:])).sum()
        return value + log_t(p[:3], 10).sum() + log_t(p[3:], 2.5).sum()

    names = [f"{part}{term}" for part in ("", "sigma~") for term in ("Intercept", "x", "z")]
    data, starts = {"x": x, "z": z, "y": y}, rng.normal(0, 1.5, (16, 6))
    return Case("y ~ x + z; sigma ~ x + z", data, names, [], log_posterior, starts)


def zeros_or_low_counts(rng: Rng) -> Case:
    x = rng.uniform(-1, 1, rng.choice([150, 400]))
    y = rng.poisson(
        np.exp(rng.uniform(-2, 0) + rng.uniform(1, 3.5) * np.abs(x + rng.normal(0, 0.2)))
    )
    y = y * (rng.random(len(x)) > special.expit(rng.normal(-1, 1) + rng.normal(0, 2) * x))

    def log_posterior(p: np.ndarray) -> float:
        eta, odds = p[0] + p[1] * x, p[2] + p[3] * x
        counts = y * eta - np.exp(eta)
        rows = np.where(y == 0, np.logaddexp(odds, counts), counts) - softplus(odds)
        return rows.sum() + log_t(p, 2.5).sum()

    names, options = (
        ["Intercept", "x", "zero~Intercept", "zero~x"],
        {"family": "zero_inflated_poisson"},
    )
    starts = rng.normal(0, 2.5, (16, 4))
    return Case("y ~ x; zero ~ x", {"x": x, "y": y}, names, [], log_posterior, starts, options)


def fast_wiggles(rng: Rng) -> Case:
    """Its reference needs the fit's own basis, and is made by `of_smooth`."""
    x = rng.uniform(size=rng.choice([150, 400]))
    y = rng.uniform(0.4, 1.5) * np.sin(2 * np.pi * rng.uniform(3, 20) * x) + rng.normal(
        0, 0.5, len(x)
    )
    formula, names = f"y ~ s(x, k={rng.choice([40, 60])})", ["sd(s(x))", "sigma"]
    starts = np.array([[sd, -0.5] for sd in range(-3, 8)], dtype=float)
    return Case(formula, {"x": x, "y": y}, names, names, None, starts)


def of_smooth(fit: sr.Fit) -> Callable[[np.ndarray], float]:
    columns = fit._model.smooths[0].terms.matrix(fit.data)
    y, line = fit.data["y"].to_numpy(), np.column_stack([np.ones(len(columns)), columns[:, 0]])
    y = y - line @ np.linalg.lstsq(line, y)[0]
    U, d, _ = np.linalg.svd(columns[:, 1:], full_matrices=False)
    u = U.T @ y

    def log_posterior(p: np.ndarray) -> float:
        value = log_normal(u, np.hypot(np.exp(p[0]) * d, np.exp(p[1]))).sum()
        value -= (len(y) - len(u) - 2) * p[1] + 0.5 * (y @ y - u @ u) * np.exp(-2 * p[1])
        return value + log_half_t(p[0], 2.5) + log_half_t(p[1], 10)

    return log_posterior


def far_predictor(rng: Rng) -> Case:
    """Under the default standardising, against the likelihood alone."""
    rows = rng.choice([300, 1000])
    x = (
        rng.lognormal(0, rng.uniform(1.5, 4), rows)
        if rng.random() < 0.5
        else rng.standard_cauchy(rows)
    )
    x[0] = 10 ** rng.uniform(2, 8)
    y = rng.random(rows) < special.expit(-0.5 + rng.uniform(0.4, 1.2) * x)

    def log_posterior(p: np.ndarray) -> float:
        return special.log_expit(np.where(y, 1, -1) * (p[0] + p[1] * x)).sum()

    options = {"family": "bernoulli", "standardize": True}
    starts = np.array([[0, 1.0]])
    return Case("y ~ x", {"x": x, "y": y}, ["Intercept", "x"], [], log_posterior, starts, options)


KINDS: dict[str, Callable[[Rng], Case]] = {
    "Gaussian, two slopes": gaussian_conflict,
    "Bernoulli, two slopes": lambda rng: conflict_under_a_link(rng, "bernoulli"),
    "Poisson, two slopes": lambda rng: conflict_under_a_link(rng, "poisson"),
    "Student-t, odd groups": odd_groups,
    "Formula for sigma": bent_mean,
    "Formula for zero": zeros_or_low_counts,
    "Fast wiggles": fast_wiggles,
    "Far predictor": far_predictor,
}


def reference_modes(
    log_posterior: Callable[[np.ndarray], float], starts: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Each one's point, precision and log mass."""

    def depth(p: np.ndarray) -> float:
        return float(np.nan_to_num(-log_posterior(p), nan=1e12, posinf=1e12))

    modes: list[tuple[np.ndarray, np.ndarray, float]] = []
    climbs = [optimize.minimize(depth, start, options={"gtol": 1e-2}) for start in starts]
    for found in sorted(climbs, key=lambda found: found.fun):
        x, steps = found.x, 2e-3 * np.eye(len(found.x))
        if any((x - other) @ precision @ (x - other) < 4 for other, precision, _ in modes):
            continue
        sides = [
            [
                depth(x + a + b) + depth(x - a - b) - depth(x + a - b) - depth(x - a + b)
                for a in steps
            ]
            for b in steps
        ]
        precision = np.array(sides) / (4 * 2e-3**2)
        if np.linalg.eigvalsh(precision)[0] > 0:
            modes.append((x, precision, -found.fun - np.linalg.slogdet(precision)[1] / 2))
    return modes


def case_of(kind: str, seed: int) -> Case:
    return KINDS[kind](np.random.default_rng([list(KINDS).index(kind), seed]))


def compare(kind: str, seed: int) -> dict[str, object]:
    case = case_of(kind, seed)
    fit = sr.fit(case.formula, case.data, seed=seed, **{"standardize": False} | case.options)
    draws = fit.draws[case.names]
    for name in case.logged:
        draws[name] = np.log(draws[name] - (name == "nu"))
    modes = reference_modes(case.log_posterior or of_smooth(fit), case.starts)
    shares = special.softmax([log_mass for *_, log_mass in modes])
    gaps = [draws.to_numpy() - point for point, *_ in modes]
    distances = [np.sum(gap @ mode[1] * gap, axis=1) for gap, mode in zip(gaps, modes, strict=True)]
    visited = np.bincount(np.argmin(distances, axis=0), minlength=len(modes)) / len(draws)
    off = np.abs(np.median(gaps[np.argmax(visited)], axis=0) / draws.std()).max()
    missed = ((shares >= LEAST_SHARE) & (visited < shares / 3)).any() or off > MOST_GAP
    return {
        "kind": kind,
        "seed": seed,
        "several": len(modes) > 1,
        "shared": np.sort(shares)[:-1].sum() > 0.01,
        "unreliable": not fit.diagnostics.ok,
        "miss": missed and fit.diagnostics.ok,
        "shares": shares.round(3),
        "visited": visited.round(3),
        "gap": round(off, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=40, help="of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS))
    options, tables = parser.parse_args(), []
    warnings.simplefilter("ignore")
    print("| Kind | Models | Several modes | Mass in several | Called unreliable | Silent misses |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for kind in options.kind:
        seeds = range(options.first, options.first + options.models)
        tables.append(table := pd.DataFrame(compare(kind, seed) for seed in seeds))
        counts = table[["several", "shared", "unreliable", "miss"]].sum()
        print(f"| {kind} | {len(table)} | {' | '.join(map(str, counts))} |", flush=True)
    results = pd.concat(tables)
    print(f"\n{results[results['unreliable'] | results['miss']].to_string(index=False)}")
    sys.exit("Some fits missed the mass, and did not say so." if results["miss"].any() else 0)


if __name__ == "__main__":
    main()
