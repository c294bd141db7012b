"""Which files and rows make the log: folders, `where` and sessions."""

import gzip
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from helpers import named_edges
from lightrec import InteractionData, LightrecError, LightrecWarning

SALES = """Invoice;Customer;SKU;Quantity;Unit Price;Date;Gift
1;a;x;2;1,5;30/01/2024;TRUE
C2;a;y;-1;12,5;02/02/2024;FALSE
3;b;z;10;3;01/03/2024;FALSE
4;b;007;;3;02/03/2024;FALSE
"""


def edges(source, **settings):
    return ["".join(edge) for edge in named_edges(InteractionData(source, split="none", **settings).dataset, "train")]


@pytest.fixture
def days():
    Path("days/2024").mkdir(parents=True)
    Path("days/day-10.csv").write_text("user,item,date\na,x,13/01/2024\n")
    Path("days/day-9.csv.gz").write_bytes(gzip.compress(b"DATE;Item;User\r\n02/01/2024;y;a\r\n"))
    Path("days/holiday.csv").write_text("user,item,date\n")
    Path("days/2024/late.tsv").write_text("user\titem\tdate\nb\tz\t01/02/2024\n")
    for junk in (".DS_Store", "_SUCCESS", "README.md", "~$day-10.xlsx"):
        Path("days", junk).write_text("junk")
    Path("days/empty.csv").touch()


def test_a_folder_is_one_log_whose_dates_are_read_together(days):
    histories = InteractionData("days", split="none").dataset.graph.histories
    times = pl.Series(histories.times).cast(pl.Datetime("us")).dt.date().to_list()
    assert (histories.items.tolist(), times) == ([1, 0, 2], [date(2024, 1, 2), date(2024, 1, 13), date(2024, 2, 1)])


def test_a_glob(days):
    assert edges("days/day-*") == ["ax", "ay"]
    with pytest.raises(LightrecError, match=r"No file matches days/\*\.parquet"):
        edges("days/*.parquet")


def test_files_follow_each_other_by_the_numbers_in_their_names():
    for number in (10, 9):
        Path(f"part-{number}.txt").write_text(f"a {number}\n")
    assert named_edges(InteractionData("part-*", format="lists", split="leave_one_out").dataset, "test") == [
        ("a", "10")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,date\nc,x,\nc,y,\n", r"odd\.csv, line 2: the time is empty"),
        ("user,item\nc,x\n", "has a time column"),
    ],
)
def test_a_fault_in_a_folder_names_its_file(days, text, message):
    Path("days/odd.csv").write_text(text)
    with pytest.raises(LightrecError, match=message):
        InteractionData("days").dataset.counts()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("Quantity > 0", "ax bz"),
        ("quantity > 2.5 OR Quantity IS NULL", "bz b007"),
        ("Invoice NOT LIKE 'C%' AND \"Unit Price\" < 3", "ax"),
        ("Quantity IN (2, 10) AND Quantity LIKE '1%'", None),
        ("Quantity = '10'", "bz"),
        ("SKU IN ('007', 'x')", "ax b007"),
        ("Date < '2024-03-01'", "ax ay"),
        ("Date >= DATE '2024-03-02'", "b007"),
        ("NOT Gift", "ay bz b007"),
    ],
)
def test_where(where, expected):
    Path("sales.csv").write_text(SALES)
    if expected is None:
        with pytest.raises(LightrecError, match="cannot be applied"):
            edges("sales.csv", where=where)
    else:
        assert edges("sales.csv", where=where, all_positive=True) == expected.split()


def test_where_on_a_frames_own_types():
    frame = pl.DataFrame(
        {"user": "a", "item": list("xyz"), "n": [1, 2, 3], "on": [date(2024, 1, day) for day in (1, 2, 3)]}
    )
    assert edges(frame, where="n < 3 AND \"on\" > '2024-01-01'") == ["ay"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Quantity >", "no SQL condition"),
        ("Customer = a", "no column 'a'.*'single quotes'"),
        ("Quantity", "true or false for each row"),
        ("Quantity > 99", "no row meets"),
        ("Invoice > 1", "needs numbers in Invoice.*'C2' on line 3"),
    ],
)
def test_a_condition_that_cannot_work(where, message):
    Path("sales.csv").write_text(SALES)
    with pytest.raises(LightrecError, match=message):
        edges("sales.csv", where=where)


def test_doubtful_dates_are_not_compared_as_text():
    Path("sales.csv").write_text("user,item,shipped\na,x,01/02/2024\na,y,02/01/2024\n")
    with pytest.raises(LightrecError, match="cannot tell the days from the months"):
        edges("sales.csv", where="shipped < '2024-01-15'")
    assert edges("sales.csv", where="shipped < '2024-01-15'", time_format="%d/%m/%Y") == ["ay"]


def test_a_history_meets_the_logs_condition_where_it_has_the_columns(lightrec):
    Path("sales.csv").write_text(SALES)
    outcome = lightrec(
        "fit --config popular --data.path sales.csv --data.where 'Quantity > 0' --report false --out run"
    )
    assert "2 rows left out by the condition" in outcome.err
    for text, expected in {"Customer,SKU,Quantity\nn,x,1\nn,z,-1\n": ["z"], "user,item\nn,x\nn,z\n": []}.items():
        Path("new.csv").write_text(text)
        assert [row["item"] for row in lightrec("recommend run --history new.csv").rows] == expected


def test_guests_get_no_list_unless_there_is_no_one_else(lightrec):
    for run, (user, listed) in enumerate({"a": {"a"}, "": {"session:1", "session:2"}}.items()):
        Path("log.csv").write_text(f"invoice,user,item\n1,{user},x\n2,,y\n")
        lightrec.fit("--config popular --data.path log.csv --data.session_column invoice", out=f"run{run}")
        assert {row["user"] for row in lightrec(f"recommend run{run}").rows} == listed


def test_a_guests_basket_is_a_user_of_its_own():
    Path("log.csv").write_text("invoice,user,item\n1,2,x\n2,,x\n2,,y\n3,,y\n,,z\n")
    with pytest.warns(LightrecWarning, match="1 row without a user"):
        assert edges("log.csv", session_column="invoice") == ["2x", "session:2x", "session:2y", "session:3y"]


@pytest.mark.parametrize("where", ["Date < '10/02/2024'", "date BETWEEN '2024-01-01' AND '2024-2-9'"])
def test_a_time_in_a_condition_must_be_iso(where):
    Path("sales.csv").write_text(SALES)
    with pytest.raises(LightrecError, match="Write a time like '2024-03-31'"):
        edges("sales.csv", where=where)


def test_no_condition_drops_rows_or_is_dropped_in_silence(lightrec):
    Path("sales.csv").write_text(SALES)
    fit = "fit --config popular --data.path sales.csv --report false --data.where 'Quantity != 10'"
    assert "An empty cell left out 1. To keep such rows, add OR Quantity IS NULL." in lightrec(fit).err
    assert "with AND" in lightrec.refusal(f"{fit} --data.where=Gift")


def test_a_whole_number_is_one_id_with_or_without_its_point(lightrec):
    Path("log.csv").write_text("user,item\n17850.0,1\n17850,2\n13.0,1\n")
    Path("new.csv").write_text("user,item\n13,2.0\n")
    lightrec.fit("--config popular --data.path log.csv --data.split none")
    assert [(row["user"], row["item"]) for row in lightrec("recommend run").rows] == [("13", "2")]
    assert [row["item"] for row in lightrec("recommend run --user 13.0").rows] == ["2"]
    assert lightrec("recommend run --history new.csv").rows == []
    assert "knows '13', but not '013'" in lightrec("recommend run --user 013").err
