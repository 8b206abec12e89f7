import html
import re

import numpy as np
import pytest
from grouped import (
    EIGHT_SCHOOLS,
    ODD_IDS,
    counts,
    curves,
    meta_analysis,
    nested,
    pupils,
    quick_fit,
    with_many_levels,
)

import stanreg as sr
from stanreg._plots.style import rendered
from stanreg._report.describe import as_code


def lines_of(ax):
    """The pieces of each collection of lines."""
    return [each.get_segments() for each in ax.collections if hasattr(each, "get_segments")]


def test_the_printout_counts_the_groups_and_leaves_out_their_effects():
    text = str(nested())
    assert "Groups: 8 levels of school; 24 levels of school:room." in text
    assert "Intercept[" not in text
    assert 'marked "centred" holds at the predictors\' means' in text
    assert str(nested().model).split("\n")[4:7] == [
        "    u ~ Multi-normal(0, sd, cor)   (each group's effects)",
        "   sd ~ Half-Student-t(3, 0, 2.5)",
        "  cor ~ LKJ(1)",
    ]


def test_priors_on_sds_are_in_the_datas_units():
    y, x = pupils()[["y", "x"]].std()
    assert nested().priors.iloc[2:6].tolist() == [
        f"Half-Student-t(3, 0, {2.5 * y:.4g}), centred",
        f"Half-Student-t(3, 0, {2.5 * y / x:.4g})",
        "LKJ(1), centred",
        f"Half-Student-t(3, 0, {2.5 * y:.4g})",
    ]
    assert meta_analysis().priors.tolist() == ["Normal(0, 5)", "Half-Student-t(1, 0, 5)"]
    assert curves().priors["sd(s(`km/h`):arm[drug])"] == "Truncated-Normal(1, 2)"


@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
def test_known_errors_are_stated_and_the_code_repeats_the_fit(monkeypatch):
    fit, names = meta_analysis(), {}
    assert "y ~ Normal(mu, se)" in str(fit.model)
    assert "standard errors from error" in str(fit)
    monkeypatch.setattr(sr, "read_table", lambda _: EIGHT_SCHOOLS)
    exec(as_code(fit._fitted), names)
    assert names["fit"].draws.equals(fit.draws)


@pytest.mark.parametrize("make", [nested, curves, meta_analysis])
def test_the_diagram_has_every_distribution(make):
    drawn = [text.get_text() for text in make().plot_diagram().texts]
    stated = [line.distribution for line in make().model.statements if line.distribution]
    assert sorted(text for text in drawn if text in stated) == sorted(stated)


def test_effects_are_sorted_in_a_panel_for_each_term():
    axes, summary = (
        nested().plot_groups("school", 0.8),
        nested().group_effects("school").summary(0.8),
    )
    assert [ax.get_title() for ax in axes] == ["Intercept", "x"]
    slopes = summary.iloc[1::2].sort_values("mean")
    assert [f"x[{tick.get_text()}]" for tick in axes[1].get_yticklabels()] == list(slopes.index)
    np.testing.assert_allclose(np.array(lines_of(axes[1])[0])[:, :, 0], slopes[["lower", "upper"]])
    with pytest.raises(sr.ArgumentError, match="ax holds one panel"):
        nested().plot_groups("school", ax=axes[0])


def test_thousands_of_levels_are_ranked_and_not_named():
    ax = with_many_levels(3000).plot_groups()
    assert (len(lines_of(ax)[0]), ax.get_ylabel()) == (3000, "Rank among 3,000 levels of school")
    assert ax.figure.get_figheight() < 5


def test_many_groups_get_a_mean_line_each_over_their_own_range():
    fit = nested()
    (pieces,) = lines_of(fit.plot_lines("x", by="school"))
    for piece, (school, rows) in zip(pieces, pupils().groupby("school"), strict=True):
        assert piece[[0, -1], 0].tolist() == [rows["x"].min(), rows["x"].max()]
        expected = fit.lines("x", piece[:, 0], at={"school": school}).mean()
        np.testing.assert_allclose(piece[:, 1], expected)


def test_few_levels_get_a_legend_in_which_users_text_stays_text():
    ax = curves().plot_lines("km/h", by="arm")
    assert [text.get_text() for text in ax.get_legend().texts] == ["control", "drug"]
    (drug,) = lines_of(ax)[3]
    expected = curves().lines("km/h", drug[:, 0], at={"arm": "drug"}).mean()
    np.testing.assert_allclose(drug[:, 1], expected)
    assert drug[0, 0] > 1
    labels = [text.get_text() for text in curves().plot_lines("arm", by="draw").get_legend().texts]
    assert labels == [name.replace("$", r"\$").replace("\0", r"\x00") for name in sorted(ODD_IDS)]


def test_lines_by_level_need_no_data(tmp_path):
    nested().save(tmp_path / "fit.nc", data=False)
    ax = sr.load(tmp_path / "fit.nc").plot_lines("x", by="school:room")
    piece = lines_of(ax)[0][4]
    expected = nested().lines("x", at={"school": 2, "room": "q"}).mean()
    np.testing.assert_allclose(piece[:, 1], expected)
    assert rendered(ax).startswith(b"\x89PNG")


def test_a_boolean_splits_the_lines_and_can_be_their_axis(tmp_path):
    quick_fit("y ~ x * late", pupils().eval("late = school > 4")).save(tmp_path / "f.nc", False)
    fit = sr.load(tmp_path / "f.nc")
    (late,) = lines_of(fit.plot_lines("x", by="late"))[3]
    np.testing.assert_allclose(late[:, 1], fit.lines("x", at={"late": True}).mean())
    assert list(fit.lines("late").columns) == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "room"}, "take a predictor or a grouping factor"),
        ({"by": "x"}, "cannot also be their axis"),
        ({"by": "school", "at": {"school": 1}}, "splits the lines"),
    ],
)
def test_what_cannot_split_the_lines_is_refused(options, message):
    with pytest.raises(sr.ArgumentError, match=message):
        nested().plot_lines("x", **options)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("make", "figure"),
    [
        (nested, "along x, by school"),
        (curves, "along km/h, by arm"),
        (counts, "along year"),
        (meta_analysis, "levels of school"),
    ],
)
def test_the_report_shows_the_groups_and_says_what_they_explain(
    make, figure, tmp_path, monkeypatch
):
    monkeypatch.setattr(type(make().diagnostics), "ok", True)  # the draws are few
    make().report(tmp_path / "fit.html")
    page = html.unescape((tmp_path / "fit.html").read_text(encoding="utf-8"))
    assert all(part in page for part in (figure, "<h2>Groups</h2>"))
    assert "The model has no predictors" not in page
    rows = make()._model.rows(make().data)
    error = rows.precision @ (rows.y - make().predict()["mean"]) ** 2
    total = rows.precision @ (rows.y - np.average(rows.y, weights=rows.precision)) ** 2
    share = re.search(r"with each group's own effects, account for (\d+)%", page)[1]
    assert int(share) == round(100 * (1 - error / total))
