"""The checks find the faults that are planted, and seldom any in data from the model itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FAMILIES, TRUE_PARAMETERS, scipy_family, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._post.residuals import Sample, quantile_residuals


def failures(formula, data, **options):
    table = sr.fit(formula, data, seed=1, **options).check()
    assert list(table.index) == ["zeros", "spread", "tails", "trend", "influence", "prior"]
    return table["finding"][~table["ok"]].to_dict()


@pytest.mark.parametrize("name", FAMILIES)
def test_distribution_functions_are_scipys(name):
    eta, trials = np.linspace(-1.5, 2.5, 40), np.full(40, 7)
    theirs = scipy_family(name, eta, trials, TRUE_PARAMETERS)
    y = theirs.rvs(random_state=np.random.default_rng(0)).astype(float)
    at = {"eta": eta, "trials": 1 if name == "bernoulli" else trials, **TRUE_PARAMETERS}
    np.testing.assert_allclose(as_family(FAMILIES[name]).cdf(y, at), theirs.cdf(y), rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("bernoulli", {}),
        ("ordinal", {}),
        ("hurdle_gamma", {}),
        ("weibull", {"right_censored": "y >= 3"}),
    ],
)
def test_residuals_of_a_true_model_are_standard_normal(family, options):
    data = simulate(family, 1500)
    data["y"] = data["y"].clip(upper=3) if options else data["y"]
    fitted = sr.fit("y ~ a + b + o", data, family=family, seed=1, **options)._fitted
    residuals = quantile_residuals(Sample.of(fitted, 1500), fitted.rng())
    assert np.median(stats.kstest(residuals, "norm").pvalue) > 0.05


def test_overdispersed_counts_fail_as_poisson():
    data = simulate("negative_binomial", 300)
    assert "family='negative_binomial'" in failures("y ~ a + b", data, family="poisson")["spread"]
    assert failures("y ~ a + b", data, family="negative_binomial") == {}


def test_extra_zeros_are_counted():
    data = simulate("zero_inflated_poisson", 400)
    finding = failures("y ~ a + b", data, family="poisson")["zeros"]
    assert finding.startswith(f"{np.mean(data['y'] == 0):.1%} of the outcomes are zero")
    assert "hurdle_gamma" in failures("y ~ a + b", simulate("hurdle_gamma"))["zeros"]


def test_a_line_through_a_curve_fails_and_a_smooth_passes():
    data = simulate().eval("y = y + 0.3 * a**2")
    assert "s(a)" in failures("y ~ a + b", data)["trend"]
    assert failures("y ~ s(a) + b", data) == {}


def test_a_skew_normal_fit_of_lognormal_data_fails():
    found = failures("y ~ a + b", simulate("lognormal", 300), family="skew_normal")
    assert "lognormal" in found["tails"]


def test_a_spread_that_changes_is_traced_to_its_predictor():
    data = simulate(rows=300)
    data["y"] += np.random.default_rng(1).normal(0, np.where(data["c"] > 0, 1.6, 0))
    assert "sigma ~ c" in failures("y ~ a + b + c", data)["spread"]
    assert "spread" not in failures("y ~ a + b; sigma ~ I(c > 0)", data)


def test_an_effect_that_differs_between_the_cuts_is_named():
    data = simulate("ordinal", 600).assign(g=["p", "q"] * 300)
    data.loc[(data["g"] == "q") & (data["y"] == 2), "y"] = 3
    assert (
        "'g' is not the same at every cut" in failures("y ~ a + g", data, family="ordinal")["trend"]
    )


def test_a_row_that_pulls_the_line_to_itself_is_named():
    data = simulate(rows=60).rename(index="case {}".format)
    data.loc["case 4", "a"] = 40
    assert "'case 4'" in failures("y ~ a + b", data)["influence"]


def test_a_prior_that_the_data_do_not_outweigh_is_named():
    found = failures("y ~ a + b", simulate(), prior={"a": sr.Normal(0.2, 0.07)})
    assert found["prior"].startswith("The estimates of 'a'")


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("gaussian", "y ~ a + b + (1|g)"),
        ("bernoulli", "y ~ a + b"),
        ("poisson", "y ~ a + b + c"),
        ("ordinal", "y ~ a + b"),
    ],
)
def test_nine_in_ten_data_sets_from_the_fitted_model_pass(family, formula):
    data = simulate(family).assign(g=np.arange(150) % 10)
    simulated = sr.fit(formula, data, family=family, seed=1).predict_draws(kind="observation")
    failed = [
        failures(formula, data.assign(y=y), family=family, draws=500) for y in simulated[::400]
    ]
    assert sum(map(bool, failed)) <= 1, failed


def test_the_table_prints_whole_and_a_change_to_it_is_not_kept():
    fit = sr.fit("y ~ a + b", simulate("categorical"), family="categorical", seed=1)
    table = fit.check()
    assert isinstance(table, pd.DataFrame)
    assert all(finding in " ".join(str(table).split()) for finding in table["finding"])
    assert table["finding"]["prior"] in table._repr_html_()
    table["ok"] = False
    assert fit.check()["ok"].all()
