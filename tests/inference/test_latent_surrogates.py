"""Surrogates for models with latent blocks: their weights are exact, and their posterior NUTS's."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import Z, assert_same_posterior, problem_of

import stanreg as sr
from stanreg._inference import strategies
from stanreg._inference.coordinates.regular import Regular
from stanreg._inference.importance.level_shapes import LevelShapes
from stanreg._inference.laplace.expansion import Expansion
from stanreg._inference.laplace.multilevel.quadrature import marginal_mode
from stanreg._inference.laplace.taylor import Taylor
from stanreg._inference.modes.search import find_modes
from stanreg._inference.surrogates.reweighted_crossed import Crossed
from stanreg._inference.surrogates.reweighted_effects import WorkingSurrogate
from stanreg._inference.surrogates.reweighted_levels import DrawnLevels
from stanreg._probability.hyperparameter import StandardDeviation


def grouped(family, rows, levels, sd=1.0, intercept=-0.3):
    rng, g = np.random.default_rng(0), np.arange(rows) % levels
    x, h = rng.normal(size=rows), rng.integers(110, size=rows)
    eta = intercept + 0.5 * x + rng.normal(0, sd, levels)[g]
    outcomes = {
        "bernoulli": lambda: 1 * (rng.random(rows) < special.expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta + 1) * rng.gamma(3, 1 / 3, rows)),
        "student_t": lambda: eta + rng.standard_t(4, rows),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1.5]),
        "gaussian": lambda: eta + rng.normal(size=110)[h] + rng.normal(size=rows),
    }
    return pd.DataFrame({"y": outcomes[family](), "x": x, "g": g, "h": h})


def on_a_grid(levels, theta, free):
    """The log marginal likelihood, by the trapezoid rule."""
    fixed, sd = levels.problem.offset + levels.X @ theta, levels.variance(free) ** 0.5
    heights = [
        levels.sums(levels.problem.log_densities(fixed + sd * z * levels.column, free[:-1]))
        - z * z / 2
        for z in np.linspace(-7, 7, 281)
    ]
    return special.logsumexp(heights, axis=0).sum()


@pytest.mark.parametrize(
    ("family", "rows", "sd"),
    [
        ("bernoulli", 120, 1),
        ("bernoulli", 480, 3),
        ("negative_binomial", 300, 0.7),
        ("student_t", 480, 1),
    ],
)
def test_the_mean_weight_is_the_marginal_likelihood_over_the_surrogate(family, rows, sd):
    problem = problem_of("y ~ x + (1|g)", grouped(family, rows, 60, sd), family)
    marginal, rng = marginal_mode(find_modes(problem).laplace_fit), np.random.default_rng(0)
    taylor, drawn = marginal.taylor, DrawnLevels(marginal, marginal.taylor)
    thetas, frees = taylor.points(rng.normal(size=(5, len(taylor.spread))))
    log_weights = drawn.log_weights(thetas.repeat(2000, 0), frees.repeat(2000, 0), rng).reshape(
        5, -1
    )
    found = special.logsumexp(log_weights, axis=1) + taylor.log_likelihood(thetas, frees)
    expected = [on_a_grid(marginal.levels, *point) for point in zip(thetas, frees, strict=True)]
    error = np.max(special.softmax(log_weights, axis=1).std(axis=1)) * 2000**0.5
    assert np.ptp(found - expected) < 2 * Z * error + 1e-3 < 0.3 < np.ptp(expected)


def test_the_quadratures_gradient_and_curvature_are_those_of_the_integral():
    problem = problem_of(
        "y ~ x + (1|g)", grouped("negative_binomial", 300, 60), "negative_binomial"
    )
    marginal = marginal_mode(find_modes(problem).laplace_fit)
    expected = type(marginal.likelihood).by_differences(
        lambda points: np.array([on_a_grid(marginal.levels, p[:2], p[2:]) for p in points]),
        np.r_[marginal.theta, marginal.free],
        1e-3 * np.eye(4),
    )
    np.testing.assert_allclose(marginal.likelihood.gradient, expected.gradient, atol=0.02)
    np.testing.assert_allclose(
        marginal.likelihood.curvature, expected.curvature, atol=0.1, rtol=0.01
    )


def test_a_levels_shape_gives_its_posterior_quantiles_and_has_the_slope_that_it_reports():
    problem = problem_of("y ~ x + (1|g)", grouped("poisson", 120, 40, 2.5, -1), "poisson")
    marginal, z = marginal_mode(find_modes(problem).laplace_fit), np.linspace(-7, 7, 1401)
    x, slopes = LevelShapes.of(marginal).at(np.tile(z, (40, 1)), slice(None))
    np.testing.assert_allclose(np.gradient(x, z, axis=1), slopes, rtol=0.01)
    levels, effects = marginal.levels, marginal.means + marginal.sds * x.T
    fixed = levels.problem.offset + levels.X @ marginal.theta
    heights = np.array([levels.log_densities(fixed, marginal.free, each) for each in effects])
    mass = special.softmax(heights + np.log(slopes.T), axis=0)
    assert np.abs(np.cumsum(mass, axis=0) - mass / 2 - stats.norm.cdf(z)[:, None]).max() < 2e-3


def test_the_weights_of_two_crossed_factors_are_the_joint_normal_over_the_draws_density():
    data = grouped("gaussian", 500, 130)
    fit = find_modes(problem_of("y ~ x + (1|g) + (1|h)", data, "gaussian")).laplace_fit
    crossed, rng, arrangement = Crossed.of(fit), np.random.default_rng(0), fit.arrangement
    larger, smaller = (factor.Z.toarray() for factor in arrangement.factors)
    differences, size = [], smaller.shape[1]
    for _ in range(4):
        theta, free = fit.theta + rng.normal(0, 0.1, 2), crossed.free + rng.normal(0, 0.2, 3)
        z = rng.normal(size=size) + np.vstack([np.zeros(size), np.eye(size)])
        found, u = crossed.drawn(np.tile(theta, (size + 1, 1)), np.tile(free, (size + 1, 1)), z)
        sigma, *sds = (
            e.value(x) for e, x in zip(crossed.regular.hyperparameters, free, strict=True)
        )
        outcomes = stats.multivariate_normal(
            arrangement.X @ theta + smaller @ u[0],
            sigma**2 * np.eye(500) + sds[0] ** 2 * larger @ larger.T,
        )
        true = (
            outcomes.logpdf(arrangement.problem.observed.y)
            + stats.norm(0, sds[1]).logpdf(u[0]).sum()
        )
        of_draw = stats.norm.logpdf(z[0]).sum() - np.linalg.slogdet(u[1:] - u[0])[1]
        differences.append(found[0] - (true - of_draw))
    assert np.ptp(differences) < 1e-6


def test_the_weights_of_the_working_model_are_the_likelihood_over_its_squares():
    problem = problem_of("y ~ x + (1 + x|g)", grouped("poisson", 600, 6), "poisson")
    surrogate, rng = WorkingSurrogate.of(find_modes(problem).laplace_fit), np.random.default_rng(0)
    arrangement, working = surrogate.fit.arrangement, surrogate.working
    thetas, effects = rng.normal(0, 0.3, (5, 2)), rng.normal(0, 0.3, (5, 6, 2))
    etas = (
        thetas @ arrangement.X.T
        + effects.transpose(0, 2, 1).reshape(5, -1) @ arrangement.eliminated.Z.T
    )
    expected = stats.poisson.logpmf(problem.observed.y, np.exp(etas + problem.offset)).sum(axis=1)
    expected += 0.5 * (working.outcome - etas) ** 2 @ working.weights
    assert np.ptp(surrogate.log_weights({"theta": thetas, "effects|g": effects}) - expected) < 1e-6


def test_regular_coordinates_have_the_inverse_and_derivatives_that_they_report():
    problem = problem_of("y ~ x", grouped("poisson", 50, 5), "zero_inflated_negative_binomial")
    regular = Regular.of_auxiliary(problem, StandardDeviation("sd", sr.Normal(0, 1)))
    free, step = np.random.default_rng(0).uniform([-4, -4, 0.1], 4, (20, 3)), 1e-5
    np.testing.assert_allclose(regular.inverse(regular.of(free)), free)
    slope, bend = (
        (f(free + step) - f(free - step)) / (2 * step) for f in (regular.of, regular.slope)
    )
    np.testing.assert_allclose(regular.slope(free), slope, rtol=1e-6)
    np.testing.assert_allclose(regular.bend(free), bend / slope, rtol=1e-4)


def test_each_draw_keeps_its_effects_through_resampling():
    fit = sr.fit("y ~ x + (1|g)", grouped("poisson", 1500, 100), family="poisson", seed=1)
    assert fit.provenance.sampler["strategy"] == "reweighted_levels"
    repeated = fit.group_effects().draws.duplicated()
    assert repeated.any()
    assert fit.draws.duplicated()[repeated].all()


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("strategy", "terms", "family", "shape"),
    [
        ("reweighted_levels", "x + (1|g)", "bernoulli", (600, 60)),
        slow("reweighted_levels", "x + (1|g)", "bernoulli", (800, 400)),
        ("reweighted_crossed", "x + (1|g) + (1|h)", "gaussian", (2000, 200)),
        slow("reweighted_levels", "x + (1|g)", "bernoulli", (3000, 100, 0.7, -3)),
        slow("reweighted_levels", "x + (1|g)", "poisson", (1000, 200, 0)),
        slow("reweighted_levels", "s(x) + (1|g)", "negative_binomial", (1200, 80, 0.6)),
        slow("reweighted_levels", "x + (1|g)", "ordinal", (1000, 100)),
        slow("reweighted_effects", "x + (1 + x|g)", "poisson", (1500, 8, 0.5, 1)),
        slow("reweighted", "s(x)", "bernoulli", (2000, 1)),
    ],
)
def test_the_posterior_is_that_of_nuts(strategy, terms, family, shape, monkeypatch):
    # Some of these are near the rule's limit, and would go to NUTS under one seed in a few.
    monkeypatch.setattr("stanreg._inference.importance.resampling.MOST_PARETO_K", 0.7)
    data = grouped(family, *shape)
    quick = sr.fit(f"y ~ {terms}", data, family=family, seed=1)
    assert quick.provenance.sampler["strategy"] == strategy
    monkeypatch.setattr(strategies, "REWEIGHTED_STRATEGIES", ())
    plain = sr.fit(f"y ~ {terms}", data, family=family, seed=2)
    assert_same_posterior(quick.draws, plain.draws)
    for factor in quick._model.factors:
        assert_same_posterior(
            *(fit.group_effects(factor).draws.iloc[:, :20] for fit in (quick, plain))
        )


@pytest.mark.parametrize("family", ["negative_binomial", "zero_inflated_poisson", "student_t"])
def test_a_parameter_at_its_boundary_takes_one_attempt(family):
    data = grouped("poisson", 3000, 1, 0, 1)
    if family == "student_t":
        data["y"] = data["x"] + np.random.default_rng(1).normal(size=3000)
    how = sr.fit("y ~ x", data, family=family, seed=1).provenance.sampler
    assert (how["strategy"], how["attempt"]) == ("reweighted", 1)


def test_the_cubic_terms_of_several_coordinates_are_those_of_the_likelihood():
    sds = [StandardDeviation(name, sr.Normal(0, 1)) for name in "ab"]
    regular = Regular(tuple(sds), np.zeros(2, int), np.zeros(2), np.ones(2, bool))
    rng, free = np.random.default_rng(0), np.array([2.0, 2.5])
    centre, spread = np.r_[0, 0, regular.of(free)], np.triu(rng.uniform(0.05, 0.1, (4, 4)))
    cubic = 0.004 * rng.normal(size=(2, 4, 4))

    def log_likelihood(points):
        moves = np.hstack([points[:, :2], regular.of(points[:, 2:])]) - centre
        z = np.linalg.solve(spread, moves.T).T
        return np.einsum("sa,abc,sb,sc->s", z[:, 2:], cubic, z, z) - np.sum(z**2, axis=1) / 2

    def expansion(theta, free):
        return Expansion.by_differences(log_likelihood, np.r_[theta, free], 1e-4 * np.eye(4))

    here = expansion(np.zeros(2), free)
    quadratic = Taylor.of(here, regular, np.zeros(2), free, spread)
    points = quadratic.points(0.5 * rng.normal(size=(50, 4)))
    errors = [
        np.abs(each.log_likelihood(*points) - log_likelihood(np.hstack(points))).max()
        for each in (quadratic, quadratic.with_cubic_terms(here, expansion))
    ]
    assert errors[1] < errors[0] / 10
