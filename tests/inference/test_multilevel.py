"""Group-level terms and smooths, against quadrature and statsmodels, and on hard data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import special, stats
from support import (
    FAMILIES,
    PAIRS,
    PRIORS,
    TRUE_PARAMETERS,
    assert_matches,
    assert_same_posterior,
    scipy_family,
    simulate,
)

import stanreg as sr
from stanreg._inference import sampling

EIGHT_SCHOOLS = {
    "y": [28, 8, -3, 7, -1, 1, 18, 12],
    "se": [15, 10, 16, 11, 9, 11, 10, 18],
    "school": list("ABCDEFGH"),
}  # Rubin (1981)


@pytest.fixture
def first_attempt(monkeypatch):
    monkeypatch.setattr(sampling, "_worth_retrying", lambda *_: False)


def grouped(family="gaussian", groups=20, each=10, sds=(0.6, 0.0), cor=0.0, seed=0):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(groups), each)
    covariance = np.outer(sds, sds) * [[1, cor], [cor, 1]]
    effects = rng.multivariate_normal([0, 0], covariance, groups, method="eigh")
    data = simulate(rows=len(g), seed=seed).assign(g=g, h=np.arange(len(g)) % 5)
    eta = 0.3 + effects[g, 0] + (0.5 + effects[g, 1]) * data["a"] - 0.4 * data["b"] + data["o"]
    return data.assign(
        y=scipy_family(family, eta, data["n"], TRUE_PARAMETERS).rvs(random_state=rng)
    )


def one_way(means, variances, tau, log_prior):
    """On a grid of tau, with a flat intercept: the log density, and the first group's effect."""
    precision = 1 / (variances + tau[..., None] ** 2)
    centre = np.sum(precision * means, axis=-1) / precision.sum(axis=-1)
    misfit = np.sum(precision * (means - centre[..., None]) ** 2 - np.log(precision), axis=-1)
    effect = tau**2 * precision[..., 0] * (means[0] - centre)
    return log_prior - 0.5 * (misfit + np.log(precision.sum(axis=-1))), centre, effect


@pytest.mark.parametrize("sd", [0, 1.5])
def test_a_one_way_model_matches_quadrature(sd):
    data = grouped(groups=6, each=6, sds=(sd, 0)).iloc[3:]
    fit = sr.fit("y ~ 1 + (1|g)", data, prior="flat", draws=3000, seed=1)
    by_group, unit = data.groupby("g")["y"], data["y"].std()
    tau, sigma = np.meshgrid(np.linspace(0, 7, 1401) ** 2 + 1e-6, np.linspace(0.4, 2.5, 200))
    log_prior = stats.t(3, 0, 2.5 * unit).logpdf(tau) + 0.5 * np.log(tau)
    within = np.sum((data["y"] - by_group.transform("mean")) ** 2)
    log_prior += -(len(data) - 6) * np.log(sigma) - 0.5 * within / sigma**2
    variances = sigma[..., None] ** 2 / by_group.size().to_numpy()
    log_density, centre, effect = one_way(by_group.mean().to_numpy(), variances, tau, log_prior)
    weight = special.softmax(log_density)
    median, upper = np.interp([0.5, 0.975], weight.sum(axis=0).cumsum(), tau[0])
    assert_matches(fit.draws["sd(Intercept|g)"], 0.004, median=median, upper=upper)
    assert_matches(fit.draws["sigma"], mean=np.sum(weight * sigma))
    assert_matches(fit.draws["Intercept"], mean=np.sum(weight * centre))
    assert_matches(fit.group_effects("g").draws["Intercept[0]"], mean=np.sum(weight * effect))


@pytest.mark.parametrize("seed", range(3))
def test_the_eight_schools_match_quadrature_without_a_divergence(seed, first_attempt):
    prior = {"Intercept": sr.Normal(0, 1000), "sd(Intercept|school)": sr.StudentT(1, 0, 5)}
    assert sr.fit("y ~ 1 + (1|school)", EIGHT_SCHOOLS, se="se", seed=seed).diagnostics.ok
    fit = sr.fit("y ~ 1 + (1|school)", EIGHT_SCHOOLS, se="se", prior=prior, seed=seed)
    assert fit.parameters == ("Intercept", "sd(Intercept|school)")
    tau, y, se = np.arange(0.005, 200, 0.01), *(np.array(EIGHT_SCHOOLS[k]) for k in ("y", "se"))
    log_density, centre, effect = one_way(y, se**2, tau, stats.cauchy(0, 5).logpdf(tau))
    weight = special.softmax(log_density)
    assert_matches(fit.draws["sd(Intercept|school)"], mean=weight @ tau)
    assert_matches(fit.draws["Intercept"], mean=weight @ centre)
    assert_matches(fit.group_effects("school").draws["Intercept[A]"], mean=weight @ effect)


def test_known_standard_errors_without_groups_give_the_closed_form():
    fit = sr.fit("y ~ 1", EIGHT_SCHOOLS, se="se", prior="flat", seed=1)
    precision = np.array(EIGHT_SCHOOLS["se"]) ** -2.0
    mean = np.average(EIGHT_SCHOOLS["y"], weights=precision)
    assert_matches(fit.draws["Intercept"], mean=mean, sd=precision.sum() ** -0.5)


@pytest.mark.grid
@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson"])
@pytest.mark.parametrize(
    ("terms", "truth"),
    [
        ("(1|g)", {"groups": 4, "each": 25}),
        ("(1 + a|g)", {"groups": 4, "each": 25, "sds": (0.6, 0.3)}),
        ("(1|g)", {"sds": (0, 0)}),
        ("(1 + a|g) + (1|h)", {"sds": (0, 0)}),
        ("(1 + a|g)", {"sds": (0.6, 0.4), "cor": 0.999}),
    ],
    ids=["4 groups", "4 slopes", "SD zero", "three SDs zero", "correlation near 1"],
)
def test_hard_cases_have_no_divergences(terms, truth, family, first_attempt):
    fit = sr.fit(
        f"y ~ a + b + {terms}", grouped(family, **truth), family=family, offset="o", seed=1
    )
    assert fit.diagnostics.ok


@pytest.mark.grid
@pytest.mark.parametrize(("family", "prior"), PAIRS)
def test_every_family_and_prior_recovers_the_truth(family, prior, first_attempt):
    data = grouped(family, groups=30, each=8)
    options = {"family": FAMILIES[family], "prior": PRIORS[prior], "offset": "o", "seed": 1}
    fit = sr.fit("y ~ a + b + (1|g)", data, **options)
    found = fit.summary().loc[["a", "b", "sd(Intercept|g)"]]
    assert (abs(found["mean"] - [0.5, -0.4, 0.6]) < 3.3 * found["sd"]).all()
    assert (found["sd"] < 0.3).all()
    assert fit._sampler["n_steps"].mean() < (18 if prior in ("flat", "weak", "informative") else 32)


def test_correlated_slopes_agree_with_restricted_maximum_likelihood():
    data = grouped(groups=300, each=8, sds=(1, 0.5), cor=0.5)
    fit = sr.fit("y ~ a + b + (1 + a|g)", data, seed=1)
    best = smf.mixedlm("y ~ a + b", data, groups="g", re_formula="a").fit()
    for name in ("Intercept", "a", "b"):
        assert_matches(
            fit.draws[name], 0.05 * best.bse[name], mean=best.params[name], sd=best.bse[name]
        )
    sds = np.sqrt(np.diag(best.cov_re))
    expected = [*sds, best.cov_re.iloc[0, 1] / sds.prod(), best.scale**0.5]
    scales = fit.draws.iloc[:, 3:]
    assert (abs(scales.mean() - expected) < 0.25 * scales.std()).all()


def test_correlated_slopes_do_not_depend_on_the_origin():
    data = grouped(groups=6, sds=(0.6, 0.4))
    fits = [
        sr.fit("y ~ a + (1 + a|g)", data.assign(a=a), seed=s)
        for s, a in enumerate([data["a"], 2000 + 5 * data["a"]])
    ]
    assert_same_posterior(
        *(pd.DataFrame(f.predict_draws(f.data[::15]), f.draws.index) for f in fits)
    )


def test_a_prior_on_an_sd_is_in_the_users_units_at_the_users_origin():
    data = grouped(sds=(0.6, 0.4)).eval("y = 100 * y").eval("a = a + 3")
    prior = {"sd(Intercept|g)": sr.Normal(70, 0.1), "sd(a|g)": sr.Normal(30, 0.1)}
    draws = sr.fit("y ~ a + (1 + a|g)", data, prior=prior, seed=1).draws
    np.testing.assert_allclose(draws[list(prior)].mean(), [70, 30], atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_weight_two_is_the_row_twice(family):
    data, formula = grouped(family, groups=8, each=5), "y ~ s(a, k=5) + (1|g) + (0 + b|h)"
    weighted = sr.fit(formula, data, family=family, weights="w", seed=1)
    repeated = sr.fit(formula, data.loc[data.index.repeat(data["w"])], family=family, seed=2)
    assert_same_posterior(weighted.draws, repeated.draws)


def test_a_smooth_finds_a_curve_and_a_line(first_attempt):
    data = simulate(rows=400).eval("y = y - o + sin(c)")
    fit = sr.fit("y ~ s(a) + s(c) + b", data, seed=1)
    truth = 0.3 + 0.5 * data["a"] - 0.4 * data["b"] + np.sin(data["c"])
    found = fit.predict()
    assert truth.between(found["lower"], found["upper"]).mean() > 0.9
    assert np.std(found["mean"] - truth) < 0.2
    assert fit.draws["sd(s(a))"].median() < 0.1 * fit.draws["sd(s(c))"].median()


@pytest.mark.slow
def test_outliers_with_leverage_do_not_capture_a_robust_multilevel_fit():
    data = grouped().eval("y = 0.3 * y + 2 * a")
    data.loc[::13, ["a", "y"]] = 11, 0
    fit = sr.fit("y ~ a + b + (1|g)", data, family="student_t", seed=1)
    assert fit.draws["a"].mean() == pytest.approx(2.15, abs=0.08)


def test_stan_sees_no_more_for_more_rows_or_more_groups_of_one_size(monkeypatch):
    sizes, sample = [], sampling.sample

    def measured(program, data, *arguments, **options):
        sizes.append(sum(map(np.size, data.values())))
        return sample(program, data, *arguments, **options)

    monkeypatch.setattr(sampling, "sample", measured)
    for groups, each in ((50, 10), (50, 400), (2000, 10)):
        sr.fit("y ~ a + (1|g)", grouped(groups=groups, each=each), seed=1)
    assert sizes == [sizes[0]] * 3


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + (1|row)", {}, "Every row has a level of 'row' to itself.*se"),
        ("I(y > 0) ~ a + (1|row)", {"family": "bernoulli"}, "Every row has a level"),
        ("mean ~ a + (1|g)", {}, "one value in each group"),
        ("rating ~ a + (1|g)", {"family": "student_t"}, "of the 200 outcomes are tied"),
        ("y ~ a + (1|g)", {"weights": "w", "weights_are": "survey"}, "cannot go with group-level"),
        (
            "y ~ a + (1|g)",
            {"prior": {"sd(intercept|g)": sr.Normal(0, 1)}},
            r"mean 'sd\(Intercept\|g\)'",
        ),
        ("y ~ a + (1|g)", {"program": "literal"}, "program='tuned'"),
        ("n ~ a", {"family": "poisson", "se": "w"}, "family 'poisson' has none"),
    ],
)
def test_what_has_no_answer_is_refused(formula, options, message):
    data = grouped().assign(row=range(200), mean=lambda d: d.groupby("g")["y"].transform("mean"))
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, data.eval("rating = g % 5 + (row % 10 < 3)"), **options)


def test_too_many_effects_for_stan_are_refused():
    with pytest.raises(sr.DataError, match="30 group-level effects that cannot be integrated out"):
        sr.fit("y ~ a + (1|g)", grouped("poisson", groups=30), family="poisson", draws=10**6)


def test_the_effect_of_a_smooths_by_is_adjusted_for_its_variable():
    data = simulate(rows=200).eval("g = a + b > 1").eval("y = 2 * a + sin(a) + c / 10")
    draws = sr.fit("y ~ s(a, by=g)", data, seed=1).draws["g"]
    assert data.groupby("g")["y"].mean().diff().iloc[1] > 3
    assert abs(draws.mean()) < 3 * draws.std() < 1.2


def test_a_groups_lines_have_its_own_constant_predictors():
    data = grouped().eval("arm = g % 3").eval("y = y + 5 * arm")
    fit = sr.fit("y ~ a + C(arm) + (1|g)", data, seed=1)
    own, named = (fit.lines("a", at=at) for at in ({"g": 5}, {"g": 5, "arm": 2}))
    pd.testing.assert_frame_equal(own, named)
    assert "arm" not in "".join(text.get_text() for text in fit.plot_lines("a", by="g").texts)
