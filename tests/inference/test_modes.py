"""Posteriors with several modes, against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import assert_matches, simulate

import stanreg as sr


def student_t_marginal(y, x, grid):
    """For y ~ 0 + x on standardised data: the posterior weight of each slope in the grid."""
    sigma, nu = np.geomspace(0.003, 2, 70)[:, None], 1 + np.geomspace(0.002, 80, 45)
    log_prior = stats.t(3, 0, 10).logpdf(sigma) + np.log(sigma)
    log_prior = log_prior + stats.gamma(2, scale=10).logpdf(nu) + np.log(nu - 1)
    log_density = [
        special.logsumexp(
            stats.t.logpdf((y - b * x)[:, None, None], nu, 0, sigma).sum(0) + log_prior
        )
        for b in grid
    ]
    return special.softmax(log_density + stats.t(3, 0, 10).logpdf(grid) + np.log(np.gradient(grid)))


def with_leverage(moved, rows=50):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    y = 2 * x + rng.normal(0, 0.3, rows)
    x[-moved:], y[-moved:] = 10, 0
    return pd.DataFrame({"x": x, "y": y})


@pytest.mark.slow
def test_outliers_with_leverage_do_not_capture_the_line():
    data = with_leverage(4)
    x_unit, y_unit = np.sqrt((data**2).sum() / 49)
    grid = np.linspace(-0.5, 2.5, 301)
    weight = student_t_marginal(
        data["y"].values / y_unit, data["x"].values / x_unit, grid * x_unit / y_unit
    )
    fit = sr.fit("y ~ 0 + x", data, family="student_t", seed=1)
    assert_matches(fit.draws["x"], 0.002, mean=weight @ grid)


@pytest.mark.grid
@pytest.mark.parametrize("prior", ["flat", "weak", "ridge", "lasso", "horseshoe"])
def test_nor_under_any_prior(prior):
    fit = sr.fit("y ~ x", with_leverage(4), family="student_t", prior=prior, seed=1)
    clean = stats.linregress(*with_leverage(4)[:-4].T.to_numpy())
    assert fit.draws["x"].mean() == pytest.approx(clean.slope, abs=clean.stderr)


def test_nor_with_many_rows_and_columns():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(1500, 25))).add_prefix("x")
    data["y"] = data.sum(axis=1) + rng.normal(0, 0.3, 1500)
    data.iloc[:150] = np.c_[rng.normal(8, 1, (150, 25)), rng.normal(0, 0.3, 150)]
    means = sr.fit("y ~ .", data, family="student_t", seed=1).draws.filter(like="x").mean()
    np.testing.assert_allclose(means, 1, atol=0.05)


@pytest.mark.slow
def test_a_shifted_minority_does_not_move_the_centre():
    y = np.random.default_rng(0).normal(size=200) + 50 * (np.arange(200) < 60)
    draws = sr.fit("y ~ 1", {"y": y}, family="student_t", seed=1).draws["Intercept"]
    grid = np.r_[np.linspace(-1, 1, 81), np.linspace(1.5, 25, 48)]
    standard = (y - y.mean()) / y.std(ddof=1), np.ones(200), (grid - y.mean()) / y.std(ddof=1)
    assert_matches(draws, 0.002, mean=student_t_marginal(*standard) @ grid)


@pytest.mark.grid
@pytest.mark.parametrize("seed", range(3))
def test_two_modes_of_equal_mass_are_never_called_reliable(seed):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 60))
    # The level `pair` has two rows far apart, and either may be the outlier.
    data = {"x": np.r_[x, 0, 0], "pair": np.arange(62) >= 60, "y": np.r_[x + noise / 100, -30, 30]}
    with pytest.warns(sr.ConvergenceWarning):
        fit = sr.fit("y ~ x + pair", data, family="student_t", chains=1, draws=2000, seed=seed)
    assert not fit.diagnostics.ok
    if not 0.15 < (fit.draws["pair"] > 0).mean() < 0.85:
        assert "in another mode, where pair is near" in str(fit)


@pytest.mark.parametrize(
    "y",
    [
        np.repeat([1, 2, 3, 4, 5], [8, 32, 120, 32, 8]),
        np.repeat([1, 2, 3, 4, 5], [9, 36, 110, 36, 9]),
        np.r_[np.zeros(120), np.random.default_rng(0).gamma(2, size=80)],
    ],
)
@pytest.mark.parametrize("terms", ["1", "a + b + c"])
def test_a_majority_of_ties_is_refused(terms, y):
    with pytest.raises(
        sr.ModelError, match=r"improper: 1[12]0 of the 200 outcomes are tied at [03]\..*ordinal"
    ):
        sr.fit(f"y ~ {terms}", simulate(rows=200).assign(y=y), family="student_t")


def test_ties_are_found_within_groups_on_a_line_and_in_counts():
    data = simulate(rows=200).assign(exact=np.arange(200) % 5 < 3, g=list("pq") * 100)
    for y in (2 * data["a"] - 1, 7.0 * (data["g"] == "p")):
        with pytest.raises(sr.ModelError, match="120 of the 200 outcomes are tied, or lie exactly"):
            sr.fit(
                "y ~ a + g", data.assign(y=y.where(data["exact"], data["y"])), family="student_t"
            )
    with pytest.raises(sr.ModelError, match="120 of the 200 outcomes are tied at 3"):
        counted = {"y": [1, 2, 3, 4, 5], "w": [8, 32, 120, 32, 8]}
        sr.fit("y ~ 1", counted, weights="w", family="student_t")


def test_a_minority_of_ties_is_fitted():
    y = np.repeat([1, 2, 3, 4, 5], [15, 45, 80, 45, 15])
    assert_matches(sr.fit("y ~ 1", {"y": y}, family="student_t", seed=1).draws["Intercept"], mean=3)


@pytest.mark.parametrize("centre", [-0.6, -0.75, -0.9, -3])
def test_a_contradicted_prior_under_a_link_gets_the_right_weights(centre):
    data, prior = simulate("poisson", rows=12), stats.t(8, centre, 0.02)
    fit = sr.fit(
        "y ~ 0 + a", data, family="poisson", prior={"a": sr.StudentT(8, centre, 0.02)}, seed=1
    )
    grid = np.linspace(-4, 2, 12_001)
    log_likelihood = stats.poisson.logpmf(data["y"], np.exp(np.outer(grid, data["a"]))).sum(axis=1)
    assert_matches(
        fit.draws["a"], 0.001, mean=special.softmax(log_likelihood + prior.logpdf(grid)) @ grid
    )


@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(2))
def test_two_contradicted_priors_are_weighed_rightly_or_called_unreliable(seed):
    rng, design = np.random.default_rng(0), np.repeat(np.eye(2), 200, axis=0)
    noise = np.tile(stats.zscore(rng.normal(size=200)), 2)
    data = pd.DataFrame(design, columns=["a", "b"]).assign(y=0.68 + noise)
    prior = dict.fromkeys("ab", sr.StudentT(8, 0, 0.002))
    fit = sr.fit("y ~ 0 + a + b", data, prior=prior, chains=1, draws=4000, seed=seed)
    grid = np.r_[np.linspace(-0.05, 0.05, 401), np.linspace(0.051, 1.1, 400)]
    squares, one = (
        200 + 200 * (grid - 0.68) ** 2,
        stats.t(8, 0, 0.002).logpdf(grid) + np.log(np.gradient(grid)),
    )
    weight = special.softmax(one + one[:, None] - 199.5 * np.log(squares + squares[:, None]))
    yielded = weight[grid > 0.3].sum()
    assert 0.1 < yielded < 0.9
    for name in "ab" if fit.diagnostics.ok else "":
        assert_matches((fit.draws[name] > 0.3).astype(float), 0.01, mean=yielded)
