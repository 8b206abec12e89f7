"""What weights, offsets and exposures mean."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, special, stats
from support import (
    CATEGORIES,
    FAMILIES,
    Z,
    assert_follows,
    assert_matches,
    assert_same_posterior,
    command,
    flat_posterior,
    problem_of,
    scipy_family,
    simulate,
)

import stanreg as sr
from stanreg._inference import survey
from stanreg._inference.modes.search import find_modes


def test_fractional_weights_need_a_meaning():
    with pytest.raises(sr.DataError, match="row 0 has 400.5.*'counts'.*'precisions'.*'survey'"):
        sr.fit("y ~ a", simulate().assign(w=400.5), weights="w")


def test_the_heading_says_what_counts_add_up_to():
    fit = sr.fit("y ~ a", simulate().assign(w=7000), weights="w", seed=1)
    assert "150 rows, counted as 1,050,000 observations" in str(fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights_are": "survey"}, "weights_are needs weights"),
        ({"weights": "w", "weights_are": "precision"}, "Did you mean 'precisions'"),
        ({"weights": "w", "weights_are": "precisions", "family": "poisson"}, "has no sigma"),
        ({"exposure": "n"}, "needs a log link"),
        ({"exposure": "n", "offset": "log(n)", "family": "poisson"}, "both the exposure and"),
        ({"exposure": "o", "family": "poisson"}, "exposure in 'o' must be above zero, but row"),
    ],
)
def test_a_mistaken_role_is_refused(options, message):
    with pytest.raises(sr.StanregError, match=message):
        sr.fit("y ~ a", simulate("poisson"), **options)


def test_precisions_are_weighted_least_squares():
    data = simulate(rows=20).eval("p = 400.5 * exp(2 * b)")
    options = {"weights": "p", "weights_are": "precisions"}
    fit = sr.fit("y ~ a", data, prior="flat", draws=4000, seed=1, **options)
    root = np.sqrt(data["p"].to_numpy())
    X = np.c_[np.ones(20), data["a"]]
    marginals, sigma = flat_posterior(X * root[:, None], data["y"] * root)
    assert_follows(fit.draws["Intercept"], marginals[0])
    assert_follows(fit.draws["a"], marginals[1])
    assert_matches(fit.draws["sigma"], **sigma)
    classical = sr.least_squares("y ~ a", data, **options)[["lower", "upper"]]
    np.testing.assert_allclose(classical, sm.WLS(data["y"], X, data["p"]).fit().conf_int())


@pytest.mark.parametrize("family", ["gaussian", "student_t", "skew_normal"])
def test_a_precision_divides_the_variance_whatever_its_unit(family):
    data = simulate(family, rows=60).eval("p = exp(b)")
    options = {"family": family, "prior": "ridge", "weights": "p", "weights_are": "precisions"}
    fit = sr.fit("y ~ a + b", data, seed=1, **options)
    other = sr.fit("y ~ a + b", data.eval("p = 1e6 * p"), seed=2, **options).draws
    assert_same_posterior(fit.draws, other.assign(sigma=other["sigma"] / 1e3))
    draw = fit.draws.iloc[7]
    eta = draw["Intercept"] + data[["a", "b"]] @ draw[["a", "b"]]
    expected = scipy_family(family, eta, 1, {**draw, "sigma": draw["sigma"] / np.sqrt(data["p"])})
    np.testing.assert_allclose(fit.log_likelihood(data)[7], expected.logpdf(data["y"]))
    ends = fit.predict({"a": 1, "b": 0, "p": [1e-2, 1e-4]}, kind="observation").eval(
        "upper - lower"
    )
    assert ends[1] / ends[0] == pytest.approx(10, rel=0.01)
    fit.predict({"a": 1, "b": 0})
    with pytest.raises(sr.FormulaError, match="no column 'p'"):
        fit.predict({"a": 1, "b": 0}, kind="observation")


def survey_sample(family, seed, rows=400):
    """From a population in which y depends on a alone, with rows drawn by their outcome."""
    rng, a = np.random.default_rng(seed), np.random.default_rng([seed, 1]).normal(size=20 * rows)
    if family == "gaussian":
        y = 0.5 * a + rng.normal(size=len(a)) * np.hypot(a, 0.5)
    else:
        y = (
            rng.binomial(1, special.expit(0.5 * a))
            if family == "bernoulli"
            else rng.poisson(np.exp(0.5 * a))
        )
    chance = np.where(y > 0, 0.08, 0.02) * rng.choice([0.5, 1, 1.5], len(a))
    return pd.DataFrame({"a": a, "y": y, "w": 350 / chance})[rng.random(len(a)) < chance]


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson"])
def test_survey_intervals_are_the_sandwich(family):
    data = survey_sample(family, 0, rows=1500)
    fit = sr.fit("y ~ a", data, family=family, weights="w", weights_are="survey", seed=1)
    kind = {"gaussian": "Gaussian", "bernoulli": "Binomial", "poisson": "Poisson"}[family]
    model = sm.GLM(
        data["y"], sm.add_constant(data["a"]), getattr(sm.families, kind)(), var_weights=data["w"]
    )
    best = model.fit(cov_type="HC0")
    for name, estimate, error in zip(fit.parameters, best.params, best.bse, strict=False):
        assert_matches(fit.draws[name], 0.05 * error, mean=estimate, sd=error)


@pytest.mark.grid
@pytest.mark.parametrize("family", [*FAMILIES, *CATEGORIES])
def test_the_rescaling_takes_the_inverse_information_to_the_sandwich(family):
    """Both come from differences of the rows' log densities. The tolerance is for what the rows'
    leverage adds."""
    data = simulate(family, 5000).eval("w = 0.1 + (c > 2) * (2 + b / abs(b))")
    data["a"] *= np.resize([1, -1], 5000)  # so the model is wrong, which is what a sandwich is for
    options = {"offset": "o", "weights": "w", "weights_are": "survey"}
    problem = problem_of("y ~ a + b", data, family, **options)
    mode, weights = find_modes(problem).approximation, problem.observed.weights
    centre = np.r_[mode.theta, mode.auxiliary_mode]
    steps = 1e-3 * np.eye(len(centre))

    def by_row(point):
        theta, free = np.split(point, [problem.size])
        return weights * problem.log_densities(problem.eta(theta), free)

    def scores(point):
        return np.array([by_row(point + h) - by_row(point - h) for h in steps]) / 2e-3

    H = np.array([(scores(centre - h) - scores(centre + h)).sum(axis=1) for h in steps]) / 2e-3
    prior = np.diag(np.pad(mode.prior_precision, (0, len(mode.auxiliary_mode))))
    H, J, eta = H + prior, scores(centre) @ scores(centre).T + prior, problem.eta(mode.theta)
    point = mode.prior_precision, eta, mode.auxiliary_mode
    stretch = survey._stretched(problem, problem.X, *point, np.eye(len(H)), None).T
    found = H @ stretch @ np.linalg.inv(H) @ stretch.T @ H
    assert linalg.eigvalsh(J, H).max() > 2  # so that doing nothing would fail
    np.testing.assert_allclose(linalg.eigvalsh(found, J), 1, atol=0.12)


def test_a_shrinkage_prior_and_a_familys_parameter_get_the_design_effect():
    """One row in four has nearly all the weight, so it is as if there were no others."""
    data = simulate("negative_binomial", 4000).assign(w=[1, 1e-6, 1e-6, 1e-6] * 1000)
    options = {"family": "negative_binomial", "prior": "horseshoe", "offset": "o", "seed": 1}
    weighted = sr.fit("y ~ a + b", data, weights="w", weights_are="survey", **options).draws
    quarter = sr.fit("y ~ a + b", data[::4], **options).draws
    names = ["Intercept", "a", "b", "phi"]
    np.testing.assert_allclose(weighted[names].std(), quarter[names].std(), rtol=0.2)


@pytest.mark.filterwarnings("ignore:The data cannot determine")
def test_the_sandwich_does_not_make_a_level_without_events_certain():
    data = pd.DataFrame({"rare": np.arange(2000) < 5, "y": np.arange(2000) % 9 == 8, "w": 1.5})
    survey = sr.fit("y ~ rare", data, family="bernoulli", weights="w", weights_are="survey", seed=1)
    assert survey.intervals().loc["rare", "upper"] > 0.5


def test_what_needs_a_true_posterior_is_refused_for_a_survey():
    fit = sr.fit("y ~ a", simulate(), weights="w", weights_are="survey", seed=1)
    for ask in (fit.loo, lambda: fit.bayes_factor("a"), lambda: sr.compare({"only": fit})):
        with pytest.raises(sr.ModelError, match="Under survey weights"):
            ask()
    with pytest.warns(sr.DataWarning, match="log likelihood is left out"):
        assert not hasattr(fit.to_arviz(), "log_likelihood")


@pytest.mark.slow
def test_arviz_agrees_on_counted_rows_or_is_given_no_log_likelihood():
    data = simulate(rows=400).assign(w=30)
    fit = sr.fit("y ~ a + b", data, weights="w", draws=250, seed=1)
    theirs = az.loo(fit.to_arviz())
    assert (theirs.p_loo if az.__version__[0] == "0" else theirs.p) == pytest.approx(
        fit.loo().p_loo, abs=0.05
    )
    data["w"] = np.where(data.index == 3, 2.5, 1)
    fractional = sr.fit("y ~ a", data, weights="w", weights_are="counts", seed=1)
    with pytest.warns(sr.DataWarning, match="left out: the weights are not whole"):
        assert not hasattr(fractional.to_arviz(), "log_likelihood")


def rates(longest=12):
    """`t` has no effect on the rate, but those who have it are followed for longer."""
    rng, t = np.random.default_rng(0), np.arange(300) % 2 == 1
    years = rng.uniform(0.5, np.where(t, 12, 8)) * longest / 12
    return pd.DataFrame({"t": t, "years": years, "k": rng.poisson(6 * years / longest)})


def test_an_exposure_gives_the_rates():
    data = rates()
    fit = sr.fit("k ~ t", data, family="poisson", exposure="years", seed=1)
    best = sm.GLM(
        data["k"], np.c_[np.ones(300), data["t"]], sm.families.Poisson(), exposure=data["years"]
    ).fit()
    assert_matches(
        fit.draws["t"], 0.05 * best.bse.iloc[1], mean=best.params.iloc[1], sd=best.bse.iloc[1]
    )
    assert fit.draws.equals(
        sr.fit("k ~ t", data, family="poisson", offset="log(years)", seed=1).draws
    )
    means = fit.predict({"t": True, "years": [1, 10]})["mean"]
    assert means[1] == pytest.approx(10 * means[0])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("longest", [0.5, 12, 4000, 1e7])
def test_an_exposure_given_as_an_offset_is_refused(longest, family):
    with pytest.raises(sr.DataError, match=r"exposure='years'.*offset='I\(years\)'"):
        sr.fit("k ~ t", rates(longest), family=family, offset="years")


def test_a_positive_offset_of_any_size_is_fitted_if_it_is_one():
    data = rates().eval("shift = 500 + log(years)")
    fit = sr.fit("k ~ t", data, family="poisson", offset="shift", seed=1)
    assert (
        abs(fit.draws["Intercept"].mean() - (np.log(0.5) - 500)) < Z * fit.draws["Intercept"].std()
    )
    assert sr.fit("k ~ t", data, family="poisson", offset="I(years)", seed=1).diagnostics.ok


@pytest.mark.slow
def test_the_command_line_takes_both(tmp_path):
    rates().assign(W=1.5).to_csv(path := tmp_path / "rates.csv", index=False)
    words = "fit", path, "k ~ t", "--family", "poisson", "--exposure", "years", "--weights", "W"
    assert (command(*words).returncode, "--weights-are" in command(*words).stderr) == (2, True)
    run = command(*words, "--weights-are", "Survey", "--seed", 1)
    assert "survey weights from W; exposure from years" in " ".join(run.stdout.split())


def test_a_count_outcomes_size_does_not_matter_to_the_intercepts_prior():
    y = np.array([3.0, 9, 5, 14])
    small, large = (
        sr.prior_predictive("y ~ 1", {"y": k * y}, family="poisson", seed=1) for k in (1e3, 1e7)
    )
    assert stats.ks_2samp(small[:, 0] * 1e4, large[:, 0]).statistic < 0.03
