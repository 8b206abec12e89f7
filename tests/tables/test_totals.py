"""Summaries among the rows are refused, and ordinary data never are."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from stanreg._errors import DataError
from stanreg._tables.totals import check_totals


def sample(rows=12, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "name": [f"n{i}" for i in range(rows)],
            "x": rng.normal(50, 10, rows).round(1),
            "k": rng.poisson(30, rows),
        }
    )


def summary(rows, how, label="合計", digits=12):
    return pd.DataFrame([{"name": label, **rows[["x", "k"]].agg(how).round(digits)}])


def check(*parts):
    frame = pd.concat(parts, ignore_index=True)
    check_totals(frame, np.arange(len(frame)))


@pytest.mark.parametrize(
    ("how", "position"), [("sum", 0), ("sum", 5), ("sum", 12), ("mean", 0), ("mean", 12)]
)
def test_a_summary_in_any_row(how, position):
    data = sample()
    with pytest.raises(DataError, match=f"line {position} holds the .* in 'x', 'k'"):
        check(data[:position], summary(data, how), data[position:])


@settings(max_examples=30)
@given(st.integers(0, 1000), st.sampled_from([5, 30, 500]), st.sampled_from(["sum", "mean"]))
def test_a_rounded_summary_under_rows_with_gaps(seed, rows, how):
    data = sample(rows, seed).assign(k=lambda table: table["x"] ** 2 / 7)
    data.loc[1, "x"] = np.nan
    with pytest.raises(DataError, match=f"line {rows} holds"):
        check(data, summary(data, how, digits=4))


@pytest.mark.parametrize("below", [True, False])
@pytest.mark.parametrize("grand", [None, 0, 99])
def test_subtotals(below, grand):
    data, parts = sample(), []
    for group in (data[:3], data[3:8], data[8:]):
        parts += [group, summary(group, "sum", digits=2)][:: 1 if below else -1]
    if grand is not None:
        parts.insert(grand, summary(data, "sum", "全体"))
    with pytest.raises(DataError, match="holds the") as caught:
        check(*parts)
    row = int(str(caught.value).split()[1])
    assert pd.concat(parts)["name"].iloc[row] in ("合計", "全体")


def test_a_stack_of_summaries():
    data = sample()
    with pytest.raises(DataError, match="line 12 holds"):
        check(data, *(summary(data, how, how[::-1]) for how in ("mean", "std", "min")))


def test_a_total_need_not_fill_every_column():
    data = sample().assign(rate=np.linspace(0.1, 0.9, 12) ** 2, year=2024)
    with pytest.raises(DataError, match="line 12 holds the totals"):
        check(data, summary(data, "sum"))


@pytest.mark.parametrize(("rows", "name"), [(12, "Ø"), (13, "All")])
def test_the_margins_of_pandas(read, rows, name):
    data = sample(rows).assign(name=list("abcdabcdabcda")[:rows])
    table = data.pivot_table(index="name", margins=True, margins_name=name)
    with pytest.raises(DataError, match="line 6 .*mean"):
        read(table.to_csv())
    assert len(read(table.to_parquet(), "t.parquet")) == 5
    assert_frame_equal(read(table.to_csv(), keep_totals=True), table.reset_index())


def grid(*levels):
    return pd.DataFrame(itertools.product(*levels))


NOISE = np.random.default_rng(1).normal(size=(41, 3))
STEPS = np.arange(1, 42)
ORDINARY = {
    "0 and 1": pd.DataFrame(np.eye(8)[:, :5]),
    "constants": pd.DataFrame({"a": [2.5] * 9, "b": 1, "c": 0, "d": 1e6 / 3}),
    "factorial": grid([10, 25, 35], [100, 200, 300], [0.1, 0.3, 0.2]),
    "replicates": pd.concat([pd.DataFrame({"a": [11.3, 25.4, 36.7], "b": [105, 212, 317]})] * 8),
    "centre point last": pd.concat([grid([150, 175], [1.25, 3.5]), grid([162.5], [2.375])]),
    "sequences": pd.DataFrame({"t": STEPS, "u": STEPS / 7, "year": 1980 + STEPS, "v": -3 * STEPS}),
    "rounded sequences": pd.DataFrame({"u": STEPS / 7, "v": STEPS / 13, "w": STEPS / 3}).round(3),
    "shuffled sequences": pd.DataFrame({"u": STEPS / 7, "v": STEPS / 9}).sample(41, random_state=1),
    "doubling": pd.DataFrame({"dose": 2.0**STEPS, "half": 0.5**STEPS}),
    "centred": pd.DataFrame(np.r_[NOISE - NOISE.mean(axis=0), [[0, 0, 0]]]),
    "one gap filled with the mean": pd.DataFrame(np.r_[NOISE, [[NOISE[:, 0].mean(), 1.2, 0.3]]]),
    "changes that cancel": pd.DataFrame(
        {"y": NOISE[:5, 0], "change": [0.1234, 0.4321, -0.1234, 0.4321, 0.77]}
    ),
    "a middling respondent": pd.DataFrame(
        np.r_[np.random.default_rng(2).integers(1, 6, (200, 20)), [[3] * 20]]
    ),
    "one sum by chance": pd.DataFrame({"grant": [125, 81, 44, 0, 0], "age": [44, 51, 39, 35, 47]}),
    "a slow series": pd.DataFrame({"year": 1875 + STEPS, "level": 579 + NOISE[:, 0] / 10}),
    "South Dakota": pd.DataFrame({"state": ["AL", "NY", "SD"], "y": [1.5, 9.2, 3.3]}),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_designs_and_sequences_are_read(read, name):
    data = ORDINARY[name].add_prefix("c").reset_index(drop=True)
    assert read(data.to_csv(index=False)).shape == data.shape


@given(
    seed=st.integers(0, 10_000),
    shape=st.tuples(st.sampled_from([3, 5, 10, 60]), st.integers(1, 5)),
    law=st.sampled_from(["normal", "lognormal", "poisson", "standard_cauchy"]),
    digits=st.integers(0, 3),
    arrange=st.sampled_from([np.asarray, np.sort, np.cumsum]),
)
def test_random_data_are_read(seed, shape, law, digits, arrange):
    values = getattr(np.random.default_rng(seed), law)(size=shape).round(digits)
    values = values if arrange is np.asarray else arrange(values, axis=0)
    assert check_totals(pd.DataFrame(values), np.arange(shape[0])) is None


def test_shares_do_not_make_a_small_sum_of_their_counts_striking():
    counts = np.array([1, 7, 8, 49, 2, 0, 3, 1, 0, 38, 10, 39])
    shares = counts / np.repeat(counts.reshape(-1, 4).sum(axis=1), 4)
    frame = pd.DataFrame({"share": shares, "count": counts, "word": list("abcd") * 3})
    check(frame)
    with pytest.raises(DataError, match="line 12 holds the totals"):
        check(frame, frame[["share", "count"]].sum().to_frame().T)
