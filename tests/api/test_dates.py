"""A column of dates gives what the years since its first date give."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg import _dates as dates
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles

MONTHS = pd.date_range("2022-01-01", periods=30, freq="MS")
WEEKS = pd.date_range("2023-09-04", periods=30, freq="7D")


def panel(days=WEEKS):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": np.tile(days, 4), "site": np.repeat(list("abcd"), len(days))})
    table["t"] = (table["date"] - days[0]).dt.days / 365.25
    return table.assign(y=2 * table["t"] + rng.normal(0, 0.3, len(table)))


def matrix(formula, table):
    return learn_design(formula, table, Roles())[2]


@given(
    st.lists(st.dates(pd.Timestamp("1970-01-01").date(), pd.Timestamp("2060-01-01").date())),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d%b%Y",
            "%d-%b-%y",
            "%d %B %Y",
            "%B %d, %Y",
            "%a, %d %b %Y",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
            "%d%b%Y:%H:%M:%S",
        ]
    ),
    st.sampled_from([str, str.lower, str.upper]),
)
def test_any_spelling_of_a_day(days, spelling, case):
    days = pd.DatetimeIndex([*days, "2024-01-31"])
    assert dates.parse([case(day.strftime(spelling)) for day in days], "d").equals(days)


@pytest.mark.parametrize(
    "text",
    [
        "2022M04",
        "2022m4",
        "2022-04",
        "04/2022",
        "Apr 2022",
        "Apr-22",
        "2022Q2",
        "2022-Q2",
        "Q2 2022",
        "2q2022",
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(text):
    assert dates.parse([text], "d")[0] == pd.Timestamp("2022-04-01")


@pytest.mark.parametrize(
    "texts", [["2009-10", "2010-11"], ["May", "June"], ["1.2.3", "1.2.4"], ["10-19", "20-29"]]
)
def test_what_only_resembles_dates(texts):
    assert not dates.are_dates(texts)


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days,
        lambda days: days.dt.date,
        lambda days: days.dt.tz_localize("Europe/Paris"),
        lambda days: days.dt.to_period("M"),
        lambda days: days.dt.strftime("%d%b%Y").str.lower(),
        lambda days: days.dt.strftime("%YM%m"),
    ],
)
def test_dates_are_years_since_the_first(convert):
    table = panel(MONTHS)[::-1]
    X = matrix("y ~ date + I(date >= '2023-07-01')", table.assign(date=convert(table["date"])))
    np.testing.assert_allclose(X[:, 1:], np.c_[table["t"], table["date"] >= "2023-07-01"])


def test_two_columns_share_one_origin():
    table = panel().assign(end=lambda t: t["date"] + pd.to_timedelta(t.index % 3 * 9 + 400, "D"))
    table["seen"] = table["end"].where(table.index % 2 > 0, table["date"])
    X = matrix("y ~ I(end - date) + I(end == seen)", table)
    np.testing.assert_allclose(X[:, 1], (table["end"] - table["date"]).dt.days / 365.25)
    np.testing.assert_array_equal(X[:, 2], table.index % 2)


@pytest.mark.parametrize("more", ["", " + I((site == 'a') & (date > '2023-01-01'))"])
def test_categories_follow_time_and_match_in_any_spelling(more):
    table = panel(MONTHS)
    text = table.assign(date=table["date"].dt.strftime("%d%b%Y"))
    design, _, X = learn_design("y ~ C(date)" + more, text, Roles())
    np.testing.assert_array_equal(X[:, 1:30], pd.get_dummies(table["date"]).iloc[:, 1:])
    np.testing.assert_array_equal(design.population.matrix(design.conform(table)), X)


@pytest.mark.parametrize(
    ("formula", "days", "message"),
    [
        ("y ~ date", ["01/02/2024", "01/03/2024"], "day or the month first.*--day-first"),
        ("y ~ date", ["13/02/2024", "02/13/2024"], "day first in '13/02/2024'"),
        ("y ~ date", ["2024-02-01", "2024-02-30"], "row 1 has 2024-02-30"),
        ("y ~ date", ["24/01/05", "24/01/06"], "day or the year first"),
        ("y ~ date", ["2024-01-01 10:00", "2024-01-02 10:00", "2024-01-03 99:99"], "row 2 has"),
        ("y ~ date", ["1 mai 2024", "2 juin 2024"], "cannot be read"),
        ("y ~ I(date > 2024)", ["2023-02-01", "2025-02-01"], "in quotes"),
        ("date ~ y", ["2023-02-01", "2025-02-01"], "outcome 'date' holds dates"),
    ],
)
def test_refusals(formula, days, message):
    with pytest.raises(sr.StanregError, match=message):
        matrix(formula, pd.DataFrame({"date": days, "y": 1.0 + np.arange(len(days))}))


@pytest.mark.parametrize(("day_first", "first"), [(True, "2024-02-01"), (False, "2024-01-02")])
def test_the_reader_takes_the_order(tmp_path, day_first, first):
    (path := tmp_path / "t.csv").write_text("date,y\n01/02/2024,1\n,2\n")
    assert sr.read_table(path, day_first=day_first)["date"].tolist() == [
        pd.Timestamp(first),
        pd.NaT,
    ]


def test_a_saved_fit_answers_in_dates(tmp_path):
    table = panel()
    sr.fit("y ~ date + site + (1|date)", table, seed=1).save(tmp_path / "fit.nc")
    fit = sr.load(tmp_path / "fit.nc")
    assert "date counts the years since 2023-09-04" in str(fit)
    assert fit._model.factors["date"].levels[:2] == ["2023-09-04", "2023-09-11"]
    assert fit.data["date"].tolist() == table["date"].tolist()
    slope = fit.draws["date"].to_numpy()
    gain = fit.effects("date", values=["1 Jan 2024", pd.Timestamp("2024-03-01")])
    np.testing.assert_allclose(gain.draws["date: 2024-03-01 vs 2024-01-01"], slope * 60 / 365.25)
    new = pd.DataFrame({"date": ["2025-09-04"], "site": "a"})
    expected = fit.draws["Intercept"] + slope * 731 / 365.25
    np.testing.assert_allclose(fit.predict_draws(new, "mean", groups="typical")[:, 0], expected)
    assert fit.lines("date").columns[[0, -1]].tolist() == WEEKS[[0, -1]].tolist()
    assert "with date = 2024-01-01" in str(fit.means(at={"date": "Jan 2024"}))
    ax = fit.plot_lines("date")
    assert "Jan\n2024" in [label.get_text() for label in ax.get_xticklabels()]
    plt.close(ax.figure)
    with pytest.raises(sr.DataError, match="holds dates"):
        fit.predict(new.assign(date=2025))


def test_months_are_the_steps_of_a_series():
    table = panel(MONTHS).assign(step=lambda t: t.index % 30)
    text = table.assign(date=table["date"].dt.strftime("%YM%m"))
    dated = sr.fit("y ~ date", text, residuals=sr.AR1("date", "site"), seed=1).summary()
    counted = sr.fit("y ~ t", table, residuals=sr.AR1("step", "site"), seed=1).summary()
    assert (np.abs(dated["mean"].values - counted["mean"].values) < 0.2 * dated["sd"]).all()
