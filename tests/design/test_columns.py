"""No silent misreads from a DataFrame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import simulate

import stanreg as sr
from stanreg._design.learn import learn_design

DATA = simulate(rows=60)[["y", "a"]].assign(g=["low", "mid", "top"] * 20)


def learn(data, formula="y ~ .", missing="drop"):
    design, _, rows = learn_design(formula, data, {}, missing)
    return design.names, rows


def with_cell(column, value):
    data = DATA.astype({column: object})
    data.loc[17, column] = value
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_cell("a", "pending"), "'a' should hold numbers, but row 17 has 'pending'"),
        (with_cell("a", "<0.5").astype({"a": str}), "row 17 has '<0.5'"),
        (with_cell("y", "1,5"), "'y' should hold numbers, but row 17 has '1,5'"),
        (with_cell("a", np.inf), "'a' has inf in row 17"),
        (with_cell("g", "Low"), r"'Low' \(row 17\) and 'low' \(row 0\), which differ only"),
        (with_cell("g", "top "), "differ only in case or spaces"),
        (with_cell("g", "top\u200b"), "differ only in case or spaces"),
        (DATA.assign(who=[f"p{i}" for i in range(60)]), "'who' has 60 different texts"),
        (DATA.assign(patient_id=range(60)), "'patient_id', which looks like an identifier"),
        (DATA.assign(day=pd.date_range("2024-01-01", periods=60)), "'day' holds dates"),
        (DATA.assign(day=["03/01/2024", "04/01/2024"] * 30), "'day' holds dates"),
        (DATA.assign(day=["3 Jan 2024", "4 JAN 2024"] * 30), "'day' holds dates"),
        (DATA.set_axis(["y", "a", "a"], axis=1), "2 columns called 'a'"),
        (DATA.assign(one=4.2), "'one' is constant"),
        (DATA.assign(g="low"), "'g' is constant"),
        (DATA.assign(a=np.nan), "No row is left"),
        (DATA[:0], "no rows"),
        ("table.csv", "sr.read_table"),
    ],
)
def test_what_could_be_misread_is_refused(data, message):
    with pytest.raises(sr.DataError, match=message):
        learn(data)


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype({"g": "string"}),
        DATA.astype({"g": "string[pyarrow]"}),
        DATA.astype({"g": pd.CategoricalDtype(["low", "unused", "mid", "top"])}),
        DATA.astype({"a": object}),
        DATA.assign(a=DATA["a"].map(repr)),
        DATA.convert_dtypes(),
        DATA.convert_dtypes(dtype_backend="pyarrow"),
        DATA.to_dict("list"),
        pl.DataFrame(DATA.to_dict("list")),
    ],
)
def test_the_dtype_does_not_matter(data):
    names, rows = learn(data)
    assert names == ["a", "g[T.mid]", "g[T.top]"]
    np.testing.assert_array_equal(rows.X, np.c_[DATA["a"], DATA["g"] == "mid", DATA["g"] == "top"])


def test_products_of_small_integers_do_not_overflow():
    data = DATA.assign(a=np.arange(60, 120, dtype=np.int8), b=np.arange(60, dtype=np.int8))
    assert learn(data, "y ~ a:b")[1].X[-1, 0] == 119 * 59


def test_gaps_and_duplicate_labels_keep_rows_aligned():
    data = DATA.assign(unused=np.nan).set_axis([7] * 60)
    data.iloc[3, 0] = data.iloc[5, 1] = np.nan
    with pytest.warns(sr.DataWarning, match="2 of 60 rows have a gap in 'y', 'a'") as caught:
        _, rows = learn(data, "y ~ scale(a)")
    assert len(caught) == 1
    kept = DATA.drop([3, 5])
    np.testing.assert_array_equal(rows.y, kept["y"])
    np.testing.assert_allclose(rows.X[:, 0], (kept["a"] - kept["a"].mean()) / kept["a"].std())
    with pytest.raises(sr.DataError, match="2 of 60 rows have a gap"):
        learn(data, "y ~ a", "raise")


def test_an_empty_interaction_is_left_out_everywhere():
    data = DATA.assign(h=["u", "v"] * 30).query("not (g == 'top' and h == 'v')")
    with pytest.warns(sr.DataWarning, match=r"g\[T.top\]:h\[T.v\]"):
        fit = sr.fit("y ~ g * h", data, prior="flat", seed=1)
    assert "g[T.top]:h[T.v]" not in fit.parameters
    cells = data.groupby(["g", "h"])["y"].transform("mean")
    np.testing.assert_allclose(fit.predict(data)["mean"], cells, atol=0.03)
