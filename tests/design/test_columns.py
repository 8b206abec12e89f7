"""No silent misreads from a DataFrame."""

from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import simulate

import stanreg as sr
from stanreg._design.learn import learn_design
from stanreg._design.table.columns import as_numbers, interpret, match_levels
from stanreg._design.table.frames import as_frame
from stanreg._design.table.roles import Roles

DATA = simulate(rows=60)[["y", "a"]].assign(g=["low", "mid", "top"] * 20)


def learn(data, formula="y ~ .", missing="drop"):
    design, frame, X = learn_design(formula, data, Roles(), missing)
    return design.blocks["mu"][0].slopes, SimpleNamespace(X=X[:, 1:], y=design.rows(frame).y)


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
        (DATA.assign(day=pd.to_timedelta(range(60), "D")), "'day' holds times"),
        (DATA.assign(day=["03/01/2024", "04/01/2024"] * 30), "day or the month first"),
        (DATA.assign(day=["9:30", "14:00"] * 30), "'day' holds times"),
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


def levels_of(values, declared=False):
    return list(interpret(pd.Series(values, name="g"), declared).categories)


def through_parquet(data, folder):
    path = folder / "table.parquet"
    if isinstance(data, pa.Table):
        pyarrow.parquet.write_table(data, path, row_group_size=2)
    elif isinstance(data, pl.DataFrame):
        data.write_parquet(path)
    else:
        data.to_parquet(path)
    return sr.read_table(path)


def dictionary(values, levels, ordered):
    positions = pa.array([levels.index(value) for value in values], pa.int8())
    return pa.DictionaryArray.from_arrays(positions, levels, ordered=ordered)


@pytest.mark.parametrize(
    "levels", [["no", "yes"], ["no", "Yes"], ["2", "10"], ["Z", "a", "b"], ["1", "2", "10"]]
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_of_first_appearance_is_no_choice(levels, step, tmp_path):
    values = levels[::step] * 2
    polars = pl.DataFrame({"g": pl.Series(values, dtype=pl.Categorical)})
    arrow = pa.table({"g": pa.array(values).dictionary_encode()})
    for data in (
        *(polars, arrow, arrow.to_batches()[0], {"g": polars["g"]}, {"g": arrow["g"]}),
        *(pa.table(polars), pa.table(polars).to_reader()),
        SimpleNamespace(__arrow_c_stream__=polars.__arrow_c_stream__),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        through_parquet(polars, tmp_path),
        through_parquet(arrow, tmp_path),
    ):
        column = interpret(as_frame(data)["g"], False)
        assert (list(column.categories), list(column)) == (levels, values)


def test_a_chosen_order_stays(tmp_path):
    values, levels = ["mid", "low", "top", "low"], ["top", "low", "mid"]
    polars = pl.DataFrame({"g": pl.Series(values, dtype=pl.Enum(levels))})
    arrow = pa.table({"g": dictionary(values, levels, ordered=True)})
    pandas = pd.DataFrame({"g": pd.Categorical(values, levels)})
    for data in (
        *(polars, arrow, pandas, pa.table(pandas), pa.table(polars), {"g": polars["g"]}),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        *(through_parquet(table, tmp_path) for table in (polars, arrow, pandas)),
    ):
        column = interpret(as_frame(data)["g"], False)
        assert (list(column.categories), list(column)) == (levels, values)


def test_numbered_categories_stay_categories_through_parquet(tmp_path):
    data = through_parquet(pd.DataFrame({"g": pd.Categorical([10, 2, None, 1])}), tmp_path)
    assert levels_of(data["g"]) == ["1", "2", "10"]


def test_the_event_does_not_depend_on_the_first_row():
    answers = pl.Series(["yes", "no", "no"] * 20, dtype=pl.Categorical)
    _, rows = learn(pl.DataFrame({"y": answers, "a": DATA["a"].to_numpy()}))
    np.testing.assert_array_equal(rows.y, [1, 0, 0] * 20)


@pytest.mark.parametrize(
    "levels",
    [["0", "1", "2", "3+"], ["0.5", "1", "2", "placebo"], ["10", "20", "<10"], ["2", "2+", "2-"]],
)
def test_a_common_word_among_a_few_numbers_is_a_level(levels):
    assert levels_of(levels * 10) == levels


@pytest.mark.parametrize(
    ("values", "stray"),
    [
        (["0", "1", "2", "3+"] * 10 + ["tow"], "tow"),
        (["0", "1", "2"] * 40 + ["x"] * 2, "x"),
        (["0", "1", "2", "n/a"] * 10, "n/a"),
        (["0", "1", "2", "1,5"] * 10, "1,5"),
        (["1", "2", "1,234"] * 10, "1,234"),
        (["5%", "10%"] * 10, "5%"),
        (["(1)", "(2)"] * 10, r"\(1\)"),
        (["1", "2", "3", "10²"], "10²"),
        ([f"{i}.5" for i in range(30)] + ["ND"] * 15, "ND"),
        (["1.2", "3.4", "2.2", "5.1", "ND", "ND"], "ND"),
    ],
)
def test_a_stray_among_numbers_is_named(values, stray):
    with pytest.raises(sr.DataError, match=f"should hold numbers, but row .* has '{stray}'"):
        levels_of(values)


@pytest.mark.parametrize(
    ("text", "number"),
    {"(6.5)": -6.5, "6.5-": -6.5, "−6.5": -6.5, "６．５": 6.5, "٦": 6, "1,234.5": 1234.5}.items(),
)
def test_other_ways_to_write_a_number(text, number):
    assert interpret(pd.Series(["1.5", text, 2]), False).tolist() == [1.5, number, 2]


@given(st.floats(-1e100, 1e100), st.sampled_from(["{!r}", "{:+.17e}", "{:,.3f}", " {:.0f}. "]))
def test_text_is_parsed_as_python_parses_it(number, layout):
    text = layout.format(number)
    assert as_numbers(pd.Series([text])).tolist() == [float(text.replace(",", ""))]


@pytest.mark.parametrize(
    "pair",
    [
        ("two", "two."),
        ("two", "ｔｗｏ"),
        ("two", "<b>two</b>"),
        ("two", "**two**"),
        ("US", "U.S."),
        ("non-user", "non user"),
    ],
)
def test_slips_of_typing_make_no_new_level(pair):
    with pytest.raises(sr.DataError, match="differ only in"):
        levels_of(["one", *pair] * 5)


@pytest.mark.parametrize(
    "levels", [["A", "A*", "A+", "A-"], ["1-2", "1.2", "12"], [".5", "5"], ["+", ".", ":"]]
)
def test_marks_with_a_meaning_make_levels(levels):
    assert levels_of(levels * 5, declared=True) == levels


def test_long_codes_stay_apart(tmp_path):
    codes = [10**17 + 1, 10**17 + 2]
    decimals = [Decimal(10**19 + 1), Decimal(10**19 + 2)]
    for column, expected in [
        (codes, codes),
        (decimals, decimals),
        (as_frame(pl.DataFrame({"g": [*codes, None]}))["g"], codes),
        (through_parquet(pd.DataFrame({"g": pd.array([*codes, None])}), tmp_path)["g"], codes),
        (through_parquet(pa.table({"g": decimals}), tmp_path)["g"], decimals),
    ]:
        assert levels_of(column, declared=True) == list(map(str, expected))
    assert match_levels(pd.Series(codes[::-1]), list(map(str, codes))).tolist() == [1, 0]
    with pytest.raises(sr.DataError, match="too long for a float"):
        levels_of(np.array(codes, float), declared=True)


def test_a_number_matches_a_level_only_if_one_level_spells_it():
    assert match_levels(pd.Series([2, 1]), ["01", "2.0"]).tolist() == [1, 0]
    with pytest.raises(sr.DataError, match="may be the level '1.1' or '1.10'"):
        match_levels(pd.Series([1.1]), ["1.1", "1.10"])
