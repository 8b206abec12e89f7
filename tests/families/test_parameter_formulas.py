"""Formulas for auxiliary parameters, such as `sigma ~ x` and `zero ~ z`."""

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


@pytest.mark.grid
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
        ("y ~ a; sigma ~ 0 + b", {}, "needs an intercept"),
        ("y ~ a; sigma ~ y", {}, "also among the predictors"),
        ("y ~ a; sigma ~ bb", {}, "no column 'bb'"),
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


def spreads_by_group(n_groups=30, rows=40):
    rng, g = np.random.default_rng(2), np.repeat(np.arange(n_groups), rows)
    return pd.DataFrame({"g": g, "y": rng.normal(5, np.exp(rng.normal(1, 0.5, n_groups))[g])})


def test_a_sigma_that_varies_by_group_matches_quadrature():
    """With the mean pinned at 5, each group's log(sigma) is integrated on a grid."""
    data = spreads_by_group()
    prior = {
        "Intercept": sr.Normal(5, 1e-4),
        "sigma~Intercept": sr.Normal(0, 2),
        "sigma~sd(Intercept|g)": sr.Exponential(1),
    }
    fit = sr.fit("y ~ 1; sigma ~ (1|g)", data, prior=prior, seed=1)
    squares, log_sigma = ((data["y"] - 5) ** 2).groupby(data["g"]).sum(), np.linspace(-2, 4, 300)
    log_likelihood = -40 * log_sigma - 0.5 * np.outer(squares, np.exp(-2 * log_sigma))
    centre, sd = np.linspace(0.4, 1.7, 90)[:, None], np.linspace(0.2, 1.2, 90)
    normals = stats.norm.pdf(log_sigma, centre[..., None], sd[:, None])
    by_group = normals @ special.softmax(log_likelihood, axis=1).T
    mass = special.softmax(np.log(by_group).sum(axis=2) - centre**2 / 8 - sd)
    summary = fit.summary()
    for name, grid in [("sigma~Intercept", centre), ("sigma~sd(Intercept|g)", sd)]:
        mean = np.sum(mass * grid)
        assert summary.loc[name, "mean"] == pytest.approx(mean, abs=5 * summary.loc[name, "mcse"])
        assert summary.loc[name, "sd"] == pytest.approx(
            np.sum(mass * (grid - mean) ** 2) ** 0.5, rel=0.12
        )


@pytest.mark.slow
def test_a_factor_of_hundreds_of_levels_fits_for_sigma():
    data = spreads_by_group(n_groups=210, rows=12)
    wide = {"sigma~Intercept": sr.Normal(0, 100), "sigma~C(g)": sr.Normal(0, 100)}
    prior = wide | {"Intercept": sr.Normal(5, 1e-4)}
    draws = sr.fit("y ~ 1; sigma ~ C(g)", data, prior=prior, seed=1).draws
    # With a flat prior on log(sigma), the sum of squares over sigma**2 is chi-square.
    half_log = 0.5 * np.log(((data["y"] - 5) ** 2).groupby(data["g"]).sum())
    found = draws.filter(like="sigma~C(g)")
    np.testing.assert_allclose(found.mean(), half_log[1:] - half_log[0], atol=0.12)


@pytest.mark.parametrize(("family", "name"), [("gaussian", "sigma"), ("hurdle_poisson", "zero")])
@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
def test_latent_blocks_of_another_parameter_are_used_saved_and_shown(family, name, tmp_path):
    data = simulate(family, 400).assign(g=np.arange(400) % 8)
    fit = sr.fit(f"y ~ a + (1|g); {name} ~ s(b) + (1|g)", data, family=family, draws=150, seed=1)
    assert {f"{name}~sd(s(b))", f"{name}~sd(Intercept|g)", "sd(Intercept|g)"} <= {*fit.parameters}
    draws = fit._fitted.draws
    smooth = fit._model.linear_predictors[name].latent[0]
    eta = draws[smooth.name] @ smooth.matrix(data).T + draws[f"{name}~effects|g"][:, data["g"], 0]
    eta += fit.draws[[f"{name}~Intercept"]].to_numpy()
    mean = fit.predict_draws(scale="link")
    if name == "sigma":
        expected = stats.norm.logpdf(data["y"], mean, np.exp(eta))
    else:
        positive = stats.poisson.logpmf(data["y"], np.exp(mean)) - np.log(-np.expm1(-np.exp(mean)))
        expected = special.log_expit(np.where(data["y"] == 0, eta, -eta))
        expected += np.where(data["y"] == 0, 0, positive)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(sr.load(tmp_path / "fit.nc").log_likelihood(), expected, atol=1e-6)
    fit.report(tmp_path / "fit.html")
    assert f"{name}~sd(Intercept|g)" in (tmp_path / "fit.html").read_text()


@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
def test_the_populations_mean_integrates_the_groups_of_both_predictors():
    data = simulate("zero_inflated_poisson", 200).assign(g=np.arange(200) % 8)
    family = "zero_inflated_poisson"
    fit = sr.fit("y ~ (1|g); zero ~ (1|g)", data, family=family, draws=100, seed=1)
    draws, z = fit.draws, stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    zero = draws["zero~Intercept"].to_numpy() + z * draws["zero~sd(Intercept|g)"].to_numpy()
    count = np.exp(draws["Intercept"] + draws["sd(Intercept|g)"] ** 2 / 2)
    expected = special.expit(-zero).mean(axis=0) * count
    np.testing.assert_allclose(fit.means().draws["mean"], expected, rtol=1e-3)
