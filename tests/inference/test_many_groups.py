"""Binned levels with importance weights give the posterior of NUTS on every level."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import assert_matches, assert_same_posterior

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference import strategies
from stanreg._inference.importance.resampling import WeightDiagnostics
from stanreg._inference.laplace.multilevel.alone import level_covariances
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs.data.compression import SufficientStatistics
from stanreg._inference.surrogates import binned_levels
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior


def visits(groups, sds=(2, 1), seed=0):
    """One to twelve rows a group, at uneven times."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(1, 13, groups))
    effects, x = rng.normal(0, sds, (groups, 2)), rng.normal(size=len(g))
    y = effects[g, 0] + (1 + effects[g, 1] + 0.3 * effects[g, 0]) * x + rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": g})


def studies(count):
    rng = np.random.default_rng(0)
    se = rng.lognormal(size=count)
    return pd.DataFrame({"y": rng.normal(1, np.hypot(se, 0.5)), "se": se, "g": range(count)})


def strategy(fit):
    return fit.provenance.sampler["strategy"]


def test_the_likelihood_of_the_levels_is_that_of_the_rows():
    data = visits(40).assign(x=lambda rows: rows.groupby("g").cumcount() % 2)  # so some are alike
    parts = as_family("gaussian"), as_prior("weak")
    problem = build_problem("y ~ x + (x|g)", data, *parts, standardize=False)
    exact = SufficientStatistics.of(find_modes(problem).laplace_fit)
    assert exact.compressed().n_levels < exact.n_levels
    rng = np.random.default_rng(1)
    roots, sigmas = np.tril(rng.normal(size=(3, 2, 2))), rng.lognormal(size=3)
    thetas, X = rng.normal(size=(3, 2)), np.c_[np.ones(len(data)), data["x"]]
    same_group, expected = np.equal.outer(*[data["g"].to_numpy()] * 2), []
    for root, sigma, theta in zip(roots, sigmas, thetas, strict=True):
        covariance = X @ root @ root.T @ X.T * same_group + sigma**2 * np.eye(len(X))
        density = stats.multivariate_normal(X @ theta, covariance).logpdf(data["y"])
        expected.append(density + len(X) * np.log(sigma * np.sqrt(2 * np.pi)))
    for statistics in (exact, exact.compressed()):
        np.testing.assert_allclose(statistics.log_likelihood(roots, sigmas, thetas), expected)


@pytest.mark.slow
def test_varying_slopes_have_the_posterior_of_nuts_on_every_level(monkeypatch):
    data = visits(900)
    fits = [sr.fit("y ~ x + (x|g)", data, seed=1)]
    monkeypatch.setattr(strategies, "REWEIGHTED_STRATEGIES", ())
    fits.append(sr.fit("y ~ x + (x|g)", data, seed=2))
    assert [strategy(fit) for fit in fits] == ["reweighted_groups", "quadratic"]
    assert_same_posterior(*(fit.draws for fit in fits))
    assert_same_posterior(*(fit.group_effects().draws.iloc[:, :8] for fit in fits))


@pytest.mark.parametrize("most_sd", [0.2, 0.5])
def test_a_large_meta_analysis_matches_quadrature(most_sd, monkeypatch):
    monkeypatch.setattr(binned_levels, "_MOST_SD", most_sd)
    data, prior = studies(1500), {"Intercept": sr.Normal(0, 5), "sd(Intercept|g)": sr.Normal(0, 2)}
    fit = sr.fit("y ~ (1|g)", data, se="se", prior=prior, draws=2000, seed=1)
    assert strategy(fit) == "reweighted_groups"
    mu, tau = np.linspace(0.85, 1.15, 241), np.linspace(0.38, 0.62, 241)
    precision = 1 / (tau[:, None] ** 2 + data["se"].to_numpy() ** 2)
    squares = precision @ (data["y"].to_numpy()[:, None] - mu) ** 2
    log_mass = 0.5 * (np.log(precision).sum(axis=1, keepdims=True) - squares)
    mass = special.softmax(log_mass + stats.norm(0, 2).logpdf(tau)[:, None] - mu**2 / 50)
    for name, grid, marginal in zip(prior, (mu, tau), (mass.sum(0), mass.sum(1)), strict=True):
        lower, median, upper = np.interp(
            [0.025, 0.5, 0.975], marginal.cumsum() - marginal / 2, grid
        )
        assert_matches(fit.draws[name], lower=lower, median=median, upper=upper)


def test_rejected_weights_leave_the_levels_to_nuts(monkeypatch):
    monkeypatch.setattr(WeightDiagnostics, "on", lambda *_: WeightDiagnostics(0.5, 0.9, 0.1))
    fit = sr.fit("y ~ (1|g)", studies(600), se="se", seed=1)
    assert strategy(fit) == "quadratic"
    assert fit.diagnostics.ok


def test_levels_that_fold_as_they_are_need_no_surrogate():
    assert strategy(sr.fit("y ~ x + (1|g)", visits(600), seed=1)) == "quadratic"


@given(st.integers(1, 5), st.integers(0, 100))
def test_each_levels_covariance_is_the_inverse_of_its_precision(q, seed):
    rng = np.random.default_rng(seed)
    root, Z = np.tril(rng.normal(size=(q, q))), rng.normal(size=(7, 3, q))
    information = Z.transpose(0, 2, 1) @ Z
    precision = np.eye(q) + root.T @ information @ root
    covariances, log_det = level_covariances(root, information)
    np.testing.assert_allclose(covariances, root @ np.linalg.inv(precision) @ root.T, atol=1e-12)
    assert log_det == pytest.approx(np.linalg.slogdet(precision)[1].sum())
