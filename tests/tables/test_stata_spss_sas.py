import gzip
import lzma
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from stanreg._errors import ArgumentError, DataError, DataWarning
from stanreg._tables import limits, readstat, stata_spss_sas
from stanreg._tables.read import read_table

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": partial(pyreadstat.write_sav, compress=True),
    "por": pyreadstat.write_por,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": partial(pyreadstat.write_xport, file_format_version=5),
}
TABLE = pd.DataFrame({"X": [1.5, np.nan, -2, 8] * 5, "G": ["a", "bc", np.nan, "a"] * 5})
CODES = pd.DataFrame({"pain": [3.0, 1, 2]})
PAIN = {1: "low", 2: "mid", 3: "high"}
CATALOG = lzma.decompress((Path(__file__).parent / "files/formats.sas7bcat.xz").read_bytes())


@pytest.fixture
def write(tmp_path):
    def save(frame, name, **options):
        WRITERS[name.rpartition(".")[2].lower()](frame, tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.fixture
def in_process(monkeypatch):
    """Spare the start of a process for each file."""
    monkeypatch.setattr(stata_spss_sas, "_parse_in_child", readstat.parse)


@pytest.mark.grid
@pytest.mark.parametrize("suffix", WRITERS)
def test_numbers_text_and_gaps(write, suffix):
    assert_frame_equal(read_table(write(TABLE, f"my é.{suffix.upper()}")), TABLE, check_exact=True)


def test_errors_come_back_from_the_child(read):
    with pytest.raises(DataError, match="not a file in the Stata format"):
        read("x,y\n1,2\n", "t.dta")


def test_a_file_that_crashes_the_parser(read, write):
    content = bytearray(write(CODES, "t.sav", variable_value_labels={"pain": PAIN}).read_bytes())
    content[180] = 255  # the first column now claims to be text, but has labels for numbers
    with pytest.raises(DataError, match="damaged"):
        read(bytes(content), "t.sav")


def test_text_files_do_not_load_these_libraries(tmp_path):
    (path := tmp_path / "t.csv").write_text("x\n1\n")
    code = "import sys, stanreg; stanreg.read_table(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert {"pandas", "pyreadstat", "rdata"} & set(loaded) == {"pandas"}


@pytest.mark.usefixtures("in_process")
class TestMeaning:
    @pytest.mark.parametrize("version", [114, 117, 118])
    def test_stata_files_of_another_writer(self, tmp_path, version):
        frame = pd.DataFrame(
            {
                "pain": pd.Categorical(["très", None, "low"], ["low", "très"], ordered=True),
                "day": np.array(["1959-12-31", "NaT", "2024-02-29"], "datetime64[us]"),
                "time": np.array(["2024-02-29T13:05:07", "NaT", "1950-01-01"], "datetime64[us]"),
                "n": [4, 1, 7],
            }
        )
        dates = {"day": "td", "time": "tc"}
        frame.to_stata(tmp_path / "t.dta", write_index=False, version=version, convert_dates=dates)
        assert_frame_equal(read_table(tmp_path / "t.dta"), frame)

    def test_extended_missing_values(self, write):
        path = write(
            pd.DataFrame({"pain": [2, "a", 1], "age": [30, 41, "z"]}),
            "t.dta",
            variable_value_labels={"pain": PAIN | {"a": "refused"}, "age": {"z": "lost"}},
            missing_user_values={"pain": ["a"], "age": ["z"]},
        )
        pain = pd.Categorical(["mid", None, "low"], ["low", "mid"], ordered=True)
        assert_frame_equal(read_table(path), pd.DataFrame({"pain": pain, "age": [30, 41, np.nan]}))

    def test_special_missing_values_of_sas(self, write):
        path = write(pd.DataFrame({"x": [2, "A"]}), "t.sas7bdat", missing_user_values={"x": ["A"]})
        assert_frame_equal(read_table(path), pd.DataFrame({"x": [2, np.nan]}))

    def test_declared_missing_values_and_ranges(self, write):
        path = write(
            pd.DataFrame({"pain": [2, 9, 1], "age": [-1, 41, 998], "town": ["a", "b", "zz"]}),
            "t.sav",
            variable_value_labels={"pain": PAIN | {9: "refused"}},
            missing_ranges={"pain": [9], "age": [{"lo": 990, "hi": 999}, -1], "town": ["zz"]},
        )
        pain = pd.Categorical(["mid", None, "low"], ["low", "mid"], ordered=True)
        expected = {"pain": pain, "age": [np.nan, 41, np.nan], "town": ["a", "b", np.nan]}
        assert_frame_equal(read_table(path), pd.DataFrame(expected))

    @pytest.mark.parametrize("measure", ["nominal", "ordinal", "scale", "unknown"])
    def test_only_a_nominal_measure_has_no_order(self, write, measure):
        options = {"variable_value_labels": {"pain": PAIN}, "variable_measure": {"pain": measure}}
        column = read_table(write(CODES, "t.sav", **options))["pain"]
        assert list(column.cat.categories) == ["low", "mid", "high"]
        assert column.cat.ordered == (measure != "nominal")

    @pytest.mark.parametrize(
        ("name", "display", "number", "expected"),
        [
            ("t.dta", "%tdnn/dd/CCYY", 366, pd.Timestamp("1961-01-01")),
            ("t.dta", "%tq", 200, 200),
            ("t.dta", "%td", 1e15, 1e15),
            ("t.sav", "ADATE10", 86_400 * 141_428, pd.Timestamp("1970-01-01")),
            ("t.sav", "TIME8", 100_000, 100_000),
            ("t.xpt", "YYMMDD10.", -1, pd.Timestamp("1959-12-31")),
            *(
                ("t.sas7bdat", display, 366, pd.Timestamp("1961-01-01"))
                for display in [
                    "YYMMN6.",
                    "YYQ6.",
                    "YEAR4.",
                    "MMYYS7.",
                    "YYMON7.",
                    "EURDFDD10.",
                    "NLDATE20.",
                ]
            ),
            ("t.sas7bdat", "E8601DX26.", 60, pd.Timestamp("1960-01-01 00:01")),
            ("t.sas7bdat", "EURDFDT20.", 60, pd.Timestamp("1960-01-01 00:01")),
            ("t.sas7bdat", "DATETIME20.", 90, pd.Timestamp("1960-01-01 00:01:30")),
        ],
    )
    def test_dates(self, write, name, display, number, expected):
        path = write(pd.DataFrame({"t": [float(number)]}), name, variable_format={"t": display})
        assert read_table(path)["t"][0] == expected

    @pytest.mark.parametrize("catalog", ["t.sas7bcat", "FORMATS.SAS7BCAT"])
    @pytest.mark.parametrize("name", ["t.sas7bdat", "t.sas7bdat.gz", "t.zip"])
    def test_labels_from_a_sas_catalog(self, write, tmp_path, catalog, name):
        formats = {"pain": "PAIN8.", "sex": "$SEX."}
        path = write(CODES.assign(sex=list("mfm")), "t.sas7bdat", variable_format=formats)
        assert read_table(path)["pain"].tolist() == [3, 1, 2]
        if name == "t.zip":
            with zipfile.ZipFile(tmp_path / name, "w") as archive:
                archive.write(path, "d/t.sas7bdat")
                archive.writestr(f"d/{catalog}", CATALOG)
        else:
            (tmp_path / catalog).write_bytes(CATALOG)
            (tmp_path / "t.sas7bdat.gz").write_bytes(gzip.compress(path.read_bytes()))
        expected = {"pain": ["high", "low", "mid"], "sex": ["male", "female", "male"]}
        assert read_table(tmp_path / name).to_dict("list") == expected

    def test_a_catalog_that_is_damaged_or_read_alone(self, write, tmp_path):
        (catalog := tmp_path / "t.sas7bcat").write_bytes(CATALOG[:500])
        with pytest.raises(DataError, match="catalog .*damaged"):
            read_table(write(CODES, "t.sas7bdat"))
        with pytest.raises(DataError, match="only value labels"):
            read_table(catalog)

    def test_a_transport_file_of_several_tables(self, read, write):
        first = write(TABLE, "a.xpt", table_name="A").read_bytes()
        second = write(CODES, "b.xpt", table_name="B").read_bytes()
        content = first + second[240:]  # without the second's three records about the file
        with pytest.raises(DataError, match="several tables: 'A', 'B'"):
            read(content, "t.xpt")
        assert_frame_equal(read(content, "t.xpt", sheet="A"), TABLE)
        assert_frame_equal(read(content, "t.xpt", sheet=2), CODES)

    def test_encoding(self, read, write):
        for name, options in [("t.dta", {"version": 10}), ("t.xpt", {})]:
            content = write(pd.DataFrame({"g": ["l#ky"]}), name, **options).read_bytes()
            content = content.replace(b"l#ky", b"l\xe8ky")
            assert read(content, name, encoding="cp1250")["g"][0] == "lčky"
            assert read(content, name, encoding="latin-1")["g"][0] == "lèky"
        with pytest.raises(DataError, match="--encoding"):
            read(content, "t.xpt")

    def test_options_of_text_do_not_apply(self, write):
        with pytest.raises(ArgumentError, match="--sep.* Stata"):
            read_table(write(TABLE, "t.dta"), sep=";")


@pytest.mark.usefixtures("in_process")
class TestRefusals:
    @pytest.mark.parametrize("suffix", WRITERS)
    def test_a_file_cut_short_is_never_a_shorter_table(self, read, write, suffix):
        content = write(TABLE, f"t.{suffix}").read_bytes()
        for length in range(len(content) - 85, 0, -(len(content) // 60)):
            with pytest.raises(DataError, match="damaged"):
                read(content[:length], f"t.{suffix}")

    def test_a_transport_file_cut_between_records(self, read, write):
        with pytest.raises(DataError, match="cut short"):
            read(write(TABLE.assign(Y=1.0), "t.xpt").read_bytes()[:-80], "t.xpt")

    def test_stata_labels_cut_off(self, read, write):
        labels = {"variable_value_labels": {"pain": PAIN}}
        with pytest.raises(DataError, match="cut short"):
            read(write(CODES, "t.dta", **labels).read_bytes()[:-60], "t.dta")
        with pytest.warns(DataWarning, match="lacks the value labels .*'pain'"):
            read(write(CODES, "t.dta", version=10, **labels).read_bytes()[:-5], "t.dta")

    @pytest.mark.parametrize("suffix", WRITERS)
    def test_too_many_cells(self, write, monkeypatch, suffix):
        monkeypatch.setattr(limits, "MAX_CELLS", TABLE.size)
        path = write(TABLE, f"t.{suffix}")
        assert len(read_table(path)) == len(TABLE)
        monkeypatch.setattr(limits, "MAX_CELLS", TABLE.size - 1)
        with pytest.raises(DataError, match="limit"):
            read_table(path)

    def test_the_limit_is_on_the_unpacked_size(self, write, monkeypatch):
        monkeypatch.setattr(limits, "MAX_BYTES", 5_000)
        with pytest.raises(DataError, match="80,000 bytes when unpacked"):
            read_table(write(pd.DataFrame({"x": np.ones(10_000)}), "t.zsav"))

    def test_no_rows(self, write):
        with pytest.raises(DataError, match="no rows"):
            read_table(write(CODES[:0], "t.dta"))

    def test_a_name_twice(self, read, write):
        content = write(CODES.assign(pbin=1.0), "t.dta").read_bytes()
        with pytest.raises(DataError, match="'pain' is duplicated"):
            read(content.replace(b"pbin", b"pain"), "t.dta")
