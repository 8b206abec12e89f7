"""What follows a fit of dependent rows, against dense normal algebra."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from dependent import KNOWN, PAIRS, STRUCTURES, panel, serial_correlation
from scipy import stats

import stanreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::stanreg.StanregWarning")
DATA = panel()
MODELS = {
    "serial": ("y ~ x", {"residuals": sr.AR1("t", "id")}),
    "visits": ("y ~ x", {"residuals": sr.Unstructured("t", "id")}),
    "outcomes": ("y + y2 ~ x + s(z, k=4) + (1|g)", {}),
    "members": ("y ~ x + (1|mm(g, h))", {}),
    "smooths": ("y ~ s(x, z, k=3) + gp(t, k=5) + s(h, period=6)", {}),
    "clusters": ("y ~ x", {"cluster": "id", "strata": "g"}),
    **{kind: (f"y ~ x + (1|{f})", {"structure": {f: s}}) for kind, (f, s) in STRUCTURES.items()},
}


@cache
def fitted(kind):
    return sr.fit(MODELS[kind][0], DATA, draws=500, seed=1, **MODELS[kind][1])


def normal_of(kind, rows, draw):
    """The rows' mean and covariance under one draw."""
    mean = draw["Intercept"] + draw["x"] * rows["x"].to_numpy()
    if kind == "serial":
        return mean, draw["sigma"] ** 2 * serial_correlation(rows, draw["ar"])
    pairs = [[draw.get(f"cor({min(a, b)},{max(a, b)})", 1) for a in rows["t"]] for b in rows["t"]]
    sds = np.array([draw[f"sigma[{t}]"] for t in rows["t"]])
    return mean, (serial_correlation(rows, 1) * pairs) * np.outer(sds, sds)


@pytest.mark.parametrize("kind", ["serial", "visits"])
def test_a_rows_density_is_given_the_others(kind):
    fit = fitted(kind)
    mean, covariance = normal_of(kind, DATA, fit.draws.iloc[7])
    precision = np.linalg.inv(covariance)
    own = np.diag(precision)
    expected = stats.norm(0, own**-0.5).logpdf(precision @ (DATA["y"] - mean) / own)
    np.testing.assert_allclose(fit.log_likelihood()[7], expected)
    np.testing.assert_allclose(fit.log_likelihood(DATA[::-1])[7], expected[::-1])
    assert abs(fit.loo().elpd + np.log(np.exp(-fit.log_likelihood()).mean(axis=0)).sum()) < 1


@pytest.mark.parametrize("kind", ["serial", "visits"])
def test_new_times_are_drawn_together_given_their_series(kind):
    fit, times = fitted(kind), range(1, 8 if kind == "serial" else 5)
    every = pd.MultiIndex.from_product([range(31), times], names=["id", "t"])
    new = every.difference(pd.MultiIndex.from_frame(DATA[["id", "t"]])).to_frame(index=False)
    new = new[new["id"] >= 18].assign(x=0.5)
    both, n = pd.concat([DATA, new]), len(DATA)
    means, drawn, scores = fit.predict_draws(new), fit.predict_draws(new, "observation"), []
    for s in range(0, 2000, 20):
        mean, covariance = normal_of(kind, both, fit.draws.iloc[s].to_dict())
        slopes = np.linalg.solve(covariance[:n, :n], covariance[:n, n:]).T
        np.testing.assert_allclose(means[s], mean[n:] + slopes @ (DATA["y"] - mean[:n]))
        root = np.linalg.cholesky(covariance[n:, n:] - slopes @ covariance[:n, n:])
        scores.append(np.linalg.solve(root, drawn[s] - means[s]))
    assert stats.kstest(np.ravel(scores), "norm").pvalue > 1e-5
    assert (
        abs(np.mean(np.array(scores)[:, 1:] * np.array(scores)[:, :-1]))
        < 5 / np.size(scores) ** 0.5
    )
    ends = fit.predict(new, "observation")[["lower", "upper"]].T
    assert np.abs(ends - np.quantile(drawn, [0.025, 0.975], axis=0)).max(axis=None) < 1


def test_a_forecast_widens_and_returns_to_the_line(tmp_path):
    fit, new = fitted("serial"), pd.DataFrame({"id": 3, "t": [5, 6, 500], "x": 0.0})
    forecast, line = fit.predict(new, "observation"), fit.predict(new[["x"]], "observation")
    assert (forecast["upper"] - forecast["lower"]).is_monotonic_increasing
    np.testing.assert_allclose(forecast.iloc[-1], line.iloc[-1], rtol=1e-4)
    pd.testing.assert_frame_equal(fit.predict(DATA), fit.predict())
    fit.save(tmp_path / "bare.nc", data=False)
    with pytest.raises(sr.ModelError, match="forecast needs the fitted rows"):
        sr.load(tmp_path / "bare.nc").predict(new)


def test_checks_see_whitened_residuals_and_name_the_remedy():
    data = panel(100, 8, kept=1).sort_values(["id", "t"])
    assert "residuals=sr.AR1(" in sr.fit("y ~ x", data, seed=1).check().loc["dependence", "finding"]
    found = sr.fit("y ~ x + (1|g)", data, residuals=sr.AR1("t", "id"), seed=1).check()
    assert found.loc[["dependence", "spread"], "ok"].all()


def test_kfold_scores_whole_series():
    fit = fitted("serial")
    folds, draw = fit.kfold(5), fit.draws.mean()
    joint = stats.multivariate_normal(*normal_of("serial", DATA, draw)).logpdf(DATA["y"])
    assert joint - 12 < folds.elpd < joint
    with pytest.raises(sr.ArgumentError, match="would split"):
        fit.kfold(by="t")


def test_a_level_without_rows_is_predicted_from_its_relatives():
    structure = {"g": sr.Covariance(pd.DataFrame(KNOWN))}
    fit = sr.fit("y ~ x + (1|g)", DATA[DATA["g"] < 5], structure=structure, seed=1)
    effects, slopes = (
        fit.group_effects().draws.to_numpy(),
        np.linalg.solve(KNOWN[:5, :5], KNOWN[5, :5]),
    )
    sd = fit.draws["sd(Intercept|g)"] * np.sqrt(KNOWN[5, 5] - slopes @ KNOWN[5, :5])
    scores = (effects[:, 5] - effects[:, :5] @ slopes) / sd
    assert abs(scores.mean()) < 0.15 and abs(scores.std() - 1) < 0.1
    predicted = fit.predict_draws({"x": [0], "g": [5]})[:, 0]
    np.testing.assert_allclose(predicted, fit.draws["Intercept"] + effects[:, 5])


def test_a_later_year_follows_the_last():
    fit = fitted("ar")
    last, later = (
        fit.predict_draws({"x": 0, "year": [2007, 2009]}).T - fit.draws["Intercept"].to_numpy()
    )
    phi = fit.draws["ar(year)"] ** 2
    scores = (later - phi * last) / (fit.draws["sd(Intercept|year)"] * np.sqrt(1 - phi**2))
    assert stats.kstest(scores, "norm").pvalue > 1e-5


def test_averages_are_those_of_the_predictions():
    members, several = fitted("members"), fitted("outcomes")
    by_hand = members.predict_draws().mean(axis=1)
    np.testing.assert_allclose(members.means(groups="own").draws["mean"], by_hand)
    np.testing.assert_allclose(
        several.means(groups="own").draws, several.predict_draws(DATA).mean(axis=1)
    )
    np.testing.assert_allclose(
        several.effects("x").draws, several.draws[["y~x", "y2~x"]], atol=1e-5
    )


def test_prior_draws_have_the_structure():
    tight = {
        "ar": sr.Normal(0.8, 0.001),
        "Intercept": sr.Normal(0, 1e-6),
        "sigma": sr.Normal(1, 0.001),
    }
    series = pd.DataFrame({"t": [1, 2, 4], "y": [0, 1, 3.0]})
    drawn = sr.prior_predictive(
        "y ~ 1", series, residuals=sr.AR1("t"), prior=tight, draws=20_000, seed=1
    )
    np.testing.assert_allclose(np.cov(drawn.T)[0], [1, 0.8, 0.8**3], atol=0.05)
    island = sr.prior_predictive(
        "y ~ (1|g)", DATA, structure={"g": sr.Neighbours(PAIRS[:4])}, seed=1
    )
    assert np.isfinite(island).all()


@pytest.mark.parametrize("kind", MODELS)
def test_a_saved_fit_is_the_same_fit(kind, tmp_path):
    fit = fitted(kind)
    fit.save(tmp_path / "fit.nc")
    loaded, new = sr.load(tmp_path / "fit.nc"), DATA[:9].assign(year=2010)
    assert str(loaded) == str(fit)
    np.testing.assert_array_equal(
        *(each.predict_draws(new, "observation") for each in (fit, loaded))
    )
    np.testing.assert_array_equal(*(each.prior_predictive(draws=5) for each in (fit, loaded)))


@pytest.mark.grid
@pytest.mark.parametrize("kind", MODELS)
def test_the_report_and_arviz_take_it(kind, tmp_path):
    fit = fitted(kind)
    fit.report(tmp_path / "report.html")
    assert "<h2>Effects</h2>" in (tmp_path / "report.html").read_text()
    assert set(fit.parameters) <= set(fit.to_arviz().posterior.data_vars)


def test_a_surface_is_drawn_where_the_data_are():
    ax = fitted("smooths").plot_surface("x", "z")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")
    assert "Blank where no row is near" in " ".join(ax.texts[0].get_text().split())
