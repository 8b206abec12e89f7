import numpy as np
import pytest
from scipy import stats
from support import simulate

import stanreg as sr


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (
            lambda: {"A": sr.Normal(0, 1)},
            "'A', which is no coefficient, term or other parameter. Did you mean 'a'",
        ),
        (lambda: {"a": (0, 1)}, "such as sr.Normal"),
        (lambda: sr.Normal(0, 1), "which coefficient"),
        (lambda: {"a": sr.Normal(0, -1)}, "scale must be above 0"),
        (lambda: "rigde", "Did you mean 'ridge'"),
        (lambda: sr.Ridge(tau=0), "tau must be above"),
        (lambda: sr.Horseshoe(expected_nonzero=2), "below the number of slopes, 2"),
    ],
)
def test_a_mistaken_prior_is_refused(prior, message):
    with pytest.raises(sr.ArgumentError, match=message):
        sr.fit("y ~ a + b", simulate(), prior=prior())


def test_a_prior_on_the_intercept_holds_where_the_predictors_are_zero():
    prior = {"Intercept": sr.Normal(7, 1e-3)}
    fit = sr.fit("y ~ a", simulate().eval("a = a + 20"), prior=prior, seed=1)
    assert fit.draws["Intercept"].mean() == pytest.approx(7, abs=2e-4)


def test_the_prior_predictive_follows_the_priors():
    prior = {"Intercept": sr.Normal(1, 0.3), "a": sr.Normal(0.5, 0.2)}
    data = {"a": [0, 2, 1], "y": [3, 1, 4]}
    y = sr.prior_predictive("y ~ a", data, family="poisson", prior=prior, draws=40_000, seed=1)
    means = stats.lognorm(np.hypot(0.3, [0, 0.4, 0.2]), scale=np.exp([1, 2, 1.5])).mean()
    assert (np.abs(y.mean(axis=0) - means) < 4.5 * stats.sem(y)).all()
    with pytest.raises(sr.ModelError, match="Flat priors"):
        sr.prior_predictive("y ~ a", data, prior="flat")


def test_the_model_is_stated_as_text_and_latex(ridge_fit, diabetes):
    assert [line.strip() for line in str(ridge_fit.model).splitlines()] == [
        "y ~ Normal(mu, sigma)",
        "mu = alpha + X beta",
        "alpha ~ Student-t(3, 0, 10)",
        "beta ~ Normal(0, lambda)",
        "lambda ~ Gamma(1, 1)",
        "sigma ~ Half-Student-t(3, 0, 10)",
    ]
    assert r"\beta &\sim \text{Normal}(0,\ \lambda)" in ridge_fit.model.latex()
    unit = diabetes["Y"].std() / diabetes["BMI"].std()
    assert ridge_fit.priors["BMI"] == f"Normal(0, {unit:.4g} lambda)"
