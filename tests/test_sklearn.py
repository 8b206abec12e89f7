import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import simulate

import stanreg as sr
from stanreg.sklearn import BayesianRegressor

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "It wants seven digits, and two fits agree "
    "only within Monte Carlo error. test_families.py checks the equivalence to that error."
}


@pytest.mark.grid
@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The data cannot determine")
@parametrize_with_checks(
    [BayesianRegressor(draws=250, random_state=1)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_flat_priors_give_the_closed_form():
    data = simulate(rows=40)
    X, y = data[["a", "b"]].assign(constant=3.0), data["y"]
    model = BayesianRegressor("flat", draws=4000, random_state=1).fit(X, y)
    design = np.c_[np.ones(40), data[["a", "b"]]]
    estimate, (rss,), *_ = np.linalg.lstsq(design, y)
    np.testing.assert_allclose([model.intercept_, *model.coef_], [*estimate, 0], atol=0.008)
    leverage = np.diag(design @ np.linalg.pinv(design))
    exact = stats.t(36, design @ estimate, np.sqrt(rss / 36 * (1 + leverage)))
    mean, sd = model.predict(X, return_std=True)
    np.testing.assert_allclose(mean, exact.mean(), atol=0.02)
    np.testing.assert_allclose(sd, exact.std(), rtol=0.01)


def test_noiseless_data_give_their_coefficients():
    X, y, truth = make_regression(n_features=5, n_informative=3, coef=True, random_state=1)
    model = BayesianRegressor(random_state=1).fit(X, y)
    np.testing.assert_allclose(model.coef_, truth, atol=1e-11)
    np.testing.assert_allclose(model.predict(X, return_std=True), [y, 0 * y], atol=1e-11)


def test_sample_weights_are_counts_even_if_fractional():
    data = simulate(rows=40)
    X, y, weights = data[["a", "b"]], data["y"], np.full(40, 100.5)
    heavy = BayesianRegressor(random_state=1).fit(X, y, sample_weight=weights)
    assert "counted as 4,020 observations" in str(heavy.fit_)
    shares = BayesianRegressor(random_state=1).fit(X, y, sample_weight=weights / weights.sum())
    np.testing.assert_allclose(shares.fit_.data["weight"], 1)


def test_any_feature_name_works():
    data = simulate()
    X, prior = data[["a", "b", "c"]], sr.Normal(1, 0.01)
    odd = X.set_axis(["Intercept", "it`s", "it's"], axis=1)
    expected = BayesianRegressor({"b": prior}, random_state=1).fit(X, data["y"])
    found = BayesianRegressor({"it`s": prior}, random_state=1).fit(odd, data["y"])
    np.testing.assert_allclose(found.coef_, expected.coef_)


def test_without_a_random_state_numpys_global_one_is_used():
    data, seeds = simulate(), []
    for _ in range(2):
        np.random.seed(3)  # noqa: NPY002
        seeds.append(BayesianRegressor().fit(data[["a"]], data["y"]).fit_.seed)
    assert seeds[0] == seeds[1]


@pytest.mark.slow
def test_a_pipeline_cross_validates_in_parallel(diabetes):
    X, y = diabetes.drop(columns="Y"), diabetes["Y"]
    pipeline = make_pipeline(StandardScaler(), BayesianRegressor(random_state=1))
    scores = cross_val_score(pipeline, X, y, n_jobs=2, error_score="raise")
    np.testing.assert_allclose(scores, cross_val_score(LinearRegression(), X, y), atol=0.003)
