"""Files as databases, spreadsheets and pipes give them."""

import csv
import gzip
import io
import os
import random
import sys
import threading
import uuid
import zipfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from helpers import named_edges
from lightrec import InteractionData, LightrecError, LightrecWarning, load
from lightrec.data import Ids
from lightrec.data.io import dialect as dialects
from lightrec.data.io.lookups import ID, read_lookup, read_titles

LAYOUT = {"encoding": None}


def read(content, name="log.csv", **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return InteractionData(name, **{"split": "none", **settings}).dataset


def items(content, **settings):
    dataset = read(content, **settings)
    return dataset.items.at(dataset.graph.histories.items).to_list()


def times(dataset):
    return [
        datetime.fromtimestamp(time / 1e6, UTC).strftime("%F %T") for time in dataset.graph.histories.times.tolist()
    ]


def test_valid_utf8_is_utf8():
    assert items("user,item\na,€10 card\na,mug\nb,mug\n") == ["€10 card", "mug", "mug"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('user\titem\na\t"heroes\nb\tx\nc\tmix 12"\n', ['"heroes', "x", 'mix 12"']),
        ('user\titem\tnote\na\t"heroes\tn\nb\tx\nc\tmix 12"\tn\n', ['"heroes', "x", 'mix 12"']),
        ('user\titem\na\t"Heroes" (live)\nb\t"y\n', ['"Heroes" (live)', '"y']),
        ('user\titem\na\t"12"" vinyl"\nb\t"two\nlines"\n', ['12" vinyl', "two\nlines"]),
        ('user,item\n"a","say \\"hi\\", then"\n"b","c:\\\\d"\n', ['say "hi", then', "c:\\d"]),
        ("user,item\na,Tea\\, green\nb,x\n", ["Tea, green", "x"]),
        ("user\titem\tnote\na\tx\\ty\t\\N\nb\tc:\\\\d\tone\\\ntwo\n", ["x\ty", "c:\\d"]),
        ("user,item\na,c:\\temp\\\nb,d:\\new\n", ["c:\\temp\\", "d:\\new"]),
    ],
    ids=[
        "tabs",
        "a short row",
        "a stray quote",
        "quoted tabs",
        "escaped quotes",
        "an escaped comma",
        "a dump",
        "paths",
    ],
)
def test_each_dialect_is_read_as_it_is_meant(content, expected):
    assert items(content) == expected


def test_a_quote_never_swallows_rows_in_silence():
    assert items('user,item\na,"heroes\nb,x\nc,mix 12"\n') == ['"heroes', "x", 'mix 12"']
    Path("titles.tsv").write_text('item\ttitle\n1\t"heroes\n2\tx\n3\tmix 12"\n')
    assert read_titles(Path("titles.tsv"), Ids("123"), LAYOUT)["title"].to_list() == ['"heroes', "x", 'mix 12"']


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_csv_module_writes_is_read_back(seed, monkeypatch):
    monkeypatch.setattr(dialects, "_CHARACTERS_PER_PIECE", 50)
    chance, text = random.Random(seed), io.StringIO()
    wanted = ["x" + "".join(chance.choices('ab ,;"é€\t|', k=chance.randrange(6))) + "y" for _ in range(40)]
    dialect = chance.choice([{}, {"quoting": csv.QUOTE_ALL}, {"doublequote": False, "escapechar": "\\", "quoting": 1}])
    writer = csv.writer(
        text, delimiter=chance.choice(",;\t"), lineterminator=chance.choice(["\n", "\r\n", "\r"]), **dialect
    )
    writer.writerows([("user", "item"), *(("a", item) for item in wanted)])
    assert items(text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))) == wanted


@pytest.mark.parametrize(
    ("header", "cells", "settings"),
    [
        ("time", "20240301120000", {}),
        ("time", "202403011200", {}),
        ("time", "20240301T120000Z", {}),
        ("time", "45352.5", {"time_format": "spreadsheet"}),
        ("time", "2024-03-01 12:00 UTC", {"time_format": "%Y-%m-%d %H:%M %Z"}),
        ("date,time", "2024-03-01,12:00", {}),
        ("time,Order Day", "12:00:00,2024-03-01", {}),
        ("birth_date,purchased_at", "1991-05-05,2024-03-01 12:00", {}),
        ("Bestelldatum", "2024-03-01 12:00", {}),
        ("price,unixReviewTime", "3,1709294400", {}),
    ],
)
def test_noon_on_the_first_of_march(header, cells, settings):
    assert times(read(f"user,item,{header}\na,x,{cells}\n", **settings)) == ["2024-03-01 12:00:00"]


def test_a_named_zone_is_refused():
    with pytest.raises(LightrecError, match="line 2: the zone in '2024-03-01 12:00 EST' has a name"):
        read("user,item,time\na,x,2024-03-01 12:00 EST\n", time_format="%Y-%m-%d %H:%M %Z")


def test_day_numbers_keep_their_order_and_say_how_to_be_dates():
    content = "user,item,time\na,y,45352.6\na,x,45352.5\n"
    assert items(content) == ["x", "y"]
    with pytest.raises(LightrecError, match="time_format spreadsheet"):
        read(content, split="date", test_days=7)


def test_times_in_doubt_are_named_and_a_shipping_date_is_no_rival():
    assert read("user,item,quand,shipped_at\na,x,2024-03-01,2024-03-02\n").graph.histories.end == 1709251200 * 10**6
    with pytest.raises(LightrecError, match="the times may be in 'quand' or 'wann'"):
        read("user,item,quand,wann\na,x,2024-03-01,2024-03-02\n")


def test_a_duration_is_neither_a_time_nor_a_clock():
    assert read("user,item,playtime\n" + "".join(f"a,{row},{row}\n" for row in range(40))).graph.histories.times is None
    assert times(read("user,item,date,watch_time\na,x,2024-03-01,4:10\n")) == ["2024-03-01 00:00:00"]


def test_a_day_without_sales_does_not_hide_a_folders_times():
    Path("days").mkdir()
    for day, rows in enumerate(["", "a,x,2024-03-01\n", "a,y,2024-03-02\n"]):
        Path(f"days/{day}.csv").write_text("user,item,purchased_at\n" + rows)
    assert named_edges(InteractionData("days").dataset, "test") == [("a", "y")]


def test_a_blank_time_does_no_harm_to_a_split_without_times():
    assert items("user,item,time\na,x,2024-03-02\na,y,\na,z,2024-03-01\n") == ["y", "z", "x"]


@pytest.mark.parametrize(
    ("content", "users"),
    [
        ("Kunde,Artikel\n1,x\n2,y\n", ["1", "2"]),
        ("buyer id,thing code\na,x\nb,y\n", ["a", "b"]),
        ("a,x\nb,y\nc,z\n", ["a", "b", "c"]),
    ],
)
def test_a_header_of_unusual_names_is_no_edge(content, users):
    assert read(content, user_column=0, item_column=1).users.to_list() == users


@pytest.mark.parametrize(
    ("content", "known", "expected"),
    [
        ("1,Mug\n2,Tea\n", "12", ["1", "2"]),
        ("9;Pan\n2;Tea\n", "12", ["9", "2"]),
        ("Tea, green\nMug, red\n", ["Tea, green", "Tea"], ["Tea, green", "Mug, red"]),
        ("Nummer\n1\n2\n", "12", ["1", "2"]),
    ],
)
def test_a_list_of_ids_is_a_first_column_unless_whole_lines_are_ids(content, known, expected):
    Path("ids.txt").write_text(content)
    assert read_lookup("ids.txt", "item", Ids(known), LAYOUT)[ID].to_list() == expected


def test_long_ids_in_a_sheet_must_be_text():
    for name, kind in {"numbers.xlsx": int, "text.xlsx": str}.items():
        with xlsxwriter.Workbook(name) as book:
            sheet = book.add_worksheet()
            for row, cells in enumerate([("user", "item"), *(("a", kind(10**18 + last)) for last in (1, 2))]):
                sheet.write_row(row, 0, cells)
    assert len(InteractionData("text.xlsx").dataset.items) == 2
    with pytest.raises(LightrecError, match=r"line 2: an id is stored as a number.*stored as text"):
        InteractionData("numbers.xlsx").dataset.counts()


@pytest.mark.parametrize("flags", ["--config popular --data.min_weight 1", "--config ease"])
def test_a_dislike_is_hidden_and_never_a_like(lightrec, flags):
    Path("log.csv").write_text("user,item,w\na,x,5\na,y,-1\nb,x,5\nb,z,2\nc,y,4\ngrump,x,-2\n")
    told = lightrec(
        f"fit --data.path log.csv --data.weight_column w --data.split none --report false --out run {flags}"
    )
    assert "dropped 2 edges" in told.err and load("run")._saved.dataset.graph.num_edges == 4
    lists = [(row["user"], row["item"]) for row in lightrec("recommend run --user a grump").rows]
    assert sorted(lists) == [("a", "z"), ("grump", "y"), ("grump", "z")]


def test_a_solved_model_takes_weights_of_zero(lightrec):
    Path("log.csv").write_text("user,item,w\na,x,0\nb,y,0\n")
    assert lightrec.fit("--config ease --data.path log.csv --data.weight_column w")["data"]["train"] == 2


def test_contents_tell_the_format_in_a_file_or_a_pipe():
    table, parquet, sheet = pl.DataFrame({"user": [1, 1], "item": ["007", "x"]}), io.BytesIO(), io.BytesIO()
    table.write_parquet(parquet)
    table.write_excel(sheet)
    texts = [text.encode() for text in (table.write_csv(), table.write_ndjson(), table.write_json())]
    for content in (*texts, *map(gzip.compress, texts), parquet.getvalue(), sheet.getvalue()):
        assert items(content, name="export") == ["007", "x"]
        if sys.platform != "win32":
            os.mkfifo(pipe := Path(uuid.uuid4().hex))
            threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
            assert InteractionData(pipe).dataset.items.to_list() == ["x", "007"]


def test_an_archive_is_to_be_unpacked():
    with zipfile.ZipFile("log.zip", "w") as archive:
        archive.writestr("log.csv", "user,item\na,x\n")
    with pytest.raises(LightrecError, match="Unpack it"):
        InteractionData("log.zip").dataset.counts()


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_very_long_cell_in_an_unused_column(quote):
    assert items(f"user,item,note\na,x,{quote}{'n' * 11_000_000}{quote}\na,y,\n") == ["x", "y"]


def test_pandas_needs_no_pyarrow(monkeypatch):
    frame = pd.DataFrame({"user": ["a", None, "b"], "item": pd.Categorical(["x", "y", "z"]), "other": [{}, 1, "2"]})
    monkeypatch.setattr(pl._utils.construction.series, "_PYARROW_AVAILABLE", False)
    with pytest.warns(LightrecWarning, match="1 row without"):
        assert named_edges(InteractionData.from_frames(frame).dataset, "train") == [("a", "x"), ("b", "z")]


def test_parquets_decimals_and_uuids():
    item = uuid.UUID(int=2**127 + 5)
    pl.DataFrame({"user": [Decimal("12.00")], "item": [item.bytes]}).write_parquet("log.parquet")
    assert named_edges(InteractionData("log.parquet").dataset, "train") == [("12", str(item))]
