"""The tuned Gaussian programs, against closed forms, quadrature and independent programs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import (
    PRIORS,
    REFERENCE,
    assert_follows,
    assert_matches,
    assert_matches_table,
    assert_same_posterior,
    exact_diabetes,
    flat_posterior,
    simulate,
)

import stanreg as sr
from stanreg._inference.programs import marginal_mixture
from stanreg._inference.programs.data import whitening

PROPER = [name for name in PRIORS if name != "flat"]


@pytest.mark.grid
@pytest.mark.parametrize(
    ("model", "prior"),
    [
        ("flat", "flat"),
        ("weak", "weak"),
        ("ridge_tau_1", "ridge"),
        ("ridge_tau_1_over_2p", sr.Ridge(tau=1 / 18)),
    ],
)
def test_diabetes_matches_the_exact_posterior(standard_diabetes, model, prior):
    fit = sr.fit("Y ~ .", standard_diabetes, prior=prior, draws=4000, seed=1)
    assert_matches_table(fit.draws, exact_diabetes(model))


# The non-centred form is for wide models. Forced on this one, it has a stray divergence.
NON_CENTRED = pytest.param("non-centred", marks=pytest.mark.filterwarnings("ignore:Sampling was"))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["marginal", "whitened", NON_CENTRED])
def test_the_horseshoe_matches_rstanarm(standard_diabetes, form, monkeypatch):
    if form != "marginal":
        monkeypatch.setattr(marginal_mixture, "MOST_ROWS", 0)
    if form == "non-centred":
        monkeypatch.setattr(whitening, "MOST_MIXED", 0)
        monkeypatch.setattr("stanreg._inference.sampling._worth_retrying", lambda *_: False)
    fit = sr.fit("Y ~ .", standard_diabetes, prior="horseshoe", chains=2, seed=1)
    reference = pd.read_csv(REFERENCE / "diabetes_horseshoe.csv", index_col="term")
    assert_matches_table(fit.draws, reference, slack=0.005)


@pytest.mark.slow
def test_the_lasso_matches_a_plainly_written_program(standard_diabetes):
    data = standard_diabetes[:80]
    fit = sr.fit("Y ~ .", data, prior="lasso", standardize=False, draws=4000, seed=1)
    entries = {"N": 80, "P": 9, "X": data.drop(columns="Y"), "y": data["Y"]}
    source = Path(__file__).with_name("plain_lasso.stan")
    plain = sr.run(source, entries, draws=4000, adapt_delta=0.95, seed=1)
    assert_same_posterior(fit.draws, plain.draws.set_axis(fit.parameters, axis=1))


@pytest.mark.parametrize(
    ("program", "intercept"), [("tuned", 1), ("tuned", 0), ("literal", 1)], ids=str
)
def test_flat_priors_match_the_closed_form(program, intercept):
    data = simulate(rows=14).eval("a = 1000 + 50 * a")
    fit = sr.fit(f"y ~ {intercept} + a + b", data, prior="flat", program=program, seed=1)
    X = np.column_stack([np.ones((14, intercept)), data[["a", "b"]]])
    marginals, sigma = flat_posterior(X, data["y"])
    for name, marginal in zip(fit.parameters, marginals, strict=False):
        assert_follows(fit.draws[name], marginal)
    assert_matches(fit.draws["sigma"], **sigma)


def test_the_articles_ridge_has_its_spike_at_zero():
    rng, N, P = np.random.default_rng(5), 50, 10
    data = pd.DataFrame(rng.normal(size=(N, P + 1)), columns=[*"abcdefghij", "y"])
    data["y"] += 0.15 * data.drop(columns="y").sum(axis=1)
    data = (data - data.mean()) / data.std()
    draws = sr.fit("y ~ .", data, prior=sr.Ridge(tau=1 / (2 * P)), draws=4000, seed=1).draws

    # Equal steps of lambda's prior quantile. alpha's prior is all but flat, so it integrates out.
    X, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    scale = stats.gamma(1 / (2 * P)).ppf(np.linspace(0, 1, 8001)[1::2])[:, None, None]
    sigma = np.linspace(0.4, 1.8, 80)[None, :, None]
    spectrum, axes = np.linalg.eigh(X @ X.T)
    variance, u = scale**2 * spectrum.clip(0) + sigma**2, axes.T @ y
    level = -0.5 * (np.log(variance) + u**2 / variance).sum(axis=2)
    weight = special.softmax(level + (np.log(sigma) + stats.t(3, 0, 10).logpdf(sigma))[..., 0])
    spike = weight[scale.ravel() < 1e-3].sum()
    assert 0.15 < spike < 0.85
    assert_matches((draws["lambda"] < 1e-3).astype(float), mean=spike, slack=0.002)
    means = X.T @ axes @ (np.einsum("ls,lsn->n", weight, scale**2 / variance) * u)
    for name, mean in zip("abcdefghij", means, strict=True):
        assert_matches(draws[name], mean=mean, slack=2e-4)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (sr.Normal(30, 4), stats.norm(30, 4)),
        (sr.StudentT(3, 30, 4), stats.t(3, 30, 4)),
        (sr.Normal(-200, 4), stats.norm(-200, 4)),
        (sr.StudentT(4, -20, 0.6), stats.t(4, -20, 0.6)),  # two modes
    ],
)
def test_an_informative_prior_acts_in_the_users_units(prior, density):
    data = simulate(rows=25).eval("y = 100 * y")
    draws = sr.fit("y ~ 0 + a", data, prior={"a": prior}, draws=4000, seed=1).draws
    slope, sigma = np.linspace(-260, 140, 8001)[:, None], np.linspace(30, 900, 600)
    squares = ((data["y"].to_numpy() - slope * data["a"].to_numpy()) ** 2).sum(axis=1)[:, None]
    unit = np.sqrt(np.sum(data["y"] ** 2) / 24)
    level = density.logpdf(slope) + stats.t(3, 0, 10 * unit).logpdf(sigma)
    weight = special.softmax(level - 25 * np.log(sigma) - 0.5 * squares / sigma**2)
    ends = np.interp([0.025, 0.975], weight.sum(axis=1).cumsum(), slope.ravel())
    assert_matches(draws["a"], 0.05, mean=np.sum(weight * slope), lower=ends[0], upper=ends[1])
    assert_matches(draws["sigma"], 0.05, mean=np.sum(weight * sigma))


def hard_data(case):
    rng = np.random.default_rng(3)
    rows, columns = {"wide": (15, 40), "few": (5, 3)}.get(case, (60, 6))
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    data = data.rename(columns={"x0": "a", "x1": "b"})
    if case == "collinear":
        data["x2"] = data["a"] - 2 * data["b"]
    signal = {"noise": 0, "conflict": -8}.get(case, 1) * data["a"]
    return data.assign(y=signal + rng.normal(size=rows) * (1e-6 if case == "perfect" else 1))


@pytest.mark.grid
@pytest.mark.filterwarnings("ignore:The data cannot determine")
@pytest.mark.parametrize("prior", PROPER)
@pytest.mark.parametrize("case", ["collinear", "wide", "noise", "perfect", "few", "conflict"])
def test_proper_priors_fit_hard_data_without_tuning(case, prior):
    assert sr.fit("y ~ .", hard_data(case), prior=PRIORS[prior], seed=1).diagnostics.ok


@pytest.mark.filterwarnings("ignore:The data cannot determine")
@pytest.mark.parametrize("prior", ["weak", "ridge"])
def test_wide_data_match_importance_sampling(prior):
    data = simulate(rows=4).assign(d=[1, 0, 2, 5])
    fit = sr.fit("y ~ a + b + c + d", data, prior=prior, draws=2000, seed=1)
    # Importance sampling from the prior, with the coefficients' normal mixture integrated out.
    rng, size = np.random.default_rng(1), 400_000
    X, y = (stats.zscore(data[c].to_numpy(), ddof=1) for c in (["a", "b", "c", "d"], "y"))
    scales = 10 * np.sqrt(3 / rng.chisquare(3, (size, 5)))
    if prior == "ridge":
        scales[:, 1:] = rng.exponential(size=(size, 1))
    sigma, X = np.abs(10 * rng.standard_t(3, size)), np.column_stack([np.ones(4), X])
    covariance = (X * scales[:, None] ** 2) @ X.T + sigma[:, None, None] ** 2 * np.eye(4)
    squares = np.linalg.solve(covariance, y) @ y
    weight = special.softmax(-0.5 * (np.linalg.slogdet(covariance)[1] + squares))
    log_sigma = np.log(fit.draws["sigma"] / data["y"].std())
    assert_matches(log_sigma, 0.02, mean=weight @ np.log(sigma))


@pytest.mark.grid
@pytest.mark.parametrize("prior", PRIORS)
def test_no_intercept_weights_and_an_offset_with_every_prior(prior):
    data = simulate(rows=40)
    fit = sr.fit("y ~ 0 + a + b", data, prior=PRIORS[prior], weights="w", offset="o", seed=1)
    plain = data.loc[data.index.repeat(data["w"])].eval("y = y - o")
    assert_same_posterior(
        fit.draws, sr.fit("y ~ 0 + a + b", plain, prior=PRIORS[prior], seed=2).draws
    )


@pytest.mark.grid
@pytest.mark.parametrize("prior", ["flat", "weak", "ridge", "lasso", "horseshoe"])
def test_a_change_of_units_changes_only_the_units(prior):
    data = simulate(rows=25)
    first = sr.fit("y ~ a + b", data, prior=prior, seed=1).draws
    moved = data.assign(a=data["a"] * 1e-9, b=data["b"] + 1e6, y=data["y"] * 1e12)
    second = sr.fit("y ~ a + b", moved, prior=prior, seed=1).draws
    second["Intercept"] += 1e6 * second["b"]
    second[["Intercept", "a", "b", "sigma"]] /= [1e12, 1e21, 1e12, 1e12]
    assert_same_posterior(first, second)
