import arviz
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from support import simulate

import stanreg as sr
from stanreg._draws.diagnostics import relative_efficiency
from stanreg._draws.psis import tail_length


def exact_scores(data, folds=None):
    """Of y ~ a + b under flat priors, where the predictive distribution is Student's t."""
    X, y = np.c_[np.ones(len(data)), data[["a", "b"]]], data["y"].to_numpy()
    folds, scores = np.arange(len(y)) if folds is None else np.asarray(folds), []
    for i in range(len(y)):
        rest = folds != folds[i]
        estimate, (rss,), *_ = np.linalg.lstsq(X[rest], y[rest])
        leverage, df = X[i] @ np.linalg.solve(X[rest].T @ X[rest], X[i]), rest.sum() - 4
        scores.append(stats.t(df, X[i] @ estimate, np.sqrt(rss / df * (1 + leverage))).logpdf(y[i]))
    return np.array(scores)


def with_an_extreme_row():
    data = simulate(rows=30).rename(index="case {}".format)
    data.loc["case 4", ["a", "y"]] = 9, -30
    return data


def test_gaussian_loo_matches_exact_refits():
    data = simulate(rows=80)
    exact = exact_scores(data)
    fit = sr.fit("y ~ a + b", data, prior="flat", draws=4000, seed=1)
    loo, ratios = fit.loo(), np.exp(-fit.log_likelihood())
    # Each term is minus the log of a mean of ratios, from at least 8,000 effective draws.
    errors = stats.variation(ratios) / np.sqrt(8000)
    assert (np.abs(loo.pointwise - exact) < 4.5 * errors).all()
    assert loo.elpd == pytest.approx(np.sum(exact), abs=0.1)
    assert loo.se == pytest.approx(np.std(exact, ddof=1) * 80**0.5, rel=0.01)


def test_weight_two_is_the_row_twice():
    data = simulate()
    weighted = sr.fit("y ~ a", data, weights="w", seed=1).loo()
    repeated = sr.fit("y ~ a", data.loc[data.index.repeat(data["w"])], seed=1).loo()
    assert (weighted.elpd, weighted.se) == pytest.approx((repeated.elpd, repeated.se), abs=0.2)


def test_an_extreme_row_is_refitted_and_gets_its_exact_score():
    data = with_an_extreme_row()
    fit, exact = sr.fit("y ~ a + b", data, prior="flat", seed=1), exact_scores(data)
    with pytest.warns(sr.DataWarning, match=r"Pareto k is above 0.70 in 1 of 30 rows \('case 4'\)"):
        assert fit.loo(refit=0).pointwise["case 4"] > exact[4] + 10
    loo = fit.loo()
    assert (list(loo.refitted.index), len(loo.unreliable)) == (["case 4"], 0)
    # Each of about ten bridges has a standard error near 0.05.
    assert loo.pointwise["case 4"] == pytest.approx(exact[4], abs=0.7)
    assert loo.elpd == pytest.approx(exact.sum(), abs=0.8)
    assert fit.loo() is loo


def test_a_warning_in_a_comparison_names_its_fit():
    data = with_an_extreme_row()
    scores = {name: sr.fit(name, data, seed=1)._loo(refit=0) for name in ("y ~ a", "y ~ b")}
    with pytest.warns(sr.DataWarning) as caught:
        sr.compare(scores)
    assert [str(each.message)[:17] for each in caught] == ["'y ~ a': Pareto k", "'y ~ b': Pareto k"]


def test_the_only_row_of_a_level_is_predicted_from_the_prior():
    data = simulate(rows=40).assign(rare=np.arange(40) == 7)
    fit = sr.fit("y ~ a + rare", data, prior={"rare": sr.Normal(0, 20)}, seed=1)
    loo = fit.loo()
    assert list(loo.refitted.index) == [7]
    assert loo.pointwise[7] == pytest.approx(stats.norm(0, 20).logpdf(0), abs=0.25)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_smoothing_agrees_with_arviz():
    fit = sr.fit("y ~ a + b + c", simulate("student_t", rows=40), seed=1)
    reff = relative_efficiency(fit._values)
    ours = fit._loo(refit=0)
    # ArviZ rounds the tail's length up, so a slightly larger efficiency gives it our length.
    same_tail = 9 * 4000 / (tail_length(4000, reff) - 0.5) ** 2
    theirs = arviz.loo(fit.to_arviz(), pointwise=True, reff=same_tail)
    scores = theirs.loo_i if hasattr(theirs, "loo_i") else theirs.elpd_i
    np.testing.assert_allclose(ours.pointwise, scores, atol=1e-6)
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-6)
    assert reff == pytest.approx(
        np.mean(array_stats.ess(fit._values.transpose(2, 0, 1), method="mean")) / 4000, rel=0.02
    )


def test_many_draws_have_a_loo_and_importance_weights():
    data = simulate("poisson", 600)
    fit = sr.fit("y ~ a", data, family="poisson", draws=6000, seed=1)
    assert fit.provenance.sampler["strategy"] == "reweighted"
    assert fit.loo().pareto_k.max() < 0.7


def test_folds_of_whole_groups_get_their_exact_scores():
    data = simulate(rows=60).assign(w=1, site=np.arange(60) % 4)
    fit = sr.fit(
        "y ~ a + b", data.assign(site=data["site"] * 1e-9), offset="site", prior="flat", seed=1
    )
    result, exact = fit.kfold(by="site"), exact_scores(data, data["site"])
    np.testing.assert_allclose(result.pointwise, exact, atol=0.06)
    by_group = pd.Series(exact).groupby(data["site"]).sum()
    assert result.se == pytest.approx(by_group.std() * 2, rel=0.05)


@pytest.mark.slow
def test_as_many_folds_as_observations_is_leaving_one_out():
    data = simulate(rows=9).assign(w=[2] + [1] * 8)
    result = sr.fit("y ~ a + b", data, weights="w", prior="flat", draws=4000, seed=1).kfold(k=10)
    exact = exact_scores(data.loc[data.index.repeat(data["w"])])
    np.testing.assert_allclose(result.pointwise, exact[1:], atol=0.15)


@pytest.mark.slow
def test_leaving_groups_out_scores_prediction_for_new_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(8), 5)})
    data["y"] = rng.normal(0, 3, 8)[data["g"]] + rng.normal(size=40)
    fit, pooled, without = (
        sr.fit(formula, rows, standardize=False, seed=1)
        for formula, rows in (("y ~ (1|g)", data), ("y ~ 1", data), ("y ~ (1|g)", data[5:]))
    )
    by_row, by_group = fit.kfold(k=4), fit.kfold(by="g")
    mean, sd, sigma = without.draws.to_numpy().T
    densities = stats.norm.pdf(data[["y"]][:5], mean, np.hypot(sd, sigma))
    np.testing.assert_allclose(by_group.pointwise[:5], np.log(densities.mean(axis=1)), atol=0.15)
    assert by_row.elpd > by_group.elpd + 10
    assert list(sr.compare({"pooled": pooled.kfold(k=4), "groups": by_row}).index) == [
        "groups",
        "pooled",
    ]
    for other in (by_group, fit):
        with pytest.raises(sr.ArgumentError, match="different shares of the data"):
            sr.compare({"a": by_row, "b": other})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 1}, "k must be from 2"), ({"by": "A"}, "Did you mean 'a'"), ({"seed": -1}, "seed")],
)
def test_senseless_folds_are_refused(options, message):
    with pytest.raises(sr.ArgumentError, match=message):
        sr.fit("y ~ a", simulate(), seed=1).kfold(**options)


def test_the_choice_of_the_event_does_not_matter():
    data = simulate("bernoulli")
    fits = {y: sr.fit(f"{y} ~ a", data, family="bernoulli", seed=1) for y in ("y", "I(y == 0)")}
    assert sr.compare(fits)["elpd_diff"].min() > -0.3


def test_rows_in_another_order_are_matched_by_their_labels():
    data = simulate()
    shuffled = data.sample(frac=1, random_state=0)
    first, second = (sr.fit("y ~ a", each, seed=1) for each in (data, shuffled))
    assert sr.compare({"a": first, "b": second})["se_diff"].max() < 0.1
    unlabelled = sr.fit("y ~ a", shuffled.reset_index(drop=True), seed=1)
    with pytest.raises(sr.DataError, match="rows in different orders"):
        sr.compare({"a": first, "b": unlabelled})


@pytest.mark.parametrize("outcome", ["log(y)", "log10(y)", "I(log(y / 1000))"])
def test_a_fit_of_the_logarithm_scores_as_the_lognormal_family_does(outcome):
    data = simulate("lognormal")
    fits = {
        "family": sr.fit("y ~ a + b", data, family="lognormal", prior="flat", seed=1),
        "logarithm": sr.fit(f"{outcome} ~ a + b", data, prior="flat", seed=2),
    }
    assert sr.compare(fits)["elpd_diff"].min() > -0.3
    fits["plain"] = sr.fit("y ~ a + b", data, seed=1)
    assert sr.compare(fits).index[-1] == "plain"


def test_compare_ranks_by_pointwise_differences():
    data = simulate()
    fits = {formula: sr.fit(formula, data, seed=1) for formula in ("y ~ 1", "y ~ a + b")}
    table = sr.compare(fits)
    gaps = fits["y ~ 1"].loo().pointwise - fits["y ~ a + b"].loo().pointwise
    assert list(table.columns) == ["elpd", "se", "elpd_diff", "se_diff"]
    assert list(table.index) == ["y ~ a + b", "y ~ 1"]
    np.testing.assert_allclose(table.iloc[:, 2:], [[0, 0], [gaps.sum(), gaps.std() * 150**0.5]])


@pytest.mark.parametrize(
    ("formula", "rows", "options", "reason"),
    [
        ("y ~ a", slice(1, None), {}, "different rows"),
        ("I(y + b) ~ a", slice(None), {}, "outcomes have different values"),
        ("sqrt(y) ~ a", slice(None), {}, "infinitely steep"),
        ("y ~ a", slice(None), {"weights": "w"}, "weight the rows differently"),
        ("y ~ a", slice(None), {"family": "poisson"}, "a density and the other a probability"),
    ],
)
def test_unlike_fits_are_not_compared(formula, rows, options, reason):
    data = simulate("poisson")
    fits = {"a": sr.fit("y ~ a", data, seed=1), "b": sr.fit(formula, data[rows], seed=1, **options)}
    with pytest.raises(sr.DataError, match=reason):
        sr.compare(fits)
