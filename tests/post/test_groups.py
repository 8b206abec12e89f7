import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
from grouped import (
    EIGHT_SCHOOLS,
    counts,
    curves,
    meta_analysis,
    nested,
    pupils,
    quick_fit,
    with_many_levels,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import Z

import stanreg as sr

DATA = pupils()
NEW = pd.DataFrame(
    {
        "x": [1, 1, 1, 2, 1, 1, 3],
        "school": [1, 1, 99, 99, 98, None, 2],
        "room": ["p", "z", "p", "p", "p", "p", "q"],
    }
)
UNSEEN = "ignore:The fit has not seen"


def population(fit, x):
    return (fit.draws["Intercept"] + fit.draws["x"] * x).to_numpy()


def of_school(fit, level, x):
    effects = fit.group_effects("school").draws
    return (effects[f"Intercept[{level}]"] + effects[f"x[{level}]"] * x).to_numpy()


def sd_of_a_new_group(fit, x):
    a, b, r, room = (
        fit.draws[name].to_numpy()
        for name in (
            *("sd(Intercept|school)", "sd(x|school)"),
            *("cor(Intercept,x|school)", "sd(Intercept|school:room)"),
        )
    )
    return np.sqrt(a**2 + 2 * r * a * b * x + (b * x) ** 2 + room**2)


def assert_standard_normal(z):
    assert stats.kstest(z, "norm").pvalue > 1e-4


def test_effects_are_named_by_term_and_level_and_are_not_among_the_draws():
    fit = nested()
    effects = fit.group_effects("school")
    assert effects.parameters[:3] == ("Intercept[1]", "x[1]", "Intercept[2]")
    assert (effects.draws.shape, fit.draws.shape) == ((1000, 16), (1000, 7))
    slopes = [np.polyfit(rows["x"], rows["y"], 1)[0] for _, rows in DATA.groupby("school")]
    found = effects.summary()["mean"].iloc[1::2] + fit.draws["x"].mean()
    np.testing.assert_allclose(found, slopes, atol=0.35)
    assert counts().group_effects().parameters[0] == "Intercept[2000]"
    with pytest.raises(sr.ArgumentError, match="Did you mean 'school'"):
        fit.group_effects("schol")
    with pytest.raises(sr.ArgumentError, match="'school', 'school:room'"):
        fit.group_effects()


def test_a_fitted_level_has_its_own_effects_and_a_typical_one_has_none():
    fit, row = nested(), DATA.iloc[[30]]
    x, room = row["x"].item(), fit.group_effects("school:room").draws["Intercept[2:p]"]
    mean = population(fit, x) + of_school(fit, 2, x) + room
    np.testing.assert_allclose(fit.predict_draws()[:, 30], mean)
    density = stats.norm(mean, fit.draws["sigma"]).logpdf(row["y"].item())
    np.testing.assert_allclose(fit.log_likelihood(row)[:, 0], density)
    typical = fit.predict_draws({"x": x}, groups="typical")[:, 0]
    np.testing.assert_allclose(typical, population(fit, x))
    density = stats.norm(typical, fit.draws["sigma"]).logpdf(row["y"].item())
    np.testing.assert_allclose(fit.log_likelihood(row[["x", "y"]], groups="typical")[:, 0], density)
    with pytest.raises(sr.ArgumentError, match="Did you mean 'typical'"):
        fit.predict(groups="typicl")


def test_unseen_levels_are_drawn_factor_by_factor_and_named_in_one_warning():
    fit = nested()
    with pytest.warns(sr.DataWarning) as caught:
        draws = fit.predict_draws(pd.concat([NEW, NEW]))
    (message,) = (str(warning.message) for warning in caught)
    assert "'99', '98' of 'school'; '1:z', '99:p', '98:p' of 'school:room'" in message
    np.testing.assert_array_equal(draws[:, :7], draws[:, 7:])
    assert np.isnan(draws).all(axis=0)[:7].tolist() == [False] * 5 + [True, False]
    new_room = draws[:, 1] - population(fit, 1) - of_school(fit, 1, 1)
    assert_standard_normal(new_room / fit.draws["sd(Intercept|school:room)"])
    z = [(draws[:, row] - population(fit, 1)) / sd_of_a_new_group(fit, 1) for row in (2, 4)]
    assert_standard_normal(np.ravel(z))
    assert abs(np.corrcoef(z)[0, 1]) < Z / 1000**0.5
    slope = draws[:, 3] - draws[:, 2] - fit.draws["x"]  # the rows share their intercepts
    assert_standard_normal(slope / fit.draws["sd(x|school)"])


@pytest.mark.filterwarnings(UNSEEN)
@settings(max_examples=20)
@given(
    st.lists(st.integers(0, 6), min_size=1, max_size=8),
    st.sampled_from(["own", "new", "typical"]),
    st.sampled_from(["mean", "observation"]),
)
def test_a_row_predicts_the_same_in_any_batch_or_chunk(rows, groups, kind):
    whole = nested().predict(NEW, kind, groups=groups)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stanreg._post.predict.rows._DESIGN_CELLS", 21)
        patch.setattr("stanreg._post.predict.rows._DRAW_CELLS", 2000)
        found = nested().predict(NEW.iloc[rows], kind, groups=groups)
    pd.testing.assert_frame_equal(found, whole.iloc[rows], rtol=1e-10)


def test_new_groups_are_independent_from_row_to_row():
    fit = nested()
    draws = fit.predict_draws({"x": [3, 3]}, groups="new", seed=1)
    z = (draws.T - population(fit, 3)) / sd_of_a_new_group(fit, 3)
    assert_standard_normal(z.ravel())
    assert abs(np.corrcoef(z)[0, 1]) < Z / 1000**0.5
    _, lower, upper = fit.predict({"x": 3}, prob=0.8, groups="new").iloc[0]
    exact = stats.norm(population(fit, 3), sd_of_a_new_group(fit, 3))
    assert [exact.cdf(end).mean() for end in (lower, upper)] == pytest.approx([0.1, 0.9], abs=0.03)


def test_under_a_log_link_a_new_group_expects_more_than_the_typical_one():
    fit, row = counts(), {"x": 0, "year": 2005}
    typical = np.exp(fit.draws["Intercept"] + 2005 * fit.draws["year"])
    assert fit.predict(row, groups="typical")["mean"].item() == pytest.approx(typical.mean())
    expected = (typical * np.exp(fit.draws["sd(Intercept|year)"] ** 2 / 2)).mean()
    assert fit.predict(row, groups="new")["mean"].item() == pytest.approx(expected, rel=0.05)
    assert expected > 1.1 * typical.mean()


def test_lines_are_the_typical_groups_unless_a_level_is_named():
    fit = nested()
    np.testing.assert_allclose(fit.lines("x", [2])[2], population(fit, 2))
    own = population(fit, 2) + of_school(fit, 3, 2)
    np.testing.assert_allclose(fit.lines("x", [2], at={"school": 3})[2], own)
    room = fit.group_effects("school:room").draws["Intercept[3:q]"]
    np.testing.assert_allclose(fit.lines("x", [2], at={"school": 3, "room": "q"})[2], own + room)
    with pytest.warns(sr.DataWarning, match="'99' of 'school'"):
        some, every = (fit.lines("x", [2], n, at={"school": 99}) for n in (5, None))
    pd.testing.assert_frame_equal(some, every.loc[some.index])
    with pytest.raises(sr.ArgumentError, match="'room' alone names no group"):
        fit.lines("x", at={"room": "p"})
    with pytest.raises(sr.ArgumentError, match="names groups, and is no predictor"):
        fit.lines("school")


def test_lines_where_the_grouping_column_is_a_predictor_too():
    fit, row = counts(), {"x": 0, "year": 2003}
    typical = fit.predict_draws(row, groups="typical")
    np.testing.assert_allclose(fit.lines("year", [2003], at={"x": 0}), typical)
    np.testing.assert_allclose(fit.lines("x", [0], at={"year": 2003}), fit.predict_draws(row))
    at_mean = fit.predict_draws({"x": 0, "year": 2005.5}, groups="typical")
    np.testing.assert_allclose(fit.lines("x", [0]), at_mean)


def test_lines_follow_a_smooth():
    grid = np.linspace(1.5, 5.5, 9)
    found = curves().lines("km/h", grid, at={"arm": "drug"}).mean()
    np.testing.assert_allclose(
        found - found.mean(), 2 * (np.sin(grid) - np.sin(grid).mean()), atol=0.2
    )


def test_a_priori_every_level_is_new_and_its_rows_share_its_effects():
    data = pd.concat([EIGHT_SCHOOLS] * 2).assign(error=1e-6)
    prior = {"Intercept": sr.Normal(0, 1e-6), "sd(Intercept|school)": sr.Normal(1, 2)}
    options = {"se": "error", "prior": prior, "draws": 4000, "seed": 1}
    draws = sr.prior_predictive("effect ~ 1 + (1|school)", data, **options)
    np.testing.assert_allclose(draws[:, :8], draws[:, 8:], atol=1e-4)
    rng = np.random.default_rng(0)
    sds = stats.truncnorm(-0.5, np.inf, 1, 2).rvs(20_000, rng)
    for expected, found in ((sds, draws[:, 0]), (sds * 2**0.5, draws[:, 1] - draws[:, 2])):
        assert stats.ks_2samp(rng.normal(0, expected), found).pvalue > 1e-4


@pytest.mark.parametrize("make", [nested, counts, curves, meta_analysis])
def test_a_fit_gives_the_prior_predictive_of_its_formula(make):
    first, again, other = (make().prior_predictive(draws=50, seed=seed) for seed in (1, 1, 2))
    assert first.shape == (50, make().n_obs)
    np.testing.assert_array_equal(first, again)
    assert not (np.isnan(first).any() or np.array_equal(first, other))


@pytest.mark.parametrize("call", [sr.fit, sr.prior_predictive])
@pytest.mark.parametrize("prior", [sr.Normal(-10, 1), sr.StudentT(3, -50, 1)])
def test_a_prior_for_an_sd_below_zero_is_refused(call, prior):
    with pytest.raises(sr.ArgumentError, match="nearly all its mass below zero"):
        call("y ~ (1|school)", DATA, prior={"sd(Intercept|school)": prior})


def test_known_errors_stand_for_sigma():
    fit = meta_analysis()
    assert fit.parameters == ("Intercept", "sd(Intercept|school)")
    rows = stats.norm(fit.predict_draws(), EIGHT_SCHOOLS["error"])
    np.testing.assert_allclose(fit.log_likelihood(), rows.logpdf(EIGHT_SCHOOLS["effect"]))
    ends = fit.predict(kind="observation", prob=0.8)
    np.testing.assert_allclose(rows.cdf(ends["upper"]).mean(axis=0), 0.9, atol=0.02)
    noise = fit.predict_draws(kind="observation", seed=1) - fit.predict_draws()
    assert_standard_normal((noise / EIGHT_SCHOOLS["error"].to_numpy()).ravel())
    assert len(fit.predict({"anything": [1, 2]}, groups="new").dropna()) == 2


def test_known_errors_without_groups_have_a_mode_and_a_bayes_factor():
    fit = quick_fit("effect ~ 1", EIGHT_SCHOOLS, se="error", prior={"Intercept": sr.Normal(0, 5)})
    weights = EIGHT_SCHOOLS["error"] ** -2.0
    precision = weights.sum() + 1 / 25
    exact = stats.norm(weights @ EIGHT_SCHOOLS["effect"] / precision, precision**-0.5)
    assert fit.map_estimate().item() == pytest.approx(exact.mean(), rel=1e-3)
    expected = stats.norm(0, 5).pdf(0) / exact.pdf(0)
    assert fit.bayes_factor("Intercept") == pytest.approx(expected, rel=1e-2)


@pytest.mark.filterwarnings("ignore:Pareto k", "ignore:Estimated shape", "ignore:'groups'")
def test_loo_agrees_with_arviz_and_prefers_the_groups():
    fit = nested()
    converted = fit.to_arviz()
    theirs = az.loo(converted)
    elpd = theirs.elpd if hasattr(theirs, "elpd") else theirs.elpd_loo
    assert fit.loo(refit=0).elpd == pytest.approx(elpd, abs=0.3)
    slopes = converted["posterior"]["x|school"]
    assert slopes.dims == ("chain", "draw", "school")
    expected = fit.group_effects("school").draws["x[3]"]
    np.testing.assert_array_equal(slopes.sel(school="3").to_numpy().ravel(), expected)
    assert (
        sr.compare({"pooled": quick_fit("y ~ x", DATA), "groups": fit.loo(refit=0)}).index[0]
        == "groups"
    )
    means = fit.predict_draws()
    explained, residual = means.var(axis=1), (DATA["y"].to_numpy() - means).var(axis=1)
    np.testing.assert_allclose(fit.bayes_r2(), explained / (explained + residual))


@pytest.mark.parametrize(("make", "name"), [(counts, "year"), (curves, "draw")])
def test_a_factors_dimension_gives_way_to_a_name_in_use(make, name):
    effects = make().to_arviz(log_likelihood=False)["posterior"][f"Intercept|{name}"]
    assert effects.dims == ("chain", "draw", f"{name}_level")


@pytest.mark.parametrize("make", [nested, curves])
def test_what_has_no_answer_is_refused(make):
    with pytest.raises(sr.ModelError, match="joint mode is degenerate.*posterior mean"):
        make().map_estimate()
    with pytest.raises(sr.ModelError, match="no Bayes factor.*sr.compare"):
        make().bayes_factor("Intercept")


def test_many_groups_in_single_precision_take_little_memory(monkeypatch):
    monkeypatch.setattr("stanreg._parallel.cores", lambda: 1)  # each core holds blocks of its own
    fit = with_many_levels(10_000)  # 40 MB of effects
    levels = np.random.default_rng(0).permutation(10_000)
    tracemalloc.start()
    found = fit.predict({"school": [f"s{k}" for k in levels]})
    effects = fit.group_effects()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    np.testing.assert_allclose(found["mean"], levels + fit.draws["Intercept"].mean())
    np.testing.assert_array_equal(effects.intervals()["upper"], np.arange(10_000))
