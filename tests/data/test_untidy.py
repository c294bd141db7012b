"""Untidy logs, histories and lookups. These tests only read, so that there can be many."""

import csv
import io
import logging
import random
from collections import Counter
from datetime import date, time, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from lightrec import LightrecError, LightrecWarning
from lightrec.data import Ids
from lightrec.data.io import frames
from lightrec.data.io.folders import would_read
from lightrec.data.io.history import read_history
from lightrec.data.io.lookups import ID, read_lookup, read_titles
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import Columns
from lightrec.data.io.strays import tidy_ids

pytestmark = pytest.mark.filterwarnings("error::lightrec.LightrecWarning")

KNOWN, LAYOUT = Ids(["101", "102"]), {"encoding": None}
NOON = "2024-03-01 12:00:00"


def saved(content):
    """Text as a file, a list of texts as a folder, and anything else as it is."""
    if isinstance(content, str):
        Path("file").write_bytes(content.encode())
        return Path("file")
    if isinstance(content, list):
        Path("days").mkdir()
        for day, text in enumerate(content):
            Path("days", str(day)).write_bytes(text.encode())
        return Path("days")
    return content


def sheet(*rows):
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        cells = book.add_worksheet()
        for place, row in enumerate(rows):
            cells.write_row(place, 0, row)
    return Path("book.xlsx")


def events(content, time_format=None, item_separator=None, **columns):
    reading = Reading(
        "table", Columns(**columns), time_format, None, None, needs_times=False, item_separator=item_separator
    )
    return reading.read({"train": saved(content)})[0]["train"]


def pairs(content, **columns):
    return events(content, **columns).select("user", "item").rows()


def times(read):
    return read["time"].cast(pl.Datetime("us")).dt.to_string("%F %T%.f").to_list()


def lookup(content):
    return read_lookup(saved(content), "item", KNOWN, LAYOUT)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('user|item\na|"heroes\nb|x\nc|mix 12"\n', ['"heroes', "x", 'mix 12"']),
        ('user::item\na::"Great Performances" Cats\n', ['"Great Performances" Cats']),
        ("user\titem\na\tAC\\\\DC\nb\tx\\ty\n", ["AC\\DC", "x\ty"]),
        ('user,item\n"a","it\\\'s"\n', ["it's"]),
        ('user\titem\tjson\na\tCORP\\ann\t{"a": "\\""}\n', ["CORP\\ann"]),
        ('user,"unit\nprice",item\na,1,x\n', ["x"]),
        ('user,item,note\na,x,"one, two, three\nfor 1,000"\n', ["x"]),
        ('user,item\na,x\n\ufeff"User","ITEM"\nb,y\n', ["x", "y"]),
    ],
)
def test_cells_are_read_as_they_are_meant(content, expected):
    assert events(content)["item"].to_list() == expected


def test_a_quote_may_open_a_file_without_a_header():
    assert pairs('"heroes\ta\nx\tb\nmix 12"\tc\n', user=1, item=0) == [("a", '"heroes'), ("b", "x"), ("c", 'mix 12"')]


@pytest.mark.parametrize("seed", range(8))
def test_unquoted_exports_and_dumps_are_read_back(seed):
    chance = random.Random(seed)
    separator, is_dump = chance.choice(["\t", "|"]), seed % 2
    letters = 'ab ,"' + f"\\\n{separator}" * is_dump
    wanted = [chance.choice('x"') + "".join(chance.choices(letters, k=5)) + chance.choice('y"') for _ in range(40)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONE, quotechar=None, escapechar="\\")
    writer.writerows([("user", "item"), *(("a", item) for item in wanted)])
    assert events(text.getvalue(), item_separator=False)["item"].to_list() == wanted


def test_a_doubt_gets_a_warning():
    with pytest.warns(LightrecWarning, match="the times are 'date' alone"):
        events("user,item,date,time\na,x,2024-03-01,0.5\n")


@pytest.mark.filterwarnings("ignore::lightrec.errors.LightrecWarning")
@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ('user,item,reviewTime\na,x,"03 13, 2024"\n', {}),
        ("user,item,created\na,x,2024-03-13\na,y,2024-03-02\na,z,?\n", {}),
        ("1,2,2024-03-13\n3,4,2024-03-02\n", {"user": 0, "item": 1}),
    ],
)
def test_the_only_date_column_is_the_time(content, columns):
    assert events(content, **columns)["time"].max() == 1710288000 * 10**6


@pytest.mark.parametrize(
    ("header", "cells", "time_format"),
    [
        *(("time", cell, None) for cell in ["20240301120000.0", "2024030112", "20240301 12:00", "2024.03.01 12:00"]),
        ("time", "Mar 1, 2024, 12:00 PM", None),
        ("time", "2024-03-01 12:00:00 GMT", None),
        ("time", "01/03/2024 12:00", "%d/%m/%Y"),
        ("time", "2024-03-01 13:00 +0100 CET", "%Y-%m-%d %H:%M %z %Z"),
        ("date;time", "01/03/2024;12:00", "%d/%m/%Y"),
        ("date;time", "20240301;120000", None),
        ("date;time", "2024-03-01T00:00:00;13:00:00+01:00", None),
        ("date;time;;", "2024-03-01;1200;;", None),
        ("date;Time of day", "2024-03-01;12:00", None),
        ("note;date;time", '"two\nlines";2024-03-01;12:00', None),
        ("price;price;purchased_at", "1;1;2024-03-01 12:00", None),
        ("Datum", "45352,5", "spreadsheet"),
    ],
)
def test_noon_on_the_first_of_march(header, cells, time_format):
    assert times(events(f"user;item;{header}\na;x;{cells}\n", time_format)) == [NOON]


def test_a_date_and_its_clock_in_a_sheet_a_frame_and_joined_files():
    header, day = ["user", "item", "date", "time"], date(2024, 3, 1)
    assert times(events(sheet(header, ["a", "x", day, time(12)]))) == [NOON]
    assert times(events(pd.DataFrame([["a", "x", day, timedelta(hours=12)]], columns=header))) == [NOON]
    assert times(events(f"user,item,note,date,time\na,x,{'n' * 1_100_000},2024-03-01,12:00\n" * 2)) == [NOON] * 2


def test_pythons_fraction_of_a_second():
    assert times(events(f"user,item,time\na,x,{NOON}.250\n", "%Y-%m-%d %H:%M:%S.%f")) == [f"{NOON}.250"]


def test_a_word_for_no_time_is_a_blank():
    assert times(events(f"user,item,purchased_at\na,x,NULL\na,y,{NOON}\n")) == [NOON] * 2


def test_a_history_has_times_of_an_unusual_name_too():
    layout = {"format": "table", "user_column": "user", "item_column": "item", "time_column": "date"}
    layout |= dict.fromkeys(["encoding", "separator", "min_weight"])
    assert times(read_history(saved(f"user,item,purchased_at\na,x,{NOON}\n"), layout)) == [NOON]


@pytest.mark.parametrize(
    ("content", "time_format", "message"),
    [
        ("user,item,time\na,x,20240301120000\na,y,20241301120000\n", None, "line 3: '20241301120000' is not a date"),
        ("user,item,time\na,x,2024-03-01 12:00 GMT+2\n", "%Y-%m-%d %H:%M %Z", "has a name"),
        ("user,item,time\na,x,01/02/24\n", "%d/%m/%Y", "is not a time in the format"),
        ("user,item\na,x\nitem,user\ny,b\n", None, "line 3: a header with the columns in another order"),
        ('"user"\t"item"\n"a"\t"12" vinyl"\n', None, "line 2: a quote that does not enclose a cell"),
        (["\ufeff", "\r\n"], None, "is empty"),
        ('user,item,note\na,"heroes\nb,x\nc,mix 12",n\n', None, "line 2: quotes join lines"),
        ('user,item,note\n"a",x,"so\nb,y,n\nc,z,12"\n', None, "line 2: quotes join lines"),
        ("user,item\na,1\nb,1.23E+17\n", None, "line 3: a spreadsheet has rounded the id"),
        ("user,item,time\na,x,1.70929E+12\n", None, "rounded the time"),
        (pl.DataFrame({"user": "a", "item": "x", "time": pl.Series([45352.51], dtype=pl.Float32)}), None, "float32"),
    ],
)
def test_what_would_be_misread_is_refused(content, time_format, message):
    with pytest.raises(LightrecError, match=message):
        events(content, time_format)


def test_a_day_without_events_may_be_a_line_end_or_a_byte_order_mark():
    assert pairs(["\ufeff", "user,item\na,x\n", "\r\n"]) == [("a", "x")]


@pytest.mark.parametrize("top", ["V1,V2", "Column1,Column2", "Export 2024", "# from,to"])
def test_what_stands_above_columns_by_position_is_no_event(top):
    assert pairs(f"{top}\n1,2\n3,4\n", user=0, item=1) == [("1", "2"), ("3", "4")]


def test_a_first_row_that_may_be_a_header_is_shown(caplog):
    with caplog.at_level(logging.INFO, "lightrec"):
        assert len(pairs("who,what\na,x\nb,x\n", user=0, item=1)) == 3
    assert "start on line 1, with the user 'who'" in caplog.text


def test_a_row_that_equals_a_frames_column_numbers_is_an_event():
    assert pairs(pd.DataFrame([[0, 1], [2, 3]]), user=0, item=1) == [("0", "1"), ("2", "3")]


def test_only_a_frames_used_columns_are_converted_whole(monkeypatch):
    cells, convert = Counter(), frames._from_pandas
    monkeypatch.setattr(frames, "_from_pandas", lambda of: cells.update({of.name: len(of)}) or convert(of))
    events(pd.DataFrame({"user": "a", "item": range(5000), "note": "n"}))
    assert cells["note"] < 2000 and cells["user"] >= 5000


def test_rounded_ids_are_refused_in_any_role():
    with pytest.raises(LightrecError, match="stored as a number"):
        events(sheet(["user", "item", "visit"], [None, "x", 10**18 + 1]), session="visit")
    with pytest.raises(LightrecError, match="item holds floats"):
        lookup(pl.DataFrame({"item": [1e18]}))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\ufeff101\n\ufeff102\n", ["101", "102"]),
        ("999\n101\n102,Tea\n", ["999", "101", "102"]),
        ("Artikel\n101\n", ["101"]),
        (",0\n0,101\n1,102\n", ["101", "102"]),
        ("0,1,item\n0.5,0.2,101\n", ["101"]),
        ("id,sku\n1,101\n2,102\n", ["101", "102"]),
        ("999,Dune,Book\n101,Emma,Book\n", ["999", "101"]),
        ("item,title\n101,a\nitem,title\n102,b\n", ["101", "102"]),
        (pd.DataFrame({"title": ["a"]}, pd.Index([101], name="item")), ["101"]),
        (pl.DataFrame({"code": [101], "length": [timedelta(1)]}), ["101"]),
    ],
)
def test_a_lookups_ids(content, expected):
    assert lookup(content)[ID].to_list() == expected


@pytest.mark.parametrize(
    "content",
    [
        "Product\nitem,title\n101,a\n102,b\n",
        "Our range,\n,\nNr,Bezeichnung\n101,a\n102,b\n",
        "My list\n\n101,a\n102,b\n",
        "price,title,item\n5,a,101\n6,b,102\n",
        ["item,Product Name\n101,a\n", "product_name,ITEM\nb,102\n"],
    ],
)
def test_titles(content):
    assert read_titles(saved(content), KNOWN, LAYOUT).rows() == [("101", "a"), ("102", "b")]


def test_a_folders_columns_that_differ_in_one_file_stay_apart():
    table = lookup(["item,Price $,Price €\n101,1,2\n", "item,Price €,Price $\n102,4,3\n"])
    assert table.select("Price $", "Price €").rows() == [("1", "2"), ("3", "4")]


def test_a_lookups_ids_are_spelt_as_the_logs_are():
    assert lookup("item,title\n101,a\n102.0,b\nNULL,c\n103.0,d\n")[ID].to_list() == ["101", "102", "103"]
    with pytest.raises(LightrecError, match="has '0102', but the log has '102'"):
        lookup("item,title\n101,a\n0102,b\n")


def test_json_keys_may_differ_in_case():
    records = '{"item": 101, "title": "Mug"}\n{"Item": "102", "Title": "Pan"}\n'
    assert read_titles(saved(records), KNOWN, LAYOUT).rows() == [("101", "Mug"), ("102", "Pan")]


def test_a_title_without_a_letter_loses_a_tie():
    titles = "item,title\n101,?\n101,Spade\n102,?\n102,?\n102,Hoe\n"
    assert read_titles(saved(titles), KNOWN, LAYOUT).rows() == [("101", "Spade"), ("102", "?")]


@pytest.mark.parametrize(
    ("path", "file", "is_read"),
    [
        ("days", "days/new.csv", True),
        ("days", "days/.out/new.csv", False),
        ("days", "new.csv", False),
        ("days/**/*.csv", "days/new.csv", True),
        ("days/**/*.csv", "days/a/b/new.csv", True),
        ("days/../days/*.csv", "days/new.csv", True),
        ("days/*.csv", "days/new.xlsx", False),
        ("days/*.csv", "days/a/b/new.csv", False),
    ],
)
def test_whether_a_new_file_would_join_a_log(path, file, is_read):
    for folder in ("days/a/b", "days/.out"):
        Path(folder).mkdir(parents=True)
    assert would_read(Path(path), Path(file)) == is_read


def test_a_network_path_makes_no_dump_of_a_csv_file():
    assert events("user,item,share\nCORP\\tom,x,\\\\nas\n")["user"].to_list() == ["CORP\\tom"]


def test_an_order_is_not_given_up_for_another_date():
    with pytest.warns(LightrecWarning, match="times are 'time' alone"):
        read = events("user,item,time,account_date\na,x,2,2020-01-01\na,y,1,2020-01-01\n")
    assert read["time"].n_unique() == 2


def test_odd_ids_above_numbers_are_no_header():
    assert len(events("A7,85123A\n12,34\n13,35\n", user=0, item=1)) == 3


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("17850.0 17850 12.00", "17850 17850 12"),
        ("1.0 1.5 2.0 2", "1.0 1.5 2.0 2"),
        ("1 NULL 2 (not_set) NA -1 nan #N/A", "1 2"),
        ("u1 undefined u2", "u1 u2"),
        ("US DE FR NA NULL", "US DE FR NA"),
        ("Up Heat Unknown Missing", "Up Heat Unknown Missing"),
    ],
)
def test_the_rest_of_a_column_tells_what_an_id_is(given, expected):
    assert tidy_ids(pl.Series(given.split(), dtype=pl.Categorical)).drop_nulls().to_list() == expected.split()


def test_a_placeholder_for_a_user_is_a_guest():
    assert pairs("user,item,visit\n1,x,5\n(not set),y,6.0\n", session="visit") == [("1", "x"), ("session:6", "y")]


@pytest.mark.parametrize(
    "stray", ["2099-01-01", "9999-12-31", "2042-03-01", "2025-03-01", "1970-01-01", "1900-01-01", "0001-01-01", "NULL"]
)
def test_a_stray_date_is_neither_the_first_nor_the_last(stray):
    days = [str(date(2024, 3, 1 + row % 30)) for row in range(120)]
    frame = pl.DataFrame({"user": "a", "item": "x", "sold_at": [stray, *days]})
    read = Reading("table", Columns(), None, None, None).read({"train": frame})[0]["train"]
    assert [time[:10] for time in times(read)] == ["2024-03-01", *days]


def test_a_second_season_and_mere_order_are_no_strays():
    days = [str(date(2024, month, 1 + row % 28)) for month, rows in ((1, 200), (11, 9)) for row in range(rows)]
    assert times(events(pl.DataFrame({"user": "a", "item": "x", "date": days})))[-1] == "2024-11-09 00:00:00"
    steps = [0, *range(100), 10**6]
    assert (events(pl.DataFrame({"user": "a", "item": "x", "time": steps}))["time"] // 10**6).to_list() == steps


def test_every_sheet_is_read_or_counted():
    sheets = [[("user", "item"), "ax"], [], [("Item", "User", "Note"), "yb"], [("total", "of"), "2a"]]
    with xlsxwriter.Workbook("book.xlsx") as book:
        for rows in sheets:
            cells = book.add_worksheet()
            for place, row in enumerate(rows):
                cells.write_row(place, 0, row)
    with pytest.warns(LightrecWarning, match="'Sheet4' has other columns than the first sheet: 2 rows left out"):
        assert pairs(Path("book.xlsx")) == [("a", "x"), ("b", "y")]


def test_every_file_of_a_folder_is_read_or_counted(caplog):
    Path("days").mkdir()
    for name in ("license_sales.csv", "_2024.csv", "LICENSE", "README.md", "_SUCCESS", ".hidden"):
        Path("days", name).write_text(f"user,item\na,{name}\n")
    with caplog.at_level(logging.INFO, "lightrec"):
        assert pairs(Path("days")) == [("a", "_2024.csv"), ("a", "license_sales.csv")]
    assert "4 files left out" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        'user,item,note\na,x,"so\nb,y,n\n',
        'user,item,note\na,x,"so\nb,y,12"\n',
        'user,item,"note\na,x,n\nb,y,12"\n',
        'user,item,note\na,x,"one\ntwo, three, four"\nb,y,n\n',
        '{"user_id": "a", "item id": "x"}\n{"userId": "b", "ItemID": "y"}\n',
    ],
)
def test_no_row_is_lost_or_made_up(content):
    assert pairs(content) == [("a", "x"), ("b", "y")]
