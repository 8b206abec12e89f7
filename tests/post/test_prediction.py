import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import FAMILIES, scipy_family, simulate

import stanreg as sr

DATA = simulate(rows=60).assign(g=["low", "mid", "top"] * 20, k=[1, 2] * 30)


@pytest.fixture(scope="module")
def fit():
    return sr.fit("y ~ poly(a, 2) + scale(b) + g + C(k)", DATA, offset="o", seed=1)


@pytest.mark.parametrize("kind", ["mean", "observation"])
def test_flat_predictions_match_the_closed_form(kind):
    fit = sr.fit("y ~ a", DATA, prior="flat", draws=10_000, seed=1)
    X, new = np.c_[np.ones(60), DATA["a"]], np.array([[1, -3], [1, 1.0]])
    estimate, (rss,), *_ = np.linalg.lstsq(X, DATA["y"])
    leverage = np.diag(new @ np.linalg.inv(X.T @ X) @ new.T) + (kind == "observation")
    exact = stats.t(57, new @ estimate, np.sqrt(leverage * rss / 57))
    found = fit.predict({"a": new[:, 1]}, kind, prob=0.9).to_numpy().T
    # The 5% quantile of 20,000 effective draws has a standard error of 0.015 SD.
    assert (np.abs(found - [exact.mean(), *exact.interval(0.9)]) < 0.07 * exact.std()).all()


@pytest.mark.grid
@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_for_observations_hold_their_mass(family):
    data = simulate(family)
    fit = sr.fit("y ~ a + b", data, family=FAMILIES[family], offset="o", seed=1)
    table, draws = fit.predict(data[:8], "observation", 0.8), fit.draws
    for row, (_, lower, upper) in zip(data[:8].itertuples(), table.to_numpy(), strict=True):
        eta = row.o + draws["Intercept"] + draws["a"] * row.a + draws["b"] * row.b
        outcome = scipy_family(family, eta, row.n, draws)
        for end, mass in ((lower, 0.1), (upper, 0.9)):
            assert outcome.cdf(end - 1e-9).mean() - 0.02 < mass < outcome.cdf(end).mean() + 0.02
    pd.testing.assert_frame_equal(fit.predict(data[5:6], "observation", 0.8), table[5:6])


@pytest.mark.parametrize("kind", ["mean", "observation"])
def test_a_row_predicts_the_same_alone_or_in_any_batch(fit, kind):
    whole = fit.predict(kind=kind)
    for rows in ([41], [59, 3, 3, 20]):
        pd.testing.assert_frame_equal(fit.predict(DATA.iloc[rows], kind), whole.iloc[rows])


def test_levels_match_by_value(fit):
    order = pd.CategoricalDtype(["top", "low", "other", "mid"])
    for new in (DATA.astype({"g": order, "k": float}), DATA.astype({"g": "string", "k": str})):
        pd.testing.assert_frame_equal(fit.predict(new), fit.predict())


def test_headers_match_in_any_case_unless_that_is_ambiguous(fit):
    pd.testing.assert_frame_equal(fit.predict(DATA.rename(columns=str.upper)), fit.predict())
    with pytest.raises(sr.FormulaError, match="no column 'b'"):
        fit.predict(DATA.rename(columns={"b": "B", "c": "b "}))


def test_an_unseen_level_names_column_and_level(fit):
    with pytest.raises(sr.DataError, match="'g' has the level 'mdi' in row 0.*'mid'"):
        fit.predict(DATA.assign(g="mdi"))
    with pytest.raises(sr.DataError, match="'g' has the level '2'"):
        fit.predict(DATA.assign(g=2))


def test_the_offset_comes_from_the_new_data(fit):
    np.testing.assert_allclose(fit.predict(DATA.eval("o = o + 5")), fit.predict() + 5)
    with pytest.raises(sr.FormulaError, match="no column 'o'"):
        fit.predict(DATA.drop(columns="o"))


def test_a_gap_gives_nan_in_its_place(fit):
    new = DATA[:4].assign(b=[DATA["b"][0], None, *DATA["b"][2:4]]).set_axis(list("wwyz"))
    table = fit.predict(new)
    assert list(table.index) == list("wwyz")
    assert table["mean"].isna().tolist() == [False, True, False, False]
    np.testing.assert_allclose(table.dropna(), fit.predict().iloc[[0, 2, 3]])
    assert np.isnan(fit.log_likelihood(new)).all(axis=0).tolist() == [False, True, False, False]
    assert fit.predict(DATA[:0]).shape == (0, 3)


def test_lines_hold_the_other_predictors_at_typical_values():
    data = simulate("bernoulli").assign(g=["u", "v", "v"] * 50)
    fit = sr.fit("y ~ a + I(a**2) + b + g", data, family="bernoulli", seed=1)
    draws, lines = fit.draws, fit.lines("a", grid=[0, 2])
    rest = draws["Intercept"] + draws["b"] * data["b"].mean() + draws["g[T.v]"]
    np.testing.assert_allclose(
        lines[2], special.expit(rest + 2 * draws["a"] + 4 * draws["I(a ** 2)"])
    )
    assert fit.lines("a", n=7).shape == (7, 100)
    assert list(fit.lines("g").columns) == ["u", "v"]


def test_bayes_r2_matches_its_definition(weak_fit, diabetes):
    fitted = weak_fit.predict_draws()
    explained, rest = fitted.var(axis=1), (diabetes["Y"].to_numpy() - fitted).var(axis=1)
    np.testing.assert_allclose(weak_fit.bayes_r2(), explained / (explained + rest))


def test_results_by_row_never_hold_draws_by_rows(monkeypatch):
    monkeypatch.setattr("stanreg._parallel.cores", lambda: 1)  # each core holds blocks of its own
    fit = sr.fit("y ~ a + b", simulate(rows=10_000), draws=500, seed=1)
    weak = sr.fit("y ~ a", simulate(rows=100), seed=1)
    weak.loo()  # so that imports are not counted
    tracemalloc.start()
    try:
        fit.predict(kind="observation"), fit.loo(), fit.bayes_r2(), fit.lines("a")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2000 * 10_000 / 4


def test_texts_that_spell_one_number_stay_apart():
    data = simulate(rows=60).assign(item=pd.Categorical(["1.1", "1.10", "1.2"] * 20))
    data["y"] += 10 * data["item"].cat.codes
    fit = sr.fit("y ~ item", data, seed=1)
    found = fit.predict({"item": ["1.1", "1.10", "1.2"]})["mean"]
    np.testing.assert_allclose(found, data.groupby("item", observed=True)["y"].mean(), atol=0.05)


def test_a_number_matches_the_one_code_that_spells_it():
    fit = sr.fit("y ~ code", DATA.assign(code=["01", "02", "10"] * 20), seed=1)
    pd.testing.assert_frame_equal(fit.predict({"code": [2]}), fit.predict({"code": ["02"]}))


def test_an_unseen_level_is_refused_inside_a_comparison_too():
    with pytest.raises(sr.DataError, match="'g' has the level 'Top'"):
        sr.fit("y ~ I(g == 'top')", DATA, seed=1).predict({"g": ["Top"]})


def test_a_level_seen_only_in_dropped_rows_predicts_nan():
    data = DATA.assign(g=["odd", *DATA["g"][1:]], a=[None, *DATA["a"][1:]])
    with pytest.warns(sr.DataWarning):
        fit = sr.fit("y ~ a + g", data, seed=1)
    assert fit.predict(data)["mean"].isna().tolist() == [True] + [False] * 59


def test_a_single_row_may_be_a_series_or_a_dict(fit):
    for row in (DATA.iloc[4], DATA.iloc[4].to_dict()):
        np.testing.assert_allclose(fit.predict(row), fit.predict()[4:5])


def test_an_offset_may_be_the_logarithm_of_an_exposure(tmp_path):
    data = simulate("poisson").eval("years = exp(o)")
    plain = sr.fit("y ~ a", data.eval("o = log(years)"), family="poisson", offset="o", seed=1)
    fit = sr.fit("y ~ .", data[["y", "a", "years"]], family="poisson", offset="log(years)", seed=1)
    np.testing.assert_allclose(fit.draws, plain.draws)
    fit.save(tmp_path / "fit.nc")
    doubled = sr.load(tmp_path / "fit.nc").predict(data.eval("years = 2 * years"))
    np.testing.assert_allclose(doubled, 2 * plain.predict())


def test_lines_at_chosen_values(fit):
    lines = fit.lines("a", grid=[1], at={"g": "top", "k": 2, "b": 0, "o": 3})
    new = {"a": 1, "g": "top", "k": 2, "b": 0, "o": 3}
    np.testing.assert_allclose(lines, fit.predict_draws(new))
    (note,) = fit.plot_lines("a", at={"g": "top"}).texts
    assert note.get_text() == "With g = top, k = 1, other predictors at their means, o at its mean"


def test_a_boolean_predictor_takes_only_true_and_false():
    fit = sr.fit("y ~ flag + a", simulate().eval("flag = b > 0"), seed=1)
    assert fit.predict({"flag": [0, True, None], "a": 1})["mean"].isna().tolist() == [
        False,
        False,
        True,
    ]
    with pytest.raises(sr.DataError, match="'flag' was True or False in the fit, but row 1 has 2"):
        fit.predict({"flag": [1, 2], "a": 1})
    share, draws = fit.data["flag"].mean(), fit.draws
    np.testing.assert_allclose(fit.lines("a", [0])[0], draws["Intercept"] + share * draws["flag"])


@pytest.mark.parametrize("kind", ["mean", "observation"])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_mean_beyond_the_largest_number_is_infinite(family, kind):
    fit = sr.fit("y ~ a + b", simulate(family), family=family, seed=1)
    assert np.isposinf(fit.predict({"a": 1e5, "b": 0}, kind=kind)).all(axis=None)
