import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import (
    CATEGORIES,
    LATENT,
    PRIORS,
    assert_follows,
    assert_matches,
    assert_same_posterior,
    simulate,
)

import stanreg as sr

WORDS = {1: "poor", 2: "fair", 3: "good", 4: "best"}


@pytest.fixture(scope="module")
def ratings():
    return sr.fit("y ~ a + b", simulate("ordinal"), family="ordinal", seed=1)


@pytest.fixture(scope="module")
def choices():
    return sr.fit("y ~ a + b", simulate("categorical"), family="categorical", seed=1)


@pytest.mark.grid
@pytest.mark.parametrize("link", LATENT)
def test_ordinal_fits_match_maximum_likelihood(link):
    data = simulate("ordinal", 2000)
    fit = sr.fit("y ~ a + b", data, family="ordinal", link=link, seed=1)
    model = OrderedModel(data["y"], data[["a", "b"]], distr=LATENT[link])
    best = model.fit(method="bfgs", disp=False)
    cuts = model.transform_threshold_params(best.params.to_numpy())[1:-1]
    assert fit.parameters == ("a", "b", "cut(1|2)", "cut(2|3)", "cut(3|4)")
    for name, estimate, error in zip(fit.parameters[:3], best.params, best.bse, strict=False):
        assert_matches(fit.draws[name], 0.06 * error, mean=estimate, sd=error)
    np.testing.assert_allclose(fit.map_estimate()[2:], cuts, atol=0.01)


def test_categorical_fits_match_maximum_likelihood():
    data = simulate("categorical", 2000)
    fit = sr.fit("y ~ a + b", data, family="categorical", seed=1)
    best = sm.MNLogit(data["y"], sm.add_constant(data[["a", "b"]])).fit(disp=False)
    assert fit.parameters == ("q~Intercept", "q~a", "q~b", "r~Intercept", "r~a", "r~b")
    for name, estimate, error in zip(
        fit.parameters, best.params.T.stack(), best.bse.T.stack(), strict=True
    ):
        assert_matches(fit.draws[name], 0.08 * error, mean=estimate, sd=error)


@pytest.mark.parametrize("link", LATENT)
def test_without_predictors_the_shares_are_dirichlet(link):
    counts = np.array([3, 1, 7, 2])
    data = pd.DataFrame({"y": [10, 20, 30, 40], "w": counts})
    fit = sr.fit("y ~ 1", data, family="ordinal", link=link, weights="w", draws=2000, seed=1)
    shares = pd.DataFrame(fit.predict_draws(data[:1])[:, 0], fit.draws.index)
    for k, count in enumerate(counts):
        exact = stats.beta(count + 1, counts.sum() - count + 3)
        assert_matches(shares[k], mean=exact.mean(), sd=exact.std())


def test_the_prior_of_the_shares_is_flat_at_the_means():
    data = simulate("ordinal").eval("a = 2000 + a")
    at_means = pd.concat([data, data.assign(a=data["a"].mean())[:1]])
    draws = sr.prior_predictive("y ~ a", at_means, family="ordinal", draws=4000, seed=1)[:, -1]
    assert stats.chisquare(pd.Series(draws).value_counts()[[1, 2, 3, 4]]).pvalue > 1e-3


def test_two_categories_are_the_bernoulli_model():
    data = simulate("bernoulli", 30)
    binary = sr.fit("y ~ a", data, family="bernoulli", seed=1)
    categorical = sr.fit("y ~ a", data, family="categorical", seed=2)
    assert_same_posterior(binary.draws, categorical.draws.set_axis(binary.parameters, axis=1))


@pytest.mark.grid
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("family", CATEGORIES)
def test_every_prior_recovers_the_truth(family, prior, tmp_path):
    options = {"prior": PRIORS[prior], "offset": "o", "chains": 2, "seed": 1}
    fit = sr.fit("y ~ a + b + c", simulate(family, 200), family=family, **options)
    prefix = "q~" if family == "categorical" else ""
    found = fit.summary().loc[[prefix + name for name in "abc"]]
    assert (abs(found["mean"] - [0.5, -0.4, 0]) < 3.3 * found["sd"]).all()
    assert (found["sd"] < 0.3).all()
    fit.save(tmp_path / "fit.nc")
    loaded = sr.load(tmp_path / "fit.nc")
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())


@pytest.mark.slow
@pytest.mark.parametrize("family", CATEGORIES)
def test_groups_and_smooths_recover_the_truth(family, tmp_path):
    rng, g = np.random.default_rng(0), np.arange(600) % 30
    x, effects = rng.uniform(-3, 3, 600), rng.normal(0, 1, 30)
    eta = 1.5 * np.sin(x) + effects[g]
    if family == "ordinal":
        y = np.digitize(eta + rng.logistic(size=600), [-1, 1])
        truth = np.diff(special.expit([-np.inf, -1, 1, np.inf] - eta[:, None]))
    else:
        truth = special.softmax(np.c_[0 * x, eta, x / 2], axis=1)
        y = np.argmax(rng.gumbel(np.log(truth)), axis=1)
    fit = sr.fit("y ~ s(x, k=6) + (1|g)", {"y": y, "x": x, "g": g}, family=family, seed=1)
    table, term = fit.predict(), "1~Intercept" if family == "categorical" else "Intercept"
    assert (table["lower"] < truth.ravel()).mean() > 0.9
    assert (table["upper"] > truth.ravel()).mean() > 0.9
    assert np.corrcoef(table["mean"], truth.ravel())[0, 1] > 0.9
    found = fit.group_effects().draws.filter(like=term).mean()
    assert np.corrcoef(found, effects)[0, 1] > 0.75
    fit.save(tmp_path / "fit.nc")
    for groups in ("own", "new", "typical"):
        chances = sr.load(tmp_path / "fit.nc").predict_draws(fit.data[:5], groups=groups)
        np.testing.assert_allclose(chances.sum(axis=2), 1)
        np.testing.assert_allclose(chances, fit.predict_draws(fit.data[:5], groups=groups))
    fit.report(tmp_path / "report.html")


def test_predictions_are_each_categorys_probability(ratings, choices):
    new = pd.DataFrame({"a": [0.5, np.nan], "b": [1, 1]}, index=["first", "gap"])
    draws = ratings.draws
    below = special.expit(draws.filter(like="cut").sub(draws.eval("0.5 * a + b"), axis=0))
    expected = np.diff(below, axis=1, prepend=0, append=1)
    table = ratings.predict(new, prob=0.9)
    assert table.index.names == ["row", "category"]
    assert list(table.loc["first"].index) == list(ratings.categories) == ["1", "2", "3", "4"]
    np.testing.assert_allclose(table.loc["first", "mean"], expected.mean(axis=0))
    np.testing.assert_allclose(table.loc["first", "upper"], np.quantile(expected, 0.95, axis=0))
    assert table.loc["gap"].isna().all(axis=None)
    odds = np.exp(choices.draws.to_numpy().reshape(-1, 2, 3) @ [1, 0.5, 1])
    expected = np.c_[np.ones(len(odds)), odds] / (1 + odds.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(choices.predict_draws(new)[:, 0], expected)
    line = choices.lines("a", [0.5], at={"b": 1})
    np.testing.assert_allclose(line[0.5][["p", "q", "r"]], expected)


@pytest.mark.parametrize(("name", "values"), [("ratings", [1, 2, 3, 4]), ("choices", [0, 1, 2])])
def test_simulated_categories_follow_their_probabilities(name, values, request):
    fit = request.getfixturevalue(name)
    drawn = pd.Series(fit.predict_draws(fit.data[:1], "observation")[:, 0])
    expected = fit.predict(fit.data[:1])["mean"].to_numpy() * len(drawn)
    assert stats.chisquare(drawn.value_counts()[values], expected).pvalue > 1e-3
    with pytest.raises(sr.ArgumentError, match="predict_draws"):
        fit.predict(kind="observation")
    with pytest.raises(sr.ModelError, match="R-squared"):
        fit.bayes_r2()


@pytest.mark.parametrize(
    ("outcome", "recode"),
    [
        ("y", lambda y: pd.Categorical(y.map(WORDS), list(WORDS.values()), ordered=True)),
        (f"C(y, levels={list(WORDS.values())})", lambda y: y.map(WORDS)),
        ("y", lambda y: y.map({1: "-1", 2: "2", 3: "9.5", 4: "10"})),
        ("y", lambda y: pd.Categorical(y, [3, 1, 4, 2])),
    ],
)
def test_the_order_comes_from_numbers_an_ordered_category_or_levels(outcome, recode, ratings):
    data = simulate("ordinal")
    fit = sr.fit(f"{outcome} ~ a + b", data.assign(y=recode(data["y"])), family="ordinal", seed=1)
    np.testing.assert_allclose(fit.draws, ratings.draws)
    assert "From lowest to highest, y is" in str(fit)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_the_alphabet_is_no_order(dtype):
    data = simulate("ordinal")
    with pytest.raises(sr.DataError, match=r"which order.*C\(y, levels=\['lowest'"):
        sr.fit("y ~ a", data.assign(y=data["y"].map(WORDS).astype(dtype)), family="ordinal")


@pytest.mark.parametrize(
    ("formula", "family", "prior", "message"),
    [
        ("c ~ a", "ordinal", "weak", "150 different values"),
        ("I(y > 0) ~ a", "categorical", "weak", "single category"),
        ("y ~ 0 + a", "ordinal", "weak", "needs the intercept"),
        ("y ~ a", "ordinal", {"cut(1|2)": sr.Normal(0, 1)}, "flat Dirichlet"),
        ("y ~ a; sigma ~ a", "ordinal", "weak", "no parameter 'sigma'"),
        ("y ~ a + I(y == 4)", "ordinal", "weak", "also among the predictors"),
        ("y ~ a + top", "ordinal", "flat", "perfect separation.*'top'"),
        ("y ~ a + top", "categorical", "flat", "perfect separation.*'4~top'"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, family, prior, message):
    data = simulate("ordinal").eval("top = (y == 4) & (b > 0)")
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, data, family=family, prior=prior)


def test_a_level_in_a_middle_category_alone_is_no_separation():
    data = simulate("ordinal").eval("middle = (y == 2) & (b > 0)")
    assert sr.fit("y ~ middle", data, family="ordinal", prior="flat", seed=1).diagnostics.ok


def test_an_ordinal_and_a_categorical_fit_can_be_compared(ratings):
    unordered = sr.fit("y ~ a + b", simulate("ordinal"), family="categorical", seed=1)
    assert sr.compare({"unordered": unordered, "ordered": ratings}).index[0] == "ordered"


@pytest.mark.parametrize("declared_by", ["formula", "dtype"])
def test_a_declared_scale_keeps_the_points_that_no_row_has(declared_by):
    counts, scale = np.array([11, 13, 0, 3, 13, 0]), list("abcdef")
    y = np.repeat(scale, counts)
    if declared_by == "dtype":
        fit = sr.fit(
            "y ~ 1", {"y": pd.Categorical(y, scale, ordered=True)}, family="ordinal", seed=1
        )
    else:
        fit = sr.fit(f"C(y, levels={scale}) ~ 1", {"y": y}, family="ordinal", seed=1)
    assert fit.categories == tuple(scale)
    assert "No row has 'c', 'f'" in str(fit).replace("' and '", "', '")
    for name, count in zip(scale, counts, strict=True):  # the shares are Dirichlet
        assert_follows(fit.means().draws[f"y={name}"], stats.beta(1 + count, 45 - count))
    chances = np.exp(fit.log_likelihood({"y": scale}))
    np.testing.assert_allclose(chances, fit.means().draws)
