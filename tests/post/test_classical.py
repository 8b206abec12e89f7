import json

import numpy as np
import statsmodels.formula.api as smf
from support import REFERENCE, simulate

import stanreg as sr
from stanreg._post.classical import glmnet_ridge


def test_vifs_match_the_published_ones(diabetes):
    vif = sr.vif("Y ~ . - SEX", diabetes)
    published = {"S1": 59.1, "S2": 39.1, "S3": 15.4, "S4": 8.8, "S5": 10.1}
    assert vif[list(published)].round(1).to_dict() == published
    assert (vif.drop(list(published)) < 1.5).all()


def test_a_redundant_column_has_an_infinite_vif():
    vif = sr.vif("y ~ a + b + c", simulate().eval("c = 2 * a"))
    assert np.isinf(vif).tolist() == [True, False, True]


def test_least_squares_matches_statsmodels(diabetes):
    formula = "Y ~ C(SEX) + BMI + S1 + S2"
    expected = smf.ols(formula, diabetes).fit()
    found = sr.least_squares(formula, diabetes, prob=0.9)
    np.testing.assert_allclose(found, np.c_[expected.params, expected.conf_int(0.1)], rtol=1e-9)


def test_the_ridge_path_matches_glmnet(standard_diabetes):
    expected = json.loads((REFERENCE / "diabetes_glmnet.json").read_text())
    X, y = standard_diabetes[expected["terms"]].to_numpy(), standard_diabetes["Y"].to_numpy()
    path = glmnet_ridge(X, y, np.arange(442) % 10)
    np.testing.assert_allclose(path.penalties, expected["lambda"], rtol=1e-8)
    np.testing.assert_allclose(path.cv_error, expected["cvm"], atol=1e-4)
    assert path.best == 99
    for choice in ("min", "1se"):
        at = np.argmin(np.abs(path.penalties - expected[f"lambda_{choice}"]))
        np.testing.assert_allclose(path.coefficients[at, 1:], expected[f"coef_{choice}"], atol=1e-4)
