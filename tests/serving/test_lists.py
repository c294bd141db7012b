"""Whose lists, from which items, and into which file."""

import gzip
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from lightrec import LightrecError, load
from lightrec.serving import output, predictor

BRIEFLY = "--config lightgcn --data.path log.csv --trainer.max_epochs 2"


def pairs(outcome):
    return [(row["user"], row["item"]) for row in outcome.rows]


@pytest.fixture
def run(lightrec, log):
    lightrec.fit(BRIEFLY)
    log.unlink()


def test_filters_keep_the_order_of_the_whole_list(lightrec, run):
    Path("stock.txt").write_text("i0\ni13\ni14\ni30\ni35\ngone\n")
    Path("banned.txt").write_text("i14\nlost\nmissing\n")
    whole = pairs(lightrec("recommend run -k 99 --user u1 nobody"))
    outcome = lightrec("recommend run --user u1 nobody --only-items stock.txt --exclude-items banned.txt")
    assert pairs(outcome) == [pair for pair in whole if pair[1] in ("i0", "i13", "i30", "i35")]
    (warning,) = outcome.err.splitlines()
    assert all(part in warning for part in ("1 unknown user", "2 unknown items, such as 'lost'", "such as 'gone'"))


@pytest.mark.parametrize("options", [{}, {"include_seen": True}, {"exclude_items": ["i0", "i14"]}])
def test_a_user_alone_gets_the_list_that_a_batch_gives(run, options):
    loaded = load("run")
    alone = pl.concat(loaded.recommend(user, k=99, **options) for user in ("u1", "u2"))
    assert_frame_equal(alone, loaded.recommend(["u1", "u2"], k=99, **options), abs_tol=1e-6)


def test_what_is_no_list_of_ids_or_no_log_is_refused(run):
    loaded, frame = load("run"), pl.DataFrame({"item": ["i0", "i14"]})
    for name in ("users", "only_items", "exclude_items"):
        for given in (frame, frame.to_pandas()):
            with pytest.raises(LightrecError, match="not the whole frame"):
                loaded.recommend(**{name: given})
    with pytest.raises(LightrecError, match="not a list"):
        loaded.recommend(history=["i0"])
    with pytest.raises(LightrecError, match="path of a file"):
        loaded.recommend("u1", item_names=["A title"])
    assert set(loaded.recommend(only_items=frame["item"])["item"]) == {"i0", "i14"}


def test_seen_items_can_be_let_in(lightrec, run):
    unseen, everything = (pairs(lightrec(f"recommend run -k 99 --user u1 {flag}")) for flag in ("", "--include-seen"))
    assert (len(unseen), len(everything)) == (28, 36)
    assert [pair for pair in everything if pair in unseen] == unseen


@pytest.mark.parametrize(
    "content",
    [
        b"u2\nu1\n",
        b"\xef\xbb\xbfu2\r\n\r\n u1 \r\nu2",
        b'"u2"\n"u1"\n',
        b"User ID\nu2\nu1\n",
        b"id,name\nu2,Bo\nu1,Al\n",
        b"Mailing list\n\nname;customer\nBo, Jr.;u2\nAl;u1\n;\n",
        "user\tcity\nu2\tKöln\nu1\tGenève\n".encode("utf-16"),
    ],
)
def test_a_list_of_ids_as_people_save_it(lightrec, run, content):
    Path("users.txt").write_bytes(content)
    outcome = lightrec("recommend run --users users.txt")
    assert (outcome.out, outcome.err) == (lightrec("recommend run --user u2 u1").out, "")


def test_a_list_of_ids_in_a_sheet_parquet_or_gzip(lightrec, run):
    users = pl.DataFrame({"age": [3, 4], "user_id": ["u2", "u1"]})
    users.write_excel("users.xlsx"), users.write_parquet("users.parquet")
    Path("users.txt.gz").write_bytes(gzip.compress(b"u2\nu1\n"))
    with xlsxwriter.Workbook("bare.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["u2", "u1"])
    expected = lightrec("recommend run --user u2 u1").out
    for name in ("users.xlsx", "users.parquet", "users.txt.gz", "bare.xlsx"):
        assert lightrec(f"recommend run --users {name}").out == expected


def test_ids_that_look_like_headers_or_hold_separators(lightrec):
    Path("log.csv").write_text('who,what\nuser,x\n"Lee, A",y\nid,z\n007,x\n')
    lightrec.fit("--config popular --data.path log.csv --data.user_column who --data.item_column what")
    for content in ("user\nLee, A\nid\n007\n", 'who\nuser\n"Lee, A"\nid\n007\n'):
        Path("users.txt").write_text(content)
        assert load("run").recommend(Path("users.txt"), k=1)["user"].to_list() == ["user", "Lee, A", "id", "007"]


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\ni0,"Up, Up",a|b\ni1,Café,c\n',
        "price;Name;id\n1,5;Up, Up;i0\n2;Café;i1\n3;Again;i1\n",
        "i0::Up, Up::a|b\ni1::Café::c\n",
        "i0\tUp, Up\ni1\tCafé\n",
    ],
)
def test_titles(lightrec, run, content):
    Path("titles.txt").write_text(content, encoding="cp1252")
    rows = lightrec("recommend run -k 99 --user u1 --item-names titles.txt").rows
    assert {row["item"]: row["title"] for row in rows if row["title"]} == {"i0": "Up, Up", "i1": "Café"}
    assert [row["item"] for row in rows] == [row["item"] for row in lightrec("recommend run -k 99 --user u1").rows]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson), ("xlsx", pl.read_excel)],
)
def test_every_format_holds_all_the_chunks(lightrec, run, monkeypatch, suffix, read):
    expected = load("run").recommend(k=5)
    monkeypatch.setattr(predictor, "_ROWS_PER_FRAME", 35)
    assert len(list(load("run").stream(k=5))) == 5
    assert lightrec(f"recommend run -k 5 --output new/lists.{suffix}").out == ""
    written = read(f"new/lists.{suffix}")
    assert written.drop("score").equals(expected.drop("score"))
    assert written["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-5)


def test_text_stays_text_in_a_spreadsheet(lightrec):
    Path("log.csv").write_text("user,item\na,=1+1\na,007\na,{=2}\nb,-5\n")
    Path("titles.csv").write_text("item,title\n007,=HYPERLINK(1)\n-5,-5\n")
    lightrec.fit("--config popular --data.path log.csv --data.split none")
    outcome = lightrec("recommend run --user b --include-seen --item-names titles.csv")
    titles = {row["item"]: row["title"] for row in outcome.rows}
    assert titles == {"'=1+1": "", "{=2}": "", "007": "'=HYPERLINK(1)", "-5": "-5"}
    assert outcome.err.count("--exact-ids") == 1 and lightrec("recommend run --user a").err == ""
    exact = lightrec("recommend run --user b --exact-ids")
    assert "=1+1" in {row["item"] for row in exact.rows} and exact.err == ""
    for name, read in {"lists.parquet": pl.read_parquet, "lists.jsonl": pl.read_ndjson}.items():
        lightrec(f"recommend run --user b --output {name}")
        assert "=1+1" in read(name)["item"]
    lightrec("recommend run --user b --item-names titles.csv --output lists.xlsx")
    assert dict(pl.read_excel("lists.xlsx")["item", "title"].rows()) == {
        "007": "=HYPERLINK(1)",
        "=1+1": None,
        "{=2}": None,
    }


def test_only_formulas_are_neutralised():
    formulas, plain = ["=1", "+a", "-1-1", "@x", "\t=1", "\r=1", " =1", "-"], ["-5", "+1.5", "-1e3", "a=b", "007"]
    neutralised = output.without_formulas(pl.DataFrame({"id": formulas + plain}))
    assert neutralised["id"].to_list() == [f"'{text}" for text in formulas] + plain


def test_bad_input_names_the_cause_and_loses_nothing(lightrec, run):
    Path("lists.csv").write_text("gone\n")
    Path("empty.txt").write_text("\n")
    for flags, message in {
        "--output lists.json": "must end in one of .csv",
        "--users lists.csv --output lists.csv": "is an input too",
        "--users absent.txt --output lists.csv": "absent.txt does not exist",
        "--users empty.txt": "empty.txt is empty",
        "--only-items lists.csv": "knows none of the items to choose from (only_items). Its item ids look like 'i",
        "--item-names lists.csv": "has one column",
        "--item-names run/metrics.csv": "names none of the run's items",
    }.items():
        assert message in lightrec.refusal(f"recommend run {flags}")
    assert Path("lists.csv").read_text() == "gone\n" and not list(Path().glob(".*"))


def test_the_logs_own_column_beats_id_and_its_encoding_is_not_forced_on_other_files(lightrec):
    Path("log.csv").write_text("customer,sku\n Юля,1\n Юля,2\n Глеб,3\n", encoding="cp1251")
    Path("stock.csv").write_text("id,sku,name\n1,2,Чайник для плиты\n", encoding="utf-8")
    lightrec.fit("--config popular --data.path log.csv --data.split none --data.encoding cp1251")
    lists = load("run").recommend("Глеб", only_items=Path("stock.csv"), item_names="stock.csv")
    assert lists["item", "title"].rows() == [("2", "Чайник для плиты")]
