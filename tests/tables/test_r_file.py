"""The files are written by R, with files/make.R."""

import contextlib
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stanreg._errors import DataError, DataWarning
from stanreg._tables import limits
from stanreg._tables.read import read_table

FILES = Path(__file__).parent / "files"
PLAIN = (FILES / "types.rds").read_bytes()
TYPES = pd.DataFrame(
    {
        "real": [1.5, np.nan, np.nan, -2],
        "whole": [1, np.nan, 3, 4],
        "flag": pd.array([True, None, False, True]),
        "text": ["café", None, "NA", "naïve"],
        "arm": pd.Categorical(["placebo", "drug", None, "drug"], ["placebo", "drug", "unused"]),
        "pain": pd.Categorical(["low", "high", "mid", None], ["low", "mid", "high"], ordered=True),
        "day": np.array(["2024-02-29", "NaT", "1500-01-01", "1970-01-01"], "datetime64[us]"),
        "time": pd.to_datetime(["2024-07-01 10:00", None, None, None], utc=True).as_unit("us"),
        "wait": [1, 2, np.nan, 30],
        "nothing": np.nan,
        "down": [4, 3, 2, 1],
        "id": ["10", None, "30", "40"],
        "sorted": [1, 2.5, 4, 7],
        "long": [1, 5, np.nan, 3e9],
    }
)


def saved(name):
    return read_table(FILES / "workspace.RData", sheet=name)


@pytest.mark.parametrize(
    "name", ["types.rds", "types-ascii.rds", "types-xz.rda", "types-version2.rda"]
)
def test_every_type_and_its_na(name):
    frame = read_table(FILES / name)
    assert_frame_equal(frame, TYPES, check_exact=True)
    with np.errstate(invalid="raise"):
        assert np.nansum(frame["real"].to_numpy() * 2) == -1


@pytest.mark.parametrize("name", ["T.RDS", "t.Rdata", "t.rds.gz"])
def test_any_suffix_of_r(read, name):
    assert_frame_equal(read(gzip.compress(PLAIN), name), TYPES)


def test_haven_labels_in_a_tibble():
    expected = {
        "health": (["good", "poor", None, "fair"], ["poor", "fair", "good"]),
        "vote": (["left", None, "right", None], ["left", "right"]),
        "sex": (["male", "female", "female", None], ["female", "male"]),
    }
    columns = {name: pd.Categorical(*both, ordered=True) for name, both in expected.items()}
    assert_frame_equal(saved("survey"), pd.DataFrame(columns))


def test_row_names_are_a_column_and_row_numbers_are_not():
    assert saved("cars")["row"].tolist() == ["Mazda", "Datsun", "Hornet"]
    assert saved("rows").to_dict("list") == {"x": [8, 5]}
    assert saved("subset").to_dict("list") == {"x": [3, 8], "y": [2, 3]}


def test_compound_columns():
    with pytest.warns(DataWarning, match="left out: 'l'"):
        assert saved("nested").to_dict("list") == {
            "z": [-1, 0, 1],
            "m.a": [1, 2, 3],
            "m.b": [7, 5, 9],
            "d.u": [4, 1, 6],
            "f": ["a", "NA", "a"],
        }


def test_several_objects():
    with pytest.raises(DataError, match=r"'survey', 'cars', .*'study\$visits'. .*--sheet"):
        saved(None)
    with pytest.raises(DataError, match="Did you mean 'cars'"):
        saved("Cars")
    assert saved("study$visits")["n"].tolist() == [2, 7]
    assert_frame_equal(read_table(FILES / "one-table.rda"), saved(2))
    with pytest.raises(DataError, match="Leave out sheet="):
        read_table(FILES / "types.rds", sheet="types")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("model.rds", "no data frame"), ("no-rows.rds", "no rows"), ("long.rds", "limit is 250,")],
)
def test_refusals(name, cause):
    with pytest.raises(DataError, match=cause):
        read_table(FILES / name)


def test_text_that_does_not_state_its_encoding(read):
    # The flags of an ASCII text become those of a text in the session's own encoding.
    content = PLAIN.replace(b"\0\4\0\x09\0\0\0\4drug", b"\0\0\0\x09\0\0\0\4l\xe8ky")
    with pytest.raises(DataError, match="--encoding"):
        read(content, "t.rds")
    assert read(content, "t.rds", encoding="cp1250")["arm"][1] == "lčky"


def test_the_limit_is_on_the_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_R_BYTES", 1_000)
    with pytest.raises(DataError, match="unpacks to more than 1,000 bytes"):
        read(gzip.compress(PLAIN), "t.rds")
    with pytest.raises(DataError, match="not written by R"):
        read(gzip.compress(gzip.compress(PLAIN)), "t.rds")


@pytest.mark.parametrize("content", [PLAIN, gzip.compress(PLAIN)], ids=["plain", "compressed"])
def test_a_file_cut_short(read, content):
    for length in range(1, len(content), 7):
        with pytest.raises(DataError, match="damaged"):
            read(content[:length], "t.rds")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::stanreg.DataWarning")
def test_changed_bytes_never_change_the_number_of_rows(read):
    for position in range(0, len(PLAIN), 5):
        changed = bytearray(PLAIN)
        changed[position] ^= 0x91
        with contextlib.suppress(DataError):
            assert len(read(bytes(changed), "t.rds")) == len(TYPES)
