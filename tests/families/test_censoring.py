import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import TRUE_PARAMETERS, assert_matches, simulate

import stanreg as sr
from stanreg._draws.distribution import turnbull

CONTINUOUS = ["gaussian", "student_t", "skew_normal", "gamma", "lognormal", "weibull", "beta"]
BOTH_SIDES = {"left_censored": "side == 'below'", "right_censored": "side == 'above'"}


def censored(family, rows=300):
    data = simulate(family, rows)
    low, high = data["y"].quantile([0.15, 0.75])
    side = np.select([data["y"] <= low, data["y"] > high], ["below", "above"], "seen")
    return data.assign(y=data["y"].clip(low, high), side=side)


@pytest.fixture(scope="module")
def tobit():
    data = simulate(rows=120).eval("y = y - 1").assign(y=lambda data: data["y"].clip(lower=0))
    return sr.fit("y ~ a", data, left_censored="y <= 0", seed=1)


def test_a_tobit_model_matches_quadrature():
    y = np.array([0, 0, 0, 0, 0.3, 0.9, 1.1, 2.0, 2.4, 0.1, 1.5, 3.0])
    fit = sr.fit("y ~ 1", {"y": y}, left_censored="y <= 0", draws=3000, seed=1)
    mean, sigma = np.meshgrid(np.linspace(-10, 6, 800), np.linspace(0.3, 14, 800))
    log_density = 4 * stats.norm.logcdf(0, mean, sigma)
    log_density += stats.norm.logpdf(y[4:, None, None], mean, sigma).sum(axis=0)
    weak = stats.t(3, 0, 10 * y.std(ddof=1))
    weight = special.softmax(log_density + weak.logpdf(mean - y.mean()) + weak.logpdf(sigma))
    assert_matches(fit.draws["Intercept"], mean=np.sum(weight * mean))
    assert_matches(fit.draws["sigma"], mean=np.sum(weight * sigma))


@pytest.mark.grid
@pytest.mark.parametrize("family", CONTINUOUS)
def test_each_continuous_family_recovers_the_truth(family):
    fit = sr.fit(
        "y ~ a + b",
        censored(family, 200),
        family=family,
        offset="o",
        chains=2,
        seed=1,
        **BOTH_SIDES,
    )
    truth = pd.Series(TRUE_PARAMETERS | {"Intercept": 0.3, "a": 0.5, "b": -0.4})
    if family == "skew_normal":  # as it is simulated
        truth[["Intercept", "sigma"]] = 0.3 + stats.skewnorm.mean(4), stats.skewnorm.std(4)
    quantiles = (fit.draws < truth[list(fit.parameters)]).mean()
    assert quantiles.between(0.001, 0.999).all()
    assert fit.draws["a"].std() < 0.12


def test_censoring_goes_with_groups_and_shrinkage():
    data = censored("weibull").assign(g=np.arange(300) % 20)
    options = {"family": "weibull", "prior": "ridge", "offset": "o", "seed": 1}
    found = sr.fit("y ~ a + b + c + (1|g)", data, **options, **BOTH_SIDES).summary()[1:4]
    assert (abs(found["mean"] - [0.5, -0.4, 0]) < 3.3 * found["sd"]).all()


def test_the_log_likelihood_of_a_censored_row_is_its_chance(tobit, tmp_path):
    tobit.save(tmp_path / "fit.nc", data=False)
    new, draws = {"y": [0, 0.5], "a": [1, 1]}, tobit.draws
    outcome = stats.norm(draws["Intercept"] + draws["a"], draws["sigma"])
    for fit in (tobit, sr.load(tmp_path / "fit.nc")):
        np.testing.assert_allclose(
            fit.log_likelihood(new).T, [outcome.logcdf(0), outcome.logpdf(0.5)]
        )
    np.testing.assert_allclose(tobit.predict_draws({"a": [1]})[:, 0], outcome.mean())
    zeros = tobit.data["y"] == 0
    assert f"Censored on the left in {zeros.sum()} rows, where y <= 0." in str(tobit)
    chances = np.exp(tobit.log_likelihood()[:, zeros])
    exact = 1 / np.mean(1 / chances, axis=0)  # importance sampling, unsmoothed
    np.testing.assert_allclose(np.exp(tobit.loo().pointwise[zeros]), exact, rtol=0.02)


def test_fits_are_compared_only_if_the_same_rows_have_probabilities(tobit):
    hurdle = sr.fit("y ~ a; zero ~ a", tobit.data, family="hurdle_gamma", seed=1)
    assert len(sr.compare({"tobit": tobit, "hurdle": hurdle})) == 2
    plain = sr.fit("y ~ a", tobit.data, seed=1)
    with pytest.raises(sr.DataError, match="same rows to be censored"):
        sr.compare({"tobit": tobit, "plain": plain})
    with pytest.raises(sr.DataError, match="a density and the other a probability"):
        sr.compare({"hurdle": hurdle, "plain": plain})


def test_the_predictive_check_allows_for_censoring(tobit):
    *simulated, observed = (line.get_ydata() for line in tobit.plot_ppc().lines)
    assert observed[0] == pytest.approx((tobit.data["y"] == 0).mean(), abs=1e-4)
    assert np.abs(np.mean(simulated, axis=0) - observed).max() < 0.08


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=30))
def test_turnbulls_estimate_is_kaplan_and_meiers_for_one_side(rows):
    y, is_censored = np.array([*rows, (4, False)]).T
    expected = stats.ecdf(stats.CensoredData.right_censored(y, is_censored)).cdf
    values, found = turnbull(y, is_censored)
    np.testing.assert_allclose(found, expected.evaluate(values), atol=1e-3)


def test_a_dot_leaves_out_the_columns_of_a_condition():
    data = censored("gaussian")[["y", "a", "side"]]
    assert sr.fit("y ~ .", data, seed=1, **BOTH_SIDES).parameters == ("Intercept", "a", "sigma")


@pytest.mark.slow
def test_a_level_with_only_censored_rows_is_named():
    data = censored("weibull").eval("late = (side == 'above') & (b > 0)")
    with pytest.warns(sr.DataWarning, match="cannot determine the size of 'late'"):
        sr.fit("y ~ a + late", data, family="weibull", seed=1, **BOTH_SIDES)


def test_a_student_t_fit_takes_censored_zeros_for_no_ties():
    data = simulate("student_t", 80).eval("y = y - 1.2")
    data["y"] = data["y"].clip(lower=0)
    assert (data["y"] == 0).mean() > 0.55
    fit = sr.fit("y ~ a", data, family="student_t", left_censored="y == 0", seed=1)
    assert fit.intervals().loc["sigma", "lower"] > 0.3


def test_a_condition_that_marks_no_row_is_pointed_out():
    with pytest.warns(sr.DataWarning, match="'w == 0' holds in no row"):
        sr.fit("y ~ a", simulate(), right_censored="w == 0", seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"right_censored": "w = 1"}, "compare with ==, as in 'w == 1'"),
        ({"right_censored": "w"}, 'Write a comparison, such as "w == 1"'),
        ({"right_censored": "side"}, "side == 'above'"),
        ({"right_censored": "side == 'abov'"}, "no level 'abov'"),
        ({"right_censored": "status == 0"}, "no column 'status'"),
        ({"right_censored": True}, "condition in quotes"),
        ({"right_censored": "w > 0"}, "Every row is censored"),
        ({"right_censored": "w > 1", "left_censored": "w < 3"}, "both hold in row"),
        ({"right_censored": "w > 1", "family": "poisson"}, "'poisson' cannot be censored"),
        ({"right_censored": "w > 1", "family": "hurdle_gamma"}, "cannot be censored"),
        ({"right_censored": "__import__('os')"}, "cannot call"),
    ],
)
def test_a_bad_condition_is_refused(options, message):
    with pytest.raises(sr.StanregError, match=message):
        sr.fit("y ~ a", censored("gaussian"), **options)
