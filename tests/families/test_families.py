import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess
from support import (
    CATEGORIES,
    FAMILIES,
    PAIRS,
    PRIORS,
    assert_matches,
    assert_same_posterior,
    scipy_family,
    scipy_log_density,
    simulate,
)

import stanreg as sr
from stanreg._families import families


def test_these_tests_cover_every_family():
    assert {*FAMILIES, *CATEGORIES, "cox", "ordered_beta"} == set(families.FAMILIES)


# Families and priors are separate parts. One family of each kind meets every prior, and each of the
# others meets two.
KINDS = ["gaussian", "student_t", "binomial", "poisson", "gamma"]
COMBINATIONS = {
    *itertools.product(KINDS, PRIORS),
    *PAIRS,
    *zip(FAMILIES, itertools.cycle(reversed(PRIORS))),
}


@pytest.mark.grid
@pytest.mark.parametrize(("family", "prior"), sorted(COMBINATIONS))
def test_families_fit_with_priors(family, prior):
    data = simulate(family)
    options = {"family": FAMILIES[family], "prior": PRIORS[prior], "offset": "o", "seed": 1}
    fit = sr.fit("y ~ a + b + c", data, chains=2, **options)
    assert fit.diagnostics.ok
    estimates, errors = maximum_likelihood(family, data, ["a", "b", "c"])
    slopes, estimates, errors = fit.summary().loc[["a", "b", "c"]], estimates[1:], errors[1:]
    # With 150 rows a prior can pull an estimate by about its error, and narrow a null one.
    assert (abs(slopes["mean"] - estimates) < 1.5 * errors).all()
    for name, error in zip("abc", errors, strict=True):
        assert_matches(fit.draws[name], 0.375 * error, sd=0.875 * error)  # from 0.5 to 1.25
    draw = fit.draws.iloc[7]
    eta = data["o"] + draw["Intercept"] + data[["a", "b", "c"]] @ draw[["a", "b", "c"]]
    expected = scipy_family(family, eta, data["n"], draw)
    np.testing.assert_allclose(
        fit.log_likelihood()[7], scipy_log_density(expected, data["y"]), 1e-7
    )
    np.testing.assert_allclose(fit.predict_draws()[7], expected.mean(), atol=1e-9)
    assert len(fit.plot_diagram().texts) > len(fit.model.statements)


def maximum_likelihood(family, data, terms=("a", "b")):
    """Estimates and standard errors: statsmodels where it has the family, and otherwise SciPy."""
    X, y, offset = sm.add_constant(data[list(terms)]).to_numpy(), data["y"], data["o"]
    model = {
        "gaussian": lambda: sm.OLS(y - offset, X),
        "bernoulli": lambda: sm.GLM(y, X, sm.families.Binomial(), offset),
        "binomial": lambda: sm.GLM(np.c_[y, data["n"] - y], X, sm.families.Binomial(), offset),
        "poisson": lambda: sm.GLM(y, X, sm.families.Poisson(), offset),
        "negative_binomial": lambda: sm.NegativeBinomial(y, X, offset=offset),
    }.get(family)
    width = X.shape[1]
    if model:
        result = model().fit()
        return np.asarray(result.params)[:width], np.asarray(result.bse)[:width]
    parameters = families.as_family(FAMILIES[family]).parameters

    def loss(x):
        own = {
            p.name: p.hyperparameter.value(free)
            for p, free in zip(parameters, x[width:], strict=True)
        }
        return -scipy_log_density(
            scipy_family(family, offset + X @ x[:width], data["n"], own), y
        ).sum()

    start = np.r_[
        [0.5, 0.5, -0.5, 0][:width], [p.hyperparameter.free(p.typical) for p in parameters]
    ]
    best = optimize.minimize(loss, start).x
    return best[:width], np.sqrt(np.diag(np.linalg.inv(approx_hess(best, loss))))[:width]


@pytest.mark.grid
@pytest.mark.parametrize("family", FAMILIES)
def test_large_samples_match_maximum_likelihood(family):
    data = simulate(family, rows=3000)
    fit = sr.fit("y ~ a + b", data, family=FAMILIES[family], offset="o", seed=1)
    estimates, errors = maximum_likelihood(family, data)
    for name, estimate, error in zip(fit.parameters, estimates, errors, strict=False):
        # The posterior mean and the maximum differ by about an SE over the root of N.
        assert_matches(fit.draws[name], 0.08 * error, mean=estimate)
        assert_matches(fit.draws[name], 0.02 * error, sd=error)
    assert (np.abs(fit.map_estimate()[:3] - estimates) < 0.05 * errors).all()


@pytest.mark.grid
@pytest.mark.parametrize(
    ("family", "prior", "program"),
    [(family, "ridge", "tuned") for family in FAMILIES]
    + [("gaussian", "weak", "literal"), ("poisson", "horseshoe", "tuned")],
)
def test_weight_two_is_the_row_twice(family, prior, program):
    data = simulate(family, rows=40).eval("w = w - 1")
    options = {"family": FAMILIES[family], "prior": prior, "program": program, "offset": "o"}
    weighted = sr.fit("y ~ a + b", data, weights="w", seed=1, **options)
    repeated = sr.fit("y ~ a + b", data.loc[data.index.repeat(data["w"])], seed=2, **options)
    assert_same_posterior(weighted.draws, repeated.draws)


@pytest.mark.parametrize("eta", [0.7, -3])
@pytest.mark.parametrize(
    ("family", "link"),
    [
        *((family, None) for family in FAMILIES),
        *(("binomial", "probit"), ("binomial", "cloglog"), ("gaussian", "log")),
    ],
)
def test_simulated_outcomes_follow_the_family(family, link, eta):
    record, size = families.as_family(FAMILIES[family], link), 20_000
    own = {s.name: {"sigma": 1.5, "zero": 0.2}.get(s.name, 3.0) for s in record.parameters}
    trials = 6 if record.trials_column else 1
    y = record.sample(
        np.random.default_rng(1), {"eta": np.full(size, eta), "trials": trials, **own}
    )
    expected = scipy_family(family, eta, trials, own, link)
    assert record.mean({"eta": eta, "trials": trials, **own}) == pytest.approx(expected.mean())
    points = np.quantile(y, np.linspace(0.02, 0.98, 25), method="lower")
    gaps = (y[:, None] <= points).mean(axis=0) - expected.cdf(points)
    assert np.abs(gaps).max() < stats.kstwo(size).isf(1e-4)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("values", "event"),
    [
        ([0, 1], "1"),
        ([False, True], "True"),
        (["no", "yes"], "yes"),
        (["no", "Yes"], "Yes"),
        (["0", "1"], "1"),
        (pd.Categorical([0, 1], categories=[1, 0]), "1"),
        (pd.Categorical(["well", "ill"], categories=["well", "ill"]), "ill"),
    ],
)
def test_a_binary_outcome_says_which_value_is_the_event(values, event):
    data = simulate("bernoulli")
    coded = data.assign(y=pd.Series(values).iloc[data["y"]].array)
    fit = sr.fit("y ~ a", coded, family="bernoulli", seed=1)
    assert f"The event is y = {event}." in str(fit)
    pd.testing.assert_frame_equal(
        fit.draws, sr.fit("y ~ a", data, family="bernoulli", seed=1).draws
    )


@pytest.mark.parametrize(
    ("family", "value", "suited"),
    [
        ("bernoulli", 2, "'ordinal' for ratings"),
        ("bernoulli", 0.5, "family='beta'"),
        ("binomial", 9, "totals"),
        ("poisson", -1, "family='gaussian'"),
        ("negative_binomial", 0.5, "family='hurdle_gamma'"),
        ("gamma", 0, "family='hurdle_gamma'"),
        ("lognormal", 0, "family='hurdle_lognormal'"),
        ("weibull", 0, "left_censored"),
        ("hurdle_gamma", -99, "code for a missing value"),
        ("hurdle_poisson", 2.5, "exposure"),
        ("beta", 1, "BetaBinomial"),
        ("beta", 45, r"I\(y / 100\)"),
    ],
)
def test_an_impossible_outcome_names_its_row_and_a_family_that_suits(family, value, suited):
    data = simulate(family).astype(float)
    data.loc[11, "y"] = value
    with pytest.raises(sr.DataError, match=f"'y' must hold .* row 11 has {value}\\. .*{suited}"):
        sr.fit("y ~ a", data, family=FAMILIES[family])


@pytest.mark.grid
@pytest.mark.parametrize("prior", PRIORS)
def test_separation_fits_under_proper_priors_only(prior):
    data = simulate(rows=40).eval("y = a > 1")
    if prior == "flat":
        with pytest.raises(sr.ModelError, match="perfect separation.*'a'"):
            sr.fit("y ~ a + b", data, family="bernoulli", prior=prior)
    else:
        with pytest.warns(sr.DataWarning, match="cannot determine the size of .*'a'"):
            fit = sr.fit("y ~ a + b", data, family="bernoulli", prior=PRIORS[prior], seed=1)
        assert fit.intervals().loc["a", "lower"] > 0


@pytest.mark.grid
@pytest.mark.parametrize("prior", ["weak", "ridge"])
@pytest.mark.parametrize("absurd", [1e4, -1e12])
def test_one_absurd_outlier_does_not_move_a_student_t_fit(absurd, prior):
    data = simulate("student_t", rows=400)
    clean = sr.fit("y ~ a + b", data, family="student_t", prior=prior, seed=1).summary()[:3]
    data.loc[0, "y"] = absurd
    spoilt = sr.fit("y ~ a + b", data, family="student_t", prior=prior, seed=1).summary()[:3]
    assert ((spoilt["mean"] - clean["mean"]).abs() < 0.75 * clean["sd"]).all()
    np.testing.assert_allclose(spoilt["sd"], clean["sd"], rtol=0.2)
