"""Priors of the user's own: on terms, on other parameters, with bounds, and beside a named one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import assert_follows, assert_matches, assert_same_posterior, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference import sampling
from stanreg._inference.coordinates.truncated import truncated_moments
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior

DATA = simulate(rows=60).assign(g=list("pqr") * 20, k=np.arange(60) % 10, se=0.8)


@pytest.fixture
def first_attempt(monkeypatch):
    monkeypatch.setattr(sampling, "_worth_retrying", lambda *_: False)


def prior_draws(formula, prior, family="gaussian", data=DATA):
    model = build_problem(formula, data, as_family(family), as_prior(prior)).model
    draws = model.table(model.sample_prior(np.random.default_rng(1), 4000))
    return pd.DataFrame(draws, columns=model.parameters)


def assert_drawn_from(draws, distribution):
    assert stats.kstest(draws, distribution.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("lower", "upper"), [(0, None), (None, 0.45), (None, -1), (0.2, 0.3), (0.5, 0.5001), (-9, 9)]
)
def test_a_bounded_coefficient_is_a_truncated_normal(lower, upper, first_attempt):
    """With known errors and normal priors, the posterior without the bounds is normal."""
    prior = {"a": sr.Normal(0, 2, lower=lower, upper=upper), ".": sr.Normal(0, 2)}
    prior["Intercept"] = sr.Normal(0, 2)
    fit = sr.fit("y ~ a + b", DATA, se="se", prior=prior, seed=1)
    X = np.c_[np.ones(60), DATA[["a", "b"]]] / 0.8
    covariance = np.linalg.inv(X.T @ X + np.eye(3) / 4)
    mean, sd = covariance @ X.T @ DATA["y"] / 0.8, covariance[1, 1] ** 0.5
    ends = np.array([-np.inf if lower is None else lower, np.inf if upper is None else upper])
    exact = stats.truncnorm(*(ends - mean[1]) / sd, mean[1], sd)
    assert fit.draws["a"].between(*ends).all()
    assert_follows(fit.draws["a"], exact)
    assert_matches(
        fit.draws["b"], mean=mean[2] + covariance[1, 2] / sd**2 * (exact.mean() - mean[1])
    )
    assert fit._sampler["n_steps"].mean() < 10


@pytest.mark.grid
@pytest.mark.parametrize(
    ("terms", "family", "rest"),
    [
        ("", "gaussian", "horseshoe"),
        ("", "gaussian", "flat"),
        ("", "ordinal", "ridge"),
        ("+ (1|k)", "gaussian", "weak"),
        ("+ (1|k)", "poisson", "weak"),
    ],
)
def test_bounds_cut_the_posterior_that_there_is_without_them(terms, family, rest):
    data = simulate(family, 60).assign(k=DATA["k"])
    free, bounded = (
        sr.fit(f"y ~ a + b + c {terms}", data, family=family, prior=prior, draws=2000, seed=1)
        for bounds in ({}, {"lower": 0})
        for prior in [{"c": sr.Normal(0, 1, **bounds), ".": rest}]
    )
    kept = free.draws[free.draws["c"] > 0]
    for name in ("a", "c"):
        slack = 4.5 * kept[name].std() / (len(kept) / 2) ** 0.5
        assert_matches(bounded.draws[name], slack, mean=kept[name].mean())
    assert "Half-Normal(0, 1)" in bounded.priors["c"]


def test_many_collinear_coefficients_can_be_bounded(first_attempt):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 12))
    data = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] - 0.5 * X[:, 1] + rng.normal(size=200))
    fit = sr.fit("y ~ .", data, prior={".": sr.Normal(0, 1, lower=0)}, seed=1)
    assert (fit.draws.filter(regex="^x") >= 0).all(axis=None)
    assert fit.diagnostics.min_ess > 1000


@given(st.floats(-30, 30), st.floats(0.01, 20))
def test_the_moments_of_one_cut_normal_are_scipys(lower, width):
    mean, covariance = truncated_moments(
        np.zeros(1), np.ones((1, 1)), np.array([lower]), np.array([lower + width])
    )
    exact = stats.truncnorm(lower, lower + width)
    assert mean[0] == pytest.approx(exact.mean(), abs=0.01 * exact.std())
    assert covariance[0, 0] == pytest.approx(exact.var(), rel=0.02)


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [
        (sr.Exponential(0.2), stats.expon(0, 5)),
        (sr.Gamma(20, 1), stats.gamma(20)),
        (sr.Normal(30, 5), stats.norm(30, 5)),
        (sr.StudentT(1, 0, 2, lower=0), stats.cauchy(0, 2)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_prior_on_sigma_is_in_the_outcomes_units(prior, distribution, tmp_path):
    y = 40 * DATA["y"][:8]
    fit = sr.fit("y ~ 1", {"y": y}, prior={"sigma": prior, ".": "flat"}, draws=2000, seed=1)
    sigma = np.linspace(3, 600, 20_000)
    log_density = distribution.logpdf(sigma) - 7 * np.log(sigma) - 3.5 * y.var() / sigma**2
    median = np.interp(0.5, special.softmax(log_density).cumsum(), sigma)
    assert_matches(fit.draws["sigma"], 0.03, median=median)
    fit.save(tmp_path / "fit.nc")
    assert str(sr.load(tmp_path / "fit.nc")) == str(fit)
    assert "in the data's units" in fit.model.statements[-1].note


@pytest.mark.grid
@pytest.mark.parametrize(
    ("formula", "family", "rest", "name", "centre"),
    [
        ("y ~ a", "student_t", "weak", "nu", 7),
        ("y ~ a", "skew_normal", "weak", "skew", -1),
        ("y ~ a", "negative_binomial", "weak", "phi", 9),
        ("y ~ a", "weibull", "weak", "shape", 1),
        ("y ~ a", "zero_inflated_poisson", "weak", "zero", 0.5),
        ("y ~ a + b", "gaussian", "ridge", "lambda", 0.05),
        ("y ~ a + b", "gaussian", "horseshoe", "tau", 2),
        ("y ~ a + b", "poisson", "horseshoe", "slab", 0.5),
        ("y ~ a + b", "gaussian", "r2d2", "R2", 0.8),
        ("y ~ a; sigma ~ b", "gaussian", "weak", "sigma~b", 0.3),
    ],
)
def test_a_tight_prior_holds_any_parameter_where_it_is(formula, family, rest, name, centre):
    prior = {name: sr.Normal(centre, abs(centre) / 500), ".": rest}
    draws = sr.fit(formula, simulate(family, 60), family=family, prior=prior, seed=1).draws[name]
    assert draws.mean() == pytest.approx(centre, rel=0.002)
    assert draws.std() == pytest.approx(abs(centre) / 500, rel=0.1)


def test_an_sd_takes_an_exponential_prior():
    data = DATA.eval("y = 100 * y")
    prior = {"sd(Intercept|k)": sr.Exponential(1000)}
    fit = sr.fit("y ~ a + (1|k)", data, prior=prior, draws=2000, seed=1)
    assert_follows(fit.draws["sd(Intercept|k)"], stats.expon(0, 0.001))  # the data are silent there


@pytest.mark.parametrize("rest", ["weak", "ridge", "horseshoe", "r2d2"])
def test_a_terms_prior_is_that_of_each_of_its_coefficients(rest):
    prior = {"g": sr.Normal(1, 2), "g[T.r]": sr.Normal(-3, 1), "a:g": sr.StudentT(4, 0, 5, upper=0)}
    draws = prior_draws("y ~ g * a + b", prior | {".": rest}, data=DATA.eval("a = a + 50"))
    assert_drawn_from(draws["g[T.q]"], stats.norm(1, 2))
    assert_drawn_from(draws["g[T.r]"], stats.norm(-3, 1))
    for name in ("g[T.q]:a", "g[T.r]:a"):
        assert (draws[name] < 0).all()
        assert_drawn_from(draws[name] * np.resize([1, -1], 4000), stats.t(4, 0, 5))


def test_a_dot_can_give_every_other_slope_a_distribution():
    prior = {".": sr.Normal(0, 0.1), "poly(a, 2)": sr.Normal(5, 1), "k": sr.Normal(2, 1)}
    draws = prior_draws("y ~ poly(a, 2) + C(k) + b + g", prior)
    for name, exact in [("b", (0, 0.1)), ("g[T.q]", (0, 0.1)), ("poly(a, 2)[2]", (5, 1))]:
        assert_drawn_from(draws[name], stats.norm(*exact))
    assert_drawn_from(draws["C(k)[T.7]"], stats.norm(2, 1))


def test_a_term_of_a_categorical_model_is_that_term_in_every_category():
    prior = {"a": sr.Normal(1, 2), "r~a": sr.Normal(-3, 1), ".": "ridge"}
    draws = prior_draws("y ~ a + b", prior, "categorical", simulate("categorical"))
    assert_drawn_from(draws["q~a"], stats.norm(1, 2))
    assert_drawn_from(draws["r~a"], stats.norm(-3, 1))


@pytest.mark.grid
@pytest.mark.parametrize("rest", ["ridge", "lasso", "horseshoe", "r2d2"])
def test_a_treatment_is_exempt_from_shrinkage(rest, tmp_path):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x").assign(treated=[0, 1] * 150)
    data["y"] = 0.2 * data["treated"] + rng.normal(size=300)
    fit = sr.fit("y ~ .", data, prior={"treated": sr.Normal(0, 10), ".": rest}, chains=2, seed=1)
    shrunk = sr.fit("y ~ .", data, prior=rest, chains=2, seed=1).draws["treated"]
    difference = sr.least_squares("y ~ treated", data).loc["treated", "estimate"]
    assert fit.draws["treated"].mean() == pytest.approx(difference, abs=0.02)
    assert abs(shrunk.mean()) < 0.6 * abs(difference)
    assert f"informative prior, and {rest} for the rest" in str(fit)
    fit.save(tmp_path / "fit.nc")
    assert str(sr.load(tmp_path / "fit.nc")) == str(fit)


@pytest.mark.parametrize("rest", ["ridge", "flat"])
def test_a_contradicted_prior_beside_a_named_one_finds_the_heavier_mode(rest):
    prior = {"a": sr.StudentT(3, -2, 0.001), ".": rest}
    draws = sr.fit("y ~ a + b", simulate(rows=400), prior=prior, seed=1).draws
    assert draws["a"].mean() == pytest.approx(0.5, abs=0.15)


def test_a_prior_of_ones_own_makes_a_flat_posterior_proper():
    prior = {"twin": sr.Normal(1, 0.5), ".": "flat"}
    with pytest.warns(sr.DataWarning, match="exactly collinear"):
        fit = sr.fit("y ~ a + twin", DATA.assign(twin=DATA["a"]), prior=prior, seed=1)
    assert_follows(fit.draws["twin"], stats.norm(1, 0.5))


@pytest.mark.parametrize("terms", ["a + c", "C(k) + c"])
def test_r2_is_the_share_of_variance_that_the_slopes_are_expected_to_explain(terms):
    data = DATA.eval("c = 1000 * c")
    built = build_problem(f"y ~ {terms}", data, as_family("gaussian"), sr.R2D2(0.3, 10))
    model, frame = built.model, built.frame
    draws = model.sample_prior(np.random.default_rng(1), 20_000)
    assert_drawn_from(draws["R2"], stats.beta(3, 7))
    explained = np.var(draws["coefficient"] @ model.population.terms.matrix(frame).T, axis=1)
    ratios = explained / draws["sigma"] ** 2 * (1 - draws["R2"]) / draws["R2"]
    assert ratios.mean() == pytest.approx(1, abs=0.06)


def test_r2d2_with_one_slope_matches_quadrature():
    data = DATA[:12]
    fit = sr.fit("y ~ 0 + a", data, se="se", prior="r2d2", standardize=False, draws=3000, seed=1)
    r2, information = np.linspace(0, 1, 20_001)[1:-1], np.sum(data["a"] ** 2) / 0.64
    estimate, variance = data["a"] @ data["y"] / 0.64 / information, 0.64 * r2 / (1 - r2)
    weight = special.softmax(stats.norm.logpdf(estimate, 0, np.sqrt(variance + 1 / information)))
    assert_matches(fit.draws["R2"], mean=weight @ r2)
    assert_matches(fit.draws["a"], mean=estimate * weight @ (1 / (1 + 1 / information / variance)))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda: {"sigmaa": sr.Normal(0, 1)}, "Did you mean 'sigma'"),
        (lambda: {"lambda": sr.Normal(0, 1)}, "no coefficient, term or other parameter"),
        (lambda: {"a": "horseshoe"}, "Only '.'"),
        (lambda: {"a": sr.Exponential(1)}, "add lower=0"),
        (lambda: {"sigma": sr.Beta(1, 1)}, "does not suit the range"),
        (lambda: {"sigma": sr.Normal(1, 1, upper=2)}, "Only coefficients take bounds"),
        (lambda: {"sigma": sr.Normal(-3, 0.5)}, "mass below zero"),
        (lambda: {"cor(Intercept,a|k)": sr.Normal(0, 1)}, "LKJ"),
        (lambda: {"a": sr.Normal(0, 1), "lambda": sr.Exponential(1), ".": "ridge"}, "No slope"),
        (lambda: {"a": sr.Normal(0, 1, lower=1, upper=0)}, "lower must be below upper"),
        (lambda: {"a": sr.Normal(0, 1, lower=50)}, "none of its mass"),
        (lambda: sr.R2D2(mean=30), "between 0 and 1"),
        (lambda: sr.R2D2(concentration=0), "above 0"),
        (lambda: sr.Exponential(-1), "above 0"),
    ],
)
def test_a_prior_that_has_no_meaning_is_refused(prior, message):
    with pytest.raises(sr.ArgumentError, match=message):
        sr.fit("y ~ a + (1 + a|k)", DATA, prior=prior())


def test_what_bounds_rule_out_is_refused():
    prior = {"a": sr.Normal(0, 1, lower=0)}
    with pytest.raises(sr.ArgumentError, match="Bounds cannot go with survey weights"):
        sr.fit("y ~ a", DATA, prior=prior, weights="w", weights_are="survey")
    with pytest.raises(sr.ModelError, match="no Bayes factor for a model with bounds"):
        sr.fit("y ~ a", DATA, prior=prior, seed=1).bayes_factor("a")


def test_a_prior_on_the_intercept_at_the_means_is_one_on_the_centred_intercept():
    data, own = simulate("poisson", 40), {"a": sr.Normal(0, 1), "b": sr.Normal(0, 1)}
    tight, means = sr.Normal(1.5, 0.1), data[["a", "b"]].mean()
    fit = sr.fit(
        "y ~ a + b", data, family="poisson", prior=own | {"Intercept at means": tight}, seed=1
    )
    centred = data.assign(**(data[["a", "b"]] - means))
    other = sr.fit("y ~ a + b", centred, family="poisson", prior=own | {"Intercept": tight}, seed=2)
    draws = fit.draws.assign(Intercept=fit.draws["Intercept"] + fit.draws[["a", "b"]] @ means)
    assert_same_posterior(draws, other.draws)
    assert "Normal(1.5, 0.1)" in fit.priors["Intercept"]


def test_sensitivity_names_the_parameter_whose_prior_conflicts():
    fit = sr.fit("y ~ a + c", simulate(), prior={"a": sr.Normal(-0.3, 0.07)}, seed=1)
    table = fit.prior_sensitivity()
    assert table.loc["a", "diagnosis"] == "conflict"
    assert table.loc["c", "prior"] < 0.05 < table.loc["c", "likelihood"]
