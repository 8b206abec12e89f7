"""The laws of the named priors, which docs/priors.md states."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import CATEGORIES, FAMILIES, assert_matches, assert_same_posterior, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior

NAMED = ["weak", "ridge", "lasso", "horseshoe", "r2d2"]
families, priors, seeds = (
    st.sampled_from([*FAMILIES, *CATEGORIES]),
    st.sampled_from(NAMED),
    st.integers(0, 99),
)
pytestmark = pytest.mark.filterwarnings("ignore::stanreg.DataWarning")


def table(family, seed=0, rows=90):
    """With a rare level of g, a rare flag, a mostly zero dose, and an empty cell of g by h."""
    data, rng = simulate(family, rows, seed), np.random.default_rng(seed)
    g = np.r_[["rare"] * 4, ["p", "q", "r"] * 2, rng.choice(["p", "q", "r"], rows - 10)]
    h = np.r_[["u"] * 7, ["v"] * 3, rng.choice(["u", "v"], rows - 10)]
    flag, dose = np.arange(rows) % 15 == 0, rng.gamma(2, size=rows) * (np.arange(rows) % 9 == 1)
    return data.assign(g=g, h=h, flag=flag * 1.0, dose=dose)


def model_of(formula, data, family, prior, **options):
    family = as_family(FAMILIES.get(family, family))
    return build_problem(formula, data, family, as_prior(prior), **options).model


def prior_of_predictions(model, new):
    """The linear predictor is a centre plus independent symmetric parts. Two such sums have one
    distribution if their parts agree but for sign and order, as their even moments show."""
    block = model.population
    X = block.terms.matrix(model.design.conform(new))
    parts = (X @ block.basis.matrix) * block.basis.unit * block.prior.scale
    learned = [value for s in model.hyperparameters for value in s.prior.arguments().values()]
    return [X @ block.basis.origin, parts @ parts.T, parts**2 @ parts.T**2, learned]


def assert_same_prior(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6 * (1 + np.abs(a).max(initial=0)))


@settings(max_examples=100)
@given(
    families,
    priors,
    seeds,
    st.sampled_from(
        [
            "a + b + flag + dose",
            "a * b * g",
            "flag * a + h * dose",
            "a + I(a**2) + I(a**3) + b",
            "poly(a, 2, raw=True) * h",
            "a + b + I(a * b)",
            "g + g:a",
            "0 + g + g:a + b",
            "bs(a, df=4, extrapolation='extend') + cr(b, df=3, constraints='center')",
        ]
    ),
    st.floats(-300, 300),
    st.floats(-6, 6),
)
def test_1_origin_and_unit(family, prior, seed, terms, shift, log_unit):
    assume(not (family == "ordinal" and terms.startswith("0")))
    data, new = table(family, seed), table(family, seed + 1)[:20]

    def moved(frame):
        return frame.assign(
            **{x: (frame[x] + shift) * 10**log_unit for x in ("a", "b", "flag", "dose")}
        )

    assert_same_prior(
        prior_of_predictions(model_of(f"y ~ {terms}", data, family, prior), new),
        prior_of_predictions(model_of(f"y ~ {terms}", moved(data), family, prior), moved(new)),
    )


CODINGS = ["C({}, contr.sum)", "C({}, contr.helmert)", "C({}, contr.diff)", "C({}, contr.poly)"]


@pytest.mark.slow
@settings(max_examples=100)
@given(
    families,
    priors,
    seeds,
    st.sampled_from(["{g} + a", "{g} * a", "{g} * {h}", "0 + {g} + {h} * b", "{g} + {g}:a"]),
    st.sampled_from([*CODINGS, "C({}, contr.treatment('rare'))"]),
    st.sampled_from([*CODINGS, "C({}, contr.treatment('v'))"]),
)
def test_2_coding(family, prior, seed, terms, g, h):
    data = table(family, seed)
    cells = pd.DataFrame(itertools.product(["p", "q", "r", "rare"], "uv"), columns=["g", "h"])
    new = cells.assign(a=np.arange(8), b=-1, n=1)
    usual = terms.format(g="g", h="h").replace("0 + ", "").replace("g + g:a", "g * a")
    coded = terms.format(g=g.format("g"), h=h.format("h"))
    assert_same_prior(
        prior_of_predictions(model_of(f"y ~ {usual}", data, family, prior), new),
        prior_of_predictions(model_of(f"y ~ {coded}", data, family, prior), new),
    )


@pytest.mark.slow
@given(priors, seeds, st.permutations("pqr"))
def test_2_coding_of_a_categorical_outcome(prior, seed, order):
    data = table("categorical", seed)
    usual, other = (
        prior_of_predictions(model_of(f"{y} ~ g * a", data, "categorical", prior), data[:1])
        for y in ("y", f"C(y, levels={order})")
    )
    # A row's two log odds, and their difference, have one prior whichever category comes first.
    assert_same_prior(usual, other)
    (of_second, covariance), (_, of_third) = usual[1]
    assert of_second == pytest.approx(of_third)
    assert of_second + of_third - 2 * covariance == pytest.approx(of_second)


def aggregations(seed):
    """Bernoulli rows, the same rows merged with counts, and the binomial table."""
    rows = table("bernoulli", seed, 200).eval("a = floor(2 * a)")[["y", "a", "g", "flag"]]
    merged = rows.value_counts().rename("w").reset_index()
    cells = rows.groupby(["a", "g", "flag"])["y"].agg(y="sum", n="size").reset_index()
    return [
        (rows, {"family": "bernoulli"}),
        (merged, {"family": "bernoulli", "weights": "w"}),
        (cells, {"family": sr.Binomial("n")}),
    ]


@settings(max_examples=25)
@given(
    priors, seeds, st.sampled_from(["a * g + flag", "poly(a, 2) + g", "bs(a, df=5) + scale(flag)"])
)
def test_3_aggregation(prior, seed, terms):
    forms = aggregations(seed)
    new = forms[0][0][:20].assign(n=1)
    first, *others = (model_of(f"y ~ {terms}", data, prior=prior, **how) for data, how in forms)
    for other in others:
        assert_same_prior(prior_of_predictions(first, new), prior_of_predictions(other, new))
        assert_same_prior(
            [first.population.basis.matrix.toarray()], [other.population.basis.matrix.toarray()]
        )


@pytest.mark.slow
@given(families, priors, st.integers(2, 100), st.sampled_from(["g", "rare", "g * a", "rare * a"]))
def test_4_rarity(family, prior, count, terms):
    data, widths = simulate(family, rows=300), []
    for size in (count, 100):
        g = np.r_[["z"] * size, np.resize(["p", "q"], 300 - size)]
        model = model_of(f"y ~ {terms}", data.assign(g=g, rare=g == "z"), family, prior)
        # The level's effect on the intercept or, with an interaction, on the slope.
        places, loadings = model.population.basis.loadings(len(model.population.terms.names) - 1)
        widths.append(np.linalg.norm(loadings * model.population.prior.scale[places]))
    assert widths[0] <= widths[1] * 1.02  # a's pooled SD differs a little between the groupings


@pytest.mark.slow
@settings(max_examples=16)
@given(families, seeds, st.sampled_from(["t + t2", "d + t + dt", "t + I(t**2)", "d * t"]))
def test_5_weak_means_weak(family, seed, terms):
    data, rng = simulate(family, 600, seed), np.random.default_rng(seed)
    data = data.assign(d=rng.integers(0, 2, 600)).eval("a = (a - 1) * 5")
    # Sorting by the outcome ties it strongly to the square, or to the product.
    signal = data["a"] ** 2 if "d" not in terms else data["a"] * data["d"]
    order = np.argsort(np.argsort(stats.zscore(signal) + rng.normal(size=600)))
    data[["y", "n"]] = data.sort_values("y")[["y", "n"]].iloc[order].set_axis(data.index)
    data = data.eval("t = 2005 + a").eval("t2 = t**2").eval("dt = d * t")
    weak, flat = (
        sr.fit(f"y ~ {terms}", data, family=FAMILIES.get(family, family), prior=prior, seed=1)
        for prior in ("weak", "flat")
    )
    names = weak._model.population.terms.slopes
    found, expected = weak.summary().loc[names], flat.summary().loc[names]
    assert abs(expected["mean"] / expected["sd"]).max() > 3
    assert (abs(found["mean"] - expected["mean"]) < 0.2 * expected["sd"]).all()
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.1)


@given(st.sampled_from(NAMED[:4]), seeds, st.booleans())
def test_6_the_article_stands(prior, seed, standardize):
    data = simulate(rows=40, seed=seed).eval("c = exp(c)").eval("b = b + 4 * a")
    assert sr.vif("y ~ a + b + c", data).max() < 100
    block = model_of("y ~ a + b + c", data, "gaussian", prior, standardize=standardize).population
    X, y = data[["a", "b", "c"]], data["y"]
    expected = (X - X.mean()) / X.std() if standardize else X
    found = np.c_[np.ones(40), X] @ block.basis.matrix
    np.testing.assert_allclose(found, np.c_[np.ones(40), expected], atol=1e-10)
    scale = (y.mean(), y.std()) if standardize else (0, 1)
    assert (block.basis.origin[0], block.basis.unit) == pytest.approx(scale)
    assert block.prior.scale.tolist() == [10, *[10 if prior == "weak" else 1] * 3]


@pytest.mark.grid
@pytest.mark.parametrize(
    ("family", "prior"), list(zip([*FAMILIES, *CATEGORIES], itertools.cycle(NAMED)))
)
def test_posterior_predictions_obey_the_first_two_laws(family, prior):
    data = table(family, rows=120)
    other, constant = data.eval("a = 2000 + 10 * a"), int(family == "ordinal")
    fits = [
        sr.fit(formula, frame, family=FAMILIES.get(family, family), prior=prior, seed=seed)
        for seed, formula, frame in [
            (1, "y ~ g * a", data),
            (2, f"y ~ {constant} + C(g, contr.sum) * a", other),
        ]
    ]
    first, second = (
        pd.DataFrame(fit.predict_draws(fit.data[3:7]).reshape(4000, -1), fit.draws.index)
        for fit in fits
    )
    assert_same_posterior(first, second)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("family", "link"),
    [*((name, None) for name in ("gamma", "weibull", "hurdle_lognormal")), ("gaussian", "log")],
)
def test_cents_and_millions_give_one_answer_under_a_log_link(family, link):
    data = simulate(family, rows=12, link=link)
    cents, millions = (
        sr.fit("y ~ a", data.assign(y=data["y"] * unit), family=family, link=link, seed=seed)
        for seed, unit in [(1, 100), (2, 1e-6)]
    )
    first, second = (
        pd.DataFrame(fit.predict_draws(data[:2]) / unit, fit.draws.index)
        for fit, unit in [(cents, 100), (millions, 1e-6)]
    )
    assert_same_posterior(first, second)


def test_an_interaction_with_a_year():
    data = pd.DataFrame(itertools.product([0, 1], range(2010, 2021)), columns=["g", "year"])
    data = data.assign(
        n=40, k=np.round(40 * special.expit(0.4 * data["g"] * (data["year"] - 2015)))
    )
    fit = sr.fit("k ~ g * year", data, family=sr.Binomial("n"), seed=1)
    X = np.c_[np.ones(22), data[["g", "year"]], data["g"] * data["year"]]
    best = sm.GLM(np.c_[data["k"], 40 - data["k"]], X, sm.families.Binomial()).fit()
    assert best.params[3] == pytest.approx(0.40, abs=0.01)
    assert_matches(fit.draws["g:year"], 0.1 * best.bse[3], mean=best.params[3], sd=best.bse[3])


@pytest.mark.parametrize("square", ["I(t**2)", "t2"])
def test_the_square_of_a_year(square):
    t = np.arange(1990.0, 2025)
    data = {
        "t": t,
        "t2": t**2,
        "y": (t - 2005) ** 2 / 50 + np.random.default_rng(0).normal(0, 2, 35),
    }
    best = sm.OLS(data["y"], np.c_[np.ones(35), t, t**2]).fit()
    draws = sr.fit(f"y ~ t + {square}", data, seed=1).draws.iloc[:, 2]
    assert_matches(draws, 0.06 * best.bse[2], mean=best.params[2], sd=best.bse[2])


def test_spectra_are_fitted_at_the_first_attempt():
    rng = np.random.default_rng(0)
    peaks = np.exp(-((np.linspace(0, 1, 100) - rng.random((12, 1))) ** 2) / 0.05)
    X = rng.normal(size=(172, 12)) @ peaks + 1e-4 * rng.normal(size=(172, 100))
    data = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=3e3 * np.diff(X[:, 40:46], 5)[:, 0] + rng.normal(size=172))
    )
    fit = sr.fit("y ~ .", data, seed=1)
    assert fit.provenance.sampler["attempt"] == 1
    gaps = (fit.draws.mean() - sr.least_squares("y ~ .", data)["estimate"]) / fit.draws.std()
    assert gaps.abs().max() < 0.2


def test_five_people_without_an_event_are_no_clear_effect():
    rows = pd.DataFrame({"g": ["a"] * 1995 + ["b"] * 5, "y": [1] * 208 + [0] * 1792})
    cells = rows.groupby("g")["y"].agg(y="sum", n="size").reset_index()
    one_by_one = sr.fit("y ~ g", rows, family="bernoulli", draws=2000, seed=1)
    tabled = sr.fit("y ~ g", cells, family=sr.Binomial("n"), draws=2000, seed=2)
    assert_same_posterior(one_by_one.draws, tabled.draws)
    # Level a is all but known, so b's log odds ratio has its prior times five rows' likelihood.
    grid = np.linspace(-200, 20, 40_001)
    density = stats.t(3, 0, 5).pdf(grid) * special.expit(-special.logit(208 / 1995) - grid) ** 5
    median, upper = np.interp([0.5, 0.975], density.cumsum() / density.sum(), grid)
    assert upper > 0
    assert_matches(tabled.draws["g[T.b]"], 0.03, median=median, upper=upper)


@pytest.mark.parametrize("terms", ["dose", "common + other"])
def test_nor_are_they_with_a_rare_dose_or_as_the_reference_of_ones_own_dummies(terms):
    rare = np.arange(2000) < 5
    common = np.arange(2000) % 2 * ~rare
    data = {
        "dose": rare * (1 + np.arange(2000) / 5),
        "common": common,
        "other": ~rare * (1 - common),
    }
    fit = sr.fit(f"y ~ {terms}", data | {"y": np.arange(2000) % 9 == 8}, family="bernoulli", seed=1)
    assert (fit.intervals().prod(axis=1).iloc[1:] < 0).all()


def test_poisson_levels_without_events_have_their_means_inside_their_intervals():
    y = np.r_[np.random.default_rng(0).poisson(0.2, 1990), np.zeros(10)]
    fit = sr.fit("y ~ g", {"y": y, "g": ["a"] * 1990 + ["b", "c"] * 5}, family="poisson", seed=1)
    assert fit.predict({"g": ["b", "c"]}).eval("lower < mean < upper").all()


def test_the_ridge_shrinks_the_reference_level_like_any_other():
    rng = np.random.default_rng(0)
    effects, g = np.r_[2, rng.normal(0, 0.5, 19)], np.repeat(np.arange(20), 4)
    data = pd.DataFrame({"g": g, "y": effects[g] + rng.normal(size=80)})
    fit = sr.fit("y ~ C(g)", data, prior="ridge", draws=2000, seed=1)
    # The one-way model, in which a group's effect has standard deviation sqrt(2) lambda.
    y = stats.zscore(data["y"].to_numpy(), ddof=1)
    means, scale, sigma = y.reshape(20, 4).mean(1), *np.ogrid[0.001:1.5:400j, 0.4:1.4:200j]
    variance = 2 * scale**2 + sigma**2 / 4
    log_density = -60 * np.log(sigma) - 0.5 * np.sum((y - means[g]) ** 2) / sigma**2 - scale
    weight = special.softmax(log_density - 9.5 * np.log(variance) - 0.5 * means @ means / variance)
    expected = data["y"].mean() + data["y"].std() * means[0] * np.sum(
        weight * 2 * scale**2 / variance
    )
    assert_matches(fit.draws["Intercept"], 0.002, mean=expected)


@pytest.mark.parametrize("name", ["a", "g[T.q]", "g[T.r]:a", "Intercept"])
def test_a_users_prior_is_on_the_coefficient_that_the_user_sees(name):
    model = model_of(
        "y ~ g * a", table("gaussian").eval("a = a + 50"), "gaussian", {name: sr.Normal(3, 0.5)}
    )
    draws = model.table(model.sample_prior(np.random.default_rng(1), 5000))
    assert (
        stats.kstest(draws[:, model.parameters.index(name)], stats.norm(3, 0.5).cdf).pvalue > 1e-3
    )


def test_the_stated_priors_are_those_that_predict():
    data = table("gaussian").eval("a = 2000 + a").eval("square = a**2")
    fit = sr.fit("y ~ h + flag + a + square", data, seed=1)
    draws = fit._model.table(fit._model.sample_prior(np.random.default_rng(1), 5000))
    assert "wider if collinear" in str(fit.model)
    for j, text in enumerate(fit.priors[1:5], 1):
        df, centre, scale = map(float, text.removeprefix("Student-t(").strip(")").split(","))
        assert stats.kstest(draws[:, j], stats.t(df, centre, scale).cdf).pvalue > 1e-3


def test_a_difference_of_levels_is_stated_as_such():
    data = table("gaussian")
    unit = 2 * data["y"].std()
    assert (
        sr.fit("y ~ g", data, seed=1).priors["g[T.q]"] == f"about Student-t(3, 0, {10 * unit:.4g})"
    )
    ridge = sr.fit("y ~ g", data, prior="ridge", seed=1)
    assert ridge.priors["g[T.q]"] == f"Normal(0, {unit:.4g} lambda)"
