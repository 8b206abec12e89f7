import bz2
import contextlib
import gzip
import io
import lzma
import tarfile
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from stanreg._errors import ArgumentError, DataError
from stanreg._tables import limits

TEXT = "dose;arm\n0,5;é\n1,25;b\n".encode("cp1252")
TABLE = pd.DataFrame({"dose": [0.5, 1.25], "arm": ["é", "b"]})
OTHER = b"y\n7\n"
LITTER = {"__MACOSX/d/._t.csv": b"\0\5", "d/.DS_Store": b"\0", "d/": b"", "d/~$t.xlsx": b"\0"}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda content: zipped({"t.csv": content}),
}


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("name", ["t.csv.{}", "t.{}", "T.2024.{}"])
def test_compressed_text(read, suffix, name):
    for spelt in (suffix, suffix.upper()):
        assert_frame_equal(read(PACKERS[suffix](TEXT), name.format(spelt)), TABLE)


def test_options_reach_the_text(read):
    assert read(gzip.compress(b"x\n1,234\n"), "t.gz", sep=";", decimal=",")["x"][0] == 1.234
    with pytest.raises(ArgumentError, match="--sheet"):
        read(gzip.compress(TEXT), "t.gz", sheet="a")


def test_other_formats_may_be_packed(read):
    parquet = TABLE.to_parquet()
    assert_frame_equal(read(gzip.compress(parquet), "t.parquet.gz"), TABLE)
    assert_frame_equal(read(zipped({"t.PARQUET.xz": lzma.compress(parquet)}), "t.zip"), TABLE)


@pytest.mark.parametrize("name", ["d/t.csv", "d/T.TXT", "d/trial", "../../t.csv", "/t.csv"])
def test_the_only_table_of_an_archive(read, name):
    members = LITTER | {"README.txt": b"About", "LICENSE": b"Free", "paper.pdf": b"%", name: TEXT}
    assert_frame_equal(read(zipped(members), "t.zip"), TABLE)


def test_files_of_metadata_are_passed_over(read):
    notes = {"Metadata_Country_API_POP.csv": OTHER, "pop_metadata.csv": OTHER}
    assert_frame_equal(read(zipped(notes | {"API_POP.csv": TEXT}), "t.zip"), TABLE)
    assert read(zipped({"sample_metadata.csv": OTHER}), "t.zip")["y"].tolist() == [7]


def test_several_tables(read):
    archive = zipped(LITTER | {"d/old.csv": OTHER, "d/new.txt": TEXT, "d/raw.out": TEXT})
    with pytest.raises(DataError, match="tables: 'd/old.csv', 'd/new.txt'. .*--sheet"):
        read(archive, "t.zip")
    with pytest.raises(DataError, match="Did you mean 'd/new.txt'"):
        read(archive, "t.zip", sheet="d/New.txt")
    for sheet in ("d/new.txt", "new.txt", 2, "2", "d/raw.out"):
        assert_frame_equal(read(archive, "t.zip", sheet=sheet), TABLE)


def test_a_sheet_of_a_workbook_in_an_archive(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, value in [("a", 1), ("b", 2)]:
        sheet = book.create_sheet(name)
        sheet.append(["x"])
        sheet.append([value])
    book.save(file)
    assert read(zipped({"t.xlsx": file.getvalue()}), "t.zip", sheet="b")["x"][0] == 2
    archive = zipped({"d/t.xlsx": file.getvalue(), "t.csv": TEXT})
    assert read(archive, "t.zip", sheet="d/t.xlsx/b")["x"][0] == 2
    with pytest.raises(DataError, match='"d/t.xlsx/NAME"'):
        read(archive, "t.zip", sheet="b")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (LITTER, "holds no files"),
        ({"inner.zip": zipped({"t.csv": TEXT})}, "'inner.zip'.* named like a table"),
        ({"t.csv": b""}, "empty"),
    ],
)
def test_an_archive_without_a_table(read, members, cause):
    with pytest.raises(DataError, match=cause):
        read(zipped(members), "t.zip")


def test_a_password(read):
    archive = bytearray(zipped({"t.csv": TEXT}))
    archive[archive.index(b"PK\1\2") + 8] |= 1  # the flag of an encrypted member
    with pytest.raises(DataError, match="password.*Unpack it first"):
        read(bytes(archive), "t.zip")


@pytest.mark.parametrize("name", ["t.tar.gz", "t.tgz", "t.7z"])
def test_other_archives(read, name):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("t.csv")).size = len(TEXT)
        archive.addfile(entry, io.BytesIO(TEXT))
    with pytest.raises(DataError, match="Unpack it first"):
        read(file.getvalue(), name)


@pytest.mark.parametrize("suffix", PACKERS)
def test_damage_never_gives_another_table(read, suffix):
    packed = PACKERS[suffix](TEXT)
    for position in range(1, len(packed)):
        with pytest.raises(DataError, match="cut short"):
            read(packed[:position], f"t.{suffix}")
        changed = bytearray(packed)
        changed[position] ^= 0x55
        with contextlib.suppress(DataError):
            assert_frame_equal(read(bytes(changed), f"t.{suffix}"), TABLE)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_streams_in_series(read, suffix):
    later = np.random.default_rng(0).integers(10**9, size=50_000).tolist()
    first, second = PACKERS[suffix](b"x\n1\n"), PACKERS[suffix]("\n".join(map(str, later)).encode())
    assert read(first + second, f"t.{suffix}")["x"].tolist() == [1, *later]
    with pytest.raises(DataError, match="damaged"):
        read(first + b"\1" + second[1:], f"t.{suffix}")


@pytest.mark.parametrize("suffix", PACKERS)
def test_the_limit_is_on_the_unpacked_size(read, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    assert len(read(PACKERS[suffix](b"x\n" + b"1\n" * 4_999), f"t.{suffix}")) == 4_999
    with pytest.raises(DataError, match="unpack.*10,000"):
        read(PACKERS[suffix](b"x\n" + b"1\n" * 5_000), f"t.{suffix}")


def test_a_tiny_file_that_swells_is_stopped_early(read, monkeypatch):
    packed = bz2.compress(b"x\n" + b"1\n" * 50_000)
    assert len(read(packed, "t.bz2")) == 50_000
    monkeypatch.setattr(limits, "MAX_BYTES_OF_ANY_SWELLING", 10_000)
    with pytest.raises(DataError, match="1,000 times its size"):
        read(packed, "t.bz2")
