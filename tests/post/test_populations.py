"""Averages over subgroups and tables, differences of differences, and other quantities."""

import numpy as np
import pandas as pd
import pytest
from support import FEW_DRAWS, few_draws, scipy_family, simulate

import stanreg as sr

pytestmark = few_draws


def labelled(family, rows=240, seed=0):
    rng = np.random.default_rng(seed)
    sizes = {"arm": ["control", "drug"], "site": list("pqr"), "state": list("ABCDEFGH")}
    return simulate(family, rows, seed).assign(
        **{name: rng.choice(v, rows) for name, v in sizes.items()}
    )


@pytest.fixture(
    scope="module",
    params=["gaussian", "bernoulli", pytest.param("ordinal", marks=pytest.mark.slow)],
)
def fit(request):
    formula = "y ~ arm * site + arm:a + a + s(b, k=5) + (1|state)"
    return sr.fit(formula, labelled(request.param), family=request.param, seed=1, **FEW_DRAWS)


@pytest.fixture(scope="module")
def census():
    table = labelled("gaussian", 40, seed=1).drop(columns="y")
    table.loc[:4, "state"] = "Z"  # which the survey missed
    return table.assign(people=np.arange(40) * 10.5, coast=["east", "west"] * 20)


def by_hand(fit, table, weights=None, **values):
    draws = fit.predict_draws(table.assign(**values))
    return np.average(draws, axis=1, weights=weights).reshape(len(draws), -1)


def test_poststratification_is_the_weighted_mean_of_predictions(fit, census):
    seen = census[census.state != "Z"]
    found = fit.means(over=seen, weights="people").draws
    np.testing.assert_allclose(found, by_hand(fit, seen, seen.people), atol=1e-7)
    for name in ("state", "coast"):
        found = fit.means(within=name, over=seen, weights="people").draws
        expected = [by_hand(fit, rows, rows.people) for _, rows in seen.groupby(name)]
        np.testing.assert_allclose(found, np.hstack(expected), atol=1e-7)


@pytest.mark.filterwarnings("ignore:The fit has not seen")
def test_a_state_without_respondents_is_as_uncertain_as_its_predictions(fit, census):
    rows = census[census.state == "Z"]
    found = fit.means(within="state", over=census, weights="people").draws.filter(like="=Z")
    np.testing.assert_allclose(found, by_hand(fit, rows, rows.people), atol=1e-7)


def test_a_table_may_lack_the_treatment(fit, census):
    seen = census[census.state != "Z"]
    found = fit.effects("arm", over=seen.drop(columns="arm")).draws
    expected = by_hand(fit, seen, arm="drug") - by_hand(fit, seen, arm="control")
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_the_fitted_rows_as_a_table_give_the_default(fit):
    found = fit.effects("a", over=fit.data.drop(columns="state")).draws
    np.testing.assert_allclose(found, fit.effects("a").draws, atol=1e-7)


def test_differences_of_differences(fit):
    def cell(arm, site):
        return by_hand(fit, fit.data, arm=arm, site=site)

    gaps = {site: cell("drug", site) - cell("control", site) for site in "pqr"}
    found = fit.effects("arm:site", groups="own").draws
    np.testing.assert_allclose(found, np.hstack([gaps[s] - gaps["p"] for s in "qr"]), atol=1e-5)
    assert found.columns[0].startswith("arm: drug vs control | site: q vs p")
    swapped = fit.effects("site:arm", groups="own").draws
    np.testing.assert_allclose(swapped, found, atol=1e-5)


def test_on_the_link_scale_they_are_the_products_coefficients(fit):
    found = fit.effects(["arm:site", "arm:a"], scale="link").draws
    products = [name for name in fit.parameters if ":" in name]
    np.testing.assert_allclose(found, fit.draws[products], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="site"), "site"),
        (lambda t: t.drop(columns="people"), "people"),
        (lambda t: t.assign(people=t.people - 20), "'people'.*zero or more"),
        (lambda t: t.assign(people=0), "above zero"),
        (lambda t: t.assign(people=t.people.where(t.index != 3)), "people"),
        (lambda t: t.assign(a=t.a.where(t.index != 3)), "'a'"),
        (lambda t: t.assign(site="elsewhere"), "elsewhere"),
    ],
)
def test_a_bad_table_is_named(fit, census, change, message):
    with pytest.raises(sr.StanregError, match=message):
        fit.means(over=change(census), weights="people")


@pytest.mark.grid
@pytest.mark.parametrize(
    "family",
    [
        "gamma",
        "weibull",
        "skew_normal",
        "negative_binomial",
        "beta",
        "hurdle_lognormal",
        "zero_inflated_poisson",
    ],
)
def test_the_median_halves_scipys_distribution(family):
    data = simulate(family)
    fit = sr.fit("y ~ a", data, family=family, seed=1, **FEW_DRAWS)
    own = {name: column.to_numpy()[:, None] for name, column in fit.draws.items()}
    truth = scipy_family(family, fit.predict_draws(data[:9], scale="link"), None, own)
    median = fit.predict_draws(data[:9], quantity="median")
    assert (truth.cdf(median + 1e-7) >= 0.5).all()
    assert (truth.cdf(median - 1e-7) <= 0.5).all()
    found = fit.means(over=data[:9], quantity="median").draws
    np.testing.assert_allclose(found.iloc[:, 0], median.mean(axis=1))


def test_a_parameter_is_predicted_and_compared():
    data = labelled("gaussian")
    fit = sr.fit("y ~ a; sigma ~ arm + (1|state)", data, seed=1, **FEW_DRAWS)
    draws = fit.draws
    ratio = fit.effects("arm", quantity="sigma", compare="ratio").draws.iloc[:, 0]
    np.testing.assert_allclose(ratio, np.exp(draws["sigma~arm[T.drug]"]), rtol=1e-6)
    average = np.exp(draws["sigma~Intercept"] + draws["sigma~sd(Intercept|state)"] ** 2 / 2)
    found = fit.means(at={"arm": "control"}, quantity="sigma").draws.iloc[:, 0]
    np.testing.assert_allclose(found, average, rtol=1e-5)
    with pytest.raises(sr.ArgumentError, match="sigma"):
        fit.predict(quantity="zero")


def test_own_draws_print_and_keep_their_chains(fit):
    for table in (fit.draws, fit.draws.reset_index().sort_values(["draw", "chain"])):
        pd.testing.assert_frame_equal(sr.Posterior.from_draws(table).summary(), fit.summary())
    assert "1 chain of 200 draws." in str(sr.Posterior.from_draws({"x": np.arange(200.0) % 7}))
    with pytest.raises(sr.DataError, match="same number"):
        sr.Posterior.from_draws(fit.draws[:-1])


def test_an_effect_along_a_number_is_a_curve_with_its_band(fit):
    ax = fit.plot_effects("arm", by="a")
    line = ax.lines[1]
    expected = fit.effects("arm", by="a", at={"a": line.get_xdata()}).summary()
    step = max(len(fit.categories), 1)
    np.testing.assert_allclose(line.get_ydata(), expected["mean"][::step])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx(expected["upper"][::step].max())


def test_ribbons_are_the_intervals_of_predict():
    data = labelled("gamma")
    fit = sr.fit("y ~ a * b + arm", data, family="gamma", seed=1, **FEW_DRAWS)
    rows = pd.DataFrame({"a": np.linspace(data.a.min(), data.a.max(), 100), "b": 1, "arm": "drug"})
    for kind in ("mean", "observation"):
        ax = fit.plot_lines("a", band=kind, prob=0.8, at={"b": 1, "arm": "drug"})
        (band,) = (each for each in ax.collections if "80%" in each.get_label())
        heights, expected = band.get_paths()[0].vertices[:, 1], fit.predict(rows, kind, 0.8)
        assert [heights.min(), heights.max()] == pytest.approx(
            [expected.lower.min(), expected.upper.max()]
        )
    axes = fit.plot_lines("a", band="mean", by="b", panels="arm")
    assert [ax.get_title() for ax in axes] == ["arm = control", "arm = drug"]
    assert len(axes[0].figure.legends[0].texts) == 3
