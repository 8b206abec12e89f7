import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection
from support import FAMILIES, FEW_DRAWS, PAIRS, PRIORS, few_draws, simulate

import stanreg as sr


def test_intervals_are_drawn_by_name_where_the_summary_has_them(ridge_fit):
    ax = ridge_fit.plot_intervals(["BMI", "S5"], prob=0.5)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["BMI", "S5"]
    drawn = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(drawn, ridge_fit.intervals(0.5).loc[["BMI", "S5"]])


def test_lines_are_draws_over_the_data(ridge_fit, diabetes):
    ax = ridge_fit.plot_lines("BMI", n=20)
    points, lines = ax.collections
    assert isinstance(lines, LineCollection)
    np.testing.assert_allclose(points.get_offsets(), diabetes[["BMI", "Y"]])
    drawn = [segment[:, 1] for segment in lines.get_segments()]
    np.testing.assert_allclose(drawn, ridge_fit.lines("BMI", n=20))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("BMI", "Y")


def test_the_predictive_check_shows_the_observed_shares():
    data = simulate("bernoulli")
    ax = sr.fit("y ~ a", data, family="bernoulli", seed=1).plot_ppc()
    heights = [bar.get_height() for bar in ax.patches]
    assert heights == pytest.approx([1 - data["y"].mean(), data["y"].mean()])


def test_the_trace_has_a_line_for_each_chain(ridge_fit):
    drawn = [line.get_ydata() for line in ridge_fit.plot_trace("sigma").lines]
    np.testing.assert_array_equal(drawn, ridge_fit.draws["sigma"].unstack())
    assert len(ridge_fit.plot_trace()) == 12


def test_plots_use_the_callers_axes_and_no_global_style(ridge_fit):
    before = dict(plt.rcParams)
    _, axes = plt.subplots(6)
    assert list(axes) == [
        ridge_fit.plot_intervals(ax=axes[0]),
        ridge_fit.plot_posterior("BMI", ax=axes[1]),
        ridge_fit.plot_trace("BMI", ax=axes[2]),
        ridge_fit.plot_lines("BMI", ax=axes[3]),
        ridge_fit.plot_ppc(ax=axes[4]),
        ridge_fit.plot_diagram(ax=axes[5]),
    ]
    assert (len(plt.get_fignums()), dict(plt.rcParams)) == (1, before)


@pytest.mark.grid
@few_draws
@pytest.mark.parametrize(("family", "prior"), PAIRS)
def test_a_diagram_names_every_distribution_without_overlap(family, prior):
    options = {"family": FAMILIES[family], "prior": PRIORS[prior], "offset": "o", "seed": 1}
    fit = sr.fit("y ~ a + b + c", simulate(family), **options, **FEW_DRAWS)
    ax = fit.plot_diagram()
    ax.figure.canvas.draw()
    texts = [text for text in ax.texts if text.get_text()]
    names = [line.distribution for line in fit.model.statements if line.distribution]
    assert sorted(t.get_text() for t in texts if t.get_text() in names) == sorted(names)
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The data cannot determine")
def test_the_predictive_check_counts_a_weight_as_rows():
    data = simulate("bernoulli", rows=12).eval("w = 20 * w")
    fits = [
        sr.fit("y ~ a", data, family="bernoulli", weights="w", seed=1),
        sr.fit("y ~ a", data.loc[data.index.repeat(data["w"])], family="bernoulli", seed=1),
    ]
    bars = [fit.plot_ppc(n=1000).collections[0].get_segments() for fit in fits]
    np.testing.assert_allclose(*bars, atol=0.01)


def test_long_names_stay_distinct():
    site = ["Saint Bartholomew's Teaching Hospital", "Royal Northern Medical Centre"] * 75
    data = simulate().assign(arm=["high", "low", "placebo"] * 50, site=site)
    fit = sr.fit("y ~ C(arm, contr.treatment('placebo')) * site", data, seed=1)
    assert len({label.get_text() for label in fit.plot_intervals().get_yticklabels()}) == 5
    assert len({ax.get_title("left") for ax in fit.plot_trace()}) == 7


def test_estimates_of_fits_are_their_slopes(ridge_fit, diabetes):
    ax = sr.plot_estimates({"fit": ridge_fit, "line": sr.least_squares("Y ~ BMI", diabetes)})
    assert [label.get_text() for label in ax.get_yticklabels()] == list(ridge_fit.parameters[1:10])
