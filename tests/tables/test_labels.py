import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stanreg._errors import DataWarning
from stanreg._tables.labels import apply_labels
from stanreg._tables.variables import StoredColumn, to_table


def labelled(values, labels):
    return to_table([StoredColumn("x", pd.Series(values), labels)])["x"]


def test_categories_follow_the_codes_that_occur():
    labels = {10: "high", -1: "low", 2: "mid", 5: "unused", 99: "Refused", "a": "gone"}
    column = labelled([10, np.nan, -1, 2], labels)
    assert column.dtype == pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    assert column.cat.codes.tolist() == [2, -1, 0, 1]


def test_no_before_yes_needs_no_word():
    assert list(labelled([1, 0], {0: "no", 1: "yes"}).cat.categories) == ["no", "yes"]


@pytest.mark.parametrize(
    "labels", [{1: "Yes", 2: "No"}, {0: "ja", 1: "nein"}, {1: "1. yes", 5: "5. no"}]
)
def test_yes_before_no_is_pointed_out(labels):
    with pytest.warns(DataWarning, match="coded before no in 'x'.* second label as its event"):
        assert list(labelled(list(labels), labels).cat.categories) == list(labels.values())


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (range(11), {0: "left", 10: "right"}),
        (range(1, 11), {0: "left", 5: "centre", 10: "right", 99: "refused"}),
        ([0, 3, 4, 7, 10], {0: "left", 10: "right"}),
        ([0, 35, 100], {0: "cold", 100: "warm"}),
        (range(-3, 4), {-3: "против", 3: "за"}),
        ([20, 31, 64], {99: "refused"}),
        ([1, 2], {1: " ", 2: ""}),
    ],
)
def test_scales_and_unused_labels_leave_numbers(values, labels):
    assert labelled(values, labels).tolist() == list(values)


@pytest.mark.parametrize("label", ["refused", "Don’t know / No answer", "(99) MISSING", "DK/NA"])
def test_no_answer_among_numbers_is_a_gap(label):
    with pytest.warns(DataWarning, match=r"read as missing: 'x' \(99 = "):
        np.testing.assert_equal(labelled([20, 99, 64], {99: label}).to_numpy(), [20, np.nan, 64])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([20, 64, 99], {99: "verweigert"}),
        ([20, 64, 89], {89: "89 or older"}),
        ([20, 64, 99], {99: "отказ"}),
        ([0, 1, 2], {2: "missing teeth"}),
        ([0, 1, 2, 3, 9], {0: "keine", 9: "weiß nicht"}),
        ([1, 2, 3, 4, 5, 9], {1: "wenig", 5: "viel", 9: "weiß nicht"}),
        ([1, 2, 3, 4, 5, 6], {1: "wenig", 5: "viel", 6: "weiß nicht"}),
        ([1, 2, 3, 4], {1: "north", 2: "south", 4: "west"}),
    ],
)
def test_other_partly_labelled_numbers_are_pointed_out(values, labels):
    with pytest.warns(DataWarning, match=r"read as numbers: 'x' \(.* has no label\)"):
        assert labelled(values, labels).tolist() == values


def test_no_answer_among_categories_is_pointed_out():
    with pytest.warns(DataWarning, match="does not declare them missing: 'x' .9 = 'Refused'"):
        assert labelled([1, 9], {1: "low", 9: "Refused"}).tolist() == ["low", "Refused"]


def test_codes_that_share_a_label_stay_apart_in_any_rows():
    labels = {1.0: "other", 2.0: "city", 3.0: "other"}
    with pytest.warns(DataWarning, match="share a label"):
        assert labelled([3, 2, 1], labels).tolist() == ["other (3)", "city", "other (1)"]
        assert labelled([3], labels).tolist() == ["other (3)"]


def test_partly_labelled_text():
    assert labelled(["m", "x"], {"m": "male"}).tolist() == ["male", "x"]


def test_one_warning_names_every_column():
    variables = [StoredColumn(name, pd.Series([5, 99]), {99: "refused"}) for name in "abc"]
    with pytest.warns(DataWarning, match="'a' .*likewise 'b', 'c'") as caught:
        to_table(variables)
    assert len(caught) == 1


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-2, 5), min_size=1),
    st.dictionaries(st.integers(-2, 5), st.sampled_from(["a", "a ", "b", "yes", "", "a (1)", "3"])),
)
def test_labels_keep_the_order_and_the_differences_of_codes(values, labels):
    column = apply_labels(pd.Series(values), labels, nominal=False)[0]
    assert column.rank().tolist() == pd.Series(values).rank().tolist()
