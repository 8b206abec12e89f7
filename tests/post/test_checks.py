"""The checks find the faults that are planted, and seldom any in data from the model itself."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from support import FAMILIES, TRUE_PARAMETERS, scipy_family, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._post.checks.residuals import Sample, quantile_residuals

CHECKS = ["zeros", "spread", "tails", "trend", "dependence", "survival"]
CHECKS += ["hazards", "influence", "prior"]


def failures(formula, data, **options):
    table = sr.fit(formula, data, seed=1, **options).check()
    assert list(table.index) == CHECKS
    return table["finding"][~table["ok"]].to_dict()


@pytest.mark.parametrize("name", FAMILIES)
def test_distribution_functions_are_scipys(name):
    eta, trials = np.linspace(-1.5, 2.5, 40), np.full(40, 7)
    theirs = scipy_family(name, eta, trials, TRUE_PARAMETERS)
    y = theirs.rvs(random_state=np.random.default_rng(0)).astype(float)
    at = {"eta": eta, "trials": 1 if name == "bernoulli" else trials, **TRUE_PARAMETERS}
    np.testing.assert_allclose(as_family(FAMILIES[name]).cdf(y, at), theirs.cdf(y), rtol=1e-7)


@pytest.mark.grid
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
    assert "in conflict" in found["prior"]


def test_a_prior_that_silences_the_data_is_named(diabetes):
    fit = sr.fit("Y ~ BMI", diabetes, prior={"BMI": sr.Normal(5, 0.02)}, seed=1)
    assert "'BMI' rest on the priors" in fit.check()["finding"]["prior"]
    exported = fit.to_arviz()["log_prior"]["priors"].to_numpy().ravel()
    assert np.std(exported - stats.norm(5, 0.02).logpdf(fit.draws["BMI"])) < 1e-3


def series(rows, correlation):
    return signal.lfilter([1], [1, -correlation], np.random.default_rng(1).normal(size=rows))


def test_residuals_that_follow_each_other_are_found():
    data = simulate(rows=200).assign(noise=series(200, 0.6)).eval("y = a + noise")
    found = re.search(r"correlation of (\S+) with", failures("y ~ a", data)["dependence"])
    assert float(found[1]) == pytest.approx(data["noise"].autocorr(), abs=0.03)
    assert failures("y ~ a", data.sample(frac=1, random_state=0)) == {}


def test_they_are_found_within_groups_whose_rows_alternate():
    noise = series(300, 0.6).reshape(10, 30).T.ravel()
    data = simulate(rows=300).assign(noise=noise, g=np.arange(300) % 10).eval("y = a + noise")
    assert "of the same 'g'" in failures("y ~ a + (1|g)", data)["dependence"]


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("keys", [["y"], ["g", "y"]])
def test_rows_that_are_only_sorted_by_their_outcome_pass(family, keys):
    data = simulate(family).assign(g=list("pqr") * 50).sort_values(keys, ascending=False)
    assert "dependence" not in failures("y ~ a + b + g", data, family=family)


def test_a_total_that_only_grows_with_time_is_a_series():
    data = {"t": np.arange(100), "y": np.random.default_rng(0).exponential(size=100).cumsum()}
    assert "dependence" in failures("y ~ t", data)


@pytest.mark.slow
def test_zeros_that_change_with_a_predictor_are_traced_to_it():
    data = simulate("poisson", 600).assign(arm=["fed", "hungry"] * 300).eval("y = y + n")
    data["y"] *= np.random.default_rng(0).random(600) > np.where(data["arm"] == "fed", 0.4, 0.14)
    options = {"family": "zero_inflated_negative_binomial"}
    assert "zero ~ arm" in failures("y ~ a + b + arm", data, **options)["zeros"]
    assert "zeros" not in failures("y ~ a + b; zero ~ arm", data, **options)


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_wrong_family_leaves_the_kaplan_meier_curve(side):
    data = simulate("lognormal", 1500)
    limit = np.random.default_rng(1).uniform(*((2, 8) if side == "right" else (0.2, 2)), 1500)
    data["cut"] = data["y"] > limit if side == "right" else data["y"] < limit
    data["y"] = data["y"].where(~data["cut"], limit)
    options = {f"{side}_censored": "cut", "offset": "I(o)"}
    assert "'lognormal'" in failures("y ~ a + b", data, family="weibull", **options)["survival"]
    assert failures("y ~ a + b", data, family="lognormal", **options) == {}


@pytest.mark.grid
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
