import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from stanreg._errors import DataError, DataWarning
from stanreg._tables import limits

CLEAN = "city,price,n,ok\nZürich,1234.5,3,true\nMálaga,-0.25,14,false\nOslo,,5,true\n"
TABLE = pd.DataFrame(
    {
        "city": ["Zürich", "Málaga", "Oslo"],
        "price": [1234.5, -0.25, np.nan],
        "n": [3, 14, 5],
        "ok": [True, False, True],
    }
)
EURO = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",,", ",NA,").replace(",", " ")
LINES = CLEAN.splitlines()


def prefixed(*cells):
    return "".join(f"{cell}{line}\n" for cell, line in zip(cells, LINES, strict=True))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "tabs and spaces": SPACED.replace(" ", "\t", 6),
    "a space in a header of tabs": SPACED.replace(" ", "\t").replace("n\tok", "n ok"),
    "a header of spaces": SPACED.replace(" ", "\t").replace("\t", " ", 3),
    "aligned with tabs": SPACED.replace(" ", "\t").replace("Oslo", "Oslo\t"),
    "titles above spaces": "Prices in three of our shops\nSpring of 2024\n" + SPACED,
    "short titles above spaces": "Shop price list\nSpring\n\n" + SPACED,
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [LINES[0], ":--,--:,--:,---", *LINES[1:]]
    ),
    "no units": CLEAN.replace("ok\n", "ok\n,-,-,\n"),
    "notes as wide as the table": "Prices\n\nCITY,in three,of our,shops\n\nSpring\n" + CLEAN,
    "wide notes, and an empty line": "Source,a shop,Checked,by us\n\n" + CLEAN,
    "a survey's wording": CLEAN.replace(
        "ok\n", "ok\nCity,What did you pay?,How many?,Was it ok?\n"
    ),
    "a survey's wording and ids": CLEAN.replace(
        "ok\n", "ok\nWhere,Paid,Count,Fine\n" + ",".join(['"{""ImportId"":""Q""}"'] * 4) + "\n"
    ),
    "a survey's kinds of answer": CLEAN.replace("ok\n", "ok\n,Open-Ended Response,,Response\n"),
    "a separator after one row": CLEAN.replace("false\n", "false,\n"),
    "printed by pandas": TABLE.to_string(),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "minus last": EURO.replace("-0,25", "0,25-"),
    "full-width digits": CLEAN.replace("1234.5", "１２３４．５").replace("14", "１４"),
    "decimal commas": EURO,
    "spaces and decimal commas": EURO.replace(";;", ";NA;").replace(";", " "),
    "sep line": "\ufeffsep=;\n" + EURO,
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EURO.replace("1234", "1.234"),
    "thousands spaces": EURO.replace("1234", "1\u202f234"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "minus sign": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": EURO.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Prices, spring\nSource: a shop, a market\n\n" + EURO,
    "padded title": "Prices,,,\nYear,2024,,\n,,,\n" + CLEAN,
    "title of two lines": '"Prices\nin spring"\n' + CLEAN,
    "comments": "# city, price, count, flag\n# made by hand\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "blank rows": CLEAN.replace("\n", "\n  \n"),
    "empty columns": prefixed(",,", ",,", ",,", ",,"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in the header": CLEAN.replace("ok\n", "ok,\n"),
    "trailing in the rows": CLEAN.replace("e\n", "e,\n"),
    "padding": CLEAN.replace(",", "\xa0 , "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "padded quotes": "\n".join('"' + line.replace(",", '" , "') + '"' for line in LINES),
    "booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "pandas index": prefixed(",", "0,", "4,", "2,"),
    "pandas index twice": prefixed("Unnamed: 0,", "0,", "1,", "2,"),
    "R write.csv": prefixed('"",', '"1",', '"2",', '"3",'),
    "R write.table": prefixed("", '"1",', '"2",', '"3",'),
} | {
    f"gap as {mark}": CLEAN.replace(",,", f",{mark},")
    for mark in ["NA", "n/a", "NaN", "NULL", "#N/A", ".", "-", "?", ":", "None", "#DIV/0!"]
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, way):
    assert_frame_equal(read(SAVED[way], "TABLE.CSV"), TABLE, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1.234;1\n2.500;2\n", r"'1.234' on line 2 .*--decimal ,"),
        ('x,y\n1,7\n"1,234",1\n', r"'1,234' on line 3 .*--decimal ,"),
        ("x;y\n1.5;1\n2.5;2,5\n", r"'1.5' on line 2 .* '2,5' on line 3"),
        ('x,y\n1.234,"1,2"\n2.345,"2,3"\n', "'1.234' on line 2 implies a decimal point"),
        ("x;y\n" + "1,5;1\n" * 1500 + "2.5;1\n", "'2.5' on line 1502"),
        ("x,y,z\n1,2,3\n\n4,5\n6,7,8\n", r"line 4 \('4', '5'\) has 2 cell"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 .* has 3 cell"),
        ("x,y\n1,2,5\n1,3,5\n", "fewer cells than line 2"),
        ("1,2\n3,4\n", "line 1 .* looks like data.*--header-row 1"),
        ("a,1,2\nb,3,4\n", "line 1 .* looks like data"),
        ("x,y\nkg,cm\n1,2\n3,4\n", "line 1 and line 2 .*--header-row 2"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        (CLEAN + "Total,1234.25,22,\n", r"line 5 \('Total'\)"),
        (CLEAN + "Source: a shop,,,\n", r"line 5 \('Source: a shop'\)"),
        (CLEAN + "\nSource: a shop\n", r"line 6 \('Source: a shop'\)"),
        ("x,y\n1,2\n2,3\n3,5\n4,1\n10,11\n", "line 6 holds the totals"),
        ("x,y, x\n1,2,3\n", "duplicate column names: 'x'"),
        ("x,,z\n1,2,3\n4,5,6\n", "column 2 holds '2' on line 2"),
        ('x,y\n1,a\n2,"b\n3,c\n', "quote .* on line 3"),
        ('x,y\n1,"a\n2,b\n3,"c"\n', "quote .* on line 2"),
        ("x,y\n1,2,5\n2,3,5\n", "fewer cells than line 2"),
        ("who,y\nAnn,2,5\nBob,3,5\n", "fewer cells than line 2"),
        ("pop\tbirths\n1990\t500\t70\n1991\t520\t72\n", "fewer cells than line 2"),
        ("city\tpop births\nNew York\t500\t70\nOslo\t520\t72\n", "fewer cells than line 2"),
        ("x y z\n1 2 3\n4 5\n6 7 8 9\n1 2\n", "line 3 .* has 2 cell"),
        ("x,y,z\n1\n2,3\n4\n5\n", "line 2 .* has 1 cell"),
        ("g h\na u\nb v\n", "no separator .*line 2.*--sep space"),
        ("Dear all\nThe results of the trial are in the other file.\n", "no separator"),
        ("[trial]\ndose=1\npain=7\n", "no separator"),
        ('{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "JSON"),
        ('[\n {"x": 1},\n {"x": 3}\n]\n', "JSON"),
        ("<table>\n<tr><td>1</td></tr>\n</table>\n", "HTML"),
        ("g,y\n,kg\na,1\nb,2\n", "line 1 and line 2"),
        ("g,y\nlabel,(kg)\na,1\nb,2\n", "line 1 and line 2"),
        ("t,x,y\ns,1,1/s\n1,2,3\n4,5,6\n", "line 1 and line 2"),
        ("Pain trial\nx y\n1 2\n3 4\n", "line 1 and line 2"),
        (CLEAN + "Prices are in euros,,,\nDraft,,,\n", r"line 5 \('Prices are in euros'\)"),
        (CLEAN + ",,,\nNotes,,,\nYear,2024,,\n", r"line 6 \('Notes'\)"),
        ("g,y\na,1\nb,2\nSource:,a shop\n", r"line 4 \('Source:'\)"),
        ("g,y\nname,kg\na,1\nb,2\na,4\nb,3\n", "line 1 and line 2"),
        ("Pain trial\nSpring run\nx y\n1 2\n3 4\n", "line 1 and line 3.*--header-row 3"),
        ("x,y\n1,2\n3,4\n5,9\n\nu,v\n7,8\n", r"line 6 \('u'\)"),
        ("x:y\n1:2\n3:4\n", "no separator"),
        ("@relation a\n@data\n1,2\n3,4\n", "no separator"),
        ("x,y\n", "no rows"),
        ("\n  \n", "empty"),
    ],
    ids=lambda value: value[:24],
)
def test_ambiguous_files_are_refused(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1.234;1\n", {"decimal": "."}, {"x": [1.234], "y": [1]}),
        ("x;y\n1.234;1\n", {"decimal": ","}, {"x": [1234], "y": [1]}),
        ("x,y\n1.234,1\n", {}, {"x": [1.234], "y": [1]}),
        ("x;y\n1.234;0,5\n", {}, {"x": [1234], "y": [0.5]}),
        ("x:y\n1:2\n", {"sep": ":"}, {"x": [1], "y": [2]}),
        ("x\ty\n1\t2\n", {"sep": "tab"}, {"x": [1], "y": [2]}),
        ("a,b\n\n2019,2020\n1,2\n", {"header_row": 3}, {"2019": [1], "2020": [2]}),
        ("x,y\nŁódź,1\n".encode("cp1250"), {"encoding": "cp1250"}, {"x": ["Łódź"], "y": [1]}),
        ('\ufeff"x",y\n1,2\n', {"encoding": "utf-8"}, {"x": [1], "y": [2]}),
        ("net pay\n1,5\n2,25\n", {}, {"net pay": [1.5, 2.25]}),
        ("w, kg;h, m\n70,5;1,8\n", {}, {"w, kg": [70.5], "h, m": [1.8]}),
        ("x,tags\n1,a;b\n2,c;d\n", {}, {"x": [1, 2], "tags": ["a;b", "c;d"]}),
        ('x,y\n1,"a\n""b"""\n2,5" nail\n', {}, {"x": [1, 2], "y": ['a\n"b"', '5" nail']}),
        ("x;y\n1,5;1\nlow;2\n1.002,5;3\n", {}, {"x": ["1.5", "low", "1002.5"], "y": [1, 2, 3]}),
        ("code,y\n007,0\n7,0.5\n", {}, {"code": ["007", "7"], "y": [0, 0.5]}),
        ("id,y\n9007199254740993,1\n", {}, {"id": [9007199254740993], "y": [1]}),
        ("day;y\n31.01.2024;1,5\n", {}, {"day": ["31.01.2024"], "y": [1.5]}),
        ("year\tpop births\n1\t500\t70\n", {}, {"year": [1], "pop": [500], "births": [70]}),
        ("a\tb c\n1 2\t3\n4\t5 6\n", {}, {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
        ("the site\ty\nSite 1\t5\n", {}, {"the site": ["Site 1"], "y": [5]}),
        ("net pay   age\n   1200    30\n", {}, {"net pay": [1200], "age": [30]}),
        ("who      age\nAnn Lee   30\n", {}, {"who": ["Ann Lee"], "age": [30]}),
        ("net pay  city\n1200     New York\n", {}, {"net pay": [1200], "city": ["New York"]}),
        ("g h    y\na u  1.5\n", {}, {"g": ["a"], "h": ["u"], "y": [1.5]}),
        ('g y\n"a  b\tc" 1 \n', {}, {"g": ["a  b\tc"], "y": [1]}),
        ("a b,c d e\nAl Li,3 May 2020\n", {}, {"a b": ["Al Li"], "c d e": ["3 May 2020"]}),
        ("   net pay  age\n7     1200   30\n", {}, {"net pay": [1200], "age": [30]}),
        ("     x    y\n0  0.5 57.5\n", {}, {"x": [0.5], "y": [57.5]}),
        ("   g    y\n0  a 57.5\n", {}, {"g": ["a"], "y": [57.5]}),
        ('g h\n"1st class" u\n', {}, {"g": ["1st class"], "h": ["u"]}),
        ("g\n-\n+\n", {"levels": {"g": ["+", "-"]}}, {"g": ["-", "+"]}),
        ("site\nSite 1\nSite 2\n", {}, {"site": ["Site 1", "Site 2"]}),
        ("full name\nAnn Lee\n", {"sep": "tab"}, {"full name": ["Ann Lee"]}),
        ("g,y\na,low\nb,2\nc,3\n", {}, {"g": list("abc"), "y": ["low", "2", "3"]}),
        ('x,y\n1,"a\nsaid ""a"" ,""b"""\n', {}, {"x": [1], "y": ['a\nsaid "a" ,"b"']}),
        ('x,y\n1,5" ,\n2,"b" \n', {}, {"x": [1, 2], "y": ['5"', "b"]}),
        ("x,y\n1,2+\n2,2\n3,2-\n4,1\n", {}, {"x": [1, 2, 3, 4], "y": ["2+", "2", "2-", "1"]}),
        ("item\n1.1\n1.10\n", {}, {"item": ["1.1", "1.10"]}),
        ("item\n1E2\n10E1\n", {}, {"item": ["1E2", "10E1"]}),
        (f"id\n{10**19 + 1}\n{10**19 + 2}\n", {}, {"id": [f"{10**19 + 1}", f"{10**19 + 2}"]}),
        ("x\n1\n1.0\n.5\n0.5\n2.50\n", {}, {"x": [1, 1, 0.5, 0.5, 2.5]}),
        ("item\n1.2\n1.10\n", {"levels": {"item": []}}, {"item": ["1.2", "1.10"]}),
        ("dose\n0.50\n1.25\n", {"levels": {"dose": []}}, {"dose": [0.5, 1.25]}),
        ("item\n1.10\n1.3\n", {"levels": {"item": ["1.1", "1.10"]}}, {"item": ["1.10", "1.3"]}),
        ("item\n1,1\n1,10\n", {}, {"item": ["1.1", "1.10"]}),
        ("item\n1,10\n", {"levels": {"item": ["1.1", "1.10"]}}, {"item": ["1.10"]}),
        ("pain,y\nNone,1\nMild,2\n", {}, {"pain": ["None", "Mild"], "y": [1, 2]}),
    ],
)
def test_values(read, content, options, expected):
    assert_frame_equal(read(content, **options), pd.DataFrame(expected), check_exact=True)


@pytest.mark.grid
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Größe", "µg/m³", "€", "œuf", "Åre"])
def test_a_single_accent_late_in_the_file(read, encoding, word):
    for rows in (0, 60_000):
        text = "x,y\n" + "1,a\n" * rows + f"2,{word}\n"
        assert read(text.encode(encoding))["y"].iloc[-1] == word


@pytest.mark.parametrize("levels", [["EU", "NA", "AS"], ["K", "Na", "Ca"], ["+", "-", "++"]])
def test_a_mark_that_may_be_a_level_is_kept(read, levels):
    with pytest.warns(DataWarning, match="'g' is read as a category"):
        assert read("g,y\n" + "".join(f"{g},1\n" for g in levels))["g"].tolist() == levels


def test_gaps_among_words(read):
    assert read("g,y\nlow,1\nNA,2\n,3\n")["g"].isna().tolist() == [False, True, True]
    assert read("g,y\nTRUE,1\nNA,2\nfalse,3\n")["g"].tolist() == [True, pd.NA, False]
    with pytest.warns(DataWarning, match="'-' in column 'g' is read as missing"):
        assert read("g,y\nlow,-\n-,2\n")["g"].isna().tolist() == [False, True]


@pytest.mark.parametrize("cell", ["$1,200.50", "12%", "3.5 kg", "(0.5)"])
def test_numbers_with_units_stay_text(read, cell):
    with pytest.warns(DataWarning, match="'x' .* is read as text"):
        assert read(f"x\ty\n{cell}\t1\n")["x"].tolist() == [cell]


def test_what_follows_many_plain_rows(read):
    top = "x;y\n" + "0,5;1,5\nNA;NA\n" * 600
    assert read(top).isna().all(axis=1).tolist() == [False, True] * 600
    assert read(top + "\n;\n1.002,5;-\n")["x"].iloc[1200:].tolist() == [1002.5]
    assert read(top + "low;2\n")["x"].iloc[[0, -1]].tolist() == ["0.5", "low"]
    assert read("x;y\n" + "1.234;1\n" * 1200 + "1;0,5\n")["x"][0] == 1234


def test_row_labels_are_kept(read):
    with pytest.warns(DataWarning, match="read as 'row'"):
        frame = read('"mpg" "cyl"\n"Mazda RX4" 21.5 6\n"Valiant" 18.1 4\n')
    assert frame.to_dict("list") == {
        "row": ["Mazda RX4", "Valiant"],
        "mpg": [21.5, 18.1],
        "cyl": [6, 4],
    }


def test_a_long_cell(read, monkeypatch):
    text = f'x,y\n1,"{"a" * 140_000}"\n2,b\n'
    assert read(text)["y"].tolist() == ["a" * 140_000, "b"]
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1000)
    with pytest.raises(DataError, match="more than 1,000 bytes"):
        read(text)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["Łódź"]),
        ("cp1250", ["Plzeň", "České Budějovice", "Přerov"]),
        ("cp1250", ["mężczyzna", "kobieta"]),
        ("cp1252", ["Genève", "Liège"]),
        ("cp1252", ["Tromsø", "København"]),
        ("cp1252", ["naïve", "in £"]),
    ],
)
@pytest.mark.parametrize("times", [1, 20])
def test_the_code_page_of_a_language(read, encoding, words, times):
    text = "city,y\n" + "".join(f"{word},{k}.5\n" for k, word in enumerate(words * times))
    assert read(text.encode(encoding))["city"].tolist() == words * times


def test_lines_are_counted_through_cells_of_several(read):
    text = 'x,y\n1,"a\nb"\n\n2,"c\n\nd",\n3,e\n'
    assert read(text).to_dict("list") == {"x": [1, 2, 3], "y": ["a\nb", "c\n\nd", "e"]}
    with pytest.raises(DataError, match=r"line 9 \('4'\)"):
        read(text + "4\n5,f\n")


@pytest.mark.parametrize("years", [[2018, 2019, 2020], [2020, 2010, 2000]])
def test_a_column_for_each_year(read, years):
    names = ",".join(f'"{year}"' for year in years)
    text = (
        f'\ufeff"Source","An office",\n\n"Land",{names},\n"A b","5","7","9",\n"C d","1","","4",\n'
    )
    assert read(text).fillna(0).to_dict("split")["data"] == [["A b", 5, 7, 9], ["C d", 1, 0, 4]]
    assert list(read(text)) == ["Land", *map(str, years)]
    assert len(read(f"who,a,b,c\nAnn,{names}\nBob,1990,1950,1970\n")) == 2


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nResponse,Response\nStable,Response\nResponse,Stable\n",
        "a,b\nStable,Stable\nResponse,Response\nResponse,Stable\n",
        "treatment,who\nTreatment,Ann\nControl,Bob\nControl,Cy\n",
        "said,y\nWhy is it?,1\nfine,2\ngood,3\n",
    ],
)
def test_a_row_that_only_resembles_wording_stays(read, text):
    assert len(read(text)) == 3


def test_wording_that_may_be_data_takes_an_option(read):
    for top in (
        "V1,V2\nWho,Do you smoke?\n",
        "V1,V2\nStarted,Smokes\n",
        "V1,V2\nResponse,Response\n",
    ):
        text = top + "2024-03-01,no\n2024-03-02,yes\n"
        with pytest.raises(DataError, match="--data-row 3"):
            read(text)
        assert read(text, data_row=3)["V2"].tolist() == ["no", "yes"]
    with pytest.raises(DataError, match="--data-row"):
        read(text, data_row=1)


def test_a_list_among_numbers_does_not_set_the_decimal_mark(read):
    frame = read("x,source\n" + "0.5,4\n" * 20 + '1.5,"4,6"\n')
    assert frame.iloc[-1].tolist() == [1.5, "4,6"]


def test_the_frame_can_be_edited(read):
    frame = read("x,y\n1,0.5\n2,1.5\n")
    frame.loc[0, "x"], frame.loc[0, "y"] = 5, 2.5
    assert frame.to_dict("list") == {"x": [5, 2], "y": [2.5, 1.5]}


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_infinity=False),
            st.integers(-(2**63), 2**63 - 1),
            st.text('aé€1 ,;|\t"\n', max_size=8).map("x{}x".format),
            st.booleans(),
        ),
        max_size=12,
    ),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_round_trip(read, rows, marks, encoding, ending, quoting):
    # The first row settles the decimal mark, and the last cannot be taken for a total.
    table = pd.DataFrame([(0.5, 1, "a", True), *rows, (0.0, 0, "z", True)], columns=list("xngb"))
    spelt = table.assign(x=[repr(x).replace(".", marks[1]) for x in table["x"]])
    text = spelt.to_csv(index=False, sep=marks[0], lineterminator=ending, quoting=quoting)
    assert_frame_equal(read(text.encode(encoding)), table, check_exact=True)


@pytest.mark.filterwarnings("ignore::stanreg.DataWarning")
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([*'\n\n\n,,;|\t  ""#.-ax12', "NA", "1.10", "(3)", "---", "inf", "１"])
    ),
    st.sampled_from([None, None, ",", "space"]),
)
def test_any_text_is_a_table_or_a_refusal(read, pieces, sep):
    try:
        frame = read("".join(pieces), sep=sep)
    except DataError as error:
        assert str(error).startswith("Cannot read")
    else:
        assert len(frame) and all(frame.columns) and frame.columns.is_unique
