"""The figures of effects and of checks show the numbers that they claim to."""

import numpy as np
import pytest
from scipy import stats
from support import simulate

import stanreg as sr


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def notes(ax):
    return " ".join(" ".join(text.get_text().split()) for text in ax.texts)


@pytest.fixture(scope="module")
def counts():
    data = simulate("zero_inflated_poisson", 300).eval("y = y * 9").assign(g=["p", "q", "r"] * 100)
    return sr.fit("y ~ a + g", data, family="negative_binomial", seed=1)


def test_the_zeros_have_a_bar_of_their_own(counts):
    bars, y = counts.plot_ppc().patches, counts.data["y"]
    assert bars[1].get_width() > 1
    assert bars[0].get_height() == pytest.approx(np.mean(y == 0))
    assert bars[1].get_height() == pytest.approx(y.between(1, bars[1].get_width() / 0.9).mean())


def test_a_statistic_is_drawn_for_all_rows_or_by_level(counts):
    y = counts.data["y"]
    assert counts.plot_ppc(stat="zeros").lines[0].get_xdata()[0] == np.mean(y == 0)
    observed = counts.plot_ppc(stat=np.max, by="g").lines[-1].get_ydata()
    np.testing.assert_array_equal(observed, y.groupby(counts.data["g"], observed=True).max())
    assert [ax.get_title() for ax in counts.plot_ppc(by="g")] == ["g: p", "g: q", "g: r"]
    with pytest.raises(sr.ArgumentError, match="Did you mean 'zeros'"):
        counts.plot_ppc(stat="zero")
    with pytest.raises(sr.ModelError, match="predicted probabilities"):
        counts.plot_calibration()


def test_calibration_has_the_shares_in_bins_of_the_prediction():
    fit = sr.fit("y ~ a", simulate("bernoulli", 200), family="bernoulli", seed=1)
    x, y = fit.plot_calibration(bins=4).lines[0].get_xydata().T
    order = np.argsort(fit.data["a"].to_numpy()).reshape(4, 50)
    np.testing.assert_allclose(y, fit.data["y"].to_numpy()[order].mean(axis=1))
    predicted = fit.predict()["mean"].to_numpy()[order].mean(axis=1)
    np.testing.assert_allclose(x, predicted, atol=0.02)


def test_gaussian_residuals_are_the_standardised_ones(weak_fit, diabetes):
    x, residuals = weak_fit.plot_residuals("BMI").collections[0].get_offsets().T
    np.testing.assert_array_equal(x, diabetes["BMI"])
    expected = stats.zscore(diabetes["Y"] - weak_fit.predict()["mean"])
    np.testing.assert_allclose(residuals, expected, atol=0.2)
    assert len(weak_fit.plot_residuals()) == 2


def test_effects_share_an_axis_by_going_from_quartile_to_quartile(weak_fit, diabetes):
    ax = weak_fit.plot_effects()
    low, high = np.quantile(diabetes["BMI"], [0.25, 0.75], method="inverted_cdf")
    position = row_names(ax).index(f"BMI: {high:g} vs {low:g}")
    expected = weak_fit.draws["BMI"].mean() * (high - low)
    assert ax.lines[1].get_xdata()[position] == pytest.approx(expected)
    assert ax.get_xlabel() == "Differences in the mean of Y"


def test_ratios_are_drawn_against_one(counts):
    assert counts.plot_effects("g", compare="ratio").lines[0].get_xdata()[0] == 1


def test_intervals_can_be_standardised_and_sorted(weak_fit, diabetes):
    ax = weak_fit.plot_intervals(standardize=True, sort=True)
    slopes = weak_fit.draws.iloc[:, 1:-1].mean()
    expected = (slopes * diabetes.std()[slopes.index] / diabetes["Y"].std()).sort_values()[::-1]
    assert row_names(ax) == list(expected.index)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), expected)
    with pytest.raises(sr.ArgumentError, match="'sigma' is none"):
        weak_fit.plot_intervals("sigma", standardize=True)


def test_intervals_say_what_they_leave_out(weak_fit):
    many = weak_fit.derive({f"p{j}": f"BMI + {j}" for j in range(70)})
    assert "Not shown: the 10 " in notes(many.plot_intervals())
    assert not notes(weak_fit.plot_intervals())


def test_a_predictor_of_two_values_is_two_points(diabetes):
    fit = sr.fit("Y ~ SEX + BMI", diabetes, seed=1)
    assert list(fit.lines("SEX").columns) == [1, 2]
    assert [label.get_text() for label in fit.plot_lines("SEX").get_xticklabels()] == ["1", "2"]


def test_counts_are_drawn_at_the_exposure_of_the_lines():
    data = simulate("poisson")
    fit = sr.fit("y ~ a", data, family="poisson", exposure="n", seed=1)
    ax = fit.plot_lines("a", at={"n": 10})
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], 10 * data["y"] / data["n"])
    assert "rescaled to that n" in notes(ax)


def test_lines_can_be_on_the_natural_scale_and_far_intercepts_are_noted():
    data = simulate("lognormal").assign(g=np.arange(150) % 5).eval("year = 2000 + n")
    fit = sr.fit("log(y) ~ year + (1 + year|g)", data, seed=1)
    for by in (None, "g"):
        ax = fit.plot_lines("year", by=by, scale="natural")
        np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], data["y"])
        assert ax.get_ylabel() == "y"
    assert "center(year)" in notes(fit.plot_groups()[0])
    assert "center(year)" in str(fit)
