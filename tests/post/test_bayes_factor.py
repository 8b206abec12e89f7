import numpy as np
import pytest
from scipy import special, stats
from support import simulate

import stanreg as sr


def log_evidence(X, y, priors):
    """Quadrature over sigma. At each value the likelihood is a normal in the coefficients, over
    which the prior density is averaged at quasi-random points."""
    estimate, (rss,), *_ = np.linalg.lstsq(X, y)
    covariance, (N, K) = np.linalg.inv(X.T @ X), X.shape
    points = stats.qmc.MultivariateNormalQMC(np.zeros(K), covariance, seed=1).random(4096)
    log_sigma = 0.5 * np.log(rss / N) + np.linspace(-5, 6, 45) / np.sqrt(2 * N)
    terms = []
    for sigma in np.exp(log_sigma):
        prior = sum(p.logpdf(v) for p, v in zip(priors, (estimate + sigma * points).T, strict=True))
        level = (K - N) * np.log(sigma * (2 * np.pi) ** 0.5) - rss / (2 * sigma**2)
        terms.append(level + special.logsumexp(prior) + stats.t(3, 0, 10).logpdf(sigma))
    return special.logsumexp(terms + log_sigma) + 0.5 * np.linalg.slogdet(covariance)[1]


@pytest.mark.grid
@pytest.mark.parametrize(
    ("term", "prior"),
    [
        ("BMI", None),
        ("AGE", None),
        ("S1", None),
        ("BMI", sr.Normal(5, 3)),
        ("BP", sr.StudentT(3, 0, 1)),
    ],
    ids=str,
)
def test_gaussian_bayes_factors_match_quadrature(diabetes, standard_diabetes, term, prior):
    fit = sr.fit("Y ~ . - SEX", diabetes, prior={term: prior} if prior else "weak", seed=1)
    X, y = standard_diabetes.drop(columns="Y").assign(one=1), standard_diabetes["Y"]
    priors = dict.fromkeys(X, stats.t(3, 0, 10))
    if prior:
        unit = diabetes["Y"].std() / diabetes[term].std()
        priors[term] = stats.t(getattr(prior, "df", 1e9), prior.loc / unit, prior.scale / unit)
    full = log_evidence(X.to_numpy(), y, priors.values())
    del priors[term]
    exact = full - log_evidence(X.drop(columns=term).to_numpy(), y, priors.values())
    assert np.log(fit.bayes_factor(term)) == pytest.approx(exact, abs=0.02)


def test_a_bernoulli_bayes_factor_matches_quadrature():
    data = simulate("bernoulli", rows=300)
    x, prior, grid = stats.zscore(data["b"], ddof=1), stats.t(3, 0, 2.5), np.linspace(-2, 2, 161)
    eta = grid[:, None, None] + grid[:, None] * np.asarray(x)
    level = stats.bernoulli.logpmf(data["y"], special.expit(eta)).sum(axis=2)
    level += prior.logpdf(grid)[:, None]
    exact = special.logsumexp(level + prior.logpdf(grid), b=0.025) - special.logsumexp(level[:, 80])
    fit = sr.fit("y ~ b", data, family="bernoulli", seed=1)
    assert fit.bayes_factor("b", log=True) == pytest.approx(exact, abs=0.1)


@pytest.mark.slow
def test_no_number_is_given_where_the_estimate_is_unreliable():
    data = simulate("student_t").eval("y = y + 30 * a")
    with pytest.raises(sr.ModelError, match="cannot be estimated reliably"):
        sr.fit("y ~ a + b", data, family="student_t", seed=1).bayes_factor("a")


@pytest.mark.parametrize(("prior", "reason"), [("flat", "proper prior"), ("ridge", "is learned")])
def test_priors_without_a_density_at_zero_are_refused(prior, reason):
    with pytest.raises(sr.ModelError, match=reason):
        sr.fit("y ~ a", simulate(), prior=prior, seed=1).bayes_factor("a")


@pytest.mark.grid
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("terms", "name"), [("g", "g[T.q]"), ("h * a", "h[T.v]")])
def test_a_sum_of_standardised_coefficients_is_tested_under_its_own_prior(terms, name, family):
    data = simulate(family, rows=240).assign(g=list("pqr") * 80, h=list("uv") * 120)
    fit = sr.fit(f"y ~ {terms}", data, family=family, draws=10_000, seed=1)
    # Savage and Dickey's ratio, with each density at zero read off a great many draws.
    model = fit._model
    prior = model.table(model.sample_prior(np.random.default_rng(0), 1_000_000))
    densities = []
    for draws in (prior[:, fit.parameters.index(name)], fit.draws[name].to_numpy()):
        width = 0.08 * stats.iqr(draws)
        densities.append(np.mean(np.abs(draws) < width) / width)
    assert fit.bayes_factor(name) == pytest.approx(densities[0] / densities[1], rel=0.12)


def test_a_clear_difference_of_levels_has_a_bayes_factor():
    data = simulate(rows=90).assign(g=list("pqr") * 30).eval("y = y + 3 * (g == 'q')")
    forward = sr.fit("y ~ g", data, seed=1).bayes_factor("g[T.q]", log=True)
    name = "C(g, contr.treatment('q'))"
    backward = sr.fit(f"y ~ {name}", data, seed=2).bayes_factor(f"{name}[T.p]", log=True)
    assert forward > 25
    assert forward == pytest.approx(backward, abs=0.1)
