"""Formulas for a family's own parameters, such as `sigma ~ x` and `zero ~ z`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from support import assert_matches, assert_same_posterior, scipy_family, simulate

import stanreg as sr


def unequal_spread(rows=200):
    data, rng = simulate(rows=rows), np.random.default_rng(1)
    return data.assign(y=rng.normal(50 + 5 * data["a"], np.exp(1 + 0.5 * data["b"])))


@pytest.fixture(scope="module")
def fit():
    return sr.fit("y ~ a; sigma ~ b", unequal_spread(), seed=1)


def test_a_sigma_for_each_group_matches_the_closed_form():
    rng, g = np.random.default_rng(0), np.repeat(["p", "q"], [40, 60])
    data = pd.DataFrame({"g": g, "y": rng.normal(0, np.where(g == "p", 1000, 4000))})
    wide = {"sigma~Intercept": sr.Normal(0, 100), "sigma~g": sr.Normal(0, 100), ".": "flat"}
    fit = sr.fit("y ~ g; sigma ~ g", data, prior=wide, draws=2000, seed=1)
    # With a flat prior on log(sigma), the sum of squares over sigma**2 is chi-square.
    by_group = data.groupby("g")["y"]
    df = by_group.size() - 1
    means = 0.5 * (np.log(by_group.var() * df / 2) - special.digamma(df / 2))
    variances = special.polygamma(1, df / 2) / 4
    assert_matches(fit.draws["sigma~Intercept"], mean=means["p"], sd=variances[0] ** 0.5)
    assert_matches(
        fit.draws["sigma~g[T.q]"], mean=means["q"] - means["p"], sd=variances.sum() ** 0.5
    )


def test_zero_inflation_matches_maximum_likelihood():
    data, rng = simulate(rows=3000), np.random.default_rng(1)
    own = {"zero": special.expit(-1 + 0.8 * data["b"])}
    data["y"] = scipy_family("zero_inflated_poisson", 0.8 + 0.4 * data["a"], 1, own).rvs(rng)
    fit = sr.fit("y ~ a; zero ~ b", data, family="zero_inflated_poisson", seed=1)
    X, Z = sm.add_constant(data[["a"]]), sm.add_constant(data[["b"]])
    best = sm.ZeroInflatedPoisson(data["y"], X, exog_infl=Z).fit(disp=False)
    names = ["zero~Intercept", "zero~b", "Intercept", "a"]
    for name, estimate, error in zip(names, best.params, best.bse, strict=True):
        assert_matches(fit.draws[name], 0.08 * error, mean=estimate, sd=error)


def test_the_chance_of_a_hurdles_zero_is_beta():
    data = simulate("hurdle_gamma", 30)
    fit = sr.fit("y ~ a", data, family="hurdle_gamma", prior={"zero": sr.Beta(2, 5)}, seed=1)
    exact = stats.beta(2 + (data["y"] == 0).sum(), 5 + (data["y"] > 0).sum())
    assert_matches(fit.draws["zero"], mean=exact.mean(), sd=exact.std())


def test_the_origin_and_units_change_nothing(fit):
    moved = unequal_spread().eval("b = 2000 + 10 * b").eval("y = 1000 * y")
    other = sr.fit("y ~ a; sigma ~ b", moved, seed=2).draws
    other["sigma~Intercept"] += 2000 * other["sigma~b"] - np.log(1000)
    assert_same_posterior(fit.draws, other * [1e-3, 1e-3, 1, 10])


def test_everything_afterwards_uses_each_rows_own_sigma(fit, tmp_path):
    new, draws = pd.DataFrame({"a": [0, 0], "b": [-2, 2], "y": 51}), fit.draws
    fit.save(tmp_path / "fit.nc")
    loaded = sr.load(tmp_path / "fit.nc")
    assert (str(loaded), loaded.parameters) == (str(fit), fit.parameters)
    assert fit.parameters == ("Intercept", "a", "sigma~Intercept", "sigma~b")
    assert "sigma = exp(a + U gamma)" in str(fit.model)
    for row, b in enumerate(new["b"]):
        sigma = np.exp(draws["sigma~Intercept"] + b * draws["sigma~b"])
        outcome = stats.norm(draws["Intercept"], sigma)
        np.testing.assert_allclose(loaded.log_likelihood(new)[:, row], outcome.logpdf(51))
        upper = loaded.predict(new, "observation", 0.8).loc[row, "upper"]
        assert outcome.cdf(upper).mean() == pytest.approx(0.9, abs=0.02)
    plain = sr.fit("y ~ a", fit.data, seed=1)
    assert sr.compare({"plain": plain, "modelled": fit}).index[0] == "modelled"
    fit.report(tmp_path / "report.html")
    assert "sigma depends on &#39;b&#39;" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("terms", "prior"), [("a + c", "horseshoe"), ("a + (1 + a|g)", "weak"), ("a + s(c)", "ridge")]
)
def test_it_goes_with_shrinkage_groups_and_smooths(terms, prior):
    data = unequal_spread().assign(g=np.arange(200) % 10)
    found = sr.fit(f"y ~ {terms}; sigma ~ b", data, prior=prior, chains=2, seed=1).summary()
    found = found.loc[["a", "sigma~Intercept", "sigma~b"]]
    assert (abs(found["mean"] - [5, 1, 0.5]) < 3.3 * found["sd"]).all()


def test_a_level_with_only_zeros_is_named_in_both_formulas():
    data = simulate("hurdle_poisson").eval("none = (y == 0) & (b > 0)")
    with pytest.warns(sr.DataWarning, match="size of 'none', 'zero~none'"):
        sr.fit("y ~ a + none; zero ~ none", data, family="hurdle_poisson", seed=1)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ g; sigma ~ g", "gaussian"),
        ("y ~ g; shape ~ g", "gamma"),
        *(("same ~ a", family) for family in ("gamma", "weibull", "beta", "lognormal")),
        ("I(same * (a > 0)) ~ b", "hurdle_lognormal"),
    ],
)
def test_outcomes_without_scatter_are_refused(formula, family):
    data = simulate("gamma").assign(g=np.arange(150) < 6, same=0.3)
    data.loc[:5, "y"] = 2.0
    with pytest.raises(sr.ModelError, match="posterior is improper"):
        sr.fit(formula, data, family=family)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a; phi ~ b", {}, "no parameter 'phi'. It has 'sigma'"),
        ("y ~ a; mu ~ b", {}, "first formula"),
        ("y ~ a; b", {}, "After a semicolon"),
        ("y ~ a; sigma ~ b; sigma ~ c", {}, "two formulas for sigma"),
        ("y ~ a; sigma ~ (1|w)", {}, "population terms only"),
        ("y ~ a; sigma ~ s(b)", {}, "population terms only"),
        ("y ~ a; sigma ~ 0 + b", {}, "needs an intercept"),
        ("y ~ a; sigma ~ y", {}, "also among the predictors"),
        ("y ~ a; sigma ~ bb", {}, "no column 'bb'"),
        ("y ~ a; sigma ~ C(c) + C(b)", {}, "limit is 200"),
        ("y ~ a; sigma ~ b", {"se": "w"}, "no sigma"),
        ("y ~ a; sigma ~ b", {"prior": {"sigma": sr.Normal(0, 1)}}, "'sigma~Intercept'"),
        ("y ~ a; sigma ~ b", {"prior": {"sigma~b": sr.Normal(0, 1, lower=0)}}, "take bounds"),
        ("y ~ a; sigma ~ b", {"program": "literal"}, "literal programs cover"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, options, message):
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, simulate(), **options)


def test_a_semicolon_in_a_name_ends_no_formula():
    data = simulate().rename(columns={"b": "b;c"})
    assert sr.fit("y ~ a; sigma ~ `b;c`;", data, seed=1).parameters[-1] == "sigma~b;c"
