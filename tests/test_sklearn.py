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

from stanreg.sklearn import BayesianRegressor

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "It wants seven digits, and two fits agree "
    "only within Monte Carlo error. test_families.py checks the equivalence to that error."
}


@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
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
    np.testing.assert_allclose(BayesianRegressor(random_state=1).fit(X, y).coef_, truth, atol=1e-5)


def test_a_pipeline_cross_validates_in_parallel(diabetes):
    X, y = diabetes.drop(columns="Y"), diabetes["Y"]
    pipeline = make_pipeline(StandardScaler(), BayesianRegressor(random_state=1))
    scores = cross_val_score(pipeline, X, y, n_jobs=2, error_score="raise")
    np.testing.assert_allclose(scores, cross_val_score(LinearRegression(), X, y), atol=0.003)
