import datetime
import decimal
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal

from stanreg._errors import ArgumentError, DataError
from stanreg._tables import limits
from stanreg._tables.read import read_table

ROWS = [["g", "x", "ok"], ["a", 1.234, True], ["b", "n/a", False], ["c", 2, True]]
TABLE = pd.DataFrame({"g": list("abc"), "x": [1.234, np.nan, 2], "ok": [True, False, True]})


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["A title"], ["Year", 2024], [], *ROWS[:2], [], *ROWS[2:]],
        [[], *([None, None, *row] for row in ROWS)],
        [[" g", "x\xa0", "ok"], ["a ", 1.234, "TRUE"], ["b", None, False], ["c", "2,0", True]],
    ],
)
def test_workbook(read, rows):
    assert_frame_equal(read(workbook(data=rows, hidden=ROWS), "t.XLSX"), TABLE, check_exact=True)


def test_workbook_dates_and_stray_words_are_text(read):
    rows = [["day", "x"], *([datetime.date(2024, 1, 31), x] for x in (0.5, "low", 2))]
    frame = read(workbook(data=rows), "t.xlsx")
    assert frame.to_dict("list") == {"day": ["2024-01-31"] * 3, "x": ["0.5", "low", "2"]}


def test_sheets(read):
    book = workbook(old=[["y"], [1]], new=ROWS)
    with pytest.raises(DataError, match="'old', 'new'.*--sheet"):
        read(book, "t.xlsx")
    with pytest.raises(DataError, match="Did you mean 'new'"):
        read(book, "t.xlsx", sheet="New")
    with pytest.raises(DataError, match="empty"):
        read(book, "t.xlsx", sheet=1)
    for sheet in ("new", 3, "3"):
        assert_frame_equal(read(book, "t.xlsx", sheet=sheet), TABLE)


def test_a_sheet_of_notes_is_passed_over(read):
    assert_frame_equal(read(workbook(notes=[["About"], ["A trial"]], data=ROWS), "t.xlsx"), TABLE)


def test_workbook_total(read):
    with pytest.raises(DataError, match=r"line 5 \('Total'\)"):
        read(workbook(data=[*ROWS, ["Total", 3.234]]), "t.xlsx")


def test_lines_of_notes_under_a_sheet(read):
    notes = [[], ["Notes"], ["x is in metres", "or feet"], ["Checked", 2024]]
    with pytest.raises(DataError, match=r"line 6 \('Notes'\)"):
        read(workbook(data=[*ROWS, *notes]), "t.xlsx")


def with_formulas(stored):
    """A workbook whose column y holds formulas, with these values stored beside them."""
    source = zipfile.ZipFile(io.BytesIO(workbook(data=[["x", "y"], [1, "=A2*2"], [4, "=A3*2"]])))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in source.namelist():
            text = source.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            for value in stored:
                text = text.replace("</f><v></v>", f"</f><v>{value}</v>", 1)
            target.writestr(name, text)
    return file.getvalue()


@pytest.mark.parametrize(("stored", "cell"), [([], "B2"), ([2], "B3"), ([0, 0], "B2")])
def test_formulas_that_were_never_calculated(read, stored, cell):
    with pytest.raises(DataError, match=f"formula in cell {cell} has no stored value"):
        read(with_formulas(stored), "t.xlsx")


def test_formulas_with_stored_values(read):
    assert read(with_formulas([0, 8]), "t.xlsx")["y"].tolist() == [0, 8]


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [[], [None, "g", "y"], [None, "a", 1], [None, None, 5], [None, None, 2]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(file)
    assert read(file.getvalue(), "t.xlsx")["g"].fillna("gap").tolist() == ["a", "a", "gap"]


def open_document(*rows):
    """An OpenDocument workbook. A cell is a word, or its XML."""
    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = ("".join(x if "<" in x else word.format(x) for x in row) for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def test_open_document_merges_and_formulas(read):
    merged = (
        '<table:table-cell table:number-rows-spanned="2" office:value-type="string">'
        "<text:p>a</text:p></table:table-cell>"
    )
    rows = [["y", "g"], ["1", merged], ["5", "<table:covered-table-cell/>"]]
    assert read(open_document(*rows), "t.ods").to_dict("list") == {"y": [1, 5], "g": ["a", "a"]}
    with pytest.raises(DataError, match="formula in line 4, column 2 has no stored value"):
        read(open_document(*rows, ["2", '<table:table-cell table:formula="of:=1+1"/>']), "t.ods")


def test_parquet(read):
    assert_frame_equal(read(TABLE.set_axis([7, 3, 9]).to_parquet(), "t.Parquet"), TABLE)
    assert_frame_equal(read(TABLE.set_index("g").to_parquet(), "t.parquet"), TABLE)
    money = pd.DataFrame({" x": [decimal.Decimal("1.25"), None]})
    assert_frame_equal(read(money.to_parquet(), "t.parquet"), pd.DataFrame({"x": [1.25, np.nan]}))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.xls", "t.ods", "t.parquet"])
def test_unreadable_files(read, tmp_path, name):
    with pytest.raises(DataError, match="no such file"):
        read_table(tmp_path / name)
    with pytest.raises(DataError, match="empty"):
        read(b"", name)
    for junk in (np.random.default_rng(1).bytes(4000), workbook(data=ROWS)[:900]):
        with pytest.raises(DataError, match="not text|damaged"):
            read(junk, name)


def test_damaged_parquet_metadata(read):
    table, file = pa.table({"x": [1.5]}).replace_schema_metadata({"pandas": "{"}), io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    with pytest.raises(DataError, match="damaged"):
        read(file.getvalue(), "t.parquet")


def test_folder(tmp_path):
    with pytest.raises(DataError, match="folder"):
        read_table(tmp_path)


def test_wrong_encoding(read):
    with pytest.raises(DataError, match="--encoding"):
        read("x,y\né,1\n".encode("cp1252"), encoding="utf-8")


def test_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(DataError, match="9 cells, and the limit is 5"):
        read(TABLE.to_parquet(), "t.parquet")
    monkeypatch.setattr(limits, "MAX_BYTES", 5)
    with pytest.raises(DataError, match="8 bytes, and the limit is 5"):
        read("x,y\n1,2\n")


@pytest.mark.parametrize(
    "options",
    [{"sep": ";;"}, {"decimal": ";"}, {"encoding": "elvish"}, {"header_row": 0}, {"sheet": "a"}],
)
def test_bad_options(read, options):
    with pytest.raises(ArgumentError, match="--" + next(iter(options)).replace("_", "-")):
        read("x,y\n1,2\n", **options)
