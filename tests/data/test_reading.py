import gzip
from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from helpers import named_edges
from lightrec import InteractionData, LightrecError
from lightrec.errors import LightrecWarning

CLEAN = "user,item,time\nZoë,café,30\nZoë,007,10\nZoë,y,20\nb,y,5\n"
TRAIN, TEST = [("b", "y"), ("Zoë", "y"), ("Zoë", "007")], [("Zoë", "café")]


def read(content, name="log.csv", **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return InteractionData(name, **{"validation_share": 0, **settings}).dataset


def assert_clean(dataset):
    assert (named_edges(dataset, "train"), named_edges(dataset, "test")) == (TRAIN, TEST)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in ["\t", ";", "|", "::", " ", ", "]),
        *(CLEAN.replace("\n", ending) for ending in ["\r\n", "\r", "\n\n", ",\n", "\n,,\n"]),
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]),
        CLEAN.replace("user,item,time", " User ID ,MOVIEID,Timestamp"),
        CLEAN.replace("user,item,time", "user_id:token,item_id:token,timestamp:float"),
        CLEAN.replace("user,item,time", '"customer","product_id","date"').replace("Zoë", '"Zoë"'),
        CLEAN.replace("user,item,time", "Customer Name,Product Name,Order Date"),
        "product name,time,sku,user\nc,30,café,Zoë\nc,10,007,Zoë\nc,20,y,Zoë\nc,5,y,b",
        CLEAN.replace("b,y", "\ufeffuser,item,time\nb,y"),
        "Export of user item pairs\n\n" + CLEAN,
        '"user", "item", "time"\n"Zoë", "café", 30\n"Zoë", "007", 10\nZoë, y, 20\nb, "y", 5',
        'note,time,item,user\n"a,\nb",30,café,Zoë\n,10,007,Zoë\n,20,y,Zoë\n,5,y,b',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert_clean(read(content))


def test_gzip_parquet_and_xlsx():
    assert_clean(read(gzip.compress(CLEAN.encode()), "log.csv.gz"))
    table = pl.read_csv(CLEAN.encode()).with_columns(time=pl.from_epoch(pl.col("time") + 1_700_000_000))
    table.write_parquet("log.parquet")
    table.write_excel("log.xlsx", position="A3")
    for name in ("log.parquet", "log.xlsx"):
        assert_clean(InteractionData(name, validation_share=0).dataset)


def test_polars_and_pandas_frames():
    table = pl.read_csv(CLEAN.encode())
    for frame in (table, table.to_pandas()):
        assert_clean(InteractionData.from_frames(frame, validation_share=0).dataset)


def test_a_pandas_gap_does_not_turn_ids_into_floats():
    frame = pd.DataFrame({"user": [1, 2, 3], "item": [10, None, 30]})
    with pytest.warns(LightrecWarning, match="1 row without"):
        assert InteractionData.from_frames(frame).dataset.items.to_list() == ["10", "30"]


def test_positions_name_the_columns_of_a_file_without_a_header():
    positions = {"user_column": 0, "item_column": 1, "time_column": 2}
    body = CLEAN.partition("\n")[2]
    for content in (body, body.replace(",", "::"), CLEAN):
        assert_clean(read(content, **positions))


@pytest.mark.parametrize(("content", "separator"), [("1;2;4,5\n", ";"), ("1,2,a|b\n", ","), ("1::2::a,b\n", "::")])
def test_a_doubtful_separator_must_be_named(content, separator):
    positions = {"user_column": 0, "item_column": 1}
    with pytest.raises(LightrecError, match="the separator may be"):
        read(content, **positions)
    assert named_edges(read(content, separator=separator, **positions), "train") == [("1", "2")]


def test_an_unusual_separator():
    assert_clean(read(CLEAN.replace(",", "¦"), separator="¦"))


def test_lists():
    dataset = read("a x  y\r\n\nb\nc\ty\n", format="lists", split="none")
    assert named_edges(dataset, "train") == [("a", "x"), ("a", "y"), ("c", "y")]


def test_another_encoding_can_be_named():
    assert read("user,item\nЮЛЯ,ЩИ\n".encode("cp1251"), encoding="cp1251").items.to_list() == ["ЩИ"]


@pytest.mark.parametrize("item", ["http://a.test/é?charset=windows-1252", "é😀★#¤§ÃÂ½~^" * 9, "ÉÉéÉ€€", "中ァéЖ"])
def test_utf8_is_read_as_utf8_however_odd(item):
    assert read(f"user,item\na,{item}\n").items.to_list() == [item]


def test_windows_text_is_said_to_be_read_so(lightrec):
    Path("log.csv").write_text(CLEAN, encoding="cp1252")
    assert "log.csv is read as Windows-1252" in lightrec("fit --config popular --data.path log.csv --report false").err


def test_an_inch_mark_is_part_of_its_id():
    assert read('user,item\na,12" vinyl\nb,x\nc,7" single\n').items.to_list() == ["x", '12" vinyl', '7" single']


@pytest.mark.parametrize("row", ['b,"y', 'b,"The "Best" Of"'])
def test_a_stray_quote_among_quoted_cells(row):
    with pytest.raises(LightrecError, match="line 4: a quote that does not enclose a cell"):
        read(f'user,item\na,"x\n""y"""\n{row}\nc,z\n')


def test_line_numbers_count_the_lines_within_quotes():
    with pytest.raises(LightrecError, match="line 5"):
        read('user,item,time,note\na,x,1,"one\ntwo\nthree"\na,y,never,\n')


@pytest.mark.parametrize(("dtype", "too_long"), [(pl.Float64, 2**53 + 1), (pl.Float32, 2**24 + 1)])
def test_ids_that_floats_have_rounded_are_refused(dtype, too_long):
    pl.DataFrame({"user": "a", "item": pl.Series([1, too_long]).cast(dtype)}).write_parquet("log.parquet")
    with pytest.raises(LightrecError, match="line 2: item holds floats"):
        InteractionData("log.parquet").dataset.counts()


def test_ids_that_look_like_numbers_stay_as_written():
    assert set(read("user,item\n007,x\n7,x\n7.0,x\n1e3,x\n").users.to_list()) == {"007", "7", "7.0", "1e3"}


def test_long_ids_keep_every_digit_and_a_blank_is_left_out():
    with pytest.warns(LightrecWarning, match="2 rows without a user or an item left out, first on line 3") as caught:
        dataset = read("user,item\na,9007199254740992\na,\nb,9007199254740993\n,x\n")
    assert len(caught) == 1
    assert dataset.items.to_list() == ["9007199254740992", "9007199254740993"]


def test_ordinary_words_are_not_missing_values():
    dataset = read('user,item\nNA,a\nnull,b\nNone,c\nnan,d\n" NA ",e\n', split="none")
    assert named_edges(dataset, "train") == [("NA", "a"), ("NA", "e"), ("nan", "d"), ("None", "c"), ("null", "b")]


@pytest.mark.parametrize(
    "times",
    [
        ("1700000030", "1700000010", "1700000020"),
        ("1700000000003", "1700000000001", "1700000000002"),
        ("1700000000.3", "1700000000.1", "1700000000.2"),
        ("20240102", "20231231", "20240101"),
        ("2024-01-01T09:00:00Z", "2024-01-01T12:00:00+05:00", "2024-01-01T08:00:00.5"),
        ("2024-01-02", "2023-12-31 23:59", "2024-01-01 10:00:00"),
        ("01/02/2024", "13/01/2024", "31/01/2024"),
        ("2/1/2024 1:00 PM", "1/13/2024 9:00 AM", "2/1/2024 11:00 AM"),
        ("01.02.2024", "02.01.2024", "03.01.2024"),
        ("01.02.24", "02.01.24", "03.01.24"),
        ("1 Feb 2024", "2 Jan 2024", "3 January 2024"),
    ],
)
def test_times_keep_their_order(times):
    rows = "".join(f"a,{item},{time}\n" for item, time in zip("xyz", times, strict=True))
    dataset = read("user,item,time\n" + rows, validation_share=0.1)
    assert [named_edges(dataset, part)[0][1] for part in ("train", "validation", "test")] == ["y", "z", "x"]


def test_an_ambiguous_date_needs_its_format():
    content = "user,item,date\na,x,01/02/2024\na,y,02/01/2024\n"
    with pytest.raises(LightrecError, match=r"line 2: '01/02/2024' may be .* --data.time_format"):
        read(content)
    assert named_edges(read(content, time_format="%m/%d/%Y"), "test") == [("a", "y")]


@pytest.mark.parametrize(
    "weights", [("1234,5", "2"), ("1.234,5", "2,0"), ("1,234.5", "2"), ("1 234,5", "2"), ("1'234.5", "2.0")]
)
def test_weights_may_have_decimal_commas_and_marked_thousands(weights):
    dataset = read("user;item;w\na;x;{}\na;y;{}\n".format(*weights), weight_column="w", split="none")
    assert dataset.weights["train"].tolist() == [1234.5, 2]


def test_a_point_beside_decimal_commas_marks_thousands():
    dataset = read("user;item;w\na;x;1.234\na;y;2,5\n", weight_column="w", split="none")
    assert dataset.weights["train"].tolist() == [1234, 2.5]


def test_a_fit_begins_with_an_account_of_what_it_read(lightrec):
    rows = "Customer,SKU,Date\na,x,2024-03-01\na,x,2024-03-02\n,y,2024-03-02\na,y,2024-05-09\nb,z,2024-03-04\n"
    Path("log.csv").write_text(rows)
    assert lightrec("fit --config popular --data.path log.csv --report false").err.replace(
        f"{Path.cwd()}/", ""
    ).splitlines()[:9] == [
        "Warning: log.csv: 1 row without a user or an item left out, first on line 4.",
        "log.csv: 4 rows, users from 'Customer', items from 'SKU', times from 'Date' (2024-03-01 to 2024-05-09); "
        "1 repeat merged.",
        "Change the columns with --data.user_column, item_column, time_column or order_column.",
        "Split: each user's latest events, since too few users come back in the log's last periods. "
        "Change it with --data.split.",
        "Repeats: off, since users rarely come back to an item. Change it with --data.repeats.",
        "Edges: 2 train, 1 test (latest).",
        "2 users, 3 items; 0 users and 1 item have no training edges.",
        "Models: Popular. Change them with --config.",
        "Refit: on the whole log, once that is scored. Change it with --refit.",
    ]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("user,item\n", {}, "holds no interactions"),
        ("who;what\na;x\n", {}, r"no user column. It starts with: who, what.*--data.user_column"),
        ("Customer No, Product No\na, x\n", {}, "no user column"),
        ("user,item\na,x\n", {"time_column": "when"}, "no column 'when'"),
        ("user,item\na,x\n", {"item_column": "user"}, "the same column"),
        ("user,item\na,x\nb,Tea, green\n", {}, "line 3: more than 2 cells"),
        ("user,item,time\na,x,1\na,y,soon\n", {}, "line 3: 'soon' is not a number"),
        ("user,item,time\na,x,2024-01-01\n\na,y,\n", {}, "line 4: the time is empty"),
        ("user,item,w\na,x,nan\n", {"weight_column": "w"}, "line 2: 'nan' is not a number"),
        ('user,item,w\na,x,"1,234"\n', {"weight_column": "w"}, "thousands or decimals"),
        ("user;item;w\na;x;1.5\na;y;2,5\n", {"weight_column": "w"}, "line 3: '2,5' is not a number spelt as"),
        ("user,item,time\na,x,1700000000000\na,y,1700000001\n", {}, "line 3: '1700000001' is not in the unit"),
        ('user,item\n"a","x\nb,y\n', {}, "line 2: a quote"),
    ],
)
def test_bad_input_names_the_cause(content, settings, message):
    with pytest.raises(LightrecError, match=message):
        read(content, **settings)


def test_dates_in_a_frame():
    times = [datetime(2024, 3, day) for day in (9, 1)]
    frame = pd.DataFrame({"user": "a", "item": ["x", "y"], "date": pd.to_datetime(times, utc=True)})
    assert named_edges(InteractionData.from_frames(frame).dataset, "test") == [("a", "x")]
